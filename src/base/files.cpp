#include "base/files.hpp"

#include <array>
#include <cerrno>
#include <cstdlib>
#include <fstream>
#include <memory>
#include <random>
#include <system_error>

#include <fcntl.h>
#include <fmt/format.h>
#include <libdeflate.h>
#include <unistd.h>
#include <zlib.h>

#include "base/activity.hpp"
#include "base/error.hpp"
#include "base/huge_pages.hpp"
#include "base/text.hpp"

namespace dxrun {
namespace {

fs::path reserved_output;

void require_within(const fs::path& path, std::size_t size, std::size_t limit) {
  if (size <= limit) return;
  throw InputError{"{} holds more than the limit of {} for such a file", path.string(),
                   format_bytes(static_cast<double>(limit))};
}

// 0 for a pipe, or where the file cannot be read.
std::size_t size_on_disk(const fs::path& path) {
  std::error_code error;
  const auto size = fs::file_size(path, error);
  return error ? 0 : size;
}

// The usual gzip file is one sound stream that ends in its true size. libdeflate reads that several
// times faster than zlib, which takes all other cases and says what is wrong with them.
std::optional<std::string> inflate_at_once(std::string_view packed, std::size_t limit) {
  constexpr std::size_t kBestRatio = 1032;
  std::size_t size = 0;
  for (std::size_t i = 1; i <= 4 && i <= packed.size(); ++i)
    size = (size << 8U) + static_cast<unsigned char>(packed[packed.size() - i]);
  if (size > std::min(limit, kBestRatio * packed.size())) return std::nullopt;
  const std::unique_ptr<libdeflate_decompressor, void (*)(libdeflate_decompressor*)> inflater{
      libdeflate_alloc_decompressor(), libdeflate_free_decompressor};
  std::string bytes;
  reserve_in_huge_pages(bytes, size);
  bytes.resize(size);
  std::size_t used = 0;
  const auto status = libdeflate_gzip_decompress_ex(inflater.get(), packed.data(), packed.size(),
                                                    bytes.data(), size, &used, nullptr);
  return status == LIBDEFLATE_SUCCESS && used == packed.size() ? std::optional{std::move(bytes)}
                                                               : std::nullopt;
}

}  // namespace

void reserve_for_output(const fs::path& path) { reserved_output = is_present(path) ? path : ""; }

void require_not_output(const fs::path& path) {
  std::error_code ignored;
  if (!reserved_output.empty() && fs::equivalent(path, reserved_output, ignored))
    throw InputError{path.string() +
                     " is an input, which not even --force replaces; give another --out"};
}

std::string read_file(const fs::path& path, std::size_t limit) {
  require_not_output(path);
  const Activity activity{"reading " + path.string()};
  const auto size = size_on_disk(path);
  require_within(path, size, limit);
  std::ifstream file{path, std::ios::binary};
  std::string bytes;
  reserve_in_huge_pages(bytes, size);
  std::array<char, 1 << 16> block{};
  while (file.read(block.data(), block.size()) || file.gcount() > 0) {
    bytes.append(block.data(), file.gcount());
    require_within(path, bytes.size(), limit);
  }
  if (!file.eof()) {
    throw InputError{"cannot read {}: {}", path.string(), last_system_error()};
  }
  return bytes;
}

std::string read_maybe_gzipped(const fs::path& path, std::size_t limit) {
  const auto size = size_on_disk(path);
  require_within(path, size, limit);
  auto stored = read_file(path, limit);
  if (!stored.starts_with("\x1f\x8b")) return stored;
  const Activity activity{"unpacking " + path.string()};
  if (auto whole = inflate_at_once(stored, limit)) return std::move(*whole);
  const std::unique_ptr<gzFile_s, int (*)(gzFile)> file{gzopen(path.c_str(), "rb"), gzclose};
  std::string bytes;
  reserve_in_huge_pages(bytes, size);
  int status = Z_ERRNO;
  if (file) {
    std::array<char, 1 << 16> block{};
    // A later read may clear the error of an earlier one, so each is checked.
    for (int count = 1; count > 0;) {
      count = gzread(file.get(), block.data(), block.size());
      gzerror(file.get(), &status);
      if (status != Z_OK) break;
      bytes.append(block.data(), count);
      require_within(path, bytes.size(), limit);
    }
  }
  if (status == Z_OK) return bytes;
  if (status == Z_ERRNO) {
    throw InputError{"cannot read {}: {}", path.string(), last_system_error()};
  }
  throw InputError{"{} is {}", path.string(),
                   status == Z_BUF_ERROR ? "cut off: its gzip stream ends early"
                                         : "damaged: its gzip stream does not decode"};
}

bool is_present(const fs::path& path) {
  std::error_code ignored;
  return fs::exists(path, ignored);
}

fs::path in_real_folder(const fs::path& path) {
  return fs::weakly_canonical(fs::absolute(path).parent_path()) / path.filename();
}

// The name is random because process ids repeat across the hosts that share a file system.
PendingFile::PendingFile(const fs::path& target)
    : PendingFile{target,
                  fmt::format("{}.{:08x}.partial", target.string(), std::random_device{}())} {}

PendingFile::PendingFile(fs::path target, fs::path temporary)
    : target_{std::move(target)}, temporary_{std::move(temporary)} {
  if (target_.has_parent_path()) fs::create_directories(target_.parent_path());
}

PendingFile::~PendingFile() {
  std::error_code ignored;
  fs::remove(temporary_, ignored);
}

void PendingFile::commit() {
  const int descriptor = open(temporary_.c_str(), O_RDONLY | O_CLOEXEC);
  const bool synced = descriptor >= 0 && (fsync(descriptor) == 0 || errno == EINVAL);
  const auto cause = last_system_error();
  if (descriptor >= 0) close(descriptor);
  if (!synced)
    throw std::runtime_error{fmt::format("cannot write {}: {}", target_.string(), cause)};
  fs::rename(temporary_, target_);
}

void write_file(const fs::path& path, std::string_view bytes) {
  std::ofstream file{path, std::ios::binary};
  file << bytes;
  file.close();
  if (!file) {
    throw std::runtime_error{
        fmt::format("cannot write {}: {}", path.string(), last_system_error())};
  }
}

void write_atomically(const fs::path& path, std::string_view bytes) {
  PendingFile pending{path};
  write_file(pending.temporary(), bytes);
  pending.commit();
}

void require_writable(const fs::path& path) {
  const auto refusal = [&](const std::string& cause) {
    return InputError{"cannot write the output {}: {}", path.string(), cause};
  };
  std::error_code ignored;
  if (!path.has_filename() || (is_present(path) && !fs::is_regular_file(path, ignored))) {
    throw refusal("it is a folder or a device; name a file");
  }
  auto folder = fs::absolute(path).parent_path();
  while (!is_present(folder)) folder = folder.parent_path();
  if (!fs::is_directory(folder, ignored)) throw refusal(folder.string() + " is not a folder");
  const PendingFile probe{folder / path.filename()};
  if (!std::ofstream{probe.temporary()}) throw refusal(last_system_error());
}

std::optional<std::string> environment_variable(const char* name) {
  const char* value = std::getenv(name);
  if (value == nullptr || *value == '\0') return std::nullopt;
  return value;
}

fs::path program_prefix() {
  std::error_code ignored;
  return fs::read_symlink("/proc/self/exe", ignored).parent_path().parent_path();
}

std::string last_system_error() { return std::generic_category().message(errno); }

}  // namespace dxrun
