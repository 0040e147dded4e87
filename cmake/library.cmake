# Defines the target `preheat`, a library in which only the functions of the public header can be seen. An app may
# therefore link its own XNNPACK, cpuinfo, FlatBuffers or xxHash.

set(header "${PROJECT_SOURCE_DIR}/api/include/preheat/preheat.h")
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${header}")
file(READ "${header}" declarations)
string(REGEX MATCHALL "\nPREHEAT_API [^(;]*\\(" symbols "${declarations}")
list(TRANSFORM symbols REPLACE ".*[ *\n]([a-z0-9_]+)\\($" "\\1")
if(APPLE)
  list(TRANSFORM symbols PREPEND "_")
endif()
list(JOIN symbols "\n" listing)
set(exports "${preheat_generated_dir}/exports.txt")
file(CONFIGURE OUTPUT "${exports}" CONTENT "@listing@\n" @ONLY)

# preheat_needs lists what a user of the library must link too, apart from the standard libraries.
set(preheat_needs Threads::Threads)
set(archives "$<TARGET_FILE:preheat_core>" "${xnnpack_library}" ${cpuinfo_library})

if(PREHEAT_SHARED)
  add_library(preheat SHARED $<TARGET_OBJECTS:preheat_api_objects>)
  target_link_libraries(preheat PRIVATE "$<BUILD_INTERFACE:preheat_core>")
  set_target_properties(preheat PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR})
  # Hidden visibility is not enough: the standard library's templates and XNNPACK's assembly would still show.
  if(APPLE)
    target_link_options(preheat PRIVATE "LINKER:-exported_symbols_list,${exports}")
    set_property(TARGET preheat PROPERTY LINK_DEPENDS "${exports}")
  else()
    set(version_script "${preheat_generated_dir}/exports.map")
    file(CONFIGURE OUTPUT "${version_script}" CONTENT "{ global: @symbols@; local: *; };\n" @ONLY)
    target_link_options(preheat PRIVATE "LINKER:--version-script=${version_script}")
    set_property(TARGET preheat PROPERTY LINK_DEPENDS "${version_script}")
  endif()
  if(ANDROID)
    target_link_options(preheat PRIVATE LINKER:-z,max-page-size=16384)
  endif()
else()
  # An archive hides nothing, so its parts are first linked into one object, whose other symbols are then made local.
  set(object "${PROJECT_BINARY_DIR}/sealed/$<CONFIG>/preheat.o")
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
    # The API's objects are named beside the archives, since lld cannot tell the architecture from an archive.
    set(commands
      COMMAND "${CMAKE_LINKER}" -r ${pruning} ${roots} "$<TARGET_OBJECTS:preheat_api_objects>" ${archives}
        -o "${object}.partial"
      COMMAND "${CMAKE_COMMAND}" "-DNM=${CMAKE_NM}" "-DOBJCOPY=${CMAKE_OBJCOPY}" "-DEXPORTS=${exports}"
        "-DINPUT=${object}.partial" "-DOUTPUT=${object}" -P "${CMAKE_CURRENT_LIST_DIR}/localize.cmake")
  endif()
  add_custom_command(OUTPUT "${object}"
    COMMAND "${CMAKE_COMMAND}" -E make_directory "${PROJECT_BINARY_DIR}/sealed/$<CONFIG>"
    ${commands}
    DEPENDS preheat_core ${archives} "${exports}" "${CMAKE_CURRENT_LIST_DIR}/localize.cmake"
    COMMENT "Hiding all but the public symbols"
    COMMAND_EXPAND_LISTS VERBATIM)
  # A C++ source, however empty, tells CMake that users of the archive need the C++ standard library.
  file(CONFIGURE OUTPUT "${preheat_generated_dir}/needs_cxx.cc" CONTENT "")
  add_library(preheat STATIC "${object}" "${preheat_generated_dir}/needs_cxx.cc")
  target_link_libraries(preheat INTERFACE ${preheat_needs})
endif()

add_library(preheat::preheat ALIAS preheat)
set_target_properties(preheat PROPERTIES LINKER_LANGUAGE CXX)
target_compile_features(preheat INTERFACE cxx_std_17)
target_include_directories(preheat INTERFACE
  "$<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/api/include>" "$<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>")
target_link_options(preheat INTERFACE ${preheat_sanitizer_options})
