#include <algorithm>

#include "config/toml.hpp"
#include "store/result_reader.hpp"

namespace dxrun {
namespace {

// Format 1 read layers that end in one unit as a value, and all others as classes.
Value output_of_layers(const Value& layers) {
  bool single = false;
  if (const auto* list = layers.as<Value::Array>()) {
    for (const auto& layer : *list) {
      if (const auto* units = layer.find("units")) single = same_value(*units, Value{1.0});
    }
  }
  return {std::string{single ? "value" : "logits"}};
}

template <class Number>
void add_if_absent(Table& table, const char* name, Number value, std::string_view before = "") {
  if (table.find(name) != nullptr) return;
  table.columns.insert(std::ranges::find(table.columns, before, &Column::name),
                       {name, std::vector(table.rows(), value)});
}

Value parse_cell(const std::string& toml) {
  return *parse_toml("cell = " + toml, "/models").find("cell");
}

// In a stored arm, a key may be a whole path.
void leave_deeptest_unbounded(Value& keys) {
  const auto is_deeptest = [](const Value* name) {
    return name != nullptr && same_value(*name, {std::string{"deeptest"}});
  };
  const Value none{std::string{"none"}};
  if (is_deeptest(keys.find("generator.name"))) keys.put("generator.beta", none);
  if (is_deeptest(keys.find_path("generator.name"))) keys.put_path("generator.beta", none);
}

}  // namespace

void upgrade_finding_rules(const ResultReader& old, Upgrade& upgrade) {
  if (std::ranges::count(old.table_paths(), "/trials") == 0) return;
  auto trials = old.table("/trials");
  if (trials.find("set_aside") != nullptr) return;
  for (const auto* count : {"set_aside", "blank"})
    add_if_absent(trials, count, std::int64_t{0}, "split");
  upgrade.tables["/trials"] = std::move(trials);

  auto experiment = parse_toml(old.experiment(), "/experiment");
  experiment.put("findings", toml_table({{"corrected", true}, {"blank", true}}));
  leave_deeptest_unbounded(experiment);
  if (auto* arms = experiment.find("arms");
      arms != nullptr && arms->as<Value::Array>() != nullptr) {
    for (auto& arm : std::get<Value::Array>(arms->data)) {
      if (arm.is_table()) leave_deeptest_unbounded(arm);
    }
  }
  upgrade.experiment = to_toml(experiment);
}

Upgrade upgrade_format_1(const ResultReader& old) {
  Upgrade upgrade;
  auto& tables = upgrade.tables;
  const auto paths = old.table_paths();
  const auto has = [&](const char* path) { return std::ranges::count(paths, path) > 0; };
  for (const auto* path : {"/twins", "/twin_outputs", "/mutations"}) {
    if (!has(path)) tables[path] = {};
  }
  if (has("/features"))
    add_if_absent(tables["/features"] = old.table("/features"), "one_hot", std::int64_t{-1});
  auto& trials = tables["/trials"] = old.table("/trials");
  add_if_absent(trials, "already_wrong", kNoValue, "non_finite");
  for (const auto* count : {"picks", "queued", "of_chosen_class"})
    add_if_absent(trials, count, std::int64_t{0}, "split");

  auto& models = tables["/models"] = old.table("/models");
  auto definitions = models.texts("definition");
  bool values = false;
  for (std::size_t row = 0; row < models.rows(); ++row) {
    auto keys = parse_cell(definitions[row]);
    if (const auto& layers = models.texts("layers")[row]; !layers.empty())
      keys.put("output", output_of_layers(parse_cell(layers)));
    const auto* output = keys.find("output");
    values = output != nullptr && same_value(*output, {std::string{"value"}});
    definitions[row] = to_inline_toml(keys);
  }
  std::ranges::find(models.columns, "definition", &Column::name)->values = definitions;
  upgrade.findings_attributes = {{"input_kind", has("/features") ? "table" : "image"},
                                 {"output_kind", values ? "values" : "classes"}};

  auto experiment = parse_toml(old.experiment(), "/experiment");
  for (int index = 0;; ++index) {
    const auto path = "domain.models." + std::to_string(index);
    const auto* model = experiment.find_path(path);
    if (model == nullptr) break;
    if (const auto* layers = model->find("layers"))
      experiment.put_path(path + ".output", output_of_layers(*layers));
  }
  upgrade.experiment = to_toml(experiment);
  return upgrade;
}

}  // namespace dxrun
