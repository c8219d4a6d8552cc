#pragma once

#include "backend/evaluator.hpp"
#include "config/options.hpp"
#include "input/input_space.hpp"

namespace dxrun {

// A further model, whose outputs a criterion takes in place of the tested model's neurons.
class Encoder {
 public:
  // Null, with a problem recorded, where the table is wrong.
  static std::shared_ptr<const Encoder> read(Options& options, const InputSpace& space);

  // `scaled` is the shape that the model takes.
  Encoder(Model model, InputSpace space, Shape scaled);

  std::size_t size() const;
  std::string identity() const { return models_.front()->sha256 + models_.front()->definition; }
  // `input` has its channels outermost, as a tensor is read.
  std::vector<float> outputs(std::span<const float> input) const;

 private:
  Models models_;
  InputSpace space_;
  Shape scaled_;
  mutable std::unique_ptr<Evaluator> evaluator_;
};

}  // namespace dxrun
