# Firmware for the Python tests of this folder, which run it in QEMU.
set(PREHEAT_OTHER_CORES "" CACHE STRING "Cores on which the tiny networks and a cond are tested too")
set(PREHEAT_FIRMWARE_CASES
  "control/cond_with_weights$|state/streaming_conv$|dynamic/batch$|layout/channels_last_linear$|basic/mlp$|backends/cortex_m_images$"
  CACHE STRING "A regular expression for the cases in tests/fixtures/cases that each get a firmware")

find_program(PREHEAT_QEMU qemu-system-arm REQUIRED)
include_directories("${preheat_SOURCE_DIR}")
set(fixtures "${preheat_SOURCE_DIR}/tests/fixtures")
preheat_find_core(main_core)
preheat_host_command(command)

foreach(core IN LISTS main_core PREHEAT_OTHER_CORES)
  add_subdirectory(cases ${core})
endforeach()

preheat_add_model(stream "${fixtures}/cases/state/streaming_conv/model.pte")
preheat_add_model(scalars "${fixtures}/cases/basic/scalar_inputs_and_outputs/model.pte")
preheat_add_model(history "${fixtures}/faults/token_history.pte")
add_firmware(api_test SOURCES api_test.c checks.c LIBRARIES digits stream scalars history)
add_firmware_test(api_test "[1-9][0-9]* checks passed")

preheat_add_model(plain_add "${fixtures}/cases/basic/add_with_alpha/model.pte" NAME model
  RUNTIME plain_runtime OPTIONS --disable-pass select_kernels)
add_firmware(plain_runner SOURCES runner.c calls.c LIBRARIES plain_add)

# Sizes in flash are measured as the differences between these two images and a benchmark.
add_firmware(empty SOURCES empty.c)
add_firmware(without_kernels SOURCES without_kernels.c LIBRARIES preheat_plain_runtime)

set(modules cases_test.py errors_test.py footprint_test.py outside_test.py)
if(PREHEAT_FIRMWARE_PREPARE)
  add_firmware(preparing_runner SOURCES preparing_runner.c calls.c ../../tools/firmware/meters.c LIBRARIES preparer HEAP)
  add_firmware(preparing_test SOURCES preparing_test.c checks.c LIBRARIES preparer HEAP)
  target_compile_definitions(preparing_test PRIVATE "MODEL_PATH=\"${fixtures}/cases/basic/mlp/model.pte\"")
  add_firmware_test(preparing_test "[1-9][0-9]* checks passed")
  list(APPEND modules preparing_test.py)
endif()

find_package(Python3 REQUIRED COMPONENTS Interpreter)
include(../python_environment.cmake)
add_dependencies(api_test python_test_environment)
set(environment "PREHEAT_BINARY=${command}" "PREHEAT_FIRMWARE_BUILD=${preheat_BINARY_DIR}" "PREHEAT_CORE=${main_core}"
  "CMAKE_COMMAND=${CMAKE_COMMAND}" "PREHEAT_LAUNCHER=${CMAKE_CXX_COMPILER_LAUNCHER}")
foreach(name xnnpack pthreadpool fxdiv flatbuffers xxhash)
  string(TOUPPER "${name}" upper)
  list(APPEND environment "${upper}_DIR=${preheat_${name}_dir}")
endforeach()
foreach(module IN LISTS modules)
  add_test(NAME ${module} COMMAND "${venv}/bin/python" -m pytest -q -s --tb=short -p no:cacheprovider
    tests/firmware/${module} WORKING_DIRECTORY "${preheat_SOURCE_DIR}")
  set_tests_properties(${module} PROPERTIES ENVIRONMENT "${environment}")
endforeach()
