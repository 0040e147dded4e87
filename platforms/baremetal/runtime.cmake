# A runtime is the static library of the executor, and of the kernels and dtypes that its models have asked for. It is
# defined in the folder that first names it, and so gets the flags that choose the core from there.

# Reads the values that the lines "<variable> += ..." of a makefile give.
function(preheat_read_make_variable file variable out_var)
  file(STRINGS "${file}" lines REGEX "^${variable} \\+= ")
  list(TRANSFORM lines REPLACE "^[^=]+= " "")
  string(REPLACE " " ";" values "${lines}")
  set(${out_var} "${values}" PARENT_SCOPE)
endfunction()

function(preheat_find_core out_var)
  get_directory_property(options COMPILE_OPTIONS)
  string(REGEX MATCHALL "-mcpu=[a-z0-9-]+" choices "${CMAKE_CXX_FLAGS} ${options}")
  if(PREHEAT_CORE)
    set(core "${PREHEAT_CORE}")
  elseif(choices)
    list(POP_BACK choices core)
    string(REPLACE "-mcpu=" "" core "${core}")
  else()
    message(FATAL_ERROR "Neither CMAKE_CXX_FLAGS nor this folder's compile options have an -mcpu. Add it there, or, if "
      "the compiler gets it in another way, set PREHEAT_CORE, as in -DPREHEAT_CORE=cortex-m4.")
  endif()
  set(${out_var} "${core}" PARENT_SCOPE)
endfunction()

# Gives a target the flags and include paths with which Preheat's own code is compiled.
function(preheat_use_firmware_flags target)
  set(makefile "${preheat_SOURCE_DIR}/platforms/baremetal/preheat.mk")
  preheat_read_make_variable("${makefile}" PREHEAT_FLAGS flags)
  preheat_read_make_variable("${makefile}" PREHEAT_CXX_FLAGS cxx_flags)
  target_compile_options(${target} PRIVATE ${flags} "$<$<COMPILE_LANGUAGE:CXX>:${cxx_flags}>")
  target_include_directories(${target} PRIVATE "${preheat_SOURCE_DIR}")
  target_include_directories(${target} SYSTEM PRIVATE "${preheat_BINARY_DIR}/generated"
    "${preheat_flatbuffers_dir}/include" "${preheat_xxhash_dir}" "${preheat_xnnpack_dir}/include"
    "${preheat_xnnpack_dir}/src" "${preheat_pthreadpool_dir}/include" "${preheat_fxdiv_dir}/include")
endfunction()

function(preheat_add_schema_reader header)
  cmake_path(GET header FILENAME name)
  file(MAKE_DIRECTORY "${preheat_BINARY_DIR}/generated/schema")
  file(COPY_FILE "${header}" "${preheat_BINARY_DIR}/generated/schema/${name}" ONLY_IF_DIFFERENT)
endfunction()

# Sets `runtime` to the target of the runtime with this name, which may be empty, and `core` to its core.
function(preheat_find_runtime name)
  if(NOT CMAKE_CXX_COMPILER_LOADED)
    message(FATAL_ERROR "Preheat is written in C++, so this project must enable it: project(NAME C CXX)")
  endif()
  if(NOT name)
    set(name runtime)
  endif()
  set(runtime preheat_${name})
  if(NOT TARGET ${runtime})
    preheat_find_core(core)
    add_library(${runtime} STATIC EXCLUDE_FROM_ALL)
    preheat_use_firmware_flags(${runtime})
    target_include_directories(${runtime} PUBLIC
      "${preheat_SOURCE_DIR}/platforms/baremetal/include" "${preheat_SOURCE_DIR}/api/include")
    target_link_libraries(${runtime} INTERFACE m)
    target_link_options(${runtime} INTERFACE LINKER:--gc-sections)

    set(dtypes "$<JOIN:$<REMOVE_DUPLICATES:$<TARGET_PROPERTY:PREHEAT_DTYPES>>,$<COMMA>>")
    target_compile_definitions(${runtime} PRIVATE
      "$<$<NOT:$<BOOL:$<TARGET_PROPERTY:PREHEAT_ALL_DTYPES>>>:PREHEAT_DTYPES=${dtypes}>")
    # Two runtimes define the same symbols for different dtypes, so CMake must refuse a firmware that links both.
    set_target_properties(${runtime} PROPERTIES
      PREHEAT_CORE ${core} COMPATIBLE_INTERFACE_STRING PREHEAT_RUNTIME INTERFACE_PREHEAT_RUNTIME ${name})
  endif()
  get_target_property(core ${runtime} PREHEAT_CORE)
  set(runtime ${runtime} PARENT_SCOPE)
  set(core ${core} PARENT_SCOPE)
endfunction()

# Adds source files to a target. Their paths are relative to the top folders of Preheat and of XNNPACK.
function(preheat_add_sources target own_files xnnpack_files)
  list(TRANSFORM own_files PREPEND "${preheat_SOURCE_DIR}/")
  list(TRANSFORM xnnpack_files PREPEND "${preheat_xnnpack_dir}/")
  target_sources(${target} PRIVATE ${own_files} ${xnnpack_files})

  list(FILTER own_files INCLUDE REGEX "_loops\\.cc$")
  preheat_read_make_variable("${preheat_SOURCE_DIR}/platforms/baremetal/preheat.mk" PREHEAT_LOOP_FLAGS loop_flags)
  set_property(SOURCE ${own_files} TARGET_DIRECTORY ${target} PROPERTY COMPILE_OPTIONS ${loop_flags})
  set_property(SOURCE ${xnnpack_files} TARGET_DIRECTORY ${target} PROPERTY COMPILE_OPTIONS -O2 -w)
endfunction()
