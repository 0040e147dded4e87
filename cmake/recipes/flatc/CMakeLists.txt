# The FlatBuffers schema compiler. It only ever reads a few small schemas, so it is built for speed of compiling.
cmake_minimum_required(VERSION 3.25)
project(preheat_flatc CXX)

set(CMAKE_POLICY_VERSION_MINIMUM 3.5)
set(CMAKE_CXX_FLAGS_RELEASE "-O0 -DNDEBUG -w")
foreach(feature BUILD_TESTS BUILD_FLATLIB INSTALL)
  set(FLATBUFFERS_${feature} OFF CACHE BOOL "")
endforeach()
add_subdirectory("${flatbuffers_source}" upstream)
target_precompile_headers(flatc PRIVATE "${flatbuffers_source}/include/flatbuffers/idl.h")
install(TARGETS flatc DESTINATION bin)
