#include "data/formats/cifar.hpp"

#include "base/error.hpp"

namespace dxrun {

Encoded CifarRecord::pixels() const {
  Encoded interleaved(planes.size());
  const auto area = kCifarShape.area();
  for (std::size_t place = 0; place < area; ++place) {
    for (std::size_t channel = 0; channel < 3; ++channel)
      interleaved[(3 * place) + channel] = planes[(channel * area) + place];
  }
  return interleaved;
}

std::vector<CifarRecord> parse_cifar_batch(std::string_view bytes, const std::string& file) {
  constexpr int kClasses = 10;
  const auto size = 1 + kCifarShape.size();
  if (bytes.empty() || bytes.size() % size != 0) {
    throw InputError{
        "{} is cut off, or no batch of CIFAR-10's binary version: it has {} bytes, and a record {}",
        file, bytes.size(), size};
  }
  std::vector<CifarRecord> records;
  for (; !bytes.empty(); bytes.remove_prefix(size)) {
    const int label = static_cast<unsigned char>(bytes.front());
    if (label >= kClasses) {
      throw InputError{"{} is no batch of CIFAR-10: record {} has label {}", file, records.size(),
                       label};
    }
    records.push_back({label, bytes.substr(1, size - 1)});
  }
  return records;
}

}  // namespace dxrun
