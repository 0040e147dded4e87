# Each source file becomes a program of the same name. Examples see the public headers only.
set(left_out examples/firmware)
if(NOT TARGET preheat::tasks)
  list(APPEND left_out examples/chat)
endif()
preheat_glob(sources "examples/*.c" "examples/*.cc" EXCEPT ${left_out})
foreach(source IN LISTS sources)
  cmake_path(GET source STEM name)
  cmake_path(GET source FILENAME file)
  string(MAKE_C_IDENTIFIER "example_${file}" target)
  add_executable(${target} "${source}")
  target_link_libraries(${target} PRIVATE $<TARGET_NAME_IF_EXISTS:preheat::tasks> preheat::preheat)
  # Programs keep their subfolders, so files in different ones may share a name.
  cmake_path(GET source PARENT_PATH folder)
  cmake_path(RELATIVE_PATH folder)
  set_target_properties(${target} PROPERTIES
    OUTPUT_NAME ${name} RUNTIME_OUTPUT_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}/${folder}")
endforeach()
