#pragma once

#include <string>
#include <string_view>

namespace dxrun {

// Throws an InputError for a file of data in a well-known format that is not read, such as Parquet.
// It names the format and the way to convert it.
void refuse_unread_format(std::string_view bytes, const std::string& file);

}  // namespace dxrun
