#!/usr/bin/env bash
# The one command of the bundle that gpu-bundle.sh makes. It runs the reference cases and then the
# benchmarks on every device, and writes report.md into $OUT or the current folder.
#
# usage: run.sh [--trial] [MODELS]   --trial has tiny inputs, for software GPUs; MODELS has the public models
#        run.sh --tests [COMMAND...]  every test instead, under a command such as compute-sanitizer
set -uo pipefail
seconds_allowed=460
out=$(realpath -m "${OUT:-.}")
mode=full
[[ ${1:-} != --trial && ${1:-} != --tests ]] || { mode=${1#--} && shift; }
flags=()
[[ $mode != trial ]] || flags+=(--trial)
[[ $mode == tests || $# == 0 ]] || flags+=(--models "$(realpath -m "$1")")

work=$(mktemp -d) || exit
trap 'rm -rf "$work"' EXIT
mkdir -p "$out" && tar -xzf "$(dirname "$0")/payload.tar.gz" -C "$work" && cd "$work" || exit

# Many compute machines have no Vulkan. The report then lists wgpu as not run.
required=cuda
if [[ -n $(<tch-version) ]]; then
    libtorch=${LIBTORCH:-$(python3 -c 'import importlib.util as u; print(u.find_spec("torch").submodule_search_locations[0])')}
    export LD_LIBRARY_PATH=${LD_LIBRARY_PATH:+$LD_LIBRARY_PATH:}$libtorch/lib OMP_WAIT_POLICY=PASSIVE
    required+=,torch,torch-cuda
fi
export FERRO3D_BINARY=$work/bin/ferro3d FERRO3D_REQUIRE=${FERRO3D_REQUIRE-$required}

if [[ $mode == tests ]]; then
    "$@" bin/reference --nocapture
    status=$?
    "$@" bin/suite && exit $status
    exit 1
fi

# Runs a stage for at most so many seconds, and never past the time allowed in all.
status=0 stages=
stage() {
    local name=$1 limit=$(($2 < seconds_allowed - SECONDS ? $2 : seconds_allowed - SECONDS)) start=$SECONDS result
    echo "== $name"
    timeout -k 2 "$((limit > 0 ? limit : 1))" "${@:3}" 2>&1 | tee "$out/$name.log"
    case ${PIPESTATUS[0]} in
    0) result=passed ;;
    124 | 137) result="FAILED: out of time" status=1 ;;
    *) result=FAILED status=1 ;;
    esac
    stages+="| $name | $result | $((SECONDS - start)) s |"$'\n'
}

stage doctor 30 bin/ferro3d doctor
stage reference 240 bin/reference --nocapture
stage benchmarks 240 bin/peers inputs "${flags[@]}"
if [[ $mode == full ]] && python3 -c 'import pytorch3d, safetensors, torch; assert torch.cuda.is_available()' 2>/dev/null; then
    stage pytorch3d 120 env PEERS=with_pytorch3d python3 benches/peers/time_peers.py inputs
else
    echo "not run: PyTorch3D, which needs a full run, CUDA and the packages pytorch3d and safetensors" >"$out/pytorch3d.log"
fi

{
    printf '# ferro3d on this machine\n\n%s\n\n' "$(sed 's/^/    /' "$out/doctor.log")"
    printf '| Stage | Result | Time |\n|---|---|---|\n%s\n## Reference cases\n\n' "$stages"
    printf '| Back end | Result | Cases |\n|---|---|---|\n'
    awk '$1 == "PASS" || $1 == "FAIL" { cases[$NF " | " $1]++ } END { for (key in cases) print "| " key " | " cases[key] " |" }' "$out/reference.log" | sort
    printf '\n## Benchmarks\n\n'
    [[ $mode != trial ]] || printf 'This is a trial on tiny inputs, so its times mean nothing.\n\n'
    printf '| Workload | By | Milliseconds |\n|---|---|---|\n'
    cat "$out"/{benchmarks,pytorch3d}.log | awk -F '"' '$2 == "workload" { printf "| %s | %s | %.3f |\n", $4, $8, 1000 * substr($11, 3) }' | sort
    printf '\n## Not run, or failed\n\n'
    cat "$out"/{reference,benchmarks,pytorch3d}.log | grep -iE '^(not run|fail)' | sort -u | sed 's/^/- /'
} >"$out/report.md"
echo "wrote $out/report.md after $SECONDS s"
exit $status
