#pragma once

#include "search/finding.hpp"
#include "store/input_chunks.hpp"

namespace dxrun {

// Consecutive rows of /findings, column by column.
struct FindingBlock {
  struct Breakdown {
    std::uint64_t row = 0;  // within the block
    std::uint32_t model = 0;
    std::string layer;
  };

  template <class Item>
  struct InRow {
    std::uint64_t row = 0;  // within the block
    Item item;
  };

  std::vector<std::int64_t> trial, seed, step, seed_row;
  std::vector<std::uint8_t> confirmed, non_finite;
  std::vector<float> output, l1, l2, linf, strangeness;
  std::vector<Breakdown> breakdowns;
  std::vector<InRow<Twin>> twins;
  std::vector<InRow<MutationStep>> mutations;
  std::vector<InputChunk> inputs;

  // All but `trial`, `seed_row` and `inputs`. NaN pads a row of fewer than `outputs` numbers.
  static FindingBlock of(std::span<const Finding> findings, std::size_t outputs) {
    FindingBlock block;
    for (const auto& finding : findings) {
      if (finding.non_finite())
        block.breakdowns.push_back({block.seed.size(), finding.bad_model, finding.bad_layer});
      if (!finding.twin.output.empty()) block.twins.push_back({block.seed.size(), finding.twin});
      for (const auto& step : finding.mutations)
        block.mutations.push_back({block.seed.size(), step});
      block.seed.push_back(finding.seed);
      block.step.push_back(finding.step);
      block.confirmed.push_back(finding.confirmed ? 1 : 0);
      block.non_finite.push_back(finding.non_finite() ? 1 : 0);
      block.output.insert(block.output.end(), finding.output.begin(), finding.output.end());
      block.output.resize(block.seed.size() * outputs, std::numeric_limits<float>::quiet_NaN());
      block.strangeness.push_back(finding.strangeness);
      block.l1.push_back(finding.l1);
      block.l2.push_back(finding.l2);
      block.linf.push_back(finding.linf);
    }
    return block;
  }
};

}  // namespace dxrun
