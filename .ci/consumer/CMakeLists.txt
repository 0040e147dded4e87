# A stand-in for a user's project. WAY says how it gets Preheat.
cmake_minimum_required(VERSION 3.25)
project(consumer C CXX)

cmake_path(SET root NORMALIZE "${PROJECT_SOURCE_DIR}/../..")
string(REGEX REPLACE "/$" "" root "${root}")

if(WAY STREQUAL "find_package")
  find_package(preheat 0.1 REQUIRED)
elseif(WAY STREQUAL "add_subdirectory")
  add_subdirectory("${root}" _deps/preheat-build)
elseif(WAY STREQUAL "FetchContent")
  include(FetchContent)
  FetchContent_Declare(preheat SOURCE_DIR "${root}")
  FetchContent_MakeAvailable(preheat)
endif()

file(GLOB_RECURSE c_examples "${root}/examples/*.c")
file(GLOB_RECURSE cxx_examples "${root}/examples/*.cc")
list(GET c_examples 0 c_example)
list(GET cxx_examples 0 cxx_example)

link_libraries(preheat::preheat)
add_executable(c_program "${c_example}")
add_executable(cxx_program "${cxx_example}")
add_library(shared_library SHARED "${c_example}")  # Links only if every archive is position-independent.
