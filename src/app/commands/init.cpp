// Writes an experiment for a user's own models and inputs.

#include <fmt/format.h>

#include "app/init/draft.hpp"
#include "app/terminal/wrap.hpp"
#include "base/error.hpp"

namespace dxrun {

int init_command(const Arguments& arguments) {
  const fs::path out = arguments.out.empty() ? "experiment.toml" : arguments.out;
  Problems problems;
  if (arguments.format == "json") {
    fmt::print("{}", draft_as_json(draft_experiment(arguments, out, problems)));
    return kExitDone;
  }
  problems.attempt([&] { require_writable(out); });
  if (is_present(out) && !arguments.force)
    problems.add(out.string() + " exists; give another --out, or replace it with --force");
  if (arguments.force) reserve_for_output(out);
  const auto draft = draft_experiment(arguments, out, problems);
  // With labels, the file's comment has the accuracy at each scale for the user to choose by.
  if (!draft.inputs.labelled) require_pixel_scale(draft, "--set unit=255");
  for (const auto& doubt : draft.doubts) print_note(stdout, "Not certain: " + doubt + ".");
  write_atomically(out, draft.text());
  const auto done =
      "Wrote " + out.string() + ". Check the assumptions in its comments, and then run:";
  const auto command = "dxrun " + out.string();
  // The command is there to be copied, so it stays whole.
  const bool fits = display_width(done + " " + command) <= kTerminalWidth;
  fmt::print("{}{}\n", fits ? done + " " : wrap_note(done) + "  ", command);
  return kExitDone;
}

}  // namespace dxrun
