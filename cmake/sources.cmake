# Sources are found by folder, so adding a file needs no change to the build.

set(preheat_avx2_options -mavx2 -mfma -mf16c)
set(preheat_avx512_options ${preheat_avx2_options} -mavx512f -mavx512bw -mavx512dq -mavx512vl)
set(preheat_dotprod_options -march=armv8.2-a+dotprod)
set(preheat_i8mm_options -march=armv8.2-a+dotprod+i8mm)
set(preheat_fhm_options -march=armv8.2-a+dotprod+fp16fml)  # FHM adds products of f16 to sums in f32.

# preheat_glob(<variable> <pattern from the project root>... [EXCEPT <folder>...])
# Finds the files that match, in subfolders too. A file named *_avx2.cc or *_avx512.cc is compiled with those
# instructions, and is left out unless the target is x86-64. The same goes for *_dotprod.cc, *_i8mm.cc and *_fhm.cc on
# 64-bit Arm, which is also the only architecture with assembly files.
function(preheat_glob out_var)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "EXCEPT")
  list(TRANSFORM arg_UNPARSED_ARGUMENTS PREPEND "${PROJECT_SOURCE_DIR}/" OUTPUT_VARIABLE patterns)
  file(GLOB_RECURSE files CONFIGURE_DEPENDS RELATIVE "${PROJECT_SOURCE_DIR}" ${patterns})
  foreach(folder IN LISTS arg_EXCEPT)
    list(FILTER files EXCLUDE REGEX "^${folder}/")
  endforeach()
  if(NOT PREHEAT_TARGET_IS_X86_64)
    list(FILTER files EXCLUDE REGEX "_avx(2|512)\\.cc$")
  endif()
  if(NOT PREHEAT_TARGET_IS_ARM64)
    list(FILTER files EXCLUDE REGEX "(_(dotprod|i8mm|fhm)\\.cc|\\.S)$")
  endif()
  list(TRANSFORM files PREPEND "${PROJECT_SOURCE_DIR}/")

  foreach(file IN LISTS files)
    if(file MATCHES "_(avx2|avx512|dotprod|i8mm|fhm)\\.cc$")
      set_property(SOURCE "${file}" PROPERTY COMPILE_OPTIONS ${preheat_${CMAKE_MATCH_1}_options})
    elseif(file MATCHES "\\.S$")
      # The C compiler assembles it, so that a project which adds Preheat need not enable the language ASM.
      set_source_files_properties("${file}" PROPERTIES LANGUAGE C COMPILE_OPTIONS -xassembler-with-cpp)
    endif()
  endforeach()
  set(${out_var} "${files}" PARENT_SCOPE)
endfunction()

# preheat_add_wider_copies(<variable that lists sources>)
# Adds two files for each *_simd.cc that compile it again, for AVX2 and for AVX-512. See
# kernels/cpu/simd/dispatch.h.
function(preheat_add_wider_copies list_var)
  set(files ${${list_var}})
  list(FILTER files INCLUDE REGEX "_simd\\.cc$")
  foreach(file IN LISTS files)
    cmake_path(RELATIVE_PATH file BASE_DIRECTORY "${PROJECT_SOURCE_DIR}")
    foreach(isa avx2 avx512)
      string(REGEX REPLACE "simd\\.cc$" "${isa}.cc" copy "${PROJECT_BINARY_DIR}/simd/${file}")
      string(TOUPPER "PREHEAT_SIMD_${isa}" macro)
      # The wrapper comes first, since it silences false warnings in the compiler's own headers.
      file(CONFIGURE OUTPUT "${copy}"
        CONTENT "#define ${macro}\n#include \"kernels/cpu/simd/native.h\"\n#include \"${file}\"\n")
      set_property(SOURCE "${copy}" PROPERTY COMPILE_OPTIONS ${preheat_${isa}_options})
      list(APPEND ${list_var} "${copy}")
    endforeach()
  endforeach()
  set(${list_var} "${${list_var}}" PARENT_SCOPE)
endfunction()

# preheat_add_folder(<folder> [EXCEPT <subfolder>...] [OPTIONS ...] [LIBRARIES ...])
# Compiles a folder into the library, as the target preheat_<folder>_objects. Only it sees the given LIBRARIES.
function(preheat_add_folder folder)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "EXCEPT;OPTIONS;LIBRARIES")
  preheat_glob(sources "${folder}/*.cc" "${folder}/*.S" EXCEPT ${arg_EXCEPT})
  if(NOT sources)
    return()
  endif()
  if(PREHEAT_TARGET_IS_X86_64)
    preheat_add_wider_copies(sources)
  endif()
  string(MAKE_C_IDENTIFIER "preheat_${folder}_objects" target)
  add_library(${target} OBJECT ${sources})
  set_target_properties(${target} PROPERTIES POSITION_INDEPENDENT_CODE ON)
  target_compile_options(${target} PRIVATE ${arg_OPTIONS})
  target_link_libraries(${target} PRIVATE preheat_internal ${arg_LIBRARIES})
  target_sources(preheat_core PRIVATE $<TARGET_OBJECTS:${target}>)
endfunction()
