# This folder builds libpreheat_jni.so and libpreheat_tasks_jni.so. Gradle takes it as a project of its own, and the
# tests add it to theirs in order to run them on the desktop JVM.
if(NOT TARGET preheat::preheat)
  cmake_minimum_required(VERSION 3.25)
  project(preheat_jni C CXX)
  set(PREHEAT_SHARED OFF)
  option(PREHEAT_TASKS "Also build libpreheat_tasks_jni.so, for text generation and image input" ON)
  add_subdirectory(../.. preheat EXCLUDE_FROM_ALL)
endif()

if(NOT ANDROID)
  find_package(JNI REQUIRED COMPONENTS JVM)
endif()

# preheat_add_jni_library(<name> <file that lists its exports> <source>...)
function(preheat_add_jni_library name exports)
  add_library(${name} SHARED jni/java.cc ${ARGN})
  set_target_properties(${name} PROPERTIES
    POSITION_INDEPENDENT_CODE ON LINK_DEPENDS "${CMAKE_CURRENT_SOURCE_DIR}/${exports}")
  target_include_directories(${name} PRIVATE ../..)
  target_link_libraries(${name} PRIVATE $<TARGET_NAME_IF_EXISTS:JNI::JNI>)
  if(NOT APPLE)
    # Android 15 has devices with 16 KB pages, which load only libraries that are aligned to them.
    target_link_options(${name} PRIVATE LINKER:--gc-sections,-z,max-page-size=16384,-z,common-page-size=16384
      "LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/${exports}")
  endif()
endfunction()

preheat_add_jni_library(preheat_jni jni/exports.map jni/values.cc jni/natives.cc)
target_link_libraries(preheat_jni PRIVATE preheat::preheat)
add_dependencies(preheat_jni preheat_licenses)  # Gradle packs them into the AAR.

# The second library calls the C API in the first, and is loaded only by the classes that need it.
if(TARGET preheat_tasks_core)
  preheat_add_jni_library(preheat_tasks_jni jni/tasks_exports.map jni/tasks.cc)
  target_link_libraries(preheat_tasks_jni PRIVATE preheat_tasks_core preheat_jni)
endif()
