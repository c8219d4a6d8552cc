#pragma once

#include "base/bytes.hpp"
#include "base/files.hpp"

namespace dxrun {

// Empty where the file is missing or damaged.
Bytes read_cached(const fs::path& file);
// A cache that cannot be written costs time in the next run, and is no reason to fail this one.
void try_to_cache(const fs::path& file, const Bytes& bytes);

}  // namespace dxrun
