// Wraps tasks.h call for call. Text crosses as UTF-8 bytes, and preheat._text and preheat._image check the arguments.
#include "platforms/python/tasks.h"

#include <preheat/tasks.hpp>

#include "platforms/python/conversions.h"

namespace preheat::python {
namespace {

using namespace nb::literals;  // NOLINT(google-build-using-namespace)
using Buffer = nb::ndarray<const uint8_t, nb::ndim<1>, nb::c_contig>;

std::string_view ViewOf(const nb::bytes& bytes) { return {bytes.c_str(), bytes.size()}; }
std::optional<std::string> Optional(nb::handle bytes) {
  return bytes.is_none() ? std::nullopt : std::optional(std::string(ViewOf(nb::cast<nb::bytes>(bytes))));
}
nb::object OptionalText(const std::optional<std::string>& text) {
  return text ? nb::object(nb::str(text->data(), text->size())) : nb::none();
}

std::vector<int32_t> ReadIds(const nb::list& ids) {
  std::vector<int32_t> read;
  read.reserve(ids.size());
  for (const nb::handle id : ids) read.push_back(nb::cast<int32_t>(id));
  return read;
}

nb::list ListOf(const std::vector<int32_t>& ids) {
  nb::list list;
  for (const int32_t id : ids) list.append(id);
  return list;
}

// Each is a tuple of its role, its content and its other fields.
std::vector<Message> ReadMessages(const nb::list& messages) {
  std::vector<Message> read;
  for (const nb::handle one : messages)
    read.push_back({Optional(one[0]).value_or(""), Optional(one[1]), Optional(one[2])});
  return read;
}

Settings ReadSettings(const Generator& generator, const nb::dict& given) {
  Settings settings = generator.DefaultSettings();
  const auto read = [&](const char* name, auto& field) {
    if (given.contains(name)) field = nb::cast<std::decay_t<decltype(field)>>(given[name]);
  };
  read("max_tokens", settings.max_tokens);
  read("repetition_penalty", settings.repetition_penalty);
  read("temperature", settings.temperature);
  read("top_k", settings.top_k);
  read("top_p", settings.top_p);
  read("min_p", settings.min_p);
  read("seed", settings.seed);
  read("ignore_stop_tokens", settings.ignore_stop_tokens);
  read("show_special_tokens", settings.show_special_tokens);
  for (const nb::handle stop : given["stop"]) settings.stop_strings.push_back(Optional(stop).value_or(""));
  settings.variables = detail::OrNull(Optional(given["variables"]));
  settings.decoder_prompt = detail::OrNull(Optional(given["decoder_prompt"]));
  return settings;
}

void DefineTokenizer(nb::module_& module) {
  nb::class_<Tokenizer>(module, "Tokenizer")
      .def(
          "__init__",
          [](Tokenizer* self, const nb::bytes& path, nb::handle cache) {
            const std::optional<std::string> folder = Optional(cache);
            WithoutGil([&, name = path.c_str()] { new (self) Tokenizer(name, detail::OrNull(folder)); });
          },
          "path"_a, "cache"_a.none())
      .def("vocabulary_size", &Tokenizer::VocabularySize)
      .def("encode",
           [](const Tokenizer& self, const nb::bytes& text, int32_t flags) {
             return ListOf(WithoutGil([&, view = ViewOf(text)] { return self.Encode(view, flags); }));
           })
      .def("decode", [](const Tokenizer& self, const nb::list& ids,
                        bool skips) { return OptionalText(self.Decode(ReadIds(ids), skips)); })
      .def("render_chat",
           [](const Tokenizer& self, const nb::list& messages, bool add_prompt, const nb::bytes& variables) {
             return OptionalText(self.RenderChat(ReadMessages(messages), add_prompt, variables.c_str()));
           })
      .def("encode_chat",
           [](const Tokenizer& self, const nb::list& messages, bool add_prompt, const nb::bytes& variables) {
             return ListOf(self.EncodeChat(ReadMessages(messages), add_prompt, variables.c_str()));
           });
}

// The prompt is bytes for a text, a list of ids, or a tuple with the features as Inputs takes them.
void Start(Generator& generator, nb::handle prompt, const nb::dict& given) {
  const Settings settings = ReadSettings(generator, given);
  if (nb::isinstance<nb::bytes>(prompt)) return generator.StartText(ViewOf(nb::cast<nb::bytes>(prompt)), &settings);
  if (nb::isinstance<nb::list>(prompt)) return generator.StartIds(ReadIds(nb::cast<nb::list>(prompt)), &settings);
  generator.StartFeatures(Inputs(nb::cast<nb::tuple>(prompt)).values().at(0), &settings);
}

void DefineGenerator(nb::module_& module) {
  nb::class_<Generator>(module, "Generator")
      .def(
          "__init__",
          [](Generator* self, const NativeModel& model, const Tokenizer& tokenizer, const NativeModel* encoder) {
            WithoutGil(
                [&] { new (self) Generator(model.model, tokenizer, encoder != nullptr ? &encoder->model : nullptr); });
          },
          "model"_a, "tokenizer"_a, "encoder"_a.none(), nb::keep_alive<1, 2>(), nb::keep_alive<1, 4>())
      .def("start", Start)
      .def(
          "start_chat",
          [](Generator& self, nb::handle text, const nb::dict& given) {
            const Settings settings = ReadSettings(self, given);
            self.StartChat(Optional(text), &settings);
          },
          "text"_a.none(), "settings"_a)
      .def("next",
           [](Generator& self) -> nb::object {
             const std::optional<preheat_piece> piece = WithoutGil([&] { return self.Next(); });
             return piece ? nb::object(nb::make_tuple(nb::str(piece->text, piece->bytes), piece->token)) : nb::none();
           })
      .def("cancel", &Generator::Cancel)
      .def("describe",
           [](const Generator& self) {
             const preheat_generation report = self.Describe();
             return nb::make_tuple(preheat_finish_name(report.finish), report.prompt_tokens, report.reused_tokens,
                                   report.context_tokens);
           })
      .def("messages",
           [](Generator& self) {
             nb::list messages;
             for (const Message& one : self.Messages())
               messages.append(
                   nb::make_tuple(OptionalText(one.role), OptionalText(one.content), OptionalText(one.fields)));
             return messages;
           })
      .def("set_messages", [](Generator& self, const nb::list& messages) { self.SetMessages(ReadMessages(messages)); })
      .def("save",
           [](Generator& self, const nb::bytes& path) { WithoutGil([&, name = path.c_str()] { self.Save(name); }); })
      .def("restore", [](Generator& self, const nb::bytes& path) {
        WithoutGil([&, name = path.c_str()] { self.Restore(name); });
      });
}

// `frame` is (format, colour space, width, height), and each plane is (bytes, row stride, pixel stride). `input` holds
// the tensor as Inputs takes it.
nb::tuple Fill(const nb::tuple& frame, const nb::list& planes, const nb::dict& given, const nb::tuple& input) {
  preheat_frame native = {static_cast<preheat_pixel_format>(nb::cast<int>(frame[0])),
                          static_cast<preheat_color_space>(nb::cast<int>(frame[1])),
                          nb::cast<int32_t>(frame[2]),
                          nb::cast<int32_t>(frame[3]),
                          {}};
  Buffer buffers[3];
  for (size_t i = 0; i < std::min<size_t>(planes.size(), 3); ++i) {
    buffers[i] = nb::cast<Buffer>(planes[i][0]);
    native.planes[i] = {buffers[i].data(), buffers[i].size(), nb::cast<size_t>(planes[i][1]),
                        nb::cast<size_t>(planes[i][2])};
  }
  preheat_image_options options = {};
  options.rotation = nb::cast<int32_t>(given["rotation"]);
  options.mirror = nb::cast<int32_t>(given["mirror"]);
  options.fit = static_cast<preheat_fit>(nb::cast<int>(given["fit"]));
  options.layout = static_cast<preheat_image_layout>(nb::cast<int>(given["layout"]));
  options.bgr = nb::cast<int32_t>(given["bgr"]);
  for (size_t i = 0; i < 3; ++i) {
    options.mean[i] = nb::cast<float>(given["mean"][i]);
    options.std[i] = nb::cast<float>(given["std"][i]);
    options.padding[i] = nb::cast<uint8_t>(given["padding"][i]);
  }
  options.scale = nb::cast<float>(given["scale"]);
  options.zero_point = nb::cast<int32_t>(given["zero_point"]);
  const Inputs tensor(input);
  const preheat_transform t = WithoutGil([&] { return FillImage(native, tensor.values().at(0), options); });
  return nb::make_tuple(t.xx, t.xy, t.x0, t.yx, t.yy, t.y0);
}

nb::tuple BoxToFrame(float xx, float xy, float x0, float yx, float yy, float y0, const nb::tuple& given) {
  const preheat_transform transform = {xx, xy, x0, yx, yy, y0};
  float box[4];
  for (size_t i = 0; i < 4; ++i) box[i] = nb::cast<float>(given[i]);
  preheat_box_to_frame(&transform, box);
  return nb::make_tuple(box[0], box[1], box[2], box[3]);
}

}  // namespace

void DefineTasks(nb::module_& module) {
  DefineTokenizer(module);
  DefineGenerator(module);
  module.def("fill_image", Fill);
  module.def("box_to_frame", BoxToFrame);
}

}  // namespace preheat::python
