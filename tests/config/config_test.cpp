#include <catch2/catch_test_macros.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>

#include "config/arms.hpp"
#include "config/encoding.hpp"
#include "config/options.hpp"
#include "config/toml.hpp"

namespace dxrun {
namespace {

using Texts = std::vector<std::string>;

Grid grid_of(const std::string& toml, const Texts& settings = {}) {
  std::vector<Entry> entries;
  for (const auto& setting : settings) entries.push_back(parse_setting(setting));
  Problems problems;
  auto grid = expand_arms(parse_toml(toml, "x.toml"), entries, {"repetitions"}, problems);
  problems.throw_if_any();
  return grid;
}

Texts column(const Grid& grid, const std::string& path) {
  Texts values;
  for (const auto& arm : grid.arms) values.push_back(to_inline_toml(*arm.document.find_path(path)));
  return values;
}

}  // namespace

TEST_CASE("every mistake is reported with its line, and reads as the default") {
  Problems problems;
  Options options{parse_toml("a = 'x'\nb = 75\n\ncolour = 1\nn = 1.5", "x.toml"), "t", problems};
  CHECK(options.number("a", 2, kPositive, "") == 2);
  CHECK(options.number("b", 0, kUnitInterval, "") == 0);
  options.flag("color", false, "");
  options.integer("n", 1, kAtLeastOne, "");
  options.finish();
  CHECK(problems.list() == Texts{"x.toml:1: t.a = \"x\": must be a number",
                                 "x.toml:2: t.b = 75: must be in [0, 1]; for 75%, write 0.75",
                                 "x.toml:5: t.n = 1.5: must be a whole number",
                                 "x.toml:4: t.colour = 1: unknown key; did you mean \"color\"?"});
}

TEST_CASE("NaN and infinity are in no range") {
  Problems problems;
  Options options{parse_toml("a = nan\nb = inf", "x.toml"), "", problems};
  options.number("a", 0, kAnyNumber, "");
  options.number("b", 0, kAnyNumber, "");
  CHECK(problems.list().size() == 2);
}

TEST_CASE("a given value beats a mode's default, which beats the domain's and then the code's") {
  Problems problems;
  Options options{parse_toml("a = 1", ""), "", problems};
  const auto defaults = parse_toml("a = 2\nb = 2\nc = 2\nsound = {a = 3, b = 3}", "");
  options.prefer(&defaults);
  options.prefer_section("sound");
  for (const auto* key : {"a", "b", "c", "d"}) options.integer(key, 4, kAtLeastOne, "");
  CHECK(to_inline_toml(options.resolved()) == "{a = 1, b = 3, c = 2, d = 4}");
}

TEST_CASE("written TOML reads back as the same values") {
  const auto document = parse_toml(R"(text = "quote \" slash \\ tab \t é"
    reals = [1.0, 1e-7, 0.1, 1e22]
    "dotted.key" = true
    empty = {}
    [[list]]
    layers = [{a = 1}, {b = {c = []}}]
    [deep.deeper]
    x = -3)",
                                   "");
  const auto again = parse_toml(to_toml(document), "");
  CHECK(same_value(document, again));
  CHECK(again.find_path("reals.0")->as<double>() != nullptr);
}

TEST_CASE("a setting is TOML or else a bare word") {
  CHECK(to_inline_toml(parse_setting("a=2").value) == "2");
  CHECK(to_inline_toml(parse_setting("a = sound").value) == "\"sound\"");
  CHECK(to_inline_toml(parse_setting("a={name=\"kmnc\", sections=10}").value) ==
        "{name = \"kmnc\", sections = 10}");
  CHECK_THROWS_AS(parse_setting("a={name="), InputError);
  CHECK_THROWS_AS(parse_setting("a"), InputError);
}

TEST_CASE("vary makes every combination, with the first key slowest") {
  const auto grid = grid_of("[vary]\n'g.z' = [1, 2]\ng.a = ['x', 'y']");
  CHECK(column(grid, "g") == Texts{"{z = 1, a = \"x\"}", "{z = 1, a = \"y\"}", "{z = 2, a = \"x\"}",
                                   "{z = 2, a = \"y\"}"});
  CHECK(grid.arms[1].name == "z=1 a=y");
}

TEST_CASE("a setting pins a varied key, and can replace or add axes") {
  const std::string toml = "[vary]\n'g.a' = [1, 2]\n'g.b' = [3, 4]";
  CHECK(column(grid_of(toml, {"g.a=9"}), "g.a") == Texts{"9", "9"});
  CHECK(grid_of(toml, {"g.a=9"}).varied == Texts{"g.b"});
  CHECK(column(grid_of(toml, {"g={c=1}"}), "g") == Texts{"{c = 1}"});
  CHECK(grid_of(toml, {"vary={}"}).arms.size() == 1);
  CHECK(column(grid_of(toml, {"g={c=1}", "vary.g.d=[5, 6]"}), "g.d") == Texts{"5", "6"});
  CHECK(grid_of(toml, {"vary.\"g.a\"=[5, 6, 7]"}).arms.size() == 6);
  CHECK(column(grid_of(toml, {"g.a=9", "vary={'g.a'=[5, 6]}"}), "g.a") == Texts{"5", "6"});
}

TEST_CASE("an arm merges into the same plug-in and replaces another") {
  const auto grid = grid_of(R"(g = {name = "p", a = 1}
    arms = [{name = "same", g = {name = "p", b = 2}}, {name = "other", g = {name = "q"}}])");
  CHECK(column(grid, "g") == Texts{"{name = \"p\", a = 1, b = 2}", "{name = \"q\"}"});
}

TEST_CASE("contradictory grids are refused") {
  CHECK_THROWS_AS(grid_of("[vary]\nrepetitions = [1, 2]"), InputError);
  CHECK_THROWS_AS(grid_of("[vary]\na = 1"), InputError);
  CHECK_THROWS_AS(grid_of("[vary]\na = []"), InputError);
  CHECK_THROWS_AS(grid_of("[vary]\na = [1, 1]"), InputError);
  CHECK_THROWS_AS(grid_of("arms = [{a = 1}]\nvary = {a = [1, 2]}"), InputError);
  CHECK_THROWS_AS(grid_of("arms = [{name = 'x'}, {name = 'x'}]"), InputError);
}

TEST_CASE("nesting and grids beyond the limits are refused") {
  const auto times = [](const std::string& part, int count) {
    std::string text;
    for (int i = 0; i < count; ++i) text += part;
    return text;
  };
  const auto deep = times("a.", 200'000) + "a";
  const auto limit = Catch::Matchers::ContainsSubstring("deeper than the limit of 64");
  CHECK_THROWS_WITH(grid_of(deep + " = 1"), limit);
  CHECK_THROWS_WITH(grid_of("s = '\\' # \"\n[" + deep + "]"), limit);
  CHECK_THROWS_WITH(grid_of("a = " + times("[", 200'000)), limit);
  CHECK_THROWS_WITH(grid_of("", {deep + "=1"}), limit);
  CHECK(grid_of("a = \"\\\"" + deep + "\" # " + deep).arms.size() == 1);

  std::string grid = "[vary]\n";
  for (char key = 'a'; key <= 'z'; ++key) grid += std::string{key} + " = [1, 2]\n";
  CHECK_THROWS_WITH(grid_of(grid), Catch::Matchers::ContainsSubstring("more than 100000 arms"));
  CHECK_THROWS_WITH(grid_of("vary.a = [" + times("1,", 10'001) + "]"),
                    Catch::Matchers::ContainsSubstring("more than 10000 values"));
}

TEST_CASE("characters beyond ASCII belong in quotes and comments") {
  CHECK_THROWS_WITH(parse_toml("\na \u00cf 1", "f"),
                    "f:2: a character that is not ASCII stands outside quotes");
  CHECK_THROWS_AS(parse_toml("a = \"\"\"\\\n \u00cf\"\"\"", "f"), InputError);
  CHECK_THROWS_AS(parse_toml(" [{}]", "f"), InputError);
  CHECK(*parse_toml("a = \"\u00cf\" # \u00cf", "f").find("a")->as<std::string>() == "\u00cf");
  CHECK(*parse_setting("a=caf\u00e9").value.as<std::string>() == "caf\u00e9");
}

TEST_CASE("text is UTF-8, or what its byte-order mark or else the caller says") {
  using namespace std::string_literals;
  CHECK(decode_text("\ufeffa\r\nb\rc\n", "f") == "a\nb\nc\n");
  CHECK(decode_text("\xff\xfe\xe9\0\x3d\xd8\x00\xde"s, "f") == "\u00e9\U0001f600");
  CHECK(decode_text("\xff\xfe\0\0\xe9\0\0\0"s, "f") == "\u00e9");
  CHECK(decode_text("\xe9\x80", "f", "cp1252") == "\u00e9\u20ac");
  CHECK(decode_text("\ufeff\u00e9", "f", "cp1252") == "\u00e9");
  CHECK(decode_text("\x87\x40~", "f", "cp932") == "\u2460~");
  CHECK(decode_text("meo", "f", "cp1258") == "meo");  // an accent could follow the last letter
  CHECK(decode_text(std::string(10'000, '\x80'), "f", "cp1252").size() == 30'000);
}

TEST_CASE("bytes that are not text in their encoding are refused with the line and the key") {
  using namespace std::string_literals;
  using Catch::Matchers::ContainsSubstring;
  // They are a stray byte, a cut-off letter, too long a form, a surrogate and a zero byte.
  for (const auto& bytes : {"\xe9."s, "\xc3"s, "\xc0\xaf"s, "\xed\xa0\xa0"s, "\0\n"s}) {
    CHECK_THROWS_WITH(
        decode_text("\u00e4\r\nb\rc" + bytes, "f"),
        ContainsSubstring("f:3: this line is not UTF-8") && ContainsSubstring("encoding ="));
  }
  CHECK_THROWS_WITH(decode_text("\xff\xfe\x3d\xd8", "f"), ContainsSubstring("not UTF-16LE"));
}

TEST_CASE("accents join their letters in any script") {
  CHECK(compose_accents("cafe\u0301 \u0438\u0306 \u304b\u3099") == "caf\u00e9 \u0439 \u304c");
  CHECK(compose_accents("caf\xe9") == "caf\xe9");
}

TEST_CASE("an idle option gets a note under its condition, unless it is at its default") {
  Problems problems;
  Options root{parse_toml("walk = {set = 2, usual = 1, off = 0, other = 2}", ""), "", problems};
  auto& walk = root.table("walk");
  for (const auto* key : {"set", "usual", "off", "absent", "other"})
    walk.number(key, 1, kNonNegative, "");
  walk.mark_idle("at night", {"set", "usual", "off", "absent"});
  walk.mark_idle("by day", {"other"});
  CHECK(root.idle_notes({"at night"}) ==
        Texts{"walk.set has no effect at night.", "walk.off has no effect at night."});
  CHECK_THROWS_AS(walk.mark_idle("at night", {"misspelt"}), std::logic_error);
}

TEST_CASE("a quote within a number starts no text, but one within a key does") {
  CHECK_THROWS_WITH(parse_toml("a = [1,\n-7[\"\u00e9\"]]", "f"),
                    Catch::Matchers::ContainsSubstring("outside quotes"));
  CHECK_NOTHROW(parse_toml(
      "a = 1#\u00e9\n1='\u00e9'\n[2.'\u00e9']\nb = [3,'\u00e9',{4='\u00e9',c=[5],6.'\u00e9'=7}]",
      "f"));
}

TEST_CASE("folded arms expand to the same arms") {
  auto grid = grid_of("g = {a = 1, b = 2}\n[vary]\n'g.a' = [1, 2]");
  grid.arms[1].document.put_path("g.follows", Value{true});
  const auto again = grid_of(to_toml(fold_arms(grid)));
  REQUIRE(again.arms.size() == 2);
  for (std::size_t i = 0; i < 2; ++i) {
    CHECK(again.arms[i].name == grid.arms[i].name);
    CHECK(same_value(again.arms[i].document, grid.arms[i].document));
  }
  CHECK(again.varied == Texts{"g.a", "g.follows"});
}

TEST_CASE("an arm's own lists cross that arm alone, and yield to the command line") {
  const std::string toml =
      "vary.t = [1, 2]\narms = [{name = 'a', vary.g.x = [3, 4]}, {name = 'b', g.x = 5}]";
  const auto grid = grid_of(toml);
  CHECK(column(grid, "g.x") == Texts{"3", "3", "4", "4", "5", "5"});
  CHECK(column(grid, "t") == Texts{"1", "2", "1", "2", "1", "2"});
  CHECK(grid.arms[2].name == "a x=4 t=1");
  CHECK(column(grid_of(toml, {"g.x=9"}), "g.x") == Texts{"9", "9", "9", "9"});
  CHECK(grid_of(toml, {"vary={}"}).arms.size() == 2);
  CHECK(column(grid_of("arms = [{vary.x = [1, 2]}]", {"vary.x=[7]"}), "x") == Texts{"7"});
  CHECK_THROWS(grid_of("vary.x = [3]\narms = [{vary.x = [1, 2]}]"));
  CHECK_THROWS(grid_of("arms = [{vary.x = 1}]"));
}

}  // namespace dxrun
