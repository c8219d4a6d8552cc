#pragma once

#include <cstdint>
#include <vector>

#include "backend/winograd.hpp"
#include "model/node.hpp"

// Convolutions as matrix products over a few tiles of the output at a time: by Winograd's
// F(4x4, 3x3) where that applies (Lavin and Gray 2016), and otherwise by im2col, whose tile is one
// place.
namespace dxrun::lanes {

// For each element of a ReLU, a bit for each lane in which it is off.
using LaneBits = std::uint16_t;

// Vectors for each channel: the sum, and later the mean, then the minimum and the maximum.
inline constexpr int kSummaryVectors = 3;

struct Place {
  int y = 0;
  int x = 0;
};

// Outputs that meet the same taps of the window: all of them, except behind a stride.
struct Phase {
  Place first;
  std::vector<Place> taps;  // where the first output reads; Winograd has only the patch's corner
  Weights weights;          // [point of the patch][block][tap][in][out within the block]
};

struct TiledLayer {
  Shape in;
  Shape out;
  bool winograd = false;
  Place in_stride{1, 1};
  Place out_stride{1, 1};
  std::vector<Phase> phases;
  std::size_t workspace = 0;  // vectors
};

// The sums that a kernel keeps in registers.
struct RegisterBlock {
  int tiles;
  int channels;
};

// What is done with each result while it is in a register, in this order. Null skips a step.
struct Epilogue {
  const float* bias = nullptr;
  float* convolved = nullptr;
  float* convolved_summaries = nullptr;
  const float* addend = nullptr;  // may be `out`
  float* summed = nullptr;
  LaneBits* relu = nullptr;                 // rectifies, and records where
  const LaneBits* relu_backward = nullptr;  // zeroes where that was recorded
  float* summaries = nullptr;
  float* out = nullptr;
};

bool suits_winograd(const Node& node);
TiledLayer tile_forward(const Node& conv, Shape input, RegisterBlock block);
// From the gradient by the output to that by the input.
TiledLayer tile_backward(const Node& conv, Shape input, RegisterBlock block);

}  // namespace dxrun::lanes
