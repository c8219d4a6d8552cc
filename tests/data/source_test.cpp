#include <set>

#include <fmt/format.h>

#include "data/files.hpp"
#include "data/survey.hpp"

namespace dxrun::test {
namespace {

using SourceCase = std::pair<std::string, std::string>;
const std::string kTable = "table = 't.csv', label_column = 'label'";
const std::string kPixel = "height = 1, width = 1";
const std::string kClean = "a,b,c,label\n1234.5,-2,1,dog\n0.25,3000,0,cat\n";

std::string utf16(std::string_view ascii, bool big_endian) {
  std::string bytes = big_endian ? "\xfe\xff" : "\xff\xfe";
  for (const char letter : ascii)
    bytes += big_endian ? std::string{'\0', letter} : std::string{letter, '\0'};
  return bytes;
}

}  // namespace

TEST_CASE("a table reads the same however a spreadsheet saved it") {
  const std::string text = GENERATE(
      as<std::string>{}, kClean, "\ufeff" + kClean, utf16(kClean, false), utf16(kClean, true),
      "a,b,c,label\r\n1234.5,-2,1,dog\r\n0.25,3000,0,cat",
      "a,b,c,label\r1234.5,-2,1,dog\r0.25,3000,0,cat\r",
      "a;b;c;label\n1.234,5;-2;WAHR;dog\n0,25;3.000;FALSCH;cat\n",
      "a\tb\tc\tlabel\n1\u00a0234,5\t\u22122\tTRUE\tdog\n0,25\t3 000\tfalse\tcat\n",
      "sep=|\na|b|c|label\n1.2345E+3|-2.0|+1|dog\n.25|3e3|0|cat\n",
      "\"a\", \"b\", c , Label\n\"1,234.5\", -2, =\"1\", \"dog\"\n0.25,\"3,000\",0, cat \n",
      "Report, 2020\n\n,a,b,c,label,\n,,,,,\n,1234.5,-2,1,dog,\n  \n,0.25,3000,0,cat,\n,,,,,\n",
      "Pets,,,\nSizes,Counts,,\n" + kClean, "# from the context\n# " + kClean,
      "```csv\n" + kClean + "```\n");
  CAPTURE(text);
  const Files files;
  files.write("t.csv", text);
  const auto data = files.read("", kTable);
  CHECK(rows_of(data) == Matrix{{1234.5, -2, 1}, {0.25, 3000, 0}});
  CHECK(truths_of(data) == Truths{1, 0});
  CHECK(data.space().features->front().name == "a");
}

TEST_CASE("a table that could be misread is refused with its line, the value and the fix") {
  const auto [text, message] = GENERATE(
      SourceCase{"a;label\n1.234;0\n", R"(t.csv:2: "a" = "1.234": the mark may be decimal)"},
      SourceCase{"a,label\n\"1,234\",0\n", "set decimal"},
      SourceCase{"a;label\n1,5;0\n2.5;0\n", R"(t.csv:3: "a" = "2.5" needs a decimal point)"},
      SourceCase{"a,label\n1,0\n12%,1\n", R"(t.csv:3: "a" = "12%": is not a number)"},
      SourceCase{"a,label\n1,0\n1e39,1\n", "32-bit float"},
      SourceCase{"a,label\n1,0\n1,5,1\n2,1\n", "t.csv:3: has 3 cells, but line 1 has 2"},
      SourceCase{"a,b,label\n1,2,0\n1,2,0\n1,2", "t.csv:4: has 2 cells"},
      SourceCase{"a,label\n1,0\n\"2,1\n", "t.csv:3: a quote opens here"},
      SourceCase{"label,a\ncat,1\ndog,2\nTotal,3\n", "sums up the others"},
      SourceCase{"a,label\n1,cat\n2,Cat\n", R"(t.csv:3: the label "Cat" is also spelt "cat")"},
      SourceCase{"a,label\n1,cat\n2,\n", R"(t.csv:3: the label "" is missing)"},
      SourceCase{"a,label\n1,0\n2,cat\n", "mix text and numbers"},
      SourceCase{"a,lable\n1,0\n", R"(did you mean "lable"?)"}, SourceCase{"a,label\n", "no rows"},
      SourceCase{"", "is empty"}, SourceCase{"a,label\n1,cat\n2,<b>cat</b>\n", "is also spelt"},
      SourceCase{"a,label\n1,cat\n2,c\tat\n", "control character"},
      SourceCase{"a,b,label\n-,-,0\n1,2,0\n", "a line of units"},
      SourceCase{"x,5\n1,0\n", "set header = true or false"},
      SourceCase{"PK\3\4", "save the sheet as CSV"},
      SourceCase{std::string(4'000'001, ','), "limit of 4000000 columns"});
  const Files files;
  files.write("t.csv", text);
  CHECK_THROWS_WITH(files.read("", kTable), ContainsSubstring(message));
}

TEST_CASE("gaps, texts, codes and long numbers come back as the file has them") {
  const Files files;
  files.write("t.csv",
              "gap,word,code,id,label\n?,b,9,1479425441182877835,0\n"
              "0.1,a,1,1479425441182877836,1\n2,?,2,7,1\n");
  const auto data = files.read("rules = [{match = 'code', codes = true}]", kTable);
  const auto& features = *data.space().features;
  const auto texts_of = [&](const std::vector<float>& row) {
    Texts texts;
    for (std::size_t i = 0; i < row.size(); ++i)
      texts.push_back(to_text(features[i].value_of(row[i])));
    return texts;
  };
  auto row = data.space().decode(data.encoded(0));
  CHECK(texts_of(row) == Texts{"", "b", "9", "1479425441182877835"});
  CHECK(texts_of(data.space().decode(data.encoded(1))) ==
        Texts{"0.1", "a", "1", "1479425441182877836"});
  CHECK(std::isnan(data.space().as_stored(data.encoded(0))[0]));

  row = {row[0] + 1e6F, -5, 5, row[3]};
  data.space().make_valid(row, row);
  CHECK(texts_of(row) == Texts{"", "?", "2", "1479425441182877835"});
}

TEST_CASE("options settle what a table leaves open") {
  const Files files;
  files.write("t.csv", "id;note;a;label\n1479425441182877835;\"x;\n\"\"y\"\"\";1.234;S\n2;z;?;B\n");
  const auto data = files.read("classes = ['malware', 'benign']",
                               kTable +
                                   ", decimal = ',', missing = -1, name_column = 'id', ignore = "
                                   "['no*'], label_names = {S = 'malware', B = 1}");
  CHECK(rows_of(data) == Matrix{{1234}, {-1}});
  CHECK(truths_of(data) == Truths{0, 1});
  CHECK(data.name(0) == "1479425441182877835");

  files.write("bare.txt", "1  2\n3 4\n");
  const auto bare = files.read("", "table = 'bare.txt', separator = ' '");
  CHECK(rows_of(bare) == Matrix{{1, 2}, {3, 4}});
  CHECK_FALSE(bare.labelled());
}

TEST_CASE("label_scale multiplies labels that are numbers, and refuses others") {
  const Files files;
  files.write("t.csv", "a,label\n1,0.25\n2,-3\n");
  CHECK(truths_of(files.read("regression = true", kTable + ", label_scale = -2")) ==
        Truths{-0.5, 6});
  files.write("t.csv", "a,label\n1,left\n2,right\n");
  CHECK_THROWS_WITH(files.read("", kTable + ", label_scale = -2"),
                    ContainsSubstring("needs labels that are all numbers"));
}

TEST_CASE("an option that does not apply to the files is refused") {
  const Files files;
  files.write("t.csv", kClean);
  CHECK_THROWS_WITH(files.read("", kTable + ", white = 1"),
                    ContainsSubstring("does not apply to a CSV table"));
  files.image("in/a.png");
  CHECK_THROWS_WITH(files.read(kPixel + ", filter = 'nearest'", "images = 'in'"),
                    ContainsSubstring("no effect without resize"));
}

TEST_CASE("splits agree on the order of columns and of classes") {
  const Files files;
  files.write("train.csv", kClean);
  files.write("t.csv", "label,C,b,a\ndog,3,2,1\n");
  const std::string train = "table = 'train.csv', label_column = 'label'";
  CHECK(rows_of(files.read("", kTable, train)) == Matrix{{1, 2, 3}});
  CHECK(truths_of(files.read("", kTable, train)) == Truths{1});
  CHECK(rows_of(files.read("features = ['c', 'a']", kTable)) == Matrix{{3, 1}});
  CHECK_THROWS_WITH(files.read("features = 2", kTable),
                    ContainsSubstring("the data has 3 features"));
  CHECK_THROWS_WITH(
      files.read("features = ['a']", kTable, "table = 'gone.csv', label_column = 'label'"),
      ContainsSubstring("order of the classes depends on every split"));
}

TEST_CASE("later rules override earlier ones, by name, pattern or the features file") {
  const Files files;
  files.write("t.csv", kClean);
  files.write("f.csv", "kind,name\nsize,a\ncount,b\nflag,c\n-,label\n");
  const auto read = [&](const std::string& rules) {
    return files.read("features = 'f.csv', rules = [" + rules + "]", kTable);
  };
  const auto features =
      *read(
           "{change = 'frozen'}, {match = 'a', change = 'free', scale = 0.5}, {match = ['c*'], "
           "binary = true},"
           "{where.kind = 'count', integer = true, low = -2.5, change = 'increase'}")
           .space()
           .features;
  REQUIRE(features.size() == 3);
  CHECK((features[0].change == Feature::Change::kFree && features[0].scale == 0.5 &&
         !features[0].integer));
  CHECK((features[1].change == Feature::Change::kIncrease && features[1].low == -2 &&
         features[1].integer));
  CHECK((features[2].change == Feature::Change::kFrozen && features[2].low == 0 &&
         features[2].high == 1));

  CHECK_THROWS_WITH(read("{integer = true}"),
                    ContainsSubstring(R"(t.csv:2: "a" = "1234.5": is not a whole number)"));
  CHECK_THROWS_WITH(read("{high = 2000}"),
                    ContainsSubstring(R"(t.csv:3: "b" = "3000": is above its bound of 2000)"));
  CHECK_THROWS_WITH(read("{match = 'z*', low = 0}"), ContainsSubstring("no feature fits"));
  CHECK_THROWS_WITH(read("{where.kind = 'sise'}"), ContainsSubstring("no feature has"));
  CHECK_THROWS_WITH(read("{low = 2, high = 1}"), ContainsSubstring("leave no value"));
}

TEST_CASE("shares part the rows, and keep duplicates together") {
  const Files files;
  std::string text = "a,label\n";
  for (int row = 0; row < 600; ++row) text += fmt::format("{},{}\n", row % 200, row % 3);
  files.write("t.csv", text);
  const auto train = rows_of(files.read("", kTable + ", share = [0, 0.75]"));
  const auto test = rows_of(files.read("", kTable + ", share = [0.75, 1]"));
  CHECK(train.size() + test.size() == 600);
  CHECK(std::set(train.begin(), train.end()).size() + std::set(test.begin(), test.end()).size() ==
        200);
  CHECK((test.size() > 100 && test.size() < 200));
  CHECK(rows_of(files.read("", kTable + ", rows = [3, 5]")) == Matrix{{3}, {4}});
  CHECK_THROWS_WITH(files.read("", kTable + ", rows = [3, 601]"),
                    ContainsSubstring("only 600 rows"));
}

TEST_CASE("class folders are numbers, listed classes, or else sorted over all splits") {
  const Files files;
  for (const auto* name : {"digits/10/a.png", "digits/2/a.png", "train/Zebra/a.png",
                           "train/ant/a.png", "test/cafe\u0301/deep/a.png", "test/ant/b.png"}) {
    files.image(name);
  }
  CHECK(truths_of(files.read(kPixel, "images = 'digits'")) == Truths{10, 2});
  CHECK(truths_of(files.read(kPixel + ", classes = ['10', '2']", "images = 'digits'")) ==
        Truths{0, 1});
  const auto data = files.read(kPixel, "images = 'test'", "images = 'train'");
  CHECK(*data.space().classes == Texts{"Zebra", "ant", "caf\u00e9"});
  CHECK(truths_of(data) == Truths{1, 2});
  files.write("classes.txt", "caf\u00e9\r\nbee\r\nAnt\r\n");
  CHECK(truths_of(files.read(kPixel + ", classes = 'classes.txt'", "images = 'test'")) ==
        Truths{2, 0});
  CHECK_THROWS_WITH(files.read(kPixel + ", classes = 'classes.txt'", "images = 'train'"),
                    ContainsSubstring("\"Zebra\" is none of the 3 classes"));

  files.image("test/loose.png");
  CHECK_THROWS_WITH(files.read(kPixel, "images = 'test'"),
                    ContainsSubstring("loose.png lies beside"));
  CHECK_FALSE(files.read(kPixel, "images = 'test', class_folders = false").labelled());
  CHECK(files.read(kPixel, "images = 'test', ignore = ['loose.*']").size() == 2);
  fs::create_directory_symlink(files / "test", files / "test/ant/up");
  CHECK_THROWS_WITH(files.read(kPixel, "images = 'test'"), ContainsSubstring("links back"));
}

TEST_CASE("a table of labels finds its files however it names them") {
  const Files files;
  files.image("in/sub/1479425441182877835.png", 1);
  files.image("in/sub/1479425441182877836.PNG", 2);
  files.image("in/sub/007.png", 3);
  const auto read = [&](const std::string& text, const std::string& more = "") {
    files.write("l.csv", text);
    return files.read(kPixel + ", regression = true", "images = 'in', labels = 'l.csv'" + more);
  };
  const std::string text =
      GENERATE("id,angle\n1479425441182877836,-0.5\n1479425441182877835,0.25\n7,2\n",
               "0,25;in\\sub\\1479425441182877835.png\n2;sub/007\n-0,5;1479425441182877836.png\n");
  CHECK(truths_of(read(text)) == Truths{2, 0.25, -0.5});
  CHECK(rows_of(read(text)) == Matrix{{3}, {1}, {2}});
  CHECK_THROWS_WITH(read("id,y\n7,1\n"), ContainsSubstring("has no line for"));
  CHECK(rows_of(read("id,y\n7,1\n", ", only_listed = true")) == Matrix{{3}});
  CHECK_THROWS_WITH(read("id,y\n7,1\n007,2\n"), ContainsSubstring("another label"));
  CHECK_THROWS_WITH(read("id,y\n7,1\n1.47943E+18,2\n"),
                    ContainsSubstring("a spreadsheet has rounded"));
}

TEST_CASE("a folder's hash follows its files, and a later change is noticed") {
  const Files files;
  // At this size, only the first image is held in memory.
  const std::string large = "height = 8000, width = 8000, resize = 'stretch', filter = 'nearest'";
  files.image("in/a.png", 1);
  files.image("in/b.png", 2);
  const auto data = files.read(large, "images = 'in'");
  const auto before = files.read(kPixel, "images = 'in'").content_hash();
  CHECK(files.read(kPixel, "images = 'in'").content_hash() == before);
  CHECK(data.encoded(1).back() == 2);
  files.image("in/b.png", 3);
  CHECK(files.read(kPixel, "images = 'in'").content_hash() != before);
  CHECK_THROWS_WITH(data.encoded(1), ContainsSubstring("b.png has changed"));
}

TEST_CASE("feature lists are binary rows over all names, labelled by a list") {
  const Files files;
  files.write("apps/aa", "url::x\r\npermission::SMS\r\n\r\nurl::x\r\n");
  files.write("apps/bb", "call::y\n");
  files.write("apps/cc", "");
  files.write("bad.csv", "sha256,family\nbb,Opfake\n");
  const std::string split =
      "table = 'apps', labels = 'bad.csv', listed = 'malware', unlisted = 'benign'";
  const auto data = files.read("classes = ['malware', 'benign']", split);
  CHECK(rows_of(data) == Matrix{{0, 1, 1}, {1, 0, 0}, {0, 0, 0}});
  CHECK(truths_of(data) == Truths{1, 0, 1});
  CHECK(data.space().high(0) == 1);
  CHECK_THROWS_WITH(files.read("features = ['url::x', 'call::y']", split),
                    ContainsSubstring("aa: \"permission::SMS\" is not among"));
  CHECK(rows_of(files.read("features = ['url::x']", split + ", drop_unknown = true")) ==
        Matrix{{1}, {0}, {0}});
}

TEST_CASE("a file beyond its limit is refused") {
  const Files files;
  files.write("f", "12345");
  CHECK(read_maybe_gzipped(files / "f", 5) == "12345");
  CHECK_THROWS_WITH(read_maybe_gzipped(files / "f", 4), ContainsSubstring("limit"));
  CHECK_THROWS_WITH(read_file("/dev/zero", 100'000), ContainsSubstring("limit"));
}

TEST_CASE("a survey of a table finds its labels and measures its features") {
  const Files files;
  files.write("t.csv",
              ",age,member,ratio,kind\n0,2,TRUE,0.5,dog\n1,4,FALSE,?,cat\n2,6,TRUE,-0.5,dog\n");
  const auto survey = survey_inputs(files / "t.csv");
  CHECK((survey.kind == InputKind::kTable && survey.rows == 3 && survey.label_column == "kind"));
  CHECK(survey.classes == Texts{"cat", "dog"});
  CHECK(survey.split.find("missing") == nullptr);
  REQUIRE(survey.features.size() == 3);
  const auto& [age, member, ratio] =
      std::tie(survey.features[0], survey.features[1], survey.features[2]);
  CHECK((age.low == 2 && age.high == 6 && age.whole && !age.binary()));
  CHECK((member.binary() && !ratio.whole));
  CHECK(std::abs(member.deviation - (std::sqrt(2.0) / 3)) < 1e-12);

  files.write("u.csv", "a,b,price\n1,2,0.5\n");
  CHECK(!survey_inputs(files / "u.csv").labelled);
  CHECK(survey_inputs(files / "u.csv", {.values = 2}).label_candidates == Texts{"price", "a", "b"});
}

TEST_CASE("a survey of a folder finds where its labels come from") {
  const Files files;
  files.image("in/cat/a.png");
  files.image("in/dog/b.png");
  const auto survey = survey_inputs(files / "in");
  CHECK(survey.classes == Texts{"cat", "dog"});
  CHECK(
      (survey.sizes.size() == 1 && survey.sizes[0].shape == Shape{} && survey.sizes[0].count == 2));
  files.write("in/labels.csv", "file,by,label\na,me,x\nb,me,y\n");
  CHECK(survey_inputs(files / "in").classes == Texts{"x", "y"});
}

}  // namespace dxrun::test
