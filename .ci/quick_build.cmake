# Give this file as CMAKE_PROJECT_INCLUDE to shorten a build that is only tested. The runtime and the kernels are compiled
# as they ship. The code that prepares and the command take most of the compiler's time and little of a test's, so they
# are not optimized.

set(PREHEAT_QUICK_BUILD ON)

function(preheat_build_quickly)
  foreach(name prepare_objects api_objects cli)
    if(TARGET preheat_${name})
      target_compile_options(preheat_${name} PRIVATE -O0)
    endif()
  endforeach()
endfunction()

cmake_language(DEFER CALL preheat_build_quickly)
