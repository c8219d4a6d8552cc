#include "engine/messages.hpp"

#include <sstream>

#include <boost/archive/binary_iarchive.hpp>
#include <boost/archive/binary_oarchive.hpp>
#include <boost/serialization/binary_object.hpp>
#include <boost/serialization/string.hpp>
#include <boost/serialization/vector.hpp>

namespace boost::serialization {

// clang-format off
template <class Archive>
void serialize(Archive& archive, dxrun::Finding& it, unsigned /*version*/) {
  archive & it.seed & it.step & it.confirmed & it.output & it.l1 & it.l2 & it.linf & it.input;
}

template <class Archive>
void serialize(Archive& archive, dxrun::Addition& it, unsigned /*version*/) {
  archive & it.model & it.observation.items & it.observation.record;
}

template <class Archive>
void serialize(Archive& archive, dxrun::Outcome& it, unsigned /*version*/) {
  archive & it.steps & it.passes & it.seconds & it.slot_seconds & it.own_seconds & it.findings & it.additions;
}

template <class Archive>
void serialize(Archive& archive, dxrun::TrialUpdate& it, unsigned /*version*/) {
  static_assert(std::is_trivially_copyable_v<dxrun::Tally>);
  archive & it.trial & make_binary_object(&it.tally, sizeof(it.tally)) & it.findings_at & it.additions;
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

}  // namespace

template <class Item>
Bytes pack(const std::vector<Item>& items) {
  std::stringbuf buffer;
  boost::archive::binary_oarchive{buffer, kFlags} << items;
  return std::move(buffer).str();
}

template <class Item>
std::vector<Item> unpack(const Bytes& bytes) {
  std::stringbuf buffer{bytes};
  std::vector<Item> items;
  boost::archive::binary_iarchive{buffer, kFlags} >> items;
  return items;
}

template Bytes pack(const std::vector<Outcome>&);
template Bytes pack(const std::vector<Finding>&);
template Bytes pack(const std::vector<TrialUpdate>&);
template Bytes pack(const std::vector<JobResult>&);
template Bytes pack(const std::vector<PlannedTrial>&);
template std::vector<PlannedTrial> unpack(const Bytes&);
template std::vector<Outcome> unpack(const Bytes&);
template std::vector<Finding> unpack(const Bytes&);
template std::vector<TrialUpdate> unpack(const Bytes&);
template std::vector<JobResult> unpack(const Bytes&);

}  // namespace dxrun
