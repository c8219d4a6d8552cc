#include "store/encodings.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <map>

#include "base/error.hpp"

namespace dxrun {
namespace {

// By Feature::Kind.
constexpr std::array kFeatureKinds{"number", "code", "text"};

Cell number_from(std::string_view text) {
  std::int64_t whole = 0;
  if (const auto [end, error] = std::from_chars(text.begin(), text.end(), whole);
      error == std::errc{} && end == text.end())
    return whole;
  double real = kNoValue;
  std::from_chars(text.begin(), text.end(), real);
  return real;
}

}  // namespace

Table encodings_table(std::span<const Feature> features) {
  Table table;
  for (std::size_t i = 0; i < features.size(); ++i) {
    const auto& feature = features[i];
    if (feature.is_plain() && !feature.optional) continue;
    table.add({{"feature", i},
               {"kind", kFeatureKinds.at(static_cast<int>(feature.kind))},
               {"origin", feature.origin},
               {"has_gaps", feature.has_gaps},
               {"needs_doubles", feature.needs_doubles},
               {"optional", feature.optional}});
  }
  return table;
}

Table levels_table(std::span<const Feature> features) {
  std::vector<std::int64_t> owners;
  std::vector<double> floats;
  std::vector<std::string> values;
  for (std::int64_t i = 0; i < std::ssize(features); ++i) {
    for (const auto& [held, value] : features[i].levels()) {
      owners.push_back(i);
      floats.push_back(held);
      values.push_back(to_text(value));
    }
  }
  return {.columns = {{"feature", std::move(owners)},
                      {"stored", std::move(floats)},
                      {"value", std::move(values)}}};
}

void restore_encodings(const Table& encodings, const Table& levels, std::span<Feature> features) {
  const auto damaged = [] { return InputError{"/encodings or /levels is damaged"}; };
  const auto index_in = [&](const Table& table, std::size_t row) {
    const auto index = static_cast<std::size_t>(table.integers("feature").at(row));
    if (index >= features.size()) throw damaged();
    return index;
  };
  for (std::size_t row = 0; row < encodings.rows(); ++row) {
    auto& feature = features[index_in(encodings, row)];
    const auto* kind = std::ranges::find(kFeatureKinds, encodings.texts("kind").at(row));
    if (kind == kFeatureKinds.end()) throw damaged();
    feature.kind = static_cast<Feature::Kind>(kind - kFeatureKinds.begin());
    feature.origin = encodings.number("origin", row);
    feature.has_gaps = encodings.number("has_gaps", row) != 0;
    feature.needs_doubles = encodings.number("needs_doubles", row) != 0;
    feature.optional = encodings.number("optional", row) != 0;
  }
  std::map<std::size_t, std::vector<Level>> lists;
  for (std::size_t row = 0; row < levels.rows(); ++row) {
    const auto index = index_in(levels, row);
    const auto& text = levels.texts("value").at(row);
    lists[index].push_back({static_cast<float>(levels.number("stored", row)),
                            features[index].is_text() ? Cell{text} : number_from(text)});
  }
  for (auto& [index, list] : lists)
    features[index].level_list = std::make_shared<const std::vector<Level>>(std::move(list));
  if (std::ranges::any_of(features, [](auto& one) { return one.is_category() && !one.level_list; }))
    throw damaged();
}

}  // namespace dxrun
