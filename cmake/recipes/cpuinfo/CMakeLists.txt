# cpuinfo as a static library, without its tools, its tests and its logging.
cmake_minimum_required(VERSION 3.25)
project(preheat_cpuinfo C)

set(CMAKE_POLICY_VERSION_MINIMUM 3.5)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_C_FLAGS_RELEASE "-Os -DNDEBUG")
add_compile_options(-ffunction-sections -fdata-sections)

foreach(part TOOLS UNIT_TESTS MOCK_TESTS BENCHMARKS PKG_CONFIG)
  set(CPUINFO_BUILD_${part} OFF CACHE BOOL "")
endforeach()
set(CPUINFO_LIBRARY_TYPE static CACHE STRING "")
set(CPUINFO_LOG_LEVEL none CACHE STRING "")
add_subdirectory("${cpuinfo_source}" upstream EXCLUDE_FROM_ALL)

add_custom_target(archive ALL DEPENDS cpuinfo)
install(FILES "$<TARGET_FILE:cpuinfo>" DESTINATION lib)
