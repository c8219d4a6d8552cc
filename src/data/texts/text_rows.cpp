#include "base/ranges.hpp"
#include "base/text.hpp"
#include "data/limits.hpp"
#include "data/rows.hpp"
#include "data/texts/text_list.hpp"
#include "data/words.hpp"
#include "input/texts.hpp"

namespace dxrun {
namespace {

Rows rows_of_texts(Rows::Kind kind, std::size_t count, const std::string& file,
                   const std::function<std::string_view(std::size_t)>& text_at) {
  Rows rows{kind, count};
  for (std::size_t row = 0; row < count; ++row) {
    rows.longest_text = std::max(rows.longest_text, text_at(row).size());
    if (rows.longest_text > kLongestText) {
      throw InputError{"{}: text {} has {} bytes, and the limit is {}; cut it, or leave it out",
                       file, row, rows.longest_text, kLongestText};
    }
  }
  if (rows.longest_text == 0) throw InputError{file + " holds no texts"};
  rows.load = [=](const InputSpace& space, const Selection& selection) {
    return selection.collect(space, [&](std::size_t row) { return encoded_text(text_at(row)); });
  };
  return rows;
}

// No number tells a header from a first row whose label is a word.
void require_true_header(const Csv& csv, std::size_t labels, const SplitFiles& split) {
  for (std::size_t row = 0; csv.has_header() && !split.csv.header && row < csv.rows(); ++row) {
    if (csv.cell(row, labels) != csv.columns()[labels]) continue;
    throw InputError{
        "{}: is also its column's name, so the first line could be data; set header = "
        "true or false",
        csv.describe(row, labels)};
  }
}

Rows open_text_table(const std::shared_ptr<const Csv>& csv, const SplitFiles& split) {
  const auto& names = csv->columns();
  const bool has_labels = split.label_column && !split.labels;
  auto others = indices_below(names.size());
  if (has_labels) std::erase(others, csv->column(*split.label_column));
  if (split.name_column) std::erase(others, csv->column(*split.name_column));
  if (!split.text_column && others.size() != 1) {
    throw InputError{"{} has the columns {}; name that of the texts in text_column", csv->file(),
                     join(to_vector(names, shown), ", ")};
  }
  const auto column = split.text_column ? csv->column(*split.text_column) : others.front();
  if (!has_labels && csv->has_header() && !split.csv.header && words_of(names[column]).size() > 2) {
    throw InputError{
        "{}: {} could be a column's name or the first text; set header = true or false",
        csv->file(), shown(names[column])};
  }
  auto rows = rows_of_texts(Rows::Kind::kCsv, csv->rows(), csv->file(),
                            [=](std::size_t row) { return csv->cell(row, column); });
  rows.keys = {"text_column", "name_column", "separator", "decimal", "header", "encoding"};
  if (has_labels) {
    rows.keys.emplace_back("label_column");
    require_true_header(*csv, csv->column(*split.label_column), split);
    rows.labels = labels_in(*csv, csv->column(*split.label_column));
  }
  if (split.name_column) {
    const auto of_names = csv->column(*split.name_column);
    for (std::size_t row = 0; row < rows.count; ++row)
      rows.names.emplace_back(csv->cell(row, of_names));
  }
  return rows;
}

}  // namespace

Rows open_texts(const fs::path& path, const SplitFiles& split, const InputFormat& format) {
  if (auto list = split.text_column ? std::nullopt : read_text_list(path)) {
    const auto held = std::make_shared<const std::vector<std::string>>(std::move(*list));
    return rows_of_texts(Rows::Kind::kTextList, held->size(), path,
                         [=](std::size_t row) { return std::string_view{(*held)[row]}; });
  }
  auto& csv = format.tables[{path, split.csv}];
  if (!csv)
    csv = std::make_shared<const Csv>(read_maybe_gzipped(path, kMostTextBytes), path, split.csv);
  return open_text_table(csv, split);
}

}  // namespace dxrun
