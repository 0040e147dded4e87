# Installs the library, its headers, its descriptions for CMake and pkg-config, the command and the licences.

include(CMakePackageConfigHelpers)

install(TARGETS preheat EXPORT preheat)
install(DIRECTORY api/include/ TYPE INCLUDE)
if(TARGET preheat_tasks)
  install(TARGETS preheat_tasks EXPORT preheat)
  install(DIRECTORY tasks/include/ TYPE INCLUDE)
endif()
if(TARGET preheat_command)
  install(TARGETS preheat_command)
endif()

# With only a static library installed, pkg-config must name what it needs even without --static.
set(pc_libraries "-L\${libdir}" -lpreheat ${preheat_sanitizer_options})
if(NOT PREHEAT_SHARED)
  set(cxx_runtime ${CMAKE_CXX_IMPLICIT_LINK_LIBRARIES})
  list(REMOVE_ITEM cxx_runtime ${CMAKE_C_IMPLICIT_LINK_LIBRARIES} "")
  list(TRANSFORM cxx_runtime PREPEND -l REGEX "^[^-/]")
  list(APPEND pc_libraries ${cxx_runtime} -pthread)
endif()

# Paths start from the file's own place, so that the installed tree can be moved.
if(IS_ABSOLUTE "${CMAKE_INSTALL_LIBDIR}")
  set(pc_prefix "${CMAKE_INSTALL_PREFIX}")
else()
  file(RELATIVE_PATH up "/${CMAKE_INSTALL_LIBDIR}/pkgconfig" "/")
  string(REGEX REPLACE "/$" "" pc_prefix "\${pcfiledir}/${up}")
endif()
cmake_path(APPEND pc_libdir "\${prefix}" "${CMAKE_INSTALL_LIBDIR}")
cmake_path(APPEND pc_includedir "\${prefix}" "${CMAKE_INSTALL_INCLUDEDIR}")
list(JOIN pc_libraries " " pc_libraries)
set(packages preheat)
if(TARGET preheat_tasks)
  list(APPEND packages preheat-tasks)
endif()
foreach(package IN LISTS packages)
  configure_file(cmake/${package}.pc.in ${package}.pc @ONLY)
  install(FILES "${PROJECT_BINARY_DIR}/${package}.pc" DESTINATION "${CMAKE_INSTALL_LIBDIR}/pkgconfig")
endforeach()

set(package_dir "${CMAKE_INSTALL_LIBDIR}/cmake/preheat")
install(EXPORT preheat NAMESPACE preheat:: FILE preheat-targets.cmake DESTINATION "${package_dir}")
write_basic_package_version_file(preheat-config-version.cmake COMPATIBILITY SameMajorVersion)
install(FILES cmake/preheat-config.cmake "${PROJECT_BINARY_DIR}/preheat-config-version.cmake"
  DESTINATION "${package_dir}")

install(FILES LICENSE TYPE DOC)
include("${CMAKE_CURRENT_LIST_DIR}/licenses.cmake")
if(PREHEAT_BUILD_CLI)
  set(bundled_in_command cli11)
endif()
preheat_install_licenses("${CMAKE_INSTALL_DOCDIR}/licenses" ${bundled_in_command})
