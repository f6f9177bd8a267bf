#!/usr/bin/env bash
# Fuzzes the readers of captures, as fuzz.sh does those of models.
#
# usage: fuzz-captures.sh [SECONDS_EACH] [FILE...]
# An input that fails is left in fuzz/artifacts/. Fix its kind, and add it to tests/suite/captures/damage.rs.
set -euo pipefail
cd "$(dirname "$0")/.."
seconds=${1:-600}
files=("${@:2}")
((${#files[@]})) || files=(cameras.txt images.txt cameras.bin images.bin transforms.json cameras.json)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

# Writes one small capture in every format. Each is a seed, and COLMAP's files also need each other.
write_seeds() {
    local one='\0\0\0\0\0\0\xf0\x3f' zero='\0\0\0\0\0\0\0\0' count='\x01\0\0\0\0\0\0\0' id='\x01\0\0\0'
    printf '1 OPENCV 64 48 50 60 31 25 0.1 0 0.01 0\n' >"$work/cameras.txt"
    printf '# Number of images: 1\n1 1 0 0 0 0 0 1 1 a.png\n1 2 -1\n' >"$work/images.txt"
    printf %b "$count$id$id$count$count$one$one$one$one" >"$work/cameras.bin"
    printf %b "$count$id$one$zero$zero$zero$zero$zero$one${id}a.png\0$count$one$one$count" >"$work/images.bin"
    printf '{"fl_x":9,"w":4,"h":4,"k1":0.1,"camera_model":"OPENCV","frames":[{"file_path":"a",%s}]}' \
        '"transform_matrix":[[1,0,0,0],[0,1,0,0],[0,0,1,0],[0,0,0,1]]' >"$work/transforms.json"
    printf '{"version":1,"width":4,"height":4,"views":[{"color":"a.png","tvec":[0,0,1],%s}]}' \
        '"rotation":[[1,0,0],[0,1,0],[0,0,1]],"camera_matrix":[[9,0,2],[0,9,2],[0,0,1]]' >"$work/cameras.json"
}

fuzz() { cargo +nightly fuzz "$1" --sanitizer none --debug-assertions --release --codegen-units 16 capture "${@:2}"; }
fuzz build
for file in "${files[@]}"; do
    corpus=fuzz/corpus/$file
    mkdir -p "$corpus"
    write_seeds
    cp "$work/$file" "$corpus/seed"
    FUZZ_FORMAT=$file FUZZ_FOLDER=$work fuzz run "$corpus" -- \
        -max_total_time="$seconds" -rss_limit_mb=512 -malloc_limit_mb=128 -timeout=10 -max_len=4096
done
