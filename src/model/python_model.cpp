#include "model/python_model.hpp"

#include <cmath>

#include "base/ranges.hpp"
#include "base/sha256.hpp"
#include "config/python_class.hpp"
#include "config/toml.hpp"

namespace dxrun {
namespace {

class PythonSession final : public onnx::Session {
 public:
  explicit PythonSession(PythonModel model) : model_{std::move(model)} {}

  onnx::Reply run(std::span<const onnx::Argument> arguments,
                  const onnx::Request& request) override {
    PackedRows row;
    for (const auto& argument : arguments) {
      row.values += view_of<float>(argument.values);
      for (const auto& cell : argument.cells) row.add(cell);
    }
    return {from_bytes<float>(model_.object->call(
        "run", {model_.outputs.at(request.output), row.values, row.numbers, row.texts}))};
  }

 private:
  PythonModel model_;
};

Dims dims_in(Options& table) { return table.integers("dims", {}, kNonNegative, ""); }

// As an encoder of categories, so that the model gets only those that it knows, as it spells them.
void add_categories(Options& port, const std::string& name, onnx::Document& document) {
  const auto codes = to_vector(port.numbers("codes", {}, kAnyNumber, ""),
                               [](double code) { return static_cast<float>(code); });
  onnx::Attribute known{.texts = port.texts("texts", {}, "")};
  if (!codes.empty())
    known.numbers = {
        onnx::Type::kFloat, {std::ssize(codes)}, std::make_shared<const std::vector<float>>(codes)};
  if (codes.empty() && known.texts.empty()) return;
  document.operators.push_back(
      {"ai.onnx.ml.LabelEncoder", "", {name}, {name + "%code"}, {{"keys_", std::move(known)}}});
}

}  // namespace

std::unique_ptr<onnx::Session> PythonModel::open() const {
  return std::make_unique<PythonSession>(*this);
}

onnx::File read_python_model(const fs::path& path) {
  onnx::File file{.sha256 = sha256_of(read_file(path))};
  require_consent_to_run(path);
  PythonModel model{PythonObject::worker().make("model", {path.string(), file.sha256})};
  Problems problems;
  Options told{parse_toml(model.object->call("describe"), path), "", problems};
  auto& document = file.document;
  for (auto* port : told.tables("inputs")) {
    const auto type = static_cast<onnx::Type>(port->integer("type", {}, kNonNegative, ""));
    document.inputs.push_back({port->text("name", {}, ""), type, dims_in(*port)});
    add_categories(*port, document.inputs.back().name, document);
  }
  for (auto* port : told.tables("outputs")) {
    const auto& name = model.outputs.emplace_back(port->text("name", {}, ""));
    model.last_layers.push_back(port->text("layer", "", ""));
    document.outputs.push_back({name, onnx::Type::kFloat, dims_in(*port)});
    document.operators.push_back({port->text("ending", "Python", ""),
                                  "",
                                  to_vector(document.inputs, &onnx::Port::name),
                                  {name}});
  }
  for (auto* layer : told.tables("layers")) {
    model.layers.push_back({layer->text("name", {}, ""), dims_in(*layer),
                            static_cast<int>(layer->integer("channel_axis", 1, kNonNegative, "")),
                            layer->text("origin", "", ""), layer->flag("rectifies", false, "")});
  }
  document.classes = told.texts("classes", {}, "");
  model.reason = told.text("reason", {}, "");
  model.has_gradient = told.flag("has_gradient", false, "");
  problems.throw_if_any();
  document.python = std::make_shared<const PythonModel>(std::move(model));
  return file;
}

void PackedRows::add(const Cell& cell) {
  double number = NAN;
  if (const auto* text = std::get_if<std::string>(&cell)) {
    texts += fmt::format("{} {}{}", numbers.size() / sizeof(double), *text, '\0');
  } else if (const auto* whole = std::get_if<std::int64_t>(&cell)) {
    number = static_cast<double>(*whole);
  } else {
    number = std::get<double>(cell);
  }
  numbers += view_of<double>({&number, 1});
}

}  // namespace dxrun
