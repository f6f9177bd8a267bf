#!/usr/bin/env bash
# Rewrites kernels/generated: CUDA C++ from the Rust formulas, then PTX from all CUDA C++.
set -euo pipefail
cd "$(dirname "$0")/.."

FERRO3D_CUDA_TOOLS=$(scripts/fetch.sh cuda-tools-11.8)
export FERRO3D_CUDA_TOOLS
FERRO3D_GENERATE=1 cargo test --quiet --lib "$@" generated_cuda_is_fresh
python3 scripts/ptx.py
