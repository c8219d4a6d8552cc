#include "experiment/published.hpp"

#include <algorithm>
#include <set>

#include <fmt/format.h>

#include "base/text.hpp"
#include "config/toml.hpp"
#include "data/catalogue/catalogue.hpp"
#include "experiment/domain/domain.hpp"

namespace dxrun {
namespace {

const Value::Array& items_of(const Value* value) {
  static const Value::Array kNone;
  return value != nullptr && value->as<Value::Array>() != nullptr ? *value->as<Value::Array>()
                                                                  : kNone;
}

std::string text_of(const Value* value) { return value != nullptr ? to_text(to_cell(*value)) : ""; }

double number_of(const Value* value) {
  return value != nullptr ? value->as_number().value_or(kNoValue) : kNoValue;
}

}  // namespace

Published::Published(Options& study, const Domain& domain) {
  const auto name = study.text("published", "none", "the table to compare with, as FILE.TABLE");
  if (name == "none") return;
  const auto parts = split(name, '.');
  const auto file = configs_folder() / "published" / (parts.front() + ".toml");
  if (parts.size() != 2 || !is_present(file)) {
    study.reject("published", "must be FILE.TABLE, for a file in " + file.parent_path().string());
    return;
  }
  const auto paper = read_toml(file);
  const auto* table = paper.find(parts.back());
  if (table == nullptr || table->find("title") == nullptr) {
    std::vector<std::string> known;
    for (const auto& [key, value] : paper.entries()) {
      if (value.find("title") != nullptr) known.push_back(parts.front() + "." + key);
    }
    study.reject("published", "is not known; " + suggest(name, known));
    return;
  }
  source_ = fmt::format("{} of {}", text_of(table->find("title")), text_of(paper.find("source")));
  const auto of_domain = [&](std::string_view key) {
    const auto* section = paper.find(key);
    return section != nullptr ? section->find(domain.name) : nullptr;
  };
  if (const auto* ours = table->find(domain.name)) {
    table_ = *ours;
    const auto* shared = of_domain("setup");
    Value setup = shared != nullptr ? *shared : Value{};
    if (const auto* own = ours->find("setup")) {
      for (const auto& [path, wanted] : own->entries()) setup.put(path, wanted);
    }
    table_.put("setup", setup);
  }

  const auto same = [](const Value& hash, const auto& model) {
    // An export's bytes follow its exporter, so one that `dxrun fetch` makes is known by its place.
    return text_of(&hash) == model->sha256 ||
           (text_of(&hash) == model->file && Catalogue{}.is_own_export(model->file));
  };
  if (domain.models.empty()) return;
  if (!domain.stand_ins.note.empty()) {
    domain_departure_ = "stand-ins were used";
  } else if (const auto* theirs = of_domain("trained")) {
    // No weights were released, so the architecture and the recipe must be theirs.
    if (domain.models.size() > 1 || !domain.models.front()->file.empty() ||
        !same_value(*theirs, training_facts(domain)))
      domain_departure_ = "the model is not trained by the authors' recipe";
  } else if (!std::ranges::equal(items_of(of_domain("weights")), domain.models, same)) {
    domain_departure_ = "the models are not the authors'";
  }
  has_like_models_ =
      !domain_departure_.empty() && domain.stand_ins.note.empty() && !table_.entries().empty();
}

std::string Published::content() const {
  return source_ + domain_departure_ + to_inline_toml(table_);
}

std::vector<std::string> Published::departures(const Arm& arm) const {
  if (!domain_departure_.empty()) return {domain_departure_};
  return departing_settings(arm);
}

std::vector<std::string> Published::departing_settings(const Arm& arm) const {
  std::vector<std::string> found;
  const auto* setup = table_.find("setup");
  if (setup == nullptr) return found;
  const bool uses_profile =
      (arm.method.guide && arm.method.guide->profiled) ||
      std::ranges::any_of(arm.measures, [](const Measure& one) { return one.setup->profiled; });
  for (const auto& [path, wanted] : setup->entries()) {
    const auto* ours = arm.settings.find_path(path);
    if (ours == nullptr || (path_within(path, "profile") && !uses_profile)) continue;
    const auto same = [&](const Value& reading) { return same_value(*ours, reading); };
    const auto* in_mode = wanted.find(arm.setting("generator.mode"));
    const bool by_mode = wanted.find("sound") != nullptr;
    if (same(wanted) || text_of(&wanted) == "varies" ||
        (by_mode && (in_mode == nullptr || same(*in_mode))) ||
        std::ranges::any_of(items_of(wanted.find("any")), same)) {
      continue;
    }
    found.push_back(fmt::format("{} is {}", path, to_inline_toml(*ours)));
  }
  return found;
}

std::vector<std::string> Published::notes(std::span<const Arm> arms) const {
  if (source_.empty()) return {};
  if (table_.entries().empty()) return {source_ + " has nothing on this domain."};
  std::vector<std::string> lines{"Published: " + source_ + "."};
  std::set<std::string> reasons;
  for (const auto& arm : arms) {
    for (auto& reason : departures(arm)) reasons.insert(std::move(reason));
    if (!has_like_models_) continue;
    for (auto& reason : departing_settings(arm)) reasons.insert(std::move(reason));
  }
  if (!reasons.empty())
    lines.push_back("Not comparable where " + join({reasons.begin(), reasons.end()}, "; ") + ".");
  if (std::ranges::any_of(
          arms, [&](const Arm& arm) { return is_our_method(arm) && departures(arm).empty(); }))
    lines.emplace_back("Not scored: the mode sound is dxrun's own method, and not the paper's.");
  if (const auto* remark = table_.find("remark")) lines.push_back(text_of(remark));
  return lines;
}

const Value* Published::find(const Arm& arm, const std::string& quantity, const Row& keys) const {
  const auto applies = [&](const Entry& condition) {
    if (condition.key == "value" || condition.key == "percent") return true;
    if (condition.key == "quantity") return text_of(&condition.value) == quantity;
    const auto key = std::ranges::find(keys, condition.key, &Field::name);
    return text_of(&condition.value) ==
           (key != keys.end() ? to_text(key->value) : arm.setting(condition.key));
  };
  for (const auto& entry : items_of(table_.find("values"))) {
    if (std::ranges::all_of(entry.entries(), applies)) return &entry;
  }
  return nullptr;
}

std::optional<double> Published::value(const Arm& arm, const std::string& quantity,
                                       const Row& keys) const {
  const auto* entry = find(arm, quantity, keys);
  if (entry == nullptr) return std::nullopt;
  const auto* given = entry->find(entry->find("percent") != nullptr ? "percent" : "value");
  const auto& runs = items_of(given);
  double sum = 0;
  for (const auto& run : runs) sum += number_of(&run);
  return runs.empty() ? number_of(given) : ratio(sum, runs.size());
}

Row Published::subject(const Arm& arm, const std::string& quantity) const {
  Row settings;
  if (const auto* entry = find(arm, quantity, {})) {
    for (const auto& [key, value] : entry->entries()) {
      if (key != "quantity" && key != "value" && key != "percent")
        settings.emplace_back(key, to_cell(value));
    }
  }
  return settings;
}

bool Published::is_percentage(const Arm& arm, const std::string& quantity, const Row& keys) const {
  const auto* entry = find(arm, quantity, keys);
  return entry != nullptr && entry->find("percent") != nullptr;
}

}  // namespace dxrun
