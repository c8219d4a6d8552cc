#pragma once

#include <string>
#include <string_view>

namespace dxrun {

inline bool is_ascii(char letter) { return static_cast<unsigned char>(letter) < 0x80; }

// UTF-8 with \n line ends and no byte-order mark, from UTF-8, UTF-16 or, with a warning,
// Windows-1252. Throws an InputError that names `file` for what is not text.
std::string decode_text(std::string bytes, const std::string& file);
// The same where the encoding is known, by its name in iconv.
std::string decode_text(std::string bytes, const std::string& encoding, const std::string& file);

// Unicode's form NFC: it joins letters with the accents that follow them, which is how macOS spells
// file names. A name that is not UTF-8 stays as it is.
std::string compose_accents(std::string_view text);

}  // namespace dxrun
