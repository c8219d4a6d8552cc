#pragma once

#include <deque>
#include <optional>

#include "base/clock.hpp"
#include "base/files.hpp"
#include "engine/world.hpp"

namespace dxrun {

// An append-only file of checksummed records, kept by rank 0 beside the output. A run is
// deterministic, so a resumed one meets its steps in the journal's order and takes their results
// from there. A step's record follows the attachments that it refers to.
class Journal {
 public:
  // Opens or creates the journal, and drops a torn tail. Throws an InputError where another job
  // holds it, or where it is damaged or from another run, unless `force` discards it.
  Journal(fs::path path, const std::string& identity, bool force);

  static fs::path beside(const fs::path& output) { return output.string() + ".journal"; }

  bool has_earlier_steps() const { return !earlier_steps_.empty(); }
  // The next step that an earlier attempt finished.
  std::optional<Bytes> replay();
  void append_step(const Bytes& payload);
  // Returns the place, never 0, to read() it from.
  std::uint64_t attach(const Bytes& payload);
  Bytes read(std::uint64_t place) const;
  // Deletes the file, once the result is safe.
  void remove();

 private:
  enum class Kind : std::uint8_t { kIdentity, kAttachment, kStep };
  struct Record {
    Kind kind;
    Bytes payload;
  };
  struct Descriptor {
    explicit Descriptor(int opened) : number{opened} {}
    Descriptor(const Descriptor&) = delete;
    Descriptor& operator=(const Descriptor&) = delete;
    ~Descriptor();
    int number;
  };

  // Nothing where the file ends within the record, or goes on in zeros, as after a power cut.
  std::optional<Record> read_record(std::uint64_t place) const;
  bool read_exactly(std::uint64_t place, std::span<char> bytes) const;
  bool zeros_from(std::uint64_t place) const;
  void scan(const std::string& identity);
  std::uint64_t append(Kind kind, const Bytes& payload);
  void flush();

  fs::path path_;
  Descriptor file_;
  std::uint64_t end_ = 0;  // of what is on disk
  Bytes unwritten_;
  std::deque<std::uint64_t> earlier_steps_;
  Stopwatch since_sync_;
};

}  // namespace dxrun
