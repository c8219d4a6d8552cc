#pragma once

#include "parallel/work_queue.hpp"
#include "store/cache.hpp"

namespace dxrun {

// Collective. Gives load() on all ranks what rank 0's cache holds in file(). Where it refuses that,
// all ranks call compute(), and what that returns on rank 0 is cached and loaded.
inline void load_cached(WorkQueue& queue, const std::function<fs::path()>& file,
                        const std::function<Bytes()>& compute,
                        const std::function<bool(const Bytes&)>& load) {
  const auto& world = queue.world();
  if (load(world.broadcast(world.is_root() ? read_cached(file()) : ""))) return;
  auto bytes = compute();
  if (world.is_root()) try_to_cache(file(), bytes);
  load(world.broadcast(std::move(bytes)));
}

}  // namespace dxrun
