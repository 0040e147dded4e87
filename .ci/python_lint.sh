#!/usr/bin/env bash
# Runs the pinned ruff and mypy, from a virtual environment without PyTorch.
set -euo pipefail
cd "$(dirname "$0")/.."

venv=build/lint-venv
[[ -x $venv/bin/pip ]] || python3 -m venv $venv
$venv/bin/pip install --quiet -r .ci/requirements.txt

status=0
$venv/bin/ruff check . .ci || status=1
$venv/bin/ruff format --check . .ci || status=1
git ls-files -z '*.py' ':!tests' ':!.ci' | xargs -0 --no-run-if-empty $venv/bin/mypy || status=1
MYPYPATH=.ci $venv/bin/mypy --strict .ci/*.py || status=1
exit $status
