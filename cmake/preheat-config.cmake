include(CMakeFindDependencyMacro)

if(NOT CMAKE_CXX_COMPILER_LOADED)
  enable_language(CXX)  # A C program needs the C++ standard library at link time too.
endif()
find_dependency(Threads)
include("${CMAKE_CURRENT_LIST_DIR}/preheat-targets.cmake")
