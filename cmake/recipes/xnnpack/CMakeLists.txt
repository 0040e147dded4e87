# XNNPACK without its operator and subgraph layers, and cpuinfo. XNNPACK's own build is configured but never run: it
# tells which microkernels this target has, and the flags and definitions that they need.
cmake_minimum_required(VERSION 3.25)
project(preheat_xnnpack C CXX ASM)

set(CMAKE_POLICY_VERSION_MINIMUM 3.5)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_C_FLAGS_RELEASE "-O2 -DNDEBUG")
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG -fno-exceptions -fno-rtti")
add_compile_options(-ffunction-sections -fdata-sections)

foreach(part TOOLS UNIT_TESTS MOCK_TESTS BENCHMARKS PKG_CONFIG)
  set(CPUINFO_BUILD_${part} OFF CACHE BOOL "")
endforeach()
set(CPUINFO_LIBRARY_TYPE static CACHE STRING "")
set(CPUINFO_LOG_LEVEL none CACHE STRING "")
add_subdirectory("${cpuinfo_source}" cpuinfo EXCLUDE_FROM_ALL)

# Only the headers of these two are used.
add_library(pthreadpool INTERFACE)
add_library(fxdiv INTERFACE)

foreach(feature BUILD_TESTS BUILD_BENCHMARKS BUILD_ALL_MICROKERNELS ENABLE_KLEIDIAI)
  set(XNNPACK_${feature} OFF CACHE BOOL "")
endforeach()
set(XNNPACK_USE_SYSTEM_LIBS ON CACHE BOOL "")  # Stops it from downloading anything.
set(CCACHE_BINARY OFF CACHE FILEPATH "")
add_subdirectory("${xnnpack_source}" upstream EXCLUDE_FROM_ALL)

get_directory_property(definitions DIRECTORY "${xnnpack_source}" COMPILE_DEFINITIONS)
list(APPEND definitions XNN_LOG_LEVEL=0)
add_compile_definitions(${definitions})
include_directories("${xnnpack_source}/include" "${xnnpack_source}/src" "${pthreadpool_source}/include"
  "${fxdiv_source}/include")

file(GLOB sources "${xnnpack_source}/src/configs/*.c")
foreach(file datatype.c indirection.c microkernel-utils.c microparams-init.c normalization.c reference/packing.cc)
  list(APPEND sources "${xnnpack_source}/src/${file}")
endforeach()
add_library(xnnpack STATIC ${sources})
target_compile_features(xnnpack PRIVATE cxx_std_14)
target_link_libraries(xnnpack PRIVATE cpuinfo)

# One object library per instruction set, so that each can precompile <immintrin.h>. Parsing that header is most of the
# time that an x86 microkernel takes to compile.
get_target_property(microkernels microkernels-prod SOURCES)
list(REMOVE_DUPLICATES microkernels)
foreach(file IN LISTS microkernels)
  set(file "${xnnpack_source}/${file}")
  get_property(flags SOURCE "${file}" DIRECTORY "${xnnpack_source}" PROPERTY COMPILE_FLAGS)
  string(MD5 group "${flags}")
  set(group microkernels_${group})
  if(NOT TARGET ${group})
    add_library(${group} OBJECT)
    separate_arguments(options UNIX_COMMAND "${flags}")
    target_compile_options(${group} PRIVATE ${options})
    # As upstream: ISO mode also keeps GCC from fusing multiplies and adds.
    set_target_properties(${group} PROPERTIES C_STANDARD 99 C_EXTENSIONS OFF)
    if(flags MATCHES "-m(avx|f16c)")
      target_precompile_headers(${group} PRIVATE <immintrin.h>)
    endif()
    target_link_libraries(xnnpack PRIVATE ${group})
  endif()
  target_sources(${group} PRIVATE "${file}")
endforeach()

file(GENERATE OUTPUT definitions.txt CONTENT "$<JOIN:${definitions},\n>\n")
install(FILES "${PROJECT_BINARY_DIR}/definitions.txt" DESTINATION .)
install(FILES "$<TARGET_FILE:xnnpack>" "$<TARGET_FILE:cpuinfo>" DESTINATION lib)
