#!/usr/bin/env bash
# Builds the stand-in as FOLDER/libcuda.so, unless it is already built from these sources.
set -euo pipefail
folder=${1:?usage: build.sh FOLDER}
here=$(cd "$(dirname "$0")" && pwd)
kernels=$here/../../kernels

stamp=$(find "$here" "$kernels" -type f | sort | tr '\n' '\0' | xargs -0 cat | cksum)
[[ -f $folder/libcuda.so && $(cat "$folder/stamp" 2>/dev/null) == "$stamp" ]] && exit 0
echo "building the CUDA stand-in" >&2
mkdir -p "$folder"

# Each module has a `Params` of its own, and so gets a namespace. They are dealt out among the cores.
cores=$(nproc)
rm -f "$folder"/part*
for ((part = 0; part < cores; part++)); do
    printf '#include "cuda_language.h"\n#include "common.cuh"\n#undef KERNEL\n#define KERNEL(threads) void\n' >"$folder/part$part.cpp"
done
for ptx in "$kernels"/generated/*.ptx; do
    module=$(basename "$ptx" .ptx)
    source=$module.cu
    [[ -f $kernels/$source ]] || source=generated/$source
    {
        printf 'namespace %s_module {\n#include "%s"\n' "$module" "$source"
        sed -n "s/.*\.entry \([a-z0-9_]*\)(.*/STANDIN_KERNEL($module, \1)/p" "$ptx"
        printf '}\n'
    } >>"$folder/part$((++part % cores)).cpp"
done

# Contraction is off, as it is for the PTX.
compile=("${CXX:-c++}" -std=c++17 -O1 -fPIC -fno-semantic-interposition -ffp-contract=off -fcf-protection=none
    -fno-strict-aliasing -fwrapv '-fsanitize=bounds,alignment' -fsanitize-undefined-trap-on-error -I"$here" -I"$kernels")
printf '%s\0' "$folder"/part*.cpp | xargs -0 -P "$cores" -I{} "${compile[@]}" -c {} -o {}.o
"${compile[@]}" -shared -Wl,-Bsymbolic "$folder"/part*.o "$here/executor.cpp" "$here/driver.cpp" -o "$folder/libcuda.so.new"
mv "$folder/libcuda.so.new" "$folder/libcuda.so"
echo "$stamp" >"$folder/stamp"
