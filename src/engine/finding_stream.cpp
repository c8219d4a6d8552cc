#include "engine/finding_stream.hpp"

#include <stdexcept>

#include "base/deflate.hpp"
#include "parallel/serialize.hpp"

namespace dxrun {
namespace {

// A record is this, and then the packed findings.
using InflatedSize = std::uint64_t;  // 0 where they are not compressed

std::vector<Finding> findings_in(std::string_view record) {
  const auto size = from_bytes<InflatedSize>(record.substr(0, sizeof(InflatedSize))).at(0);
  record.remove_prefix(sizeof(InflatedSize));
  return size == 0 ? unpack<std::vector<Finding>>(record)
                   : unpack<std::vector<Finding>>(inflated(record, size));
}

}  // namespace

std::vector<FindingRecord> to_records(std::vector<Finding> findings, bool compress) {
  constexpr std::size_t kRecordBytes = 1 << 20;
  std::vector<FindingRecord> records;
  for (auto next = findings.begin(); next != findings.end();) {
    std::vector<Finding> part;
    for (std::size_t bytes = 0; next != findings.end() && bytes < kRecordBytes;)
      bytes += sizeof(Finding) + part.emplace_back(std::move(*next++)).input.size();
    const auto packed = pack(part);
    auto bytes = to_bytes(std::vector<InflatedSize>{compress ? packed.size() : 0});
    compress ? bytes += deflated(packed) : bytes += packed;
    records.push_back({std::move(bytes), part.size()});
  }
  return records;
}

void FindingStream::serve() {
  if (input_ != nullptr) input_->serve();
}

Finding* FindingStream::next() {
  serve();
  while (next_ == held_.size()) {
    const auto record = input_ != nullptr ? input_->next_record() : std::nullopt;
    if (!record) return nullptr;
    held_ = findings_in(*record);
    next_ = 0;
  }
  return &held_[next_++];
}

Finding FindingStream::take() {
  auto* finding = next();
  if (finding == nullptr) throw std::runtime_error{"a trial has fewer findings than it counts"};
  return std::move(*finding);
}

std::vector<Finding> FindingStream::take_all() {
  std::vector<Finding> all;
  while (auto* finding = next()) all.push_back(std::move(*finding));
  return all;
}

}  // namespace dxrun
