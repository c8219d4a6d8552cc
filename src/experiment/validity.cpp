#include "experiment/validity.hpp"

#include "base/build.hpp"
#include "base/bytes.hpp"
#include "base/sha256.hpp"
#include "config/toml.hpp"
#include "engine/jobs.hpp"
#include "store/cache.hpp"

namespace dxrun {

void ValidityPool::read(Options& root, Domain& domain, Method& method) {
  const auto* fallback = root.has("validity") ? "autoencoder" : "none";
  auto& options = root.table("validity");
  std::shared_ptr<Validity> score =
      validities().make(options, fallback, domain.defaults(), domain.space());
  if (!score) return;
  method.validity = scores_.try_emplace(to_inline_toml(options.resolved()), score).first->second;
  method.valid_only = options.flag("only", false, "drop the findings that it calls invalid");
  method.penalty = static_cast<float>(options.number(
      "penalty", 0, kNonNegative, "its weight in the objective, while an input is invalid"));
  if (std::ranges::count(domain.split_names(), "train") == 0) {
    options.reject("name", "needs a split named train, to learn what the data is like");
  } else {
    domain.load_split("train", root.problems());
  }
}

void ValidityPool::train(const Communicator& world, const Domain& domain,
                         const ProgressListener& listener) const {
  for (const auto& entry : scores_) {
    auto* score = entry.second.get();
    const auto& data = *domain.split("train");
    const auto file =
        cache_folder() / "validity" /
        Sha256{}.add(build().source_hash).add(entry.first).add(data.content_hash()).hex();
    if (score->load(from_bytes<float>(world.broadcast(world.is_root() ? read_cached(file) : ""))))
      continue;
    Progress progress{"training", "validity scores", 0, 1};
    if (listener) listener(progress);
    Bytes numbers;
    JobQueue{world, "training", JobQueue::alike(1), 1}.run_in_order(
        {}, [&](std::size_t /*job*/, const Bytes& /*input*/) { return to_bytes(score->fit(data)); },
        [&](std::size_t /*job*/, Bytes trained) {
          try_to_cache(file, numbers = std::move(trained));
        });
    score->load(from_bytes<float>(world.broadcast(std::move(numbers))));
    ++progress.done;
    if (listener) listener(progress);
  }
}

}  // namespace dxrun
