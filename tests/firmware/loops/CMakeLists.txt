# Firmware for the loops themselves, on `core`. The target <core>_compare_loops prints each loop's instructions.
set(loops depthwise_loops.cc float_loops.cc helium_loops.cc int8_elementwise_loops.cc int8_loops.cc
  paired_loops.cc pool_loops.cc)
list(TRANSFORM loops PREPEND kernels/cortex_m/)
set(gemm src/qs8-qc8w-gemm/gen/qs8-qc8w-gemm)
set(depthwise src/qs8-qc8w-dwconv/gen/qs8-qc8w-dwconv)
set(rivals ${gemm}-2x2-minmax-fp32-scalar-imagic.c src/f32-dwconv/gen/f32-dwconv-9p1c-scalar-acc2.c)
foreach(tile 9p1c 9p2c 9p4c)
  list(APPEND rivals ${depthwise}-${tile}-minmax-fp32-scalar-imagic.c)
endforeach()
if(NOT core MATCHES "^cortex-m(0plus|3)$")
  list(APPEND rivals ${gemm}-2x2c4-minmax-fp32-armsimd32.c)
endif()

add_library(${core}_loops STATIC)
preheat_add_sources(${core}_loops "${loops}" "")
target_link_libraries(${core}_loops INTERFACE m)

add_firmware(${core}_loops_test SOURCES loops_test.cc LIBRARIES ${core}_loops)
add_firmware_test(${core}_loops_test "The loops are right")

add_firmware(${core}_loop_counts SOURCES compare_loops.cc "${preheat_SOURCE_DIR}/tools/firmware/meters.c"
  LIBRARIES ${core}_loops)
preheat_add_sources(${core}_loop_counts "" "${rivals}")
set_target_properties(${core}_loop_counts PROPERTIES EXCLUDE_FROM_ALL ON)
add_custom_target(${core}_compare_loops COMMAND "${CMAKE_CURRENT_BINARY_DIR}/${core}_loop_counts.sh"
  DEPENDS ${core}_loop_counts VERBATIM)

foreach(target ${core}_loops ${core}_loops_test ${core}_loop_counts)
  preheat_use_firmware_flags(${target})
endforeach()
