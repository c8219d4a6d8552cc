#pragma once

#include <deque>
#include <functional>
#include <map>
#include <optional>

#include "base/bytes.hpp"
#include "base/clock.hpp"
#include "base/file_lock.hpp"
#include "store/identity.hpp"

namespace dxrun {

// An append-only file of checksummed records, kept by rank 0 beside the output. A run is
// deterministic, so a resumed one meets its stages in the journal's order and takes their results
// from there. A step's record follows the attachments that it refers to.
class Journal {
 public:
  // Those from kPlan on are steps. The first record keeps its form, so that any build can name
  // the journal of another.
  enum class Kind : std::uint8_t { kIdentity, kAttachment, kNote, kPlan, kRound, kJob, kCopies };

  // Opens or creates the journal, and drops a torn tail. Throws an InputError where another job
  // holds it, or where it is damaged or from another run, unless `force` discards it. The note is
  // for whoever looks at the unfinished run.
  Journal(fs::path path, const Identity& identity, bool force, const std::string& note = "");

  static fs::path beside(const fs::path& output) { return output.string() + ".journal"; }
  // Visits the whole records but for attachments, with no lock and no change.
  static void read_all(const fs::path& path, const std::function<void(Kind, const Bytes&)>& visit);

  bool has_earlier_steps() const { return !earlier_steps_.empty(); }
  // Shows `take` the steps of one kind that earlier attempts finished, in order, until it returns
  // false. That step is then the next call's first.
  void replay(Kind kind, const std::function<bool(const Bytes&)>& take);
  void append_step(Kind kind, const Bytes& payload);
  // Returns the place, never 0, to read() it from.
  std::uint64_t attach(const Bytes& payload);
  Bytes read(std::uint64_t place) const;
  // Appends a record as it is stored, for another rank to check and open with records_in().
  void copy_record(std::uint64_t place, Bytes& parcel) const;
  static std::vector<std::string_view> records_in(std::string_view parcel);
  // Makes attachments readable before their step is appended.
  void flush();
  // Waits until the disk has it all.
  void sync();
  // Deletes the file, once the result is safe.
  void remove();

 private:
  void scan(const Identity& identity);
  std::uint64_t append(Kind kind, const Bytes& payload);

  fs::path path_;
  LockedFile file_;
  std::uint64_t end_ = 0;  // of what is on disk
  Bytes unwritten_;
  std::map<Kind, std::deque<std::uint64_t>> earlier_steps_;  // their places
  Stopwatch since_sync_;
};

}  // namespace dxrun
