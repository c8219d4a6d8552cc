#include "data/survey.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include <fmt/format.h>

#include "base/ranges.hpp"
#include "base/text.hpp"
#include "data/formats/numbers.hpp"
#include "data/formats/tar.hpp"
#include "data/formats/unread_formats.hpp"
#include "data/images/image_file.hpp"
#include "data/labels/labels.hpp"
#include "data/limits.hpp"
#include "data/rows.hpp"
#include "data/tables/column_statistics.hpp"
#include "data/texts/text_list.hpp"
#include "data/words.hpp"
#include "input/texts.hpp"

namespace dxrun {
namespace {

constexpr std::size_t kFilesExamined = 1000;

void guess(Survey& survey, const std::string& key, Value::Data value, std::string reason) {
  if (survey.split.find(key) != nullptr) return;
  survey.split.put(key, Value{std::move(value)});
  survey.guesses.emplace_back(key, std::move(reason));
}

SplitFiles files_of(const Survey& survey) {
  Problems problems;
  Options options{survey.split, "", problems};
  return {options, survey.kind, Catalogue{}};
}

void read_as(InputKind kind, const std::string& path, Survey& survey) {
  survey.kind = kind;
  survey.split.put(std::string{traits_of(kind).split_key}, Value{path});
}

// Messages about a table that nobody wrote would point at no line.
template <class Action>
void without_prefixes(const SplitFiles& files, Action action) {
  Problems problems;
  if (problems.attempt(action)) return;
  auto list = problems.list();
  for (auto& problem : list) {
    for (const auto& [key, prefix] : files.prefixes) {
      const bool names_file = key == traits_of(files.kind).split_key || key == "labels";
      if (problem.starts_with(prefix))
        problem.replace(0, prefix.size(), names_file ? "" : key + ": ");
    }
  }
  throw InputError{list};
}

std::optional<std::size_t> named_like_labels(const std::vector<std::string>& columns) {
  for (const auto* pattern : {"label", "labels", "class", "target", "y", "category", "outcome",
                              "*_label", "label_*", "*_class", "class_*", "classid"}) {
    const auto found = std::ranges::find_if(
        columns, [&](const auto& name) { return matches(pattern, fold(name)); });
    if (found != columns.end()) return found - columns.begin();
  }
  return std::nullopt;
}

// A model's own answers would agree with it better than any labels.
void add_label_candidate(Survey& survey, const std::string& name) {
  constexpr std::size_t kMostCandidates = 12;
  if (survey.label_candidates.size() < kMostCandidates &&
      !matches_any({"output*", "answer*", "*pred*"}, fold(name)))
    survey.label_candidates.push_back(name);
}

// A CSV file among the files that names some of them.
void find_label_table(Survey& survey, const FileSet& set, const InputFormat& format) {
  std::vector<fs::path> tables;
  for (const auto& file : set.files()) {
    if (file.name.find('/') == std::string::npos &&
        matches_any({"*.csv", "*.tsv", "*.csv.gz"}, fold(file.name)) &&
        is_present(set.path() / file.name)) {
      tables.push_back(set.path() / file.name);
    }
  }
  for (const auto& path : tables) {
    auto trial = survey;
    guess(trial, "labels", path.string(), "it names the files");
    Problems problems;
    problems.attempt([&] {
      const Csv csv{read_maybe_gzipped(path, kMostTextBytes), path, files_of(trial).csv};
      if (csv.columns().size() > 2 && trial.split.find("label_column") == nullptr) {
        if (const auto named = named_like_labels(csv.columns())) {
          guess(trial, "label_column", csv.columns()[*named], "by its name");
        } else {
          for (const auto& name : csv.columns()) add_label_candidate(survey, name);
        }
      }
      const auto files = files_of(trial);
      without_prefixes(files, [&] { open_rows(files, format); });
    });
    if (problems.empty()) {
      survey = std::move(trial);
      return;
    }
    if (survey.split.find("label_column") != nullptr && path == tables.back())
      problems.throw_if_any();
    if (survey.label_candidates.empty())
      survey.doubts.push_back("a CSV file is not used for labels: " + problems.list().front());
  }
}

void plan_files(Survey& survey, const FileSet& set, const InputFormat& format,
                const SurveyHints& hints) {
  const auto& files = set.files();
  std::size_t images = 0;
  std::size_t nested = 0;
  for (const auto& file : files) {
    images += has_image_extension(file.name) ? 1 : 0;
    nested += has_image_extension(file.name) && file.name.find('/') != std::string::npos ? 1 : 0;
  }
  const bool lists = images == 0 && !files.empty() &&
                     set.read(files[files.size() / 2]).find("::") != std::string::npos;
  read_as(hints.kind.value_or(lists ? InputKind::kTable : InputKind::kImage), set.path(), survey);
  if (survey.split.find("labels") == nullptr) find_label_table(survey, set, format);
  if (survey.split.find("labels") == nullptr && nested > 0 &&
      (nested < images || set.folders().size() == 1)) {
    guess(survey, "class_folders", false,
          nested < images ? "some images lie in no folder" : "there is only one folder");
  }
}

// Such as train-labels-idx1-ubyte beside train-images-idx3-ubyte, or y_test.npy beside x_test.npy.
void find_label_array(Survey& survey, const fs::path& path) {
  constexpr std::pair<std::string_view, std::string_view> kPairs[] = {
      {"images-idx3", "labels-idx1"},
      {"images", "labels"},
      {"features", "labels"},
      {"data", "labels"},
      {"x_", "y_"},
      {"X_", "y_"},
      {"X_", "Y_"},
      {"x.", "y."},
      {"X.", "y."},
      {"X.", "Y."}};
  for (const auto& [ours, theirs] : kPairs) {
    auto name = path.filename().string();
    const auto at = name.find(ours);
    if (at == std::string::npos ||
        !is_present(path.parent_path() / name.replace(at, ours.size(), theirs)))
      continue;
    guess(survey, "labels", (path.parent_path() / name).string(), "by its name");
    return;
  }
}

struct Levels {
  double lowest = 0;
  double highest = 0;
  bool whole = true;
  bool in_255ths = true;

  double white() const { return highest <= 1 ? 1 : (highest <= 255 ? 255 : 65535); }
  bool are_grey_levels() const {
    return lowest >= 0 &&
           (highest <= 1 ? in_255ths && 255 * highest > 0.5 : whole && highest <= 255);
  }
};

Levels levels_of(const Array& array) {
  // Rounding leaves a value this far off, as a share of it. For half floats that is 0.07 of a
  // level.
  static constexpr double kSlack = 1e-3;
  const auto is_whole = [](double level) {
    return std::abs(level - std::round(level)) < std::clamp(kSlack * level, kSlack, 0.1);
  };
  Levels levels;
  const auto size = array.row_size();
  for (std::size_t i = 0; i < array.rows() * size; ++i) {
    const double value = array.number(i / size, i % size);
    levels.lowest = std::min(levels.lowest, value);
    levels.highest = std::max(levels.highest, value);
    levels.whole = levels.whole && is_whole(value);
    levels.in_255ths = levels.in_255ths && is_whole(255 * value);
  }
  if (levels.highest < 1 + kSlack) levels.highest = std::min(levels.highest, 1.0);
  if (levels.lowest > -kSlack * std::min(levels.highest, 1.0)) levels.lowest = 0;
  return levels;
}

// An array of three or more axes holds images only if its shape and its values both fit them.
InputKind kind_of(const Array& array, const Levels& levels, bool fits_images) {
  const auto& extents = array.extents;
  if (extents.size() <= 2) return InputKind::kTable;
  if (!fits_images || levels.lowest < 0) return InputKind::kTensor;
  // Resizing leaves a colour image's values between the grey levels.
  const bool colours = extents.size() == 4 && (extents[1] == 3 || extents[3] == 3) &&
                       levels.highest > 0.5 && levels.highest <= 1;
  const bool fit = array.kind == Array::Kind::kFloat ? levels.are_grey_levels() || colours
                                                     : levels.highest <= 65535;
  return fit ? InputKind::kImage : InputKind::kTensor;
}

void plan_array(Survey& survey, const Array& array, const SurveyHints& hints) {
  const auto& extents = array.extents;
  const bool plain = extents.size() <= 2 || array.holds_text() ||
                     (array.kind == Array::Kind::kUnsigned && array.item_bytes == 1);
  const auto levels = plain ? Levels{} : levels_of(array);
  survey.fits_images =
      extents.size() == 3 || (extents.size() == 4 && std::min(extents[1], extents[3]) <= 4);
  read_as(hints.kind.value_or(kind_of(array, levels, survey.fits_images)), array.file, survey);
  find_label_array(survey, array.file);
  if (survey.kind != InputKind::kImage || plain) return;
  if (levels.lowest < -levels.highest / 510) {  // by over half a grey level
    throw InputError{
        "{} holds values from {:.3g} to {:.3g}, so it looks standardised. Save the grey levels as "
        "they were before that, and give the mean and std to the model, as in --mean 0.13 --std "
        "0.31",
        array.file, levels.lowest, levels.highest};
  }
  if (levels.highest > 1 && !levels.are_grey_levels() && survey.split.find("white") == nullptr)
    require_used_range(levels.highest, levels.white(), array.file + " holds");
  if (!levels.are_grey_levels() && !hints.kind)
    survey.doubts.push_back(array.file +
                            " is read as images, and rounded to 256 grey levels. To keep its "
                            "values, set input.kind to \"tensor\"");
  if (levels.white() != 255 || array.kind == Array::Kind::kFloat) {
    guess(survey, "white", static_cast<std::int64_t>(levels.white()),
          fmt::format("the greatest value is {:g}", levels.highest));
  }
}

void plan_csv(Survey& survey, const Csv& csv, const SurveyHints& hints) {
  const auto features = hints.values;
  const auto& names = csv.columns();
  const auto given = files_of(survey).label_column;
  auto label = given ? csv.column(*given) : named_like_labels(names);
  const bool by_name = std::ranges::any_of(names, hints.is_named);
  const bool has_labels = !given && survey.split.find("labels") != nullptr;
  if (label && !given && (has_labels || hints.is_named(names[*label]))) label.reset();
  std::string reason = "by its name";
  std::vector<std::size_t> numeric;  // with the texts that a model takes
  std::vector<std::size_t> ids;
  std::vector<std::size_t> texts;
  for (std::size_t column = 0; column < names.size(); ++column) {
    std::size_t numbers = 0;
    std::map<std::string_view, int> words;
    for (std::size_t row = 0; row < csv.rows(); ++row) {
      const auto cell = csv.cell(row, column);
      if (is_number(cell)) {
        ++numbers;
      } else if (!is_missing(cell)) {
        ++words[cell];
      }
    }
    const bool is_id = matches_any({"id", "index", "unnamed: 0", "finding"}, fold(names[column])) ||
                       (csv.has_header() && names[column] == "column1" && names.size() > 1 &&
                        names[1] != "column2");
    const bool is_text = !hints.is_text(names[column]) && (numbers == 0 || words.size() > numbers);
    if (column != label)
      (hints.is_named(names[column])                      ? numeric
       : is_id || (is_text && words.size() == csv.rows()) ? ids
       : is_text                                          ? texts
                                                          : numeric)
          .push_back(column);
  }
  // Features bear such names too.
  const bool numbers = label && !given && is_number(csv.cell(0, *label));
  const bool doubtful = numbers && !matches_any({"*label*", "target"}, fold(names[*label]));
  if (!by_name && numbers && features == numeric.size() + 1 && (doubtful || texts.empty())) {
    numeric.insert(std::ranges::upper_bound(numeric, *label), *label);
    label.reset();
  }
  for (auto i = numeric.size(); by_name && !label && !has_labels && i-- > 0;) {
    if (!hints.is_named(names[numeric[i]])) add_label_candidate(survey, names[numeric[i]]);
  }
  if (!by_name && label && doubtful && features > 0 && features == numeric.size()) {
    add_label_candidate(survey, names[*label]);
    for (auto i = features; i-- > 0;) add_label_candidate(survey, names[numeric[i]]);
  } else if (!by_name && !label && !has_labels && features > 0 && numeric.size() == features + 1) {
    add_label_candidate(survey, names[numeric.back()]);
    for (const auto column : std::span{numeric}.first(features))
      add_label_candidate(survey, names[column]);
  } else if (!label && !has_labels && !texts.empty()) {
    if (!by_name && features > 0 && features == numeric.size() && texts.back() > numeric.front() &&
        texts.back() < numeric.back()) {
      throw InputError{
          "the column {} holds text, among columns of numbers. If it is a feature, write it as the "
          "numbers that the models take; if it holds the labels, name it with --label",
          names[texts.back()]};
    }
    for (auto i = texts.size(); i-- > 0 && texts.size() + survey.label_candidates.size() > 1;)
      add_label_candidate(survey, names[texts[i]]);
    label = texts.back();
    texts.pop_back();
    reason = "it is the last column of text";
  }
  if (label) {
    survey.label_column = names[*label];
    guess(survey, "label_column", survey.label_column, reason);
  }
  if (!ids.empty()) guess(survey, "name_column", names[ids.front()], "it tells the rows apart");
  Value::Array ignored;
  for (std::size_t i = 1; i < ids.size(); ++i) ignored.push_back(Value{names[ids[i]]});
  for (const auto column : texts) ignored.push_back(Value{names[column]});
  if (!ignored.empty()) guess(survey, "ignore", ignored, "they hold names or text");
}

// Texts have several words, and labels and names seldom do.
std::optional<std::size_t> column_of_texts(const Csv& csv, std::optional<std::size_t> label) {
  auto columns = indices_below(csv.columns().size());
  std::erase_if(columns, [&](std::size_t column) { return column == label; });
  const auto only = [&](const auto& fits) -> std::optional<std::size_t> {
    if (std::ranges::count_if(columns, fits) != 1) return std::nullopt;
    return *std::ranges::find_if(columns, fits);
  };
  const auto named = only([&](std::size_t column) {
    return matches_any({"text", "sentence", "review"}, fold(csv.columns()[column]));
  });
  if (named || columns.size() == 1) return named.value_or(columns.front());
  return only([&](std::size_t column) {
    std::size_t phrases = 0;
    for (std::size_t row = 0; row < csv.rows(); ++row)
      phrases += words_of(csv.cell(row, column)).size() > 2 ? 1 : 0;
    return 2 * phrases > csv.rows();
  });
}

void plan_texts(Survey& survey, const fs::path& path, const InputFormat& format) {
  read_as(InputKind::kText, path, survey);
  const auto given = files_of(survey);
  if (!given.text_column && read_text_list(path)) return;
  const auto& csv = *(format.tables[{path, given.csv}] = std::make_shared<const Csv>(
                          read_maybe_gzipped(path, kMostTextBytes), path, given.csv));
  const auto& names = csv.columns();
  auto label = given.label_column ? csv.column(*given.label_column) : named_like_labels(names);
  if (given.labels) label.reset();
  if (label) guess(survey, "label_column", survey.label_column = names[*label], "by its name");
  const auto texts =
      given.text_column ? csv.column(*given.text_column) : column_of_texts(csv, label);
  if (!texts) return;
  guess(survey, "text_column", names[*texts], "it is the one with texts");
  for (std::size_t column = 0; !label && !given.labels && column < names.size(); ++column) {
    if (column != texts) add_label_candidate(survey, names[column]);
  }
}

void describe_labels(Survey& survey, const Labels& labels, const std::vector<std::string>& named) {
  survey.labelled = !labels.rows.empty();
  // A class that a model names is no missing label, however it is spelt.
  auto others = labels;
  for (auto& label : others.rows) label.line = contains(named, label.text) ? 0 : label.line;
  survey.classes = sorted_classes({others});
  std::set<double> numbers;
  for (const auto& label : labels.rows) {
    if (label.number && survey.classes.empty()) numbers.insert(*label.number);
  }
  survey.label_numbers.assign(numbers.begin(), numbers.end());
}

void describe_images(Survey& survey, const Rows& rows) {
  const auto examined =
      rows.kind == Rows::Kind::kImageFiles ? std::min(rows.count, kFilesExamined) : rows.count;
  for (std::size_t i = 0; i < examined; ++i) {
    const auto shape = rows.image_shape(i * rows.count / examined);
    const auto known = std::ranges::find(survey.sizes, shape, &Survey::Size::shape);
    ++(known != survey.sizes.end() ? *known : survey.sizes.emplace_back(Survey::Size{shape})).count;
  }
  std::ranges::stable_sort(survey.sizes, std::greater{}, &Survey::Size::count);
}

}  // namespace

Survey survey_inputs(const fs::path& path, const SurveyHints& hints) {
  if (!is_present(path)) throw InputError{"no such file or folder: " + path.string()};
  const auto whole = fs::weakly_canonical(fs::absolute(path));
  Survey survey{.split = hints.split};
  const InputFormat format;
  if (has_image_extension(whole) && !fs::is_directory(whole))
    throw InputError{path.string() + " is one image; name its folder"};
  if (hints.kind == InputKind::kText) {
    if (fs::is_directory(whole) || matches_any({"*.np?"}, fold(whole.string())))
      throw InputError{path.string() +
                       " holds no texts; give a CSV file, a JSON list or a .txt file"};
    plan_texts(survey, whole, format);
  } else if (fs::is_directory(whole)) {
    plan_files(survey, *(format.file_sets[whole] = std::make_shared<const FileSet>(whole)), format,
               hints);
  } else if (auto bytes = read_maybe_gzipped(whole); is_tar(bytes)) {
    plan_files(
        survey,
        *(format.file_sets[whole] = std::make_shared<const FileSet>(whole, std::move(bytes))),
        format, hints);
  } else if (is_array(bytes)) {
    plan_array(survey, parse_array(std::move(bytes), whole), hints);
  } else {
    refuse_unread_format(bytes, whole);
    if (hints.kind.value_or(InputKind::kTable) != InputKind::kTable)
      throw InputError{path.string() + " can only be read as a table; leave out input.kind"};
    read_as(InputKind::kTable, whole, survey);
    const auto options = files_of(survey).csv;
    auto& table = format.tables[{whole, options}];
    table = std::make_shared<const Csv>(std::move(bytes), whole, options);
    plan_csv(survey, *table, hints);
  }
  const auto files = files_of(survey);
  without_prefixes(files, [&] {
    const auto rows = open_rows(files, format);
    survey.rows = rows.count;
    describe_labels(survey, rows.labels, hints.classes);
    switch (survey.kind) {
      case InputKind::kImage:
        return describe_images(survey, rows);
      case InputKind::kTable:
        return describe_features(survey, rows, hints);
      case InputKind::kTensor:
        return describe_tensors(survey, rows);
      case InputKind::kText:
        return;
    }
  });
  return survey;
}

}  // namespace dxrun
