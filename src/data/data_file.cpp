#include "data/data_file.hpp"

namespace dxrun {

DataFile::DataFile(Options& options, const std::string& key, std::string_view help,
                   const Catalogue& catalogue)
    : name_{options.text(key, {}, help)},
      prefix_{options.prefix(key)},
      advice_{catalogue.advice(name_)} {
  if (name_.empty()) {
    if (options.resolved().find(key) != nullptr) options.reject(key, "must name a file");
    return;
  }
  if (const auto beside = options.where(key).folder() / name_; is_present(beside)) {
    // A link to a file keeps its own name and folder, where the files that belong to it lie.
    found_ = fs::is_directory(beside) ? fs::canonical(beside) : in_real_folder(beside);
    name_ = *found_;
    options.resolve(key, name_);
  } else {
    options.problems().attempt([&] { found_ = catalogue.find(name_); }, prefix_);
  }
}

}  // namespace dxrun
