#pragma once

#include <list>
#include <optional>

#include "parallel/communicator.hpp"

namespace dxrun {

// Messages between two ranks, for work that does not go in step. Neither side waits for the other,
// and those of one sender arrive in order.
class Post {
 public:
  struct Letter {
    int sender = 0;
    Bytes bytes;
  };

  Post();
  Post(const Post&) = delete;
  Post& operator=(const Post&) = delete;
  ~Post();

  void send(int rank, Bytes bytes);
  std::optional<Letter> poll();
  Letter wait();
  // Waits until all that was sent has left.
  void drain();

 private:
  struct Transfer;

  void make_progress();

  std::list<Transfer> outgoing_;
  std::list<Transfer> incoming_;
};

}  // namespace dxrun
