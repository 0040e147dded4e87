# Builds that leave parts of the library out. See "A smaller library" in docs/building.md.

include("${CMAKE_CURRENT_LIST_DIR}/host_command.cmake")

# preheat_ask_about(<option that lists files> <variable for the output> <argument of the command>...)
# Runs the host's command on those files, now and whenever one of them changes.
function(preheat_ask_about option out_var)
  set(files "")
  foreach(file IN LISTS ${option})
    cmake_path(ABSOLUTE_PATH file BASE_DIRECTORY "${CMAKE_SOURCE_DIR}")
    if(NOT EXISTS "${file}")
      message(FATAL_ERROR "${option} names no file: ${file}")
    endif()
    list(APPEND files "${file}")
  endforeach()
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${files})
  preheat_host_command(command)
  execute_process(COMMAND "${command}" ${ARGN} ${files}
    OUTPUT_VARIABLE output ERROR_VARIABLE complaint RESULT_VARIABLE status)
  if(NOT status EQUAL 0)
    message(FATAL_ERROR "${option} cannot be used (${status}): ${complaint}")
  endif()
  set(${out_var} "${output}" PARENT_SCOPE)
endfunction()

function(preheat_select_operators)
  preheat_ask_about(PREHEAT_MODELS listing operators)
  # These become source text, and no name with other characters has a lowering.
  string(REGEX MATCHALL "[A-Za-z0-9_:.]+" names "${listing}")
  list(LENGTH names count)
  message(STATUS "Preheat keeps ${count} operators, for PREHEAT_MODELS")
  if(NOT keeps_pt2 AND NOT "CompositeOperators" IN_LIST names)
    set(preheat_unlinked_objects "/prepare/import/eager/" PARENT_SCOPE)
  endif()
  list(JOIN names "\",\"" names)
  preheat_glob(sources "prepare/import/*.cc")
  set_property(SOURCE ${sources} APPEND PROPERTY COMPILE_DEFINITIONS "PREHEAT_SELECTED_OPERATORS=\"${names}\"")
endfunction()

function(preheat_select_kernels_of_plans source)
  preheat_ask_about(PREHEAT_PLANS listing kernels --types --output "${source}")
  string(REGEX MATCHALL "[a-z0-9_]+" types "${listing}")
  list(JOIN types "\",\"" types)
  file(GLOB_RECURSE candidates api/*.cc kernels/cpu/*.cc support/*.cc)
  foreach(file IN LISTS candidates)
    file(STRINGS "${file}" asks REGEX "IsSelected\\(|kHasAny<")
    if(asks)
      set_property(SOURCE "${file}" APPEND PROPERTY COMPILE_DEFINITIONS "PREHEAT_SELECTED_TYPES=\"${types}\"")
    endif()
  endforeach()
endfunction()

# Which kernels a model gets is decided on the device, so all that the remaining code could choose are kept.
function(preheat_write_reachable_kernels source)
  set(script "${CMAKE_CURRENT_FUNCTION_LIST_DIR}/write_reachable_kernels.cmake")
  set(objects "$<TARGET_OBJECTS:preheat_prepare_objects>" "$<TARGET_OBJECTS:preheat_api_objects>")
  set(inputs "${preheat_generated_dir}/$<CONFIG>/reachable_kernels.inputs")
  set(linked "${objects}")
  if(preheat_unlinked_objects)
    set(linked "$<FILTER:${objects},EXCLUDE,${preheat_unlinked_objects}>")
  endif()
  file(GENERATE OUTPUT "${inputs}" CONTENT "$<JOIN:${linked},\n>\n")
  preheat_glob(kernel_sources "kernels/*.cc")
  add_custom_command(OUTPUT "${source}"
    COMMAND "${CMAKE_COMMAND}" "-DROOT=${PROJECT_SOURCE_DIR}" "-DNM=${CMAKE_NM}" "-DINPUTS=${inputs}"
      "-DSOURCE=${source}" -P "${script}"
    DEPENDS preheat_prepare_objects preheat_api_objects ${objects} ${kernel_sources} "${script}"
    COMMENT "Finding the kernels that the kept operators can reach"
    VERBATIM)
endfunction()

if(PREHEAT_MODELS AND NOT preheat_prepares)
  message(FATAL_ERROR "PREHEAT_MODELS is for a library that prepares, so it goes with neither PREHEAT_PLANS nor "
    "PREHEAT_PREPARE=OFF. To run only saved Plans, give those as PREHEAT_PLANS.")
elseif(preheat_lists_a_ptl)
  message(STATUS "Preheat keeps all operators, since PREHEAT_MODELS has a .ptl")
  return()
elseif(PREHEAT_MODELS)
  set(selection "${preheat_generated_dir}/reachable_kernels.cc")
  preheat_select_operators()
  preheat_write_reachable_kernels("${selection}")
elseif(PREHEAT_PLANS)
  set(selection "${preheat_generated_dir}/kernels_of_plans.cc")
  file(MAKE_DIRECTORY "${preheat_generated_dir}")
  preheat_select_kernels_of_plans("${selection}")
else()
  return()
endif()

target_sources(preheat_core PRIVATE "${selection}")
set_target_properties(preheat_core PROPERTIES POSITION_INDEPENDENT_CODE ON)
set_property(SOURCE kernels/portable/list.cc kernels/list.cc
  APPEND PROPERTY COMPILE_DEFINITIONS PREHEAT_SELECTED_KERNELS)
