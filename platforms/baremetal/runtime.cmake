# A runtime is the static library of the executor, and of the kernels and dtypes that its models have asked for. It is
# defined in the folder that first names it, and so gets the flags that choose the core from there, or from FLAGS_FROM.

# Reads the values that the lines "<variable> += ..." of a makefile give.
function(preheat_read_make_variable file variable out_var)
  file(STRINGS "${file}" lines REGEX "^${variable} \\+= ")
  list(TRANSFORM lines REPLACE "^[^=]+= " "")
  string(REPLACE " " ";" values "${lines}")
  set(${out_var} "${values}" PARENT_SCOPE)
endfunction()

# Gives the compile options of a target, with those that it gets from the libraries that it links so far.
function(preheat_options_of target out_var)
  set(options "")
  set(seen "")
  set(prefix "")
  while(target)
    list(POP_FRONT target next)
    if(TARGET "${next}" AND NOT next IN_LIST seen)
      list(APPEND seen ${next})
      foreach(kind IN ITEMS "${prefix}" INTERFACE_)
        get_property(own TARGET ${next} PROPERTY ${kind}COMPILE_OPTIONS)
        get_property(libraries TARGET ${next} PROPERTY ${kind}LINK_LIBRARIES)
        list(APPEND options ${own})
        list(APPEND target ${libraries})
      endforeach()
      set(prefix INTERFACE_)
    endif()
  endwhile()
  set(${out_var} "${options}" PARENT_SCOPE)
endfunction()

# preheat_find_core(<variable> [<target with the flags>])
# Gives the name of the core to prepare for. That is a simpler one if the flags switch off what its kernels need.
function(preheat_find_core out_var)
  get_directory_property(folder_options COMPILE_OPTIONS)
  preheat_options_of("${ARGN}" target_options)
  set(flags "${CMAKE_CXX_FLAGS} ${folder_options} ${target_options}")
  string(REGEX MATCHALL "-mcpu=[a-z0-9.+-]+" choices "${flags}")
  if(PREHEAT_CORE)
    set(cpu "${PREHEAT_CORE}")
  elseif(choices)
    list(POP_BACK choices cpu)
  else()
    message(FATAL_ERROR "Neither CMAKE_CXX_FLAGS nor this folder's compile options have an -mcpu. If it is on a target, "
      "name that with FLAGS_FROM. If the compiler gets it in another way, set PREHEAT_CORE, as in "
      "-DPREHEAT_CORE=cortex-m4.")
  endif()
  string(REGEX REPLACE "^-mcpu=|\\+.*" "" core "${cpu}")
  if(NOT core MATCHES "^cortex-m")
    message(FATAL_ERROR "Preheat's firmware is for Cortex-M, which ${core} is not.")
  elseif(core MATCHES "^cortex-m(0|1|23)$")
    set(core cortex-m0plus)
  elseif(cpu MATCHES "\\+nodsp")
    set(core cortex-m3)
  elseif(core MATCHES "m[58]5$" AND "${cpu} ${flags} " MATCHES "\\+nomve|\\+nofp[ ;+]|-mfloat-abi=soft[ ;]")
    set(core cortex-m33)
  endif()
  set(${out_var} "${core}" PARENT_SCOPE)
endfunction()

# Compiles a target for the same core as a runtime. An interface library, such as Zephyr's, exists to give all its
# settings. Any other target gives only those that choose the machine and the C library.
function(preheat_take_core_flags target runtime)
  get_property(source TARGET ${runtime} PROPERTY PREHEAT_FLAGS_FROM)
  if(NOT source)
    return()
  endif()
  get_target_property(type ${source} TYPE)
  if(type STREQUAL "INTERFACE_LIBRARY")
    target_link_libraries(${target} PRIVATE ${source})
  else()
    set(machine "^(SHELL:)?(-m|--?specs=|--target=|--sysroot=)")
    target_compile_options(${target} PRIVATE "$<FILTER:$<TARGET_PROPERTY:${source},COMPILE_OPTIONS>,INCLUDE,${machine}>")
  endif()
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
function(preheat_find_runtime name flags_from)
  if(NOT CMAKE_CXX_COMPILER_LOADED)
    message(FATAL_ERROR "Preheat is written in C++, so this project must enable it: project(NAME C CXX)")
  endif()
  if(NOT name)
    set(name runtime)
  endif()
  set(runtime preheat_${name})
  if(NOT TARGET ${runtime})
    if(NOT flags_from)
      set(flags_from "${PREHEAT_FLAGS_FROM}")
    endif()
    if(flags_from AND NOT TARGET ${flags_from})
      message(FATAL_ERROR "FLAGS_FROM names ${flags_from}, which is not a target yet")
    endif()
    preheat_find_core(core ${flags_from})
    add_library(${runtime} STATIC EXCLUDE_FROM_ALL)
    set_property(TARGET ${runtime} PROPERTY PREHEAT_FLAGS_FROM ${flags_from})
    preheat_use_firmware_flags(${runtime})
    preheat_take_core_flags(${runtime} ${runtime})
    target_include_directories(${runtime} PUBLIC
      "${preheat_SOURCE_DIR}/platforms/baremetal/include" "${preheat_SOURCE_DIR}/api/include")
    if(NOT ZEPHYR_BASE)  # Zephyr links its own C library.
      target_link_libraries(${runtime} INTERFACE m)
    endif()
    target_link_options(${runtime} INTERFACE LINKER:--gc-sections)

    foreach(list PREHEAT_DTYPES PREHEAT_PARTS)
      set(numbers "$<JOIN:$<REMOVE_DUPLICATES:$<TARGET_PROPERTY:${list}>>,$<COMMA>>")
      target_compile_definitions(${runtime} PRIVATE
        "$<$<NOT:$<BOOL:$<TARGET_PROPERTY:PREHEAT_IS_WHOLE>>>:${list}=${numbers}>")
    endforeach()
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
