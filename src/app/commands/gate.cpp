// Drafts a gate as `init` does, and runs it, with no file in between.

#include "app/init/draft.hpp"
#include "app/setup.hpp"
#include "base/text.hpp"
#include "config/toml.hpp"
#include "study/registry.hpp"

namespace dxrun {
namespace {

// Any other key says how the files are read, as it does for `init`.
bool is_of_experiment(const std::string& setting) {
  constexpr std::array kKeys{"study",  "seeds",    "generator", "constraint",  "oracle",
                             "budget", "rng_seed", "domain",    "keep_inputs", "round_size"};
  const auto key = trim(std::string_view{setting}.substr(0, setting.find_first_of(".=")));
  return contains(kKeys, key);
}

}  // namespace

int gate_command(const Communicator& world, const Arguments& arguments) {
  auto of_files = arguments;
  of_files.gate = true;
  of_files.names = {arguments.reference, arguments.candidate};
  of_files.settings.clear();
  std::vector<std::string> settings;
  for (const auto& setting : arguments.settings)
    (is_of_experiment(setting) ? settings : of_files.settings).push_back(setting);
  if (arguments.no_search) settings.emplace_back("study.limits.search=none");
  if (arguments.force) reserve_for_output(arguments.out);

  // Messages name the draft by this, and its paths start at the working folder.
  const std::string place = "dxrun gate";
  Problems problems;
  std::string text;
  problems.attempt([&] {
    if (!world.is_root()) return;
    Problems of_draft;
    const auto draft = draft_experiment(of_files, place, of_draft);
    require_pixel_scale(draft, "--set unit=255");
    for (const auto& doubt : draft.doubts) warn("Not certain: " + doubt + ".");
    text = draft.text();
  });
  world.agree(problems);
  auto experiment = load_experiment("gate", parse_toml(world.broadcast(text), place), settings,
                                    studies(), problems);
  return carry_out(world, arguments, set_up(world, arguments, std::move(experiment), "", problems),
                   nullptr);
}

}  // namespace dxrun
