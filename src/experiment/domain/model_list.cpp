#include "experiment/domain/model_list.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "experiment/domain/output_kind.hpp"

namespace dxrun {
namespace {

std::string read_model_name(Options& table, const std::vector<std::string>& earlier) {
  auto name = table.text("name", fmt::format("model{}", earlier.size()), "the model's name");
  if (std::ranges::count(earlier, name) > 0) table.reject("name", "another model has that name");
  if (name.empty() || name.front() == '.' || name.find_first_of("/\n") != std::string::npos) {
    table.reject("name", "must be usable as a file name");
  }
  return name;
}

ModelCopy read_copy(Options& table, const std::vector<std::string>& earlier) {
  const auto source =
      std::ranges::find(earlier, table.choice("copy_of", {}, earlier, "an earlier model"));
  table.set_owner("a copy");
  return {
      "", source == earlier.end() ? 0 : static_cast<std::size_t>(source - earlier.begin()),
      table.choice("precision", {}, {"fp16", "bf16"}, "what weights and results are rounded to")};
}

}  // namespace

ModelList read_models(Options& domain, const InputSpace& space, const Catalogue& catalogue,
                      Splits& splits) {
  ModelList list;
  auto& [models, copies, classes, stand_ins, open_questions] = list;
  const auto tables = domain.tables("models");
  if (tables.empty()) domain.reject("models", "is required; write [[models]] above each model");
  std::vector<std::string> names;
  std::map<std::size_t, ModelEntry> entries;
  for (auto* table : tables) {
    const auto index = names.size();
    const auto name = read_model_name(*table, names);
    if (index > 0 && table->has("copy_of")) {
      copies[index] = read_copy(*table, names);
      if (const auto source = entries.find(copies[index].source);
          source == entries.end() || !source->second.has_full_precision()) {
        table->reject("copy_of", "must name an earlier model of full precision");
      } else if (source->second.model.graph.is_opaque()) {
        table->reject("precision", kCannotRound);
      }
    } else {
      if (table->raw("copy_of") != nullptr) table->reject("copy_of", "must name an earlier model");
      entries.try_emplace(index, *table, name, space, catalogue);
    }
    names.push_back(name);
  }

  if (domain.has("stand_in")) {
    const auto named = [](const auto& one) { return one.second.weights().has_value(); };
    const auto found = [](const auto& one) {
      const auto& weights = one.second.weights();
      return weights && weights->found();
    };
    stand_ins = choose_stand_ins(
        domain.table("stand_in"), !splits.any_found(),
        std::ranges::any_of(entries, named) && std::ranges::none_of(entries, found));
  } else {
    domain.raw("stand_in");
  }
  splits.use(stand_ins);
  std::vector<ModelEntry*> sound;
  for (auto& [index, entry] : entries) {
    if (!stand_ins.replace_weights) {
      entry.read_weights();
    } else if (entry.weights() &&
               (fs::path{entry.weights()->name()}.is_absolute() ||
                tables[index]->where("weights").file != domain.where("stand_in").file)) {
      // The user's own file, and not the one that the stand-ins are for.
      tables[index]->reject("weights", "would not be used, because of " + stand_ins.note);
    }
    if (entry.sound()) sound.push_back(&entry);
  }
  std::optional<Dataset> inputs;
  decide_outputs(sound, space, [&] {
    // What is wrong with the split is reported when it is loaded.
    if (!inputs && !splits.names().empty())
      Problems{}.attempt([&] { inputs = splits.read(splits.held_out()); });
    return inputs ? &*inputs : nullptr;
  });
  models.resize(names.size());
  for (auto& [index, entry] : entries) {
    const auto own = entry.model.graph.output();
    const auto first = index == 0 ? own : models.front()->graph.output();
    if (entry.sound() && own.kind == OutputKind::kUnknown) {
      open_questions.push_back(tables[index]->prefix("output") + output_is_required(entry.model));
    } else if (entry.sound() && entries.at(0).sound() && own != first) {
      tables[index]->reject(
          own.kind != first.kind ? "output" : (entry.model.layers.empty() ? "file" : "layers"),
          own.kind != first.kind
              ? fmt::format("gives {}, and the first model {}", own.name(), first.name())
              : fmt::format("ends in another number of {} than the first model",
                            own.is_discrete() ? own.name() : "values"));
    }
    if (index == 0 && entry.sound() && own.has_classes()) classes = static_cast<int>(own.size);
    models[index] = std::make_shared<const Model>(std::move(entry.model));
  }
  for (auto& [index, copy] : copies) copy.name = names[index];
  make_copies(copies, models);
  return list;
}

void make_copies(const ModelCopies& copies, Models& models) {
  for (const auto& [index, copy] : copies) {
    models[index] = std::make_shared<const Model>(
        reduced_copy(*models[copy.source], copy.name, copy.precision));
  }
}

}  // namespace dxrun
