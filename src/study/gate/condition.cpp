// The gate's checks. One passes only if its whole interval is within its limit.
#include "study/gate/condition.hpp"

#include <cmath>
#include <unordered_map>

#include <fmt/format.h>

#include "study/gate/slices.hpp"

namespace dxrun {
namespace {

// How much of the reference's response to the clean inputs is left: the slope of a regression.
double response_kept(const Agreements& corrupted, const Agreements& clean) {
  std::unordered_map<std::uint32_t, double> of_row;
  for (const auto& input : clean) of_row[input.row] = input.projection;
  const auto before = sample_over(corrupted, [&](const auto& one) { return of_row.at(one.row); });
  const double centre = mean(before);
  double products = 0;
  double squares = 0;
  for (std::size_t i = 0; i < before.size(); ++i) {
    products += (before[i] - centre) * corrupted[i].projection;
    squares += (before[i] - centre) * (before[i] - centre);
  }
  return ratio(products, squares);
}

class Judge {
 public:
  Judge(Condition& condition, const Trial& trial, const GateLimits& limits, std::size_t tests)
      : condition_{condition},
        trial_{trial},
        limits_{limits},
        tests_{tests},
        estimates_{condition.inputs, tests} {}

  void check_clean() {
    check_reference();
    if (condition_.inputs.empty()) return;
    check_form();
    check_finite();
    check_classes();
    check_groups();
    check_outputs();
  }

  // Two models that both get nonsense may well agree, and need not.
  void check_corrupted(const Condition& clean) {
    constexpr double kLeastResponse = 0.25;
    if (2 * std::ranges::count_if(condition_.inputs, &Agreement::is_unchanged) >
        std::ssize(condition_.inputs))
      return add({"reference", "skipped", "it leaves most of the inputs as they are"});
    if (!(response_kept(condition_.inputs, clean.inputs) >= kLeastResponse)) {
      return add({"reference", "skipped",
                  "the reference no longer tells these inputs apart, so they show nothing"});
    }
    check_finite();
    check_outputs();
  }

  void check_search() {
    const auto& inputs = condition_.inputs;
    const auto hits = std::ranges::count_if(inputs, &Agreement::is_confident);
    const auto unmoved = condition_.unmoved;
    const auto moved = std::max<double>(hits, std::ssize(inputs) - static_cast<double>(unmoved));
    check("search", share_estimate(hits, moved, tests_),
          "a search makes the two disagree confidently on {} of the inputs",
          "The findings are inputs on which they do; `dxrun export` saves them");
    if (2 * unmoved <= inputs.size() && moved > 0) return;
    if (condition_.verdict() == "fail") return;
    condition_.checks = {
        {"search", "undecided",
         fmt::format("{} of {} searches could not change their input", unmoved, inputs.size()),
         "Widen the constraint or the columns' rules, or turn the search off with "
         "study.limits.search = \"none\""}};
  }

 private:
  OutputSpec output() const { return trial_.models.front()->graph.output(); }
  void add(GateCheck check) { condition_.checks.push_back(std::move(check)); }

  std::optional<double> limit_of(const std::string& name) const {
    const auto limit = limits_[name];
    const bool widens = limit && condition_.kind == Condition::Kind::kCorrupted;
    return widens ? *limit * limits_.corrupted() : limit;
  }

  void check(const std::string& name, const Estimate& estimate, const std::string& sentence,
             const std::string& advice = "") {
    const auto limit = limit_of(name);
    if (!limit || std::isnan(estimate.value)) return;
    const auto [low, high] = estimate.interval;
    const auto* verdict = high <= *limit ? "pass" : (low > *limit ? "fail" : "undecided");
    add({name, verdict,
         fmt::format("{}; the limit is {:g}%", fmt::format(fmt::runtime(sentence), estimate.text()),
                     *limit),
         low > *limit ? advice : "", estimate, *limit});
  }

  bool gives_one_answer() const {
    const auto& inputs = condition_.inputs;
    return std::ranges::all_of(inputs, [&](const Agreement& one) {
      return output().is_discrete() ? one.given == inputs.front().given
                                    : one.projection == inputs.front().projection;
    });
  }

  bool beats_the_mean() const {
    const auto truths = sample_over(condition_.inputs,
                                    [&](const auto& one) { return trial_.data->value(one.row); });
    const double centre = mean(truths);
    return estimates_.mean_of(&Errors::reference_loss) <
           mean(sample_over(truths, [&](double truth) { return std::abs(truth - centre); }));
  }

  void check_reference() {
    constexpr std::size_t kInputsPerDropped = 20;
    const bool labelled = estimates_.is_labelled();
    const auto accuracy = labelled && output().has_classes()
                              ? estimates_.accuracy(&Errors::reference_loss)
                              : Estimate{};
    std::string flaw;
    if (condition_.dropped * kInputsPerDropped > condition_.inputs.size()) {
      flaw = fmt::format("gives NaN or infinity for {} inputs", condition_.dropped);
    } else if (gives_one_answer()) {
      flaw =
          fmt::format("gives one {} for all inputs", output().has_classes() ? "class" : "answer");
    } else if (accuracy.interval.low <= ratio(100, output().size)) {
      flaw = "is not shown to beat guessing";
    } else if (labelled && !output().has_classes() && !beats_the_mean()) {
      flaw = "is no better than always answering the mean";
    }
    if (flaw.empty())
      return add({"reference", "pass", "the reference tells the inputs apart", "", accuracy});
    add({"reference", "undecided", "the reference " + flaw,
         "Check its unit, mean and std and the labels, or give more inputs of more kinds",
         accuracy});
  }

  void check_form() {
    const auto ours = form_of(*trial_.models[0]);
    const auto theirs = form_of(*trial_.models[1]);
    if (!limits_["probabilities"]) return;
    if (ours == theirs) return add({"form", "pass", "both give " + ours});
    add({"form", "fail",
         fmt::format("it gives {} where the reference gives {}, so callers get other numbers",
                     theirs, ours),
         "Export it with the same last operator as the reference"});
  }

  void check_finite() {
    const auto& inputs = condition_.inputs;
    const auto count = std::ranges::count(inputs, false, &Agreement::candidate_is_finite);
    add({"finite",
         count == 0 ? "pass" : "fail",
         fmt::format("it gives NaN or infinity for {} of the {} inputs", count, inputs.size()),
         "Keep the layer that overflows in single precision",
         {100 * ratio(count, inputs.size())},
         0});
  }

  void check_outputs() {
    constexpr auto kRecalibrate = "Calibrate on inputs like these, preprocessed in the same way";
    const NearTies ties{all_of(condition_.inputs)};
    if (output().has_classes() && estimates_.is_labelled()) {
      check("accuracy_loss", estimates_.accuracy_loss(),
            "its accuracy is lower by {} of the inputs");
      check("regressions", estimates_.share([&](const auto& one) {
        return one.is_regression() ? ties.weight(one) : 0;
      }),
            "it is wrong where the reference is right on {} of the inputs");
    }
    check("disagreement", estimates_.share([&](const auto& one) { return ties.weight(one); }),
          "it gives another answer than the reference on {} of the inputs, not counting near-ties "
          "that cancel out");
    check("probabilities", estimates_.mean_error(&Errors::probabilities),
          "its probabilities are off by {} on average");
    check("logits", estimates_.mean_error(&Errors::logits, &Errors::logit_scale),
          "its logits are off by {} of their scale on average");
    check("values", estimates_.mean_error(&Errors::values),
          "its values are off by {} of their standard deviation on average" + worst_value(),
          "Check the unit and the order of its outputs");
    if (estimates_.is_labelled())
      check("error_increase", estimates_.error_increase(), "its mean error is larger by {}");
    check("direction", estimates_.mean_error(&Errors::direction),
          "its embeddings' cosine with the reference's falls short of 1 by {} on average");
    check("length", estimates_.mean_error(&Errors::length, &Errors::reference_length),
          "its embeddings' lengths are off by {} on average",
          "Check that both normalise their embeddings, or that neither does");
    if (condition_.inputs.size() > 2 * OutputComparer::kNeighbours) {
      check("neighbours", estimates_.share(&Agreement::loses_neighbour),
            fmt::format("its nearest neighbour is none of the reference's nearest {} for {{}} of "
                        "the inputs",
                        OutputComparer::kNeighbours));
    }
    check("confident", estimates_.share(&Agreement::is_confident),
          "the two disagree confidently on {} of the inputs",
          condition_.kind == Condition::Kind::kCorrupted ? kRecalibrate : "");
  }

  std::string worst_value() const {
    if (output().kind != OutputKind::kValues || output().size == 1) return "";
    std::vector<double> sums(output().size);
    for (const auto& input : condition_.inputs) {
      if (input.candidate_is_finite)
        sums[static_cast<std::size_t>(input.errors.worst_value)] += input.errors.values;
    }
    return fmt::format(", most of all value {}", std::ranges::max_element(sums) - sums.begin());
  }

  void check_classes() {
    if (const auto limit = limits_["one_class"]) {
      const auto inputs = all_of(condition_.inputs);
      check_slices("one_class", *limit, class_slices(inputs, output(), trial_.method.space),
                   overall_share(),
                   "Check the order of the classes, and calibrate on each of them");
    }
  }

  // A group's rows differ where the answer does, or where an error is thrice its limit for a mean.
  double differs(const Agreement& one, const NearTies& ties) const {
    constexpr double kFactor = 3;
    const auto exceeds = [&](const char* name, double error) {
      return 100 * error > kFactor * limits_[name].value_or(INFINITY);
    };
    const auto& errors = one.errors;
    const bool is_far = exceeds("probabilities", errors.probabilities) ||
                        exceeds("logits", errors.logits / logit_scale_) ||
                        exceeds("values", errors.values) || exceeds("direction", errors.direction);
    return one.is_confident || is_far ? 1 : ties.weight(one);
  }

  double overall_share() const {
    const NearTies ties{all_of(condition_.inputs)};
    return estimates_.share([&](const auto& one) { return ties.weight(one); }).value;
  }

  // A rare class can be lost in one group and hardly move its share of all rows, so the classes of
  // each group are checked too.
  void check_groups() {
    constexpr auto kAdvice = "Check how that column is encoded, and calibrate on such rows too";
    const auto limit = limits_["one_group"];
    if (!limit) return;
    std::vector<Slice> groups;
    std::vector<Slice> classes;
    for (const auto& [name, members] : groups_of(condition_.inputs, *trial_.data)) {
      const NearTies ties{members};
      auto& group = groups.emplace_back(
          Slice{name, "the rows where " + name, static_cast<double>(members.size())});
      for (const auto* member : members) group.changed += differs(*member, ties);
      for (auto& slice : class_slices(members, output(), trial_.method.space)) {
        classes.push_back({slice.name + " where " + name, slice.inputs + " where " + name,
                           slice.count, slice.changed, slice.remark, /*is_derived=*/true});
      }
    }
    const NearTies ties{all_of(condition_.inputs)};
    check_slices("one_group", *limit, groups,
                 estimates_.share([&](const auto& one) { return differs(one, ties); }).value,
                 kAdvice);
    if (const auto of_class = limits_["one_class"])
      check_slices("one_class_in_group", *of_class, classes, overall_share(), kAdvice);
  }

  // A slice with too few inputs to be decided is named as such. But one that is shown to differ
  // more than all inputs do, and may be past the limit, leaves the check undecided.
  void check_slices(const std::string& name, double limit, const std::vector<Slice>& slices,
                    double overall, const std::string& advice) {
    struct Judged {
      const Slice* slice;
      Estimate estimate;
      int severity;  // 0 is a pass, 1 too rare, 2 undecided and 3 a failure
    };
    constexpr std::array kVerdicts{"pass", "skipped", "undecided", "fail"};
    constexpr std::size_t kMostShown = 5;
    std::vector<Judged> all;
    for (const auto& slice : slices) {
      const auto estimate = share_estimate(slice.changed, slice.count, slices.size());
      const auto [low, high] = estimate.interval;
      all.push_back(
          {&slice, estimate, high <= limit ? 0 : (low > limit ? 3 : (low > overall ? 2 : 1))});
    }
    std::ranges::stable_sort(all, std::greater{}, [](const auto& one) { return one.slice->count; });
    for (const auto& [slice, estimate, severity] : all) {
      if (severity == 1 && !slice->is_derived)
        condition_.too_rare.push_back(fmt::format("{} ({})", slice->name, slice->count));
    }
    if (std::erase_if(all, [](const Judged& one) { return one.severity == 1; }) > 0 && all.empty())
      add({name, kVerdicts[1], "each has too few inputs to be checked"});
    if (all.empty()) return;
    std::ranges::stable_sort(all, std::greater{}, [](const Judged& one) {
      return std::pair{one.severity, one.estimate.interval.low};
    });
    for (const auto& [slice, estimate, severity] :
         std::span{all}.first(std::min(all.size(), kMostShown))) {
      if (severity == 0) break;
      condition_.slices.push_back(
          Row{{"check", name}, {"slice", slice->inputs}, {"inputs", count_cell(slice->count)}} +
          with_interval("changed", estimate.value, estimate.interval) +
          Row{{"verdict", kVerdicts.at(severity)}});
    }
    const auto& [worst, estimate, severity] = all.front();
    add({name, kVerdicts.at(severity),
         fmt::format("the two differ on {} of {}{}; the limit is {:g}%", estimate.text(),
                     worst->inputs, worst->remark, limit),
         severity == 2 ? fmt::format("Give more such inputs than these {}", worst->count) : advice,
         estimate, limit});
  }

  Condition& condition_;
  const Trial& trial_;
  const GateLimits& limits_;
  std::size_t tests_;
  Estimates estimates_;
  double logit_scale_ = estimates_.mean_of(&Errors::logit_scale);
};

}  // namespace

std::string Condition::verdict() const {
  for (const auto* worst : {"fail", "undecided", "pass"}) {
    if (contains(checks, worst, &GateCheck::verdict)) return worst;
  }
  return "skipped";
}

void judge(Condition& condition, const Condition& clean, const Trial& trial,
           const GateLimits& limits, std::size_t tests) {
  condition.checks.clear();
  Judge checks{condition, trial, limits, tests};
  switch (condition.kind) {
    case Condition::Kind::kClean:
      return checks.check_clean();
    case Condition::Kind::kCorrupted:
      return checks.check_corrupted(clean);
    case Condition::Kind::kSearch:
      return checks.check_search();
  }
}

}  // namespace dxrun
