# Links firmware for the board that QEMU has for each core, and runs it there.
include_guard(GLOBAL)

# Sets `memory_map` to a linker script, and `machine` to the options that choose QEMU's board.
function(find_board)
  string(REGEX MATCH "-mcpu=cortex-(m[0-9a-z]+)" flag "${CMAKE_C_FLAGS}")
  set(m0plus microbit.ld "microbit -global nrf51-soc.flash-size=0x100000 -global nrf51-soc.sram-size=0x400000")
  set(m3 mps2.ld mps2-an385)
  set(m4 mps2.ld mps2-an386)
  set(m7 mps2.ld mps2-an500)
  set(m33 mps2_an505.ld mps2-an505)
  set(m55 mps3_an547.ld mps3-an547)
  set(m85 ${m55})  # QEMU has no M85, but its M55 has the instructions that Preheat uses.
  if(NOT flag OR NOT DEFINED ${CMAKE_MATCH_1})
    message(FATAL_ERROR "There is no board for the flags '${CMAKE_C_FLAGS}': add yours to ${CMAKE_CURRENT_FUNCTION_LIST_FILE}")
  endif()
  list(POP_FRONT ${CMAKE_MATCH_1} memory_map machine)
  set(machine ${machine} PARENT_SCOPE)
  set(memory_map ${memory_map} PARENT_SCOPE)
endfunction()

# add_firmware(<target> SOURCES <file>... [LIBRARIES <library>...] [HEAP])
# Makes <target>.elf, and the script <target>.sh that runs it. Without HEAP, whatever calls malloc fails to link.
function(add_firmware target)
  cmake_parse_arguments(PARSE_ARGV 1 arg "HEAP" "" "SOURCES;LIBRARIES")
  set(folder "${CMAKE_CURRENT_FUNCTION_LIST_DIR}")
  find_board()
  add_executable(${target} ${arg_SOURCES} "${folder}/startup.c" "${folder}/semihosting.c")
  set_target_properties(${target} PROPERTIES SUFFIX .elf LINK_DEPENDS "${folder}/${memory_map};${folder}/sections.ld")
  target_include_directories(${target} PRIVATE "${folder}")
  target_compile_options(${target} PRIVATE -Os -g -ffunction-sections -fdata-sections)
  target_link_libraries(${target} PRIVATE ${arg_LIBRARIES})
  target_link_options(${target} PRIVATE -nostartfiles "-L${folder}" -T${memory_map} LINKER:--gc-sections
    "LINKER:-Map=${CMAKE_CURRENT_BINARY_DIR}/${target}.map")
  if(arg_HEAP)
    target_sources(${target} PRIVATE "${folder}/heap.c")
    target_link_options(${target} PRIVATE --specs=nosys.specs LINKER:--defsym=board_stack_bytes=0x10000)
  else()
    target_link_options(${target} PRIVATE --specs=nano.specs)
  endif()

  # With -icount, the board's clock counts instructions.
  file(GENERATE OUTPUT ${target}.sh CONTENT
    "#!/bin/sh\nexec qemu-system-arm -machine ${machine} -display none -monitor none -serial none \
-semihosting -icount shift=0 -kernel '$<TARGET_FILE:${target}>' \"$@\"\n"
    FILE_PERMISSIONS OWNER_READ OWNER_WRITE OWNER_EXECUTE)
endfunction()

# add_firmware_test(<target> <regular expression that its output must match>)
function(add_firmware_test target expected)
  add_test(NAME ${target} COMMAND "${CMAKE_CURRENT_BINARY_DIR}/${target}.sh")
  set_tests_properties(${target} PROPERTIES PASS_REGULAR_EXPRESSION "${expected}" FAIL_REGULAR_EXPRESSION "FAILED")
endfunction()
