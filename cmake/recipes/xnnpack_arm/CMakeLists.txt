# The parts of XNNPACK that kernels/cpu/arm/ names. That folder chooses among microkernels itself, so XNNPACK's
# configs, the hundreds of microkernels that they name, and cpuinfo are not compiled.
cmake_minimum_required(VERSION 3.25)
project(preheat_xnnpack_arm C CXX ASM)

set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_C_STANDARD 99)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_CXX_STANDARD 14)
set(CMAKE_C_FLAGS_RELEASE "-O2 -DNDEBUG")
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG -fno-exceptions -fno-rtti")
add_compile_options(-ffunction-sections -fdata-sections -ffp-contract=off -Wno-psabi)

# add(<family> <variant>...) takes src/<family>/[gen/]<family>-<variant>.c or .S.
set(microkernels "")
macro(add family)
  foreach(variant ${ARGN})
    set(folder "${xnnpack_source}/src/${family}")
    file(GLOB file "${folder}/${family}-${variant}.[cS]" "${folder}/gen/${family}-${variant}.[cS]")
    if(NOT file)
      message(FATAL_ERROR "XNNPACK has no microkernel ${family}-${variant}")
    endif()
    list(APPEND microkernels "${file}")
  endforeach()
endmacro()

# For kernels/cortex_m/, so that a firmware's Plan runs here too.
add(f32-dwconv 9p1c-scalar-acc2)
add(f32-gemm 1x4-scalar 4x4-scalar)
add(f32-qs8-vcvt scalar-imagic-u1)
add(f32-raddstoreexpminusmax scalar-rr2-p5-u4-acc2)
add(qs8-f32-vcvt scalar-u1)
add(qs8-qc8w-dwconv 9p1c-minmax-fp32-scalar-fmagic)
add(qs8-qc8w-gemm 1x2-minmax-fp32-scalar-imagic 2x2-minmax-fp32-scalar-imagic)
add(qs8-vadd minmax-scalar-u4)
add(qs8-vmul minmax-fp32-scalar-u4)
add(x8-lut scalar-u4)

add(f16-f32-vcvt neonfp16-u16)
add(f32-f16-vcvt neonfp16-u16)
add(qs8-vadd minmax-neon-ld64-u16)
add(x8-transposec 16x16-reuse-dec-zip-neon)
add(x16-transposec 8x8-reuse-dec-zip-neon)
list(APPEND microkernels "${xnnpack_source}/src/f32-rminmax/gen/f32-rmax-neon-u16-acc4.c")
foreach(weights qc4w qb4w)
  add(qd8-f32-${weights}-gemm 1x16-minmax-neon-mlal-lane 1x16c4-minmax-neondot 4x16c4-minmax-neondot)
endforeach()

if(CMAKE_SIZEOF_VOID_P EQUAL 8)
  foreach(core cortex-a53-prfm cortex-a55 cortex-a73 cortex-a75-prfm ld128)
    add(f32-gemm 6x8-minmax-asm-aarch64-neonfma-${core})
    add(f32-igemm 6x8-minmax-asm-aarch64-neonfma-${core})
  endforeach()
  add(f32-gemm 1x8-minmax-asm-aarch64-neonfma-ld128-acc4)
  add(f32-raddstoreexpminusmax neonfma-rr1-p5-u16-acc2)
  add(qs8-qc8w-gemm 1x16-minmax-fp32-neonv8-mlal-lane 4x16-minmax-fp32-asm-aarch64-neon-mlal-lane-cortex-a53
    4x16-minmax-fp32-asm-aarch64-neon-mlal-lane-ld64 1x16c4-minmax-fp32-neondot
    4x16c4-minmax-fp32-asm-aarch64-neondot-cortex-a55 4x16c4-minmax-fp32-asm-aarch64-neondot-ld128
    1x16c8-minmax-fp32-neoni8mm 4x16c8-minmax-fp32-neoni8mm)
  add(qs8-qc8w-dwconv 9p16c-minmax-fp32-neonv8-mul8-ld128 25p16c-minmax-fp32-neonv8-mul8-ld128)
  add(qd8-f32-qc8w-gemm 1x16-minmax-neon-mlal-lane 1x16c4-minmax-neondot
    4x16c4-minmax-asm-aarch64-neondot-cortex-a55 4x16c4-minmax-asm-aarch64-neondot-ld128)
  foreach(weights qc8w qc4w qb4w)
    add(qd8-f32-${weights}-gemm 4x16-minmax-neon-mlal-lane 1x16c8-minmax-neoni8mm 4x16c8-minmax-neoni8mm)
  endforeach()
  add(qs8-vmul minmax-fp32-neonv8-ld64-u16)
  add(x8-lut aarch64-neon-tbx128x4-u64)
  add(x32-transposec 4x4-aarch64-neon-tbl128)
  # The first pattern that a file's name matches gives its options.
  set(options_by_name
    -asm- "-march=armv8.2-a+fp16+dotprod"
    neoni8mm "-march=armv8.2-a+i8mm+fp16"
    neondot "-march=armv8.2-a+dotprod")
else()
  foreach(core cortex-a7 cortex-a53-prfm cortex-a55 cortex-a75-prfm cortex-a75)
    add(f32-gemm 4x8-minmax-asm-aarch32-neon-${core})
    add(f32-igemm 4x8-minmax-asm-aarch32-neon-${core})
  endforeach()
  add(f32-gemm 1x8-minmax-asm-aarch32-neon-cortex-a53-prfm)
  add(f32-raddstoreexpminusmax neon-rr2-p5-u8-acc2)
  add(f16-f32-vcvt neon-int16-u16)
  add(f32-f16-vcvt neon-u8)
  add(qs8-qc8w-gemm 1x8-minmax-fp32-asm-aarch32-neon-mlal-lane-cortex-a7-prfm
    4x8-minmax-fp32-asm-aarch32-neon-mlal-lane-cortex-a7-prfm 4x8-minmax-fp32-asm-aarch32-neon-mlal-lane-cortex-a53-prfm
    4x8-minmax-fp32-asm-aarch32-neon-mlal-lane-ld64 1x8c4-minmax-fp32-neondot
    4x8c4-minmax-fp32-asm-aarch32-neondot-cortex-a55 4x8c4-minmax-fp32-asm-aarch32-neondot-ld64)
  add(qs8-qc8w-dwconv 9p16c-minmax-fp32-neon-mul8-ld64 25p8c-minmax-fp32-neon-mul8-ld64)
  add(qd8-f32-qc8w-gemm 1x8-minmax-neon-mlal-lane 4x8-minmax-neon-mlal-lane 1x8c4-minmax-neondot 4x8c4-minmax-neondot
    4x8c4-minmax-asm-aarch32-neondot-cortex-a55)
  foreach(weights qc4w qb4w)
    add(qd8-f32-${weights}-gemm 4x16-minmax-neon-mlal-lane)
  endforeach()
  add(qs8-vmul minmax-fp32-neon-ld64-u16)
  add(x32-transposec 4x4-reuse-dec-zip-neon)
  set(half "$<$<C_COMPILER_ID:GNU>:-mfp16-format=ieee>")
  set(options_by_name
    -asm- "-marm -march=armv8.2-a+dotprod+fp16 -mfpu=neon-fp-armv8"
    neondot "-marm -march=armv8.2-a+dotprod -mfpu=neon-fp-armv8"
    neonfp16 "-marm -march=armv7-a -mfpu=neon-fp16 ${half}"
    neon "-marm -march=armv7-a -mfpu=neon")
endif()

add_library(xnnpack STATIC ${microkernels} "${xnnpack_source}/src/microparams-init.c"
  "${xnnpack_source}/src/reference/packing.cc")
target_include_directories(xnnpack PRIVATE "${xnnpack_source}/include" "${xnnpack_source}/src"
  "${pthreadpool_source}/include" "${fxdiv_source}/include")
while(options_by_name)
  list(POP_FRONT options_by_name pattern options)
  set(files "${microkernels}")
  list(FILTER files INCLUDE REGEX "${pattern}[^/]*$")
  list(REMOVE_ITEM microkernels ${files})
  set_source_files_properties(${files} PROPERTIES COMPILE_FLAGS "${options}")
endwhile()

set(definitions XNN_LOG_LEVEL=0 XNN_ENABLE_ASSEMBLY=1 XNN_ENABLE_ARM_DOTPROD=1 XNN_ENABLE_ARM_I8MM=1)
target_compile_definitions(xnnpack PRIVATE ${definitions})
file(GENERATE OUTPUT definitions.txt CONTENT "$<JOIN:${definitions},\n>\n")
install(FILES "${PROJECT_BINARY_DIR}/definitions.txt" DESTINATION .)
install(TARGETS xnnpack DESTINATION lib)
