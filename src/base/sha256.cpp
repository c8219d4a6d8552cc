#include "base/sha256.hpp"

#include <array>
#include <stdexcept>

#include <fmt/ranges.h>
#include <openssl/evp.h>

namespace dxrun {

Sha256::Sha256() : context_{EVP_MD_CTX_new(), EVP_MD_CTX_free} {
  if (!context_ || EVP_DigestInit_ex(context_.get(), EVP_sha256(), nullptr) != 1) {
    throw std::runtime_error{"OpenSSL offers no SHA-256"};
  }
}

Sha256& Sha256::add_bytes(std::span<const std::byte> bytes) {
  EVP_DigestUpdate(context_.get(), bytes.data(), bytes.size());
  return *this;
}

std::string Sha256::hex() {
  std::array<unsigned char, 32> digest{};
  EVP_DigestFinal_ex(context_.get(), digest.data(), nullptr);
  return fmt::format("{:02x}", fmt::join(digest, ""));
}

std::string sha256_of(std::string_view bytes) {
  return Sha256{}.add_bytes(std::as_bytes(std::span{bytes})).hex();
}

}  // namespace dxrun
