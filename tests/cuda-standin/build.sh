#!/usr/bin/env bash
# Builds the stand-in as FOLDER/libcuda.so, unless it is already built from these sources.
set -euo pipefail
folder=${1:?usage: build.sh FOLDER}
here=$(cd "$(dirname "$0")" && pwd)
kernels=$here/../../kernels

# The generated C++ is not committed, and the PTX that was made from it stands for it here.
stamp=$(find "$here" "$kernels" -type f ! -path '*/generated/*.cu*' | sort | tr '\n' '\0' | xargs -0 cat | cksum)
[[ -f $folder/libcuda.so && $(cat "$folder/stamp" 2>/dev/null) == "$stamp" ]] && exit 0
echo "building the CUDA stand-in" >&2
mkdir -p "$folder"
"$here/../../scripts/generate.sh" --sources

# Each module has a `Params` of its own, and so gets a namespace. They are dealt out among parts
# by name, so that an edit compiles one part again.
parts=8
for ((part = 0; part < parts; part++)); do
    printf '#include "cuda_language.h"\n#include "tensor_cores.h"\n#include "common.cuh"\n#undef KERNEL\n#define KERNEL(threads) void\n' >"$folder/part$part.cpp"
done
for ptx in "$kernels"/generated/*.ptx; do
    module=$(basename "$ptx" .ptx)
    source=$module.cu
    [[ -f $kernels/$source ]] || source=generated/$source
    {
        printf 'namespace %s_module {\n#include "%s"\n' "$module" "$source"
        sed -n "s/.*\.entry \([a-z0-9_]*\)(.*/STANDIN_KERNEL($module, \1)/p" "$ptx"
        printf '}\n'
    } >>"$folder/part$(($(cksum <<<"$module" | cut -d ' ' -f 1) % parts)).cpp"
done

# Contraction is off, as it is for the PTX.
compile=("${CXX:-c++}" -std=c++17 -O1 -fPIC -fno-semantic-interposition -ffp-contract=off -fcf-protection=none
    -fno-strict-aliasing -fwrapv '-fsanitize=bounds,alignment' -fsanitize-undefined-trap-on-error -I"$here" -I"$kernels")
objects=() stale=()
for part in "$folder"/part*.cpp; do
    text=$part.$({ echo "${compile[*]}" && "${compile[@]}" -E -P "$part"; } | cksum | tr ' ' -)
    objects+=("$text.o")
    [[ -f $text.o ]] || { rm -f "$part".*.o && stale+=("$part" -o "$text.o"); }
done
((${#stale[@]} == 0)) || printf '%s\0' "${stale[@]}" | xargs -0 -P "$(nproc)" -n 3 "${compile[@]}" -c
"${compile[@]}" -shared -Wl,-Bsymbolic "${objects[@]}" "$here/executor.cpp" "$here/driver.cpp" -o "$folder/libcuda.so.new"
mv "$folder/libcuda.so.new" "$folder/libcuda.so"
echo "$stamp" >"$folder/stamp"
