#include "engine/messages.hpp"

#include <sstream>

#include <boost/archive/binary_iarchive.hpp>
#include <boost/archive/binary_oarchive.hpp>
#include <boost/serialization/binary_object.hpp>
#include <boost/serialization/string.hpp>
#include <boost/serialization/vector.hpp>

#include "base/bytes.hpp"
#include "base/deflate.hpp"
#include "store/finding_block.hpp"

namespace boost::serialization {

// clang-format off
template <class Archive>
void serialize(Archive& archive, dxrun::Finding& it, unsigned /*version*/) {
  archive & it.seed & it.step & it.confirmed & it.output & it.l1 & it.l2 & it.linf & it.input & it.bad_model & it.bad_layer & it.strangeness;
}

template <class Archive>
void serialize(Archive& archive, dxrun::Addition& it, unsigned /*version*/) {
  archive & it.model & it.observation.items & it.observation.record;
}

template <class Archive>
void serialize(Archive& archive, dxrun::Outcome& it, unsigned /*version*/) {
  archive & it.steps & it.passes & it.seconds & it.slot_seconds & it.own_seconds & it.findings & it.additions & it.notes;
}

template <class Archive>
void serialize(Archive& archive, dxrun::TrialUpdate& it, unsigned /*version*/) {
  static_assert(std::is_trivially_copyable_v<dxrun::Tally>);
  archive & it.trial & make_binary_object(&it.tally, sizeof(it.tally)) & it.additions;
  archive & it.notes & it.state & it.guided & it.curve & it.findings_at & it.additions_at;
}

template <class Archive>
void serialize(Archive& archive, dxrun::Score& it, unsigned /*version*/) {
  archive & it.covered & it.total;
}

template <class Archive>
void serialize(Archive& archive, dxrun::History::Point& it, unsigned /*version*/) {
  archive & make_binary_object(&it, sizeof(it));
}

template <class Archive>
void serialize(Archive& archive, dxrun::Report& it, unsigned /*version*/) {
  archive & it.index & it.seconds & it.bytes & it.additions & it.costs & it.update;
}

template <class Archive>
void serialize(Archive& archive, dxrun::InputChunk& it, unsigned /*version*/) {
  archive & it.deflated & it.sha256;
}

template <class Archive>
void serialize(Archive& archive, dxrun::FindingBlock::Breakdown& it, unsigned /*version*/) {
  archive & it.row & it.model & it.layer;
}

template <class Archive>
void serialize(Archive& archive, dxrun::FindingBlock& it, unsigned /*version*/) {
  archive & it.seed & it.step & it.confirmed & it.non_finite & it.output & it.l1 & it.l2 & it.linf;
  archive & it.strangeness & it.breakdowns & it.inputs;
}

template <class Archive>
void serialize(Archive& archive, dxrun::JobResult& it, unsigned /*version*/) {
  archive & it.job & it.bytes & it.seconds;
}

template <class Archive>
void serialize(Archive& archive, dxrun::PlannedTrial& it, unsigned /*version*/) {
  archive & it.arm & it.repetition & it.seeds & it.models;
}
// clang-format on

}  // namespace boost::serialization

namespace dxrun {
namespace {

// Both ends are always the same build, so the archive's own header would say nothing.
constexpr unsigned kFlags = boost::archive::no_header | boost::archive::no_codecvt;

// A message's first byte. After the second kind come the plain message's size, and it deflated.
constexpr char kPlain = 'p';
constexpr char kSqueezed = 's';

Bytes unsqueezed(std::string_view bytes) {
  std::size_t size = 0;
  bytes.remove_prefix(1 + bytes.copy(reinterpret_cast<char*>(&size), sizeof(size), 1));
  return inflated(bytes, size);
}

// Reads in place, and never writes.
struct ViewBuffer : std::streambuf {
  explicit ViewBuffer(std::string_view bytes) {
    auto* first = const_cast<char*>(bytes.data());
    setg(first, first, first + bytes.size());
  }
};

}  // namespace

Bytes squeezed(const Bytes& packed) {
  return kSqueezed + to_bytes(std::vector{packed.size()}) + deflated(packed);
}

template <class Item>
Bytes pack(const std::vector<Item>& items) {
  std::stringbuf buffer;
  buffer.sputc(kPlain);
  boost::archive::binary_oarchive{buffer, kFlags} << items;
  return std::move(buffer).str();
}

template <class Item>
std::vector<Item> unpack(std::string_view bytes) {
  if (bytes.starts_with(kSqueezed)) return unpack<Item>(unsqueezed(bytes));
  ViewBuffer buffer{bytes.substr(1)};
  std::vector<Item> items;
  boost::archive::binary_iarchive{buffer, kFlags} >> items;
  return items;
}

template Bytes pack(const std::vector<Addition>&);
template std::vector<Addition> unpack(std::string_view);
template Bytes pack(const std::vector<Finding>&);
template std::vector<Finding> unpack(std::string_view);
template Bytes pack(const std::vector<FindingBlock>&);
template std::vector<FindingBlock> unpack(std::string_view);
template Bytes pack(const std::vector<JobResult>&);
template std::vector<JobResult> unpack(std::string_view);
template Bytes pack(const std::vector<Outcome>&);
template std::vector<Outcome> unpack(std::string_view);
template Bytes pack(const std::vector<PlannedTrial>&);
template std::vector<PlannedTrial> unpack(std::string_view);
template Bytes pack(const std::vector<Report>&);
template std::vector<Report> unpack(std::string_view);
template Bytes pack(const std::vector<TrialUpdate>&);
template std::vector<TrialUpdate> unpack(std::string_view);

}  // namespace dxrun
