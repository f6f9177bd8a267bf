#!/usr/bin/env bash
# Fetches what the tests need, runs them, and says which back ends ran.
# It fails if a back end named in FERRO3D_REQUIRE (such as cpu,wgpu,cuda,torch,mpi) did not run.
#
# usage: test.sh [--long]
# --long adds arrays of over 128 MiB, the suite on the paths of other hardware, and ptxas for every architecture.
set -euo pipefail
cd "$(dirname "$0")/.."
# shellcheck source=scripts/env.sh
source scripts/env.sh

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
log=$work/reference.log
cargo_test() { cargo test --features "$FERRO3D_FEATURES" "$@"; }
length=${1:-}
suite_options=(--skip larger_than_one_binding)
ptx_options=(--architectures 60 90 120)
if [[ $length == --long ]]; then
    suite_options=()
    ptx_options=()
fi

# usage: again BACKENDS. The suite's share leaves out the command line and the largest inputs.
again() {
    local backend
    if [[ $length == --long ]]; then
        for backend in ${1//,/ }; do
            cargo_test --quiet --test suite -- --skip cli:: --skip sizes:: --skip 4096 --skip million "::$backend"
        done
    fi
    FERRO3D_ONLY=$1 cargo_test --quiet --test reference
}
has_run() { grep -q "^PASS .* $1\$" "$log"; }

# Every shader that a test compiles is saved here, to be judged at the end.
export FERRO3D_SHADERS=$work/shaders
mkdir "$FERRO3D_SHADERS"

cargo_test --test suite -- "${suite_options[@]}"
cargo_test --test reference -- --nocapture | tee "$log" | grep -v '^PASS'
cargo_test --doc

echo "again, as a GPU with no optional feature, with trees for every search, and with CUDA threads in the opposite order"
FERRO3D_WGPU_BASELINE=1 FERRO3D_TREES=1 STANDIN_REVERSE=1 again wgpu,cuda &
# That run mostly compiles shaders on one core, so the next ones go on beside it.
baseline=$!

echo "again, with tiny bindings and launches, so that all work is split"
FERRO3D_WGPU_WINDOW=4096 FERRO3D_LAUNCH_OPERATIONS=4000000 FERRO3D_TREES=1 FERRO3D_ONLY=wgpu,cuda cargo_test --quiet --test reference

echo "again, with formulas interpreted, as on Arm"
FERRO3D_INTERPRET=1 again cpu

if [[ -f ${FERRO3D_SWIFTSHADER:-} ]]; then
    echo "again, on SwiftShader"
    VK_DRIVER_FILES=$FERRO3D_SWIFTSHADER FERRO3D_ONLY=wgpu FERRO3D_REQUIRE=wgpu cargo_test --quiet --test reference -- --nocapture |
        sed -E 's/^(PASS .*|DEVICE) wgpu/\1 swiftshader/' | tee -a "$log" | grep -v '^PASS'
fi

wait $baseline

# The library's own tests that need a device are ignored unless they are asked for.
cargo_test --lib
for backend in wgpu cuda; do
    ! has_run $backend || cargo_test --quiet --lib -- --ignored "device::$backend"
done

judges='NOT RUN: it needs micromamba'
python=$judges
if command -v micromamba >/dev/null; then
    python3 scripts/judge_shaders.py "$FERRO3D_SHADERS" spirv-val
    judges=passed
    scripts/test-python.sh
    python=passed
fi
if [[ -n ${FERRO3D_CUDA_TOOLS:-} ]]; then
    scripts/generate.sh --sources
    python3 scripts/ptx.py --check "${ptx_options[@]}"
fi

echo
missing=0
for backend in cpu wgpu swiftshader cuda torch torch-cuda; do
    if has_run $backend; then
        printf '%-12s ran %s reference cases%s\n' $backend "$(grep -c "^PASS .* $backend\$" "$log")" "$(sed -n "s/^DEVICE $backend: / on /p" "$log")"
    else
        printf '%-12s NOT RUN%s\n' $backend "$(sed -n "s/^NOT RUN $backend:/:/p" "$log")"
        [[ ,${FERRO3D_REQUIRE:-}, != *",$backend,"* ]] || missing=1
    fi
done
if [[ $FERRO3D_FEATURES == *mpi ]]; then
    echo "mpi          ran two ranks on this machine"
else
    echo "mpi          NOT RUN: Open MPI is not installed"
fi
echo "spirv-val    $judges"
[[ $judges == passed || ,${FERRO3D_REQUIRE:-}, != *,spirv-val,* ]] || missing=1
echo "python       $python"
[[ $python == passed || ,${FERRO3D_REQUIRE:-}, != *,python,* ]] || missing=1
echo "public models: ${FERRO3D_MODELS:-NOT RUN, as FERRO3D_MODELS is not set}"
exit $missing
