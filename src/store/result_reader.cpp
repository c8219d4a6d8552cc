#include "store/result_reader.hpp"

#include <algorithm>
#include <charconv>
#include <cmath>

#include <fmt/format.h>
#include <highfive/highfive.hpp>

#include "base/error.hpp"
#include "base/ranges.hpp"
#include "base/text.hpp"
#include "data/limits.hpp"
#include "input/texts.hpp"
#include "store/encodings.hpp"
#include "store/format.hpp"
#include "store/input_chunks.hpp"

namespace dxrun {
namespace {

namespace h5 = HighFive;

h5::File open_file(const fs::path& path) {
  if (!is_present(path)) {
    throw InputError{path.string() + (is_present(path.string() + ".journal")
                                          ? ": the run is unfinished; its command resumes it"
                                          : ": no such file")};
  }
  auto access = h5::FileAccessProps::Empty();
  H5Pset_file_locking(access.getId(), false, true);  // a result is never changed in place
  return h5::File{path, h5::File::ReadOnly, access};
}

std::string text_of(const h5::Group& group, const std::string& name) {
  if (!group.hasAttribute(name)) return "";
  const auto attribute = group.getAttribute(name);
  return attribute.getDataType().getClass() == h5::DataTypeClass::String
             ? attribute.read<std::string>()
             : std::to_string(attribute.read<std::int64_t>());
}

std::vector<std::string> lines_of(const h5::Group& group, const std::string& name) {
  const auto text = text_of(group, name);
  return text.empty() ? std::vector<std::string>{} : split(text, '\n');
}

template <class Element>
std::vector<Element> read_rows(const h5::Group& group, const std::string& name, std::size_t first,
                               std::size_t rows) {
  const auto dataset = group.getDataSet(name);
  auto count = dataset.getDimensions();
  std::vector<std::size_t> offset(count.size());
  offset.at(0) = first;
  count.at(0) = rows;
  const auto selection = dataset.select(offset, count);
  std::vector<Element> values(selection.getMemSpace().getElementCount());
  if (values.size() < rows) throw h5::Exception{name + " has empty rows"};
  selection.read_raw(values.data());
  return values;
}

std::vector<Feature> features_in(const Table& table) {
  std::vector<Feature> features;
  for (std::size_t row = 0; row < table.rows(); ++row) {
    const auto number = [&](const char* column) {
      return static_cast<float>(table.number(column, row));
    };
    const auto change = std::ranges::find(kChanges, table.texts("change")[row]) - kChanges.begin();
    features.push_back({table.texts("name")[row], number("low"), number("high"),
                        number("integer") != 0,
                        static_cast<Feature::Change>(change % kChanges.size()), number("scale")});
    const auto group = table.integers("one_hot")[row];
    if (std::cmp_greater(group, table.rows())) throw InputError{"/features is damaged"};
    features.back().one_hot = static_cast<int>(std::max<std::int64_t>(group, -1));
  }
  return features;
}

// By finding.
std::map<std::size_t, Twin> twins_in(const Table& changes, const Table& outputs) {
  std::map<std::size_t, Twin> twins;
  for (std::size_t row = 0; row < changes.rows(); ++row) {
    twins[changes.integers("finding")[row]].changes.push_back(
        {static_cast<std::uint32_t>(changes.integers("feature")[row]),
         static_cast<float>(changes.number("value", row))});
  }
  for (std::size_t row = 0; row < outputs.rows(); ++row) {
    twins[outputs.integers("finding")[row]].output.push_back(
        static_cast<float>(outputs.number("output", row)));
  }
  return twins;
}

// They start at `row`, which is moved past them.
std::vector<MutationStep> mutations_of(const Table& table, std::size_t finding, std::size_t& row) {
  std::vector<MutationStep> steps;
  for (; row < table.rows() && std::cmp_equal(table.integers("finding")[row], finding); ++row) {
    steps.push_back({table.texts("mutator")[row], table.number("parameter", row),
                     static_cast<std::uint32_t>(table.integers("key")[row])});
  }
  return steps;
}

std::vector<Encoded> read_inputs(const h5::Group& group, const InputSpace& space, std::size_t first,
                                 std::size_t rows) {
  if (space.is_text()) {
    const auto texts =
        group.getDataSet("input").select({first}, {rows}).read<std::vector<std::string>>();
    if (std::ranges::any_of(texts, [&](auto& text) { return text.size() > space.shape.size(); }))
      throw h5::Exception{"a text is longer than most_bytes"};
    return to_vector(texts, encoded_text);
  }
  const auto values = read_rows<float>(group, "input", first, rows);
  const auto size = space.shape.size();
  if (values.size() != rows * size) throw h5::Exception{"inputs are not of one shape"};
  std::vector<Encoded> inputs;
  for (std::size_t row = 0; row < rows; ++row)
    inputs.push_back(space.encode(std::span{values}.subspan(row * size, size)));
  return inputs;
}

}  // namespace

struct ResultReader::State {
  explicit State(fs::path name)
      : path{std::move(name)}, file{guarded([&] { return open_file(path); })} {}

  template <class Read>
  std::invoke_result_t<Read> guarded(Read read) const {
    try {
      return read();
    } catch (const h5::Exception& error) {
      throw InputError{"{} is cut off, damaged or not a dxrun result ({})", path.string(),
                       error.what()};
    }
  }

  std::string findings_attribute(const std::string& name) const {
    const auto& upgraded = upgrade.findings_attributes;
    return upgraded.contains(name)
               ? upgraded.at(name)
               : guarded([&] { return text_of(file.getGroup("/findings"), name); });
  }

  fs::path path;
  h5::SilenceHDF5 quiet;
  h5::File file;
  Upgrade upgrade;
  std::optional<InputSpace> space;
};

ResultReader::ResultReader(const fs::path& path) : state_{std::make_unique<State>(path)} {
  const auto version = attribute("format_version");
  if (version.empty()) throw InputError{path.string() + " is not a dxrun result"};
  if (version == "1") {
    state_->upgrade = upgrade_format_1(*this);
  } else if (version != std::to_string(kFormatVersion)) {
    throw InputError{"{} has format version {}; this dxrun reads up to version {}", path.string(),
                     version, kFormatVersion};
  }
  upgrade_finding_rules(*this, state_->upgrade);
}

ResultReader::~ResultReader() = default;

const fs::path& ResultReader::path() const { return state_->path; }

std::string ResultReader::attribute(const std::string& name) const {
  return state_->guarded([&] { return text_of(state_->file.getGroup("/"), name); });
}

std::string ResultReader::experiment() const {
  if (!state_->upgrade.experiment.empty()) return state_->upgrade.experiment;
  return state_->guarded([&] { return state_->file.getDataSet("experiment").read<std::string>(); });
}

Table ResultReader::table(const std::string& path) const {
  if (state_->upgrade.tables.contains(path)) return state_->upgrade.tables.at(path);
  return state_->guarded([&] {
    const auto group = state_->file.getGroup(path);
    Table table{path.substr(path.rfind('/') + 1), text_of(group, "title"),
                lines_of(group, "notes")};
    if (group.hasAttribute("detail")) table.hints.emplace_back("detail", 1);
    for (const auto* hint : {"checks", "keys", "compared"}) {
      if (group.hasAttribute(hint)) table.hints.emplace_back(hint, text_of(group, hint));
    }
    for (const auto& name : lines_of(group, "columns")) {
      const auto dataset = group.getDataSet(name);
      auto& values = table.columns.emplace_back(Column{name}).values;
      const auto kind = dataset.getDataType().getClass();
      if (kind == h5::DataTypeClass::Float) values.emplace<std::vector<double>>();
      if (kind == h5::DataTypeClass::String) values.emplace<std::vector<std::string>>();
      if (dataset.getElementCount() > 0)
        std::visit([&](auto& cells) { dataset.read(cells); }, values);
      if (table.columns.back().size() != table.rows()) throw h5::Exception{path + " is ragged"};
    }
    return table;
  });
}

std::vector<Table> ResultReader::study_tables() const {
  const auto names =
      state_->guarded([&] { return lines_of(state_->file.getGroup("/tables"), "order"); });
  return to_vector(names, [&](const std::string& name) { return table("/tables/" + name); });
}

std::vector<std::string> ResultReader::table_paths() const {
  return state_->guarded([&] {
    std::vector<std::string> paths;
    for (const std::string parent : {"/", "/tables/", "/timing/"}) {
      const auto group = state_->file.getGroup(parent);
      for (const auto& name : group.listObjectNames()) {
        if (group.getObjectType(name) == h5::ObjectType::Group &&
            group.getGroup(name).hasAttribute("columns"))
          paths.push_back(parent + name);
      }
    }
    return paths;
  });
}

std::vector<float> ResultReader::weights(std::size_t model) const {
  return state_->guarded([&] {
    return state_->file.getDataSet("/weights/" + std::to_string(model)).read<std::vector<float>>();
  });
}

void ResultReader::require_inputs() const {
  if (state_->findings_attribute("keep_inputs") != "0") return;
  throw InputError{"{} was made with keep_inputs = false, so it holds no inputs", path().string()};
}

const InputSpace& ResultReader::space() const {
  if (state_->space) return *state_->space;
  return state_->space.emplace(state_->guarded([&] {
    const auto group = state_->file.getGroup("/findings");
    const auto extents = group.getDataSet("input").getDimensions();
    const auto extent = [&](std::size_t axis) { return static_cast<int>(extents[axis]); };
    const auto kind = state_->findings_attribute("input_kind");
    InputSpace space;
    if (kind == traits_of(InputKind::kImage).name && extents.size() == 4) {
      space = {{extent(3), extent(1), extent(2)},
               static_cast<float>(group.getAttribute("unit").read<double>())};
    } else if (kind == traits_of(InputKind::kTable).name) {
      auto features = features_in(table("/features"));
      const auto or_empty = [&](const char* path) {
        return state_->file.exist(path) ? table(path) : Table{};
      };
      restore_encodings(or_empty("/encodings"), or_empty("/levels"), features);
      space = InputSpace::table(std::move(features));
    } else if (kind == traits_of(InputKind::kTensor).name && extents.size() > 1) {
      const Axes axes{{extents.begin() + 1, extents.end()},
                      group.getAttribute("channel_axis").read<int>()};
      const auto channels = features_in(table("/features"));
      if (axes.channel_axis < -1 || axes.channel_axis >= std::ssize(axes.extents) ||
          axes.channels() != channels.size())
        throw h5::Exception{"/features does not fit the inputs"};
      space = InputSpace::tensor(axes, channels);
    } else if (kind == traits_of(InputKind::kText).name && extents.size() == 1) {
      space = InputSpace::texts(std::clamp<std::size_t>(
          group.getAttribute("most_bytes").read<std::size_t>(), 1, 2 * kLongestText));
    } else {
      throw h5::Exception{"its inputs are of no known kind"};
    }
    if (state_->file.exist("classes"))
      space.classes =
          std::make_shared<const std::vector<std::string>>(table("/classes").texts("name"));
    return space;
  }));
}

OutputKind ResultReader::output_kind() const {
  const auto* found = std::ranges::find(kOutputKinds, state_->findings_attribute("output_kind"));
  return static_cast<OutputKind>((found - kOutputKinds.begin()) % kOutputKinds.size());
}

std::size_t ResultReader::answer_size() const {
  const auto extents =
      state_->guarded([&] { return state_->file.getDataSet("/findings/output").getDimensions(); });
  return extents.size() > 2 ? std::max<std::size_t>(extents[2], 1) : 1;
}

void ResultReader::for_each_finding(
    const std::function<void(std::size_t, Finding&&)>& visit) const {
  require_inputs();

  state_->guarded([&] {
    const auto group = state_->file.getGroup("/findings");
    const auto total = group.getDataSet("trial").getElementCount();
    const auto block = rows_per_chunk(space(), total);
    const auto broken = table("/non_finite");
    std::size_t next_broken = 0;
    auto twins = twins_in(table("/twins"), table("/twin_outputs"));
    const auto mutations = table("/mutations");
    std::size_t next_mutation = 0;
    for (std::size_t first = 0; first < total; first += block) {
      const auto rows = std::min(block, total - first);
      const auto whole = [&](const char* name) {
        return read_rows<std::uint32_t>(group, name, first, rows);
      };
      const auto real = [&](const char* name) {
        return read_rows<float>(group, name, first, rows);
      };
      const auto trial = whole("trial");
      const auto seed = whole("seed");
      const auto step = whole("step");
      const auto confirmed = whole("confirmed");
      const auto output = real("output");
      const auto width = output.size() / rows;
      const auto l1 = real("l1");
      const auto l2 = real("l2");
      const auto linf = real("linf");
      const auto strangeness = real("strangeness");
      auto inputs = read_inputs(group, space(), first, rows);
      for (std::size_t i = 0; i < rows; ++i) {
        auto answers = to_vector(std::span{output}.subspan(i * width, width));
        std::erase_if(answers, [](float answer) { return std::isnan(answer); });
        Finding finding{seed[i], step[i], confirmed[i] != 0, std::move(answers),
                        l1[i],   l2[i],   linf[i],           std::move(inputs[i])};
        finding.strangeness = strangeness[i];
        if (auto twin = twins.extract(first + i)) finding.twin = std::move(twin.mapped());
        finding.mutations = mutations_of(mutations, first + i, next_mutation);
        if (next_broken < broken.rows() &&
            std::cmp_equal(broken.integers("finding")[next_broken], first + i)) {
          finding.bad_model = broken.integers("model")[next_broken];
          finding.bad_layer = broken.texts("layer")[next_broken++];
        }
        visit(trial[i], std::move(finding));
      }
    }
  });
}

void ResultReader::for_each_seed(const std::function<void(const Encoded&)>& visit) const {
  state_->guarded([&] {
    const auto group = state_->file.getGroup("/seeds");
    const auto total = group.getDataSet("value").getElementCount();
    const auto block = rows_per_chunk(space(), total);
    for (std::size_t first = 0; first < total; first += block) {
      for (const auto& seed : read_inputs(group, space(), first, std::min(block, total - first)))
        visit(seed);
    }
  });
}

std::vector<std::size_t> model_rows(const Table& trials, std::size_t trial, std::size_t models) {
  std::vector<std::size_t> rows;
  for (const auto& text : split(trials.texts("model_rows")[trial], ',')) {
    auto& row = rows.emplace_back(models);
    std::from_chars(text.data(), text.data() + text.size(), row);
    if (row >= models) throw InputError{"/trials does not fit /models"};
  }
  return rows;
}

std::string hdf5_version() {
  unsigned major = 0;
  unsigned minor = 0;
  unsigned release = 0;
  H5get_libversion(&major, &minor, &release);
  return fmt::format("HDF5 {}.{}.{}", major, minor, release);
}

}  // namespace dxrun
