#include "study/criteria/boundary_inputs.hpp"

#include <cmath>

#include "coverage/confidence.hpp"
#include "search/outputs/comparison.hpp"
#include "search/vectors.hpp"

namespace dxrun {
namespace {

enum WalkStage : std::uint8_t { kToBoundary, kBeyond };  // NOLINT(*-enum-class)

// Newton's method on the logits, which for numbers takes the shortest way in L2.
class BoundaryWalk final : public Generator {
 public:
  Routine search(Search& search) const override {
    constexpr int kMostTries = 10;
    const int right = predicted_class(search.scores().front());
    Position at{search.copy_of_seed(), search.start_walk()};
    // Dither lets a step of less than a grey level move its share of the pixels.
    for (auto draws = search.rng("dither"); auto& value : at.x)
      value += search.space().kind == InputKind::kImage ? draws.uniform(-0.49F, 0.49F) : 0;
    Floats seen(at.x.size());
    Floats gradient(at.x.size());
    for (const auto stage : {kToBoundary, kBeyond}) {
      if (stage == kBeyond) co_await search.evaluate_valid(at.x, seen);
      const int rival = best_other(search.scores().front(), right);
      const auto lead_now = [&] {
        return stage == kBeyond ? log_odds(search, rival) : closest(search, right);
      };
      const auto [enough, goal, most] = kBounds.at(stage);
      auto lead = lead_now();
      double share = 1;
      for (int tries = 0; tries < kMostTries && lead.value < enough; ++tries) {
        if (share == 1) co_await search.gradient(lead.terms, gradient);
        auto next = stepped(search, at, gradient, share * (goal - lead.value));
        co_await search.evaluate_valid(next.x, seen);
        share /= 2;
        if (auto now = lead_now(); now.value > lead.value && now.value < most) {
          std::tie(at, lead, share) = std::tuple{std::move(next), std::move(now), 1.0};
          search.keep_raw_input(stage);
        }
      }
    }
  }

 private:
  struct Position {
    Floats x;
    Walk walk;
  };
  // What the walk raises, with its derivative.
  struct Lead {
    double value = 0;
    std::vector<Term> terms;
  };
  struct Bounds {
    double enough;
    double goal;
    double most;
  };
  // The first stage ends within 0.3 logits of the boundary, and the second at a probability of 99%.
  static constexpr std::array<Bounds, 2> kBounds{{{-0.3, -0.15, -0.01}, {4.6, 6, INFINITY}}};

  static Lead closest(const Search& search, int right) {
    const auto& logits = search.scores().front();
    const int rival = best_other(logits, right);
    const auto tensor = search.graph(0).scores();
    return {logits[rival] - logits[right], {{0, tensor, rival, 1}, {0, tensor, right, -1}}};
  }

  static Lead log_odds(const Search& search, int rival) {
    constexpr double kNegligible = 1e-4;
    auto others = search.scores().front();
    const float own = std::exchange(others[rival], -INFINITY);
    const Confidence among{others};
    const auto tensor = search.graph(0).scores();
    Lead lead{own - others[among.top] + std::log(among.probabilities[among.top]),
              {{0, tensor, rival, 1}}};
    for (int other = 0; const double share : among.probabilities) {
      if (share > kNegligible) lead.terms.push_back({0, tensor, other, -static_cast<float>(share)});
      ++other;
    }
    return lead;
  }

  // A text takes one edit. Other steps are made longer by what clipping takes from them.
  static Position stepped(const Search& search, const Position& from, const Floats& gradient,
                          double rise) {
    constexpr double kMostLengthening = 4;
    const auto& space = search.space();
    auto direction = gradient;
    const auto moved = [&](double stride) {
      auto next = from;
      next.walk(next.x, direction, std::isfinite(stride) ? static_cast<float>(stride) : 0);
      if (!space.is_text()) space.clip(next.x);
      return next;
    };
    if (space.is_text()) return moved(1);
    to_feature_units(direction, space);
    const double stride = rise / std::pow(norm(direction), 2);
    to_feature_units(direction, space);
    const auto tried = moved(stride);
    double gained = 0;
    for (std::size_t i = 0; i < gradient.size(); ++i)
      gained += gradient[i] * (tried.x[i] - from.x[i]);
    return moved(stride * std::clamp(rise / gained, 1.0, kMostLengthening));
  }
};

}  // namespace

std::vector<BoundaryInputs> search_boundary(Engine& engine, const Trial& trial,
                                            const std::shared_ptr<const Model>& model,
                                            SuiteRows rows, JobInput& job) {
  const auto& space = trial.method.space;
  Problems problems;
  Options of_constraint{Value{}, "", problems};
  Options of_oracle{Value{}, "", problems};
  const Method method{
      .space = space,
      .generator = std::make_shared<const BoundaryWalk>(),
      .constraint = constraints().make(of_constraint, std::string{space.traits().free_constraint},
                                       {}, {space}),
      .oracle = oracles().make(of_oracle, "changed", {}, {space, model->graph.output()}),
      .keeps_raw_inputs = true,
      .only_right_seeds = true};
  problems.throw_if_any();
  const auto tasks = to_vector(rows, [&](std::uint32_t row) {
    return Task{&method, trial.data.get(), row, {}, trial.rng.stream("boundary").stream(row)};
  });
  std::vector<Outcome> outcomes(tasks.size());
  const auto batcher = engine.batchers().share({model});
  for (std::size_t i = 0; i < tasks.size(); ++i) batcher->submit(tasks[i], outcomes[i]);
  while (batcher->turn()) job.serve();
  return to_vector(outcomes, [&](const Outcome& outcome) {
    BoundaryInputs made;
    for (const auto& raw : outcome.raw_inputs)
      (raw.aim == kBeyond ? made.confident : made.uncertain) = space.encode(raw.input);
    return made;
  });
}

}  // namespace dxrun
