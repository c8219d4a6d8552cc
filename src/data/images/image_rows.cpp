#include <algorithm>
#include <cmath>

#include <fmt/format.h>

#include "base/sha256.hpp"
#include "base/text.hpp"
#include "data/formats/npy.hpp"
#include "data/images/image_file.hpp"
#include "data/rows.hpp"

namespace dxrun {
namespace {

// Decoding this much takes about a second. The files beyond it are checked without decoding.
constexpr std::size_t kPixelsDecodedAhead = 100'000'000;
constexpr std::size_t kBytesHeld = 64'000'000;

// A folder may hold a million files with one fault, so each fault is said once, with their count.
class FileFaults {
 public:
  void add(const std::string& problem, const std::string& path, const std::string& name) {
    auto key = problem;
    if (const auto at = key.find(path); at != std::string::npos) key.erase(at, path.size());
    std::erase_if(key, [](char letter) { return letter >= '0' && letter <= '9'; });
    const auto known = std::ranges::find(faults_, key, &Fault::key);
    if (known == faults_.end()) {
      faults_.push_back({key, problem});
    } else if (++known->files <= kMostNamed) {
      known->others.push_back(name);
    }
  }

  void throw_if_any() const {
    Problems problems;
    for (const auto& [key, problem, files, others] : faults_) {
      problems.add(files == 1 ? problem
                              : fmt::format("{}. {} files have this fault, among them {}", problem,
                                            files, join(others, ", ")));
    }
    problems.throw_if_any();
  }

 private:
  static constexpr std::size_t kMostNamed = 6;

  struct Fault {
    std::string key;  // the problem without its file and its numbers
    std::string problem;
    std::size_t files = 1;
    std::vector<std::string> others;
  };

  std::vector<Fault> faults_;
};

class ImageFiles {
 public:
  ImageFiles(std::shared_ptr<const FileSet> set, const Fit& fit, std::optional<double> white)
      : set_{std::move(set)}, fit_{fit}, white_{white} {}

  // Returns false where the selection does not take the file.
  bool add(const FileSet::File& file, const Selection& selection) {
    const auto bytes = set_->read(file);
    Row row{&file, sha256_of(bytes)};
    if (!selection.takes(row.hash)) return false;
    const auto name = set_->describe(file);
    const auto shape = examine_image(bytes, name);
    fit_.resized(shape, name);
    if (pixels_decoded_ < kPixelsDecodedAhead) {
      pixels_decoded_ += shape.area();
      auto image = decode_image(bytes, name, white_, &greatest_);
      if (rows_.size() * fit_.target.size() < kBytesHeld)
        row.held = fit_.apply(std::move(image), name);
    }
    rows_.push_back(std::move(row));
    return true;
  }

  void require_known_white() const {
    if (!white_)
      require_used_range(greatest_, 65535,
                         "the 16-bit images in " + set_->path().string() + " hold");
  }

  Encoded read(std::size_t index) const {
    const auto& row = rows_.at(index);
    if (!row.held.empty()) return row.held;
    const auto bytes = set_->read(*row.file);
    const auto name = set_->describe(*row.file);
    if (sha256_of(bytes) != row.hash) throw InputError{name + " has changed since the run began"};
    return fit_.apply(decode_image(bytes, name, white_), name);
  }

  std::string hash() const {
    Sha256 hash;
    hash.add(fit_.stretch).add(fit_.shorter_side).add(static_cast<int>(fit_.filter)).add(fit_.crop);
    if (white_) hash.add(*white_);
    for (const auto& row : rows_) hash.add(row.hash);
    return hash.hex();
  }

 private:
  struct Row {
    const FileSet::File* file;
    std::string hash;
    Encoded held;
  };

  std::shared_ptr<const FileSet> set_;
  Fit fit_;
  std::optional<double> white_;
  std::vector<Row> rows_;
  std::size_t pixels_decoded_ = 0;
  int greatest_ = 0;  // in the files of 16 bits among those
};

struct Layout {
  Shape shape;
  bool channels_first = false;
};

Layout layout_of(const Array& array, const SplitFiles& split, Shape target) {
  const auto& extents = array.extents;
  const auto refusal = [&] {
    return InputError{"{}, not images of {}", array.describe(),
                      target.size() > 1 ? target.text() : "1 to 4 channels"};
  };
  if (array.holds_text() || extents.size() < 2 || extents.size() > 4) throw refusal();
  if (extents.size() == 2) {
    if (extents[1] != target.size()) throw refusal();
    if (target.channels > 1 && !split.channels_first) {
      throw InputError{array.describe() +
                       ", whose order of pixels is not known; set channels_first = true or false"};
    }
    return {target, split.channels_first.value_or(false)};
  }
  const auto make = [&](std::size_t channels, std::size_t height, std::size_t width, bool first) {
    if (channels > 4) throw refusal();
    require_sane_size(height, width, array.file);
    return Layout{{static_cast<int>(channels), static_cast<int>(height), static_cast<int>(width)},
                  first};
  };
  if (extents.size() == 3) return make(1, extents[1], extents[2], false);
  bool first = split.channels_first.value_or(extents[3] > 4);
  if (!split.channels_first && extents[1] <= 4 && extents[3] <= 4) {
    first = extents[1] == static_cast<std::size_t>(target.channels);
    if (extents[1] == extents[3] && extents[1] > 1) {
      throw InputError{
          array.describe() +
          ", whose channels may come first or last; set channels_first = true or false"};
    }
  }
  return first ? make(extents[1], extents[2], extents[3], true)
               : make(extents[3], extents[1], extents[2], false);
}

// An array that holds some row, and that row's place in it.
struct HeldRow {
  std::shared_ptr<const Array> array;
  std::size_t place = 0;
};
using RowReader = std::function<HeldRow(std::size_t row)>;

// Floats from 0 to 1 would otherwise all become black.
void require_known_scale(const Array& header, const RowReader& read, const SplitFiles& split) {
  if (split.white || (header.kind != Array::Kind::kFloat && header.kind != Array::Kind::kBool))
    return;
  for (std::size_t row = 0; row < header.rows(); ++row) {
    const auto [array, place] = read(row);
    for (std::size_t i = 0, size = array->row_size(); i < size; ++i) {
      if (array->number(place, i) > 1) return;
    }
  }
  throw InputError{header.file + " holds no value above 1; if 1 is white, set white = 1"};
}

Image image_at(const RowReader& read, std::size_t row, const Layout& layout,
               std::optional<double> white) {
  const auto [held, place] = read(row);
  const auto& array = *held;
  const auto [shape, channels_first] = layout;
  Image image{shape, Encoded(shape.size())};
  if (array.kind == Array::Kind::kUnsigned && array.item_bytes == 1 && !array.fortran_order &&
      !channels_first && !white) {
    std::copy_n(reinterpret_cast<const std::uint8_t*>(&array.bytes[place * shape.size()]),
                shape.size(), image.pixels.data());
    return image;
  }
  for (std::size_t i = 0; i < shape.size(); ++i) {
    const double value = array.number(
        place, channels_first ? (i % shape.channels * shape.area()) + (i / shape.channels) : i);
    const double level = std::floor((white ? value / *white * 255 : value) + 0.5);
    if (!(level >= 0 && level <= 255 && (white || level == value))) {
      throw InputError{
          "{}, row {}: {:g} is not {}; set white to the value of a white pixel, and "
          "leave normalising to the model's preprocessing",
          array.file, row, value,
          white ? fmt::format("between 0 and {:g}", *white) : "a whole grey level from 0 to 255"};
    }
    image.pixels[i] = static_cast<std::uint8_t>(level);
  }
  return image;
}

using RowEncoder = std::function<Encoded(std::size_t row)>;

// It checks every row now, and holds none.
Dataset read_on_demand(const InputSpace& space, const Selection& selection,
                       const RowEncoder& encode) {
  const bool whole = selection.share[0] == 0 && selection.share[1] == 1;
  std::vector<std::size_t> taken;
  std::vector<Dataset::Truth> truths;
  for (auto row = selection.first; row < selection.end; ++row) {
    const auto encoded = encode(row);
    if (!whole && !selection.takes(Sha256{}.add(encoded).hex())) continue;
    taken.push_back(row);
    truths.push_back(selection.truths[row]);
  }
  return {space, std::move(truths),
          [encode, taken = std::move(taken)](std::size_t row) { return encode(taken.at(row)); },
          ""};
}

Rows image_array_rows(const std::shared_ptr<const Array>& header, const RowReader& read,
                      bool on_demand, const SplitFiles& split, const InputFormat& format) {
  const auto layout = layout_of(*header, split, format.fit.target);
  Rows rows{Rows::Kind::kImageArray, header->rows()};
  rows.keys = {"white"};
  if (header->extents.size() != 3) rows.keys.emplace_back("channels_first");
  rows.image_shape = [=](std::size_t) { return layout.shape; };
  rows.load = [=, &split, &format](const InputSpace& space, const Selection& selection) {
    if (layout.shape.channels != space.shape.channels) {
      throw InputError{"{}, not images of {}", header->describe(), space.shape.text()};
    }
    require_known_scale(*header, read, split);
    const RowEncoder encode = [=, fit = format.fit, white = split.white](std::size_t row) {
      return fit.apply(image_at(read, row, layout, white), header->file);
    };
    return on_demand ? read_on_demand(space, selection, encode) : selection.collect(space, encode);
  };
  return rows;
}

}  // namespace

void open_image_files(Rows& rows, const std::shared_ptr<const FileSet>& set, const FilePicks& files,
                      const SplitFiles& split, const InputFormat& format) {
  rows.kind = Rows::Kind::kImageFiles;
  rows.keys.emplace_back("white");
  rows.image_shape = [=](std::size_t row) {
    return examine_image(set->read(*files[row]), set->describe(*files[row]));
  };
  rows.load = [=, &split, &format](const InputSpace& space, const Selection& selection) {
    const auto images = std::make_shared<ImageFiles>(set, format.fit, split.white);
    std::vector<Dataset::Truth> truths;
    std::vector<std::string> names;
    FileFaults faults;
    for (auto row = selection.first; row < selection.end; ++row) {
      try {
        if (!images->add(*files[row], selection)) continue;
        truths.push_back(selection.truths[row]);
        names.push_back(files[row]->name);
      } catch (const InputError& error) {
        faults.add(error.what(), set->describe(*files[row]), files[row]->name);
      }
    }
    faults.throw_if_any();
    images->require_known_white();
    Dataset data{space, std::move(truths), [images](std::size_t row) { return images->read(row); },
                 images->hash()};
    data.set_names(std::move(names));
    return data;
  };
}

Rows open_image_array(Array array, const SplitFiles& split, const InputFormat& format) {
  const auto held = std::make_shared<const Array>(std::move(array));
  const auto read = [held](std::size_t row) { return HeldRow{held, row}; };
  return image_array_rows(held, read, /*on_demand=*/false, split, format);
}

Rows open_image_array(const std::shared_ptr<NpyRows>& file, const SplitFiles& split,
                      const InputFormat& format) {
  const auto read = [file](std::size_t row) {
    return HeldRow{std::make_shared<const Array>(file->row(row))};
  };
  return image_array_rows(std::make_shared<const Array>(file->header()), read, /*on_demand=*/true,
                          split, format);
}

}  // namespace dxrun
