#include "experiment/validity.hpp"

#include "base/build.hpp"
#include "base/bytes.hpp"
#include "base/sha256.hpp"
#include "config/toml.hpp"
#include "engine/cached.hpp"

namespace dxrun {

void ValidityPool::read(Options& root, Domain& domain, Method& method) {
  // Neither score sees every kind of damage, so the user must choose one.
  const auto fallback = root.has("validity") ? std::nullopt : std::optional<std::string>{"none"};
  auto& options = root.table("validity");
  std::shared_ptr<Validity> score =
      validities().make(options, fallback, domain.defaults, domain.space);
  if (!score || !takes_only_numbers(domain.space, options)) return;
  method.validity = scores_.try_emplace(to_inline_toml(options.resolved()), score).first->second;
  method.valid_only = options.flag("only", false, "drop the findings that it calls invalid");
  method.penalty = static_cast<float>(options.number(
      "penalty", 0, kNonNegative, "its weight in the objective, while an input is invalid"));
  options.mark_idle(kWithoutChanges, {"only"});
  options.mark_idle(kWithoutGradients, {"penalty"});
  if (std::ranges::count(domain.splits.names(), "train") == 0) {
    options.reject("name", "needs a split named train, to learn what the data is like");
  } else {
    domain.splits.load("train", root.problems());
  }
}

void ValidityPool::train(WorkQueue& queue, const Domain& domain) const {
  for (const auto& entry : scores_) {
    auto* score = entry.second.get();
    const auto& data = *domain.splits.at("train");
    const auto file = [&] {
      return cache_folder() / "validity" /
             Sha256{}.add(build().source_hash).add(entry.first).add(data.content_hash()).hex();
    };
    const auto fit = [&] {
      Bytes numbers;
      queue.tell({"training", "validity scores", 0, 1});
      queue.for_each<Bytes>(
          "training", equal_jobs(1), [&](const Job&, JobInput&) { return score->fit(data); },
          [&](std::size_t /*job*/, Bytes fitted) { numbers = std::move(fitted); });
      queue.tell({"training", "validity scores", 1, 1});
      return numbers;
    };
    load_cached(queue, file, fit, [&](const Bytes& bytes) { return score->load(bytes); });
  }
}

}  // namespace dxrun
