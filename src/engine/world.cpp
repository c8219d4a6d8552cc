#include "engine/world.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <chrono>
#include <climits>
#include <cstdlib>
#include <thread>

#include <fmt/format.h>
#include <mpi.h>

#include "base/clock.hpp"
#include "base/files.hpp"
#include "base/text.hpp"

namespace dxrun {
namespace {

// MPI's own waits spin, and take a core from the ranks that are being waited for. Sleeping for a
// share of the time already waited keeps short waits short and long ones cheap.
template <class Start>
void await(Start start) {
  constexpr double kSpinSeconds = 1e-4;
  constexpr double kLongestNap = 2e-3;
  MPI_Request request = MPI_REQUEST_NULL;
  start(&request);
  const Stopwatch waiting;
  for (int done = 0; MPI_Test(&request, &done, MPI_STATUS_IGNORE), done == 0;) {
    const double waited = waiting.seconds();
    if (waited < kSpinSeconds) continue;
    std::this_thread::sleep_for(std::chrono::duration<double>{std::min(waited / 16, kLongestNap)});
  }
}

int count_of(std::size_t size) {
  if (size > INT_MAX)
    throw std::length_error{"a message between ranks exceeds 2 GB; lower round_size"};
  return static_cast<int>(size);
}

// Where each rank's part starts, and last their total size.
std::vector<int> offsets_of(const std::vector<int>& sizes) {
  std::vector<int> offsets{0};
  for (const std::size_t size : sizes) offsets.push_back(count_of(offsets.back() + size));
  return offsets;
}

void reduce(std::span<std::uint64_t> numbers, MPI_Op operation) {
  if (numbers.empty()) return;
  await([&](MPI_Request* request) {
    MPI_Iallreduce(MPI_IN_PLACE, numbers.data(), count_of(numbers.size()), MPI_UINT64_T, operation,
                   MPI_COMM_WORLD, request);
  });
}

}  // namespace

World::World() {
  MPI_Init(nullptr, nullptr);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank_);
  MPI_Comm_size(MPI_COMM_WORLD, &size_);
  // The launchers' word for it costs nothing; splitting a communicator spins on shared cores.
  local_rank_ = rank_;
  for (const auto* name : {"SLURM_LOCALID", "MPI_LOCALRANKID", "OMPI_COMM_WORLD_LOCAL_RANK"}) {
    if (const auto text = environment_variable(name))
      std::from_chars(text->data(), text->data() + text->size(), local_rank_);
  }
}

World::~World() {
  await([](MPI_Request* request) { MPI_Ibarrier(MPI_COMM_WORLD, request); });
  MPI_Finalize();
}

Bytes World::broadcast(Bytes from_root) const {
  int size = is_root() ? count_of(from_root.size()) : 0;
  await([&](MPI_Request* request) { MPI_Ibcast(&size, 1, MPI_INT, 0, MPI_COMM_WORLD, request); });
  from_root.resize(size);
  await([&](MPI_Request* request) {
    MPI_Ibcast(from_root.data(), size, MPI_CHAR, 0, MPI_COMM_WORLD, request);
  });
  return from_root;
}

std::vector<Bytes> World::gather(const Bytes& mine) const {
  const int size = count_of(mine.size());
  std::vector<int> sizes(is_root() ? size_ : 0);
  await([&](MPI_Request* request) {
    MPI_Igather(&size, 1, MPI_INT, sizes.data(), 1, MPI_INT, 0, MPI_COMM_WORLD, request);
  });
  const auto offsets = offsets_of(sizes);
  Bytes all(offsets.back(), '\0');
  await([&](MPI_Request* request) {
    MPI_Igatherv(mine.data(), size, MPI_CHAR, all.data(), sizes.data(), offsets.data(), MPI_CHAR, 0,
                 MPI_COMM_WORLD, request);
  });
  std::vector<Bytes> parts(sizes.size());
  for (std::size_t rank = 0; rank < sizes.size(); ++rank)
    parts[rank] = all.substr(offsets[rank], sizes[rank]);
  return parts;
}

Bytes World::scatter(const std::vector<Bytes>& by_rank) const {
  std::vector<int> sizes;
  Bytes all;
  for (int rank = 0; is_root() && rank < size_; ++rank) {
    sizes.push_back(count_of(by_rank.at(rank).size()));
    all += by_rank[rank];
  }
  int size = 0;
  await([&](MPI_Request* request) {
    MPI_Iscatter(sizes.data(), 1, MPI_INT, &size, 1, MPI_INT, 0, MPI_COMM_WORLD, request);
  });
  const auto offsets = offsets_of(sizes);
  Bytes mine(size, '\0');
  await([&](MPI_Request* request) {
    MPI_Iscatterv(all.data(), sizes.data(), offsets.data(), MPI_CHAR, mine.data(), size, MPI_CHAR,
                  0, MPI_COMM_WORLD, request);
  });
  return mine;
}

void World::reduce_or(std::span<std::uint64_t> words) const {
  if (size_ > 1) reduce(words, MPI_BOR);
}

void World::reduce_sum(std::span<std::uint64_t> numbers) const {
  if (size_ > 1) reduce(numbers, MPI_SUM);
}

void World::agree(const Problems& mine) const {
  constexpr std::string_view kSeparator{"\0", 1};
  const auto by_rank = gather(join(mine.list(), kSeparator));
  Problems seen = mine;
  Problems all = mine;
  for (std::size_t rank = 1; rank < by_rank.size(); ++rank) {
    for (const auto& problem : split(by_rank[rank], kSeparator.front())) {
      if (problem.empty() || std::ranges::count(seen.list(), problem) > 0) continue;
      seen.add(problem);
      all.add(fmt::format("on rank {}: {}", rank, problem));
    }
  }
  const auto agreed = broadcast(join(all.list(), kSeparator));
  if (!agreed.empty()) throw Refusal{split(agreed, kSeparator.front())};
}

void World::abort(int status) {
  MPI_Abort(MPI_COMM_WORLD, status);
  std::_Exit(status);
}

std::string World::library_version() {
  std::array<char, MPI_MAX_LIBRARY_VERSION_STRING> text{};
  int length = 0;
  MPI_Get_library_version(text.data(), &length);
  const std::string version{text.data()};
  return version.substr(0, version.find_first_of(",\n"));
}

}  // namespace dxrun
