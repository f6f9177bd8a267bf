#!/usr/bin/env bash
# Checks formatting, lints and documentation, in Rust, Python and shell.
set -euo pipefail
cd "$(dirname "$0")/.."
# shellcheck source=scripts/env.sh
source scripts/env.sh
linters=$(scripts/fetch.sh linters-1)

cargo fmt --all --check
cargo clippy --workspace --all-targets --all-features -- -D warnings
RUSTDOCFLAGS='-D warnings' cargo doc --no-deps --all-features
python3 scripts/public_api.py --check
python3 scripts/layers.py
if git grep -n '^ *#\[test\]' tests/suite; then
    echo "the suite's harness would never run these; mark them with a macro of tests/suite/harness.rs" >&2
    exit 1
fi

mapfile -t python < <(git ls-files '*.py' '*.pyi')
"$linters/bin/ruff" check "${python[@]}"
"$linters/bin/ruff" format --check "${python[@]}"
mapfile -t typed < <(git ls-files '*.py' '*.pyi' ':!tests' ':!python/tests')
PYTHONPATH=$linters python3 -m mypy --disallow-untyped-defs --ignore-missing-imports "${typed[@]}"

mapfile -t shell < <(git ls-files '*.sh' .ci/run)
"$linters/bin/shellcheck" --external-sources "${shell[@]}"
