# A target for each third-party library. Sources and compiled archives live in a cache that all builds of a user share.

include("${CMAKE_CURRENT_LIST_DIR}/architecture.cmake")
include("${CMAKE_CURRENT_LIST_DIR}/fetch.cmake")
include("${CMAKE_CURRENT_LIST_DIR}/xnnpack_sources.cmake")
include("${CMAKE_CURRENT_LIST_DIR}/prebuild.cmake")

# preheat_dependency(<name> INCLUDES <folder>... [DEFINITIONS <definition>...] [LIBRARIES <library>...])
function(preheat_dependency name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "INCLUDES;DEFINITIONS;LIBRARIES")
  add_library(preheat_${name} INTERFACE)
  target_include_directories(preheat_${name} SYSTEM INTERFACE ${arg_INCLUDES})
  target_compile_definitions(preheat_${name} INTERFACE ${arg_DEFINITIONS})
  target_link_libraries(preheat_${name} INTERFACE ${arg_LIBRARIES})
endfunction()

find_package(Threads REQUIRED)

foreach(name xnnpack pthreadpool fxdiv flatbuffers xxhash json)
  preheat_fetch(${name})
endforeach()
preheat_list_xnnpack_sources(xnnpack_files)
preheat_prebuild(xnnpack SOURCES xnnpack pthreadpool fxdiv OPTIONS "-Dmicrokernels=${xnnpack_files}")
set(xnnpack_library "${xnnpack_prefix}/lib/libxnnpack.a")
# These definitions decide what XNNPACK's headers declare, so they come from the build of the archive itself.
file(STRINGS "${xnnpack_prefix}/definitions.txt" xnnpack_definitions)
preheat_dependency(xnnpack
  INCLUDES "${xnnpack_source}/include" "${xnnpack_source}/src" "${pthreadpool_source}/include" "${fxdiv_source}/include"
  DEFINITIONS ${xnnpack_definitions}
  LIBRARIES "${xnnpack_library}")

# Only Arm builds use cpuinfo. kernels/cpu/features/detect_x86.cc says why x86-64 does not.
if(PREHEAT_TARGET_IS_ARM64 OR PREHEAT_TARGET_IS_ARM32)
  preheat_fetch(cpuinfo)
  preheat_prebuild(cpuinfo SOURCES cpuinfo)
  set(cpuinfo_library "${cpuinfo_prefix}/lib/libcpuinfo.a")
  preheat_dependency(cpuinfo INCLUDES "${cpuinfo_source}/include" LIBRARIES "${cpuinfo_library}" Threads::Threads)
else()
  set(cpuinfo_library "")
  preheat_dependency(cpuinfo LIBRARIES Threads::Threads)
endif()

preheat_prebuild(flatc HOST SOURCES flatbuffers)
preheat_dependency(flatbuffers INCLUDES "${flatbuffers_source}/include")
preheat_dependency(xxhash INCLUDES "${xxhash_source}" DEFINITIONS XXH_INLINE_ALL)
preheat_dependency(json INCLUDES "${json_source}/include")

if(preheat_has_tasks)
  preheat_fetch(pcre2)
  preheat_fetch(utf8proc)
  preheat_prebuild(text SOURCES pcre2 utf8proc)
  set(text_library "${text_prefix}/lib/libtext.a")
  preheat_dependency(text INCLUDES "${text_prefix}/include"
    DEFINITIONS PCRE2_CODE_UNIT_WIDTH=8 PCRE2_STATIC UTF8PROC_STATIC LIBRARIES "${text_library}")
endif()

if(PREHEAT_BUILD_CLI)
  preheat_fetch(cli11)
  preheat_dependency(cli11 INCLUDES "${cli11_source}/include")
endif()

if(PREHEAT_BUILD_TESTS)
  preheat_fetch(googletest)
endif()
