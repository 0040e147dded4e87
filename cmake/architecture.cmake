# Which architecture the compiler targets, and the options that all code needs there.

include(CheckCXXSymbolExists)
check_cxx_symbol_exists(__x86_64__ "" PREHEAT_TARGET_IS_X86_64)
if(NOT PREHEAT_TARGET_IS_X86_64)
  check_cxx_symbol_exists(__aarch64__ "" PREHEAT_TARGET_IS_ARM64)
  check_cxx_symbol_exists(__arm__ "" PREHEAT_TARGET_IS_ARM32)
  # Left to itself, the compiler would fuse a multiply and an add where quantization must round each.
  add_compile_options(-ffp-contract=off)
endif()
if(PREHEAT_TARGET_IS_ARM32)
  add_compile_options(-Wno-psabi)  # This silences notes on a change in GCC 7.
endif()
if(CMAKE_SIZEOF_VOID_P EQUAL 4 AND CMAKE_SYSTEM_NAME MATCHES "Linux|Android")
  add_compile_definitions(_FILE_OFFSET_BITS=64 _TIME_BITS=64)
endif()

set(folder "${PROJECT_SOURCE_DIR}/kernels/cpu")
if(PREHEAT_TARGET_IS_ARM64)
  set_property(SOURCE "${folder}/isa/arm_fp16.cc" "${folder}/isa/elementwise_fp16.cc"
    PROPERTY COMPILE_OPTIONS -march=armv8.2-a+fp16)
  if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
    # Scheduling before registers are allocated moves loads up until these loops' sums no longer fit. Giving each address
    # an induction variable of its own costs short loops more than it saves.
    set_property(SOURCE "${folder}/isa/arm_fp16.cc" "${folder}/isa/baseline_f32.cc" "${folder}/conv/conv_loops_simd.cc"
      "${folder}/conv/dot_loops_simd.cc" APPEND PROPERTY COMPILE_OPTIONS -fno-schedule-insns -fno-ivopts)
  endif()
elseif(PREHEAT_TARGET_IS_ARM32 AND CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
  # 32-bit NEON flushes subnormals, so GCC keeps vectors of floats in it only under the first option. The others take
  # the rest of that option back.
  file(GLOB_RECURSE simd_files "${folder}/*_simd.cc")
  set_property(SOURCE ${simd_files} "${folder}/isa/baseline.cc" "${folder}/isa/baseline_f32.cc"
    "${folder}/elementwise/int8_elementwise.cc" "${PROJECT_SOURCE_DIR}/kernels/portable/quantized_pool.cc"
    PROPERTY COMPILE_OPTIONS
    -funsafe-math-optimizations -fno-associative-math -fno-reciprocal-math -fsigned-zeros -ftrapping-math)
endif()
