#include "base/node_memory.hpp"

#include <cerrno>
#include <cstring>
#include <filesystem>
#include <optional>
#include <random>

#include <fcntl.h>
#include <fmt/format.h>
#include <malloc.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/activity.hpp"
#include "base/deflate.hpp"

namespace dxrun {
namespace {

constexpr std::size_t kLeastMappedBytes = 1 << 18;
constexpr std::align_val_t kCacheLineAlignment{64};
constexpr int kRanksLoadingAtOnce = 4;

int node_file = -1;
std::size_t bytes_to_share = 0;
// Locks on the file's first bytes stand for the right to append, and for the turns to load.
constexpr off_t kAppendLock = 0;
off_t loading_lock = 1;

std::size_t page_bytes() { return sysconf(_SC_PAGESIZE); }

bool set_node_lock(off_t byte, short type) {
  struct flock lock{.l_type = type, .l_whence = SEEK_SET, .l_start = byte, .l_len = 1};
  while (fcntl(node_file, F_SETLKW, &lock) != 0) {
    if (errno != EINTR) return false;
  }
  return true;
}

// In the file, each array follows a page that starts with this.
struct ArrayHeader {
  std::uint64_t bytes = 0;
  std::uint64_t checksum = 0;

  bool operator==(const ArrayHeader&) const = default;
};

std::optional<off_t> find_or_append(std::string_view array, const ArrayHeader& wanted) {
  const auto page = static_cast<off_t>(page_bytes());
  off_t place = 0;
  for (ArrayHeader header;
       pread(node_file, &header, sizeof(header), place) == sizeof(header) && header.bytes > 0;
       place += page + static_cast<off_t>(header.bytes)) {
    if (header == wanted) return place + page;
  }
  for (off_t done = 0; done < std::ssize(array);) {
    const auto written = pwrite(node_file, &array[done], array.size() - done, place + page + done);
    if (written <= 0) return std::nullopt;
    done += written;
  }
  if (pwrite(node_file, &wanted, sizeof(wanted), place) != sizeof(wanted)) return std::nullopt;
  return place + page;
}

}  // namespace

void* allocate_pages(std::size_t bytes) {
  if (bytes < kLeastMappedBytes) return ::operator new(bytes, kCacheLineAlignment);
  void* first = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (first == MAP_FAILED) throw OutOfMemory{bytes};
  // Small pages take longer to fault in than to fill, and a pass over them outruns the TLB.
  madvise(first, bytes, MADV_HUGEPAGE);
  return first;
}

void free_pages(void* first, std::size_t bytes) {
  if (bytes < kLeastMappedBytes) return ::operator delete(first, kCacheLineAlignment);
  munmap(first, bytes);
}

void share_on_node(std::span<const std::byte> array) {
  if (array.size() < kLeastMappedBytes) return;
  bytes_to_share += array.size();
  if (node_file < 0) return;
  // Whole pages from the array's start, so that every rank offers the same bytes.
  void* own = const_cast<std::byte*>(array.data());
  const std::string_view pages{static_cast<char*>(own), array.size() / page_bytes() * page_bytes()};
  const ArrayHeader header{pages.size(), crc32_of(pages)};
  if (!set_node_lock(kAppendLock, F_WRLCK)) return;
  const auto place = find_or_append(pages, header);
  set_node_lock(kAppendLock, F_UNLCK);
  if (!place) return;
  void* shared =
      mmap(nullptr, pages.size(), PROT_READ | PROT_WRITE, MAP_PRIVATE, node_file, *place);
  if (shared == MAP_FAILED) return;
  if (std::memcmp(shared, own, pages.size()) != 0 ||
      mremap(shared, pages.size(), pages.size(), MREMAP_MAYMOVE | MREMAP_FIXED, own) == MAP_FAILED)
    munmap(shared, pages.size());
}

std::size_t sharable_bytes() { return bytes_to_share; }

std::string create_node_memory() {
  const auto name = fmt::format("dxrun-{:08x}", std::random_device{}());
  node_file = memfd_create(name.c_str(), MFD_CLOEXEC);
  return fmt::format("/proc/{}/fd/{} {}", getpid(), node_file, name);
}

void open_node_memory(const std::string& address, int local_rank) {
  const auto space = address.find(' ');
  const auto path = address.substr(0, space);
  loading_lock = 1 + (local_rank % kRanksLoadingAtOnce);
  // In a container of its own, a rank would find another process under that number.
  std::error_code unreadable;
  const auto target = std::filesystem::read_symlink(path, unreadable).string();
  if (target.starts_with("/memfd:" + address.substr(space + 1)))
    node_file = open(path.c_str(), O_RDWR | O_CLOEXEC);
}

bool has_node_memory() { return node_file >= 0; }

LoadingTurn::LoadingTurn() { set_node_lock(loading_lock, F_WRLCK); }

LoadingTurn::~LoadingTurn() {
  // Reading has left as much free heap as the file has weights, which large blocks cannot reuse.
  malloc_trim(0);
  set_node_lock(loading_lock, F_UNLCK);
}

}  // namespace dxrun
