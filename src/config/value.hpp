#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

namespace dxrun {

struct Location {
  std::string file;  // or "--set"
  int line = 0;

  std::string text() const;
  // What a relative path written here is relative to.
  std::filesystem::path folder() const;
};

struct Entry;

// A TOML value that keeps its source position when copied, and its keys in the order written.
struct Value {
  using Array = std::vector<Value>;
  using Entries = std::vector<Entry>;
  using Data = std::variant<Entries, Array, bool, std::int64_t, double, std::string>;

  Data data;
  Location where;

  template <class Kind>
  const Kind* as() const {
    return std::get_if<Kind>(&data);
  }
  // An integer counts as a number too.
  std::optional<double> as_number() const;
  bool is_table() const { return as<Entries>() != nullptr; }
  // Empty unless this is a table.
  const Entries& entries() const;

  const Value* find(std::string_view key) const;
  Value* find(std::string_view key);
  Value& put(const std::string& key, Value value);
  void erase(std::string_view key);

  // A path is keys joined by dots; a number picks from an array, as in "measure.0.threshold".
  const Value* find_path(std::string_view path) const;
  // Creates tables on the way. Throws an InputError where the path runs into another kind of value.
  void put_path(const std::string& path, Value value);
};

struct Entry {
  std::string key;
  Value value;
};

// A table that is written in code, as in toml_table({{"name", "linf"}, {"epsilon", 0.1}}).
Value toml_table(std::initializer_list<std::pair<const char*, Value::Data>> entries);

// Ignores positions and the order of keys; 1 equals 1.0.
bool same_value(const Value& a, const Value& b);
// Whether `path` is `prefix` or lies under it.
bool path_within(std::string_view path, std::string_view prefix);

}  // namespace dxrun
