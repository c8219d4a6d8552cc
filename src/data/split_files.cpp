#include "data/split_files.hpp"

#include "base/ranges.hpp"
#include "config/toml.hpp"
#include "data/words.hpp"

namespace dxrun {
namespace {

constexpr Range kFloats{-3e38, 3e38};
// By InputKind.
constexpr std::array kFiles{"a folder, or a tar, .npy or IDX file",
                            "a CSV or .npy file, or a folder of feature lists", "a .npy file",
                            "a CSV file, a JSON list, or a .txt file with a text on each line"};

CsvOptions read_csv_options(Options& split) {
  CsvOptions csv;
  if (split.given("separator")) {
    const auto separator = split.text("separator", {}, "what stands between cells");
    if (separator.size() == 1 && separator.find_first_of("\"\r\n") == std::string::npos) {
      csv.separator = separator.front();
    } else {
      split.reject("separator", R"(must be one character, such as ";" or "\t")");
    }
  }
  if (split.given("decimal")) {
    csv.decimal = split.choice("decimal", ".", {".", ","}, "the decimal mark").front();
  }
  if (split.given("header")) csv.header = split.flag("header", true, "whether columns have names");
  if (split.given("encoding")) csv.encoding = split.text("encoding", {}, "such as cp1252 or cp932");
  return csv;
}

// A class's name or number.
std::optional<std::string> read_label(Options& options, const std::string& key) {
  const auto* given = options.raw(key);
  if (given == nullptr) return std::nullopt;
  if (given->is_table() || given->as<Value::Array>() != nullptr) {
    options.reject(key, "must be a class's name or number");
  }
  return given->as<std::string>() != nullptr ? *given->as<std::string>() : to_inline_toml(*given);
}

template <class Number, class Given>
std::optional<std::array<Number, 2>> as_range(Options& split, const std::string& key,
                                              const std::vector<Given>& ends) {
  if (ends.size() == 2 && ends[0] < ends[1])
    return std::array{static_cast<Number>(ends[0]), static_cast<Number>(ends[1])};
  split.reject(key, "must be [from, to], with from below to");
  return std::nullopt;
}

}  // namespace

SplitFiles::SplitFiles(Options& split, InputKind of_inputs, const Catalogue& catalogue)
    : kind{of_inputs},
      data{split, std::string{traits_of(kind).split_key}, kFiles.at(static_cast<int>(kind)),
           catalogue} {
  if (split.given("labels")) labels.emplace(split, "labels", "a CSV, .npy or IDX file", catalogue);
  csv = read_csv_options(split);
  if (split.given("label_column"))
    label_column = split.text("label_column", {}, "the labels' column");
  if (kind == InputKind::kText && split.given("text_column"))
    text_column = split.text("text_column", {}, "the texts' column");
  if (split.given("name_column"))
    name_column = split.text("name_column", {}, "the column that names rows");
  if (split.given("ignore")) ignore = split.texts("ignore", {}, "columns or files to leave out");
  if (kind == InputKind::kImage && split.given("batches"))
    batches = split.texts("batches", {}, "the files of CIFAR-10's binary version to read");
  if (split.given("label_names")) {
    auto& names = split.table("label_names");
    for (const auto& key : names.keys())
      label_names[fold(key)] = read_label(names, key).value_or("");
  }
  if (split.given("label_scale"))
    label_scale = split.number("label_scale", 1, kFloats, "what each label is multiplied by");
  listed = read_label(split, "listed");
  unlisted = read_label(split, "unlisted");
  if (split.given("only_listed"))
    only_listed = split.flag("only_listed", false, "leave out files with no label");
  if (only_listed && unlisted) split.reject("unlisted", "has no effect, since only_listed is true");
  if (listed && label_column) split.reject("label_column", "has no effect, since listed is set");
  if (split.given("class_folders"))
    class_folders = split.flag("class_folders", true, "whether folders are classes");
  if (split.given("drop_unknown"))
    drop_unknown = split.flag("drop_unknown", false, "leave out features that the input lacks");
  if (split.given("missing"))
    missing = split.number("missing", 0, kFloats, "what a missing cell becomes");
  if (split.given("white"))
    white = split.number("white", 1, kPositive, "the value that is grey level 255");
  if (split.given("channels_first"))
    channels_first = split.flag("channels_first", false, "the order of the array's axes");
  if (split.given("rows")) {
    rows = as_range<std::size_t>(split, "rows",
                                 split.integers("rows", {0, 1}, kNonNegative, "a range of rows"));
  }
  if (split.given("share")) {
    share = as_range<double>(split, "share",
                             split.numbers("share", {0, 1}, kUnitInterval, "a range of hashes"))
                .value_or(share);
  }
  for (const auto& key : split.keys()) {
    if (split.resolved().find(key) != nullptr) prefixes[key] = split.prefix(key);
  }
}

void SplitFiles::allow_only(const std::vector<std::string>& keys, const std::string& what) const {
  constexpr std::string_view kCommon[] = {"labels", "label_names", "label_scale", "rows", "share"};
  Problems problems;
  for (const auto& [key, start] : prefixes) {
    if (key != traits_of(kind).split_key && !contains(keys, key) && !contains(kCommon, key))
      problems.add("{}does not apply to {}; remove it", start, what);
  }
  problems.throw_if_any();
}

}  // namespace dxrun
