#pragma once

#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>

#include "config/toml.hpp"
#include "data/formats/image_formats.hpp"
#include "data/source.hpp"
#include "support.hpp"

namespace dxrun::test {

using Catch::Matchers::ContainsSubstring;
using Texts = std::vector<std::string>;
using Truths = std::vector<double>;
using Matrix = std::vector<std::vector<float>>;

// A folder of data files, and domains that name them.
class Files {
 public:
  fs::path operator/(const std::string& name) const {
    fs::create_directories((folder_ / name).parent_path());
    return folder_ / name;
  }
  void write(const std::string& name, std::string_view bytes) const {
    write_file(*this / name, bytes);
  }
  // Of one grey pixel.
  void image(const std::string& name, std::uint8_t level = 0) const {
    write_png(*this / name, {&level, 1}, {});
  }

  // Reads the split named test.
  Dataset read(const std::string& input, const std::string& test,
               const std::string& train = "") const {
    const auto text = "input = {" + input + "}\n" +
                      (train.empty() ? "" : "splits.train = {" + train + "}\n") +
                      "splits.test = {" + test + "}";
    Problems problems;
    Options domain{parse_toml(text, folder_ / "domain.toml"), "", problems};
    const Catalogue catalogue;
    const auto space = read_input_space(domain.table("input"), catalogue);
    auto& splits = domain.table("splits");
    splits.raw("train");
    const Source source{splits.table("test"), space, catalogue};
    domain.finish();
    problems.throw_if_any();
    return source.read();
  }

 private:
  TemporaryFolder folder_;
};

inline Truths truths_of(const Dataset& data) {
  Truths truths;
  for (std::size_t row = 0; row < data.size(); ++row) truths.push_back(data.value(row));
  return truths;
}

inline Matrix rows_of(const Dataset& data) {
  Matrix rows;
  for (std::size_t row = 0; row < data.size(); ++row)
    rows.push_back(data.space().decode(data.encoded(row)));
  return rows;
}

}  // namespace dxrun::test
