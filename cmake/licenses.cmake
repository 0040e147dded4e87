# Whoever ships the library must ship the licences of the third-party code in it. This file finds them for each package.
include_guard()

# The library holds code from those of these dependencies that this build has fetched.
set(preheat_bundled "")
foreach(name xnnpack cpuinfo pthreadpool fxdiv flatbuffers xxhash json zlib pcre2 utf8proc)
  if(${name}_source)
    list(APPEND preheat_bundled ${name})
  endif()
endforeach()

function(preheat_find_licenses name out_var)
  # A Python package keeps its licence in a folder beside its own.
  file(GLOB licenses LIST_DIRECTORIES false
    "${${name}_source}/LICEN[CS]E*" "${${name}_source}-*.dist-info/licenses/LICENSE*")
  if(NOT licenses)
    message(WARNING "${${name}_source} has no LICENSE file, so packages will lack the licence of ${name}.")
  endif()
  set(${out_var} "${licenses}" PARENT_SCOPE)
endfunction()

# preheat_install_licenses(<folder> [<dependency>...])
# Installs the licences of what the library bundles, and of the given dependencies, each in a subfolder.
function(preheat_install_licenses folder)
  foreach(name IN LISTS preheat_bundled ARGN)
    preheat_find_licenses(${name} licenses)
    install(FILES ${licenses} DESTINATION "${folder}/${name}")
  endforeach()
endfunction()

# The target preheat_licenses serves packages that CMake does not install: the AAR and the XCFramework.
set(PREHEAT_LICENSES_DIR "${PROJECT_BINARY_DIR}/licenses" CACHE PATH
  "Where the target preheat_licenses copies the licences of Preheat and of the code that it bundles")
set(preheat_source "${PROJECT_SOURCE_DIR}")
set(commands "")
foreach(name preheat ${preheat_bundled})
  preheat_find_licenses(${name} licenses)
  list(APPEND commands
    COMMAND "${CMAKE_COMMAND}" -E make_directory "${PREHEAT_LICENSES_DIR}/${name}"
    COMMAND "${CMAKE_COMMAND}" -E copy_if_different ${licenses} "${PREHEAT_LICENSES_DIR}/${name}")
endforeach()
add_custom_target(preheat_licenses ${commands} COMMENT "Collecting the licences" VERBATIM)
