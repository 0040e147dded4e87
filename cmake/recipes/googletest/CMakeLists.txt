# GoogleTest, GoogleMock and their main() in one archive.
cmake_minimum_required(VERSION 3.25)
project(preheat_googletest CXX)

set(CMAKE_CXX_STANDARD 17)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_FLAGS_RELEASE "-O0 -DNDEBUG")
set(gtest "${googletest_source}/googletest")
set(gmock "${googletest_source}/googlemock")
add_library(googletest STATIC "${gtest}/src/gtest-all.cc" "${gmock}/src/gmock-all.cc" "${gmock}/src/gmock_main.cc")
target_include_directories(googletest PRIVATE "${gtest}" "${gtest}/include" "${gmock}" "${gmock}/include")
install(TARGETS googletest DESTINATION lib)
