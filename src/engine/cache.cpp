#include "engine/cache.hpp"

#include "base/sha256.hpp"

namespace dxrun {

// A file is its content's checksum and then the content.
Bytes read_cached(const fs::path& file) {
  constexpr std::size_t kChecksum = 64;
  Bytes bytes;
  if (is_present(file)) Problems{}.attempt([&] { bytes = read_file(file); });
  const auto checksum = bytes.substr(0, kChecksum);
  bytes.erase(0, kChecksum);
  if (checksum != sha256_of(bytes)) bytes.clear();
  return bytes;
}

void try_to_cache(const fs::path& file, const Bytes& bytes) {
  try {
    PendingFile pending{file};
    write_file(pending.temporary(), sha256_of(bytes) + bytes);
    pending.commit();
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch)
  }
}

}  // namespace dxrun
