#pragma once

#include <string>
#include <string_view>

namespace dxrun {

// UTF-8 with \n line ends and no byte-order mark, from UTF-8, UTF-16 or Windows-1252. Throws an
// InputError that names `file` for what is not text.
std::string decode_text(std::string bytes, const std::string& file);

// Joins Latin letters with the accents that follow them, which is how macOS spells file names.
std::string compose_accents(std::string_view text);

}  // namespace dxrun
