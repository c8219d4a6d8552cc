#include "data/formats/tar.hpp"

#include <charconv>
#include <map>
#include <optional>

#include <fmt/format.h>

#include "base/error.hpp"
#include "base/text.hpp"
#include "data/words.hpp"

namespace dxrun {
namespace {

constexpr std::size_t kBlock = 512;
constexpr std::size_t kLongestName = 4096;

std::string_view field(std::string_view block, std::size_t start, std::size_t length) {
  const auto text = block.substr(start, length);
  return text.substr(0, text.find('\0'));
}

std::optional<std::size_t> number(std::string_view text, int base) {
  text = trim(text);
  std::size_t value = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value, base);
  if (error != std::errc{} || end != text.end()) return std::nullopt;
  return value;
}

// The checksum counts its own eight bytes as spaces.
bool is_sound(std::string_view header) {
  std::size_t sum = 0;
  for (std::size_t i = 0; i < kBlock; ++i)
    sum += i >= 148 && i < 156 ? ' ' : static_cast<unsigned char>(header[i]);
  return number(field(header, 148, 8), 8) == sum;
}

// Names that do not fit a header come in a member ahead of it.
struct LongNames {
  std::string path;
  std::string link;

  // Each record is "LENGTH KEY=VALUE\n". Returns whether all were.
  bool read_pax(std::string_view records) {
    while (!records.empty()) {
      const auto space = records.find(' ');
      if (space == std::string_view::npos) return false;
      const auto length = number(records.substr(0, space), 10).value_or(0);
      if (length < space + 2 || length > records.size()) return false;
      const auto record = records.substr(space + 1, length - space - 2);
      if (record.starts_with("path=")) path = record.substr(5);
      if (record.starts_with("linkpath=")) link = record.substr(9);
      records.remove_prefix(length);
    }
    return true;
  }
};

std::string name_in(std::string_view header) {
  const auto folder = field(header, 257, 6) == "ustar" ? field(header, 345, 155) : "";
  return fmt::format("{}{}{}", folder, folder.empty() ? "" : "/", field(header, 0, 100));
}

}  // namespace

bool is_tar(std::string_view bytes) {
  return bytes.size() > 262 && bytes.substr(257, 5) == "ustar";
}

std::vector<TarMember> parse_tar(std::string_view bytes, const std::string& file) {
  std::vector<TarMember> members;
  std::map<std::string, std::string_view> by_name;
  LongNames next;
  for (std::size_t at = 0; at + kBlock <= bytes.size();) {
    const auto header = bytes.substr(at, kBlock);
    const auto damaged = [&] {
      return InputError{fmt::format("{} is damaged: no sound tar header at byte {}", file, at)};
    };
    if (header.find_first_not_of('\0') == std::string_view::npos) {
      if (bytes.find_first_not_of('\0', at) != std::string_view::npos) throw damaged();
      return members;
    }
    const auto size = number(field(header, 124, 12), 8);
    if (!size || !is_sound(header)) throw damaged();
    if (*size > bytes.size() - at - kBlock) break;
    auto content = bytes.substr(at + kBlock, *size);
    const char type = header[156];
    if (type == 'L' || type == 'K') {
      (type == 'L' ? next.path : next.link) = field(content, 0, content.size());
    } else if (type == 'x') {
      if (!next.read_pax(content)) throw damaged();
    } else if (type != 'g') {
      auto name = next.path.empty() ? name_in(header) : next.path;
      if (name.size() > kLongestName) throw damaged();
      const auto linked =
          by_name.find(next.link.empty() ? std::string{field(header, 157, 100)} : next.link);
      if (type == '1' && linked != by_name.end()) {
        content = linked->second;
      } else if (type != '0' && type != '\0' && type != '5') {
        throw InputError{fmt::format("{}: {} is a link or a device; pack the files with tar -h",
                                     file, shown(name))};
      }
      if (type != '5') {
        by_name[name] = content;
        members.push_back({std::move(name), content});
      }
      next = {};
    }
    at += kBlock + ((*size + kBlock - 1) / kBlock * kBlock);
  }
  throw InputError{file + " is cut off: its tar archive has no end"};
}

}  // namespace dxrun
