#!/usr/bin/env bash
# Installs the wheel into a new environment, and runs python/tests there. It needs micromamba.
#
# usage: test-python.sh [TORCH_VERSION [WHEEL]]
# The version is 2.13 or 2.0. Without a wheel, it builds an unoptimised one.
set -euo pipefail
cd "$(dirname "$0")/.."
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

"$(scripts/fetch.sh "python-torch-${1:-2.13}")/bin/python" -m venv --system-site-packages --without-pip "$work/env"
python=$work/env/bin/python
if (($# < 2)); then
    "$(scripts/fetch.sh maturin-1)/bin/maturin" build --quiet --manifest-path python/Cargo.toml --interpreter "$python" \
        --out "$work" --config profile.dev.package.ferro3d.opt-level=0 --config profile.dev.package.ferro3d.debug=false
fi
"$python" -m pip install --quiet --root-user-action=ignore --no-index --no-deps "${2:-$(echo "$work"/*.whl)}"

# The tests run outside the checkout, where the package's sources would hide the wheel. The libraries of the Rust tests
# would be the wrong ones for this torch.
cp -R python/tests "$work"
cp -R tests/reference/cases/splats "$work/tests/splat_cases"
PYTHONPATH=$(scripts/fetch.sh pytorch3d-0.7.4)/alone
export PYTHONPATH
cd "$work"
env -u LD_LIBRARY_PATH "$python" -m pytest --quiet -ra tests
