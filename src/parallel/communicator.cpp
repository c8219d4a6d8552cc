#include "parallel/communicator.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <chrono>
#include <climits>
#include <cstdlib>
#include <functional>
#include <set>
#include <thread>

#include <mpi.h>
#include <unistd.h>

#include "base/clock.hpp"
#include "base/files.hpp"
#include "base/node_memory.hpp"
#include "base/text.hpp"
#include "parallel/serialize.hpp"

namespace dxrun {
namespace {

int message_size(std::size_t size) {
  if (size > INT_MAX)
    throw std::length_error{"a message between ranks exceeds 2 GB; lower round_size"};
  return static_cast<int>(size);
}

template <class Start>
void await(double& seconds, Start start) {
  MPI_Request request = MPI_REQUEST_NULL;
  const Stopwatch waiting;
  start(&request);
  for (int done = 0; MPI_Test(&request, &done, MPI_STATUS_IGNORE), done == 0;)
    nap(waiting.seconds());
  seconds += waiting.seconds();
}

// Where each rank's part starts, and last their total size.
std::vector<int> offsets_of(const std::vector<int>& sizes) {
  std::vector<int> offsets{0};
  for (const std::size_t size : sizes) offsets.push_back(message_size(offsets.back() + size));
  return offsets;
}

// Returns the account for its time.
double& count(Timings& timings, std::size_t bytes) {
  ++timings.totals.collectives;
  timings.totals.bytes += bytes;
  return timings.totals.waiting;
}

struct NodeMemory {
  std::string host;
  std::string address;
};

}  // namespace

void nap(double waited) {
  constexpr double kSpinSeconds = 1e-4;
  constexpr double kLongestNap = 2e-3;
  if (waited < kSpinSeconds) return;
  std::this_thread::sleep_for(std::chrono::duration<double>{std::min(waited / 16, kLongestNap)});
}

struct Communicator::Transfer {
  Message message;
  MPI_Request request = MPI_REQUEST_NULL;

  bool done() {
    int flag = 0;
    MPI_Test(&request, &flag, MPI_STATUS_IGNORE);
    return flag != 0;
  }
};

Communicator::Communicator() {
  MPI_Init(nullptr, nullptr);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank_);
  MPI_Comm_size(MPI_COMM_WORLD, &size_);
  timings_.since_start = {};
  // The launchers' word for it costs nothing; splitting a communicator spins on shared cores.
  local_rank_ = rank_;
  for (const auto* name : {"SLURM_LOCALID", "MPI_LOCALRANKID", "OMPI_COMM_WORLD_LOCAL_RANK"}) {
    if (const auto text = environment_variable(name))
      std::from_chars(text->data(), text->data() + text->size(), local_rank_);
  }
  if (size_ > 1) join_node_memory();
}

void Communicator::join_node_memory() const {
  std::array<char, HOST_NAME_MAX + 1> host{};
  gethostname(host.data(), host.size() - 1);
  const auto own = local_rank_ == 0 ? pack(NodeMemory{host.data(), create_node_memory()}) : Bytes{};
  auto offers = gather(own);
  std::erase(offers, "");
  for (const auto& offer : unpack<std::vector<Bytes>>(broadcast(pack(offers)))) {
    const auto memory = unpack<NodeMemory>(offer);
    if (memory.host == host.data() && !has_node_memory())
      open_node_memory(memory.address, local_rank_);
  }
}

Communicator::~Communicator() {
  wait_for_all();
  MPI_Finalize();
}

void Communicator::wait_for_all() const {
  ++timings_.totals.collectives;
  await(timings_.totals.waiting,
        [](MPI_Request* request) { MPI_Ibarrier(MPI_COMM_WORLD, request); });
}

Bytes Communicator::broadcast(Bytes from_root) const {
  constexpr std::uint64_t kPiece = 1 << 30;  // MPI counts in ints
  std::uint64_t size = from_root.size();
  await(count(timings_, 0), [&](MPI_Request* request) {
    MPI_Ibcast(&size, 1, MPI_UINT64_T, 0, MPI_COMM_WORLD, request);
  });
  from_root.resize(size);
  for (std::uint64_t first = 0; first < size; first += kPiece) {
    const int piece = message_size(std::min(kPiece, size - first));
    await(count(timings_, piece), [&](MPI_Request* request) {
      MPI_Ibcast(&from_root[first], piece, MPI_CHAR, 0, MPI_COMM_WORLD, request);
    });
  }
  return from_root;
}

std::vector<Bytes> Communicator::gather(const Bytes& mine) const {
  const int size = message_size(mine.size());
  std::vector<int> sizes(is_root() ? size_ : 0);
  await(count(timings_, 0), [&](MPI_Request* request) {
    MPI_Igather(&size, 1, MPI_INT, sizes.data(), 1, MPI_INT, 0, MPI_COMM_WORLD, request);
  });
  const auto offsets = offsets_of(sizes);
  Bytes all(offsets.back(), '\0');
  await(count(timings_, all.size()), [&](MPI_Request* request) {
    MPI_Igatherv(mine.data(), size, MPI_CHAR, all.data(), sizes.data(), offsets.data(), MPI_CHAR, 0,
                 MPI_COMM_WORLD, request);
  });
  std::vector<Bytes> parts(sizes.size());
  for (std::size_t rank = 0; rank < sizes.size(); ++rank)
    parts[rank] = all.substr(offsets[rank], sizes[rank]);
  return parts;
}

void Communicator::start_reduce_or(std::span<std::uint64_t> words) const {
  if (size_ == 1 || words.empty()) return;
  count(timings_, words.size_bytes());
  MPI_Iallreduce(MPI_IN_PLACE, words.data(), message_size(words.size()), MPI_UINT64_T, MPI_BOR,
                 MPI_COMM_WORLD, &reducing_.emplace_back().request);
}

bool Communicator::is_reducing() const {
  reducing_.remove_if(std::mem_fn(&Transfer::done));
  return !reducing_.empty();
}

void Communicator::agree(const Problems& mine) const {
  constexpr std::string_view kSeparator{"\0", 1};
  const auto by_rank = gather(join(mine.list(), kSeparator));
  Problems seen = mine;
  Problems all = mine;
  for (std::size_t rank = 1; rank < by_rank.size(); ++rank) {
    for (const auto& problem : split(by_rank[rank], kSeparator.front())) {
      if (problem.empty() || std::ranges::count(seen.list(), problem) > 0) continue;
      seen.add(problem);
      all.add("on rank {}: {}", rank, problem);
    }
  }
  const auto agreed = broadcast(join(all.list(), kSeparator));
  if (!agreed.empty()) throw Refusal{split(agreed, kSeparator.front())};
}

void Communicator::send(int rank, Bytes bytes) const {
  auto& [message, request] = outgoing_.emplace_back(Transfer{{rank_, std::move(bytes)}});
  MPI_Isend(message.bytes.data(), message_size(message.bytes.size()), MPI_CHAR, rank, 0,
            MPI_COMM_WORLD, &request);
}

std::optional<Message> Communicator::poll() const {
  if (size_ == 1) return std::nullopt;
  outgoing_.remove_if(std::mem_fn(&Transfer::done));
  for (;;) {
    int arrived = 0;
    MPI_Message handle = MPI_MESSAGE_NULL;
    MPI_Status status;
    MPI_Improbe(MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, &arrived, &handle, &status);
    if (arrived == 0) break;
    int size = 0;
    MPI_Get_count(&status, MPI_CHAR, &size);
    auto& [message, request] =
        incoming_.emplace_back(Transfer{{status.MPI_SOURCE, Bytes(size, '\0')}});
    MPI_Imrecv(message.bytes.data(), size, MPI_CHAR, &handle, &request);
  }
  std::set<int> senders;  // only each one's first message may be taken
  for (auto transfer = incoming_.begin(); transfer != incoming_.end(); ++transfer) {
    if (!senders.insert(transfer->message.sender).second || !transfer->done()) continue;
    auto message = std::move(transfer->message);
    incoming_.erase(transfer);
    return message;
  }
  return std::nullopt;
}

std::size_t Communicator::unsent_bytes() const {
  outgoing_.remove_if(std::mem_fn(&Transfer::done));
  std::size_t bytes = 0;
  for (const auto& transfer : outgoing_) bytes += transfer.message.bytes.size();
  return bytes;
}

void Communicator::abort(int status) {
  MPI_Abort(MPI_COMM_WORLD, status);
  std::_Exit(status);
}

std::string Communicator::library_version() {
  std::array<char, MPI_MAX_LIBRARY_VERSION_STRING> text{};
  int length = 0;
  MPI_Get_library_version(text.data(), &length);
  const std::string version{text.data()};
  return version.substr(0, version.find_first_of(",\n"));
}

}  // namespace dxrun
