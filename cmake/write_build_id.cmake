# cmake -DINPUTS=<file that lists one path a line> -DHEADER=<file to write> -P write_build_id.cmake
# Writes the header that defines kBuildId, by which the cache tells that a Plan is from another build of the library.
cmake_minimum_required(VERSION 3.25)

file(STRINGS "${INPUTS}" files ENCODING UTF-8)
set(hashes "")
foreach(file IN LISTS files)
  file(SHA256 "${file}" hash)
  string(APPEND hashes "${hash}")
endforeach()
string(SHA256 id "${hashes}")
string(SUBSTRING "${id}" 0 16 id)

file(CONFIGURE OUTPUT "${HEADER}" @ONLY CONTENT [[
#pragma once

#include <cstdint>

namespace preheat {

// kBuildId is a hash of the library's sources and of its dependencies' pins.
inline constexpr uint64_t kBuildId = 0x@id@;

}  // namespace preheat
]])
