#pragma once

#include <array>

#include "backend/evaluator.hpp"
#include "backend/onednn/pool.hpp"
#include "base/ranges.hpp"

namespace dxrun {

// What the shared library exports under the name dxrun_onednn_module.
struct OnednnModule {
  std::string_view (*source_hash)();
  // The evaluators of one factory have one pool of memory.
  EvaluatorFactory (*make_factory)(onednn::Pool::Share);
  std::string (*identity)();
  std::string (*instruction_set)();
};

namespace onednn {

// The other functions are computed one value at a time.
inline bool is_vectorised(const Unary& unary) {
  using enum Function;
  return contains(std::array{kClip, kErf, kGelu, kGeluTanh, kHardSigmoid, kHardSwish, kIsNan,
                             kLeakyRelu, kSigmoid, kTanh},
                  unary.function) ||
         (unary.function == kRaise && unary.alpha == 2);
}

}  // namespace onednn
}  // namespace dxrun
