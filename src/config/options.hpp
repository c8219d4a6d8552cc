#pragma once

#include <cstdint>
#include <list>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.hpp"
#include "config/value.hpp"

namespace dxrun {

struct Range {
  double low;
  double high;
  bool open_below = false;

  bool holds(double value) const;
  std::string text() const;
};
inline constexpr double kLargest = 1e9;
inline constexpr Range kPositive{0, kLargest, true};
inline constexpr Range kNonNegative{0, kLargest};
inline constexpr Range kAtLeastOne{1, kLargest};
inline constexpr Range kUnitInterval{0, 1};
inline constexpr Range kAnyNumber{-kLargest, kLargest};

struct OptionHelp {
  std::string key;
  std::string value;  // as TOML; empty where there is none
  std::string text;
  bool is_default = false;
};

// Reads one table as typed options. A bad value is recorded in `problems` and read as the default,
// so that one pass finds every mistake. The calls made on it are also the documentation that
// `dxrun list` prints and the resolved form that a result file stores.
class Options {
 public:
  Options(Value table, std::string path, Problems& problems);
  Options(const Options&) = delete;
  Options& operator=(const Options&) = delete;

  double number(const std::string& key, double fallback, Range range, std::string_view help);
  std::int64_t integer(const std::string& key, std::optional<std::int64_t> fallback, Range range,
                       std::string_view help);
  bool flag(const std::string& key, bool fallback, std::string_view help);
  std::string text(const std::string& key, const std::optional<std::string>& fallback,
                   std::string_view help);
  std::string choice(const std::string& key, const std::optional<std::string>& fallback,
                     const std::vector<std::string>& choices, std::string_view help);
  // An integer, or else `word`, which stands for nullopt.
  std::optional<std::int64_t> integer_or(const std::string& word, const std::string& key,
                                         std::optional<std::int64_t> fallback, Range range,
                                         std::string_view help);
  std::optional<double> number_or(const std::string& word, const std::string& key,
                                  std::optional<double> fallback, Range range,
                                  std::string_view help);
  std::vector<std::int64_t> integers(const std::string& key,
                                     const std::vector<std::int64_t>& fallback, Range range,
                                     std::string_view help);
  std::vector<double> numbers(const std::string& key, const std::vector<double>& fallback,
                              Range range, std::string_view help);
  std::vector<std::string> texts(const std::string& key, const std::vector<std::string>& fallback,
                                 std::string_view help);
  // Accepts anything; the caller checks it.
  const Value* raw(const std::string& key, std::string_view help = "");

  // An absent table reads as an empty one. Children live as long as their parent.
  Options& table(const std::string& key);
  std::vector<Options*> tables(const std::string& key);

  bool has(std::string_view key) const { return table_.find(key) != nullptr; }
  // Like has(), for an option with no default: its absence is no mistake, but its name is known.
  bool given(const std::string& key) { return has(key) || raw(key) != nullptr; }
  std::vector<std::string> keys() const;
  // What the table that holds this one has under `key`, unread.
  const Value* sibling(std::string_view key) const;
  // Where `key` is not given, reads on as if it were `value`.
  void supply(const std::string& key, Value value);
  // What is given for `key`, here or in the defaults.
  std::optional<Value> preferred(std::string_view key) const {
    const auto* value = lookup(key);
    return value != nullptr ? std::optional{*value} : std::nullopt;
  }
  // Puts `defaults` ahead of the fallbacks written in code.
  void prefer(const Value* defaults);
  // Puts the table `name` within those defaults ahead of them in turn.
  void prefer_section(std::string_view name);
  // Replaces the resolved form of a key that has been read.
  void resolve(const std::string& key, Value::Data data);
  // Stores the checksum of a file that was read. If an earlier run has written one, it must be
  // that.
  void pin(const std::string& key, const std::string& checksum);
  // Names the plug-in in messages about options that it lacks.
  void set_owner(std::string owner) { owner_ = std::move(owner); }
  // For a table whose plug-in is unknown, so that its options are not reported as well.
  void accept_rest() { lenient_ = true; }

  Location where(std::string_view key) const;
  // "file:line: key = value: ", the start of any message about that key.
  std::string prefix(std::string_view key) const;
  void reject(std::string_view key, std::string_view reason);
  template <class First, class... Rest>
  void reject(std::string_view key, fmt::format_string<const First&, const Rest&...> format,
              const First& first, const Rest&... rest) {
    reject(key, fmt::format(format, first, rest...));
  }
  // For a range that depends on options read later.
  void require(std::string_view key, double value, Range range);
  Problems& problems() { return problems_; }

  // Declares that options which have been read do nothing under `condition`. That completes the
  // words "has no effect", as "without a guide" does.
  void mark_idle(std::string_view condition, const std::vector<std::string>& keys);
  // The same where the reader itself knows that the condition holds.
  void declare_idle(std::string_view condition, const std::string& key);
  // A sentence for each option so declared, or marked with one of the conditions that hold, here
  // and in all children. One that is at its default asks for nothing, and gets none.
  std::vector<std::string> idle_notes(const std::vector<std::string_view>& holding) const;

  // Reports keys that nothing asked for, here and in all children.
  void finish();
  Value resolved() const;
  const std::vector<OptionHelp>& help() const { return help_; }

 private:
  struct Children {
    std::string key;
    bool is_array = false;
    std::list<Options> readers;
  };

  const Value* lookup(std::string_view key) const;
  std::string path_of(std::string_view key) const;
  // `check` returns what is wrong with a value, or nothing.
  template <class Check>
  std::optional<Value> read(const std::string& key, const std::optional<Value>& fallback,
                            std::string_view help, const Check& check);

  Value table_;
  std::string path_;
  Problems& problems_;
  const Options* parent_ = nullptr;
  std::vector<Value> defaults_;  // the first one wins
  std::string owner_;
  bool lenient_ = false;
  Value resolved_;
  std::vector<OptionHelp> help_;
  std::vector<std::pair<std::string, std::string>> idle_;  // a condition and a key
  std::vector<std::string> declared_;                      // conditions that hold
  std::list<Children> children_;
};

}  // namespace dxrun
