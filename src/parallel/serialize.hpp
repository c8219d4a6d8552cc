#pragma once

#include <sstream>
#include <string_view>

#include <boost/archive/binary_iarchive.hpp>
#include <boost/archive/binary_oarchive.hpp>
#include <boost/pfr/core.hpp>
#include <boost/serialization/binary_object.hpp>
#include <boost/serialization/string.hpp>
#include <boost/serialization/vector.hpp>

#include "base/bytes.hpp"

namespace boost::serialization {

// Any struct of numbers, strings, vectors and other such structs.
template <class Archive, class Struct>
  requires std::is_aggregate_v<Struct>
void serialize(Archive& archive, Struct& value, const unsigned /*version*/) {
  if constexpr (std::is_trivially_copyable_v<Struct>) {
    archive& make_binary_object(&value, sizeof(value));
  } else {
    pfr::for_each_field(value, [&](auto& field) { archive & field; });
  }
}

}  // namespace boost::serialization

namespace dxrun {

// Both ends are always the same build, so the archive's own header would say nothing.
inline constexpr unsigned kArchiveFlags = boost::archive::no_header | boost::archive::no_codecvt;

// These may be a model's weights, which an archive would copy several times as it grows.
template <class Value>
concept PlainVector = std::same_as<Value, std::vector<typename Value::value_type>> &&
                      std::is_trivially_copyable_v<typename Value::value_type>;

// A value as it travels between the ranks of one build, or into the journal.
template <class Value>
Bytes pack(const Value& value) {
  if constexpr (std::same_as<Value, Bytes>) {
    return value;
  } else if constexpr (PlainVector<Value>) {
    return to_bytes(value);
  } else {
    std::stringbuf buffer;
    boost::archive::binary_oarchive{buffer, kArchiveFlags} << value;
    return std::move(buffer).str();
  }
}

template <class Value>
Value unpack(std::string_view bytes) {
  if constexpr (std::same_as<Value, Bytes>) {
    return Bytes{bytes};
  } else if constexpr (PlainVector<Value>) {
    return from_bytes<typename Value::value_type>(bytes);
  } else {
    struct InPlace : std::streambuf {
      InPlace(char* first, std::size_t size) { setg(first, first, first + size); }
    } buffer{const_cast<char*>(bytes.data()), bytes.size()};
    Value value{};
    boost::archive::binary_iarchive{buffer, kArchiveFlags} >> value;
    return value;
  }
}

}  // namespace dxrun
