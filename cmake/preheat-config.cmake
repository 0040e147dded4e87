include(CMakeFindDependencyMacro)

enable_language(CXX)  # A C program needs the C++ standard library at link time too.
find_dependency(Threads)
include("${CMAKE_CURRENT_LIST_DIR}/preheat-targets.cmake")
