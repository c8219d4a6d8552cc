#include <algorithm>
#include <cmath>
#include <set>

#include <catch2/catch_test_macros.hpp>

#include "base/rng.hpp"
#include "base/sha256.hpp"
#include "base/table.hpp"
#include "base/text.hpp"
#include "support.hpp"

namespace dxrun {

TEST_CASE("the generator with key 0 gives SplitMix64's reference sequence") {
  Rng rng{0};
  CHECK(rng.next() == 0xe220a8397b1dcdaf);
  CHECK(rng.next() == 0x6e789e6aa1b965f4);
}

TEST_CASE("a row that names a column twice is refused, since no reader could open its table") {
  Table table{"t"};
  table.add({{"a", 1}});
  CHECK_THROWS_AS(table.add({{"a", 1}, {"b", 2}, {"a", 3}}), std::logic_error);
}

TEST_CASE("a stream does not depend on what has been drawn, and streams differ") {
  Rng used{5};
  used.next();
  CHECK(used.stream("a").next() == Rng{5}.stream("a").next());
  std::set<std::uint64_t> firsts;
  for (std::uint64_t i = 0; i < 30; ++i) {
    for (std::uint64_t j = 0; j < 30; ++j) firsts.insert(Rng{i}.stream(j).next());
  }
  CHECK(firsts.size() == 900);
}

TEST_CASE("a sample has no repeats, and a shorter one is its prefix") {
  const auto all = Rng{1}.sample(100, 100);
  CHECK(std::set(all.begin(), all.end()).size() == 100);
  CHECK(!std::ranges::is_sorted(all));
  CHECK(std::ranges::equal(Rng{1}.sample(100, 10), std::span{all}.first(10)));
}

TEST_CASE("SHA-256 gives the standard's example") {
  CHECK(sha256_of("abc") == "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad");
  CHECK(Sha256{}.add("ab").add("c").hex() != Sha256{}.add("a").add("bc").hex());
}

TEST_CASE("only near misses are suggested") {
  const std::vector<std::string> known{"lambda1", "step", "max_steps", "threshold"};
  CHECK(nearest_word("lamda1", known) == "lambda1");
  CHECK(nearest_word("setp", known) == "step");
  CHECK(nearest_word("Threshold", known) == "threshold");
  CHECK(!nearest_word("colour", known));
}

TEST_CASE("a column widens to hold its cells, and gaps are filled") {
  Table table;
  table.add({{"a", 1}, {"b", 1}});
  table.add({{"a", 2.5}, {"b", "random"}, {"c", 3}});
  CHECK(table.find("a")->at(0) == Cell{1.0});
  CHECK(table.texts("b") == std::vector<std::string>{"1", "random"});
  CHECK(std::isnan(std::get<double>(table.find("c")->at(0))));
}

TEST_CASE("a pending file replaces its target only when committed") {
  const test::TemporaryFolder folder;
  write_file(folder / "f", "old");
  write_file(PendingFile{folder / "f"}.temporary(), "abandoned");
  CHECK(read_file(folder / "f") == "old");
  PendingFile pending{folder / "f"};
  write_file(pending.temporary(), "new");
  pending.commit();
  CHECK(read_file(folder / "f") == "new");
  CHECK(std::distance(fs::directory_iterator{folder / ""}, {}) == 1);
}

}  // namespace dxrun
