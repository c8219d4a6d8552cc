#include "base/deflate.hpp"

#include <memory>
#include <stdexcept>

#include <libdeflate.h>

namespace dxrun {

std::string deflated(std::string_view plain) {
  const std::unique_ptr<libdeflate_compressor, void (*)(libdeflate_compressor*)> deflater{
      libdeflate_alloc_compressor(1), libdeflate_free_compressor};
  if (!deflater) throw std::bad_alloc{};
  std::string packed(libdeflate_zlib_compress_bound(deflater.get(), plain.size()), '\0');
  const auto size = libdeflate_zlib_compress(deflater.get(), plain.data(), plain.size(),
                                             packed.data(), packed.size());
  return packed.substr(0, size);
}

std::string inflated(std::string_view packed, std::size_t size) {
  const std::unique_ptr<libdeflate_decompressor, void (*)(libdeflate_decompressor*)> inflater{
      libdeflate_alloc_decompressor(), libdeflate_free_decompressor};
  if (!inflater) throw std::bad_alloc{};
  std::string plain(size, '\0');
  if (libdeflate_zlib_decompress(inflater.get(), packed.data(), packed.size(), plain.data(), size,
                                 nullptr) != LIBDEFLATE_SUCCESS) {
    throw std::runtime_error{"compressed findings are damaged"};
  }
  return plain;
}

std::uint32_t crc32_of(std::string_view bytes) {
  return libdeflate_crc32(0, bytes.data(), bytes.size());
}

}  // namespace dxrun
