#include "config/value.hpp"

#include <algorithm>
#include <charconv>
#include <utility>

#include <fmt/format.h>

#include "base/error.hpp"
#include "base/text.hpp"
#include "config/toml.hpp"

namespace dxrun {
namespace {

template <class MaybeConstValue>
MaybeConstValue* child(MaybeConstValue& parent, std::string_view key) {
  auto* array = std::get_if<Value::Array>(&parent.data);
  if (array == nullptr) return parent.find(key);
  std::size_t index = 0;
  const auto [end, error] = std::from_chars(key.begin(), key.end(), index);
  const bool valid = error == std::errc{} && end == key.end() && index < array->size();
  return valid ? &(*array)[index] : nullptr;
}

}  // namespace

std::string Location::text() const { return line > 0 ? fmt::format("{}:{}", file, line) : file; }

std::filesystem::path Location::folder() const { return std::filesystem::path{file}.parent_path(); }

std::optional<double> Value::as_number() const {
  if (const auto* integer = as<std::int64_t>()) return static_cast<double>(*integer);
  if (const auto* real = as<double>()) return *real;
  return std::nullopt;
}

const Value::Entries& Value::entries() const {
  static const Entries kNone;
  return is_table() ? std::get<Entries>(data) : kNone;
}

const Value* Value::find(std::string_view key) const {
  const auto found = std::ranges::find(entries(), key, &Entry::key);
  return found == entries().end() ? nullptr : &found->value;
}

Value* Value::find(std::string_view key) {
  return const_cast<Value*>(std::as_const(*this).find(key));
}

Value& Value::put(const std::string& key, Value value) {
  if (auto* existing = find(key)) return *existing = std::move(value);
  return std::get<Entries>(data).emplace_back(Entry{key, std::move(value)}).value;
}

void Value::erase(std::string_view key) {
  std::erase_if(std::get<Entries>(data), [&](const Entry& entry) { return entry.key == key; });
}

const Value* Value::find_path(std::string_view path) const {
  const Value* value = this;
  for (const auto& key : split(path, '.')) {
    if (value != nullptr) value = child(*value, key);
  }
  return value;
}

void Value::put_path(const std::string& path, Value value) {
  if (static_cast<std::size_t>(std::ranges::count(path, '.')) >= kDeepestToml) {
    throw InputError{"{}: the key is nested deeper than the limit of {}", value.where.text(),
                     kDeepestToml};
  }
  Value* current = this;
  for (const auto& key : split(path, '.')) {
    Value* next = child(*current, key);
    if (next == nullptr && current->is_table() && !key.empty()) {
      next = &current->put(key, Value{Entries{}, value.where});
    }
    if (next == nullptr) {
      throw InputError{
          "{}: {}: {}", value.where.text(), path,
          current->as<Array>() != nullptr
              ? fmt::format("the list has no entry \"{}\"; entries are numbered from 0", key)
              : fmt::format("\"{}\" is not a key of a table", key)};
    }
    current = next;
  }
  *current = std::move(value);
}

bool same_value(const Value& a, const Value& b) {
  if (a.data.index() != b.data.index()) return a.as_number() && a.as_number() == b.as_number();
  return std::visit(
      [&]<class Kind>(const Kind& left) {
        const auto& right = std::get<Kind>(b.data);
        if constexpr (std::is_same_v<Kind, Value::Entries>) {
          return left.size() == right.size() && std::ranges::all_of(left, [&](const Entry& entry) {
                   const auto* other = b.find(entry.key);
                   return other != nullptr && same_value(entry.value, *other);
                 });
        } else if constexpr (std::is_same_v<Kind, Value::Array>) {
          return std::ranges::equal(left, right, same_value);
        } else {
          return left == right;
        }
      },
      a.data);
}

Value toml_table(std::initializer_list<std::pair<const char*, Value::Data>> entries) {
  Value table;
  for (const auto& [key, data] : entries) table.put(key, Value{data});
  return table;
}

bool path_within(std::string_view path, std::string_view prefix) {
  return path.starts_with(prefix) && (path.size() == prefix.size() || path[prefix.size()] == '.');
}

}  // namespace dxrun
