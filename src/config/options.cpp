#include "config/options.hpp"

#include <algorithm>
#include <functional>

#include <fmt/format.h>

#include "base/ranges.hpp"
#include "base/text.hpp"
#include "config/toml.hpp"

namespace dxrun {
namespace {

std::string without_quotes(const Value& value) {
  const auto* text = value.as<std::string>();
  const bool numeric = text != nullptr && !text->empty() &&
                       text->find_first_not_of("0123456789+-.") == std::string::npos;
  return numeric ? "; write it without quotes" : "";
}

std::string check_number(Range range, const Value& value) {
  const auto number = value.as_number();
  if (!number) return "must be a number" + without_quotes(value);
  if (range.holds(*number)) return "";
  const bool percentage = range.high == 1 && *number >= 2 && *number <= 100;
  return "must be " + range.text() +
         (percentage ? fmt::format("; for {}%, write {}", *number, *number / 100) : "");
}

std::string check_integer(Range range, const Value& value) {
  if (value.as<std::int64_t>() == nullptr) return "must be a whole number" + without_quotes(value);
  return range.holds(static_cast<double>(*value.as<std::int64_t>())) ? ""
                                                                     : "must be " + range.text();
}

std::string check_text(const Value& value) {
  return value.as<std::string>() != nullptr ? "" : "must be text in quotes";
}

template <class Check>
auto or_word(const std::string& word, Check check) {
  return [=](const Value& value) -> std::string {
    if (value.as<std::string>() != nullptr && *value.as<std::string>() == word) return "";
    const auto wrong = check(value);
    return wrong.empty() ? "" : fmt::format("{}, or \"{}\"", wrong, word);
  };
}

template <class Check>
auto list_of(Check check) {
  return [=](const Value& value) -> std::string {
    if (value.as<Value::Array>() == nullptr) return "must be a list in square brackets";
    for (const auto& item : *value.as<Value::Array>()) {
      if (const auto wrong = check(item); !wrong.empty()) return "each entry " + wrong;
    }
    return "";
  };
}

template <class Kind>
std::optional<Value> wrap(const std::optional<Kind>& fallback) {
  return fallback ? std::optional{Value{*fallback}} : std::nullopt;
}

template <class Kind>
Value wrap(const std::vector<Kind>& items) {
  return Value{to_vector(items, [](const Kind& item) { return Value{item}; })};
}

template <class Kind>
std::optional<Kind> unwrap(const std::optional<Value>& value) {
  if (!value || value->as<Kind>() == nullptr) return std::nullopt;
  return *value->as<Kind>();
}

template <class Kind>
std::vector<Kind> unwrap_list(const std::optional<Value>& value) {
  return to_vector(unwrap<Value::Array>(value).value_or(Value::Array{}),
                   [](const Value& item) { return std::get<Kind>(item.data); });
}

}  // namespace

bool Range::holds(double value) const {
  return (open_below ? value > low : value >= low) && value <= high;
}

std::string Range::text() const {
  return fmt::format("in {}{:g}, {:g}]", open_below ? '(' : '[', low, high);
}

Options::Options(Value table, std::string path, Problems& problems)
    : table_{std::move(table)}, path_{std::move(path)}, problems_{problems} {}

const Value* Options::lookup(std::string_view key) const {
  if (const auto* given = table_.find(key)) return given;
  for (const auto& layer : defaults_) {
    if (const auto* preferred = layer.find(key)) return preferred;
  }
  return nullptr;
}

template <class Check>
std::optional<Value> Options::read(const std::string& key, const std::optional<Value>& fallback,
                                   std::string_view help, const Check& check) {
  auto value = fallback;
  if (const auto* given = lookup(key)) {
    if (const std::string wrong = check(*given); wrong.empty()) {
      value = *given;
    } else {
      reject(key, wrong);
    }
  } else if (!value) {
    reject(key, "is required ({})", help);
  }
  if (value) resolved_.put(key, *value);
  help_.push_back({key, value ? to_inline_toml(*value) : "", std::string{help},
                   value && fallback && same_value(*value, *fallback)});
  return value;
}

double Options::number(const std::string& key, double fallback, Range range,
                       std::string_view help) {
  const auto value = read(key, Value{fallback}, help, std::bind_front(check_number, range));
  const double number = value.value_or(Value{}).as_number().value_or(fallback) + 0.0;  // no -0
  resolve(key, number);
  return number;
}

std::int64_t Options::integer(const std::string& key, std::optional<std::int64_t> fallback,
                              Range range, std::string_view help) {
  const auto value = read(key, wrap(fallback), help, std::bind_front(check_integer, range));
  return unwrap<std::int64_t>(value).value_or(static_cast<std::int64_t>(range.low));
}

bool Options::flag(const std::string& key, bool fallback, std::string_view help) {
  const auto check = [](const Value& v) {
    return v.as<bool>() != nullptr ? "" : "must be true or false";
  };
  return unwrap<bool>(read(key, Value{fallback}, help, check)).value_or(fallback);
}

std::string Options::text(const std::string& key, const std::optional<std::string>& fallback,
                          std::string_view help) {
  return unwrap<std::string>(read(key, wrap(fallback), help, check_text)).value_or("");
}

std::string Options::choice(const std::string& key, const std::optional<std::string>& fallback,
                            const std::vector<std::string>& choices, std::string_view help) {
  const auto check = [&](const Value& value) -> std::string {
    const auto* word = value.as<std::string>();
    if (word == nullptr) return "must be one of " + join(choices, ", ");
    return contains(choices, *word) ? "" : "is not known; " + suggest(*word, choices);
  };
  const auto full_help = fmt::format("{}: {}", help, join(choices, ", "));
  return unwrap<std::string>(read(key, wrap(fallback), full_help, check)).value_or("");
}

std::optional<std::int64_t> Options::integer_or(const std::string& word, const std::string& key,
                                                std::optional<std::int64_t> fallback, Range range,
                                                std::string_view help) {
  return unwrap<std::int64_t>(read(key, wrap(fallback).value_or(Value{word}),
                                   fmt::format("{}, or \"{}\"", help, word),
                                   or_word(word, std::bind_front(check_integer, range))));
}

std::optional<double> Options::number_or(const std::string& word, const std::string& key,
                                         std::optional<double> fallback, Range range,
                                         std::string_view help) {
  const auto value =
      read(key, wrap(fallback).value_or(Value{word}), fmt::format("{}, or \"{}\"", help, word),
           or_word(word, std::bind_front(check_number, range)));
  const auto number = value.value_or(Value{}).as_number();
  if (number) resolve(key, *number);
  return number;
}

std::vector<std::int64_t> Options::integers(const std::string& key,
                                            const std::vector<std::int64_t>& fallback, Range range,
                                            std::string_view help) {
  return unwrap_list<std::int64_t>(
      read(key, wrap(fallback), help, list_of(std::bind_front(check_integer, range))));
}

std::vector<double> Options::numbers(const std::string& key, const std::vector<double>& fallback,
                                     Range range, std::string_view help) {
  const auto list = read(key, wrap(fallback), help, list_of(std::bind_front(check_number, range)));
  auto items = to_vector(unwrap<Value::Array>(list).value_or(Value::Array{}),
                         [](const Value& item) { return item.as_number().value_or(0); });
  resolve(key, wrap(items).data);
  return items;
}

std::vector<std::string> Options::texts(const std::string& key,
                                        const std::vector<std::string>& fallback,
                                        std::string_view help) {
  return unwrap_list<std::string>(read(key, wrap(fallback), help, list_of(check_text)));
}

const Value* Options::raw(const std::string& key, std::string_view help) {
  help_.push_back({key, "", std::string{help}});
  const auto* given = table_.find(key);
  if (given != nullptr) resolved_.put(key, *given);
  return given;
}

Options& Options::table(const std::string& key) {
  const auto* given = raw(key);
  Value content{Value::Entries{}, table_.where};
  if (given != nullptr && given->is_table()) {
    content = *given;
  } else if (given != nullptr) {
    reject(key, given->as<std::string>() != nullptr
                    ? fmt::format("must be a table, as in {{name = {}}}", to_inline_toml(*given))
                    : "must be a table");
  }
  resolved_.put(key, {});
  auto& child =
      children_.emplace_back(Children{key}).readers.emplace_back(content, path_of(key), problems_);
  child.parent_ = this;
  return child;
}

std::vector<Options*> Options::tables(const std::string& key) {
  const auto* given = raw(key);
  const auto* array = given != nullptr ? given->as<Value::Array>() : nullptr;
  resolved_.put(key, {});
  auto& readers = children_.emplace_back(Children{key, true}).readers;
  std::vector<Options*> result;
  if (array != nullptr && std::ranges::all_of(*array, &Value::is_table)) {
    for (const auto& item : *array) {
      const auto path = fmt::format("{}.{}", path_of(key), readers.size());
      result.push_back(&readers.emplace_back(item, path, problems_));
    }
  } else if (given != nullptr) {
    reject(key, "must be a list of tables; write [[{}]] above each", path_of(key));
  }
  return result;
}

std::vector<std::string> Options::keys() const { return to_vector(table_.entries(), &Entry::key); }

const Value* Options::sibling(std::string_view key) const {
  return parent_ != nullptr ? parent_->table_.find(key) : nullptr;
}

void Options::supply(const std::string& key, Value value) {
  if (!has(key)) table_.put(key, std::move(value));
}

void Options::pin(const std::string& key, const std::string& checksum) {
  if (const auto* given = table_.find(key);
      given != nullptr && !same_value(*given, Value{checksum}))
    reject(key, "the contents have changed; remove this key to take them");
  resolve(key, checksum);
}

void Options::prefer(const Value* defaults) {
  if (defaults != nullptr) defaults_.insert(defaults_.begin(), *defaults);
}

void Options::prefer_section(std::string_view name) {
  if (!defaults_.empty()) prefer(Value{defaults_.front()}.find(name));
}

void Options::resolve(const std::string& key, Value::Data data) {
  resolved_.put(key, Value{std::move(data), where(key)});
}

std::string Options::path_of(std::string_view key) const {
  return path_.empty() ? std::string{key} : fmt::format("{}.{}", path_, key);
}

Location Options::where(std::string_view key) const {
  const auto* given = lookup(key);
  return given != nullptr ? given->where : table_.where;
}

std::string Options::prefix(std::string_view key) const {
  constexpr std::size_t kLongest = 70;
  const auto* given = lookup(key);
  if (given == nullptr) given = resolved_.find(key);
  const auto shown = given != nullptr ? " = " + to_inline_toml(*given) : "";
  return fmt::format("{}: {}{}: ", where(key).text(), path_of(key),
                     shown.size() > kLongest ? "" : shown);
}

void Options::reject(std::string_view key, std::string_view reason) {
  problems_.add(prefix(key) + std::string{reason});
}

void Options::require(std::string_view key, double value, Range range) {
  if (const auto wrong = check_number(range, Value{value}); !wrong.empty()) reject(key, wrong);
}

void Options::mark_idle(std::string_view condition, const std::vector<std::string>& keys) {
  for (const auto& key : keys) {
    const auto option = std::ranges::find(help_, key, &OptionHelp::key);
    if (option == help_.end()) throw std::logic_error{path_of(key) + " is marked but was not read"};
    if (!option->is_default) idle_.emplace_back(condition, key);
  }
}

void Options::declare_idle(std::string_view condition, const std::string& key) {
  declared_.emplace_back(condition);
  mark_idle(condition, {key});
}

std::vector<std::string> Options::idle_notes(const std::vector<std::string_view>& holding) const {
  std::vector<std::string> notes;
  for (const auto& [condition, key] : idle_) {
    if (contains(holding, condition) || contains(declared_, condition))
      notes.push_back(fmt::format("{} has no effect {}.", path_of(key), condition));
  }
  for (const auto& children : children_) {
    for (const auto& reader : children.readers)
      std::ranges::move(reader.idle_notes(holding), std::back_inserter(notes));
  }
  return notes;
}

void Options::finish() {
  const auto known = to_vector(help_, &OptionHelp::key);
  for (const auto& [key, value] : table_.entries()) {
    if (lenient_ || contains(known, key)) continue;
    reject(key, "{}; {}", owner_.empty() ? "unknown key" : owner_ + " has no such option",
           known.size() == 1 && !owner_.empty() && !nearest_word(key, known) ? "it takes none"
                                                                             : suggest(key, known));
  }
  for (auto& children : children_) {
    for (auto& reader : children.readers) reader.finish();
  }
}

Value Options::resolved() const {
  Value result = resolved_;
  result.where = table_.where;
  for (const auto& children : children_) {
    const auto items = to_vector(children.readers, &Options::resolved);
    result.put(children.key, children.is_array ? Value{items} : items.front());
  }
  return result;
}

}  // namespace dxrun
