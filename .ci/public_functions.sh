#!/usr/bin/env bash
# Prints the functions of the public C header, sorted. The compiler lists them, so the list does not depend on the build.
set -euo pipefail
include=$(dirname "$0")/../api/include

gcc -fsyntax-only -aux-info /dev/stdout -I "$include" -x c "$include/preheat/preheat.h" |
  grep -oP 'preheat\.h.* extern [^(]*?\K\w+(?= \()' | sort
