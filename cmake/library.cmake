# preheat_add_library(<name> HEADER <public header> OBJECTS <target> INTERNAL <target> ARCHIVES <file>...)
# Defines a library in which only the functions of the public header can be seen. An app may therefore link its own copy
# of any dependency. OBJECTS define those functions, and the static library INTERNAL and the ARCHIVES have the rest.
function(preheat_add_library name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "HEADER;OBJECTS;INTERNAL" "ARCHIVES")
  set(header "${PROJECT_SOURCE_DIR}/${arg_HEADER}")
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${header}")
  file(READ "${header}" declarations)
  string(REGEX MATCHALL "\nPREHEAT_API [^(;]*\\(" symbols "${declarations}")
  list(TRANSFORM symbols REPLACE ".*[ *\n]([a-z0-9_]+)\\($" "\\1")
  if(APPLE)
    list(TRANSFORM symbols PREPEND "_")
  endif()
  list(JOIN symbols "\n" listing)
  set(exports "${preheat_generated_dir}/${name}_exports.txt")
  file(CONFIGURE OUTPUT "${exports}" CONTENT "@listing@\n" @ONLY)

  set(archives "$<TARGET_FILE:${arg_INTERNAL}>" ${arg_ARCHIVES})

  if(PREHEAT_SHARED)
    add_library(${name} SHARED $<TARGET_OBJECTS:${arg_OBJECTS}>)
    target_link_libraries(${name} PRIVATE "$<BUILD_INTERFACE:${arg_INTERNAL}>")
    set_target_properties(${name} PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR})
    # Hidden visibility is not enough: the standard library's templates and XNNPACK's assembly would still show.
    if(APPLE)
      target_link_options(${name} PRIVATE "LINKER:-exported_symbols_list,${exports}")
      set_property(TARGET ${name} PROPERTY LINK_DEPENDS "${exports}")
    else()
      set(version_script "${preheat_generated_dir}/${name}_exports.map")
      file(CONFIGURE OUTPUT "${version_script}" CONTENT "{ global: @symbols@; local: *; };\n" @ONLY)
      target_link_options(${name} PRIVATE "LINKER:--version-script=${version_script}")
      set_property(TARGET ${name} PROPERTY LINK_DEPENDS "${version_script}")
    endif()
    if(ANDROID)
      target_link_options(${name} PRIVATE LINKER:-z,max-page-size=16384)
    endif()
  else()
    # An archive hides nothing, so its parts are first linked into one object, whose other symbols are then made local.
    set(object "${PROJECT_BINARY_DIR}/sealed/$<CONFIG>/${name}.o")
    list(TRANSFORM symbols PREPEND "-u;" OUTPUT_VARIABLE roots)
    if(APPLE)
      # Apple's linker both links and hides. It is called through the compiler, which knows how to tell it the platform.
      set(platform "")
      foreach(architecture IN LISTS CMAKE_OSX_ARCHITECTURES)
        list(APPEND platform -arch ${architecture})
      endforeach()
      if(CMAKE_CXX_COMPILER_TARGET)
        list(APPEND platform --target=${CMAKE_CXX_COMPILER_TARGET})
      endif()
      if(CMAKE_OSX_SYSROOT)
        list(APPEND platform -isysroot "${CMAKE_OSX_SYSROOT}")
      endif()
      if(CMAKE_OSX_DEPLOYMENT_TARGET AND CMAKE_CXX_OSX_DEPLOYMENT_TARGET_FLAG)
        list(APPEND platform ${CMAKE_CXX_OSX_DEPLOYMENT_TARGET_FLAG}${CMAKE_OSX_DEPLOYMENT_TARGET})
      endif()
      set(commands COMMAND "${CMAKE_CXX_COMPILER}" ${platform} -r -nostdlib ${roots}
        "-Wl,-exported_symbols_list,${exports}" ${archives} -o "${object}")
    else()
      # --unique keeps sections of one name apart, so that the app's linker can drop each on its own. Only GNU ld
      # gets it and --gc-sections: with --gc-sections, lld would drop the tables that exceptions need.
      execute_process(COMMAND "${CMAKE_LINKER}" --version OUTPUT_VARIABLE linker_version)
      set(pruning "")
      if(linker_version MATCHES "^GNU ld")
        set(pruning --unique --gc-sections)
      endif()
      # The objects are named beside the archives, since lld cannot tell the architecture from an archive.
      set(commands
        COMMAND "${CMAKE_LINKER}" -r ${pruning} ${roots} "$<TARGET_OBJECTS:${arg_OBJECTS}>" ${archives}
          -o "${object}.partial"
        COMMAND "${CMAKE_COMMAND}" "-DNM=${CMAKE_NM}" "-DOBJCOPY=${CMAKE_OBJCOPY}" "-DEXPORTS=${exports}"
          "-DINPUT=${object}.partial" "-DOUTPUT=${object}" -P "${CMAKE_CURRENT_FUNCTION_LIST_DIR}/localize.cmake")
    endif()
    add_custom_command(OUTPUT "${object}"
      COMMAND "${CMAKE_COMMAND}" -E make_directory "${PROJECT_BINARY_DIR}/sealed/$<CONFIG>"
      ${commands}
      DEPENDS ${arg_INTERNAL} ${archives} "${exports}" "${CMAKE_CURRENT_FUNCTION_LIST_DIR}/localize.cmake"
      COMMENT "Hiding all but the public symbols"
      COMMAND_EXPAND_LISTS VERBATIM)
    # A C++ source, however empty, tells CMake that users of the archive need the C++ standard library.
    file(CONFIGURE OUTPUT "${preheat_generated_dir}/needs_cxx.cc" CONTENT "")
    add_library(${name} STATIC "${object}" "${preheat_generated_dir}/needs_cxx.cc")
    target_link_libraries(${name} INTERFACE Threads::Threads)
  endif()

  cmake_path(GET header PARENT_PATH include_dir)
  cmake_path(GET include_dir PARENT_PATH include_dir)
  set_target_properties(${name} PROPERTIES LINKER_LANGUAGE CXX)
  target_compile_features(${name} INTERFACE cxx_std_17)
  target_include_directories(${name} INTERFACE
    "$<BUILD_INTERFACE:${include_dir}>" "$<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>")
  target_link_options(${name} INTERFACE ${preheat_sanitizer_options})
endfunction()
