#!/usr/bin/env bash
# The one command of the bundle that gpu-bundle.sh makes. It runs the reference cases and then the
# benchmarks, and writes report.md (or tests.md) and a log of each stage into $OUT or the current folder.
# Each back end has processes of its own, so a driver that crashes loses only its own results.
#
# usage: run.sh [--seconds N] [--trial] [MODELS]
#        run.sh [--seconds N] --tests [FILTER] [-- COMMAND...]
#
# --seconds  The time allowed in all. The default is 460.
# --trial    Has tiny inputs, for software GPUs. MODELS is the folder of the public models.
# --tests    Runs the tests whose names contain FILTER, under a command such as compute-sanitizer.
#            The reference cases go by the names recorded_cases::cuda, recorded_cases::wgpu and so on,
#            and the wheel's tests by the name python.
set -uo pipefail
seconds_allowed=460 mode=full argument=''
while (($#)); do
    case $1 in
    --seconds) seconds_allowed=${2:?--seconds needs a number} && shift ;;
    --trial | --tests) mode=${1#--} ;;
    --) shift && break ;;
    -*) echo "unknown flag $1; the top of $0 has the usage" >&2 && exit 2 ;;
    *)
        # A command may also follow --tests directly.
        [[ $mode == tests && -n $(type -P "$1") ]] && break
        argument=$1
        ;;
    esac
    shift
done
wrapper=("$@")
flags=()
[[ $mode != trial ]] || flags+=(--trial)
[[ $mode == tests || -z $argument ]] || flags+=(--models "$(realpath -m "$argument")")

out=$(realpath -m "${OUT:-.}")
work=$(mktemp -d) || exit
trap 'rm -rf "$work"' EXIT
# Compute machines have Python more surely than they have xz.
mkdir -p "$out" && python3 -m tarfile --extract "$(dirname "$0")/payload.tar.xz" "$work" && cd "$work" || exit

add_libraries() { export LD_LIBRARY_PATH=${LD_LIBRARY_PATH:+$LD_LIBRARY_PATH:}$1; }
# Compute machines often have a Vulkan driver and no loader. One with neither has wgpu reported as not run.
[[ $(/sbin/ldconfig -p) == *libvulkan.so.1* ]] || add_libraries "$work/loader"
required=cuda backends=(cuda wgpu cpu) subjects=(cuda wgpu cpu)
if [[ -n $(<tch-version) ]]; then
    find_torch='import importlib.util as u; print(u.find_spec("torch").submodule_search_locations[0])'
    if ! libtorch=${LIBTORCH:-$(python3 -c "$find_torch" 2>/dev/null)}; then
        echo "this bundle needs libtorch, but LIBTORCH is not set and python3 has no torch" >&2 && exit 2
    fi
    add_libraries "$libtorch/lib"
    export OMP_WAIT_POLICY=PASSIVE
    required+=,torch,torch-cuda subjects+=(torch-cuda torch)
fi
export FERRO3D_BINARY=$work/bin/ferro3d FERRO3D_REQUIRE=${FERRO3D_REQUIRE-$required}

# Runs a stage for at most so many seconds, and never past the time allowed in all.
status=0 stages='' logs=()
stage() {
    local name=$1 limit=$(($2 < seconds_allowed - SECONDS ? $2 : seconds_allowed - SECONDS)) start=$SECONDS code result
    echo "== $name"
    logs+=("$out/$name.log")
    timeout -k 2 "$((limit > 0 ? limit : 1))" "${@:3}" 2>&1 | tee "$out/$name.log"
    code=${PIPESTATUS[0]}
    case $code in
    0) result=passed ;;
    124 | 137) result="FAILED: out of time" status=1 ;;
    *) result="FAILED with status $code" status=1 ;;
    esac
    stages+="| $name | $result | $((SECONDS - start)) s |"$'\n'
}

reference() {
    stage "reference-$1" "$2" env FERRO3D_ONLY="$1" "${wrapper[@]}" bin/reference --nocapture
}

# The wheel is unpacked into a folder of packages, as the machine may have no pip.
python_tests() {
    local packages=$work/python/packages
    python3 -m zipfile -e python/*.whl "$packages"
    stage python "$seconds_allowed" env PYTHONPATH="$packages" "${wrapper[@]}" python3 -m pytest --quiet -ra python/tests
}

run_tests() {
    local subject group names others
    for subject in "${subjects[@]}"; do
        [[ recorded_cases::$subject != *"$argument"* ]] || reference "$subject" "$seconds_allowed"
    done
    [[ ! -d python || python != *"$argument"* ]] || python_tests
    # The name of a test that takes a device ends in that of its back end.
    bin/suite --list --format terse "$argument" | sed -n 's/: test$//p' >names
    for group in cuda wgpu rest; do
        if [[ $group == rest ]]; then names=$(grep -vE '::(cuda|wgpu)$' names); else names=$(grep "::$group\$" names); fi
        [[ -n $names ]] || continue
        mapfile -t others < <(grep -vxF "$names" names | sed 's/^/--skip=/')
        stage "suite-$group" "$seconds_allowed" "${wrapper[@]}" bin/suite "${others[@]}" "$argument"
    done
    [[ -n $stages ]] || { echo "no test has $argument in its name" >&2 && exit 2; }
}

run_benchmarks() {
    local name
    stage doctor 30 bin/ferro3d doctor
    for name in "${subjects[@]}"; do
        reference "$name" 120
    done
    for name in "${backends[@]}"; do
        stage "benchmarks-$name" 120 bin/peers inputs --backend "$name" "${flags[@]}"
    done
    if [[ $mode == full ]] && python3 -c 'import pytorch3d, safetensors, torch; assert torch.cuda.is_available()' 2>/dev/null; then
        stage pytorch3d 120 env PEERS=with_pytorch3d python3 benches/peers/time_peers.py inputs
    else
        logs+=("$out/pytorch3d.log")
        echo "not run: PyTorch3D, which needs a full run, CUDA and the packages pytorch3d and safetensors" >"$out/pytorch3d.log"
    fi
}

report() {
    printf '# ferro3d on this machine\n\n'
    [[ $mode == tests ]] || printf '%s\n\n' "$(sed 's/^/    /' "$out/doctor.log")"
    printf '| Stage | Result | Time |\n|---|---|---|\n%s\n## Reference cases\n\n' "$stages"
    printf '| Back end | Result | Cases |\n|---|---|---|\n'
    awk '$1 == "PASS" || $1 == "FAIL" { cases[$NF " | " $1]++ } END { for (key in cases) print "| " key " | " cases[key] " |" }' "${logs[@]}" | sort
    if [[ $mode != tests ]]; then
        printf '\n## Benchmarks\n\n'
        [[ $mode != trial ]] || printf 'This is a trial on tiny inputs, so its times mean nothing.\n\n'
        printf '| Workload | By | Milliseconds |\n|---|---|---|\n'
        awk -F '"' '$2 == "workload" { printf "| %s | %s | %.3f |\n", $4, $8, 1000 * substr($11, 3) }' "${logs[@]}" | sort
    fi
    printf '\n## Not run, or failed\n\n'
    grep -hiE '^(not run|fail[ e][^s])|\.\.\. (FAILED|ignored)' "${logs[@]}" | tr -s ' ' | sort -u | sed 's/^/- /'
}

if [[ $mode == tests ]]; then run_tests; else run_benchmarks; fi
report_file=$out/report.md
[[ $mode != tests ]] || report_file=$out/tests.md
report >"$report_file"
echo "wrote $report_file after $SECONDS s"
exit $status
