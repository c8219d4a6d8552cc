#include <map>
#include <random>
#include <regex>

#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators_range.hpp>
#include <fmt/format.h>

#include "app/terminal/text_table.hpp"
#include "base/ranges.hpp"
#include "base/text.hpp"

namespace dxrun {
namespace {

using Lines = std::vector<std::string>;

// Puts one byte in place of each column of the few letters that the tests use, so that positions
// can be compared without asking the code under test.
std::string as_columns(std::string text) {
  for (const auto& [letter, columns] :
       {std::pair{"é", "e"}, std::pair{"模", "MM"}, std::pair{"\u0301", ""}})
    text = std::regex_replace(text, std::regex{letter}, columns);
  return text;
}

Lines printed_lines(const Table& table) {
  auto lines = split(as_columns(as_text(table)), '\n');
  lines.pop_back();
  return lines;
}

// Each heading is one word, and the rows are named r0, r1 and so on.
Table random_table(unsigned rng_seed) {
  std::mt19937 rng{rng_seed};
  const auto text = [&](std::size_t words) {
    Lines all(words);
    for (auto& word : all) {
      for (auto letters = 1 + (rng() % 9); letters > 0; --letters)
        word += std::array{"a", "b", "é", "模", "o\u0301"}[rng() % 5];
    }
    return join(all, " ");
  };
  const std::size_t rows = 1 + (rng() % 5);
  Table table{"random"};
  table.columns.push_back(
      {"key", to_vector(indices_below(rows), [](auto row) { return fmt::format("r{}", row); })});
  for (auto column = rng() % 24; column > 0; --column) {
    const auto name = fmt::format("c{}{}", column, std::string(rng() % 12, '_'));
    const auto kind = rng() % 8;
    Lines texts(rows, text(1 + (rng() % 3)));
    std::vector<std::int64_t> numbers(rows);
    for (std::size_t row = 0; row < rows; ++row) {
      if (kind < 2) texts[row] = text(rng() % (kind == 0 ? 30 : 3));
      numbers[row] = static_cast<std::int64_t>(rng() >> (rng() % 32));
    }
    table.columns.push_back(kind < 3 ? Column{name, texts} : Column{name, numbers});
  }
  return table;
}

// Reads the lines as a person would: a value belongs to the heading above it and to the last key
// on its left. Gives the values by row and column, with those of every row under "*".
std::map<std::string, std::map<std::string, std::string>> read_back(const Table& table) {
  std::map<std::string, std::map<std::string, std::string>> values;
  std::string constants;
  std::string heading;
  std::string row;
  for (const auto& line : printed_lines(table)) {
    if (line.starts_with("key")) heading = line;
    if (heading.empty()) constants += " " + std::string{trim(line)};
    if (heading.empty() || line == heading || line.empty()) continue;
    if (line.starts_with('r')) row = line.substr(0, 2);
    static const std::regex kCell{R"(\S+( \S+)*)"};
    for (std::sregex_iterator cell{line.begin(), line.end(), kCell}, end; cell != end; ++cell) {
      const auto first = static_cast<std::size_t>(cell->position());
      const auto last = first + cell->str().size() - 1;
      // A number ends where its heading does, and a text starts where its heading does.
      const bool is_number = line[first] >= '0' && line[first] <= '9';
      const auto start = is_number ? heading.rfind(' ', last) + 1 : first;
      const auto name = heading.substr(start, heading.find(' ', start) - start);
      if (is_number) CHECK(start + name.size() == last + 1);
      auto& value = values[row][name];
      value = value.empty() || name == "key" ? cell->str() : value + " " + cell->str();
    }
  }
  static const std::regex kConstant{R"((c\d+_*) = ([^;]*))"};
  for (std::sregex_iterator one{constants.begin(), constants.end(), kConstant}, end; one != end;
       ++one)
    values["*"][one->str(1)] = one->str(2);
  return values;
}

TEST_CASE("any table fits the terminal, with each value under its heading and beside its key") {
  const auto rng_seed = GENERATE(range(0U, 150U));
  const auto table = random_table(rng_seed);
  CAPTURE(rng_seed, as_text(table));
  for (const auto& line : printed_lines(table)) REQUIRE(line.size() <= 100);
  auto values = read_back(table);
  for (const auto& column : table.columns) {
    for (std::size_t row = 0; row < table.rows(); ++row) {
      const auto printed = values["*"][column.name] + values[fmt::format("r{}", row)][column.name];
      REQUIRE(printed == as_columns(to_text(column.at(row))));
    }
  }
}

TEST_CASE("a table that fits keeps all its columns, aligned by what a terminal shows") {
  Table table{"t", "Title"};
  table.add({{"model", "模型"}, {"seeds", 20}});
  table.add({{"model", "café"}, {"seeds", 20}});
  CHECK(as_text(table) == "Title\nmodel  seeds\n模型      20\ncafé      20\n");
}

TEST_CASE("a wide table states its constants once, and keeps a verdict beside what it judges") {
  Table table{"t"};
  table.hints = {{"keys", "mode\ntarget"}, {"compared", "found"}};
  const std::string a(40, 'a');
  const std::string b(60, 'b');
  for (const int target : {0, 1}) {
    table.add({{"mode", target == 0 ? "paper" : "sound"},
               {"target", target},
               {"seeds", 20},
               {"found", 5 + target},
               {a, target},
               {b, target},
               {"verdict", target == 0 ? "matches" : "differs"}});
  }
  const auto lines = printed_lines(table);
  REQUIRE(lines.size() == 8);
  CHECK(lines[0] == "In every row: seeds = 20");
  CHECK(lines[1] == "mode   target  found  verdict  " + a);
  CHECK(lines[5] == "mode   target  " + b);
}

TEST_CASE("rows whose names are too long to repeat are numbered") {
  Table table{"t"};
  const std::string path(120, 'p');
  for (const int row : {1, 2})
    table.add({{"file", path + std::to_string(row)}, {"found", 4 + row}});
  CHECK(printed_lines(table) == Lines{"row  file", "  1  " + path + "1", "  2  " + path + "2", "",
                                      "row  found", "  1      5", "  2      6"});
}

TEST_CASE("a path or a command is never broken, wherever it falls in a note") {
  const std::string whole =
      GENERATE("`dxrun show a.h5 --table trials`", "(`dxrun fetch mnist`),", "--set seeds.count=5",
               "/data/my own models/lenet.onnx", "models/the new one.onnx,", "/a b/c d/e f.h5");
  for (std::size_t width = 1; width < 80; ++width) {
    const auto note = "Some words come first, and then " + whole + " and a few more words.";
    const auto lines = wrap(note, width);
    CAPTURE(lines);
    CHECK(join(lines, " ") == note);
    CHECK(std::ranges::count_if(lines, [&](auto& line) { return line.find(whole) != line.npos; }) ==
          1);
    for (const auto& line : lines)
      CHECK((line.size() <= width || line == whole || line.find(' ') == line.npos));
  }
}

TEST_CASE("a note goes on under an indent, but a label keeps its value") {
  const std::string path = "/" + std::string(120, 'p');
  CHECK(wrap_note("File: " + path) == "File: " + path + "\n");
  CHECK(wrap("  one two three four\nfive", 13, 2) == Lines{"  one two", "  three four", "five"});
  CHECK(wrap("a ` stray mark", 5) == Lines{"a `", "stray", "mark"});
  CHECK(display_width("a\xff") == 2);
}

}  // namespace
}  // namespace dxrun
