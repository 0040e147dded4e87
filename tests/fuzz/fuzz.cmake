# The fuzz targets. `fuzz_tests` replays their seeds and findings in every build; the `fuzz` preset links `fuzzer`.

set(fuzz_dir "${CMAKE_CURRENT_LIST_DIR}")
add_library(preheat_fuzz_targets STATIC EXCLUDE_FROM_ALL
  "${fuzz_dir}/checked_run.cc" "${fuzz_dir}/pt2_seeds.cc" "${fuzz_dir}/ptl_seeds.cc" "${fuzz_dir}/run_model.cc"
  "${fuzz_dir}/targets.cc" "${fuzz_dir}/text_targets.cc" "${fuzz_dir}/zipped.cc"
  support/parse_graph.cc support/paths.cc support/tokens.cc)
target_link_libraries(preheat_fuzz_targets PUBLIC preheat_tasks_core preheat_core PRIVATE preheat_json)
set_source_files_properties("${fuzz_dir}/ptl_seeds.cc" "${fuzz_dir}/zipped.cc"
  PROPERTIES COMPILE_OPTIONS "${preheat_minizip_options}")

add_executable(fuzz_tests EXCLUDE_FROM_ALL "${fuzz_dir}/replay_test.cc")
target_link_libraries(fuzz_tests PRIVATE preheat_fuzz_targets preheat_cli preheat_test_support)
target_precompile_headers(fuzz_tests REUSE_FROM preheat_test_support)
add_dependencies(tests fuzz_tests)
add_test(NAME fuzz COMMAND fuzz_tests --gtest_brief=1)

# The mutators read the schemas in their binary form.
set(schema_dir "${PROJECT_BINARY_DIR}/schemas")
preheat_glob(schemas "schema/*.fbs")
add_custom_command(OUTPUT "${schema_dir}/plan.bfbs"
  COMMAND "${flatc_prefix}/bin/flatc" --binary --schema -o "${schema_dir}" ${schemas}
  DEPENDS ${schemas}
  VERBATIM)
preheat_glob(sources "tests/fuzz/mutate_*.cc")
add_library(preheat_fuzz_mutators OBJECT EXCLUDE_FROM_ALL
  ${sources} "${fuzz_dir}/flat_tree.cc" "${fuzz_dir}/fuzzer.cc" "${schema_dir}/plan.bfbs")
target_compile_definitions(preheat_fuzz_mutators PRIVATE PREHEAT_SCHEMA_DIR="${schema_dir}")
target_link_libraries(preheat_fuzz_mutators PRIVATE preheat_core preheat_json)

if(PREHEAT_FUZZ)
  # Only the product's own edges guide the fuzzer.
  set(no_coverage -O1 -fno-sanitize-coverage=inline-8bit-counters,pc-table)
  target_compile_options(preheat_fuzz_targets PRIVATE ${no_coverage} -fno-sanitize=undefined)
  target_compile_options(preheat_fuzz_mutators PRIVATE ${no_coverage} -fno-sanitize=all)

  # The reader of .npy, without the rest of the command.
  set(cli "${PROJECT_SOURCE_DIR}/cli")
  add_executable(fuzzer "${cli}/npy.cc" "${cli}/text.cc" "${cli}/value.cc")
  target_compile_options(fuzzer PRIVATE -O1)
  target_link_libraries(fuzzer PRIVATE preheat_fuzz_mutators preheat_fuzz_targets)
  target_link_options(fuzzer PRIVATE -fsanitize=fuzzer -fuse-ld=lld)
endif()
