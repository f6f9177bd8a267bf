#!/usr/bin/env bash
# Fuzzes the readers under a memory cap. It needs `cargo install --locked cargo-fuzz` and a nightly toolchain.
#
# usage: fuzz.sh [SECONDS_EACH] [FORMAT...]
# An input that fails is left in fuzz/artifacts/. Fix its kind, and add it to tests/suite/formats/damage.rs.
set -euo pipefail
cd "$(dirname "$0")/.."
seconds=${1:-600}
formats=("${@:2}")
((${#formats[@]})) || formats=(obj mtl ply off stl xyz npy gltf binvox pcd las laz pts npz kitti colmap splat spz compressed.ply)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

# The readers have no unsafe code, so overflow checks find more than a sanitizer would, and faster.
fuzz() { cargo +nightly fuzz "$1" --sanitizer none --debug-assertions --release --codegen-units 16 read "${@:2}"; }
fuzz build
cargo build --quiet --release
for format in "${formats[@]}"; do
    corpus=fuzz/corpus/$format
    mkdir -p "$corpus" "$work/$format"
    case $format in
    colmap) pattern='points3D.*' ;;
    *) pattern="*.$format" ;;
    esac
    find tests/suite/files tests/suite/formats/clouds/samples -iname "$pattern" -exec cp --backup=numbered {} "$corpus" \;
    # These reach the Draco and meshopt decoders.
    [[ $format != gltf ]] || cp tests/suite/files/gltf/*.glb "$corpus"
    cp tests/suite/files/two_materials/*.png "$work/$format"
    [[ $format != binvox ]] || printf '#binvox 1\ndim 2 2 2\ntranslate 0 0 0\nscale 1\ndata\n\1\3\0\5' >"$corpus/cube"
    [[ $format != pcd ]] || printf 'FIELDS x y z rgb h\nCOUNT 1 1 1 1 2\nPOINTS 1\nDATA ascii\n1 2 3 4 5 6\n' >"$corpus/text"
    [[ $format != pts ]] || printf '1\n1 2 3 4 5 6 7\n1\n1 2 3 4 5 6 7\n' >"$corpus/scans"
    [[ $format != xyz ]] || printf '# a\nid,X (m),Y (m),Z (m),label\n1,2,3,4,"a, b"\n2,3,4,5,#N/A\n' >"$corpus/named"
    [[ $format != kitti ]] || printf '\0\0\0\77%.0s' {1..400} >"$corpus/halves"
    [[ $format != @(ply|splat|spz|compressed.ply) ]] ||
        "${CARGO_TARGET_DIR:-target}/release/ferro3d" convert tests/suite/splats/two.ply "$corpus/two.$format" 2>/dev/null
    for model in two_materials/model.obj colors_0_1.obj scalar_fields.ply; do
        for output in "$format" "${format/gltf/glb}"; do
            for flag in --ascii --big-endian; do
                # Not every format can be written, or can hold every model.
                "${CARGO_TARGET_DIR:-target}/release/ferro3d" convert "tests/suite/files/$model" "$corpus/${model%%[/.]*}$flag.$output" $flag 2>/dev/null || true
            done
        done
    done
    FUZZ_FORMAT=$format FUZZ_FOLDER=$work/$format fuzz run "$corpus" -- \
        -max_total_time="$seconds" -rss_limit_mb=512 -malloc_limit_mb=128 -timeout=10 -max_len=4096
done
