#include <algorithm>
#include <charconv>
#include <map>

#include "base/build.hpp"
#include "base/error.hpp"
#include "base/text.hpp"
#include "data/catalogue/catalogue.hpp"

namespace dxrun {
namespace {

using Pixels = std::vector<std::uint8_t>;

std::optional<Pixels> parse_bytes(std::string_view line) {
  Pixels bytes;
  for (const char* at = line.data();; ++at) {
    const auto [end, error] = std::from_chars(at, line.end(), bytes.emplace_back());
    if (error != std::errc{}) return std::nullopt;
    at = end;
    if (at == line.end() || *at == '\r') return bytes;
    if (*at != ',') return std::nullopt;
  }
}

}  // namespace

std::optional<fs::path> find_in_python_packages(const fs::path& relative) {
  std::vector<std::string> prefixes{program_prefix()};
  for (const auto* variable : {"DXRUN_ENV", "CONDA_PREFIX", "VIRTUAL_ENV"}) {
    if (const auto prefix = environment_variable(variable)) prefixes.push_back(*prefix);
  }
  for (const auto& prefix : split(build().prefixes, ':')) prefixes.push_back(prefix);
  for (const auto& prefix : prefixes) {
    std::error_code ignored;
    for (const auto& python : fs::directory_iterator{fs::path{prefix} / "lib", ignored}) {
      if (!python.path().filename().string().starts_with("python3")) continue;
      auto candidate = python.path() / "site-packages" / relative;
      if (is_present(candidate)) return candidate;
    }
  }
  return std::nullopt;
}

Dataset read_packaged_split(const fs::path& csv, Shape shape, std::size_t train_per_class,
                            bool training) {
  std::map<int, std::vector<Pixels>> by_class;
  std::size_t largest = 0;
  std::size_t number = 0;
  for (const auto& line : split(read_maybe_gzipped(csv), '\n')) {
    ++number;
    if (line.empty()) continue;
    auto image = parse_bytes(line);
    if (!image || image->size() != shape.size() + 1) {
      throw InputError{"{}:{}: expected {} pixels from 0 to 255 and a label", csv.string(), number,
                       shape.size()};
    }
    auto& images = by_class[image->back()];
    image->pop_back();
    images.push_back(std::move(*image));
    largest = std::max(largest, images.size());
  }
  Dataset data{shape};
  const auto end = training ? std::min(train_per_class, largest) : largest;
  for (std::size_t turn = training ? 0 : train_per_class; turn < end; ++turn) {
    for (const auto& [label, images] : by_class) {
      if (turn < images.size()) data.add(images[turn], label);
    }
  }
  if (data.size() == 0) throw InputError{csv.string() + " has no images for this split"};
  return data;
}

}  // namespace dxrun
