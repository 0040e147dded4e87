#!/usr/bin/env bash
# Runs Zig as a cross compiler for arm64 macOS. This script is called through links named cc, c++, ar and ranlib, which
# lie beside a link named zig.
tool=${0##*/}
zig=${0%/*}/zig
[[ $tool == ar || $tool == ranlib ]] && exec "$zig" "$tool" "$@"

arguments=()
while (($#)); do
  case "$1 ${2-}" in
    -march=*+i8mm*) arguments+=(-mcpu=apple_m1+i8mm) ;; # Zig has its own names for CPUs.
    -march=*) ;;
    "-Xlinker -exported_symbols_list") shift 3 ;; # Zig's linker lacks this option.
    *) arguments+=("$1") ;;
  esac
  shift
done
exec "$zig" "$tool" -target aarch64-macos.11.0 -g0 -fno-sanitize=undefined "${arguments[@]}"
