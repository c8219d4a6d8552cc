#pragma once

#include "study/criteria/leads.hpp"
#include "study/criteria/ordered_pools.hpp"
#include "study/criteria/orders.hpp"
#include "study/replication/claims.hpp"

namespace dxrun {

// One pool of one trial's seeds, on one model. The lists are by the pool's inputs.
struct ScoredPool {
  PoolKind kind = PoolKind::kNatural;
  PoolRows seeds;
  std::vector<Faults> faults;  // first the errors by the split's own labels
  std::vector<Priorities> orders;
  std::string misfit;  // as FaultDefinitions gives it

  // Of the inputs that are no seeds.
  Sample doubts;
  Sample wrong;    // 100 or 0
  Sample changes;  // the L2 distance from the seed, or the number of words
};

// The tables of the study `prioritisation`.
class OrderTables {
 public:
  OrderTables(const Published& published, std::vector<std::int64_t> budgets,
              const std::string& tested);

  // For one pool of one arm, on one model.
  void add(const Arm& arm, const Row& arm_label, const std::string& model,
           std::span<const ScoredPool* const> repetitions);
  std::vector<Table> tables() const;

 private:
  using Repetitions = std::span<const ScoredPool* const>;

  void add_scores(const Row& label, Repetitions repetitions);
  void add_selections(const Arm& arm, const Row& label, Repetitions repetitions);
  void judge(const Arm& arm, const std::string& subject, const ScoredPool& pool,
             std::span<const Contender> apfd);

  std::vector<std::int64_t> budgets_;
  std::string tested_;
  Table apfd_;
  Table selections_;
  Table pools_;
  Table scores_;
  Leads leads_;
  Claims claims_;
  std::vector<std::string> sentences_;
};

}  // namespace dxrun
