#include <algorithm>
#include <list>

#include "data/formats/cifar.hpp"
#include "data/rows.hpp"
#include "data/words.hpp"

namespace dxrun {

Rows open_cifar_batches(const std::shared_ptr<const FileSet>& set, const SplitFiles& split,
                        const InputFormat& format) {
  if (split.labels) throw InputError{"CIFAR-10's batches hold their labels; remove labels"};
  const auto loose = std::make_shared<std::list<std::string>>();  // the files of a folder
  const auto records = std::make_shared<std::vector<CifarRecord>>();
  for (const auto& name : split.batches) {
    const auto file = std::ranges::find(set->files(), name, &FileSet::File::name);
    if (file == set->files().end())
      throw InputError{"{} holds no batch {}", set->path().string(), shown(name)};
    const auto bytes = file->bytes.empty() ? loose->emplace_back(set->read(*file)) : file->bytes;
    std::ranges::copy(parse_cifar_batch(bytes, set->describe(*file)), std::back_inserter(*records));
  }
  Rows rows{Rows::Kind::kCifarBatches, records->size()};
  rows.keys = {"batches"};
  rows.labels.file = set->path();
  for (const auto& record : *records) rows.labels.rows.push_back({.number = record.label});
  rows.image_shape = [](std::size_t) { return kCifarShape; };
  rows.load = [set, loose, records, &fit = format.fit](const InputSpace& space,
                                                       const Selection& selection) {
    return selection.collect(space, [&](std::size_t row) {
      return fit.apply({kCifarShape, (*records)[row].pixels()}, set->path());
    });
  };
  return rows;
}

}  // namespace dxrun
