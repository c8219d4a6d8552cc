#include "data/tables/features.hpp"

#include <algorithm>
#include <cmath>
#include <set>
#include <unordered_map>

#include "base/files.hpp"
#include "base/ranges.hpp"
#include "base/text.hpp"
#include "config/encoding.hpp"
#include "data/formats/csv.hpp"
#include "data/limits.hpp"
#include "data/words.hpp"

namespace dxrun {
namespace {

constexpr Range kFloatRange{-3e38, 3e38};
constexpr Range kScales{1e-30, 3e38};

// One text or a list of them.
std::vector<std::string> read_patterns(Options& options, const std::string& key) {
  const auto* given = options.raw(key);
  if (given != nullptr && given->as<std::string>() != nullptr) return {*given->as<std::string>()};
  return options.texts(key, {}, "names, in which * and ? stand for anything");
}

class Chooser {
 public:
  explicit Chooser(const FeatureTable& table) : table_{table} {}

  // The features that a rule is for.
  std::vector<std::size_t> choose(Options& rule) {
    std::vector<std::size_t> chosen;
    if (rule.given("match")) {
      for (const auto& pattern : read_patterns(rule, "match")) {
        if (add_matches(pattern, chosen)) continue;
        rule.reject("match", "no feature fits {}; {}", shown(pattern),
                    suggest_among(pattern, table_.names));
      }
    } else {
      chosen = indices_below(table_.names.size());
    }
    if (!rule.given("where")) return chosen;
    const bool any = !chosen.empty();
    auto& where = rule.table("where");
    for (const auto& column : where.keys()) narrow(where, column, chosen);
    if (any && chosen.empty()) rule.reject("where", "leaves no feature for this rule");
    return chosen;
  }

 private:
  bool add_matches(const std::string& pattern, std::vector<std::size_t>& chosen) {
    const auto before = chosen.size();
    // A domain may have a rule for each of thousands of features.
    for (auto i = by_name_.size(); i < table_.names.size(); ++i)
      by_name_.emplace(fold(table_.names[i]), i);
    const auto folded = fold(pattern);
    const auto [first, end] = by_name_.equal_range(folded);
    const bool exact = std::any_of(
        first, end, [&](const auto& one) { return table_.names[one.second] == pattern; });
    // A feature's own name is never a pattern.
    if (exact || pattern.find_first_of("*?") == std::string::npos) {
      for (auto one = first; one != end; ++one) {
        if (!exact || table_.names[one->second] == pattern) chosen.push_back(one->second);
      }
    } else {
      for (std::size_t i = 0; i < table_.names.size(); ++i) {
        if (matches(folded, fold(table_.names[i]))) chosen.push_back(i);
      }
    }
    return chosen.size() > before;
  }

  void narrow(Options& where, const std::string& column, std::vector<std::size_t>& chosen) const {
    auto patterns = read_patterns(where, column);
    const auto facts = table_.facts.find(fold(column));
    if (facts == table_.facts.end()) {
      const auto known = to_vector(table_.facts, [](const auto& named) { return named.first; });
      where.reject(column,
                   known.empty()
                       ? "needs input.features to name a CSV file with that column"
                       : "is no column of the features file; " + suggest_among(column, known));
      return;
    }
    for (auto& pattern : patterns) {
      pattern = fold(pattern);
      if (std::ranges::none_of(facts->second,
                               [&](const auto& cell) { return matches(pattern, cell); })) {
        where.reject(column, "no feature has {} there", shown(pattern));
      }
    }
    std::erase_if(chosen, [&](std::size_t i) { return !matches_any(patterns, facts->second[i]); });
  }

  const FeatureTable& table_;
  std::unordered_multimap<std::string, std::size_t> by_name_;
};

void make_binary(Feature& feature) {
  feature.low = 0;
  feature.high = 1;
  feature.integer = true;
}

void apply_rule(Options& rule, const std::vector<std::size_t>& chosen, int number,
                std::vector<Feature>& features) {
  const auto set = [&](auto Feature::* member, auto value) {
    for (const auto i : chosen) features[i].*member = value;
  };
  const auto set_number = [&](float Feature::* member, const char* key, double fallback,
                              Range range, const char* help) {
    if (rule.given(key)) set(member, static_cast<float>(rule.number(key, fallback, range, help)));
  };
  if (rule.given("binary")) {
    if (!rule.flag("binary", true, "only 0 and 1"))
      rule.reject("binary", "can only be true; to lift it, set low, high and integer");
    for (const auto i : chosen) make_binary(features[i]);
  }
  if (rule.given("one_hot")) {
    if (!rule.flag("one_hot", true, "exactly one of these columns is 1, and the others are 0"))
      rule.reject("one_hot", "can only be true");
    if (std::set(chosen.begin(), chosen.end()).size() == 1)
      rule.reject("one_hot", "needs two or more columns");
    for (const auto i : chosen) {
      if (features[i].one_hot >= 0 && features[i].one_hot != number)
        rule.reject("one_hot", "takes a column that is in an earlier group");
      make_binary(features[i]);
      features[i].one_hot = number;
    }
    if (rule.given("optional"))
      set(&Feature::optional, rule.flag("optional", false, "a row may have none of them"));
  } else if (rule.raw("optional") != nullptr) {
    rule.reject("optional", "needs one_hot = true in the same rule");
  }
  set_number(&Feature::low, "low", kFloatRange.low, kFloatRange, "the least value");
  set_number(&Feature::high, "high", kFloatRange.high, kFloatRange, "the greatest value");
  if (rule.given("integer"))
    set(&Feature::integer, rule.flag("integer", false, "only whole numbers"));
  if (rule.given("change")) {
    const auto change =
        rule.choice("change", "free", {"free", "increase", "frozen"}, "how a search may move it");
    set(&Feature::change, change == "free"       ? Feature::Change::kFree
                          : change == "increase" ? Feature::Change::kIncrease
                                                 : Feature::Change::kFrozen);
  }
  set_number(&Feature::scale, "scale", 1, kScales, "what a step of 1 adds");
}

void apply_to_columns(Options& rule, const std::vector<std::size_t>& chosen, bool of_table,
                      std::map<std::size_t, ColumnRules>& columns) {
  const auto set = [&](auto ColumnRules::* member, const char* key, const char* help) {
    if (!rule.given(key)) return;
    const bool value = rule.flag(key, false, help);
    if (!of_table) rule.reject(key, "is for CSV tables and arrays of rows");
    for (const auto i : chosen) columns[i].*member = value;
  };
  set(&ColumnRules::text, "text", "the cells are texts, and only those that occur are taken");
  set(&ColumnRules::codes, "codes", "only the numbers that occur");
  set(&ColumnRules::exact, "exact", "keep the digits that a 32-bit float loses");
  for (const auto& [member, key] :
       {std::pair{&ColumnRules::low, "low"}, {&ColumnRules::high, "high"}}) {
    const auto given = rule.preferred(key);
    if (!given || !of_table) continue;
    for (const auto i : chosen) columns[i].*member = given->as_number();
  }
}

std::vector<Cell> zero_and_one(std::size_t /*feature*/, bool /*as_text*/) {
  return {std::int64_t{0}, std::int64_t{1}};
}

void fit_to_columns(Options& input, std::span<const ColumnReader> splits,
                    std::map<std::size_t, ColumnRules>& columns, std::vector<Feature>& features) {
  for (std::size_t i = 0; i < features.size(); ++i) {
    auto& feature = features[i];
    const auto& rules = columns[i];
    if (feature.one_hot >= 0 && (rules.codes == true || rules.text == true))
      input.reject("rules", "make {} both one-hot and text or codes", shown(feature.name));
    input.problems().attempt([&] { fit_to_column(feature, i, rules, splits); });
    if (feature.is_text() &&
        (rules.low || rules.high || feature.change == Feature::Change::kIncrease))
      input.reject("rules", "give {} a bound or a direction, but its texts have no order",
                   shown(feature.name));
  }
}

// A move to another category changes two columns, so no rule may hold for only one of them.
void require_uniform_groups(Options& input, const std::vector<Feature>& features) {
  std::map<int, const Feature*> firsts;
  for (const auto& feature : features) {
    if (feature.one_hot < 0) continue;
    const auto& first = *firsts.try_emplace(feature.one_hot, &feature).first->second;
    if (feature.low == 0 && feature.high == 1 && feature.integer && feature.scale == first.scale &&
        feature.change == first.change && feature.change != Feature::Change::kIncrease)
      continue;
    return input.reject("rules",
                        "do not fit the one-hot column {}. Its group must be binary, with one "
                        "scale, and all free or all frozen",
                        shown(feature.name));
  }
}

}  // namespace

FeatureTable read_features_file(const fs::path& path, const std::vector<std::string>& left_out) {
  FeatureTable table;
  auto bytes = read_maybe_gzipped(path, kMostTextBytes);
  const auto name = lower_case(path.filename().string());
  if (name.ends_with(".txt") || name.ends_with(".txt.gz")) {
    table.names = lines_of(std::move(bytes), path);
    std::erase_if(table.names,
                  [&](const auto& line) { return line.empty() || matches_any(left_out, line); });
  } else {
    const Csv csv{std::move(bytes), path, {.header = false}};
    auto columns = csv.columns();
    std::optional<std::size_t> named;
    for (auto i = columns.size(); i-- > 0;) {
      if (fold(csv.cell(0, i)) == "name" || fold(csv.cell(0, i)) == "feature") named = i;
    }
    for (std::size_t i = 0; named && i < columns.size(); ++i) columns[i] = fold(csv.cell(0, i));
    for (std::size_t row = named ? 1 : 0; row < csv.rows(); ++row) {
      const std::string feature{csv.cell(row, named.value_or(0))};
      if (feature.empty())
        throw InputError{csv.describe(row, named.value_or(0)) + ": a feature needs a name"};
      if (matches_any(left_out, feature)) continue;
      table.names.push_back(feature);
      for (std::size_t i = 0; i < columns.size(); ++i) {
        auto& cells = table.facts[columns[i]];
        if (cells.size() < table.names.size()) cells.push_back(fold(csv.cell(row, i)));
      }
    }
  }
  if (table.names.empty() || table.names.size() > kMostFeatures) {
    throw InputError{"{} names {} features, not 1 to {}", path.string(), table.names.size(),
                     kMostFeatures};
  }
  return table;
}

std::optional<std::size_t> find_feature(const std::vector<Feature>& features,
                                        const std::string& name) {
  auto found = std::ranges::find(features, name, &Feature::name);
  if (found == features.end())  // a CSV file's header is composed as it is read
    found = std::ranges::find(features, compose_accents(name), &Feature::name);
  if (found == features.end()) return std::nullopt;
  return found - features.begin();
}

std::vector<Feature> apply_rules(Options& input, FeatureTable table) {
  std::vector<Feature> features(table.names.size());
  if (table.binary) std::ranges::for_each(features, make_binary);
  std::map<std::size_t, ColumnRules> columns;
  if (input.given("rules")) {
    Chooser chooser{table};
    for (int groups = 0; auto* rule : input.tables("rules")) {
      const auto chosen = chooser.choose(*rule);
      apply_rule(*rule, chosen, groups, features);
      apply_to_columns(*rule, chosen, table.splits != nullptr, columns);
      groups += rule->has("one_hot") ? 1 : 0;
    }
  }
  bool reported = false;
  for (std::size_t i = 0; i < features.size(); ++i) {
    auto& feature = features[i];
    feature.name = std::move(table.names[i]);
    if (feature.integer) {
      feature.low = std::ceil(feature.low) + 0.0F;
      feature.high = std::floor(feature.high);
    }
    if (feature.low <= feature.high) continue;
    if (!reported)
      input.reject("rules", "leave no value for {}, whose low is above its high",
                   shown(feature.name));
    reported = true;
    feature = {feature.name};
  }
  require_uniform_groups(input, features);
  for (const auto& name : table.protected_names) {
    const auto i = find_feature(features, name);
    if (!i) continue;
    columns[*i].is_protected = true;
    // A list has a feature or lacks it, whatever bounds a rule has given that.
    if (table.binary)
      fit_to_column(features[*i], *i, columns[*i], std::array{ColumnReader{zero_and_one}});
  }
  if (table.splits) fit_to_columns(input, table.splits(features), columns, features);
  return features;
}

}  // namespace dxrun
