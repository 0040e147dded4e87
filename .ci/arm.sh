#!/usr/bin/env bash
# Usage: arm.sh [aarch64] [armv7]
# Runs the quick part of the Arm Linux tests in QEMU, by default for both architectures: the kernels' tests on each kind
# of core, a third of the committed cases, the SME2 microkernels, and the tests that move Plans among cores.
# Needs the `test` preset's build.
set -euo pipefail
cd "$(dirname "$0")/.."

declare -A emulator=([aarch64]=qemu-aarch64 [armv7]=qemu-arm)
declare -A core=([aarch64]=cortex-a76 [armv7]=cortex-a7)
python=build/release/venv/bin/python

status=0
commands=""
for preset in ${@:-aarch64 armv7}; do
  folder=build/$preset-quick
  cmake --preset "$preset" -B "$folder" -DPREHEAT_BUILD_TESTS=ON -DCMAKE_PROJECT_INCLUDE="$PWD/.ci/quick_build.cmake"
  cmake --build "$folder" -j "$(nproc)" --target preheat_command kernels_tests
  ctest --test-dir "$folder" -j "$(nproc)" --output-on-failure --no-tests=error --timeout 1200 -R '^kernels' || status=1
  command="${emulator[$preset]} $folder/preheat"
  QEMU_CPU=${core[$preset]} $python -m tools.cases.check tests/fixtures/{cases,pt2,ptl} --preheat "$command" \
    --match '(basic|dtypes|quantized)/.*_xnnpack$|ptl/mobile' || status=1
  if [[ $preset == aarch64 ]]; then
    $python -m tools.sme2.check --build "$folder" --tests '*Sme2*:*sme2*' --match 'cases/packed/' || status=1
  fi
  commands+="$command;"
done
PREHEAT_OTHER_BINARIES=$commands $python -m pytest -q -p no:cacheprovider \
  tests/platforms/{cpus,saved_plans}_test.py -k "not answers_are_pytorchs and not x86" || status=1
exit $status
