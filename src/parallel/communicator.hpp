#pragma once

#include <cstdint>
#include <list>
#include <optional>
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

struct Message {
  int sender = 0;
  Bytes bytes;
};

// MPI's own waits spin, and take a core from the ranks that are being waited for. Sleeping for a
// share of the seconds already waited keeps short waits short and long ones cheap.
void nap(double waited);

// Owns MPI for the life of a command.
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

  // These are collective.
  void wait_for_all() const;
  Bytes broadcast(Bytes from_root) const;
  // By rank on the root; empty elsewhere.
  std::vector<Bytes> gather(const Bytes& mine) const;
  // This one does not wait, and goes on only while the ranks ask about it. They run one at a time.
  void start_reduce_or(std::span<std::uint64_t> words) const;
  bool is_reducing() const;

  // Throws a Refusal on every rank if any of them has a problem.
  void agree(const Problems& mine) const;

  // Between two ranks. Neither waits for the other, and one sender's messages arrive in order.
  void send(int rank, Bytes bytes) const;
  std::optional<Message> poll() const;
  // Of the messages that have not yet left.
  std::size_t unsent_bytes() const;

  // Ends all ranks. For a failure that the others cannot know of.
  [[noreturn]] static void abort(int status);

  static std::string library_version();

 private:
  struct Transfer;

  void join_node_memory() const;

  int rank_ = 0;
  int size_ = 1;
  int local_rank_ = 0;
  mutable Timings timings_;
  mutable std::list<Transfer> outgoing_;
  mutable std::list<Transfer> incoming_;
  mutable std::list<Transfer> reducing_;
};

}  // namespace dxrun
