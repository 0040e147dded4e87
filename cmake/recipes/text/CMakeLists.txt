# PCRE2 and utf8proc in one static library. PCRE2 has no JIT here: iOS forbids one, and it would double the size.
cmake_minimum_required(VERSION 3.25)
project(preheat_text C)

set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_C_FLAGS_RELEASE "-Os -DNDEBUG")
add_compile_options(-ffunction-sections -fdata-sections -w)

configure_file("${pcre2_source}/src/config.h.generic" config.h COPYONLY)
configure_file("${pcre2_source}/src/pcre2.h.generic" pcre2.h COPYONLY)
configure_file("${pcre2_source}/src/pcre2_chartables.c.dist" pcre2_chartables.c COPYONLY)
set(sources auto_possess chkdint compile compile_class context error extuni find_bracket match match_data newline
  ord2utf script_run string_utils study tables ucd valid_utf xclass)
list(TRANSFORM sources REPLACE ".+" "${pcre2_source}/src/pcre2_\\0.c")
set_source_files_properties("${pcre2_source}/src/pcre2_match.c" PROPERTIES COMPILE_OPTIONS -O1)

add_library(text STATIC ${sources} "${PROJECT_BINARY_DIR}/pcre2_chartables.c" "${utf8proc_source}/utf8proc.c")
target_include_directories(text PRIVATE "${PROJECT_BINARY_DIR}" "${pcre2_source}/src")
target_compile_definitions(text PRIVATE
  HAVE_CONFIG_H HAVE_MEMMOVE PCRE2_CODE_UNIT_WIDTH=8 PCRE2_STATIC SUPPORT_UNICODE UTF8PROC_STATIC)
install(TARGETS text DESTINATION lib)
install(FILES "${PROJECT_BINARY_DIR}/pcre2.h" "${utf8proc_source}/utf8proc.h" DESTINATION include)
