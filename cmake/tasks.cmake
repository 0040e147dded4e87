# Builds tasks/ as the library preheat::tasks, which sees nothing of the core but its public header.

preheat_glob(sources "tasks/*.cc")
add_library(preheat_tasks_objects OBJECT ${sources})
set_target_properties(preheat_tasks_objects PROPERTIES POSITION_INDEPENDENT_CODE ON)
target_include_directories(preheat_tasks_objects PRIVATE . api/include tasks/include)
target_link_libraries(preheat_tasks_objects PRIVATE preheat_json preheat_text preheat_xxhash)
preheat_optimize_for_size(tasks/jinja/*.cc)
# At -O2, GCC does not vectorize a loop that needs a test for overlapping arrays, which makes these five times slower.
if(NOT PREHEAT_SANITIZE)
  preheat_glob(pixel_loops "tasks/image/*.cc")
  set_property(SOURCE ${pixel_loops} APPEND PROPERTY COMPILE_OPTIONS "$<$<NOT:$<CONFIG:Debug>>:-O3>")
endif()
if(PREHEAT_QUICK_BUILD)
  # Only the loops over pixels and logits stay optimized, since that is how compilers vectorize them.
  list(FILTER sources EXCLUDE REGEX "/tasks/(image/.*|generation/sampler\\.cc)$")
  set_property(SOURCE ${sources} APPEND PROPERTY COMPILE_OPTIONS -O0)
endif()
preheat_unite(preheat_tasks_objects)

# The command, the tests and the bindings link this, and then whichever form of the core they use.
add_library(preheat_tasks_core STATIC $<TARGET_OBJECTS:preheat_tasks_objects>)
set_target_properties(preheat_tasks_core PROPERTIES LINKER_LANGUAGE CXX)
target_include_directories(preheat_tasks_core INTERFACE api/include tasks/include)
target_link_libraries(preheat_tasks_core PRIVATE preheat_text)

preheat_add_library(preheat_tasks HEADER tasks/include/preheat/tasks.h OBJECTS preheat_tasks_objects
  INTERNAL preheat_tasks_core ARCHIVES "${text_library}")
target_link_libraries(preheat_tasks PUBLIC preheat)
set_target_properties(preheat_tasks PROPERTIES
  EXPORT_NAME tasks INSTALL_RPATH "$<IF:$<BOOL:${APPLE}>,@loader_path,$ORIGIN>")
add_library(preheat::tasks ALIAS preheat_tasks)
