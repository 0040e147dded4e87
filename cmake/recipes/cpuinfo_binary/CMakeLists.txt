# Stands in for cpuinfo's own CMakeLists.txt, beside Debian's unpacked binary packages.
add_library(cpuinfo SHARED IMPORTED GLOBAL)
set_target_properties(cpuinfo PROPERTIES
  IMPORTED_LOCATION "${CMAKE_CURRENT_SOURCE_DIR}/lib/x86_64-linux-gnu/libcpuinfo.so.0"
  INTERFACE_INCLUDE_DIRECTORIES "${CMAKE_CURRENT_SOURCE_DIR}/include")
