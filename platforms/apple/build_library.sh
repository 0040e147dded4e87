#!/usr/bin/env bash
# Usage: build_library.sh SDK ARCHITECTURE FOLDER [CMAKE_OPTION]...
# Builds libpreheat.a and libpreheat_tasks.a in FOLDER, for one of Apple's SDKs and one architecture, and collects the
# licences that go with them.
set -euo pipefail
sdk=$1 architecture=$2 build=$3
shift 3

# The oldest systems are those that Package.swift names.
case $sdk in
  iphoneos | iphonesimulator) system=iOS oldest=15.0 ;;
  macosx) system=Darwin oldest=12.0 ;;
  *) echo "Unknown SDK: $sdk" >&2 && exit 2 ;;
esac
cmake -S "$(dirname "$0")/../.." -B "$build" -DCMAKE_BUILD_TYPE=Release -DCMAKE_SYSTEM_NAME=$system \
  -DCMAKE_SYSTEM_PROCESSOR="$architecture" -DCMAKE_OSX_ARCHITECTURES="$architecture" -DCMAKE_OSX_SYSROOT="$sdk" \
  -DCMAKE_OSX_DEPLOYMENT_TARGET=$oldest -DPREHEAT_SHARED=OFF -DPREHEAT_BUILD_CLI=OFF \
  -DPREHEAT_TASKS=ON -DPREHEAT_BUILD_EXAMPLES=OFF -DPREHEAT_BUILD_TESTS=OFF -DPREHEAT_INSTALL=OFF "$@"
cmake --build "$build" --target preheat preheat_tasks preheat_licenses --parallel "$(getconf _NPROCESSORS_ONLN)"
