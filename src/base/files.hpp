#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

namespace dxrun {

namespace fs = std::filesystem;

inline constexpr std::size_t kMostFileBytes = 16'000'000'000;

// Both throw an InputError that names the file, also where it holds more than `limit` bytes.
std::string read_file(const fs::path& path, std::size_t limit = kMostFileBytes);
// Decides by content, not by name, whether the file is gzipped.
std::string read_maybe_gzipped(const fs::path& path, std::size_t limit = kMostFileBytes);

// Like fs::exists, but false where the folder cannot be searched.
bool is_present(const fs::path& path);

// Absolute, with the links among its folders followed. A link to a file keeps its own name.
fs::path in_real_folder(const fs::path& path);

// A file that appears under its name whole or not at all. Write to temporary(), then commit().
class PendingFile {
 public:
  explicit PendingFile(const fs::path& target);
  PendingFile(fs::path target, fs::path temporary);
  PendingFile(const PendingFile&) = delete;
  PendingFile& operator=(const PendingFile&) = delete;
  ~PendingFile();

  const fs::path& temporary() const { return temporary_; }
  void commit();

 private:
  fs::path target_;
  fs::path temporary_;
};

void write_file(const fs::path& path, std::string_view bytes);
// Writes through a PendingFile.
void write_atomically(const fs::path& path, std::string_view bytes);

// From here on, reading that file under any name throws an InputError, so that a command cannot
// write over its own input. The functions above check that, and other readers call the second.
void reserve_for_output(const fs::path& path);
void require_not_output(const fs::path& path);

// Throws an InputError unless a file could be made there, with its folders. Leaves nothing behind.
void require_writable(const fs::path& path);

std::optional<std::string> environment_variable(const char* name);
// The folder above the running program's own, such as the prefix that holds bin/.
fs::path program_prefix();
// Whether pip has installed the program, with its libraries but for LibTorch.
inline bool is_wheel() { return is_present(program_prefix() / "share/dxrun/wheel"); }
std::string last_system_error();

}  // namespace dxrun
