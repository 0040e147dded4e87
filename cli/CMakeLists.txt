# CLI11 in its compiled form: its headers then hold declarations only.
add_library(preheat_cli11 STATIC EXCLUDE_FROM_ALL "${cli11_source}/src/Precompile.cpp")
target_include_directories(preheat_cli11 SYSTEM PUBLIC "${cli11_source}/include")
target_compile_definitions(preheat_cli11 PUBLIC CLI11_COMPILE)
target_compile_options(preheat_cli11 PRIVATE -w -Os)

# Everything but main(), so that tests can link it.
preheat_glob(sources "cli/*.cc")
list(FILTER sources EXCLUDE REGEX "/cli/main\\.cc$")
add_library(preheat_cli STATIC ${sources})
target_link_libraries(preheat_cli PUBLIC preheat_core preheat_cli11 preheat_json)
preheat_unite(preheat_cli)

add_executable(preheat_command main.cc)
target_link_libraries(preheat_command PRIVATE preheat_cli)
set_target_properties(preheat_command PROPERTIES OUTPUT_NAME preheat RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}")
