#!/usr/bin/env bash
# Checks the formatting of all C and C++ files.
set -euo pipefail
cd "$(dirname "$0")/.."

git ls-files -z '*.c' '*.cc' '*.h' '*.hpp' | xargs -0 clang-format --dry-run --Werror
echo "clang-format: clean"
