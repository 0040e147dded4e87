# The Python package: for a wheel, or, with `nanobind_source` set by the tests, for import from <build>/python.
find_package(Python3 REQUIRED COMPONENTS Interpreter Development.Module)
if(NOT nanobind_source)
  execute_process(COMMAND "${Python3_EXECUTABLE}" -c "import nanobind; print(nanobind.__path__[0], end='')"
    OUTPUT_VARIABLE nanobind_source COMMAND_ERROR_IS_FATAL ANY)
endif()

# nanobind's own CMake functions are of no use to the tests, which install it only while building.
file(CONFIGURE OUTPUT nanobind.cc CONTENT "#include <nb_combined.cpp>\n")
Python3_add_library(preheat_python MODULE WITH_SOABI native.cc conversions.cc tasks.cc
  "${CMAKE_CURRENT_BINARY_DIR}/nanobind.cc")
target_include_directories(preheat_python SYSTEM PRIVATE
  "${nanobind_source}/include" "${nanobind_source}/src" "${nanobind_source}/ext/robin_map/include")
target_compile_options(preheat_python PRIVATE -fno-strict-aliasing)
target_link_libraries(preheat_python PRIVATE preheat_tasks_core preheat_core)
if(NOT APPLE)
  target_link_options(preheat_python PRIVATE LINKER:--exclude-libs,ALL)  # PyTorch has an XNNPACK and a cpuinfo too.
endif()

set(package "${PROJECT_BINARY_DIR}/python/preheat")
set_target_properties(preheat_python PROPERTIES OUTPUT_NAME _native LIBRARY_OUTPUT_DIRECTORY "${package}")

if(SKBUILD)
  install(TARGETS preheat_python DESTINATION preheat)
  install(TARGETS preheat_command DESTINATION preheat/bin)
  include("${PROJECT_SOURCE_DIR}/cmake/licenses.cmake")
  preheat_install_licenses("${SKBUILD_METADATA_DIR}/licenses" cli11 json nanobind)
else()
  file(MAKE_DIRECTORY "${package}/bin")
  file(CREATE_LINK "${PROJECT_BINARY_DIR}/preheat" "${package}/bin/preheat" SYMBOLIC)
  file(GLOB modules CONFIGURE_DEPENDS RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}/preheat" preheat/*.py)
  foreach(module IN LISTS modules)
    file(CREATE_LINK "${CMAKE_CURRENT_SOURCE_DIR}/preheat/${module}" "${package}/${module}" SYMBOLIC)
  endforeach()
endif()
