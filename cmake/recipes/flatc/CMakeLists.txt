# A FlatBuffers schema compiler with only the two generators that Preheat uses. It only ever reads a few small schemas,
# so it is compiled as one unit and not optimized. The source is written here, since a recipe is keyed by this file alone.
cmake_minimum_required(VERSION 3.25)
project(preheat_flatc CXX)

file(CONFIGURE OUTPUT flatc.cc @ONLY CONTENT [[
#include <cstdio>
#include <cstdlib>

#include "code_generators.cpp"
#include "idl_gen_cpp.cpp"
#include "idl_parser.cpp"
#include "util.cpp"

namespace flatbuffers {

void LogCompilerWarn(const std::string& message) { std::fprintf(stderr, "flatc: %s\n", message.c_str()); }

void LogCompilerError(const std::string& message) {
  LogCompilerWarn(message);
  std::exit(1);
}

bool GenerateCppGRPC(const Parser&, const std::string&, const std::string&) { return false; }

}  // namespace flatbuffers

// flatc (--cpp --scoped-enums | --binary --schema) -o FOLDER SCHEMA...
int main(int argc, char** argv) {
  using namespace flatbuffers;
  const std::string mode = argc > 5 ? std::string(argv[1]) + " " + argv[2] + " " + argv[3] : "";
  const bool writes_cpp = mode == "--cpp --scoped-enums -o";
  if (!writes_cpp && mode != "--binary --schema -o") LogCompilerError("this build does not take these arguments");
  const std::string folder = ConCatPathFileName(argv[4], "");
  EnsureDirExists(folder);

  for (int i = 5; i < argc; ++i) {
    const std::string path = argv[i], name = StripPath(StripExtension(path));
    IDLOptions options;
    options.lang_to_generate = writes_cpp ? IDLOptions::kCpp : IDLOptions::kBinary;
    options.scoped_enums = writes_cpp;
    options.prefixed_enums = !writes_cpp;
    options.project_root = StripFileName(path);
    const char* include_folders[] = {options.project_root.c_str(), nullptr};

    std::string text;
    if (!LoadFile(path.c_str(), true, &text)) LogCompilerError("cannot read " + path);
    Parser parser(options);
    if (!parser.Parse(text.c_str(), include_folders, path.c_str())) LogCompilerError(parser.error_);
    if (!parser.error_.empty()) LogCompilerWarn(parser.error_);

    if (!writes_cpp) parser.Serialize();
    const bool is_written =
        writes_cpp ? NewCppCodeGenerator()->GenerateCode(parser, folder, name) == CodeGenerator::OK
                   : SaveFile((folder + name + ".bfbs").c_str(),
                              reinterpret_cast<const char*>(parser.builder_.GetBufferPointer()),
                              parser.builder_.GetSize(), true);
    if (!is_written) LogCompilerError("cannot write into " + folder);
  }
}
]])

set(CMAKE_CXX_STANDARD 11)
set(CMAKE_CXX_FLAGS_RELEASE "-O0 -DNDEBUG -w -fno-exceptions")
add_executable(flatc "${PROJECT_BINARY_DIR}/flatc.cc")
target_include_directories(flatc PRIVATE "${flatbuffers_source}/include" "${flatbuffers_source}/src")
install(TARGETS flatc DESTINATION bin)
