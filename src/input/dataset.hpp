#pragma once

#include <functional>

#include "base/node_memory.hpp"
#include "input/input_space.hpp"

namespace dxrun {

// Valid inputs of one space, each with the true answer where that is known.
class Dataset {
 public:
  // A class, a regression value, or NaN for none.
  using Truth = double;
  static constexpr Truth kUnlabelled = std::numeric_limits<Truth>::quiet_NaN();

  explicit Dataset(InputSpace space) : space_{std::move(space)} {}
  explicit Dataset(Shape images) : space_{images} {}
  // Rows that are read when they are needed. `source_hash` covers all that `load` depends on.
  Dataset(InputSpace space, std::vector<Truth> truths, std::function<Encoded(std::size_t)> load,
          std::string source_hash);

  void add(std::span<const std::uint8_t> encoded, Truth truth);
  void reserve(std::size_t rows);
  // For a whole set that every rank holds.
  void share() const { share_on_node(bytes_); }
  // One for each row, such as its file's.
  void set_names(std::vector<std::string> names) { names_ = std::move(names); }

  std::size_t size() const { return truths_.size(); }
  const InputSpace& space() const { return space_; }
  Shape shape() const { return space_.shape; }
  bool labelled() const;
  // -1 where it has none.
  int label(std::size_t row) const;
  Truth value(std::size_t row) const { return truths_.at(row); }
  // Empty where rows have none.
  std::string name(std::size_t row) const { return names_.empty() ? "" : names_.at(row); }
  Encoded encoded(std::size_t row) const;
  void read(std::size_t row, std::span<float> input) const;
  const std::string& content_hash() const;

 private:
  std::span<const std::uint8_t> held(std::size_t row) const;

  InputSpace space_;
  PagedVector<std::uint8_t> bytes_;
  std::vector<std::size_t> starts_{0};  // of each row, and last the end
  std::function<Encoded(std::size_t)> load_;
  std::string source_hash_;
  std::vector<Truth> truths_;
  std::vector<std::string> names_;
  mutable std::string hash_;  // empty until asked for
};

Dataset rows_of(const Dataset& data, std::span<const std::uint32_t> rows);

}  // namespace dxrun
