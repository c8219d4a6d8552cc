#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace dxrun {

struct TarMember {
  std::string name;
  std::string_view bytes;  // within the archive
  bool is_folder = false;
};

bool is_tar(std::string_view bytes);
// The files and folders in a ustar, GNU or pax archive, in its order. Throws an InputError.
std::vector<TarMember> parse_tar(std::string_view bytes, const std::string& file);

}  // namespace dxrun
