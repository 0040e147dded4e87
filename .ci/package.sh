#!/usr/bin/env bash
# Builds and runs the examples outside the checkout, in each way that the library can be taken, and checks what the
# library shows and leaves out. Needs a finished release build, from which ccache supplies most objects.
set -euo pipefail
cd "$(dirname "$0")/.."

root=$PWD
preheat=$root/build/release/preheat
digits=$root/examples/digits/model.pte
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cp .ci/consumer/* examples/digits/classify_* "$work"
cd "$work"
export CCACHE_BASEDIR=$work

fail() {
  echo "package: FAILED: $*"
  exit 1
}
passed() { echo "package: $* (at $SECONDS s)"; }
quietly() { "$@" >log.txt 2>&1 || { cat log.txt && fail "$*"; }; }

# reads_seven PROGRAM [MODEL]: checks that an example program recognizes its digit.
reads_seven() {
  quietly "$1" "${2:-$digits}"
  grep -q "It is a 7" log.txt || fail "$1 said: $(cat log.txt)"
}

# exports_the_header NM_OPTION LIBRARY: checks that the library shows the functions of the public header, and no others.
exports_the_header() {
  diff <("$root/.ci/public_functions.sh") <(nm "$1" --defined-only --format=just-symbols "$2" | sort) ||
    fail "$2 (>) differs from the header (<)"
}

# [MODEL=FILE] consume FOLDER CMAKE_OPTION...: builds and runs the consumer project. It uses Make, which compiles inside
# Preheat's own build folder as the release build does, so that ccache knows the commands.
consume() {
  quietly cmake -S . -B "$1" -G "Unix Makefiles" -DCMAKE_BUILD_TYPE=Release -DPREHEAT_INSTALL=ON \
    -DCMAKE_CXX_COMPILER_LAUNCHER="$(command -v ccache || true)" -DPREHEAT_HOST_COMMAND="$preheat" "${@:2}"
  quietly cmake --build "$1" --parallel "$(nproc)"
  reads_seven "$1/c_program" "${MODEL:-}"
  reads_seven "$1/cxx_program" "${MODEL:-}"
  quietly "$1/out_of_memory" "${MODEL:-$digits}"
}

# install_and_move BUILD PREFIX: installs a build and then moves it, since an installed tree must work anywhere.
install_and_move() {
  quietly cmake --install "$1" --prefix "$work/elsewhere"
  mv elsewhere "$2"
}

# use_installed PREFIX: builds and runs programs with an installed library, through CMake and through pkg-config.
use_installed() {
  consume "$1-build" -DWAY=find_package -DCMAKE_PREFIX_PATH="$work/$1"
  local flags
  read -ra flags < <(PKG_CONFIG_PATH=$1/lib/pkgconfig pkg-config --cflags --libs preheat)
  quietly cc classify_c.c rivals.c -rdynamic "${flags[@]}" -o "$1-program"
  LD_LIBRARY_PATH=$1/lib reads_seven "./$1-program"
  passed "find_package and pkg-config work with the $1 library"
}

install_and_move "$root/build/release" static
quietly static/bin/preheat --version
exports_the_header --extern-only static/lib/libpreheat.a

# The C program defines every name of a dependency that is inside the library, as a function that stops the program.
nm --defined-only --format=just-symbols static/lib/libpreheat.a | sort -u |
  grep -E '^(xnn_|cpuinfo_|XXH|_ZNK?11flatbuffers)\w+$' |
  awk '{ printf "void %s(void) { __builtin_trap(); }\n", $1 }' >rivals.c
for name in ^void.xnn_ 11flatbuffers XXH; do
  grep -q $name rivals.c || fail "found no $name to clash with"
done
use_installed static

diff <(grep -oP '^PREHEAT_API .*?\K\w+(?=\()' static/include/preheat/tasks.h | sort) \
  <(nm --extern-only --defined-only --format=just-symbols static/lib/libpreheat_tasks.a | sort) ||
  fail "libpreheat_tasks.a (>) differs from its header (<)"
read -ra flags < <(PKG_CONFIG_PATH=static/lib/pkgconfig pkg-config --cflags --libs preheat-tasks)
quietly c++ -std=c++17 "$root/examples/chat/chat.cc" "${flags[@]}" -o chat
quietly ./chat "$root"/tests/fixtures/text/{models/cache.pt2,byte_level} <<<"Hello"
passed "pkg-config works with the tasks"

echo -e '#include <preheat/preheat.h>\nint main(void) { return !preheat_version(); }' >version.c
read -ra flags < <(PKG_CONFIG_PATH=static/lib/pkgconfig pkg-config --cflags --libs preheat)
quietly cc version.c "${flags[@]}" -Wl,--gc-sections -s -o version
(($(stat -c %s version) < 100000)) || fail "--gc-sections leaves $(stat -c %s version) bytes of an unused library"

# FetchContent needs a repository. This one holds the files as they are now, committed or not, and the folder that the
# consumer builds them in.
git init -q --bare --initial-branch=main repository
snapshot() { git --git-dir=repository --work-tree="$root" -c user.name=ci -c user.email=ci@invalid "$@"; }
snapshot add --all
snapshot update-index --add --cacheinfo "100644,$(snapshot hash-object -w /dev/null),build/release/empty"
snapshot commit -qm "The working tree"
consume build -DWAY=FetchContent -DURL="file://$work/repository"
passed "FetchContent works"

# This build uses LLVM's linker and binary tools, as Android's NDK does.
rm -r build
consume build -DWAY=add_subdirectory -DCMAKE_LINKER="$(command -v ld.lld)" -DCMAKE_NM="$(command -v llvm-nm)" \
  -DCMAKE_OBJCOPY="$(command -v llvm-objcopy)"
exports_the_header --extern-only preheat/build/release/libpreheat.a
passed "add_subdirectory works"

consume build -DBUILD_SHARED_LIBS=ON
install_and_move build shared
exports_the_header --dynamic shared/lib/libpreheat.so
[[ $(objdump -p shared/lib/libpreheat.so) =~ SONAME\ +libpreheat\.so\.0 ]] || fail "the SONAME is wrong"
use_installed shared

# refuses PROGRAM MODEL MESSAGE: checks that the program fails on the model, and prints the message.
refuses() {
  if "$1" "$2" >log.txt 2>&1 || ! grep -q "$3" log.txt; then fail "$1 did not refuse $2 with \"$3\": $(cat log.txt)"; fi
}

# [MODEL=FILE] leave_out 'GONE...' 'KEPT...' CMAKE_OPTION...: builds a smaller library, and checks which of the named
# internal symbols it has.
leave_out() {
  consume build -UPREHEAT_PREPARE -UPREHEAT_MODELS -UPREHEAT_PLANS "${@:3}"
  nm --demangle preheat/build/release/libpreheat.so >symbols.txt
  for name in $1; do ! grep -q "preheat::.*\b$name\b" symbols.txt || fail "${*:3} keeps $name"; done
  for name in $2; do grep -q "preheat::.*\b$name\b" symbols.txt || fail "${*:3} lacks $name"; done
  passed "${*:3} works"
}

cases=$root/tests/fixtures/cases/basic
quietly "$preheat" prepare "$digits" --no-cache -o digits.plan
quietly "$preheat" prepare "$cases/encoder_layer/model.pte" --no-cache -o transformer.plan

MODEL=digits.plan leave_out "Import ScheduleMethod" "kPackedConv kTiledAttention kFourier" -DPREHEAT_PREPARE=OFF
refuses build/c_program "$digits" "this build cannot prepare"

MODEL=digits.plan leave_out "Import ScheduleMethod kTiledAttention kFourier kPackDynamic kPackInt8Conv
  kEmulatedF16Loops kNeonF16Loops kBaselineGroupedGemm BaselineInt8Depthwise" "kPackedConv kBaselineF32Gemm" \
  -DPREHEAT_PLANS=digits.plan
refuses build/c_program transformer.plan "needs the kernel '[a-z_]*', which is neither in this build"

leave_out "LowerXnnpack kFourier kSort" "Import kPackedConv kVectorSoftmax" -DPREHEAT_MODELS="$digits"
refuses build/c_program "$cases/encoder_layer/model.pte" "the operator 'aten::[a-z_.A-Z]*' was left out of this build"
refuses build/c_program "$cases/mlp_xnnpack/model.pte" "the reader of XNNPACK delegates was left out of this build"
refuses build/c_program "$root/tests/fixtures/pt2/awkward.pt2" "to a build with PREHEAT_PT2"
