# This project plays a user's. .ci/package.sh copies it out of the checkout, together with the examples' sources.
# WAY says how it gets Preheat.
cmake_minimum_required(VERSION 3.25)
project(consumer C CXX)

# Preheat's folders are laid out as in the checkout, so that ccache knows the files.
set(source_dir "${PROJECT_SOURCE_DIR}/preheat")
set(binary_dir "${source_dir}/build/release")

if(WAY STREQUAL "find_package")
  find_package(preheat 0.1 REQUIRED)
elseif(WAY STREQUAL "add_subdirectory")
  add_subdirectory("${source_dir}" "${binary_dir}")
elseif(WAY STREQUAL "FetchContent")
  include(FetchContent)
  FetchContent_Declare(preheat GIT_REPOSITORY "${URL}" GIT_TAG main SOURCE_DIR "${source_dir}" BINARY_DIR "${binary_dir}")
  FetchContent_MakeAvailable(preheat)
endif()

link_libraries(preheat::preheat)
add_executable(c_program classify_c.c rivals.c)
set_target_properties(c_program PROPERTIES ENABLE_EXPORTS ON)  # A shared library can then bind to the rivals.
add_executable(cxx_program classify_cpp.cc)
add_executable(out_of_memory out_of_memory.cc)
add_library(shared_library SHARED classify_c.c)  # This links only if all code is position-independent.
