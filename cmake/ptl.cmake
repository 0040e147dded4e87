# Builds either the importer of .ptl files, with the zip reader that only it needs, or the stub that refuses such files.

# The operators that a .ptl needs are known only once it has shapes, so a .ptl in PREHEAT_MODELS keeps all operators.
# If PREHEAT_MODELS lists only other models, the .ptl importer is left out.
set(keeps_ptl ${PREHEAT_PTL})
set(preheat_lists_a_ptl OFF)
foreach(file IN LISTS PREHEAT_MODELS)
  cmake_path(ABSOLUTE_PATH file BASE_DIRECTORY "${CMAKE_SOURCE_DIR}")
  if(EXISTS "${file}")
    file(READ "${file}" magic LIMIT 4 HEX)
    if(magic STREQUAL "504b0304")
      set(preheat_lists_a_ptl ON)
    endif()
  endif()
endforeach()
if(PREHEAT_MODELS AND NOT preheat_lists_a_ptl)
  set(keeps_ptl OFF)
endif()

get_target_property(sources preheat_prepare_objects SOURCES)
if(keeps_ptl)
  list(FILTER sources EXCLUDE REGEX "/prepare/import/no_ptl/")
else()
  list(FILTER sources EXCLUDE REGEX "/prepare/import/(ptl/|eager/[^/]*$)")
endif()
set_property(TARGET preheat_prepare_objects PROPERTY SOURCES ${sources})

list(FILTER sources INCLUDE REGEX "/prepare/import/eager/archive\\.cc$")
if(sources)
  preheat_fetch(zlib)
  # Z_PREFIX avoids a clash with the system's zlib. NOUNCRYPT leaves out passwords, and USE_FILE32API 64-bit stdio.
  set(definitions Z_PREFIX NOUNCRYPT USE_FILE32API)
  list(TRANSFORM definitions PREPEND -D OUTPUT_VARIABLE preheat_minizip_options)
  list(APPEND preheat_minizip_options "-isystem${zlib_source}" "-isystem${zlib_source}/contrib/minizip")
  set_source_files_properties(${sources} PROPERTIES COMPILE_OPTIONS "${preheat_minizip_options}")

  set(sources adler32 crc32 inffast inflate inftrees zutil contrib/minizip/ioapi contrib/minizip/unzip)
  list(TRANSFORM sources REPLACE ".+" "${zlib_source}/\\0.c")
  add_library(preheat_zlib_objects OBJECT ${sources})
  set_target_properties(preheat_zlib_objects PROPERTIES
    POSITION_INDEPENDENT_CODE ON C_VISIBILITY_PRESET hidden EXPORT_COMPILE_COMMANDS OFF)
  target_include_directories(preheat_zlib_objects PRIVATE "${zlib_source}")
  target_compile_definitions(preheat_zlib_objects PRIVATE ${definitions})
  target_compile_options(preheat_zlib_objects PRIVATE -w)
  target_sources(preheat_core PRIVATE $<TARGET_OBJECTS:preheat_zlib_objects>)
endif()
