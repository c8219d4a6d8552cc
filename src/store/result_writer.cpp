#include "store/result_writer.hpp"

#include <algorithm>
#include <limits>
#include <optional>

#include <highfive/highfive.hpp>

#include "base/sha256.hpp"
#include "base/text.hpp"
#include "store/format.hpp"

namespace dxrun {
namespace {

namespace h5 = HighFive;

// A dataset with a known number of rows, filled one chunk at a time.
template <class Element>
class RowStream {
 public:
  RowStream(h5::Group& group, const std::string& name, std::vector<std::size_t> extents)
      : extents_{std::move(extents)} {
    constexpr std::size_t kChunkBytes = 1 << 18;
    for (std::size_t axis = 1; axis < extents_.size(); ++axis) row_size_ *= extents_[axis];
    chunk_rows_ =
        std::max<std::size_t>(std::min(kChunkBytes / sizeof(Element) / row_size_, extents_[0]), 1);
    h5::DataSetCreateProps layout;
    if (extents_[0] > 0) {
      std::vector<hsize_t> chunk{extents_.begin(), extents_.end()};
      chunk[0] = chunk_rows_;
      layout.add(h5::Chunking{chunk});
      layout.add(h5::Deflate{1});
    }
    dataset_ = group.createDataSet<Element>(name, h5::DataSpace{extents_}, layout);
  }

  void add(std::span<const Element> row, Sha256& digest) {
    digest.add_bytes(std::as_bytes(row));
    buffer_.insert(buffer_.end(), row.begin(), row.end());
    auto count = extents_;
    count[0] = buffer_.size() / row_size_;
    if (count[0] < chunk_rows_ && written_ + count[0] < extents_[0]) return;
    std::vector<std::size_t> offset(extents_.size());
    offset[0] = written_;
    dataset_.select(offset, count).write_raw(buffer_.data());
    written_ += count[0];
    buffer_.clear();
  }
  void add(Element value, Sha256& digest) { add(std::span{&value, 1}, digest); }
  bool complete() const { return written_ == extents_[0]; }

 private:
  std::vector<std::size_t> extents_;
  std::size_t row_size_ = 1;
  std::size_t chunk_rows_ = 1;
  std::size_t written_ = 0;
  std::vector<Element> buffer_;
  h5::DataSet dataset_;
};

std::vector<std::size_t> image_extents(std::size_t rows, Shape shape) {
  std::vector extents{rows};
  for (const int extent : {shape.height, shape.width, shape.channels}) extents.push_back(extent);
  return extents;
}

// The innermost message, or the system's own words where it quotes them.
std::string cause_in(hid_t stack) {
  std::string text;
  const auto keep_first = [](unsigned depth, const H5E_error2_t* error, void* out) -> herr_t {
    if (depth == 0) *static_cast<std::string*>(out) = error->desc;
    return 0;
  };
  H5Ewalk2(stack, H5E_WALK_UPWARD, keep_first, &text);
  constexpr std::string_view kQuote = "error message = '";
  if (const auto start = text.find(kQuote); start != std::string::npos) {
    text.erase(0, start + kQuote.size());
    text.resize(std::min(text.find('\''), text.size()));
  }
  return text;
}

h5::File create_file(const fs::path& path) {
  auto access = h5::FileAccessProps::Empty();
  access.add(h5::FileVersionBounds{H5F_LIBVER_V18, H5F_LIBVER_V18});  // for old readers
  H5Pset_file_locking(access.getId(), false, true);  // the temporary name is ours alone
  return h5::File{path, h5::File::Truncate, access};
}

}  // namespace

struct ResultWriter::State {
  State(const fs::path& path, std::function<void(const std::string&)> on_failure)
      : give_up{std::move(on_failure)},
        pending{path, path.string() + ".partial"},
        file{create_watched()} {}

  h5::File create_watched() {
    const auto fail = [](hid_t stack, void* state) -> herr_t {
      auto& self = *static_cast<State*>(state);
      const auto cause = cause_in(stack);
      std::error_code ignored;
      fs::remove(self.pending.temporary(), ignored);
      self.give_up(cause);
      return 0;
    };
    H5Eset_auto2(H5E_DEFAULT, fail, this);
    return create_file(pending.temporary());
  }

  h5::Group group(const std::string& path) {
    return path == "/" || file.exist(path) ? file.getGroup(path) : file.createGroup(path);
  }

  std::function<void(const std::string&)> give_up;
  h5::SilenceHDF5 quiet;  // puts the earlier error handler back
  PendingFile pending;
  h5::File file;
  Sha256 digest;
};

ResultWriter::ResultWriter(const fs::path& path, std::function<void(const std::string&)> give_up)
    : state_{std::make_unique<State>(path, std::move(give_up))} {
  attributes("/", {{"format_version", kFormatVersion}});
}

ResultWriter::~ResultWriter() = default;

void ResultWriter::attributes(const std::string& group, const Row& values) {
  auto target = state_->group(group);
  for (const auto& field : values) {
    std::visit([&](const auto& value) { target.createAttribute(field.name, value); }, field.value);
  }
}

void ResultWriter::experiment(const std::string& toml) {
  state_->file.createDataSet("experiment", toml);
}

void ResultWriter::table(const std::string& path, const Table& table) {
  auto group = state_->group(path);
  std::vector<std::string> names;
  for (const auto& column : table.columns) {
    names.push_back(column.name);
    std::visit([&](const auto& values) { group.createDataSet(column.name, values); },
               column.values);
    if (path.starts_with("/timing") || is_timing(column.name)) continue;
    state_->digest.add(path).add(column.name).add(column.size());
    for (std::size_t row = 0; row < column.size(); ++row)
      state_->digest.add(to_text(column.at(row)));
  }
  attributes(
      path,
      {{"title", table.title}, {"notes", join(table.notes, "\n")}, {"columns", join(names, "\n")}});
  attributes(path, table.hints);
}

void ResultWriter::study_tables(const std::vector<Table>& tables) {
  std::vector<std::string> names;
  state_->group("/tables");
  for (const auto& one : tables) table("/tables/" + names.emplace_back(one.name), one);
  attributes("/tables", {{"order", join(names, "\n")}});
}

void ResultWriter::models(const Models& models, std::span<const std::size_t> neurons) {
  Table listing;
  for (const auto& model : models) {
    if (model->file.empty()) {
      state_->file.createDataSet("/weights/" + std::to_string(listing.rows()),
                                 model->graph.flat_weights());
    }
    listing.add({{"name", model->name},
                 {"sha256", model->sha256},
                 {"neurons", neurons[listing.rows()]},
                 {"file", model->file},
                 {"layers", model->layers}});
  }
  table("/models", listing);
}

void ResultWriter::findings(std::size_t rows, std::size_t outputs, const InputSpace& space,
                            bool with_inputs,
                            const std::function<void(const FindingSink&)>& produce) {
  auto group = state_->group("/findings");
  attributes("/findings", {{"unit", double{space.unit}},
                           {"keep_inputs", with_inputs ? 1 : 0},
                           {"columns", "trial\nseed\nstep\nconfirmed\nl1\nl2\nlinf\nseed_row"}});
  RowStream<std::int64_t> trial{group, "trial", {rows}};
  RowStream<std::int64_t> seed{group, "seed", {rows}};
  RowStream<std::int64_t> step{group, "step", {rows}};
  RowStream<std::uint8_t> confirmed{group, "confirmed", {rows}};
  RowStream<float> output{group, "output", {rows, outputs}};
  RowStream<float> l1{group, "l1", {rows}};
  RowStream<float> l2{group, "l2", {rows}};
  RowStream<float> linf{group, "linf", {rows}};
  RowStream<std::int64_t> seed_rows{group, "seed_row", {rows}};
  RowStream<std::uint8_t> input{group, "input", image_extents(with_inputs ? rows : 0, space.shape)};
  auto& digest = state_->digest;
  produce([&](std::size_t index, std::size_t seed_row, const Finding& finding) {
    auto padded = finding.output;
    padded.resize(outputs, std::numeric_limits<float>::quiet_NaN());
    trial.add(static_cast<std::int64_t>(index), digest);
    seed.add(finding.seed, digest);
    step.add(finding.step, digest);
    confirmed.add(finding.confirmed ? 1 : 0, digest);
    output.add(padded, digest);
    l1.add(finding.l1, digest);
    l2.add(finding.l2, digest);
    linf.add(finding.linf, digest);
    seed_rows.add(static_cast<std::int64_t>(seed_row), digest);
    if (with_inputs) input.add(finding.input, digest);
  });
  if (!trial.complete()) throw std::logic_error{"fewer findings were written than were counted"};
}

void ResultWriter::seeds(const Dataset& images) {
  auto group = state_->group("/seeds");
  RowStream<std::int64_t> label{group, "label", {images.size()}};
  RowStream<std::uint8_t> input{group, "input", image_extents(images.size(), images.shape())};
  for (std::size_t row = 0; row < images.size(); ++row) {
    label.add(images.label(row), state_->digest);
    input.add(images.encoded(row), state_->digest);
  }
}

void ResultWriter::commit() {
  attributes("/", {{"digest", state_->digest.hex()}});
  state_->file.flush();
  {
    const auto closing = std::move(state_->file);
  }
  state_->pending.commit();
}

}  // namespace dxrun
