#include "study/gate/evidence.hpp"

#include <set>

#include "study/analysis/suites.hpp"

namespace dxrun {
namespace {

// Enough jobs for many ranks, and few enough that each is worth its message.
std::vector<RowList> parts_of(RowList rows) {
  constexpr std::size_t kFewestRows = 50;
  constexpr std::size_t kMostParts = 512;
  const auto each = std::max(kFewestRows, rows.size() / kMostParts);
  std::vector<RowList> parts;
  for (std::size_t first = 0; first < rows.size(); first += each)
    parts.push_back(rows.subspan(first, std::min(each, rows.size() - first)));
  return parts;
}

std::uint64_t hash_of(const Encoded& input) {
  return std::hash<std::string_view>{}({reinterpret_cast<const char*>(input.data()), input.size()});
}

}  // namespace

Evidence::Evidence(StudyContext& context, const Trial& trial)
    : context_{context},
      trial_{trial},
      comparer_{trial, context.backend().runs_files(), sample_outputs()} {}

Evaluator& Evidence::evaluator() const {
  return context_.engine.batchers().batcher(trial_.models).evaluator();
}

std::vector<SampledOutput> Evidence::outputs(RowList rows) const {
  const auto parts = parts_of(rows);
  const auto run = [&](const Job& job, JobInput& root) {
    const auto own = parts[job.index];
    std::vector<SampledOutput> found;
    std::vector<Scores> scores;
    evaluate_all(
        evaluator(), trial_.models, own.size(),
        [&](std::size_t i, std::span<float> input) { trial_.data->read(own[i], input); },
        [&](std::size_t i, const Reader& reader) {
          if (reader.slot == 0) root.serve();
          reader.scores(scores);
          found.push_back({own[i], scores[0], scores[1]});
        });
    return found;
  };
  std::vector<SampledOutput> all;
  for (auto& part : context_.queue.map<std::vector<SampledOutput>>("reading outputs",
                                                                   equal_jobs(parts.size()), run))
    std::ranges::move(part, std::back_inserter(all));
  return all;
}

std::vector<SampledOutput> Evidence::sample_outputs() const {
  constexpr std::size_t kMostOutputs = 400;
  constexpr std::size_t kFewestOutputs = 50;
  constexpr std::size_t kMostScores = 4'000'000;
  const auto output = trial_.models.front()->graph.output();
  if (output.is_discrete()) return {};
  const auto size = trial_.data->size();
  const auto wanted = std::clamp(kMostScores / output.size, kFewestOutputs, kMostOutputs);
  auto sample = outputs(trial_.rng.stream("outputs").sample(size, std::min(wanted, size)));
  std::set<std::uint64_t> seen;
  std::erase_if(sample, [&](const SampledOutput& one) {
    return !all_finite(one.reference) ||
           !seen.insert(hash_of(trial_.data->encoded(one.row))).second;
  });
  return sample;
}

std::vector<Agreements> Evidence::compare(std::span<const Corruption> corruptions,
                                          RowList rows) const {
  const auto& space = trial_.method.space;
  const auto parts = parts_of(rows);
  const auto run = [&](const Job& job, JobInput& root) {
    const auto& corruption = corruptions[job.index / parts.size()];
    const auto own = parts[job.index % parts.size()];
    std::vector<std::uint64_t> hashes;
    std::vector<bool> unchanged;
    Agreements found;
    std::vector<Scores> scores;
    evaluate_all(
        evaluator(), trial_.models, own.size(),
        [&](std::size_t i, std::span<float> input) {
          auto encoded = trial_.data->encoded(own[i]);
          hashes.push_back(hash_of(encoded));
          if (corruption.apply) {
            encoded = corruption.apply(encoded, space.shape, corruption.severity,
                                       trial_.rng.stream(corruption.name).stream(own[i]));
          }
          unchanged.push_back(hash_of(encoded) == hashes.back());
          space.decode(encoded, input);
        },
        [&](std::size_t i, const Reader& reader) {
          if (reader.slot == 0) root.serve();
          reader.scores(scores);
          found.emplace_back(comparer_.compare(scores, own[i])).input_hash = hashes[i];
          found.back().is_unchanged = unchanged[i];
        });
    return found;
  };
  auto done = context_.queue.map<Agreements>("comparing " + trial_.models.back()->name,
                                             equal_jobs(parts.size() * corruptions.size()), run);
  std::vector<Agreements> all(corruptions.size());
  for (std::size_t job = 0; job < done.size(); ++job)
    std::ranges::move(std::exchange(done[job], {}), std::back_inserter(all[job / parts.size()]));
  return all;
}

Agreements Evidence::compare_findings(FindingStream& findings) const {
  std::set<std::uint32_t> seeds;
  Agreements found;
  std::vector<Finding> batch;
  std::vector<Scores> scores;
  const auto flush = [&] {
    evaluate_all(
        evaluator(), trial_.models, batch.size(),
        [&](std::size_t i, std::span<float> input) {
          trial_.method.space.decode(batch[i].input, input);
        },
        [&](std::size_t i, const Reader& reader) {
          reader.scores(scores);
          found.push_back(comparer_.compare(scores, batch[i].seed));
        });
    batch.clear();
  };
  while (auto* finding = findings.next()) {
    if (!finding->confirmed || !seeds.insert(finding->seed).second) continue;
    batch.push_back(std::move(*finding));
    if (batch.size() == evaluator().slots()) flush();
  }
  flush();
  return found;
}

Evidence::Searched Evidence::search(RowList rows) const {
  auto trial = trial_;
  trial.seeds = std::make_shared<const std::vector<std::uint32_t>>(rows.begin(), rows.end());
  const auto results = context_.engine.run({std::move(trial)});
  auto found = analyse(context_, results, [&](const TrialResult& /*result*/, FindingStream& own) {
    return compare_findings(own);
  });
  // A search also stays at a seed on which the oracle fires already.
  const auto& tally = results.front().tally;
  return {std::move(found.front()), tally.unmoved - std::min(tally.unmoved, tally.already_differ)};
}

}  // namespace dxrun
