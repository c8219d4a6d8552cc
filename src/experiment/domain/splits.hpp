#pragma once

#include <map>
#include <ranges>

#include "base/ranges.hpp"
#include "base/table.hpp"
#include "data/source.hpp"

namespace dxrun {

// What takes the place of a shipped domain's data or weights where those have not been fetched.
struct StandIns {
  std::string note;  // empty where nothing stands in
  std::optional<fs::path> data_file;
  std::size_t train_per_class = 0;
  bool replace_weights = false;  // by models trained here
};

// A domain's named sets of inputs, such as train and test. Each is read when it is first needed.
class Splits {
 public:
  Splits() = default;
  Splits(Options& domain, std::string domain_name, const InputSpace& space,
         const Catalogue& catalogue);

  bool any_found() const {
    return std::ranges::any_of(std::views::values(sources_), &Files::found);
  }
  void use(const StandIns& stand_ins) { stand_ins_ = stand_ins; }
  // Labels that are not the index of one of so many classes are then refused.
  void limit_classes(int classes) { classes_ = classes; }

  std::vector<std::string> names() const { return to_vector(std::views::keys(sources_)); }
  bool contains(const std::string& name) const { return sources_.contains(name); }
  // Null, with a problem recorded, where it cannot be read.
  std::shared_ptr<const Dataset> load(const std::string& name, Problems& problems);
  // One that has been loaded.
  const std::shared_ptr<const Dataset>& at(const std::string& name) const {
    return loaded_.at(name);
  }
  const auto& loaded() const { return loaded_; }
  // Of those loaded so far.
  std::string hash() const;
  Table table() const;
  // Anew, and not to be kept. Throws an InputError.
  Dataset read(const std::string& name) const;
  // "test", or else the first.
  std::string held_out() const { return contains("test") ? "test" : names().at(0); }

 private:
  struct Files {
    bool found = false;
    std::string prefix;  // of a message about its labels
    std::function<Dataset()> read;
  };

  std::string domain_name_;
  Shape shape_;
  StandIns stand_ins_;
  int classes_ = 0;
  std::map<std::string, Files> sources_;
  std::map<std::string, std::shared_ptr<const Dataset>> loaded_;
};

}  // namespace dxrun
