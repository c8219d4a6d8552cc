#pragma once

#include <set>

#include "search/reader.hpp"

namespace dxrun {

// That a sum of terms, which is `at_seed` there, exceeds `bound`.
struct Condition {
  std::vector<Term> terms;
  double at_seed = 0;
  double bound = 0;
};

// Which ReLUs of a model are on, and which cell each pool takes. While that stays as it is, the
// model is linear in its input.
class Pattern {
 public:
  // Why a graph is not linear piece by piece; empty if it is.
  static std::string obstacle(const Graph& graph);

  // Of the input that the reader holds, which is the seed.
  Pattern(const Reader& reader, int model);

  double value_at_seed(const Term& term) const;
  // The conditions for the nodes before `end` that the reader's input breaks, worst first, without
  // those that have been given before.
  std::vector<Condition> broken(TensorId end, std::size_t most);
  void forget() { given_.clear(); }

 private:
  struct Breach {
    float by;
    TensorId tensor;
    int element;
    int over;  // the cell that it must stay above; -1 for a ReLU's sign
  };

  void check_pool(TensorId pool, std::vector<Breach>& breaches) const;

  Reader reader_;
  int model_;
  const Graph& graph_;
  std::vector<std::vector<float>> at_seed_;  // by tensor
  std::set<std::tuple<TensorId, int, int>> given_;
};

}  // namespace dxrun
