# XNNPACK's packing functions, and the microkernels that cmake/xnnpack_sources.cmake lists. Preheat chooses among them
# itself, so XNNPACK's operators and configs, and the hundreds of microkernels that those name, are not compiled.
cmake_minimum_required(VERSION 3.25)
project(preheat_xnnpack C CXX ASM)

set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_C_STANDARD 99)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_CXX_STANDARD 14)
set(CMAKE_C_FLAGS_RELEASE "-O2 -DNDEBUG")
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG -fno-exceptions -fno-rtti")
add_compile_options(-ffunction-sections -fdata-sections -ffp-contract=off -Wno-psabi)
include_directories("${xnnpack_source}/include" "${xnnpack_source}/src" "${pthreadpool_source}/include"
  "${fxdiv_source}/include")

set(definitions XNN_LOG_LEVEL=0)
foreach(feature ASSEMBLY ARM_DOTPROD ARM_I8MM AVXVNNI AVX512F AVX512SKX AVX512VBMI AVX512VNNI)
  list(APPEND definitions XNN_ENABLE_${feature}=1)
endforeach()
add_compile_definitions(${definitions})

# The first pattern that a file's name matches gives its options. A new instruction set needs a pattern, and a feature above.
set(avx2 "-mavx2 -mfma -mf16c")
set(avx512 "${avx2} -mavx512f -mavx512cd -mavx512bw -mavx512dq -mavx512vl")
set(options_by_name
  avx512vbmi "${avx512} -mavx512vbmi"
  avx512vnni "${avx512} -mavx512vnni"
  avx512 "${avx512}"
  avxvnni "${avx2} -mavxvnni"
  "avx2|fma3|f16c" "${avx2}"
  avx -mavx
  "sse41|ssse3" -msse4.1)
if(CMAKE_SIZEOF_VOID_P EQUAL 8)
  list(APPEND options_by_name
    -asm- "-march=armv8.2-a+fp16+dotprod"
    neoni8mm "-march=armv8.2-a+i8mm+fp16"
    neondot "-march=armv8.2-a+dotprod")
else()
  list(APPEND options_by_name
    -asm- "-marm -march=armv8.2-a+dotprod+fp16 -mfpu=neon-fp-armv8"
    neondot "-marm -march=armv8.2-a+dotprod -mfpu=neon-fp-armv8"
    neonfp16 "-marm -march=armv7-a -mfpu=neon-fp16 $<$<C_COMPILER_ID:GNU>:-mfp16-format=ieee>"
    neon "-marm -march=armv7-a -mfpu=neon")
endif()

string(REPLACE "," ";" microkernels "${microkernels}")
list(TRANSFORM microkernels PREPEND "${xnnpack_source}/")
add_library(xnnpack STATIC "${xnnpack_source}/src/microparams-init.c" "${xnnpack_source}/src/reference/packing.cc")
while(options_by_name)
  list(POP_FRONT options_by_name pattern options)
  set(files "${microkernels}")
  list(FILTER files INCLUDE REGEX "(${pattern})[^/]*$")
  if(NOT files)
    continue()
  endif()
  list(REMOVE_ITEM microkernels ${files})
  string(MAKE_C_IDENTIFIER "microkernels_${pattern}" group)
  add_library(${group} OBJECT ${files})
  target_link_libraries(xnnpack PRIVATE ${group})
  separate_arguments(options UNIX_COMMAND "${options}")
  target_compile_options(${group} PRIVATE ${options})
  # Parsing this header is most of the time that an x86 microkernel takes to compile.
  list(LENGTH files count)
  if(pattern MATCHES "avx" AND count GREATER 2)
    target_precompile_headers(${group} PRIVATE <immintrin.h>)
  endif()
endwhile()
target_sources(xnnpack PRIVATE ${microkernels})

file(GENERATE OUTPUT definitions.txt CONTENT "$<JOIN:${definitions},\n>\n")
install(FILES "${PROJECT_BINARY_DIR}/definitions.txt" DESTINATION .)
install(TARGETS xnnpack DESTINATION lib)
