#include "backend/onednn/shared_weights.hpp"

#include <algorithm>
#include <array>

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/files.hpp"
#include "base/sha256.hpp"
#include "data/catalogue/catalogue.hpp"

namespace dxrun::onednn {
namespace {

// A link never replaces a file, so ranks that write at once still end up with the same one.
void publish(const fs::path& file, std::string_view bytes) {
  try {
    const PendingFile pending{file};
    write_file(pending.temporary(), bytes);
    fs::permissions(pending.temporary(),
                    fs::perms::owner_write | fs::perms::group_write | fs::perms::others_write,
                    fs::perm_options::remove);
    fs::create_hard_link(pending.temporary(), file);
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the caller finds no file
  }
}

// Null unless the file holds just these bytes.
std::shared_ptr<const void> map_if_equal(const fs::path& file, std::string_view bytes) {
  const auto size = bytes.size();
  const int descriptor = open(file.c_str(), O_RDONLY | O_CLOEXEC);
  if (descriptor < 0) return {};
  const bool whole = lseek(descriptor, 0, SEEK_END) == static_cast<off_t>(size);
  void* first = whole ? mmap(nullptr, size, PROT_READ, MAP_SHARED, descriptor, 0) : MAP_FAILED;
  close(descriptor);
  if (first == MAP_FAILED) return {};
  madvise(first, size, MADV_HUGEPAGE);  // only a hint, which most file systems refuse
  const std::shared_ptr<void> mapping{first, [size](void* mapped) { munmap(mapped, size); }};
  return std::string_view{static_cast<const char*>(first), size} == bytes ? mapping : nullptr;
}

}  // namespace

bool shares_node() {
  constexpr std::array kCounts{"OMPI_COMM_WORLD_LOCAL_SIZE", "MPI_LOCALNRANKS",
                               "SLURM_STEP_NUM_TASKS"};
  return std::ranges::any_of(
      kCounts, [](const char* name) { return environment_variable(name).value_or("1") != "1"; });
}

std::shared_ptr<const void> map_from_cache(std::string_view bytes) {
  const auto file = cache_folder() / "packed" / sha256_of(bytes);
  if (is_present(file)) {
    if (auto mapping = map_if_equal(file, bytes)) return mapping;
    std::error_code ignored;
    fs::remove(file, ignored);  // it is damaged
  }
  publish(file, bytes);
  return map_if_equal(file, bytes);
}

}  // namespace dxrun::onednn
