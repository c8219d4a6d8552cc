#include "store/result_writer.hpp"

#include <algorithm>
#include <cmath>
#include <map>

#include <fcntl.h>
#include <highfive/highfive.hpp>
#include <unistd.h>

#include "base/ranges.hpp"
#include "base/sha256.hpp"
#include "base/text.hpp"
#include "store/encodings.hpp"
#include "store/format.hpp"

namespace dxrun {
namespace {

namespace h5 = HighFive;
using Extents = std::vector<std::size_t>;

// Calls `visit` with the name, the values and the extents of each column but `input`.
template <class Visit>
void for_each_column(const FindingBlock& block, std::size_t rows, Extents of_output, Visit visit) {
  const Extents plain{rows};
  of_output.insert(of_output.begin(), rows);
  visit("trial", block.trial, plain);
  visit("seed", block.seed, plain);
  visit("step", block.step, plain);
  visit("confirmed", block.confirmed, plain);
  visit("non_finite", block.non_finite, plain);
  visit("output", block.output, of_output);
  visit("l1", block.l1, plain);
  visit("l2", block.l2, plain);
  visit("linf", block.linf, plain);
  visit("strangeness", block.strangeness, plain);
  visit("seed_row", block.seed_row, plain);
}

void write_column(h5::Group group, const Column& column) {
  const auto* texts = std::get_if<std::vector<std::string>>(&column.values);
  if (texts == nullptr || texts->empty()) {
    std::visit([&](const auto& values) { group.createDataSet(column.name, values); },
               column.values);
    return;
  }
  // HighFive would copy each text, and ask HDF5 about its type.
  const auto pointers = to_vector(*texts, [](const std::string& text) { return text.c_str(); });
  auto dataset = group.createDataSet<std::string>(column.name, h5::DataSpace{texts->size()});
  dataset.write_raw(pointers.data(), dataset.getDataType());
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

// A dataset of inputs, filled with chunks that are compressed already.
class InputRows {
 public:
  InputRows(h5::Group group, const InputSpace& space, std::size_t rows)
      : chunk_rows_{rows_per_chunk(space, rows)}, holds_texts_{space.is_text()} {
    auto extents = space.axes().extents;
    extents.insert(extents.begin(), rows);
    offset_.resize(extents.size());
    if (holds_texts_) {
      dataset_ = group.createDataSet<std::string>("input", h5::DataSpace{rows});
      return;
    }
    h5::DataSetCreateProps layout;
    if (rows > 0) {
      std::vector<hsize_t> chunk{extents.begin(), extents.end()};
      chunk[0] = chunk_rows_;
      layout.add(h5::Chunking{chunk});
      layout.add(h5::Deflate{1});
    }
    const h5::DataSpace size{extents};
    dataset_ = space.features ? group.createDataSet<float>("input", size, layout)
                              : group.createDataSet<std::uint8_t>("input", size, layout);
  }

  void add(std::span<const InputChunk> chunks, Sha256& digest) {
    for (const auto& [stored, sha256] : chunks) {
      digest.add(sha256);
      if (holds_texts_) {
        auto texts = split(stored, '\0');
        texts.resize(std::ranges::count(stored, '\0'));
        dataset_.select({offset_[0]}, {texts.size()}).write(texts);
      } else {
        H5Dwrite_chunk(dataset_.getId(), H5P_DEFAULT, 0, offset_.data(), stored.size(),
                       stored.data());
      }
      offset_[0] += chunk_rows_;
    }
  }

 private:
  std::size_t chunk_rows_;
  bool holds_texts_;
  std::vector<hsize_t> offset_;
  h5::DataSet dataset_;
};

struct ResultWriter::State {
  State(const fs::path& path, std::function<void(const std::string&)> on_failure)
      : give_up{std::move(on_failure)},
        pending{path, path.string() + ".partial"},
        file{create_watched()} {}

  void fail(const std::string& cause) const {
    std::error_code ignored;
    fs::remove(pending.temporary(), ignored);
    give_up(cause);
  }

  h5::File create_watched() {
    const auto on_error = [](hid_t stack, void* state) -> herr_t {
      static_cast<State*>(state)->fail(cause_in(stack));
      return 0;
    };
    H5Eset_auto2(H5E_DEFAULT, on_error, this);
    return create_file(pending.temporary());
  }

  // So that the disk works while more is being made, and sync() has little to wait for.
  void start_writing_back() {
    constexpr off_t kPiece = 4 << 20;
    std::error_code error;
    const auto end = static_cast<off_t>(fs::file_size(pending.temporary(), error));
    if (error || end < written_back + kPiece) return;
    const int descriptor = open(pending.temporary().c_str(), O_RDONLY | O_CLOEXEC);
    sync_file_range(descriptor, written_back, end - written_back, SYNC_FILE_RANGE_WRITE);
    close(descriptor);
    written_back = end;
  }

  h5::Group group(const std::string& path) {
    return path == "/" || file.exist(path) ? file.getGroup(path) : file.createGroup(path);
  }

  std::function<void(const std::string&)> give_up;
  h5::SilenceHDF5 quiet;  // puts the earlier error handler back
  PendingFile pending;
  h5::File file;
  Sha256 digest;
  off_t written_back = 0;
  std::map<std::string, std::vector<std::string>> columns;  // of the tables made by column()

  // While findings or seeds are being written.
  std::unique_ptr<InputRows> inputs;
  std::map<std::string, h5::DataSet> findings;
  Extents output;  // of one finding
  std::size_t answer_size = 1;
  std::size_t rows = 0;
  std::size_t written = 0;
  Table breakdowns{.columns = {{"finding"}, {"model"}, {"layer", std::vector<std::string>{}}}};
  Table twins{.columns = {{"finding"}, {"feature"}, {"value", std::vector<double>{}}}};
  Table twin_outputs{.columns = {{"finding"}, {"model"}, {"output", std::vector<double>{}}}};
  Table mutations{.columns = {{"finding"},
                              {"mutator", std::vector<std::string>{}},
                              {"parameter", std::vector<double>{}},
                              {"key"}}};
};

ResultWriter::ResultWriter(const fs::path& path, std::function<void(const std::string&)> give_up)
    : state_{std::make_unique<State>(path, std::move(give_up))} {
  attributes("/", {{"format_version", kFormatVersion}});
}

ResultWriter::~ResultWriter() = default;

void ResultWriter::attributes(const std::string& group, const Row& values) {
  auto target = state_->group(group);
  for (const auto& field : values)
    std::visit([&](const auto& value) { target.createAttribute(field.name, value); }, field.value);
}

void ResultWriter::experiment(const std::string& toml) {
  state_->file.createDataSet("experiment", toml);
}

void ResultWriter::table(const std::string& path, const Table& table) {
  auto group = state_->group(path);
  for (const auto& column : table.columns) {
    write_column(group, column);
    const bool is_path = path == "/models" && column.name == "file";  // a project can be moved
    if (path.starts_with("/timing") || is_timing(column.name) || is_path) continue;
    state_->digest.add(path).add(column.name).add(column.size());
    if (const auto* integers = std::get_if<0>(&column.values)) {
      state_->digest.add(*integers);
    } else if (const auto* texts = std::get_if<2>(&column.values)) {
      state_->digest.add(join(*texts, std::string_view{"\0", 1}));
    } else {
      auto reals = std::get<1>(column.values);
      // A NaN's sign follows the CPU.
      std::ranges::replace_if(reals, [](double real) { return std::isnan(real); }, kNoValue);
      state_->digest.add(reals);
    }
  }
  attributes(path, {{"title", table.title},
                    {"notes", join(table.notes, "\n")},
                    {"columns", join(to_vector(table.columns, &Column::name), "\n")}});
  attributes(path, table.hints);
  state_->start_writing_back();
}

void ResultWriter::study_tables(const std::vector<Table>& tables) {
  state_->group("/tables");
  for (const auto& one : tables) table("/tables/" + one.name, one);
  attributes("/tables", {{"order", join(to_vector(tables, &Table::name), "\n")}});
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
                 {"layers", model->layers},
                 {"definition", model->definition}});
  }
  table("/models", listing);
}

void ResultWriter::column(const std::string& path, const Column& column) {
  write_column(state_->group(path), column);
  state_->columns[path].push_back(column.name);
  state_->start_writing_back();
}

void ResultWriter::space(const InputSpace& space) {
  if (space.classes) table("/classes", {.columns = {{"name", *space.classes}}});
  if (!space.features) return;
  Table features;
  for (const auto& feature : space.channel_rules()) {
    features.add({{"name", feature.name},
                  {"low", double{feature.low}},
                  {"high", double{feature.high}},
                  {"integer", feature.integer},
                  {"change", kChanges.at(static_cast<int>(feature.change))},
                  {"scale", double{feature.scale}},
                  {"one_hot", feature.one_hot}});
  }
  table("/features", features);
  if (const auto encodings = encodings_table(*space.features); encodings.rows() > 0)
    table("/encodings", encodings);
  if (const auto levels = levels_table(*space.features); levels.rows() > 0)
    table("/levels", levels);
}

void ResultWriter::begin_findings(std::size_t rows, std::size_t models, OutputSpec output,
                                  const InputSpace& space, bool with_inputs) {
  auto group = state_->group("/findings");
  attributes("/findings",
             {{"input_kind", std::string{space.traits().name}},
              {"output_kind", output.name()},
              {"channel_axis", space.axes().channel_axis},
              {"unit", double{space.unit}},
              {"keep_inputs", with_inputs ? 1 : 0},
              {"columns",
               "trial\nseed\nstep\nconfirmed\nnon_finite\nl1\nl2\nlinf\nstrangeness\nseed_row"}});
  if (space.is_text()) attributes("/findings", {{"most_bytes", space.shape.size()}});
  state_->answer_size = output.answer_size();
  state_->output =
      state_->answer_size == 1 ? Extents{models} : Extents{models, state_->answer_size};
  for_each_column({}, rows, state_->output,
                  [&]<class Element>(const char* name, const std::vector<Element>& /*none*/,
                                     const Extents& extents) {
                    state_->findings.emplace(
                        name, group.createDataSet<Element>(name, h5::DataSpace{extents}));
                  });
  state_->inputs = std::make_unique<InputRows>(group, space, with_inputs ? rows : 0);
  state_->rows = rows;
}

void ResultWriter::add_findings(const FindingBlock& block) {
  auto& state = *state_;
  for_each_column(block, block.seed.size(), state.output,
                  [&](const char* name, const auto& values, const Extents& extents) {
                    Extents offset(extents.size());
                    offset[0] = state.written;
                    state.findings.at(name).select(offset, extents).write_raw(values.data());
                    state.digest.add(values);
                  });
  state.inputs->add(block.inputs, state.digest);
  for (const auto& [row, model, layer] : block.breakdowns)
    state.breakdowns.add({{"finding", state.written + row}, {"model", model}, {"layer", layer}});
  for (const auto& [row, twin] : block.twins) {
    const Field finding{"finding", state.written + row};
    for (const auto& [feature, value] : twin.changes)
      state.twins.add({finding, {"feature", feature}, {"value", double{value}}});
    for (std::size_t i = 0; const double output : twin.output)
      state.twin_outputs.add({finding, {"model", i++ / state.answer_size}, {"output", output}});
  }
  for (const auto& [row, step] : block.mutations) {
    state.mutations.add({{"finding", state.written + row},
                         {"mutator", step.mutator},
                         {"parameter", step.parameter},
                         {"key", step.key}});
  }
  state.written += block.seed.size();
  state.start_writing_back();
}

void ResultWriter::begin_seeds(const std::vector<Dataset::Truth>& truths,
                               const std::vector<std::string>& names, const InputSpace& space) {
  if (state_->written != state_->rows)
    throw std::logic_error{"other findings were written than were counted"};
  state_->findings.clear();
  table("/non_finite", state_->breakdowns);
  table("/twins", state_->twins);
  table("/twin_outputs", state_->twin_outputs);
  table("/mutations", state_->mutations);
  const auto labels = to_vector(truths, [](Dataset::Truth truth) {
    return truth >= 0 && count_cell(truth).index() == 0 ? static_cast<std::int64_t>(truth) : -1;
  });
  table("/seeds", {.columns = {{"label", labels}, {"value", truths}, {"name", names}}});
  state_->inputs = std::make_unique<InputRows>(state_->group("/seeds"), space, truths.size());
}

void ResultWriter::add_seeds(std::span<const InputChunk> chunks) {
  state_->inputs->add(chunks, state_->digest);
}

void ResultWriter::sync() {
  state_->file.flush();
  const int descriptor = open(state_->pending.temporary().c_str(), O_RDONLY | O_CLOEXEC);
  const bool synced = descriptor >= 0 && (fsync(descriptor) == 0 || errno == EINVAL);
  const auto cause = last_system_error();
  close(descriptor);
  if (!synced) state_->fail(cause);
}

void ResultWriter::commit() {
  attributes("/", {{"digest", state_->digest.hex()}});
  for (const auto& [path, names] : state_->columns)
    attributes(path, {{"columns", join(names, "\n")}});
  state_->inputs.reset();
  state_->file.flush();
  {
    const auto closing = std::move(state_->file);
  }
  state_->pending.commit();
}

}  // namespace dxrun
