// The first byte of an input picks the parser. An InputError is a right answer; a crash, another
// exception or a broken promise is a finding.
#include <cstdlib>

#include "base/text.hpp"
#include "config/arms.hpp"
#include "config/encoding.hpp"
#include "config/options.hpp"
#include "config/toml.hpp"
#include "data/formats/array.hpp"
#include "data/formats/cifar.hpp"
#include "data/formats/csv.hpp"
#include "data/formats/image_formats.hpp"
#include "data/formats/numbers.hpp"
#include "data/formats/tar.hpp"
#include "data/tables/feature_lists.hpp"
#include "data/texts/wordnet.hpp"
#include "data/words.hpp"

namespace dxrun {
namespace {

void require(bool promise) {
  if (!promise) std::abort();
}

void csv(const std::string& bytes) {
  const Csv table{bytes, "f", {}};
  require(table.rows() > 0 && !table.columns().empty());
  std::vector<std::size_t> columns;
  for (std::size_t i = 0; i < table.columns().size(); ++i) columns.push_back(i);
  const char decimal = table.decimal_mark(columns);
  for (std::size_t row = 0; row < table.rows(); ++row) {
    for (const auto column : columns) {
      if (!parse_number(table.cell(row, column), decimal)) table.describe(row, column);
    }
  }
  table.column(table.columns().back());
}

void array(const std::string& bytes) {
  const auto parsed = parse_array(bytes, "f");
  for (std::size_t row = 0; row < parsed.rows(); ++row) {
    if (parsed.holds_text()) parsed.text(row);
    for (std::size_t i = 0; !parsed.holds_text() && i < parsed.row_size(); ++i)
      parsed.number(row, i);
  }
}

void cifar(const std::string& bytes) {
  for (const auto& record : parse_cifar_batch(bytes, "f"))
    require(record.label < 10 && record.pixels().size() == kCifarShape.size());
}

void exif(const std::string& bytes) {
  const int orientation = orientation_in(bytes, bytes);
  require(orientation >= 1 && orientation <= 8);
}

// A few bytes may announce a picture that takes seconds to fill.
void picture(decltype(read_bmp)* read, const std::string& bytes) {
  const auto header = read(bytes, "f", nullptr);
  require(header.orientation >= 1 && header.orientation <= 8);
  if (header.shape.area() > 10'000) return;
  Image image;
  read(bytes, "f", &image);
  require(image.shape == header.shape && image.pixels.size() == image.shape.size());
  require(image.stored.empty() || image.stored.size() == image.pixels.size());
}

// Mutations would rarely get past the checksums, so they are mended.
void tar(std::string bytes) {
  for (std::size_t at = 0; at + 512 <= bytes.size(); at += 512) {
    if (bytes[at + 257] != 'u') continue;
    bytes.replace(at + 148, 8, 8, ' ');
    unsigned sum = 0;
    for (std::size_t i = 0; i < 512; ++i) sum += static_cast<unsigned char>(bytes[at + i]);
    for (std::size_t digit = 6; digit-- > 0; sum /= 8)
      bytes[at + 148 + digit] = static_cast<char>('0' + (sum % 8));
  }
  for (const auto& member : parse_tar(bytes, "f"))
    require(bytes.find(member.bytes) != std::string::npos);
}

void lists(const std::string& bytes) {
  FeatureLists parsed;
  parsed.add(bytes, "f");
  const auto names = parsed.sorted_names();
  require(parsed.rows().front().size() == names.size());
  const NameIndex index{names};
  for (std::size_t i = 0; i < names.size(); ++i) require(index.find(names[i]) == i);
}

// The first line is a --set, and the rest an experiment.
void experiment(const std::string& bytes) {
  const auto end = std::min(bytes.find('\n'), bytes.size());
  const auto setting = parse_setting(bytes.substr(0, end));
  const auto document = parse_toml(decode_text(bytes.substr(end), "f"), "f");
  Problems problems;
  // Comparing text, since NaN differs from itself.
  const auto written = to_toml(document);
  require(problems.attempt([&] { require(to_toml(parse_toml(written, "f")) == written); }));
  auto grid = expand_arms(document, {setting}, {"repetitions"}, problems);
  problems.throw_if_any();
  fold_arms(grid);
  Options options{grid.arms.front().document, "", problems};
  options.table("seeds").integer_or("all", "count", {}, kAtLeastOne, "");
  options.numbers("share", {}, kUnitInterval, "");
  for (auto* measure : options.tables("measure")) measure->choice("name", {}, {"nc", "kmnc"}, "");
  options.finish();
  to_toml(options.resolved());
}

void wordnet(const std::string& bytes) {
  WordNet net;
  net.add_data_file(bytes, "f");
  for (const auto& other : net.synonyms("big")) require(net.senses(other) > 0);
}

void duration(const std::string& bytes) {
  const auto seconds = parse_duration(bytes);
  require(!seconds || (*seconds > 0 && *seconds <= std::numeric_limits<double>::max()));
}

}  // namespace
}  // namespace dxrun

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  if (size == 0) return 0;
  const std::string bytes(data + 1, data + size);
  dxrun::Problems{}.attempt([&] {
    if (data[0] == 'c') dxrun::csv(bytes);
    if (data[0] == 'a') dxrun::array(bytes);
    if (data[0] == 'b') dxrun::cifar(bytes);
    if (data[0] == 'e') dxrun::exif(bytes);
    if (data[0] == 'B') dxrun::picture(dxrun::read_bmp, bytes);
    if (data[0] == 'P') dxrun::picture(dxrun::read_netpbm, "P" + bytes + " ");
    if (data[0] == 'T') dxrun::picture(dxrun::read_tiff, bytes);
    if (data[0] == 't') dxrun::tar(bytes);
    if (data[0] == 'l') dxrun::lists(bytes);
    if (data[0] == 'x') dxrun::experiment(bytes);
    if (data[0] == 'w') dxrun::wordnet(bytes);
    if (data[0] == 'd') dxrun::duration(bytes);
  });
  return 0;
}
