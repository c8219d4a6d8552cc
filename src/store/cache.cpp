#include "store/cache.hpp"

#include <fmt/format.h>

#include "base/deflate.hpp"
#include "base/error.hpp"

namespace dxrun {

namespace {

constexpr std::size_t kChecksumDigits = 8;

std::string checksum_text(std::string_view content) {
  return fmt::format("{:0{}x}", crc32_of(content), kChecksumDigits);
}

}  // namespace

// A file is its content and then the content's checksum.
Bytes read_cached(const fs::path& file) {
  Bytes bytes;
  if (is_present(file)) Problems{}.attempt([&] { bytes = read_file(file); });
  if (bytes.size() < kChecksumDigits) return {};
  const auto size = bytes.size() - kChecksumDigits;
  bytes.resize(bytes.ends_with(checksum_text({bytes.data(), size})) ? size : 0);
  return bytes;
}

void try_to_cache(const fs::path& file, const Bytes& bytes) {
  try {
    write_atomically(file, bytes + checksum_text(bytes));
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch)
  }
}

}  // namespace dxrun
