#!/usr/bin/env bash
# Compiles and links the library, the command and the examples for arm64 macOS, on Linux, into build/macos.
# Zig brings macOS's headers. The result is unoptimized: it shows that the code builds, and is not for shipping.
# Arguments go to `cmake --build`. Needs Debian's llvm and python3-venv.
set -euo pipefail
cd "$(dirname "$0")/../../.."
build=$PWD/build/macos
tools=$build/tools

if [[ ! -e $tools/zig ]]; then
  python3 -m venv "$tools/venv"
  "$tools/venv/bin/pip" install --quiet --no-compile ziglang==0.14.1
  for tool in cc c++ ar ranlib; do ln -sf "$PWD/platforms/apple/zig/compiler.sh" "$tools/$tool"; done
  ln -s "$tools"/venv/lib/python*/site-packages/ziglang/zig "$tools/zig"
fi
cat >"$tools/toolchain.cmake" <<END
set(CMAKE_SYSTEM_NAME Darwin)
set(CMAKE_SYSTEM_VERSION 20.0)
set(CMAKE_SYSTEM_PROCESSOR arm64)
set(CMAKE_C_COMPILER "$tools/cc")
set(CMAKE_CXX_COMPILER "$tools/c++")
set(CMAKE_AR "$tools/ar" CACHE FILEPATH "")
set(CMAKE_RANLIB "$tools/ranlib" CACHE FILEPATH "")
set(CMAKE_INSTALL_NAME_TOOL "$(llvm-config --bindir)/llvm-install-name-tool" CACHE FILEPATH "")
set(CMAKE_TRY_COMPILE_TARGET_TYPE STATIC_LIBRARY)
END

cmake -S . -B "$build" --toolchain "$tools/toolchain.cmake" -DCMAKE_BUILD_TYPE=Debug -DCMAKE_CXX_FLAGS_DEBUG=-O0 \
  -DCMAKE_CXX_COMPILER_LAUNCHER= -DPREHEAT_SHARED=ON -DPREHEAT_BUILD_TESTS=OFF
cmake --build "$build" "$@"
