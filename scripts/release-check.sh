#!/usr/bin/env bash
# The checks that are too long for CI. Name some to run only those.
set -euo pipefail
cd "$(dirname "$0")/.."
checkout=$PWD
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

features() {
    for feature in '' cli cuda wgpu; do
        cargo clippy --all-targets --no-default-features --features "$feature" -- -D warnings
    done
    (source scripts/env.sh && cargo clippy --all-targets --no-default-features --features torch -- -D warnings)
}

bare() {
    env -u LIBTORCH -u LD_LIBRARY_PATH -u VK_DRIVER_FILES cargo test
}

seeds() {
    for seed in 1 2 3; do
        (source scripts/env.sh && FERRO3D_SEED=$seed cargo test --quiet --features torch --test suite)
    done
}

# A dependent crate builds and runs with an nvcc on PATH that cudarc has never heard of.
unknown_nvcc() {
    mkdir -p "$work/bin" "$work/user/src"
    printf '#!/bin/sh\necho "Cuda compilation tools, release 99.9, V99.9.9"\n' >"$work/bin/nvcc"
    chmod +x "$work/bin/nvcc"
    printf '[package]\nname = "user"\nedition = "2024"\n[dependencies]\nferro3d = { path = "%s" }\n' "$checkout" >"$work/user/Cargo.toml"
    echo 'fn main() { println!("{:?}", ferro3d::ico_sphere(1, &ferro3d::Device::best().unwrap()).unwrap().len()); }' >"$work/user/src/main.rs"
    (cd "$work/user" && PATH=$work/bin:$PATH CARGO_TARGET_DIR=$checkout/target/user cargo run --quiet)
}

bundle() {
    scripts/gpu-bundle.sh "$work/bundle.tar.gz"
    tar -xzf "$work/bundle.tar.gz" -C "$work"
    (source scripts/env.sh && "$work/ferro3d-bundle/run.sh")
}

checks=("$@")
((${#checks[@]})) || checks=(features bare seeds unknown_nvcc bundle)
for check in "${checks[@]}"; do
    echo "== $check"
    "$check"
done
echo "passed: ${checks[*]}"
