#include <algorithm>
#include <fstream>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "app/commands.hpp"
#include "app/render.hpp"
#include "app/terminal/wrap.hpp"
#include "base/text.hpp"
#include "data/formats/image_formats.hpp"
#include "data/formats/npy.hpp"
#include "input/texts.hpp"
#include "model/answer_text.hpp"
#include "store/result_reader.hpp"

namespace dxrun {
namespace {

// As many as a spreadsheet opens.
constexpr std::size_t kMostColumns = 16'000;

// The shortest text that reads back as the same float, in a cell that stays a number.
Cell number(float value) { return std::stod(fmt::format("{}", value)); }

// Names come from users' files, so only harmless letters of them go into ours.
std::string harmless(const std::string& name) {
  auto stem = fs::path{name}.stem().string().substr(0, 60);
  std::ranges::replace_if(
      stem, [](unsigned char c) { return c > 127 || (std::isalnum(c) == 0 && c != '-'); }, '_');
  return stem.empty() ? "" : "_" + stem;
}

std::string answers_text(const InputSpace& space, OutputKind kind, std::size_t size,
                         std::span<const float> output) {
  std::vector<std::string> answers;
  for (; output.size() >= size; output = output.subspan(size))
    answers.push_back(answer_text(space, kind, output.first(size)));
  return join(answers, " | ");
}

std::string changes_text(const InputSpace& space, const Twin& twin) {
  std::vector<std::string> changes;
  for (const auto& [index, held] : twin.changes) {
    const auto& feature = space.features->at(index);
    changes.push_back(feature.name + " = " + to_text(feature.value_of(held)));
  }
  return join(changes, " | ");
}

std::string mutations_text(const Finding& finding) {
  std::vector<std::string> steps;
  for (const auto& step : finding.mutations)
    steps.push_back(fmt::format("{} {}", step.mutator, step.parameter));
  return join(steps, " | ");
}

class CsvFile {
 public:
  CsvFile(const fs::path& path, const std::vector<Cell>& header)
      : path_{path}, file_{path, std::ios::binary} {
    add(header);
  }

  void add(const std::vector<Cell>& cells) { file_ << csv_line(cells); }
  void close() {
    file_.close();
    if (!file_)
      throw std::runtime_error{
          fmt::format("cannot write {}: {}", path_.string(), last_system_error())};
  }

 private:
  fs::path path_;
  std::ofstream file_;
};

// A table's findings: each one's row, the features that it changed, and its twin.
class RowExport {
 public:
  RowExport(const fs::path& folder, InputSpace space)
      : folder_{folder},
        space_{std::move(space)},
        changes_{folder / "changes.csv", {"finding", "feature", "from", "to"}} {
    if (space_.shape.size() > kMostColumns) return;
    for (const auto& feature : *space_.features) header_.emplace_back(feature.name);
    rows_.emplace(folder / "findings.csv", header_);
  }

  std::string file() const { return rows_ ? "findings.csv" : "changes.csv"; }

  void add(std::int64_t index, const Encoded& seed, const Finding& finding) {
    const auto from = space_.decode(seed);
    const auto to = space_.decode(finding.input);
    std::vector<Cell> cells{index};
    for (std::size_t i = 0; i < to.size(); ++i) {
      const auto& feature = (*space_.features)[i];
      if (rows_) cells.push_back(feature.value_of(to[i]));
      if (from[i] != to[i])
        changes_.add({index, feature.name, feature.value_of(from[i]), feature.value_of(to[i])});
    }
    if (!rows_) return;
    rows_->add(cells);
    if (finding.twin.output.empty()) return;
    for (const auto& [feature, value] : finding.twin.changes)
      cells.at(1 + feature) = space_.features->at(feature).value_of(value);
    if (!twins_) twins_.emplace(folder_ / "twins.csv", header_);
    twins_->add(cells);
  }

  void close() {
    changes_.close();
    if (rows_) rows_->close();
    if (twins_) twins_->close();
  }

 private:
  fs::path folder_;
  InputSpace space_;
  std::vector<Cell> header_{"finding"};
  CsvFile changes_;
  std::optional<CsvFile> rows_;
  std::optional<CsvFile> twins_;
};

}  // namespace

int export_command(const Arguments& arguments) {
  const ResultReader result{arguments.subject};
  result.require_inputs();
  const fs::path folder{arguments.out};
  require_writable(folder / "manifest.csv");
  if (!arguments.force && is_present(folder) && !fs::is_empty(folder)) {
    throw InputError{folder.string() +
                     " is not empty; name another folder, or write into it with --force"};
  }
  fs::create_directories(folder);

  const auto trials = result.table("/trials");
  const auto seed_rows = result.table("/findings").integers("seed_row");
  const auto listing = result.table("/seeds");
  const auto& names = listing.texts("name");
  const auto& space = result.space();
  const auto stand_in = result.attribute("stand_in");
  const auto kind = result.output_kind();
  const auto answer_size = result.answer_size();
  std::optional<RowExport> rows;
  std::optional<CsvFile> texts;
  std::optional<NpyFile> tensors;
  std::optional<NpyFile> their_seeds;
  std::vector<Encoded> seeds;
  if (space.kind != InputKind::kImage)
    result.for_each_seed([&](const Encoded& seed) { seeds.push_back(seed); });
  if (space.kind == InputKind::kTable) rows.emplace(folder, space);
  if (space.is_text())
    texts.emplace(folder / "findings.csv", std::vector<Cell>{"finding", "text", "seed"});
  if (space.kind == InputKind::kTensor) {
    tensors.emplace(folder / "findings.npy", seed_rows.size(), space.axes().extents);
    their_seeds.emplace(folder / "seeds.npy", seed_rows.size(), space.axes().extents);
  }
  CsvFile manifest{
      folder / "manifest.csv",
      {"file",    "trial",      "arm",   "repetition", "seed",     "step",         "confirmed",
       "output",  "l1",         "l2",    "linf",       "stand_in", "finding",      "seed_name",
       "answers", "non_finite", "label", "label_name", "twin",     "twin_answers", "mutations"}};
  std::int64_t count = 0;
  result.for_each_finding([&](std::size_t trial, Finding&& finding) {
    const auto& name = names.at(seed_rows.at(count));
    std::string file = "findings.npy";
    if (rows) {
      file = rows->file();
      rows->add(count, seeds.at(seed_rows[count]), finding);
    } else if (texts) {
      file = "findings.csv";
      texts->add({count, std::string{stored_text(finding.input)},
                  std::string{stored_text(seeds.at(seed_rows[count]))}});
    } else if (tensors && their_seeds) {
      tensors->add(space.decode(finding.input));
      their_seeds->add(space.decode(seeds.at(seed_rows[count])));
    } else {
      file = fmt::format("{:06}_trial{}_seed{}{}.png", count, trial, finding.seed, harmless(name));
      write_png(folder / file, finding.input, space.shape);
    }
    const double truth = listing.number("value", seed_rows[count]);
    manifest.add({file,
                  static_cast<std::int64_t>(trial),
                  trials.texts("arm").at(trial),
                  trials.integers("repetition").at(trial),
                  std::int64_t{finding.seed},
                  std::int64_t{finding.step},
                  std::int64_t{finding.confirmed ? 1 : 0},
                  fmt::format("{}", fmt::join(finding.output, " ")),
                  number(finding.l1),
                  number(finding.l2),
                  number(finding.linf),
                  stand_in,
                  count++,
                  name,
                  answers_text(space, kind, answer_size, finding.output),
                  finding.bad_layer,
                  count_cell(truth),
                  space.classes ? class_text(space, static_cast<float>(truth)) : "",
                  changes_text(space, finding.twin),
                  answers_text(space, kind, answer_size, finding.twin.output),
                  mutations_text(finding)});
  });
  manifest.close();
  if (rows) rows->close();
  if (texts) texts->close();
  if (tensors) tensors->commit();
  if (their_seeds) their_seeds->commit();
  if (const auto note = result.attribute("stand_in_note"); !note.empty()) print_note(stdout, note);
  fmt::print("{} findings and manifest.csv are in {}\n", count, folder.string());
  return kExitDone;
}

}  // namespace dxrun
