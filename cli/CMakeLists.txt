# This library holds all of the command but main(), so that tests can link it.
preheat_glob(sources "cli/*.cc")
list(FILTER sources EXCLUDE REGEX "/cli/main\\.cc$")
add_library(preheat_cli STATIC ${sources})
target_link_libraries(preheat_cli PRIVATE preheat_cli11)
target_link_libraries(preheat_cli PUBLIC preheat_tasks_core preheat_core preheat_json)
preheat_optimize_for_size(cli/arguments.cc cli/json.cc)  # These two instantiate CLI11 and the JSON library.
preheat_unite(preheat_cli)

add_executable(preheat_command main.cc)
target_link_libraries(preheat_command PRIVATE preheat_cli)
set_target_properties(preheat_command PROPERTIES OUTPUT_NAME preheat RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}")
