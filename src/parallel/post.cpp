#include "parallel/post.hpp"

#include <set>

#include <mpi.h>

namespace dxrun {
namespace {

constexpr int kTag = 1;  // Communicator::scatter has 0

}  // namespace

struct Post::Transfer {
  Letter letter;
  MPI_Request request = MPI_REQUEST_NULL;

  bool done() {
    int flag = 0;
    MPI_Test(&request, &flag, MPI_STATUS_IGNORE);
    return flag != 0;
  }
};

Post::Post() = default;
Post::~Post() = default;

void Post::send(int rank, Bytes bytes) {
  auto& [letter, request] = outgoing_.emplace_back(Transfer{{rank, std::move(bytes)}});
  MPI_Isend(letter.bytes.data(), message_size(letter.bytes.size()), MPI_CHAR, rank, kTag,
            MPI_COMM_WORLD, &request);
}

void Post::make_progress() {
  outgoing_.remove_if(std::mem_fn(&Transfer::done));
  for (;;) {
    int arrived = 0;
    MPI_Message message = MPI_MESSAGE_NULL;
    MPI_Status status;
    MPI_Improbe(MPI_ANY_SOURCE, kTag, MPI_COMM_WORLD, &arrived, &message, &status);
    if (arrived == 0) return;
    int size = 0;
    MPI_Get_count(&status, MPI_CHAR, &size);
    auto& [letter, request] =
        incoming_.emplace_back(Transfer{{status.MPI_SOURCE, Bytes(size, '\0')}});
    MPI_Imrecv(letter.bytes.data(), size, MPI_CHAR, &message, &request);
  }
}

std::optional<Post::Letter> Post::poll() {
  make_progress();
  std::set<int> held_up;
  for (auto transfer = incoming_.begin(); transfer != incoming_.end(); ++transfer) {
    if (!held_up.insert(transfer->letter.sender).second || !transfer->done()) continue;
    auto letter = std::move(transfer->letter);
    incoming_.erase(transfer);
    return letter;
  }
  return std::nullopt;
}

Post::Letter Post::wait() {
  for (const Stopwatch waiting;; nap(waiting.seconds())) {
    if (auto letter = poll()) return std::move(*letter);
  }
}

void Post::drain() {
  for (const Stopwatch waiting;
       outgoing_.remove_if(std::mem_fn(&Transfer::done)), !outgoing_.empty();)
    nap(waiting.seconds());
}

}  // namespace dxrun
