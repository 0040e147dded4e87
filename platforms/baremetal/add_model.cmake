# preheat_add_model(<target> <model or Plan> [NAME <identifier>] [NO_UPDATES] [FLAGS_FROM <target>] [RUNTIME <name>]
#                   [DATA <.ptd>...] [OPTIONS <flag>...])
# Defines a static library with the model's Plan, the header NAME.h, and the code that the Plan needs. See
# docs/firmware.md. The model is prepared while configuring, since its Plan decides which files are compiled.
function(preheat_add_model target model)
  cmake_parse_arguments(PARSE_ARGV 2 arg "NO_UPDATES" "NAME;RUNTIME;FLAGS_FROM" "DATA;OPTIONS")
  if(DEFINED arg_UNPARSED_ARGUMENTS)
    message(FATAL_ERROR "preheat_add_model(${target}) does not know the arguments: ${arg_UNPARSED_ARGUMENTS}")
  endif()
  if(NOT arg_NAME)
    string(MAKE_C_IDENTIFIER "${target}" arg_NAME)
  endif()
  if(arg_NO_UPDATES)
    list(APPEND arg_OPTIONS --no-updates)
  endif()
  preheat_find_runtime("${arg_RUNTIME}" "${arg_FLAGS_FROM}")
  preheat_host_command(command)

  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${model}" ${arg_DATA})
  list(TRANSFORM arg_DATA PREPEND "--data=")
  set(folder "${CMAKE_CURRENT_BINARY_DIR}/${target}.model")
  execute_process(
    COMMAND "${command}" embed "${model}" --target ${core} --name ${arg_NAME} -o "${folder}" ${arg_DATA} ${arg_OPTIONS}
    WORKING_DIRECTORY "${CMAKE_CURRENT_SOURCE_DIR}" RESULT_VARIABLE result OUTPUT_QUIET ERROR_VARIABLE error)
  if(NOT result EQUAL 0)
    message(FATAL_ERROR "Cannot make ${target} from ${model} (${result}):\n ${error}")
  endif()
  preheat_add_schema_reader("${folder}/schema/plan_generated.h")

  set(needs "${folder}/${arg_NAME}.mk")
  foreach(list PREHEAT_DTYPES PREHEAT_PARTS)
    preheat_read_make_variable("${needs}" ${list} numbers)
    set_property(TARGET ${runtime} APPEND PROPERTY ${list} ${numbers})
  endforeach()
  preheat_read_make_variable("${needs}" PREHEAT_SOURCES own_files)
  preheat_read_make_variable("${needs}" PREHEAT_XNNPACK_SOURCES xnnpack_files)
  preheat_add_sources(${runtime} "${own_files}" "${xnnpack_files}")

  add_library(${target} STATIC "${folder}/${arg_NAME}.cc")
  target_compile_options(${target} PRIVATE -Os -ffunction-sections -fdata-sections -fno-exceptions)
  preheat_take_core_flags(${target} ${runtime})
  target_include_directories(${target} PUBLIC "${folder}")
  target_link_libraries(${target} PUBLIC ${runtime})
endfunction()
