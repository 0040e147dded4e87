# No test is built by default. The target `tests` builds all that ctest runs.
if(NOT PREHEAT_BUILD_CLI)
  message(FATAL_ERROR "PREHEAT_BUILD_TESTS needs PREHEAT_BUILD_CLI")
endif()
add_custom_target(tests)
add_dependencies(tests preheat_command)
if(PREHEAT_BUILD_EXAMPLES)
  add_dependencies(tests example_classify_c_c example_classify_cpp_cc example_chat_cc)
endif()

# Tests spend their time in the library, so their own code is built for speed of compiling.
add_compile_options(-O0)
set(CMAKE_POSITION_INDEPENDENT_CODE OFF)  # A precompiled header fits only the flags that it was made with.
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}")
set(binary "${PROJECT_BINARY_DIR}/preheat")

# GoogleTest, GoogleMock and their main() form one archive.
set(gtest "${googletest_source}/googletest")
set(gmock "${googletest_source}/googlemock")
add_library(preheat_gtest STATIC EXCLUDE_FROM_ALL
  "${gtest}/src/gtest-all.cc" "${gmock}/src/gmock-all.cc" "${gmock}/src/gmock_main.cc")
target_include_directories(preheat_gtest SYSTEM
  PUBLIC "${gtest}/include" "${gmock}/include" PRIVATE "${gtest}" "${gmock}")
target_link_libraries(preheat_gtest PUBLIC Threads::Threads)
set_target_properties(preheat_gtest PROPERTIES EXPORT_COMPILE_COMMANDS OFF)

preheat_glob(sources "tests/support/*.cc")
list(FILTER sources EXCLUDE REGEX "_test\\.cc$")
add_library(preheat_test_support STATIC EXCLUDE_FROM_ALL ${sources})
target_link_libraries(preheat_test_support PUBLIC preheat_core preheat_gtest)
set_property(SOURCE support/paths.cc PROPERTY COMPILE_DEFINITIONS
  PREHEAT_SOURCE_DIR="${PROJECT_SOURCE_DIR}" PREHEAT_BINARY="${binary}")
target_precompile_headers(preheat_test_support PRIVATE <gmock/gmock.h> <gtest/gtest.h>)
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
  target_compile_options(preheat_test_support PUBLIC -fpch-preprocess)  # This lets ccache see the precompiled header.
endif()

# All the C++ files of one folder become one test binary.
set(tasks_test_libraries preheat_tasks_core preheat_core)
set(cli_test_libraries preheat_cli)
foreach(folder runtime kernels prepare random_graphs api tasks platforms cli)
  preheat_glob(sources "tests/${folder}/*.cc")
  if(NOT sources)
    continue()
  endif()
  add_executable(${folder}_tests EXCLUDE_FROM_ALL ${sources})
  target_link_libraries(${folder}_tests PRIVATE preheat_test_support ${${folder}_test_libraries})
  target_precompile_headers(${folder}_tests REUSE_FROM preheat_test_support)
  preheat_unite(${folder}_tests)
  add_dependencies(tests ${folder}_tests)
  add_test(NAME ${folder} COMMAND ${folder}_tests --gtest_brief=1)
endforeach()

# This target is never built. It tells the checks in .ci/ how to compile the firmware API.
preheat_glob(sources "platforms/baremetal/*.cc")
add_library(preheat_baremetal_objects OBJECT EXCLUDE_FROM_ALL ${sources})
target_include_directories(preheat_baremetal_objects PRIVATE "${PROJECT_SOURCE_DIR}/platforms/baremetal/include")
target_compile_definitions(preheat_baremetal_objects PRIVATE PREHEAT_CORE="cortex-m4")
target_link_libraries(preheat_baremetal_objects PRIVATE preheat_internal)

include(other_cpus.cmake)

add_dependencies(cli_tests preheat_command)

include(fuzz/fuzz.cmake)

add_executable(prepare_scaling EXCLUDE_FROM_ALL
  benchmarks/prepare_scaling.cc prepare/import/pte/files.cc support/paths.cc)
target_link_libraries(prepare_scaling PRIVATE preheat_core)
add_executable(arena_problems EXCLUDE_FROM_ALL benchmarks/arena_problems.cc)
target_link_libraries(arena_problems PRIVATE preheat_core)
add_executable(balance_benchmark EXCLUDE_FROM_ALL benchmarks/balance.cc)
target_link_libraries(balance_benchmark PRIVATE preheat_core)
set_property(SOURCE benchmarks/balance.cc PROPERTY COMPILE_OPTIONS -O2)  # It reads the clock between short tasks.
add_executable(time_calls EXCLUDE_FROM_ALL ../tools/interfaces/time_calls.c)
target_link_libraries(time_calls PRIVATE preheat_core)
add_executable(sampling_benchmark EXCLUDE_FROM_ALL benchmarks/sampling.cc)
target_link_libraries(sampling_benchmark PRIVATE preheat_tasks_core preheat_core)
add_executable(gemm_once EXCLUDE_FROM_ALL benchmarks/gemm_once.cc)
target_link_libraries(gemm_once PRIVATE preheat_core)
add_executable(microkernel_benchmark EXCLUDE_FROM_ALL benchmarks/microkernels.cc kernels/cpu/gemm_problem.cc)
target_link_libraries(microkernel_benchmark PRIVATE preheat_test_support)
add_dependencies(tests microkernel_benchmark)

if(CMAKE_LIBRARY_ARCHITECTURE MATCHES "64-linux-gnu$" AND NOT PREHEAT_SANITIZE AND NOT CMAKE_CROSSCOMPILING)
  # The API's tests run a second time with the 16 KB pages of Apple's devices and of newer Android ones.
  add_library(large_pages MODULE EXCLUDE_FROM_ALL platforms/large_pages.c)
  add_dependencies(tests large_pages)
  add_test(NAME api_with_large_pages COMMAND api_tests --gtest_brief=1)
  set_tests_properties(api_with_large_pages PROPERTIES
    ENVIRONMENT "LD_PRELOAD=$<TARGET_FILE:large_pages>" FAIL_REGULAR_EXPRESSION "cannot be preloaded")

  # .ci/java.sh tests the JNI library on the desktop JVM.
  find_program(PREHEAT_JAVAC javac)
  if(PREHEAT_JAVAC AND NOT JAVA_HOME)  # CMake's own guesses miss Debian's headless JDK.
    file(REAL_PATH "${PREHEAT_JAVAC}" javac)
    get_filename_component(JAVA_HOME "${javac}/../.." ABSOLUTE)
  endif()
  find_package(JNI QUIET COMPONENTS JVM)
  if(JNI_FOUND)
    add_subdirectory("${PROJECT_SOURCE_DIR}/platforms/android" jni EXCLUDE_FROM_ALL)
  endif()
endif()

# The Python tests drive the binary, from a virtual environment of their own.
preheat_glob(python_tests "tests/test_*.py" "tests/*_test.py")
if(python_tests)
  find_package(Python3 REQUIRED COMPONENTS Interpreter OPTIONAL_COMPONENTS Development.Module)
  include(python_environment.cmake)
  add_dependencies(tests python_test_environment)
  add_test(NAME python COMMAND "${venv}/bin/python" -m pytest -q -p no:cacheprovider tests
    WORKING_DIRECTORY "${PROJECT_SOURCE_DIR}")
  string(JOIN " " command ${CMAKE_CROSSCOMPILING_EMULATOR} "${binary}")
  # The cost makes a parallel run start this test first, since it is the longest.
  set_tests_properties(python PROPERTIES COST 1000
    ENVIRONMENT "PREHEAT_BINARY=${command};PYTHONPATH=${PROJECT_BINARY_DIR}/python")

  # The package's tests import it from the build folder, where it is linked to the library that is already compiled.
  if(Python3_Development.Module_FOUND AND NOT PREHEAT_SANITIZE AND NOT CMAKE_CROSSCOMPILING)
    set(nanobind_source "${venv}/lib/python${Python3_VERSION_MAJOR}.${Python3_VERSION_MINOR}/site-packages/nanobind")
    add_subdirectory("${PROJECT_SOURCE_DIR}/platforms/python" package EXCLUDE_FROM_ALL)
    add_dependencies(preheat_python python_test_environment)
    add_dependencies(tests preheat_python)
  else()
    message(STATUS "The Python package's tests are skipped: they need Python's headers and a native, unsanitized build")
  endif()
endif()
