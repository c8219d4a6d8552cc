#include "search/fuzzing/mutator.hpp"

#include <cmath>

#include "config/toml.hpp"

namespace dxrun {

void Mutator::check(Options& options, const std::string& key, Shape shape) const {
  if (!is_users) return;
  Encoded image(shape.size());
  for (Rng rng; auto& level : image) level = rng.below(256);
  const auto mutant = [&] { return apply(image, shape, parameters.back(), Rng{}); };
  options.problems().attempt(
      [&] {
        if (const auto first = mutant(); first != mutant())
          throw InputError{"mutate changes between calls; draw random numbers from its rng alone"};
      },
      options.prefix(key));
}

std::unique_ptr<Mutator> mutator_of(Options& options, Mutator::Kind kind,
                                    const Parameter& parameter, Mutator::Apply apply) {
  constexpr double kMostValues = 1e5;
  constexpr double kDigits = 1e9;  // 0.7 + 0.1 is to be 0.8
  const double from = options.number("from", parameter.from, parameter.allowed, parameter.help);
  const double to =
      options.number("to", std::max(from, parameter.to), parameter.allowed, "the last value");
  const double step = options.number("step", parameter.step, kPositive, "between the values");
  auto mutator = std::make_unique<Mutator>(Mutator{std::move(apply), kind, {from}});
  const double steps = ((to - from) / step) + 1e-6;
  if (to < from) options.reject("to", "must not be below from");
  if (steps >= kMostValues) options.reject("step", "makes over 100,000 values");
  for (int i = 1; i <= steps && steps < kMostValues; ++i)
    mutator->parameters.push_back(std::round((from + (i * step)) * kDigits) / kDigits);
  const bool odd = parameter.values == Parameter::Values::kOdd;
  for (const double value : mutator->parameters) {
    if (parameter.values == Parameter::Values::kAny || std::fmod(value - 1, odd ? 2 : 1) == 0)
      continue;
    options.reject(value == from ? "from" : "step",
                   odd ? "must give odd whole numbers" : "must give whole numbers");
    break;
  }
  return mutator;
}

std::unique_ptr<Mutator> text_mutator_of(Mutator::Reword reword) {
  constexpr double kUsualShare = 0.1;
  const auto apply = [=](const Encoded& input, Shape room, double share, Rng draws) {
    const auto text = stored_text(input);
    const auto words = words_of(text);
    const auto wanted = std::max(1.0, std::floor(share * static_cast<double>(words.size())));
    std::map<std::size_t, Rewording> chosen;
    for (const std::size_t place : draws.sample(words.size(), words.size())) {
      if (static_cast<double>(chosen.size()) >= wanted) break;
      if (chosen.contains(place - 1) || chosen.contains(place + 1)) continue;
      if (auto ways = reword(words, place); !ways.empty())
        chosen[place] = std::move(ways[draws.below(ways.size())]);
    }
    const auto changed = reworded(text, words, chosen);
    return changed.size() <= room.size() ? encoded_text(changed) : input;
  };
  return std::make_unique<Mutator>(
      Mutator{apply, Mutator::Kind::kRandom, {kUsualShare}, false, std::move(reword)});
}

std::string reworded(std::string_view text, const Words& words,
                     const std::map<std::size_t, Rewording>& changes) {
  std::string changed;
  const char* done = text.data();
  for (const auto& [place, rewording] : changes) {
    // A word that is left out takes the space before it along.
    changed.append(done, rewording.text.empty() ? words.at(place - 1).end() : words[place].begin());
    changed += rewording.text;
    done = words[place + rewording.words - 1].end();
  }
  return changed.append(done, text.end());
}

void read_mutators(Options& owner, const std::string& path, const std::string& usual, Mode mode,
                   const std::function<void(Options&, std::unique_ptr<Mutator>)>& take) {
  const auto fallback = *parse_toml("list = " + usual, "").find("list");
  owner.supply("mutators", owner.preferred("mutators").value_or(fallback));
  const auto* given =
      owner.raw("mutators", "the changes to draw from, by name or as tables")->as<Value::Array>();
  if (given == nullptr || given->empty())
    return owner.reject("mutators",
                        R"(must list one or more, as in ["rotate", {name = "jpeg", to = 50}])");
  Value::Array resolved;
  for (auto table : *given) {
    if (!table.is_table()) table = Value{Value::Entries{{"name", table}}, table.where};
    Options options{table, fmt::format("{}.mutators.{}", path, resolved.size()), owner.problems()};
    if (auto mutator = mutators().make(options, {}, {}, mode)) take(options, std::move(mutator));
    options.finish();
    resolved.push_back(options.resolved());
  }
  owner.resolve("mutators", std::move(resolved));
}

}  // namespace dxrun
