#pragma once

#include <Eigen/Core>

#include "base/rng.hpp"
#include "search/validity.hpp"

namespace dxrun {

// A column for each input.
using Batch = Eigen::MatrixXf;

// Dense layers with leaky ReLUs between them. It trains by Adam (Kingma and Ba 2015).
class Perceptron {
 public:
  using Trace = std::vector<Batch>;  // the input, and each layer's output

  Perceptron(const std::vector<int>& widths, Rng rng);

  Trace forward(Batch input) const;
  // From the gradient by the output to that by the input.
  Batch backward(const Trace& trace, Batch gradient) const;
  // One update, down the gradient that is given by the output.
  void learn(const Trace& trace, Batch gradient, float rate);

  void save(std::vector<float>& numbers) const;
  // From the front of `numbers`. Returns false where they are too few.
  bool load(std::span<const float>& numbers);

 private:
  // The last column of each matrix is the bias.
  std::vector<Eigen::MatrixXf> weights_;
  std::vector<Eigen::MatrixXf> momenta_;
  std::vector<Eigen::MatrixXf> squares_;
  float momentum_left_ = 1;
  float squares_left_ = 1;
};

// What the validity scores share: scaling, batches, and a threshold that held-out data sets.
class Scorer : public Validity {
 public:
  Scorer(Options& options, const InputSpace& space);

  Bytes fit(const Dataset& data) const final;
  bool load(const Bytes& fitted) final;
  float strangeness(std::span<const float> input, std::span<float> gradient) const final;

 protected:
  using Batches = std::function<std::optional<Batch>()>;

  virtual Perceptron untrained() const = 0;
  virtual void train(Perceptron& network, const Batches& next) const = 0;
  // Not negative, and larger for stranger inputs. `gradient`, if given, gets its derivative.
  virtual float raw_score(const Perceptron& network, const Batch& input, Batch* gradient) const = 0;

  int width;  // of what a network sees
  // Whether a network sees each element at a mean of 0 and a deviation of 1, or else within 0..1.
  bool standardised;

 private:
  // What a network sees of an input, before it is scaled.
  Eigen::ArrayXf shrunk(std::span<const float> input) const;

  // For each value of a large image, the mean that it enters. Other inputs leave both empty.
  std::vector<int> means_;
  Eigen::ArrayXf shares_;  // of a value in each mean
  ValiditySample sample_;
  std::size_t epochs_;
  std::optional<Perceptron> network_;
  Eigen::ArrayXf centres_;
  Eigen::ArrayXf factors_;
  float threshold_ = 1;
};

}  // namespace dxrun
