#include <boost/pfr/core.hpp>

#include "base/sha256.hpp"
#include "model/graph.hpp"

namespace dxrun {
namespace {

// Structs are taken apart, so that a new field of a node or an attribute cannot be left out.
template <class Value>
void add_whole(Sha256& hash, const Value& value) {
  if constexpr (requires { hash.add(value); }) {
    hash.add(value);
  } else if constexpr (std::is_enum_v<Value>) {
    hash.add(static_cast<int>(value));
  } else if constexpr (std::is_pointer_v<Value>) {
    if (value != nullptr) add_whole(hash, *value);
  } else if constexpr (std::is_same_v<Value, Weights>) {
    hash.add(value.size()).add_bytes(std::as_bytes(std::span{value}));
  } else if constexpr (std::is_same_v<Value, Node::Attributes>) {
    std::visit([&](const auto& held) { add_whole(hash.add(value.index()), held); }, value);
  } else {
    boost::pfr::for_each_field(value, [&](const auto& field) { add_whole(hash, field); });
  }
}

}  // namespace

std::string Graph::content_hash() const {
  Sha256 hash;
  hash.add(nodes_.size()).add(preprocessed_);
  for (const auto& node : nodes_) add_whole(hash, node);
  for (const auto& layer : layers_) add_whole(hash, layer);
  return hash.hex();
}

}  // namespace dxrun
