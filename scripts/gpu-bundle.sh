#!/usr/bin/env bash
# Packs the tests to run on a GPU machine that has no Rust toolchain and no network.
#
# usage: gpu-bundle.sh [OUT.tar.gz] [CARGO_FLAG...]
# With `--features torch`, that machine needs the libtorch version in LIBTORCH on its library path.
set -euo pipefail
archive=$(realpath -m "${1:-target/ferro3d-bundle.tar.gz}")
cd "$(dirname "$0")/.."
limit_mb=60
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
bundle=$work/ferro3d-bundle
mkdir -p "$bundle/bin" "$bundle/tests/suite/sparse" "$(dirname "$archive")"

# Without this, the three binaries are over the limit.
export CARGO_PROFILE_RELEASE_LTO=fat CARGO_PROFILE_RELEASE_CODEGEN_UNITS=1
cargo test --release --no-run --test reference --test suite --message-format json-render-diagnostics "${@:2}" |
    sed -n 's/.*"executable":"\([^"]*\)".*/\1/p' |
    while read -r binary; do
        name=$(basename "$binary")
        strip -o "$bundle/bin/${name%%-*}" "$binary"
    done
cp -r assets "$bundle"
tar -czf "$bundle/cases.tar.gz" tests/reference/cases
cp -r tests/suite/files "$bundle/tests/suite"
cp tests/suite/sparse/checkpoint.safetensors "$bundle/tests/suite/sparse"

cat >"$bundle/run.sh" <<'RUN'
#!/bin/sh
# Runs every test. Arguments are a command to run each under, such as `compute-sanitizer`.
cd "$(dirname "$0")" || exit
export FERRO3D_BINARY="$PWD/bin/ferro3d" FERRO3D_REQUIRE="${FERRO3D_REQUIRE-cuda}"
tar -xzf cases.tar.gz || exit
status=0
bin/ferro3d doctor || status=1
"$@" bin/reference --nocapture || status=1
"$@" bin/suite || status=1
exit $status
RUN
chmod +x "$bundle/run.sh"

size_mb=$(du -sm "$bundle" | cut -f1)
if ((size_mb >= limit_mb)); then
    echo "the bundle is $size_mb MB unpacked, and must stay under $limit_mb" >&2
    exit 1
fi
tar -czf "$archive" -C "$work" ferro3d-bundle
echo "wrote $archive ($size_mb MB unpacked); unpack it and run ferro3d-bundle/run.sh"
