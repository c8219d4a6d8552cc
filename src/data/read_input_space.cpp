#include <algorithm>
#include <iterator>
#include <list>
#include <numeric>
#include <set>

#include <fmt/format.h>

#include "base/ranges.hpp"
#include "data/input_kind.hpp"
#include "data/labels/labels.hpp"
#include "data/limits.hpp"
#include "data/rows.hpp"
#include "data/source.hpp"
#include "data/tables/features.hpp"
#include "data/words.hpp"

namespace dxrun {
namespace {

constexpr double kLongestInput = 8192;

// A look at the domain's splits ahead of their Sources, which report the mistakes in their tables.
class SplitsAhead {
 public:
  SplitsAhead(Options& input, const Catalogue& catalogue, const InputFormat& format)
      : format_{format} {
    const auto* given = input.sibling("splits");
    Options tables{given != nullptr ? *given : Value{}, "splits", mistakes_};
    const auto each = to_vector(tables.keys(), [&](auto& name) { return &tables.table(name); });
    const auto is_named = [&](const char* key) {
      return !input.has("height") &&
             std::ranges::any_of(each, [&](const Options* split) { return split->has(key); });
    };
    if (is_named("table") || input.has("features")) kind_ = InputKind::kTable;
    if (is_named("tensors")) kind_ = InputKind::kTensor;
    if (is_named("texts")) kind_ = InputKind::kText;
    kind_ = read_input_kind(input).value_or(kind_);
    for (auto* split : each) splits_.push_back({SplitFiles{*split, kind_, catalogue}});
    tables.finish();
  }

  InputKind kind() const { return kind_; }

  // Throws an InputError.
  const Rows& first() {
    mistakes_.throw_if_any();
    if (splits_.empty())
      throw InputError{"the {} come from the splits, as in [splits.test], and there are none",
                       traits_of(kind_).channels};
    return open(splits_.front());
  }

  // The columns that are no features in some split.
  std::vector<std::string> other_columns() const {
    std::vector<std::string> names;
    for (const auto& [files, rows] : splits_) {
      names.insert(names.end(), files.ignore.begin(), files.ignore.end());
      if (files.label_column) names.push_back(*files.label_column);
      if (files.name_column) names.push_back(*files.name_column);
    }
    return names;
  }

  bool has_feature_lists() const {
    return std::ranges::any_of(splits_, [](const Split& split) {
      std::error_code ignored;
      const auto path = split.files.data.path();
      return fs::is_directory(path, ignored) ||
             matches_any({"*.tar", "*.tar.gz", "*.tgz"}, fold(path.string()));
    });
  }

  // Those of the first split or, for feature lists, all that any split has.
  FeatureTable features(InputFormat::Names& origin) {
    const auto& rows = first();
    origin = rows.features_named ? InputFormat::Names::kData : InputFormat::Names::kNowhere;
    FeatureTable table{rows.features(), {}, rows.kind == Rows::Kind::kFeatureLists};
    for (auto split = std::next(splits_.begin()); table.binary && split != splits_.end(); ++split) {
      if (open(*split).kind != Rows::Kind::kFeatureLists || split->files.drop_unknown) continue;
      std::vector<std::string> all;
      std::ranges::set_union(table.names, open(*split).features(), std::back_inserter(all));
      table.names = std::move(all);
    }
    return table;
  }

  // A split that cannot be opened is left out. It is refused once it is needed.
  std::vector<ColumnReader> columns(const std::vector<Feature>& features) {
    std::vector<ColumnReader> readers;
    for (auto& split : splits_) {
      Problems{}.attempt([&] {
        if (!split.files.data.found()) return;
        if (const auto& rows = open(split); rows.columns) readers.push_back(rows.columns(features));
      });
    }
    return readers;
  }

  // As with the columns, a split that cannot be opened is left out.
  std::size_t longest_text() {
    std::size_t longest = 0;
    for (auto& split : splits_) {
      Problems{}.attempt([&] {
        if (split.files.data.found()) longest = std::max(longest, open(split).longest_text);
      });
    }
    return longest;
  }

  // Failing leaves `problems`, which matter only to a split whose labels are text.
  std::vector<std::string> classes(std::vector<std::string>& problems) {
    std::vector<std::string> names;
    Problems found;
    std::vector<Labels> all;
    for (auto& split : splits_) {
      found.attempt(
          [&] {
            if (may_have_text(split.files)) all.push_back(open(split).labels);
          },
          "the order of the classes depends on every split, unless [input] lists classes: ");
    }
    if (found.empty()) found.attempt([&] { names = sorted_classes(all); });
    problems = found.list();
    return names;
  }

 private:
  struct Split {
    SplitFiles files;
    std::optional<Rows> rows;
  };

  // Spares reading the inputs where their labels are plainly numbers.
  static bool may_have_text(const SplitFiles& files) {
    if (!files.batches.empty()) return false;
    if (!files.labels)
      return files.label_column ||
             (files.class_folders && files.kind != InputKind::kText &&
              !matches_any({"*.npy", "*.csv", "*.csv.gz"}, fold(files.data.name())));
    if (!files.labels->found() || !files.label_names.empty()) return true;
    auto bytes = read_maybe_gzipped(files.labels->path(), kMostTextBytes);
    return !is_array(bytes) || parse_array(std::move(bytes), files.labels->path()).holds_text();
  }

  const Rows& open(Split& split) {
    if (!split.rows) split.rows = open_rows(split.files, format_);
    return *split.rows;
  }

  const InputFormat& format_;
  Problems mistakes_;
  InputKind kind_ = InputKind::kImage;
  std::list<Split> splits_;
};

Fit read_fit(Options& input, Shape target) {
  Fit fit{target};
  if (input.given("resize")) {
    const auto side = input.integer_or("stretch", "resize", {}, {1, kLongestInput},
                                       "the length of the shorter side");
    fit.stretch = !side;
    fit.shorter_side = static_cast<int>(side.value_or(0));
    const auto filter =
        input.choice("filter", "bilinear", {"nearest", "bilinear", "bicubic"}, "how to resize");
    fit.filter = filter == "nearest"    ? Filter::kNearest
                 : filter == "bilinear" ? Filter::kBilinear
                                        : Filter::kBicubic;
  } else if (input.raw("filter") != nullptr) {
    input.reject("filter", "has no effect without resize");
  }
  if (fit.shorter_side > 0 || input.given("crop")) {
    fit.crop =
        input.choice("crop", "centre", {"centre", "center", "none"}, "what is kept") != "none";
    if (fit.crop && fit.stretch)
      input.reject("crop", "has no effect, since resize = \"stretch\" leaves nothing over");
  }
  if (fit.shorter_side > 0 && fit.shorter_side < std::min(target.height, target.width)) {
    input.reject("resize", "is too short for an input of {}x{}", target.height, target.width);
  }
  return fit;
}

InputSpace read_images(Options& input, InputFormat& format) {
  const auto extent = [&](const std::string& key, std::optional<std::int64_t> fallback,
                          double most) {
    return static_cast<int>(input.integer(key, fallback, {1, most}, "the images' " + key));
  };
  InputSpace space;
  space.shape.height = extent("height", {}, kLongestInput);
  space.shape.width = extent("width", {}, kLongestInput);
  space.shape.channels = extent("channels", 1, 4);
  space.unit = static_cast<float>(input.number("unit", InputSpace::kHigh, kPositive,
                                               "the grey level that the models see as 1"));
  format.fit = read_fit(input, space.shape);
  return space;
}

// Returns whether `key` names a file, which `read` is then given.
template <class Read>
bool read_if_file(Options& input, const std::string& key, const Catalogue& catalogue, Read read) {
  const auto* given = input.raw(key);
  if (given == nullptr || given->as<std::string>() == nullptr) return false;
  DataFile{input, key, "a file of names", catalogue}.attempt(input.problems(), read);
  return true;
}

FeatureTable read_features(Options& input, const Catalogue& catalogue, SplitsAhead& splits,
                           InputFormat& format) {
  FeatureTable table;
  const auto* given = input.raw("features");
  if (given == nullptr || given->as<std::int64_t>() != nullptr) {
    if (!input.problems().attempt([&] { table = splits.features(format.names); }) ||
        given == nullptr)
      return table;
    if (static_cast<std::int64_t>(table.names.size()) != *given->as<std::int64_t>()) {
      input.reject("features",
                   "the data has {} features, from {} to {}; name its "
                   "other columns in label_column or ignore",
                   table.names.size(), shown(table.names.front()), shown(table.names.back()));
    }
    return table;
  }
  format.names = InputFormat::Names::kInputTable;
  if (!read_if_file(input, "features", catalogue, [&](const fs::path& path) {
        table = read_features_file(path, splits.other_columns());
      })) {
    table.names = input.texts("features", {}, "their names");
    if (table.names.empty()) input.reject("features", "must be a count, a list of names or a file");
  }
  std::set<std::string_view> seen;
  const auto twice = std::ranges::find_if(
      table.names, [&](const auto& name) { return !seen.insert(name).second; });
  if (twice != table.names.end())
    input.reject("features", "names {} twice; keep one", shown(*twice));
  table.binary = splits.has_feature_lists();
  return table;
}

InputSpace read_table(Options& input, const Catalogue& catalogue, SplitsAhead& splits,
                      InputFormat& format, const std::vector<std::string>& protected_names) {
  auto table = read_features(input, catalogue, splits, format);
  // With no width, all that is said of the models would mislead.
  if (table.names.empty()) throw InputError{input.problems().list()};
  if (!table.binary)
    table.splits = [&](const std::vector<Feature>& features) { return splits.columns(features); };
  table.protected_names = protected_names;
  return InputSpace::table(apply_rules(input, std::move(table)));
}

InputSpace read_tensors(Options& input, SplitsAhead& splits) {
  const auto stated = input.given("shape")
                          ? input.integers("shape", {}, kAtLeastOne, "the extents of one input")
                          : std::vector<std::int64_t>{};
  Axes axes{{stated.begin(), stated.end()}};
  if (stated.empty()) axes.extents = splits.first().extents;
  if (axes.extents.empty() || std::accumulate(axes.extents.begin(), axes.extents.end(), 1.0,
                                              std::multiplies{}) > kMostFeatures)
    throw InputError{"{}a tensor needs one or more axes, and at most {} values",
                     input.prefix("shape"), kMostFeatures};
  if (input.given("channel_axis")) {
    axes.channel_axis = static_cast<int>(
        input.integer("channel_axis", 0, {0, static_cast<double>(axes.extents.size()) - 1},
                      "the axis whose places have rules of their own"));
  }
  FeatureTable channels;
  while (channels.names.size() < axes.channels())
    channels.names.push_back(fmt::format("channel{}", channels.names.size() + 1));
  if (input.given("features")) {
    auto names = input.texts("features", {}, "the channels' names");
    if (std::set(names.begin(), names.end()).size() == names.size() &&
        names.size() == axes.channels()) {
      channels.names = std::move(names);
    } else {
      input.reject("features", "must name each of the {} places along channel_axis, once",
                   axes.channels());
    }
  }
  const auto rules = apply_rules(input, std::move(channels));
  if (std::ranges::max(rules, {}, &Feature::one_hot).one_hot >= 0)
    throw InputError{input.prefix("rules") + "one_hot is for tables"};
  return InputSpace::tensor(std::move(axes), rules);
}

// Edits make a text longer, and another tool's texts may be longer than any seed.
InputSpace read_texts(SplitsAhead& splits) {
  constexpr std::size_t kLeastRoom = 4096;
  return InputSpace::texts(std::max(kLeastRoom, splits.longest_text() * 3 / 2));
}

std::vector<std::string> read_classes(Options& input, const Catalogue& catalogue) {
  std::vector<std::string> names;
  if (!read_if_file(input, "classes", catalogue,
                    [&](const fs::path& path) { names = read_class_names(path); })) {
    names = input.texts("classes", {}, "their names, in the order of the models' outputs");
    if (names.empty()) input.reject("classes", "must be a list of names or a file");
  }
  return names;
}

}  // namespace

InputSpace read_input_space(Options& input, const Catalogue& catalogue,
                            const std::vector<std::string>& protected_names) {
  const auto format = std::make_shared<InputFormat>();
  SplitsAhead splits{input, catalogue, *format};
  InputSpace space;
  switch (splits.kind()) {
    case InputKind::kImage:
      space = read_images(input, *format);
      break;
    case InputKind::kTable:
      space = read_table(input, catalogue, splits, *format, protected_names);
      break;
    case InputKind::kTensor:
      space = read_tensors(input, splits);
      break;
    case InputKind::kText:
      space = read_texts(splits);
  }
  format->regression =
      input.given("regression") && input.flag("regression", false, "whether labels are values");
  std::vector<std::string> classes;
  if (input.given("classes")) {
    classes = read_classes(input, catalogue);
    if (format->regression) input.reject("classes", "has no effect, since regression is true");
  } else if (!format->regression) {
    classes = splits.classes(format->class_problems);
  }
  if (!classes.empty() && !format->regression)
    space.classes = std::make_shared<const std::vector<std::string>>(std::move(classes));
  space.format = format;
  return space;
}

}  // namespace dxrun
