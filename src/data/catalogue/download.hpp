#pragma once

#include "data/catalogue/catalogue.hpp"

namespace dxrun {

// Puts `file` into the cache unless a sound copy is there, and returns whether it had to. Nothing
// appears under the file's name until its checksum is right. The only code that uses the network.
bool download(const PublicFile& file);

}  // namespace dxrun
