# The compiler options that keep the library small. See "Size" in docs/building.md.

# preheat_optimize_for_size(<pattern from the project root>... [EXCEPT <pattern>...])
# Compiles these files for size, which suits those that hold much of the code and take little of the run time.
function(preheat_optimize_for_size)
  if(PREHEAT_SANITIZE OR PREHEAT_QUICK_BUILD)
    return()
  endif()
  cmake_parse_arguments(PARSE_ARGV 0 arg "" "" "EXCEPT")
  preheat_glob(sources ${arg_UNPARSED_ARGUMENTS})
  if(arg_EXCEPT)
    preheat_glob(exceptions ${arg_EXCEPT})
    list(REMOVE_ITEM sources ${exceptions})
  endif()
  set_property(SOURCE ${sources} APPEND PROPERTY COMPILE_OPTIONS "$<$<NOT:$<CONFIG:Debug>>:-Os>")
  if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
    # GCC does not count a function's entry in the unwind tables, and so would keep small functions that cost more than
    # their inlined copies.
    set_property(SOURCE ${sources} APPEND PROPERTY COMPILE_OPTIONS --param=uninlined-function-insns=12)
  endif()
endfunction()

set(can_optimize_at_link_time OFF)
if(PREHEAT_SHARED AND PREHEAT_TARGET_IS_ARM64 AND CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND NOT PREHEAT_SANITIZE
   AND NOT PREHEAT_QUICK_BUILD AND NOT DEFINED CMAKE_INTERPROCEDURAL_OPTIMIZATION)
  include(CheckIPOSupported)
  check_ipo_supported(RESULT can_optimize_at_link_time LANGUAGES CXX)
endif()

# preheat_optimize_at_link_time(<target>...)
# Turns on link-time optimization where GCC builds the shared library for 64-bit Arm, unless
# CMAKE_INTERPROCEDURAL_OPTIMIZATION has decided either way.
function(preheat_optimize_at_link_time)
  if(can_optimize_at_link_time)
    foreach(configuration RELEASE MINSIZEREL RELWITHDEBINFO)
      set_property(TARGET ${ARGN} PROPERTY INTERPROCEDURAL_OPTIMIZATION_${configuration} ON)
    endforeach()
    # Each function keeps the level that its file was compiled at. This one decides only how data is aligned.
    set_property(TARGET ${ARGN} APPEND PROPERTY LINK_OPTIONS -Os -flto-partition=one)
  endif()
endfunction()

# Sets the options of the core library's folders, once they have their targets.
function(preheat_shrink_core)
  # The exceptions run during a call, or for each byte of a file.
  preheat_optimize_for_size(api/*.cc platforms/posix/*.cc support/*.cc
    EXCEPT platforms/posix/worker_threads.cc support/digest.cc support/fast_checksum*.cc support/task_queues.cc
    support/weight_checks.cc)
  # The rest of prepare/ is where the time goes when a Graph is large.
  preheat_optimize_for_size(prepare/graph/print.cc prepare/import/*.cc prepare/targets/*.cc)
  preheat_optimize_for_size(kernels/portable/diagonalize.cc runtime/plan.cc runtime/verifier.cc)
  if(NOT CMAKE_CXX_COMPILER_ID STREQUAL "GNU" OR PREHEAT_SANITIZE)
    return()
  endif()

  foreach(folder support prepare api platforms_posix)
    if(TARGET preheat_${folder}_objects)
      preheat_optimize_at_link_time(preheat_${folder}_objects)
      target_compile_options(preheat_${folder}_objects PRIVATE -fno-rtti)
    endif()
  endforeach()
  preheat_optimize_at_link_time(preheat_core)

  if(PREHEAT_TARGET_IS_ARM64)
    # A backtrace needs either unwind tables or frame pointers, and on this architecture GCC emits both. No exception
    # passes through a kernel, so those keep the pointers, and the code that prepares keeps the tables.
    set(is_release "$<CONFIG:Release,MinSizeRel>")
    target_compile_options(preheat_kernels_objects PRIVATE
      "$<${is_release}:-fno-asynchronous-unwind-tables;-fno-unwind-tables;-falign-functions=4>")
    if(TARGET preheat_prepare_objects)
      target_compile_options(preheat_prepare_objects PRIVATE "$<${is_release}:-fomit-frame-pointer>")
    endif()
  endif()
endfunction()
