#include "backend/lanes/transposer.hpp"

#include <array>
#include <cstring>

namespace dxrun::lanes {
namespace {

// Every instruction set has vectors of four, and a number of lanes that is a multiple of it.
constexpr std::size_t kSide = 4;
using Four = float __attribute__((vector_size(kSide * sizeof(float))));

template <class From, class To>
void transpose_square(From from, To to) {
  const auto load = [&](std::size_t row) {
    Four four;
    std::memcpy(&four, from(row), sizeof(four));
    return four;
  };
  const auto store = [&](std::size_t row, Four four) { std::memcpy(to(row), &four, sizeof(four)); };
  const Four low01 = __builtin_shufflevector(load(0), load(1), 0, 4, 1, 5);
  const Four high01 = __builtin_shufflevector(load(0), load(1), 2, 6, 3, 7);
  const Four low23 = __builtin_shufflevector(load(2), load(3), 0, 4, 1, 5);
  const Four high23 = __builtin_shufflevector(load(2), load(3), 2, 6, 3, 7);
  store(0, __builtin_shufflevector(low01, low23, 0, 1, 4, 5));
  store(1, __builtin_shufflevector(low01, low23, 2, 3, 6, 7));
  store(2, __builtin_shufflevector(high01, high23, 0, 1, 4, 5));
  store(3, __builtin_shufflevector(high01, high23, 2, 3, 6, 7));
}

template <class Float>
std::array<Float*, kSide> four_inputs(std::span<const std::span<Float>> inputs, std::size_t first,
                                      Float* fallback) {
  std::array<Float*, kSide> four{};
  for (auto lane = first; auto& input : four) {
    input = lane < inputs.size() && !inputs[lane].empty() ? inputs[lane].data() : fallback;
    ++lane;
  }
  return four;
}

}  // namespace

Transposer::Transposer(Shape shape, std::size_t lanes)
    : lanes_{lanes}, zeros_(shape.size()), discarded_(shape.size()) {
  for (std::size_t i = 0; i < shape.size(); ++i)
    places_.push_back(((i % shape.channels * shape.area()) + (i / shape.channels)) * lanes);
}

void Transposer::into_lanes(std::span<const std::span<const float>> inputs, float* array) const {
  const std::span places{places_};
  for (std::size_t lane = 0; lane < lanes_; lane += kSide, array += kSide) {
    const auto four = four_inputs(inputs, lane, zeros_.data());
    std::size_t i = 0;
    for (; i + kSide <= places.size(); i += kSide) {
      transpose_square([&](std::size_t k) { return four[k] + i; },
                       [&](std::size_t k) { return array + places[i + k]; });
    }
    for (; i < places.size(); ++i) {
      for (std::size_t k = 0; k < kSide; ++k) array[places[i] + k] = four[k][i];
    }
  }
}

void Transposer::out_of_lanes(const float* array, std::span<const std::span<float>> inputs) {
  const std::span places{places_};
  for (std::size_t lane = 0; lane < lanes_; lane += kSide, array += kSide) {
    const auto four = four_inputs(inputs, lane, discarded_.data());
    std::size_t i = 0;
    for (; i + kSide <= places.size(); i += kSide) {
      transpose_square([&](std::size_t k) { return array + places[i + k]; },
                       [&](std::size_t k) { return four[k] + i; });
    }
    for (; i < places.size(); ++i) {
      for (std::size_t k = 0; k < kSide; ++k) four[k][i] = array[places[i] + k];
    }
  }
}

}  // namespace dxrun::lanes
