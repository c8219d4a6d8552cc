#pragma once

#include <functional>
#include <map>
#include <memory>

#include "base/files.hpp"
#include "base/table.hpp"
#include "input/input_space.hpp"
#include "model/output.hpp"
#include "search/finding.hpp"

namespace dxrun {

// Everything here throws an InputError that names the file where it is not a sound result file.
class ResultReader {
 public:
  explicit ResultReader(const fs::path& path);
  ~ResultReader();

  const fs::path& path() const;
  // A root attribute, as text.
  std::string attribute(const std::string& name) const;
  std::string experiment() const;
  // Its columns of one value a row.
  Table table(const std::string& path) const;
  std::vector<Table> study_tables() const;
  // Of all tables in the file.
  std::vector<std::string> table_paths() const;
  std::vector<float> weights(std::size_t model) const;

  void require_inputs() const;
  const InputSpace& space() const;
  OutputKind output_kind() const;
  // The numbers that each model has in a finding's output.
  std::size_t answer_size() const;
  // In the file's order, holding only a few in memory at a time.
  void for_each_finding(const std::function<void(std::size_t trial, Finding&&)>& visit) const;

  void for_each_seed(const std::function<void(const Encoded&)>& visit) const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

// The rows of /models that a row of /trials names.
std::vector<std::size_t> model_rows(const Table& trials, std::size_t trial, std::size_t models);

std::string hdf5_version();

// What is read in place of an older result's own parts. No other code knows of older formats.
struct Upgrade {
  std::map<std::string, Table> tables;                     // by path
  std::map<std::string, std::string> findings_attributes;  // by name
  std::string experiment;
};

Upgrade upgrade_format_1(const ResultReader& old);
// For a result of any format in which corrected answers and blank images always counted.
void upgrade_finding_rules(const ResultReader& old, Upgrade& upgrade);

}  // namespace dxrun
