#pragma once

#include "engine/messages.hpp"
#include "store/journal.hpp"

namespace dxrun {

// Rank 0's account of the searches. Findings and the guides' additions lie in the journal, packed,
// and are passed on from there without being opened.
class TrialLog {
 public:
  explicit TrialLog(Journal* journal) : journal_{journal} {}

  void resize(std::size_t trials) { histories_.resize(trials); }
  History& operator[](std::size_t trial) { return histories_.at(trial); }
  const History& operator[](std::size_t trial) const { return histories_.at(trial); }

  // Puts what the update refers to into the journal. Either may be empty.
  void attach(TrialUpdate& update, const Bytes& findings, const Bytes& additions);
  // Enters an update, new or from an earlier attempt, into the history and the result.
  void enter(const TrialUpdate& update, TrialResult& result);

  // Each appends records to a parcel, which unpack_parcel() opens.
  void add_findings(std::size_t trial, Bytes& parcel) const;
  void add_additions(std::size_t trial, Bytes& parcel) const;
  void add_record(std::uint64_t place, Bytes& parcel) const;

 private:
  Journal* journal_;
  std::vector<History> histories_;
};

template <class Item>
std::vector<Item> unpack_parcel(std::string_view parcel) {
  std::vector<Item> items;
  for (const auto record : Journal::records_in(parcel))
    std::ranges::move(unpack<Item>(record), std::back_inserter(items));
  return items;
}

}  // namespace dxrun
