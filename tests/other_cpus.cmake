# The kernels' tests once more for each kind of CPU that takes other paths. platforms/cpus_test.py has whole models.

function(preheat_test_kernels_with name environment)
  add_test(NAME kernels_${name} COMMAND kernels_tests --gtest_brief=1 ${ARGN})
  set_tests_properties(kernels_${name} PROPERTIES ENVIRONMENT "${environment}")
endfunction()

# In QEMU, the slowest tests run only on the default core, which has every feature. They check the code around the
# microkernels, which is the same on each core.
set(once --gtest_filter=-EachRow/DynamicGemmTest.*:EachTile/*:Terms/*)
if(CMAKE_CROSSCOMPILING_EMULATOR MATCHES "qemu-aarch64")
  preheat_test_kernels_with(cortex_a53 QEMU_CPU=cortex-a53 ${once})
  preheat_test_kernels_with(cortex_a76 QEMU_CPU=cortex-a76 ${once})
elseif(CMAKE_CROSSCOMPILING_EMULATOR MATCHES "qemu-arm")
  preheat_test_kernels_with(cortex_a9 QEMU_CPU=cortex-a9 ${once})
elseif(PREHEAT_TARGET_IS_X86_64 AND NOT PREHEAT_SANITIZE)
  foreach(features sse4 avx avx2 avx512,vnni)
    string(MAKE_C_IDENTIFIER "without_${features}" name)
    preheat_test_kernels_with(${name} PREHEAT_DISABLE_CPU_FEATURES=${features})
  endforeach()
endif()
