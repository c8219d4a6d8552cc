#include "study/gate/assessment.hpp"

#include <cmath>
#include <unordered_set>

namespace dxrun {
namespace {

// One look at a growing sample.
struct Look {
  RowList rows;       // that it adds
  std::size_t tests;  // it gets one part in so many of the 5% that the intervals may miss
};

// Each look doubles the sample, and takes half of the 5% that is left; the last takes all of that.
// So by Bonferroni's inequality all intervals hold together, and the gate may stop at any of them.
std::vector<Look> looks_at(RowList rows, std::size_t first) {
  std::vector<Look> looks;
  for (std::size_t seen = 0, tests = 1; seen < rows.size();) {
    const auto end = std::min(std::max(first, 2 * seen), rows.size());
    if (end < rows.size()) tests *= 2;
    looks.push_back({rows.subspan(seen, end - seen), tests});
    seen = end;
  }
  return looks;
}

void add_inputs(Condition& condition, Agreements inputs) {
  condition.dropped +=
      std::erase_if(inputs, [](const auto& one) { return !one.reference_is_finite; });
  std::ranges::move(inputs, std::back_inserter(condition.inputs));
}

bool is_same_model(const Model& a, const Model& b) {
  return a.sha256 == b.sha256 && a.layers == b.layers && a.definition == b.definition;
}

// How far apart the two outputs are, on a scale that only orders the inputs of one run.
std::pair<bool, double> distance_of(const Agreement& one) {
  if (!one.candidate_is_finite) return {true, INFINITY};
  const auto& errors = one.errors;
  return {one.is_confident || one.differs(),
          std::fmax(errors.probabilities,
                    std::fmax(errors.values,
                              errors.direction + (errors.length / errors.reference_length)))};
}

class Assessor {
 public:
  Assessor(StudyContext& context, Assessment& found, const GateLimits& limits)
      : context_{context}, found_{found}, limits_{limits}, evidence_{context, found.trial} {}

  void run(std::span<const Corruption> corruptions) {
    compare_clean();
    if (found_.is_identical) {
      found_.conditions.front() = {.name = "clean", .inputs = found_.clean().inputs};
      found_.conditions.front().checks = {
          {"identical", "pass", "the files and their preprocessing are identical"}};
    }
    keep_real_findings();
    if (found_.is_identical) return;
    if (!corruptions.empty() && goes_on("the corruptions")) compare_corrupted(corruptions);
    if (limits_["search"] && goes_on("the search")) search();
    if (found_.verdict() != "pass" && !seeds_.empty()) find_layer();
  }

 private:
  const Trial& trial() const { return found_.trial; }
  void judge_again(Condition& condition, std::size_t tests) const {
    judge(condition, found_.clean(), trial(), limits_, tests);
  }

  bool goes_on(const std::string& next) {
    const bool is_open =
        found_.verdict() != "fail" && found_.clean().checks.front().verdict == "pass";
    if (!is_open) found_.not_tried.push_back(next);
    return is_open;
  }

  // The seeds come first, and shuffled, so that each look is at a random sample even of a sorted
  // file.
  void compare_clean() {
    const auto& drawn = *trial().seeds;
    std::vector<bool> is_seed(trial().data->size());
    for (const auto row : drawn) is_seed[row] = true;
    auto rows = trial().rng.stream("looks").sample(is_seed.size(), is_seed.size());
    std::ranges::stable_partition(rows, [&](std::uint32_t row) { return is_seed[row]; });
    auto inputs = std::move(evidence_.compare(std::array{Corruption{}}, rows).front());
    std::unordered_set<std::uint64_t> seen;
    found_.repeats =
        std::erase_if(inputs, [&](const auto& one) { return !seen.insert(one.input_hash).second; });
    auto& clean = found_.conditions.emplace_back(Condition{"clean"});
    add_inputs(clean, std::move(inputs));
    found_.seeds = std::min(drawn.size(), clean.inputs.size());
    seeds_ = to_vector(std::span{clean.inputs}.first(found_.seeds), &Agreement::row);
    judge_again(clean, 1);
  }

  // They make a regression suite, and the report shows them first.
  void keep_real_findings() {
    constexpr std::size_t kMostFindings = 300;
    constexpr std::size_t kMostShown = 5;
    auto order = all_of(found_.clean().inputs);
    std::ranges::stable_sort(order, std::greater{}, [](auto* one) { return distance_of(*one); });
    std::vector<std::uint32_t> confident;
    for (const auto* input : order) {
      if (input->is_confident && confident.size() < kMostFindings) confident.push_back(input->row);
      if (worst_.size() < kMostShown && distance_of(*input) > std::pair{false, double{kFloatNoise}})
        worst_.push_back(input->row);
    }
    evidence_.search(confident);
    if (found_.clean().verdict() != "pass") found_.worst = evidence_.outputs(worst_);
  }

  void compare_corrupted(std::span<const Corruption> corruptions) {
    constexpr std::size_t kFirstLook = 220;  // the fewest with which one confident input can pass
    auto& conditions = found_.conditions;
    for (const auto& corruption : corruptions)
      conditions.push_back({corruption.name, Condition::Kind::kCorrupted});
    const auto own = std::span{conditions}.last(corruptions.size());
    for (const auto& [rows, tests] : looks_at(seeds_, kFirstLook)) {
      auto open = indices_below(own.size());
      std::erase_if(open, [&](std::size_t i) { return !own[i].is_open(); });
      if (open.empty() || found_.verdict() == "fail") break;
      auto more = evidence_.compare(to_vector(open, [&](auto i) { return corruptions[i]; }), rows);
      for (std::size_t i = 0; i < open.size(); ++i) {
        add_inputs(own[open[i]], std::move(more[i]));
        judge_again(own[open[i]], tests);
      }
    }
    if (std::ranges::all_of(own, [](const auto& one) { return one.verdict() == "skipped"; })) {
      auto& check = own.front().checks.front();
      check.verdict = "undecided";
      check.advice =
          "No corruption is left to check. Choose others in study.corruptions, or "
          "none, as in study.corruptions = []";
    }
  }

  void search() {
    constexpr std::size_t kFirstLook = 48;
    auto& searched = found_.conditions.emplace_back(Condition{"search", Condition::Kind::kSearch});
    auto clean = found_.clean().inputs.begin();  // the seeds are its first inputs
    for (const auto& [rows, tests] : looks_at(seeds_, kFirstLook)) {
      if (!searched.is_open()) break;
      Agreements inputs(clean, clean + std::ssize(rows));
      clean += std::ssize(rows);
      auto [found, unmoved] = evidence_.search(rows);
      for (auto& one : found) *std::ranges::find(inputs, one.row, &Agreement::row) = std::move(one);
      add_inputs(searched, std::move(inputs));
      searched.unmoved += unmoved;
      judge_again(searched, tests);
    }
  }

  void find_layer() {
    constexpr std::size_t kOrdinaryRows = 24;
    auto rows = worst_;
    for (const auto row : std::span{seeds_}.first(std::min(kOrdinaryRows, seeds_.size()))) {
      if (!contains(rows, row)) rows.push_back(row);
    }
    found_.layers = compare_layers(context_, trial(), rows);
  }

  StudyContext& context_;
  Assessment& found_;
  const GateLimits& limits_;
  Evidence evidence_;
  std::vector<std::uint32_t> seeds_;
  std::vector<std::uint32_t> worst_;
};

}  // namespace

std::string Assessment::verdict() const {
  for (const auto* word : {"fail", "undecided"}) {
    if (contains(conditions, word, &Condition::verdict)) return word;
  }
  return "pass";
}

Assessment assess(StudyContext& context, Trial trial, std::span<const Corruption> corruptions,
                  const GateLimits& limits) {
  Assessment found{std::move(trial)};
  found.is_identical = is_same_model(*found.trial.models[0], *found.trial.models[1]);
  Assessor{context, found, limits}.run(corruptions);
  return found;
}

}  // namespace dxrun
