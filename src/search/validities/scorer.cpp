#include "search/validities/scorer.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

namespace dxrun {
namespace {

constexpr float kLeak = 0.1F;
constexpr std::size_t kBatch = 64;
constexpr std::size_t kWidest = 1 << 16;

Batch through_relu(const Batch& gradient, const Batch& output) {
  return (output.array() > 0).select(gradient, kLeak * gradient);
}

// An image too wide for the networks is seen as the means of squares with this side.
int square_side(const InputSpace& space) {
  constexpr std::size_t kMostMeans = 1 << 14;
  const auto [channels, height, width] = space.shape;
  if (space.kind != InputKind::kImage || space.shape.size() <= kWidest) return 1;
  int side = 2;
  while (side < std::max(height, width) &&
         Shape{channels, (height + side - 1) / side, (width + side - 1) / side}.size() > kMostMeans)
    ++side;
  return side;
}

}  // namespace

Perceptron::Perceptron(const std::vector<int>& widths, Rng rng) {
  for (std::size_t i = 1; i < widths.size(); ++i) {
    const float limit = std::sqrt(6.0F / static_cast<float>(widths[i - 1] + widths[i]));
    auto& weights = weights_.emplace_back(Eigen::MatrixXf::Zero(widths[i], widths[i - 1] + 1));
    momenta_.push_back(weights);
    squares_.push_back(weights);
    for (auto& weight : std::span(weights.data(), widths[i] * widths[i - 1]))
      weight = rng.uniform(-limit, limit);
  }
}

Perceptron::Trace Perceptron::forward(Batch input) const {
  Trace trace{std::move(input)};
  for (const auto& weights : weights_) {
    Batch sums = (weights.leftCols(weights.cols() - 1) * trace.back()).colwise() +
                 weights.col(weights.cols() - 1);
    trace.push_back(&weights == &weights_.back() ? std::move(sums) : through_relu(sums, sums));
  }
  return trace;
}

Batch Perceptron::backward(const Trace& trace, Batch gradient) const {
  for (auto layer = weights_.size(); layer-- > 0;) {
    gradient = weights_[layer].leftCols(trace[layer].rows()).transpose() * gradient;
    if (layer > 0) gradient = through_relu(gradient, trace[layer]);
  }
  return gradient;
}

void Perceptron::learn(const Trace& trace, Batch gradient, float rate) {
  constexpr float kBeta1 = 0.5F;  // as Radford et al. 2016 advise for a GAN
  constexpr float kBeta2 = 0.999F;
  momentum_left_ *= momentum_left_ > 1e-9F ? kBeta1 : 1;
  squares_left_ *= squares_left_ > 1e-9F ? kBeta2 : 1;
  const float step = rate * std::sqrt(1 - squares_left_) / (1 - momentum_left_);
  for (auto layer = weights_.size(); layer-- > 0;) {
    auto& weights = weights_[layer];
    Eigen::MatrixXf slope(weights.rows(), weights.cols());
    slope.leftCols(trace[layer].rows()).noalias() = gradient * trace[layer].transpose();
    slope.col(slope.cols() - 1) = gradient.rowwise().sum();
    if (layer > 0)
      gradient =
          through_relu(weights.leftCols(trace[layer].rows()).transpose() * gradient, trace[layer]);
    // The tiny terms keep unused weights' averages from decaying into slow subnormal numbers.
    momenta_[layer].array() =
        (kBeta1 * momenta_[layer].array()) + ((1 - kBeta1) * slope.array()) + 1e-20F;
    squares_[layer].array() =
        (kBeta2 * squares_[layer].array()) + ((1 - kBeta2) * slope.array().square()) + 1e-20F;
    weights.array() -= step * momenta_[layer].array() / (squares_[layer].array().sqrt() + 1e-8F);
  }
}

void Perceptron::save(std::vector<float>& numbers) const {
  for (const auto& weights : weights_)
    numbers.insert(numbers.end(), weights.data(), weights.data() + weights.size());
}

bool Perceptron::load(std::span<const float>& numbers) {
  for (auto& weights : weights_) {
    if (std::ssize(numbers) < weights.size()) return false;
    std::copy_n(numbers.begin(), weights.size(), weights.data());
    numbers = numbers.subspan(weights.size());
  }
  momenta_.clear();
  squares_.clear();
  return true;
}

Scorer::Scorer(Options& options, const InputSpace& space)
    : width(space.shape.size()),
      standardised{space.features != nullptr},
      sample_{options},
      epochs_(options.integer("epochs", 5, {1, 1e4}, "passes over them")) {
  if (const int side = square_side(space); side > 1) {
    const auto [channels, rows, columns] = space.shape;
    const int across = (columns + side - 1) / side;
    for (int i = 0; i < width; ++i) {
      const int pixel = i / channels;
      const int square = (pixel / columns / side * across) + (pixel % columns / side);
      means_.push_back((square * channels) + (i % channels));
    }
    width = means_.back() + 1;
    shares_.setZero(width);
    for (const int mean : means_) ++shares_[mean];
    shares_ = shares_.inverse();
  }
  if (std::cmp_greater(width, kWidest))
    options.reject("name", "takes images of any size, but other inputs of at most 65,536 values");
}

Eigen::ArrayXf Scorer::shrunk(std::span<const float> input) const {
  if (means_.empty()) return Eigen::Map<const Eigen::ArrayXf>(input.data(), width);
  Eigen::ArrayXf sums = Eigen::ArrayXf::Zero(width);
  for (std::size_t i = 0; i < input.size(); ++i) sums[means_[i]] += input[i];
  return sums * shares_;
}

Bytes Scorer::fit(const Dataset& data) const {
  ValiditySample::Rows training;
  ValiditySample::Rows held_out;
  std::tie(training, held_out) = sample_.rows_of(data);
  Eigen::ArrayXf input(width);
  Eigen::ArrayXf centres = Eigen::ArrayXf::Zero(width);  // which also stand in for gaps
  std::vector<float> whole(data.shape().size());
  const auto read = [&](std::size_t row) -> Eigen::ArrayXf& {
    data.read(row, whole);
    input = shrunk(whole);
    return input = (input == kGap).select(centres, input);
  };
  Eigen::ArrayXf factors = Eigen::ArrayXf::Constant(width, 1 / InputSpace::kHigh);
  if (standardised) {
    const auto share = 1 / static_cast<float>(training.size());
    Eigen::ArrayXf variance = centres;
    Eigen::ArrayXf sums = centres;
    Eigen::ArrayXf gaps = centres;
    for (const auto row : training) {
      data.read(row, std::span(input.data(), width));
      sums += share * (input == kGap).select(0, input);
      gaps += share * (input == kGap).cast<float>();
    }
    centres = sums / (1 - gaps).max(share);
    for (const auto row : training) variance += share * (read(row) - centres).square();
    factors = (variance > 1e-8F * (1 + centres.square())).select(variance.sqrt().inverse(), 1);
  }

  auto network = untrained();
  std::vector<std::uint32_t> order;
  std::size_t epoch = 0;
  train(network, [&]() -> std::optional<Batch> {
    if (order.empty() && epoch == epochs_) return std::nullopt;
    if (order.empty()) order = Rng{2}.stream(epoch++).sample(training.size(), training.size());
    Batch batch(width, std::min(kBatch, order.size()));
    for (auto column : batch.colwise()) {
      column = (read(training[order.back()]) - centres) * factors;
      order.pop_back();
    }
    return batch;
  });

  std::vector<float> scores;
  for (const auto row : held_out)
    scores.push_back(raw_score(network, (read(row) - centres) * factors, nullptr));
  std::ranges::sort(scores, std::greater{});
  std::vector numbers{std::max(
      scores[static_cast<std::size_t>(sample_.false_alarms * static_cast<double>(scores.size()))],
      1e-30F)};
  for (const auto* part : {&centres, &factors})
    numbers.insert(numbers.end(), part->begin(), part->end());
  network.save(numbers);
  return to_bytes(numbers);
}

bool Scorer::load(const Bytes& fitted) {
  const auto all = from_bytes<float>(fitted);
  std::span numbers{all};
  if (std::ssize(numbers) < 1 + (2 * width)) return false;
  threshold_ = numbers[0];
  centres_ = Eigen::Map<const Eigen::ArrayXf>(&numbers[1], width);
  factors_ = Eigen::Map<const Eigen::ArrayXf>(&numbers[1 + width], width);
  numbers = numbers.subspan(1 + (2 * width));
  return network_.emplace(untrained()).load(numbers) && numbers.empty();
}

float Scorer::strangeness(std::span<const float> input, std::span<float> gradient) const {
  if (!network_) throw std::logic_error{"a validity score was used before it was trained"};
  const auto given = shrunk(input);
  const Batch scaled = ((given == kGap).select(centres_, given) - centres_) * factors_;
  Batch slope;
  const float score =
      raw_score(*network_, scaled, gradient.empty() ? nullptr : &slope) / threshold_;
  for (int i = 0; i < std::ssize(gradient); ++i) {
    const int seen = means_.empty() ? i : means_[i];
    gradient[i] = slope(seen, 0) * factors_[seen] / threshold_;
    if (!means_.empty()) gradient[i] *= shares_[seen];
  }
  return std::isnan(score) ? INFINITY : score;
}

}  // namespace dxrun
