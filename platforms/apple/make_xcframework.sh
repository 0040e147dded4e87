#!/usr/bin/env bash
# Makes build/apple/CPreheat.xcframework, which Package.swift names. Needs Xcode and CMake.
# Arguments go to CMake. SLICES lists what to build, each as SDK:ARCHITECTURE[,ARCHITECTURE].
set -euo pipefail
cd "$(dirname "$0")/../.."
out=$PWD/build/apple

# The module map has a folder of its own, since Xcode copies the headers of all XCFrameworks into one.
rm -rf "$out/include" "$out/Licenses" "$out/CPreheat.xcframework"
mkdir -p "$out/include"
cp -R api/include/preheat tasks/include/preheat platforms/apple/CPreheat "$out/include"

libraries=()
for slice in ${SLICES:-iphoneos:arm64 iphonesimulator:arm64,x86_64 macosx:arm64,x86_64}; do
  sdk=${slice%:*}
  architectures=${slice#*:}
  # Each architecture has a build of its own, since the architecture decides which files are compiled.
  archives=()
  for architecture in ${architectures//,/ }; do
    build=$out/$sdk/$architecture
    platforms/apple/build_library.sh "$sdk" "$architecture" "$build" -DPREHEAT_LICENSES_DIR="$out/Licenses" "$@"
    libtool -static -o "$build/libCPreheat.a" "$build/libpreheat.a" "$build/libpreheat_tasks.a"
    archives+=("$build/libCPreheat.a")
  done
  lipo -create "${archives[@]}" -output "$out/$sdk/libCPreheat.a"
  libraries+=(-library "$out/$sdk/libCPreheat.a" -headers "$out/include")
done
xcodebuild -create-xcframework "${libraries[@]}" -output "$out/CPreheat.xcframework"
cp -R "$out/Licenses" "$out/CPreheat.xcframework"
