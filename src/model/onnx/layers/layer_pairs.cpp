#include "model/onnx/layers/layer_pairs.hpp"

#include <array>

#include <fmt/format.h>

#include "base/ranges.hpp"
#include "model/onnx/layers/layer_weights.hpp"

namespace dxrun::onnx {
namespace {

using PairingKeys = std::vector<std::string> (*)(const Document&, const FileLayer&);

// An exporter that numbers its names may give one to another layer, so the depth must agree too.
std::vector<std::string> by_name_and_depth(const Document& /*document*/, const FileLayer& layer) {
  auto names = to_vector(layer.aliases);
  if (!layer.name.empty()) names.push_back("operator\n" + layer.name);
  return to_vector(names,
                   [&](const auto& name) { return fmt::format("{} {}", layer.depth, name); });
}

std::vector<std::string> by_structure(const Document& document, const FileLayer& layer) {
  return {fmt::format("{} {}", layer.depth, weights_of(document, layer).size())};
}

// Depths part behind a layer that was added, removed or fused.
std::vector<std::string> by_name(const Document& /*document*/, const FileLayer& layer) {
  return to_vector(layer.aliases);
}

}  // namespace

std::vector<std::optional<std::size_t>> pair_layers(const Document& reference,
                                                    std::span<const FileLayer> ours,
                                                    const Document& copy,
                                                    std::span<const FileLayer> theirs) {
  std::vector<std::optional<std::size_t>> pairs(ours.size());
  std::vector<bool> is_taken(theirs.size());
  for (const PairingKeys keys_of : {by_name_and_depth, by_structure, by_name}) {
    // The unpaired layers of both files that have a kind and a key.
    std::map<std::pair<std::string, std::string>, std::array<std::vector<std::size_t>, 2>> groups;
    for (std::size_t i = 0; i < ours.size(); ++i) {
      if (pairs[i]) continue;
      for (const auto& key : keys_of(reference, ours[i]))
        groups[{ours[i].kind, key}][0].push_back(i);
    }
    for (std::size_t i = 0; i < theirs.size(); ++i) {
      if (is_taken[i]) continue;
      for (const auto& key : keys_of(copy, theirs[i]))
        groups[{theirs[i].kind, key}][1].push_back(i);
    }
    for (const auto& [key, group] : groups) {
      const auto& [own, other] = group;
      if (own.size() != 1 || other.size() != 1 || pairs[own[0]] || is_taken[other[0]]) continue;
      pairs[own[0]] = other[0];
      is_taken[other[0]] = true;
    }
  }
  return pairs;
}

}  // namespace dxrun::onnx
