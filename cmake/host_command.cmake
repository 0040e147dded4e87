include_guard()

set(PREHEAT_HOST_COMMAND "" CACHE FILEPATH
  "A preheat command of this same version that runs on the build machine (default: build one)")
set(PREHEAT_HOST_BUILD_DIR "${PROJECT_BINARY_DIR}/host" CACHE PATH
  "Where to build that command. A native build of this checkout that is already there is brought up to date")

# preheat_host_command(<variable>)
# Gives the path of a `preheat` for the build machine. It is built while configuring, since what it says of a model
# decides which files are compiled.
function(preheat_host_command out_var)
  get_property(command GLOBAL PROPERTY preheat_host_command)
  if(PREHEAT_HOST_COMMAND)
    if(NOT EXISTS "${PREHEAT_HOST_COMMAND}")
      message(FATAL_ERROR "PREHEAT_HOST_COMMAND names no file: ${PREHEAT_HOST_COMMAND}")
    endif()
    set(command "${PREHEAT_HOST_COMMAND}")
  elseif(NOT command)
    preheat_build_host_command()
    set(command "${PREHEAT_HOST_BUILD_DIR}/preheat")
    set_property(GLOBAL PROPERTY preheat_host_command "${command}")
  endif()
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${command}")
  set(${out_var} "${command}" PARENT_SCOPE)
endfunction()

# Gives the options that make another build of Preheat find its dependencies where this one does.
function(preheat_dependency_options out_var)
  get_cmake_property(variables CACHE_VARIABLES)
  list(FILTER variables INCLUDE REGEX "^PREHEAT_(.+_SOURCE_DIR|DEPS_DIR|DEBIAN_MIRROR)$")
  set(options "")
  foreach(variable IN LISTS variables)
    if(${variable})
      list(APPEND options "-D${variable}=${${variable}}")
    endif()
  endforeach()
  set(${out_var} "${options}" PARENT_SCOPE)
endfunction()

function(preheat_build_host_command)
  cmake_path(GET CMAKE_CURRENT_FUNCTION_LIST_DIR PARENT_PATH root)
  # The compiler's environment variables are cleared, since in a cross build they describe the cross compiler.
  set(native_cmake "${CMAKE_COMMAND}" -E env --unset=CC --unset=CXX --unset=ASM --unset=CFLAGS --unset=CXXFLAGS
    --unset=ASMFLAGS --unset=LDFLAGS --unset=CMAKE_TOOLCHAIN_FILE "${CMAKE_COMMAND}")
  message(STATUS "Building the preheat command for this machine in ${PREHEAT_HOST_BUILD_DIR}")

  if(NOT EXISTS "${PREHEAT_HOST_BUILD_DIR}/cmake_install.cmake")  # Only a finished configure step writes it.
    set(options -DCMAKE_BUILD_TYPE=Release -DPREHEAT_BUILD_TESTS=OFF)
    if(PREHEAT_HOST_BUILD_DIR STREQUAL "${root}/build/release")
      set(options --preset release)
    endif()
    preheat_dependency_options(dependency_options)
    execute_process(COMMAND ${native_cmake} -S "${root}" -B "${PREHEAT_HOST_BUILD_DIR}" ${options}
      ${dependency_options} COMMAND_ERROR_IS_FATAL ANY)
  endif()

  set(jobs "$ENV{CMAKE_BUILD_PARALLEL_LEVEL}")
  if(NOT jobs)
    cmake_host_system_information(RESULT jobs QUERY NUMBER_OF_LOGICAL_CORES)
  endif()
  execute_process(COMMAND ${native_cmake} --build "${PREHEAT_HOST_BUILD_DIR}" --target preheat_command --parallel ${jobs}
    COMMAND_ERROR_IS_FATAL ANY)

  # A change to the command's sources can change a Plan or the files that it needs, so it configures this build again.
  set(patterns schema/* runtime/* kernels/* support/* prepare/* api/* platforms/baremetal/* cli/*)
  list(TRANSFORM patterns PREPEND "${root}/")
  file(GLOB_RECURSE sources ${patterns})
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${sources})
endfunction()
