#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <vector>

#include "base/bytes.hpp"
#include "base/error.hpp"
#include "parallel/timings.hpp"

namespace dxrun {

// Bad input that every rank knows of, and throws at the same point.
class Refusal : public InputError {
 public:
  using InputError::InputError;
};

// MPI's own waits spin, and take a core from the ranks that are being waited for. Sleeping for a
// share of the seconds already waited keeps short waits short and long ones cheap.
void nap(double waited);
// Throws where MPI cannot count so many.
int message_size(std::size_t size);

// Owns MPI for the life of a command. Every method but the accessors and abort() is collective.
// Waiting ranks sleep, so that more ranks than cores still make progress.
class Communicator {
 public:
  Communicator();
  Communicator(const Communicator&) = delete;
  Communicator& operator=(const Communicator&) = delete;
  ~Communicator();

  int rank() const { return rank_; }
  int size() const { return size_; }
  int local_rank() const { return local_rank_; }  // on its node
  bool is_root() const { return rank_ == 0; }

  Timings& timings() const { return timings_; }

  void wait_for_all() const;
  Bytes broadcast(Bytes from_root) const;
  // By rank on the root; empty elsewhere.
  std::vector<Bytes> gather(const Bytes& mine) const;
  // The root makes one part at a time, so that the first ranks start early and little is held.
  Bytes scatter(const std::function<Bytes(std::uint32_t rank)>& part_for) const;
  // Not collective: from the root to one other rank, which must be receiving.
  void send(std::uint32_t rank, const Bytes& part) const;
  Bytes receive() const;
  void reduce_or(std::span<std::uint64_t> words) const;
  void reduce_sum(std::span<std::uint64_t> numbers) const;

  // Throws a Refusal on every rank if any of them has a problem.
  void agree(const Problems& mine) const;
  // Ends all ranks. For a failure that the others cannot know of.
  [[noreturn]] static void abort(int status);

  static std::string library_version();

 private:
  int rank_ = 0;
  int size_ = 1;
  int local_rank_ = 0;
  mutable Timings timings_;
};

}  // namespace dxrun
