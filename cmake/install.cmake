# Installs the library with the static archives that it needs, so that find_package(preheat) asks for nothing else.

include(CMakePackageConfigHelpers)

set(bundle_dir "${CMAKE_INSTALL_LIBDIR}/preheat")
foreach(library "${xnnpack_library}" "${cpuinfo_library}")
  install(FILES "${library}" DESTINATION "${bundle_dir}")
  cmake_path(GET library FILENAME name)
  cmake_path(ABSOLUTE_PATH bundle_dir BASE_DIRECTORY "$<INSTALL_PREFIX>" OUTPUT_VARIABLE folder)
  target_link_libraries(preheat INTERFACE "$<INSTALL_INTERFACE:${folder}/${name}>")
endforeach()
target_link_libraries(preheat INTERFACE "$<INSTALL_INTERFACE:Threads::Threads>")

install(TARGETS preheat EXPORT preheat)
install(DIRECTORY api/include/ TYPE INCLUDE)
if(TARGET preheat_command)
  if(NOT cpuinfo_library MATCHES "\\.a$")
    file(RELATIVE_PATH from_command "${CMAKE_INSTALL_FULL_BINDIR}" "${CMAKE_INSTALL_FULL_LIBDIR}/preheat")
    set_target_properties(preheat_command PROPERTIES INSTALL_RPATH "$ORIGIN/${from_command}")
  endif()
  install(TARGETS preheat_command)
endif()

set(package_dir "${CMAKE_INSTALL_LIBDIR}/cmake/preheat")
install(EXPORT preheat NAMESPACE preheat:: FILE preheat-targets.cmake DESTINATION "${package_dir}")
write_basic_package_version_file(preheat-config-version.cmake COMPATIBILITY SameMajorVersion)
install(FILES cmake/preheat-config.cmake "${PROJECT_BINARY_DIR}/preheat-config-version.cmake"
  DESTINATION "${package_dir}")

install(FILES LICENSE TYPE DOC)
include("${CMAKE_CURRENT_LIST_DIR}/licenses.cmake")
if(PREHEAT_BUILD_CLI)
  set(bundled_in_command cli11 json)
endif()
preheat_install_licenses("${CMAKE_INSTALL_DOCDIR}/licenses" ${bundled_in_command})
