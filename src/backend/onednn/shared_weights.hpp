#pragma once

#include <memory>
#include <string_view>

namespace dxrun::onednn {

// Whether the launcher says that other ranks may run on this node.
bool shares_node();

// The same bytes, mapped from a file in the cache, so that a node holds them once for all its
// ranks. Null where the cache cannot give that.
std::shared_ptr<const void> map_from_cache(std::string_view bytes);

}  // namespace dxrun::onednn
