#include "data/rows.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "base/ranges.hpp"
#include "base/sha256.hpp"
#include "base/text.hpp"
#include "data/formats/npy.hpp"
#include "data/formats/tar.hpp"
#include "data/formats/unread_formats.hpp"
#include "data/images/image_file.hpp"
#include "data/limits.hpp"
#include "data/words.hpp"

namespace dxrun {
namespace {

Labels labels_by_folder(const FileSet& set, const FilePicks& files, const SplitFiles& split) {
  const auto loose = [](const FileSet::File* file) {
    return file->name.find('/') == std::string::npos;
  };
  if (!split.class_folders || std::ranges::all_of(files, loose)) return {};
  if (const auto stray = std::ranges::find_if(files, loose); stray != files.end()) {
    throw InputError{
        set.describe(**stray) +
        " lies beside the class folders; move it into one, or set class_folders = false"};
  }
  Labels labels{set.path()};
  for (const auto* file : files)
    labels.rows.push_back(label_from(file->name.substr(0, file->name.find('/'))));
  for (const auto& folder : set.folders()) {
    if (!matches_any(split.ignore, folder + "/")) labels.folders.push_back(label_from(folder));
  }
  return labels;
}

Rows open_files(const std::shared_ptr<const FileSet>& set, const SplitFiles& split,
                const InputFormat& format, Problems& problems) {
  if (!split.batches.empty()) return open_cifar_batches(set, split, format);
  const bool of_table = split.kind == InputKind::kTable;
  const auto label_file =
      split.labels ? split.labels->path().lexically_relative(set->path()).string() : "";
  FilePicks candidates;
  for (const auto& file : set->files()) {
    if (of_table ? file.name != label_file : has_image_extension(file.name))
      candidates.push_back(&file);
  }
  const auto names = to_vector(candidates, &FileSet::File::name);
  Rows rows;
  std::vector<std::size_t> kept;
  if (split.labels && !names.empty()) {
    rows.keys = {"label_column", "name_column", "separator", "decimal",    "header",
                 "encoding",     "listed",      "unlisted",  "only_listed"};
    if (!split.labels->attempt(
            problems, [&](const auto&) { rows.labels = read_labels_by_name(split, names, kept); }))
      return rows;
  } else {
    rows.keys = {"class_folders"};
    kept = indices_below(names.size());
    std::erase_if(kept, [&](std::size_t i) { return matches_any(split.ignore, names[i]); });
  }
  if (kept.empty()) {
    throw InputError{"{} holds no {}", set->path().string(),
                     of_table ? "files" : fmt::format("{} images", kImageFormats)};
  }
  const auto files = to_vector(kept, [&](std::size_t i) { return candidates[i]; });
  rows.names = to_vector(files, &FileSet::File::name);
  rows.count = files.size();
  rows.keys.emplace_back("ignore");
  if (!split.labels) rows.labels = labels_by_folder(*set, files, split);
  if (of_table) {
    open_feature_lists(rows, *set, files, split, format);
  } else {
    open_image_files(rows, set, files, split, format);
  }
  return rows;
}

Rows open_path(const fs::path& path, const SplitFiles& split, const InputFormat& format,
               Problems& problems) {
  if (split.kind == InputKind::kText) return open_texts(path, split, format);
  if (split.kind == InputKind::kTensor) {
    auto bytes = read_maybe_gzipped(path);
    refuse_unread_format(bytes, path);
    if (!is_array(bytes)) throw InputError{path.string() + " is no .npy file, as tensors must be"};
    return open_real_array(parse_array(std::move(bytes), path), split);
  }
  // Batches are copied as they are loaded, so their archive need not stay in memory.
  std::shared_ptr<const FileSet> unshared;
  auto& set = split.batches.empty() ? format.file_sets[path] : unshared;
  std::error_code ignored;
  if (!set && fs::is_directory(path, ignored)) set = std::make_shared<const FileSet>(path);
  if (set) return open_files(set, split, format, problems);
  auto& table = format.tables[{path, split.csv}];
  if (table) return open_csv(table, split, format);
  if (split.kind == InputKind::kImage) {
    if (const auto file = NpyRows::open(path)) return open_image_array(file, split, format);
  }

  const bool named_as_text = lower_case(path.filename().string()).find(".csv") != std::string::npos;
  auto bytes = read_maybe_gzipped(path, named_as_text ? kMostTextBytes : kMostFileBytes);
  if (is_tar(bytes)) {
    set = std::make_shared<const FileSet>(path, std::move(bytes));
    return open_files(set, split, format, problems);
  }
  if (split.kind == InputKind::kImage) {
    if (has_image_extension(path))
      throw InputError{path.string() + " is one image; name its folder"};
    return open_image_array(parse_array(std::move(bytes), path), split, format);
  }
  if (is_array(bytes)) return open_real_array(parse_array(std::move(bytes), path), split);
  table = std::make_shared<const Csv>(std::move(bytes), path, split.csv);
  return open_csv(table, split, format);
}

bool has_files(const Rows& rows) {
  return rows.kind == Rows::Kind::kImageFiles || rows.kind == Rows::Kind::kFeatureLists;
}

}  // namespace

bool Selection::takes(const std::string& hash) const {
  constexpr int kDigits = 13;  // 52 bits, which a double holds exactly
  const double place =
      static_cast<double>(std::stoull(hash.substr(0, kDigits), nullptr, 16)) * 0x1p-52;
  return place >= share[0] && place < share[1];
}

Dataset Selection::collect(const InputSpace& space,
                           const std::function<Encoded(std::size_t)>& encode) const {
  const bool whole = share[0] == 0 && share[1] == 1;
  Dataset data{space};
  if (whole) data.reserve(end - first);
  std::vector<std::string> taken;
  for (auto row = first; row < end; ++row) {
    const auto encoded = encode(row);
    if (!whole && !takes(Sha256{}.add(encoded).hex())) continue;
    data.add(encoded, truths[row]);
    if (!names.empty()) taken.push_back(names[row]);
  }
  data.set_names(std::move(taken));
  return data;
}

std::string_view Rows::kind_text() const {
  constexpr std::string_view kKinds[] = {
      "image files",   "an array of images", "a CSV table",    "an array of numbers",
      "feature lists", "CIFAR-10's batches", "a list of texts"};
  return kKinds[static_cast<int>(kind)];
}

Rows open_rows(const SplitFiles& split, const InputFormat& format) {
  Problems problems;
  Rows rows;
  const bool opened = split.data.attempt(
      problems, [&](const auto& path) { rows = open_path(path, split, format, problems); });
  if (split.labels) {
    split.labels->attempt(problems, [&](const fs::path& path) {
      if (!opened || has_files(rows)) return;
      rows.labels = read_labels_in_order(split, rows.keys);
      if (rows.labels.rows.size() == rows.count) return;
      throw InputError{"{} holds {} labels for {} {}", path.string(), rows.labels.rows.size(),
                       rows.count, traits_of(split.kind).row};
    });
  }
  if (!rows.load || !problems.empty()) throw InputError{problems.list()};
  split.allow_only(rows.keys, fmt::format("{} with {} file of labels", rows.kind_text(),
                                          split.labels ? "this" : "no"));
  apply_label_names(split, rows.labels);
  apply_label_scale(split, rows.labels);
  return rows;
}

}  // namespace dxrun
