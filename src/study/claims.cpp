#include "study/claims.hpp"

namespace dxrun {

std::string judge_claim(const Sample& effects, double needs) {
  if (without_gaps(effects).size() < 3) return "inconclusive";
  const auto [low, high] = confidence_interval(effects);
  if (low > needs) return "holds";
  return high <= needs ? "does not hold" : "inconclusive";
}

void Claims::add(const std::string& claim, const std::string& subject, const std::string& effect,
                 const Sample& effects, double needs, bool comparable) {
  const auto [low, high] = confidence_interval(effects);
  table_.add({{"claim", claim},
              {"subject", subject},
              {"effect", effect},
              {"needs", needs},
              {"ours", mean(effects)},
              {"low", low},
              {"high", high},
              {"verdict", comparable ? judge_claim(effects, needs) : "not comparable"}});
}

void Claims::append_to(std::vector<Table>& tables) const {
  if (table_.rows() == 0) return;
  tables.emplace_back(table_).notes = {
      "low and high bound the 95% interval of the effect over the repetitions, paired by "
      "repetition.",
      "A claim holds if low is above what it needs, and does not if high is not. Fewer than 3 "
      "repetitions decide nothing."};
}

}  // namespace dxrun
