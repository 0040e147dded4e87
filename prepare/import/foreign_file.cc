#include "prepare/import/foreign_file.h"

#include <algorithm>
#include <cctype>

namespace preheat {
namespace {

using namespace std::string_view_literals;  // NOLINT(google-build-using-namespace)

constexpr size_t kSniffBytes = 1 << 16;

struct Kind {
  const char* name;
  const char* advice;
};

constexpr char kExportTheModel[] = "export the PyTorch model with torch.export, and save it with torch.export.save";
constexpr char kLoadAndExport[] =
    "load it in PyTorch, export the model with torch.export, and save it with torch.export.save";
constexpr char kSaveForMobile[] = "load it with torch.jit.load, and write a .ptl with _save_for_lite_interpreter";
constexpr char kDownloadAgain[] = "the download or copy probably failed";

bool HasAt(std::string_view text, size_t offset, std::string_view mark) {
  return offset <= text.size() && text.substr(offset, mark.size()) == mark;
}

bool IsHtml(std::string_view head) {
  const size_t first = std::min(head.find_first_not_of(" \t\r\n\xEF\xBB\xBF"), head.size());
  std::string start(head.substr(first, 16));
  for (char& c : start) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  return HasAt(start, 0, "<!doctype html") || HasAt(start, 0, "<html") || HasAt(start, 0, "<?xml");
}

// An ONNX file is a protobuf message that starts with a small IR version and then another field of ModelProto.
bool IsOnnx(std::string_view head) {
  return head.size() > 2 && head[0] == '\x08' && head[1] > 0 && head[1] < 32 &&
         "\x12\x1A\x22\x28\x32\x3A\x42"sv.find(head[2]) != std::string_view::npos;
}

// Tells PyTorch's zip archives apart by the names of their members, which appear at both ends of the file.
Kind KindOfZip(std::string_view head, std::string_view tail) {
  const auto has = [&](std::string_view member) {
    return head.find(member) != std::string_view::npos || tail.find(member) != std::string_view::npos;
  };
  if (has("bytecode.pkl"))
    return {"a PyTorch Mobile (.ptl) archive", "give it as the model, to a build with PREHEAT_PTL"};
  if (has("constants.pkl")) return {"a TorchScript archive without bytecode", kSaveForMobile};
  if (has("/aotinductor/")) {
    return {"an AOTInductor package, which holds machine code and no graph", kExportTheModel};
  }
  if (has("serialized_exported_program")) {
    return {"a torch.export (.pt2) archive of a PyTorch older than 2.9", "export the model again with a newer one"};
  }
  if (has("archive_format")) {
    return {"a torch.export (.pt2) archive", "give one that holds a program as the model, to a build with PREHEAT_PT2"};
  }
  if (has("data.pkl")) return {"a PyTorch checkpoint", kLoadAndExport};
  return {"a zip archive", "unpack it first"};
}

std::optional<Kind> Recognize(std::string_view file) {
  const std::string_view head = file.substr(0, kSniffBytes);
  if (file.empty()) return Kind{"an empty file", kDownloadAgain};
  if (HasAt(head, 4, "FT01")) return Kind{"a .ptd data file", "give it as data, beside the .pte that it belongs to"};
  if (HasAt(head, 4, "ET12") || HasAt(head, 4, "BP08")) return Kind{"an ExecuTorch program", "give it as the model"};
  if (HasAt(head, 4, "ET") && head.size() >= 8 && head[6] >= '0' && head[6] <= '9') {
    return Kind{"an ExecuTorch program in a format other than ET12", "export it again with a supported release"};
  }
  if (HasAt(head, 4, "TFL3")) return Kind{"a TFLite model", kExportTheModel};
  if (HasAt(head, 4, "PTMF"))
    return Kind{"a PyTorch Mobile (.ptl) flatbuffer", "save it again without _use_flatbuffer"};
  if (HasAt(head, 0, "GGUF")) return Kind{"a GGUF model", kExportTheModel};
  if (HasAt(head, 0, "PK\x03\x04")) return KindOfZip(head, file.substr(file.size() - head.size()));
  if (HasAt(head, 0, "\x80\x02\x8A\x0A")) return Kind{"a PyTorch checkpoint", kLoadAndExport};
  if (HasAt(head, 4, "\0\0\0\0{"sv)) return Kind{"a safetensors file, which holds only weights", kLoadAndExport};
  if (HasAt(head, 0, "\x93NUMPY")) return Kind{"a NumPy array", "give it as an input"};
  if (HasAt(head, 0, "\x1F\x8B")) return Kind{"a gzip archive", "unpack it first"};
  if (HasAt(head, 0, "version https://git-lfs")) return Kind{"a Git LFS pointer", "fetch the file with `git lfs pull`"};
  if (IsHtml(head)) return Kind{"an HTML or XML page", "download the raw file rather than the page that shows it"};
  if (IsOnnx(head)) return Kind{"an ONNX model", kExportTheModel};
  if (head.find_first_not_of('\0') == std::string_view::npos) return Kind{"a file of zeros", kDownloadAgain};
  return std::nullopt;
}

}  // namespace

Error RefuseForeignFile(Bytes file, std::string_view wanted) {
  const std::string_view text(reinterpret_cast<const char*>(file.data()), file.size());
  if (const std::optional<Kind> kind = Recognize(text)) {
    return BadModel("this is {}, not {}: {}", kind->name, wanted, kind->advice);
  }
  if (file.size() < 8) return BadModel("this is not {}, or it is cut short: it has only {} bytes", wanted, file.size());
  return BadModel("this is not {}: it begins with {}", wanted, Quote(text.substr(0, 16)));
}

}  // namespace preheat
