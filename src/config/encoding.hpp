#pragma once

#include <string>
#include <string_view>

namespace dxrun {

inline bool is_ascii(char letter) { return static_cast<unsigned char>(letter) < 0x80; }

// Gives UTF-8 with \n line ends. The bytes are in the encoding that their byte-order mark says, or
// else in `encoding`, by its name in iconv. Throws an InputError with `file` and the line if not.
std::string decode_text(std::string bytes, const std::string& file, std::string encoding = "UTF-8");

// Unicode's form NFC: it joins letters with the accents that follow them, which is how macOS spells
// file names. A name that is not UTF-8 stays as it is.
std::string compose_accents(std::string_view text);

}  // namespace dxrun
