# Builds for a Cortex-M without an operating system, with Debian's gcc-arm-none-eabi. PREHEAT_CORE chooses the core,
# in the form that -mcpu takes: cortex-m7+nofp.dp is an M7 with a single-precision FPU.
set(CMAKE_SYSTEM_NAME Generic)
set(CMAKE_SYSTEM_PROCESSOR arm)
set(CMAKE_C_COMPILER arm-none-eabi-gcc)
set(CMAKE_CXX_COMPILER arm-none-eabi-g++)
set(CMAKE_TRY_COMPILE_TARGET_TYPE STATIC_LIBRARY)  # CMake's checks cannot link without start-up code.
list(APPEND CMAKE_TRY_COMPILE_PLATFORM_VARIABLES PREHEAT_CORE)

function(cortex_m_flags core out_var)
  set(abi hard)
  if(core MATCHES "^cortex-m(0plus|3)$|\\+nofp$")
    set(abi soft)
  endif()
  set(${out_var} "-mcpu=${core} -mthumb -mfloat-abi=${abi}" PARENT_SCOPE)
endfunction()

if(NOT PREHEAT_CORE)
  set(PREHEAT_CORE cortex-m4)
endif()
cortex_m_flags(${PREHEAT_CORE} CMAKE_C_FLAGS_INIT)
set(CMAKE_CXX_FLAGS_INIT "${CMAKE_C_FLAGS_INIT}")
