# Firmware that reads a handwritten digit. Copy this folder, and configure it with a toolchain file and with
# -DPREHEAT_DIR=<Preheat's checkout>.
cmake_minimum_required(VERSION 3.25)
project(digits_firmware C CXX)

if(PROJECT_IS_TOP_LEVEL)
  set(PREHEAT_DIR "${PROJECT_SOURCE_DIR}/../.." CACHE PATH "Preheat's checkout")
  add_subdirectory("${PREHEAT_DIR}" preheat)
  enable_testing()
endif()
include(board/board.cmake)
set(model "${preheat_SOURCE_DIR}/examples/digits/model.pte")

preheat_add_model(digits "${model}")  # With NO_UPDATES it would leave out the verifier.
add_firmware(classify SOURCES classify.c picture.c LIBRARIES digits)
add_firmware_test(classify "It is a 7")

if(PREHEAT_FIRMWARE_PREPARE)
  preheat_add_preparer(preparer RUNTIME whole_runtime)
  add_firmware(update SOURCES update.c picture.c LIBRARIES preparer HEAP)
  target_compile_definitions(update PRIVATE "UPDATE_PATH=\"${model}\"")
  add_firmware_test(update "It is a 7")
endif()
