#include <algorithm>
#include <cmath>

#include "input/units.hpp"
#include "search/attacks/margin_objective.hpp"
#include "search/noise.hpp"
#include "search/vectors.hpp"

namespace dxrun {
namespace {

std::size_t classes(const Model& model) { return model.graph[model.graph.scores()].shape.size(); }

// A loss on one model's logits, which is maximised.
struct ApgdLoss {
  int model = 0;
  int label = 0;
  std::optional<int> rival;  // for a targeted loss
  bool by_ratio = false;     // the difference of logits ratio; otherwise cross-entropy

  double operator()(const Search& search, std::vector<Term>& terms) const {
    const auto& logits = search.scores()[model];
    std::vector<double> slopes(logits.size());
    const double loss = by_ratio ? logit_ratio(logits, slopes) : cross_entropy(logits, slopes);
    // Only the direction counts, and a sure model's slopes would underflow.
    const double steepest =
        std::abs(std::ranges::max(slopes, {}, [](double x) { return std::abs(x); }));
    terms.clear();
    for (int i = 0; i < std::ssize(slopes); ++i) {
      if (slopes[i] != 0 || i == label)
        terms.push_back({model, search.graph(model).scores(), i,
                         static_cast<float>(steepest > 0 ? slopes[i] / steepest : 0)});
    }
    return loss;
  }

  // Summed over the other classes, which stays accurate when the model is very sure.
  double cross_entropy(const Scores& logits, std::vector<double>& slopes) const {
    const int own = rival.value_or(label);
    const double sign = rival ? -1 : 1;
    const double top = logits[best_other(logits, own)];
    double others = 0;
    for (int i = 0; i < std::ssize(logits); ++i) {
      if (i != own) slopes[i] = sign * std::exp(logits[i] - top);
      others += sign * slopes[i];
    }
    slopes[own] = -sign * others;
    const double log_odds = top - logits[own] + std::log(others);
    return sign * (std::max(log_odds, 0.0) + std::log1p(std::exp(-std::abs(log_odds))));
  }

  double logit_ratio(const Scores& logits, std::vector<double>& slopes) const {
    const auto ranked = ranked_classes(logits);
    const int other = rival.value_or(best_other(logits, label));
    const int third = ranked[2];
    const int fourth = ranked[rival ? 3 : 2];
    const double spread =
        logits[ranked[0]] - ((double{logits[third]} + logits[fourth]) / 2) + 1e-12;
    const double loss = (logits[other] - logits[label]) / spread;
    slopes[other] += 1;
    slopes[label] -= 1;
    slopes[ranked[0]] -= loss;
    slopes[third] += loss / 2;
    slopes[fourth] += loss / 2;
    return loss;
  }
};

// When the step is halved: at the ends of ever shorter windows, if the loss has not kept rising.
class Checkpoints {
 public:
  Checkpoints(std::int64_t steps, double first_loss)
      : window_{share_of(steps, 22)},
        shortening_{share_of(steps, 3)},
        shortest_{share_of(steps, 6)},
        last_{first_loss} {}

  bool halves_after(double loss, double best) {
    if (loss > std::exchange(last_, loss)) ++rises_;
    if (++steps_ < window_) return false;
    halved_ = 4 * rises_ <= 3 * window_ || (!halved_ && best <= best_before_);
    best_before_ = best;
    steps_ = rises_ = 0;
    window_ = std::max(window_ - shortening_, shortest_);
    return halved_;
  }

 private:
  static std::int64_t share_of(std::int64_t steps, int percent) {
    return std::max<std::int64_t>(steps * percent / 100, 1);
  }

  std::int64_t window_;
  std::int64_t shortening_;
  std::int64_t shortest_;
  double last_;
  std::int64_t steps_ = 0;
  std::int64_t rises_ = 0;
  bool halved_ = true;
  double best_before_ = 0;
};

// Croce and Hein 2020. The position stays real, and the models see its valid form.
class Apgd final : public Generator {
 public:
  Apgd(Options& options, const GeneratorContext& context)
      : loss_{options.choice(
            "loss", "ce", {"ce", "dlr", "targeted"},
            "cross-entropy, difference of logits ratio, or that for 9 classes in turn")},
        restarts_(options.integer("restarts", 1, kAtLeastOne, "runs from other starts")),
        target_{read_target(options, context, 0, "the index of the model whose loss is raised")} {
    traits = {.needs_classes = true, .default_constraint = "linf"};
  }

  void fit(Options& options, const ArmContext& arm) override {
    if (!arm.constraint.radius())
      options.reject("name", R"(takes its radius from the constraint "linf" or "l2")");
    max_steps_ = options.integer(
        "max_steps", usual_steps(arm), kAtLeastOne,
        "N: of a run; fewer by default where budget.passes_per_seed pays for fewer");
    if (arm.passes_per_seed && static_cast<std::size_t>(*arm.passes_per_seed) <=
                                   2 * arm.input_passes + (max_steps_ * (arm.input_passes + 1)))
      options.declare_idle("where budget.passes_per_seed pays for one run only", "restarts");
    const std::size_t needed = loss_ == "ce" ? 0 : (loss_ == "dlr" ? 3 : 4);
    if (std::ranges::any_of(arm.subjects, [&](auto& model) { return classes(*model) < needed; }))
      options.reject("loss", "needs {} classes or more; use \"ce\"", needed);
  }

  Routine search(Search& search) const override {
    const int model = search.choose_target(target_);
    const auto ranked = ranked_classes(search.scores()[model]);
    std::vector rivals{search.aimed_class(model)};
    if (loss_ == "targeted" && !rivals.front())
      rivals.assign(ranked.begin() + 1, ranked.begin() + std::min(1 + kRivals, ranked.size()));
    Floats seen(search.seed().size());
    auto rng = search.rng("start");
    for (std::size_t run = 0; run < restarts_ * rivals.size() && !search.verdict().firm; ++run) {
      const auto rival = rivals[run % rivals.size()];
      const bool by_ratio = loss_ != "ce" && (!rival || ranked.size() > 3);
      co_await ascend(search, {model, ranked.front(), rival, by_ratio}, rng, seen);
    }
    if (search.verdict().firm) co_await search.report(search.steps());
  }

 private:
  struct Point {
    Floats x;
    Floats gradient;
    double loss = 0;
  };

  static constexpr std::size_t kRivals = 9;

  // The runs share the budget. The seed and each run's start are evaluated too.
  std::int64_t usual_steps(const ArmContext& context) const {
    if (!context.passes_per_seed) return 100;
    std::size_t runs = restarts_;
    if (loss_ == "targeted" && !context.aims_at_class && !context.subjects.empty())
      runs *= std::clamp<std::size_t>(classes(*context.subjects.front()) - 1, 1, kRivals);
    const auto each = static_cast<std::int64_t>(context.input_passes);
    const auto for_run = (*context.passes_per_seed - each) / static_cast<std::int64_t>(runs);
    return std::clamp<std::int64_t>((for_run - each) / (each + 1), 1, 100);
  }

  // fit() refuses a constraint that has none.
  static Radius radius_of(const Search& search) {
    return search.constraint().radius().value_or(Radius{});
  }

  // Adds `times` the radius, as a direction of length 1 in its norm.
  static void move(const Search& search, Floats direction, float times, Floats& x) {
    const auto& space = search.space();
    const auto [kind, epsilon] = radius_of(search);
    const double length = norm(direction);
    for (std::size_t i = 0; i < x.size(); ++i) {
      const double full = kind == Norm::kLinf ? in_data_units(space, i, epsilon)
                                              : epsilon * space.unit * space.scale(i) / length;
      x[i] += static_cast<float>(times * full * direction[i]);
    }
    search.constraint().confine(search.seed(), x);
  }

  static Floats random_start(const Search& search, Rng& rng) {
    auto x = search.copy_of_seed();
    Floats direction(x.size());
    float largest = 1;
    if (radius_of(search).norm == Norm::kLinf) {
      for (auto& value : direction) value = rng.uniform(-1, 1);
      largest = std::max(std::ranges::max(direction), -std::ranges::min(direction));
    } else {
      draw_noise(rng, direction);
    }
    move(search, direction, 1 / largest, x);
    return x;
  }

  static Floats stepped(const Search& search, const Point& from, float step) {
    auto direction = from.gradient;
    if (radius_of(search).norm == Norm::kLinf) {
      for (auto& value : direction) value = sign_of(value);
    } else {
      to_feature_units(direction, search.space());
    }
    auto x = from.x;
    if (norm(direction) > 0) move(search, direction, step, x);
    return x;
  }

  Routine ascend(Search& search, ApgdLoss loss, Rng& rng, Floats& seen) const {
    constexpr float kAgainstMomentum = 0.75;
    Point now{random_start(search, rng), Floats(seen.size())};
    Point best;
    Floats previous = now.x;
    std::optional<Checkpoints> checkpoints;
    std::vector<Term> objective;
    float size = 2;
    for (std::int64_t step = 0;; ++step) {
      co_await search.evaluate_valid(now.x, seen);
      if (search.verdict().firm || step == max_steps_) co_return;
      now.loss = loss(search, objective);
      co_await search.gradient(objective, now.gradient);
      if (step == 0 || now.loss > best.loss) best = now;
      if (!checkpoints) {
        checkpoints.emplace(max_steps_, now.loss);
      } else if (checkpoints->halves_after(now.loss, best.loss)) {
        size /= 2;
        now = best;
      }
      auto next = stepped(search, now, size);
      for (std::size_t i = 0; step > 0 && i < next.size(); ++i) {
        next[i] = now.x[i] + (kAgainstMomentum * (next[i] - now.x[i])) +
                  ((1 - kAgainstMomentum) * (now.x[i] - previous[i]));
      }
      search.constraint().confine(search.seed(), next);
      previous = std::exchange(now.x, std::move(next));
    }
  }

  std::string loss_;
  std::size_t restarts_;
  std::int64_t max_steps_ = 0;
  std::optional<std::int64_t> target_;
};

}  // namespace

std::unique_ptr<Generator> make_apgd(Options& options, const GeneratorContext& context) {
  return std::make_unique<Apgd>(options, context);
}

}  // namespace dxrun
