# This folder builds libpreheat_jni.so. Gradle takes it as a project of its own, and the tests add it to theirs in order
# to run it on the desktop JVM.
if(NOT TARGET preheat::preheat)
  cmake_minimum_required(VERSION 3.25)
  project(preheat_jni C CXX)
  set(PREHEAT_SHARED OFF)
  add_subdirectory(../.. preheat EXCLUDE_FROM_ALL)
endif()

add_library(preheat_jni SHARED jni/java.cc jni/values.cc jni/natives.cc)
set_target_properties(preheat_jni PROPERTIES
  POSITION_INDEPENDENT_CODE ON LINK_DEPENDS "${CMAKE_CURRENT_SOURCE_DIR}/jni/exports.map")
target_include_directories(preheat_jni PRIVATE ../..)
target_link_libraries(preheat_jni PRIVATE preheat::preheat)
add_dependencies(preheat_jni preheat_licenses)  # Gradle packs them into the AAR.
if(NOT ANDROID)
  find_package(JNI REQUIRED COMPONENTS JVM)
  target_link_libraries(preheat_jni PRIVATE JNI::JNI)
endif()
if(NOT APPLE)
  # Android 15 has devices with 16 KB pages, which load only libraries that are aligned to them.
  target_link_options(preheat_jni PRIVATE LINKER:--gc-sections,-z,max-page-size=16384,-z,common-page-size=16384
    "LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/jni/exports.map")
endif()
