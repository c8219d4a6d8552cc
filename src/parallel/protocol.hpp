// The work queue's messages.
#pragma once

#include "parallel/job.hpp"

namespace dxrun {

// Rank 0 sends a job's records in parcels of about this size, or of one record if that is larger.
inline constexpr std::size_t kParcelBytes = 2 << 20;

// From rank 0.
struct ToClient {
  enum class Kind : std::uint8_t { kJob, kParcel, kNotices, kEnd };

  Kind kind = Kind::kEnd;
  Job job;
  Bytes parcel;                // a job's first, or the one that was asked for
  std::vector<Bytes> notices;  // that the rank has not yet had; any kind may bring some
};

// To rank 0.
struct ToServer {
  std::vector<JobResult> results;
  double released = 0;    // of the shares of its jobs, since it last said so
  std::uint64_t job = 0;  // that wants a parcel
  std::vector<std::uint64_t> wanted_records;
  std::uint64_t parts_done = 0;  // of its job, since it last said so
  bool stop_is_asked = false;
  bool has_ended = false;  // its last message in this call
};

}  // namespace dxrun
