# shellcheck shell=bash disable=SC2154,SC2030,SC2031
# The checks of scripts/release-check.sh that programs written against the last release keep working. The suite itself
# opens that release's files, and runs its command lines.

released=b1b6b2e

# No item of the released API is gone, or has changed in a way that the checker knows to break programs.
semver() (
    source scripts/env.sh
    PATH=$(scripts/fetch.sh semver-checks-0.51)/bin:$PATH
    git worktree add --quiet --detach "$work/released" $released
    trap 'git worktree remove --force "$work/released"' EXIT
    # Rustdoc's JSON is unstable. Allowing it makes Cargo rebuild every macro crate, so this has a folder of its own.
    export RUSTC_BOOTSTRAP=ferro3d CARGO_TARGET_DIR=$target/semver

    # usage: describe CHECKOUT FILE. The checker would otherwise build every dependency again, for each side.
    describe() {
        (cd "$1" && cargo rustdoc --lib --all-features -- \
            -Z unstable-options --output-format json --document-private-items --document-hidden-items --cap-lints allow)
        mv "$CARGO_TARGET_DIR/doc/ferro3d.json" "$2"
    }
    describe "$work/released" "$work/released.json"
    describe "$checkout" "$work/current.json"
    cargo semver-checks --release-type minor --baseline-rustdoc "$work/released.json" --current-rustdoc "$work/current.json"
)

# The released examples and tests/users, untouched, are built against today's library outside the checkout, and run.
users() (
    source scripts/env.sh
    git archive $released:tests/users --prefix users/ | tar -x -C "$work"
    git archive $released examples assets | tar -x -C "$work/users"
    cp Cargo.lock "$work/users"
    sed -i "s|\"../..\"|\"$checkout\"|" "$work/users/Cargo.toml"
    cd "$work/users" || exit
    cargo add --quiet --dev fastrand@2 indicatif@0.18

    mkdir "$work/models"
    cp assets/pawn.obj "$work/models"
    ferro3d() { (cd "$checkout" && cargo run --quiet --features torch,mpi -- "$@"); }
    ferro3d render "$work/models" -o "$work/views" --views 12 --size 128x96 --device cpu
    ferro3d sample assets/pawn.obj -n 20000 -o "$work/scan.ply"

    run() { CARGO_TARGET_DIR=$target cargo run --quiet --release "$1" "$2" -- "${@:3}"; }
    run --bin score assets/pawn.obj
    run --bin fit_masks "$work/views/pawn.obj"
    run --bin label_scan "$work/scan.ply"

    run --example make_assets "$work/models"
    run --example render_mesh assets/knot.obj "$work/render_mesh.png"
    run --example torch_train 10 "$work/out"
    run --example sparse_segmentation bf16 2 "$work/out"
    for name in deform_mesh render_points fit_camera fit_textured_mesh bundle_adjustment custom_shader \
        torch_fit_silhouette fit_volume torch_nerf; do
        run --example "$name" assets/knot.obj 10 "$work/out"
    done
)
