# Like cortex-m.cmake, but compiles with Clang. The C and C++ libraries and the linker are still those of GCC.
include("${CMAKE_CURRENT_LIST_DIR}/cortex-m.cmake")
find_program(PREHEAT_CLANG NAMES clang-19 clang REQUIRED)
set(CMAKE_C_COMPILER "${PREHEAT_CLANG}")
set(CMAKE_CXX_COMPILER "${PREHEAT_CLANG}")
set(CMAKE_C_COMPILER_TARGET arm-none-eabi)
set(CMAKE_CXX_COMPILER_TARGET arm-none-eabi)

# GCC 12 does not know the M85, which runs the libraries of the M55.
string(REPLACE "cortex-m85" "cortex-m55" gcc_flags "${CMAKE_C_FLAGS_INIT}")
set(CMAKE_C_LINK_EXECUTABLE "arm-none-eabi-gcc ${gcc_flags} -z noexecstack <LINK_FLAGS> <OBJECTS> -o <TARGET> <LINK_LIBRARIES>")
string(REPLACE "-gcc " "-g++ " CMAKE_CXX_LINK_EXECUTABLE "${CMAKE_C_LINK_EXECUTABLE}")

separate_arguments(gcc_flags)
execute_process(COMMAND arm-none-eabi-g++ ${gcc_flags} -E -v -x c++ /dev/null OUTPUT_QUIET ERROR_VARIABLE search_list
  COMMAND_ERROR_IS_FATAL ANY)
string(REGEX MATCHALL "\n /[^ \n]*(/c\\+\\+/[^ \n]*|/arm-none-eabi/include)" folders "${search_list}")
list(TRANSFORM folders STRIP)
list(POP_BACK folders c_folder)
list(TRANSFORM folders PREPEND "-isystem ")
list(JOIN folders " " cxx_folders)
string(APPEND CMAKE_C_FLAGS_INIT " -fshort-enums -idirafter ${c_folder}")
set(CMAKE_CXX_FLAGS_INIT "${CMAKE_C_FLAGS_INIT} -nostdinc++ ${cxx_folders}")
