#!/usr/bin/env bash
# Links the examples from another project, in each way that the library can be taken. Needs a finished release build.
set -euo pipefail
cd "$(dirname "$0")/.."

prefix=$PWD/build/package-prefix
rm -rf "$prefix" build/package
cmake --install build/release --prefix "$prefix" >/dev/null
"$prefix/bin/preheat" --version

# All share one folder, so that the library is compiled only once more, and mostly from ccache.
for way in find_package add_subdirectory FetchContent; do
  cmake -S .ci/consumer -B build/package --log-level=WARNING -DWAY=$way -DCMAKE_BUILD_TYPE=Release \
    -DCMAKE_PREFIX_PATH="$prefix" -DCMAKE_CXX_COMPILER_LAUNCHER="$(command -v ccache || true)"
  cmake --build build/package --parallel "$(nproc)" >build/package/log.txt || { cat build/package/log.txt; exit 1; }
  echo "package: $way works"
done
