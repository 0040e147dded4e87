# Sets the options for all of the project's own code. There is no -march, so that one binary serves every CPU of its
# architecture, and no -ffast-math, so that NaN and infinity behave as they do in PyTorch.

set(CMAKE_C_STANDARD 99)
set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)

add_compile_options(-Wall -Wextra -fno-math-errno -ffunction-sections -fdata-sections
  "$<$<NOT:$<CONFIG:Debug,MinSizeRel>>:-O2>")
add_link_options("LINKER:$<IF:$<BOOL:${APPLE}>,-dead_strip,--gc-sections>")

set(preheat_sanitizer_options "")
if(PREHEAT_SANITIZE STREQUAL "thread")
  set(preheat_sanitizer_options -fsanitize=thread)
elseif(PREHEAT_SANITIZE)
  # The vptr check needs RTTI, which runtime/ and kernels/ lack.
  set(preheat_sanitizer_options -fsanitize=address,undefined -fno-sanitize=vptr -fno-sanitize-recover=all)
endif()
if(PREHEAT_SANITIZE)
  add_compile_options(${preheat_sanitizer_options} -O1 -g1 -fno-omit-frame-pointer -UNDEBUG)
  add_compile_definitions(PREHEAT_SANITIZE)
endif()
if(PREHEAT_FUZZ)
  # The fuzzer counts only edges: its mutators know the formats, and tracing each comparison would halve its speed.
  # The null and object-size checks are off, since they make up much of the code and AddressSanitizer finds the same.
  add_compile_options(-fsanitize-coverage=inline-8bit-counters,pc-table -fno-sanitize=null,object-size)
  add_compile_definitions(FUZZING_BUILD_MODE_UNSAFE_FOR_PRODUCTION)
endif()

# The static library's symbols can be hidden only in machine code, so it takes no part in an app's link-time optimization.
if(NOT PREHEAT_SHARED)
  foreach(suffix "" _DEBUG _MINSIZEREL _RELEASE _RELWITHDEBINFO)
    set(CMAKE_INTERPROCEDURAL_OPTIMIZATION${suffix} OFF)
    foreach(flags CMAKE_C_FLAGS${suffix} CMAKE_CXX_FLAGS${suffix})
      string(REGEX REPLACE "-flto[^ ]*" "" ${flags} "${${flags}}")
    endforeach()
  endforeach()
  get_directory_property(inherited COMPILE_OPTIONS)
  if(inherited MATCHES "-flto")
    add_compile_options(-fno-lto)
  endif()
endif()

include("${CMAKE_CURRENT_LIST_DIR}/ccache.cmake")
