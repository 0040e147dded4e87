#!/usr/bin/env bash
# Installs whichever of the Debian packages that CI needs are missing.
set -euo pipefail

missing=()
for package in ca-certificates ccache clang-format clang-tidy cmake g++ gcc-arm-none-eabi git \
  libstdc++-arm-none-eabi-newlib ninja-build python3-venv; do
  [[ $(dpkg-query --show --showformat='${db:Status-Status}' $package 2>/dev/null) == installed ]] || missing+=($package)
done

if ((${#missing[@]})); then
  apt-get update -qq
  DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends "${missing[@]}"
fi
