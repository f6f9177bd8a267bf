#!/usr/bin/env bash
# Packs the tests and the benchmarks for a GPU machine that has Python, but no Rust toolchain and no network.
#
# usage: gpu-bundle.sh [--tch 0.24|0.26|0.27] [--python] [OUT.tar.gz]
# With --tch, that machine needs the matching libtorch, in LIBTORCH or in its Python's torch package.
# --python adds the wheel and its tests, for which that machine needs Python 3.10 with torch and NumPy.
set -euo pipefail
tch=
if [[ ${1:-} == --tch ]]; then
    tch=${2:?--tch needs a version}
    shift 2
fi
has_python=
if [[ ${1:-} == --python ]]; then
    has_python=1
    shift
fi
archive=$(realpath -m "${1:-target/ferro3d-bundle.tar.gz}")
cd "$(dirname "$0")/.."
limit_mb=40
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
bundle=$work/ferro3d-bundle payload=$work/payload
CARGO_TARGET_DIR=$(realpath -m "${CARGO_TARGET_DIR:-target}")
export CARGO_TARGET_DIR
# It builds a copy, whose tch version can be pinned.
source=$work/source
mkdir -p "$bundle" "$payload/bin" "$source" "$(dirname "$archive")"
git ls-files -z | xargs -0 cp --parents -t "$source"
install -D "$(scripts/fetch.sh vulkan-loader-1)/alone/libvulkan.so.1" "$payload/loader/libvulkan.so.1"

flags=()
if [[ -n $tch ]]; then
    case $tch in
    0.24) LIBTORCH=$(scripts/fetch.sh libtorch-2.11)/torch ;;
    0.26) LIBTORCH=$(scripts/fetch.sh libtorch-2.13) ;;
    0.27) LIBTORCH=$(scripts/fetch.sh libtorch-2.15)/torch ;;
    *) echo "--tch must be 0.24, 0.26 or 0.27" >&2 && exit 2 ;;
    esac
    export LIBTORCH
    flags=(--features torch)
    sed -i -E "s/^((tch|torch-sys) = \{ version = )\"[^\"]*\"/\1\"$tch\"/" "$source/Cargo.toml"
fi

cd "$source"
cargo build --release --bin ferro3d --test reference --test suite --bench peers "${flags[@]}" \
    --message-format json-render-diagnostics |
    sed -n 's/.*"executable":"\([^"]*\)".*/\1/p' |
    while read -r binary; do
        name=$(basename "$binary")
        strip -o "$payload/bin/${name%%-*}" "$binary"
    done
cp -R --parents assets benches/peers/*.py tests/reference/cases tests/suite "$payload"
find "$payload/tests" -name '*.rs' -delete
if [[ -n $has_python ]]; then
    python3 -m pip wheel --quiet --no-deps --wheel-dir "$payload/python" ./python
    cp -R python/tests "$payload/python"
    # These are plain Python, and that machine may lack them.
    python3 -m pip install --quiet --root-user-action=ignore --no-compile --target "$payload/python/packages" \
        pytest exceptiongroup tomli iopath
    cp -R "$(scripts/fetch.sh pytorch3d-0.7.4)/alone/pytorch3d" "$payload/python/packages"
fi
echo "$tch" >"$payload/tch-version"
# Each binary holds the library and its PTX, which a dictionary of this size stores only once.
tar -c -C "$payload" . | xz --threads=1 --lzma2=preset=2,dict=64MiB >"$bundle/payload.tar.xz"
cp scripts/run-bundle.sh "$bundle/run.sh"

size_mb=$(du -sm "$bundle" | cut -f1)
if ((size_mb >= limit_mb)); then
    echo "the bundle is $size_mb MB, and must stay under $limit_mb" >&2
    exit 1
fi
tar -czf "$archive" -C "$work" ferro3d-bundle
echo "wrote $archive ($size_mb MB); unpack it and run ferro3d-bundle/run.sh"
