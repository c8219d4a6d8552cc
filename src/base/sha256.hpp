#pragma once

#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

struct evp_md_ctx_st;

namespace dxrun {

// Texts and arrays are hashed behind their length, so that neighbouring fields cannot run together.
class Sha256 {
 public:
  Sha256();

  Sha256& add_bytes(std::span<const std::byte> bytes);
  Sha256& add(std::string_view text) {
    return add(text.size()).add_bytes(std::as_bytes(std::span{text}));
  }
  template <class Number>
    requires std::is_arithmetic_v<Number>
  Sha256& add(Number number) {
    return add_bytes(std::as_bytes(std::span{&number, 1}));
  }
  template <class Number, class Allocator>
    requires std::is_arithmetic_v<Number>
  Sha256& add(const std::vector<Number, Allocator>& numbers) {
    return add(numbers.size()).add_bytes(std::as_bytes(std::span{numbers}));
  }

  // Ends the hash.
  std::string hex();

 private:
  std::unique_ptr<evp_md_ctx_st, void (*)(evp_md_ctx_st*)> context_;
};

// What sha256sum prints for these bytes.
std::string sha256_of(std::string_view bytes);

}  // namespace dxrun
