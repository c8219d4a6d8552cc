#include <algorithm>
#include <fstream>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "app/commands.hpp"
#include "app/render.hpp"
#include "data/formats/png.hpp"
#include "input/units.hpp"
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

// A table's findings: each one's row, and the features that it changed.
class RowExport {
 public:
  RowExport(const fs::path& folder, InputSpace space)
      : space_{std::move(space)},
        changes_{folder / "changes.csv", {"finding", "feature", "from", "to"}} {
    if (space_.shape.size() > kMostColumns) return;
    std::vector<Cell> header{"finding"};
    for (const auto& feature : *space_.features) header.emplace_back(feature.name);
    rows_.emplace(folder / "findings.csv", header);
  }

  std::string file() const { return rows_ ? "findings.csv" : "changes.csv"; }

  void add(std::int64_t index, const Encoded& seed, const Encoded& finding) {
    const auto from = space_.decode(seed);
    const auto to = space_.decode(finding);
    std::vector<Cell> cells{index};
    for (std::size_t i = 0; i < to.size(); ++i) {
      if (rows_) cells.push_back(number(to[i]));
      if (from[i] != to[i])
        changes_.add({index, (*space_.features)[i].name, number(from[i]), number(to[i])});
    }
    if (rows_) rows_->add(cells);
  }

  void close() {
    changes_.close();
    if (rows_) rows_->close();
  }

 private:
  InputSpace space_;
  CsvFile changes_;
  std::optional<CsvFile> rows_;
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
  const auto names = result.table("/seeds").texts("name");
  const auto& space = result.space();
  const auto stand_in = result.attribute("stand_in");
  std::optional<RowExport> rows;
  std::vector<Encoded> seeds;
  if (space.is_table()) {
    rows.emplace(folder, space);
    result.for_each_seed([&](const Encoded& seed) { seeds.push_back(seed); });
  }
  CsvFile manifest{
      folder / "manifest.csv",
      {"file", "trial", "arm", "repetition", "seed", "step", "confirmed", "output", "l1", "l2",
       "linf", "stand_in", "finding", "seed_name", "answers", "non_finite"}};
  std::int64_t count = 0;
  result.for_each_finding([&](std::size_t trial, Finding&& finding) {
    const auto& name = names.at(seed_rows.at(count));
    const auto file = rows ? rows->file()
                           : fmt::format("{:06}_trial{}_seed{}{}.png", count, trial, finding.seed,
                                         harmless(name));
    if (rows) {
      rows->add(count, seeds.at(seed_rows[count]), finding.input);
    } else {
      write_png(folder / file, finding.input, space.shape);
    }
    std::vector<std::string> answers;
    for (const float answer : finding.output) answers.push_back(answer_text(space, answer));
    manifest.add({file, static_cast<std::int64_t>(trial), trials.texts("arm").at(trial),
                  trials.integers("repetition").at(trial), std::int64_t{finding.seed},
                  std::int64_t{finding.step}, std::int64_t{finding.confirmed ? 1 : 0},
                  fmt::format("{}", fmt::join(finding.output, " ")), number(finding.l1),
                  number(finding.l2), number(finding.linf), stand_in, count++, name,
                  fmt::format("{}", fmt::join(answers, " | ")), finding.bad_layer});
  });
  manifest.close();
  if (rows) rows->close();
  if (const auto note = result.attribute("stand_in_note"); !note.empty()) fmt::print("{}\n", note);
  fmt::print("{} findings and manifest.csv are in {}\n", count, folder.string());
  return kExitDone;
}

}  // namespace dxrun
