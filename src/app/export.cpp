#include <fmt/format.h>
#include <fmt/ranges.h>

#include "app/commands.hpp"
#include "app/render.hpp"
#include "data/png.hpp"
#include "store/result_reader.hpp"

namespace dxrun {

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
  const auto shape = result.space().shape;
  const auto stand_in = result.attribute("stand_in");
  auto manifest =
      std::string{"file,trial,arm,repetition,seed,step,confirmed,output,l1,l2,linf,stand_in\n"};
  std::size_t count = 0;
  result.for_each_finding([&](std::size_t trial, Finding&& finding) {
    const auto file = fmt::format("{:06}_trial{}_seed{}.png", count++, trial, finding.seed);
    write_png(folder / file, finding.input, shape);
    const auto text = [](auto number) { return Cell{fmt::format("{}", std::move(number))}; };
    manifest += csv_line(std::vector<Cell>{
        file, text(trial), trials.texts("arm").at(trial), trials.integers("repetition").at(trial),
        text(finding.seed), text(finding.step), text(finding.confirmed ? 1 : 0),
        text(fmt::join(finding.output, " ")), text(finding.l1), text(finding.l2),
        text(finding.linf), stand_in});
  });
  write_file(folder / "manifest.csv", manifest);
  if (const auto note = result.attribute("stand_in_note"); !note.empty()) fmt::print("{}\n", note);
  fmt::print("{} findings and manifest.csv are in {}\n", count, folder.string());
  return kExitDone;
}

}  // namespace dxrun
