# cmake -DROOT=<checkout> -DNM=<tool> -DINPUTS=<file that lists one object a line> -DSOURCE=<file to write>
#   -P write_reachable_kernels.cmake
# Defines SelectedKernels() as the kernels that those objects name, and the optimized ones that can replace them.
cmake_minimum_required(VERSION 3.25)

file(STRINGS "${INPUTS}" objects ENCODING UTF-8)
execute_process(COMMAND "${NM}" -u ${objects} OUTPUT_VARIABLE table COMMAND_ERROR_IS_FATAL ANY)
string(REGEX MATCHALL "_ZN7preheat[0-9]+k[A-Za-z0-9]+E\n" reachable "${table}")
list(TRANSFORM reachable REPLACE "^_ZN7preheat[0-9]+(.+)E\n" "\\1")

file(GLOB_RECURSE sources "${ROOT}/kernels/*.cc")
set(replacement "\nconstexpr Kernel (k[A-Za-z0-9]+) =[^;]+\\.Replaces\\((k[A-Za-z0-9]+)\\)")
foreach(source IN LISTS sources)
  file(READ "${source}" text)
  string(REGEX MATCHALL "${replacement}" definitions "${text}")
  foreach(definition IN LISTS definitions)
    string(REGEX MATCH "${replacement}" definition "${definition}")
    if(CMAKE_MATCH_2 IN_LIST reachable)
      list(APPEND reachable ${CMAKE_MATCH_1})
    endif()
  endforeach()
endforeach()

# They keep the order of the whole lists, which decides between two that replace the same primitive.
set(declarations "")
set(items "")
foreach(list cpu/list.h cortex_m/list.h portable/list.cc)
  file(STRINGS "${ROOT}/kernels/${list}" kernels REGEX "^ +&k[A-Za-z0-9]+,$")
  list(TRANSFORM kernels REPLACE "[ &,]" "")
  foreach(kernel IN LISTS kernels)
    if(kernel IN_LIST reachable)
      string(APPEND declarations "extern const Kernel ${kernel};\n")
      string(APPEND items "    &${kernel},\n")
    endif()
  endforeach()
endforeach()
if(NOT items)
  message(FATAL_ERROR "${NM} finds no kernel in the objects that ${INPUTS} lists")
endif()

file(WRITE "${SOURCE}" "#include \"kernels/common/selection.h\"

namespace preheat {

${declarations}
static const Kernel* const kSelected[] = {
${items}};

KernelList SelectedKernels() { return kSelected; }

}  // namespace preheat
")
