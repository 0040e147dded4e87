# cmake -DROOT=<checkout> -DINPUTS=<file that lists one path a line> -DPLAN_READER=<plan_generated.h> -DHEADER=<file to
# write> -P write_source_index.cmake
# Tells the command where each kernel is defined, and what each file needs. See cli/source_index.h.
cmake_minimum_required(VERSION 3.25)

file(STRINGS "${INPUTS}" paths ENCODING UTF-8)
set(files "")
set(kernels "")
foreach(path IN LISTS paths)
  file(READ "${path}" text)
  string(PREPEND text "\n")
  cmake_path(RELATIVE_PATH path BASE_DIRECTORY "${ROOT}")

  string(REGEX MATCHALL "\n#include \"(runtime|kernels|platforms)/[^\"]+" includes "${text}")
  list(TRANSFORM includes REPLACE "^[^\"]+\"" "")
  list(JOIN includes " " includes)
  string(REGEX MATCHALL "\n// XNNPACK: [^ \n]+" microkernels "${text}")
  list(TRANSFORM microkernels REPLACE "^[^:]+: " "")
  list(JOIN microkernels " " microkernels)
  string(APPEND files "    {\"${path}\", \"${includes}\", \"${microkernels}\"},\n")

  set(definition "\nconstexpr Kernel (k[A-Za-z0-9]+) =[^\";]+\\(\"([a-z0-9_]+)\"")
  string(REGEX MATCHALL "${definition}" definitions "${text}")
  foreach(match IN LISTS definitions)
    string(REGEX MATCH "${definition}" match "${match}")
    string(APPEND kernels "    {\"${CMAKE_MATCH_2}\", \"${CMAKE_MATCH_1}\", \"${path}\"},\n")
  endforeach()
endforeach()
file(READ "${PLAN_READER}" plan_reader)

file(CONFIGURE OUTPUT "${HEADER}" @ONLY CONTENT [[
constexpr IndexedFile kFiles[] = {
@files@};

constexpr KernelSource kKernels[] = {
@kernels@};

constexpr char kPlanReader[] = R"header(@plan_reader@)header";
]])
