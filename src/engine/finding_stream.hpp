#pragma once

#include "parallel/job.hpp"
#include "search/finding.hpp"

namespace dxrun {

// Some findings of one trial, as a record of the journal holds them.
struct FindingRecord {
  Bytes bytes;
  std::uint64_t rows = 0;
};

// Cuts findings into records of about a megabyte, which bounds what their readers hold.
std::vector<FindingRecord> to_records(std::vector<Finding> findings, bool compress);

// Findings in order, read a record at a time.
class FindingStream {
 public:
  explicit FindingStream(JobInput& input) : input_{&input} {}
  explicit FindingStream(std::vector<Finding> findings) : held_{std::move(findings)} {}

  // For a job that is busy with other things than findings.
  void serve();
  // Null after the last. Valid until the next call.
  Finding* next();
  // For a reader that knows how many there are.
  Finding take();
  // For work that needs them all at once, and so memory in step with their number.
  std::vector<Finding> take_all();

 private:
  JobInput* input_ = nullptr;
  std::vector<Finding> held_;
  std::size_t next_ = 0;
};

}  // namespace dxrun
