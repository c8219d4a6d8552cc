#include "model/onnx/table/columns.hpp"

#include <algorithm>
#include <cmath>

#include "base/ranges.hpp"
#include "base/text.hpp"
#include "config/encoding.hpp"
#include "data/formats/numbers.hpp"
#include "data/limits.hpp"
#include "data/words.hpp"
#include "model/onnx/ports.hpp"
#include "model/onnx/runner.hpp"

namespace dxrun::onnx {
namespace {

// For each tensor that holds columns as they came, their places among the file's columns.
using ColumnPlaces = std::map<std::string, std::vector<std::size_t>>;

std::vector<std::size_t> places_after(const Operator& next, const ColumnPlaces& places,
                                      const Document& document) {
  constexpr std::string_view kPassOn[] = {"Cast",    "Concat", "Flatten",           "Identity",
                                          "Reshape", "Where",  "ai.onnx.ml.Imputer"};
  std::vector<std::size_t> given;
  for (const auto& name : next.inputs) {
    if (places.contains(name)) {
      given.insert(given.end(), places.at(name).begin(), places.at(name).end());
    } else if (next.type == "Concat") {
      return {};
    }
  }
  if (contains(kPassOn, next.type)) return given;
  const bool picks = next.type == "Gather" || next.type == "ai.onnx.ml.ArrayFeatureExtractor";
  if (!picks || next.inputs.size() != 2 || !document.initializers.contains(next.inputs[1]))
    return {};
  const auto& indices = document.initializers.at(next.inputs[1]).integers;
  std::vector<std::size_t> picked;
  for (const auto index : indices ? *indices : Dims{}) {
    if (index < 0 || index >= std::ssize(given)) return {};
    picked.push_back(given[index]);
  }
  return picked;
}

void add_categories(const Operator& encoder, TakenColumn& column) {
  column.is_category = true;
  for (const auto& [name, attribute] : encoder.attributes) {
    if (name == "zeros" && attribute.numbers.at(0) == 0) column.fails_on_others = true;
    if (!name.starts_with("cats_") && !name.starts_with("keys_")) continue;
    const auto& numbers = attribute.numbers;
    if (column.type == Type::kText) {
      column.known.insert(column.known.end(), attribute.texts.begin(), attribute.texts.end());
    } else if (numbers.type != Type::kOther) {
      for (std::int64_t i = 0; i < numbers.size(); ++i)
        column.known.push_back(number_cell(numbers.at(i)));
    }
  }
}

// What is left of a text however a spreadsheet or an editor has saved it.
std::string plain_spelling(const std::string& text) {
  constexpr std::string_view kNoBreakSpace = "\u00A0";
  auto plain = compose_accents(trim(text));
  for (auto at = plain.find(kNoBreakSpace); at != std::string::npos;
       at = plain.find(kNoBreakSpace, at))
    plain.replace(at, kNoBreakSpace.size(), " ");
  return plain;
}

// A CSV file's cells lose the spaces around them, and a gap has many spellings. scikit-learn's
// exporter writes it as "nan", and its imputers of text mostly take an empty one.
Cell spelt_as_known(const Cell& cell, const std::map<std::string, std::string>& by_spelling) {
  const auto text = to_text(cell);
  for (const auto& spelling : {text, plain_spelling(text)}) {
    if (by_spelling.contains(spelling)) return by_spelling.at(spelling);
  }
  for (const auto* gap : {"nan", ""}) {
    if (is_missing(text) && by_spelling.contains(gap)) return by_spelling.at(gap);
  }
  return cell;
}

void respell(Feature& feature, const TakenColumn& column) {
  std::map<std::string, std::string> by_spelling;
  for (const auto& cell : column.known) {
    const auto text = to_text(cell);
    by_spelling[text] = text;
    by_spelling.try_emplace(std::string{trim(text)}, text);
    by_spelling.try_emplace(plain_spelling(text), text);
  }
  feature.level_list =
      std::make_shared<const std::vector<Level>>(to_vector(feature.levels(), [&](const Level& one) {
        return Level{one.held, spelt_as_known(one.value, by_spelling)};
      }));
  for (const auto& level : column.fails_on_others ? feature.levels() : std::span<const Level>{}) {
    const auto text = to_text(level.value);
    if (by_spelling.contains(text)) continue;
    throw InputError{"does not know the category {} in the column {}; {}", shown(text),
                     shown(feature.name), suggest_among(text, to_vector(column.known, to_text))};
  }
}

// Without one of these, a finite answer to NaN is an accident of some maximum or comparison.
bool can_tell_gaps(const Document& document) {
  return document.python || std::ranges::any_of(document.operators, [](const Operator& next) {
           return matches_any(
               {"IsNaN", "Where", "If", "*.Imputer", "*.LabelEncoder", "*.TreeEnsemble*"},
               next.type);
         });
}

InputError takes_no_gaps(const Feature& feature) {
  return InputError{
      "cannot take missing cells, and the column {} has some. Fill them in, or say in the split "
      "what they become, as in missing = 0",
      shown(feature.name)};
}

void require_same_kind(const Feature& feature, const TakenColumn& column) {
  if (column.type == Type::kText && !feature.is_text())
    throw InputError{"takes the column {} as text; give it the rule text = true",
                     shown(feature.name)};
  if (column.type != Type::kText && feature.is_text())
    throw InputError{
        "takes numbers, and the column {} holds text, such as {}. Write it as the numbers that the "
        "model takes or, if it is no feature, name it in label_column or ignore",
        shown(feature.name), shown(to_text(feature.levels().back().value))};
  const bool few = feature.integer && feature.high - feature.low <= 1;
  if (column.is_category && !feature.is_category() && !few &&
      feature.change != Feature::Change::kFrozen)
    throw InputError{"takes the column {} as a category; give it the rule codes = true",
                     shown(feature.name)};
}

}  // namespace

std::vector<TakenColumn> taken_columns(const Document& document) {
  const auto names = columns_of(document);
  const auto row = input_of(document);
  if (!is_flat(row.dims)) return {};
  std::vector<TakenColumn> columns;
  ColumnPlaces places;
  for (const auto& name : names) {
    const auto& port = document.inputs[columns.size()];
    places[port.name] = {columns.size()};
    columns.push_back(
        {name, port.type, std::ranges::any_of(document.operators, [&](const Operator& next) {
           return contains(next.inputs, port.name);
         })});
  }
  if (names.empty()) {
    const auto extents = std::span{row.dims}.subspan(row.dims.size() > 1 ? 1 : 0);
    if (std::cmp_greater(std::ranges::max(extents), kMostFeatures)) return {};
    columns.resize(std::ranges::max(extents), {"", row.type});
    places[row.name] = indices_below(columns.size());
  }
  for (const auto& next : document.operators) {
    if (next.inputs.empty() || next.outputs.empty()) continue;
    if (matches_any({"*.OneHotEncoder", "*.LabelEncoder", "*.CategoryMapper"}, next.type) &&
        places.contains(next.inputs.front())) {
      for (const auto i : places.at(next.inputs.front())) add_categories(next, columns[i]);
    } else if (auto after = places_after(next, places, document);
               !after.empty() && after.size() <= columns.size()) {
      places[next.outputs.front()] = std::move(after);
    }
  }
  return columns;
}

std::optional<TakenColumn> column_named(std::span<const TakenColumn> columns,
                                        const std::string& name) {
  if (columns.empty() || columns.front().name.empty()) return std::nullopt;
  auto found = std::ranges::find(columns, name, &TakenColumn::name);
  if (found == columns.end())
    found = std::ranges::find(columns, letters_and_digits(name),
                              [](const TakenColumn& one) { return letters_and_digits(one.name); });
  return found == columns.end() ? std::nullopt : std::optional{*found};
}

std::shared_ptr<const std::vector<Feature>> made_up_table(std::span<const TakenColumn> columns) {
  const auto lists = [](const TakenColumn& one) {
    return one.is_category || one.type == Type::kText;
  };
  if (std::ranges::none_of(columns, lists)) return nullptr;
  return std::make_shared<const std::vector<Feature>>(
      to_vector(columns, [&](const TakenColumn& column) {
        Feature feature{column.name};
        if (!lists(column)) return feature;
        feature.kind = column.type == Type::kText ? Feature::Kind::kText : Feature::Kind::kCode;
        const auto blank = feature.is_text() ? Cell{""} : Cell{0.0};
        feature.level_list = std::make_shared<const std::vector<Level>>(
            1, Level{0, column.known.empty() ? blank : column.known.front()});
        return feature;
      }));
}

std::string bind_table(const Document& document, const std::vector<Feature>& features,
                       bool is_standardised, Binding& binding) {
  auto columns = taken_columns(document);
  if (!binding.inputs.front().feature)  // its input may leave the width open
    columns.resize(features.size(), {"", binding.inputs.front().type});
  const auto is_its_float = [](const Feature& one) {
    return one.is_plain() ||
           (one.kind == Feature::Kind::kCode && !one.has_gaps && !one.needs_doubles);
  };
  if (std::ranges::all_of(features, is_its_float) &&
      std::ranges::none_of(columns, [](const TakenColumn& one) {
        return one.is_category || one.type == Type::kDouble || one.type == Type::kText;
      }))
    return "";
  std::string obstacle;
  auto own = features;
  const bool tells_gaps = can_tell_gaps(document);
  for (std::size_t i = 0; i < columns.size(); ++i) {
    const auto& column = columns[i];
    auto& feature =
        own.at(binding.inputs.front().feature ? binding.inputs[i].feature.value_or(0) : i);
    require_same_kind(feature, column);
    if (feature.is_text()) {
      respell(feature, column);
      obstacle = "it takes text";
    }
    if (!column.is_read) continue;
    if (feature.has_gaps) {
      if (!tells_gaps || !is_real(column.type)) throw takes_no_gaps(feature);
      obstacle = "it gets missing cells";
    }
    if (!feature.needs_doubles) continue;
    if (column.is_exact() && !is_standardised) {
      obstacle =
          fmt::format("it takes {} with more digits than a float holds", shown(feature.name));
    } else {
      warn_of_rounding(feature);
    }
  }
  // Narrow integers are fed as a tensor's are.
  if (const auto type = columns.front().type;
      !binding.inputs.front().feature && !is_real(type) && !is_wide(type) && type != Type::kText)
    return obstacle;
  binding.features = std::make_shared<const std::vector<Feature>>(std::move(own));
  binding.is_standardised = is_standardised;
  return obstacle;
}

void require_gaps_handled(const Binding& binding) {
  if (!binding.features || !contains(*binding.features, true, &Feature::has_gaps)) return;
  const auto& features = *binding.features;
  Runner runner{binding};
  const auto answers = [&](const std::vector<float>& row) {
    bool finite = false;
    Problems{}.attempt([&] {
      finite =
          std::ranges::all_of(runner.run(row).values, [](float x) { return std::isfinite(x); });
    });
    return finite;
  };
  auto row = to_vector(features, [](const Feature& one) {
    return one.is_category() ? one.nearest_level(0) : std::clamp(1.0F, one.low, one.high);
  });
  // A row that fails by itself says nothing about gaps.
  if (!answers(row)) return;
  for (std::size_t i = 0; i < row.size(); ++i) {
    if (!features[i].has_gaps) continue;
    row[i] = kGap;
    if (!answers(row)) throw takes_no_gaps(features[i]);
  }
}

void warn_of_rounding(const Feature& feature) {
  warn(fmt::format(
      "The column {} has more digits than the 32-bit floats that a model takes it in, so that "
      "model gets its values rounded. An export shows the exact ones.",
      shown(feature.name)));
}

}  // namespace dxrun::onnx
