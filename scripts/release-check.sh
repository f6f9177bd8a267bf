#!/usr/bin/env bash
# The checks that are too long for CI. Name some to run only those.
# Each check sets its own variables in a subshell, and none is meant to reach another.
# shellcheck disable=SC2030,SC2031
set -euo pipefail
cd "$(dirname "$0")/.."
checkout=$PWD
work=$(mktemp -d)
target=$(realpath -m "${CARGO_TARGET_DIR:-target}")
trap 'rm -rf "$work"' EXIT
# shellcheck source=scripts/checks/platforms.sh
source scripts/checks/platforms.sh
# shellcheck source=scripts/checks/promises.sh
source scripts/checks/promises.sh

features() {
    for feature in '' cli cuda cuda-unpinned mpi vis wgpu; do
        cargo clippy --all-targets --no-default-features --features "$feature" -- -D warnings
    done
    (source scripts/env.sh && cargo clippy --all-targets --no-default-features --features torch -- -D warnings)
}

bare() {
    env -u LIBTORCH -u LD_LIBRARY_PATH -u VK_DRIVER_FILES cargo test
}

long_tests() {
    scripts/test.sh --long
}

seeds() {
    for seed in 1 2 3; do
        (source scripts/env.sh && FERRO3D_SEED=$seed cargo test --quiet --features "$FERRO3D_FEATURES" --test suite)
    done
}

long_sums() (
    source scripts/env.sh
    FERRO3D_LONG=1 cargo test --features torch,mpi --test suite -- --test-threads 1 long_sums::
)

# A dependent crate builds and runs with an nvcc on PATH that cudarc has never heard of.
unknown_nvcc() {
    mkdir -p "$work/bin" "$work/user/src"
    printf '#!/bin/sh\necho "Cuda compilation tools, release 99.9, V99.9.9"\n' >"$work/bin/nvcc"
    chmod +x "$work/bin/nvcc"
    printf '[package]\nname = "user"\nedition = "2024"\n[dependencies]\nferro3d = { path = "%s" }\n' "$checkout" >"$work/user/Cargo.toml"
    echo 'fn main() { println!("{:?}", ferro3d::ico_sphere(1, &ferro3d::Device::best().unwrap()).unwrap().len()); }' >"$work/user/src/main.rs"
    (cd "$work/user" && PATH=$work/bin:$PATH CARGO_TARGET_DIR=$checkout/target/user cargo run --quiet)
}

# `cuda-unpinned` builds and runs where another crate picks cudarc's API version.
other_cudarc() (
    source scripts/env.sh
    cargo new --quiet --vcs none "$work/beside"
    cd "$work/beside"
    cargo add --quiet ferro3d --path "$checkout" --no-default-features --features cuda-unpinned
    cargo add --quiet cudarc@0.19 --no-default-features --features cuda-12080
    echo 'fn main() { ferro3d::ico_sphere(1, &"cuda".parse().unwrap()).unwrap().verts_normals_packed().unwrap(); }' >src/main.rs
    CARGO_TARGET_DIR=$checkout/target/user cargo run --quiet
)

# From vendored sources, with no network and nothing in Cargo's cache.
offline() {
    mkdir "$work/home"
    cargo vendor --locked "$work/vendor" >"$work/home/config.toml"
    CARGO_HOME=$work/home unshare --map-root-user --net cargo run --quiet --offline --target-dir "$work/offline" \
        --config profile.dev.opt-level=0 -- render assets/knot.obj -o "$work/offline.png"
}

# A new crate that is made of the code blocks in docs/tch.md trains, in flat memory.
train_with() {
    local tch=$1 libtorch=$2 crate=$work/tch-$1
    block() { awk -v fence="\`\`\`$1" '$0 == fence { inside = 1; next } /^```/ { inside = 0 } inside' docs/tch.md; }
    [[ -d $libtorch/lib ]]
    mkdir -p "$crate/src"
    {
        printf '[package]\nname = "trainer"\nedition = "2024"\n'
        block toml | sed "s|path/to/ferro3d|$checkout|; s|^tch = .*|tch = \"$tch\"|"
    } >"$crate/Cargo.toml"
    block rust,ignore >"$crate/build.rs"
    block rust,no_run >"$crate/src/main.rs"
    (cd "$crate" && LIBTORCH=$libtorch CARGO_TARGET_DIR=$checkout/target/user cargo build --quiet)
    env -u LD_LIBRARY_PATH OMP_WAIT_POLICY=PASSIVE python3 scripts/watch_training.py target/user/debug/trainer
}

tch_versions() {
    train_with 0.27 "$(scripts/fetch.sh libtorch-2.15)/torch"
    train_with 0.26 "$(scripts/fetch.sh libtorch-2.13)"
    train_with 0.24 "$(scripts/fetch.sh libtorch-2.11)/torch"
}

# The examples must reach their figures.
examples() {
    run() { (source scripts/env.sh && cargo run --quiet --release --features torch,mpi --example "$@") | tee "$work/printed"; }
    fell_by() { awk -v factor="$1" '{ sub(/.* from /, ""); enough = $1 >= factor * $3 } END { exit !enough }' "$work/printed"; }
    holds() { awk -F ': ' -v name="$1" "\$1 == name { held = \$2 + 0 $2 } END { exit !held }" "$work/printed"; }

    run deform_mesh -- assets/pawn.obj 1000 "$work/out"
    fell_by 50
    run torch_train -- 600 "$work/out"
    fell_by 5
    run fit_camera -- assets/knot.obj 300 "$work/out"
    holds 'degrees off' '< 1'
    run bundle_adjustment -- assets/knot.obj 800 "$work/out"
    holds 'degrees off' '< 1'
    run custom_shader -- assets/knot.obj 200 "$work/out"
    holds PSNR '>= 40'
    run fit_textured_mesh -- assets/pawn.obj 600 "$work/out"
    holds 'silhouette IoU' '>= 0.97'
    holds PSNR '>= 25'
    run reconstruct -- assets/pawn.obj 1000 "$work/reconstruct"
    holds PSNR '>= 30'
    run fit_gaussians -- assets/knot.obj 3000 "$work/fit_gaussians"
    holds PSNR '>= 30'
    run torch_pointnet2 -- 300 "$work/out"
    holds accuracy '> 0.9'
    run torch_fit_silhouette -- assets/pawn.obj 600 "$work/out"
    holds 'silhouette IoU' '>= 0.95'
    run fit_volume -- assets/knot.obj 400 "$work/out"
    holds PSNR '>= 22'
    run torch_nerf -- assets/knot.obj 3000 "$work/out"
    holds PSNR '>= 22'
    for precision in f32 bf16 f16; do
        run sparse_segmentation -- "$precision" 200 "$work/out"
        holds accuracy '> 0.9'
    done
    OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 OMP_WAIT_POLICY=PASSIVE mpirun -n 2 --oversubscribe --mca pml ob1 --mca btl self,vader \
        target/release/examples/sparse_segmentation f32 200 "$work/out" | tee "$work/printed"
    holds accuracy '> 0.9'
}

trimesh() {
    local packages
    packages=$(scripts/fetch.sh trimesh-5)
    cargo build --quiet --release
    PYTHONPATH=$packages python3 scripts/read_back.py "${CARGO_TARGET_DIR:-target}/release/ferro3d" \
        tests/suite/files ${FERRO3D_MODELS:+"$FERRO3D_MODELS"}
}

# Every model that loads is saved as glTF and as GLB, for Khronos's validator.
gltf() {
    local model count=0
    cargo build --quiet --release
    mkdir "$work/gltf"
    while IFS= read -r -d '' model; do
        "$target/release/ferro3d" info "$model" >/dev/null 2>&1 || continue
        count=$((count + 1))
        for extension in gltf glb; do
            "$target/release/ferro3d" convert "$model" "$work/gltf/$count-${model##*/}.$extension" >/dev/null 2>&1
        done
    done < <(find assets tests/suite/{files,forms,released} ${FERRO3D_MODELS:+"$FERRO3D_MODELS"} -type f -print0)
    node scripts/validate_gltf.cjs "$(scripts/fetch.sh gltf-validator-2)" "$work"/gltf/*
}

fuzz() {
    scripts/fuzz.sh
    scripts/fuzz-captures.sh
}

stress() (
    source scripts/env.sh
    binary=$(cargo build --release --bench stress --message-format json-render-diagnostics |
        sed -n 's/.*"executable":"\([^"]*stress[^"]*\)".*/\1/p')
    (ulimit -v 3000000 && "$binary" large)
    (ulimit -v 3000000 && "$binary" exhaust cpu && "$binary" exhaust cuda)
    # The caps differ in whether an array or its staging is refused first.
    for cap in 900 1000 1100 1200; do
        VULKAN_CAP_MB=$cap VK_DRIVER_FILES=$FERRO3D_VULKAN_SHIM "$binary" exhaust wgpu
    done
    "$binary" crowd wgpu
    "$binary" soak cpu 10000
    "$binary" soak wgpu 10000
    "$binary" soak cuda 1000
)

# Each kind of save, over an old file, on a file system of 16 kB that only this check sees.
full_disk() {
    cargo build --quiet --release
    mkdir "$work/disk"
    unshare --map-root-user --mount bash -euo pipefail -s "${CARGO_TARGET_DIR:-target}/release/ferro3d" "$work/disk" <<'END'
mount -t tmpfs -o size=16k none "$2"
for job in convert:obj convert:ply convert:glb convert:stl render:png render:gif render:npy view:html; do
    old=$2/old.${job#*:}
    echo old >"$old"
    [[ $job == convert* ]] && flag= || flag=-o
    if message=$("$1" "${job%:*}" assets/knot.obj $flag "$old" 2>&1); then exit 1; fi
    echo "$message"
    [[ $message == *'No space left on device'* && $(cat "$old") == old && $(ls -A "$2") == "${old##*/}" ]]
    rm "$old"
done
END
}

# The archive is small, and it and a git URL each install a binary that renders outside the checkout.
package() (
    cargo package
    archive=$(echo "${CARGO_TARGET_DIR:-target}"/package/ferro3d-*.crate)
    (($(wc -c <"$archive") < 10000000))
    tar -xzf "$archive" -C "$work"
    cp assets/knot.* "$work"
    cd "$work"
    cargo install --locked --offline --target-dir "$checkout/target" --root from-archive --path ferro3d-*/
    cargo install --locked --target-dir "$checkout/target" --root from-git --git "file://$checkout" ferro3d
    for root in from-archive from-git; do
        "$root/bin/ferro3d" render knot.obj -o "$root.png"
    done
    cmp from-archive.png from-git.png
)

# usage: pip_renders ENVIRONMENT REQUIREMENT. It is installed with nothing else, and draws a model outside the checkout.
pip_renders() (
    cp assets/knot.* "$work"
    cd "$work"
    python3 -m venv "$1"
    CARGO_TARGET_DIR=$target "$1/bin/pip" install --quiet "$2"
    "$1/bin/python" -m ferro3d doctor | grep 'torch: unavailable'
    "$1/bin/python" -c 'import ferro3d; assert ferro3d.picture("knot.obj", 64)[..., 3].any()'
)

pip_from_git() {
    pip_renders git-env "git+file://$checkout#subdirectory=python"
}

# The wheel that `pip` builds passes its tests under two versions of torch, and its own functions need no torch.
wheel() {
    CARGO_TARGET_DIR=$target python3 -m pip wheel --quiet --no-deps --wheel-dir "$work/wheel" ./python
    for version in 2.13 2.0; do
        FERRO3D_LONG=1 scripts/test-python.sh $version "$work"/wheel/*.whl
    done
    pip_renders wheel-env "$work"/wheel/*.whl
}

# Queries and clean-up agree with libigl and Open3D, which needs Debian's libusb-1.0-0 and libgl1.
peers() {
    local packages public=${FERRO3D_MODELS:?names the folder of public models}
    packages=$(scripts/fetch.sh geometry-peers-1)
    CARGO_TARGET_DIR=$target python3 -m pip install --quiet --no-deps --target "$work/package" ./python
    PYTHONPATH=$packages:$work/package python3 scripts/compare_with_peers.py \
        "$public"/{obj/stanford-bunny.obj,obj/cow/cow.obj,stl/angle_block.STL}
}

# Only type-checks: nothing is linked or run.
platforms() {
    # One dependency assembles a file for the target, for which an empty archive stands in.
    # shellcheck disable=SC2016
    printf '#!/bin/sh\nfor word; do case $word in *.a | *.lib) : >"${word#-out:}" ;; esac; done\n' >"$work/empty-ar"
    chmod +x "$work/empty-ar"
    for target in aarch64-apple-darwin x86_64-pc-windows-msvc; do
        PATH=$(scripts/fetch.sh cross-rust-1.96)/bin:$PATH RUSTFLAGS='-D warnings' TARGET_CC=true TARGET_AR=$work/empty-ar \
            cargo check --locked --target $target --target-dir target/cross
    done
}

workflow() {
    "$(scripts/fetch.sh actionlint-1)/bin/actionlint"
}

# On software GPUs, so with tiny benchmarks and no CUDA tensors.
bundle() {
    # The stand-in is built first, as the tests that write its sources do not compile against the older libtorch.
    (source scripts/env.sh)
    scripts/gpu-bundle.sh --tch 0.24 "$work/bundle.tar.gz"
    tar -xzf "$work/bundle.tar.gz" -C "$work"
    (
        LIBTORCH=$(scripts/fetch.sh libtorch-2.11)/torch
        source scripts/env.sh
        export LIBTORCH FERRO3D_REQUIRE=cuda,wgpu OUT=$work/report
        "$work/ferro3d-bundle/run.sh" --trial
        "$work/ferro3d-bundle/run.sh" --tests textures
        grep -q '| suite-wgpu | passed' "$OUT/tests.md"
        # A process that crashes, or runs out of time, fails its own stage and no other.
        # shellcheck disable=SC2016
        if "$work/ferro3d-bundle/run.sh" --tests recorded_cases::c -- sh -c '[ "$FERRO3D_ONLY" != cuda ] || kill -SEGV $$; "$@"' sh; then exit 1; fi
        grep -q '| reference-cuda | FAILED with status 139' "$OUT/tests.md"
        grep -q '| reference-cpu | passed' "$OUT/tests.md"
        if "$work/ferro3d-bundle/run.sh" --seconds 3 --tests sizes; then exit 1; fi
        grep -q 'out of time' "$OUT/tests.md"
    )
}

checks=("$@")
((${#checks[@]})) || checks=(features semver bare long_tests seeds long_sums unknown_nvcc other_cudarc offline tch_versions examples trimesh gltf fuzz stress full_disk users package wheel peers pip_from_git platforms shaders swiftshader windows arm workflow bundle)
for check in "${checks[@]}"; do
    echo "== $check"
    "$check"
done
echo "passed: ${checks[*]}"
