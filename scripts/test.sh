#!/usr/bin/env bash
# Fetches what the tests need, runs them all, and says which back ends ran.
# It fails if a back end named in FERRO3D_REQUIRE (such as cpu,wgpu,cuda,torch,mpi) did not run.
set -euo pipefail
cd "$(dirname "$0")/.."
# shellcheck source=scripts/env.sh
source scripts/env.sh

log=$(mktemp)
trap 'rm -f "$log"' EXIT
features=torch
! command -v mpicc >/dev/null || features=torch,mpi
cargo_test() { cargo test --features "$features" "$@"; }

cargo_test --lib --test suite
cargo_test --test reference -- --nocapture | tee "$log" | grep -v '^PASS'
cargo_test --doc

echo "again, as a GPU with no optional feature, and with CUDA threads in the opposite order"
FERRO3D_WGPU_BASELINE=1 STANDIN_REVERSE=1 cargo_test --quiet --test suite --test reference -- \
    --skip cli:: --skip 4096 --skip million ::wgpu ::cuda recorded_cases

if [[ -n ${FERRO3D_CUDA_TOOLS:-} ]]; then
    python3 scripts/ptx.py --check
fi

echo
missing=0
for backend in cpu wgpu cuda torch torch-cuda; do
    cases=$(grep -c "^PASS .* $backend\$" "$log" || true)
    if ((cases > 0)); then
        printf '%-11s ran %s reference cases%s\n' "$backend" "$cases" "$(sed -n "s/^DEVICE $backend: / on /p" "$log")"
    else
        printf '%-11s NOT RUN%s\n' "$backend" "$(sed -n "s/^NOT RUN $backend//p" "$log")"
        [[ ,${FERRO3D_REQUIRE:-}, != *",$backend,"* ]] || missing=1
    fi
done
if [[ $features == *mpi ]]; then
    echo "mpi         ran two ranks on this machine"
else
    echo "mpi         NOT RUN: Open MPI is not installed"
fi
echo "public models: ${FERRO3D_MODELS:-NOT RUN, as FERRO3D_MODELS is not set}"
exit $missing
