#include "data/formats/tar.hpp"

#include <map>
#include <memory>

#include <archive.h>
#include <archive_entry.h>
#include <fmt/format.h>

#include "base/error.hpp"
#include "data/words.hpp"

namespace dxrun {
namespace {

constexpr std::size_t kBlock = 512;
constexpr std::size_t kLongestName = 4096;

std::string or_empty(const char* text) { return text != nullptr ? text : ""; }

}  // namespace

bool is_tar(std::string_view bytes) {
  return bytes.size() > 262 && bytes.substr(257, 5) == "ustar";
}

std::vector<TarMember> parse_tar(std::string_view bytes, const std::string& file) {
  const std::unique_ptr<archive, decltype(&archive_read_free)> owner{archive_read_new(),
                                                                     archive_read_free};
  archive* reader = owner.get();
  const auto damaged = [&](const std::string& reason) {
    return InputError{"{} is cut off or damaged at byte {}: {}", file,
                      archive_read_header_position(reader), reason};
  };
  archive_read_support_format_tar(reader);
  if (archive_read_open_memory(reader, bytes.data(), bytes.size()) != ARCHIVE_OK)
    throw InputError{file + " is cut off or damaged: it starts with no sound tar header"};

  std::vector<TarMember> members;
  std::map<std::string, std::string_view> by_name;
  archive_entry* entry = nullptr;
  for (int status = 0; (status = archive_read_next_header(reader, &entry)) != ARCHIVE_EOF;) {
    // Most warnings are about owners, rights, or names outside the locale, which keep their bytes.
    // But a malformed record may have held the name.
    const auto complaint = or_empty(archive_error_string(reader));
    const bool harmless =
        status == ARCHIVE_WARN && !complaint.starts_with("Ignoring malformed pax");
    if (status != ARCHIVE_OK && !harmless) throw damaged(complaint);
    auto name = or_empty(archive_entry_pathname(entry));
    if (name.size() > kLongestName)
      throw damaged(fmt::format("a name is longer than the limit of {} bytes", kLongestName));
    if (archive_entry_filetype(entry) == AE_IFDIR) {
      members.push_back({std::move(name), bytes.substr(0, 0), true});
      continue;
    }
    if (archive_entry_sparse_count(entry) > 0) {
      throw InputError{"{}: {} is a sparse file; pack the files without tar -S", file, shown(name)};
    }
    // The header has been read, so the content comes next. Where it is cut off, the next read
    // fails.
    auto content = bytes.substr(archive_filter_bytes(reader, 0), archive_entry_size(entry));
    const char* target = archive_entry_hardlink(entry);
    if (target != nullptr && by_name.contains(target)) {
      content = by_name[target];
    } else if (target != nullptr || archive_entry_filetype(entry) != AE_IFREG) {
      throw InputError{"{}: {} is a link or a device; pack the files with tar -h", file,
                       shown(name)};
    }
    by_name[name] = content;
    members.push_back({std::move(name), content});
  }
  // libarchive takes the last byte for an end too, and does not look past the first end.
  const auto rest = bytes.substr(archive_read_header_position(reader));
  if (rest.size() < kBlock) throw damaged("its tar archive has no end");
  if (rest.find_first_not_of('\0') != std::string_view::npos)
    throw damaged("more follows the end of its tar archive");
  return members;
}

}  // namespace dxrun
