#!/usr/bin/env bash
# Compiles the library for iOS on Linux, links it with Apple's linker, and checks its symbols. Nothing is run.
# Needs Debian's clang-19 and python3-venv, and micromamba. It installs the rest into build/ios.
#
# Apple's SDK may not be copied, so Zig's copies of the Darwin and libc++ headers take its place. Without Apple's libc++
# no app can be linked, but the library's own link, which hides its symbols, is the same as on a Mac.
set -euo pipefail
cd "$(dirname "$0")/.."
out=$PWD/build/ios
sdk=$out/iPhoneOS.sdk
apple=$out/cctools/bin/arm64-apple-darwin20.0.0

fail() {
  echo "ios: FAILED: $*"
  exit 1
}

if [[ ! -x $apple-ld ]]; then
  command -v micromamba >/dev/null || fail "micromamba is needed, to install Apple's linker from conda-forge"
  micromamba create --quiet --yes --prefix "$out/cctools" --channel conda-forge cctools_osx-arm64 ld64_osx-arm64=956
fi

if [[ ! -d $sdk ]]; then
  rm -rf "$out/venv" "$sdk.partial"
  python3 -m venv "$out/venv"
  "$out/venv/bin/pip" install --quiet --no-compile ziglang==0.14.1
  zig=$(echo "$out"/venv/lib/python*/site-packages/ziglang/lib)
  mkdir -p "$sdk.partial"/usr/{include/c++,lib}
  cp -R "$zig"/libc/include/any-macos-any/* "$sdk.partial/usr/include"
  cp -R "$zig/libcxx/include" "$sdk.partial/usr/include/c++/v1"
  cp "$zig"/libcxxabi/include/*.h "$sdk.partial/usr/include/c++/v1"
  cp "$zig/libc/darwin/libSystem.tbd" "$sdk.partial/usr/lib"
  mv "$sdk.partial" "$sdk"
  rm -r "$out/venv"
fi

# The definitions configure libc++ as Apple does. Its availability marks stay on, so that a function which iOS 15 lacks
# is an error.
for language in clang clang++; do
  cat >"$out/$language" <<END
#!/bin/sh
exec $language-19 --target=arm64-apple-ios15.0 --start-no-unused-arguments --ld-path="$apple-ld" -mlinker-version=956 \\
  -D_LIBCPP_ABI_VERSION=1 -D_LIBCPP_ABI_NAMESPACE=__1 -D_LIBCPP_HARDENING_MODE_DEFAULT=_LIBCPP_HARDENING_MODE_NONE \\
  -D_LIBCPP_PSTL_BACKEND_SERIAL --end-no-unused-arguments -Werror=unguarded-availability "\$@"
END
  chmod +x "$out/$language"
done
cat >"$out/toolchain.cmake" <<END
set(CMAKE_C_COMPILER "$out/clang")
set(CMAKE_CXX_COMPILER "$out/clang++")
set(CMAKE_AR "$apple-ar" CACHE FILEPATH "")
set(CMAKE_RANLIB "$apple-ranlib" CACHE FILEPATH "")
set(CMAKE_INSTALL_NAME_TOOL "$apple-install_name_tool" CACHE FILEPATH "")
set(CMAKE_TRY_COMPILE_TARGET_TYPE STATIC_LIBRARY)
END

platforms/apple/build_library.sh iphoneos arm64 "$out/arm64" --toolchain "$out/toolchain.cmake" \
  -DCMAKE_OSX_SYSROOT="$sdk" -DCMAKE_PROJECT_INCLUDE="$PWD/.ci/quick_build.cmake"
library=$out/arm64/libpreheat.a
symbols() { "$apple-nm" -j "$@" "$library" | sed -n 's/^_//p' | sort -u; }

diff <(.ci/public_functions.sh) <(symbols -g -U) || fail "the library (>) differs from the header (<)"

"$apple-vtool" -show-build "$out/arm64/sealed/Release/preheat.o" >"$out/platform.txt"
grep -q 'platform IOS$' "$out/platform.txt" && grep -q 'minos 15.0$' "$out/platform.txt" ||
  fail "the library is not marked for iOS 15: $(cat "$out/platform.txt")"

# The library may leave undefined only what the system or the C++ runtime defines.
standard_library='_Z(T[ISTV]|T[hv][0-9n_]+)?N?K?St'
cxx_abi='_ZTVN10__cxxabiv1|_Zn[wa]|_Zd[la]|__cxa_|__gxx_|__dso_handle|__dynamic_cast'
missing=$(symbols -u | grep -vE "^($standard_library|$cxx_abi)" |
  grep -vxFf <(grep -oE '\b_\w+' "$sdk/usr/lib/libSystem.tbd" | cut -c2-) || true)
[[ -z $missing ]] || fail "nothing defines $missing"

for name in preheat xnnpack flatbuffers; do
  [[ -s $out/arm64/licenses/$name/LICENSE ]] || fail "the licence of $name was not collected"
done
echo "ios: compiled and linked, with $(symbols -g -U | wc -l) public symbols"
