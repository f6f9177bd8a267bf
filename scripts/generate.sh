#!/usr/bin/env bash
# Rewrites kernels/generated: CUDA C++ from the Rust formulas, then PTX from all CUDA C++. Only the PTX is committed.
# usage: generate.sh [--sources], which stops after the C++.
set -euo pipefail
cd "$(dirname "$0")/.."

# scripts/env.sh names the features that the tests are built with, so that nothing is compiled twice.
FERRO3D_GENERATE=1 cargo test --quiet --features "${FERRO3D_FEATURES:-}" --lib every_formula_has_cuda_source >&2
[[ ${1:-} != --sources ]] || exit 0
FERRO3D_CUDA_TOOLS=$(scripts/fetch.sh cuda-tools-2) python3 scripts/ptx.py
