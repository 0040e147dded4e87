#!/usr/bin/env bash
# Runs the quick part of the tests under AddressSanitizer and UndefinedBehaviorSanitizer: the readers of untrusted files,
# the kernels, the API, the fuzzer's past findings and the committed cases. The `sanitize` preset runs all tests.
# Needs the build of the `test` preset, for its Python.
set -euo pipefail
cd "$(dirname "$0")/.."
folder=build/sanitize-quick
suites=(runtime kernels prepare api tasks fuzz)

cmake --preset sanitize -B $folder -DCMAKE_PROJECT_INCLUDE="$PWD/.ci/quick_build.cmake"
cmake --build $folder -j "$(nproc)" --target preheat_command "${suites[@]/%/_tests}"

# The sanitizers' default status is 1, which is also that of a refused file.
export ASAN_OPTIONS=exitcode=99 UBSAN_OPTIONS=exitcode=99:print_stacktrace=1
status=0
# The tests that are left out repeat a model's life thousands of times.
GTEST_FILTER='-*Faults*:*PowerCut*:*Resources*' ctest --test-dir $folder -j "$(nproc)" --output-on-failure \
  --no-tests=error --timeout 1200 -R "^($(IFS='|' && echo "${suites[*]}"))$" || status=1
build/release/venv/bin/python -m tools.cases.check tests/fixtures/{cases,pt2,ptl} --preheat $folder/preheat || status=1
exit $status
