#pragma once

#include <functional>

#include "data/input_format.hpp"
#include "data/labels/labels.hpp"
#include "data/tables/columns.hpp"
#include "input/dataset.hpp"

namespace dxrun {

class NpyRows;

// The rows that a split takes of its files.
struct Selection {
  std::size_t first = 0;
  std::size_t end = 0;
  std::array<double, 2> share{0, 1};
  std::vector<Dataset::Truth> truths;  // of all rows
  std::vector<std::string> names;      // likewise, or empty

  // Whether a row with this SHA-256 falls within the share.
  bool takes(const std::string& hash) const;
  Dataset collect(const InputSpace& space, const std::function<Encoded(std::size_t)>& encode) const;
};

// A split's files, opened, before they meet the input space.
struct Rows {
  enum class Kind : std::uint8_t {
    kImageFiles,
    kImageArray,
    kCsv,
    kRealArray,
    kFeatureLists,
    kCifarBatches,
    kTextList
  };

  Kind kind = Kind::kImageFiles;
  std::size_t count = 0;
  std::vector<std::string> names;  // or empty
  Labels labels;
  std::vector<std::string> keys;  // those of the split's table that apply
  bool features_named = false;
  std::function<std::vector<std::string>()> features;  // of a table
  std::vector<std::size_t> extents;                    // of one row of an array
  std::function<Shape(std::size_t)> image_shape;
  std::size_t longest_text = 0;  // in bytes
  // Only CSV files and arrays have it. Of the features, it needs only the names.
  std::function<ColumnReader(const std::vector<Feature>&)> columns;
  std::function<Dataset(const InputSpace&, const Selection&)> load;

  std::string_view kind_text() const;
};

// All throw an InputError. What they return refers to `split` and `format`.
Rows open_rows(const SplitFiles& split, const InputFormat& format);

// One for each kind. Those that take files are given them with their labels.
using FilePicks = std::vector<const FileSet::File*>;
void open_image_files(Rows& rows, const std::shared_ptr<const FileSet>& set, const FilePicks& files,
                      const SplitFiles& split, const InputFormat& format);
void open_feature_lists(Rows& rows, const FileSet& set, const FilePicks& files,
                        const SplitFiles& split, const InputFormat& format);
Rows open_image_array(Array array, const SplitFiles& split, const InputFormat& format);
Rows open_image_array(const std::shared_ptr<NpyRows>& file, const SplitFiles& split,
                      const InputFormat& format);
Rows open_cifar_batches(const std::shared_ptr<const FileSet>& set, const SplitFiles& split,
                        const InputFormat& format);
Rows open_texts(const fs::path& path, const SplitFiles& split, const InputFormat& format);
// For tables and tensors.
Rows open_real_array(Array array, const SplitFiles& split);
Rows open_csv(const std::shared_ptr<const Csv>& held, const SplitFiles& split,
              const InputFormat& format);

}  // namespace dxrun
