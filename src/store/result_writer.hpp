#pragma once

#include <functional>
#include <memory>

#include "base/files.hpp"
#include "base/table.hpp"
#include "data/dataset.hpp"
#include "model/graph.hpp"
#include "search/finding.hpp"

namespace dxrun {

// Writes a result file under a temporary name; commit() puts it in place. Tables and findings
// enter the digest in the order in which they are written.
class ResultWriter {
 public:
  // The caller must be the only one to write that path. What a killed writer left is replaced.
  // HDF5 crashes when it closes a file that it could not write. So on a failure the temporary file
  // is deleted, and `give_up` gets the cause and must end the process.
  ResultWriter(const fs::path& path, std::function<void(const std::string& cause)> give_up);
  ~ResultWriter();

  void attributes(const std::string& group, const Row& values);
  void experiment(const std::string& toml);
  void table(const std::string& path, const Table& table);
  // The study's own tables, under /tables.
  void study_tables(const std::vector<Table>& tables);
  // Also keeps the weights of models that have no file of their own, for replay.
  void models(const Models& models, std::span<const std::size_t> neurons);

  // `produce` must pass exactly `rows` findings to its argument, which streams them to disk.
  using FindingSink = std::function<void(std::size_t trial, std::size_t seed_row, const Finding&)>;
  void findings(std::size_t rows, std::size_t outputs, const InputSpace& space, bool with_inputs,
                const std::function<void(const FindingSink&)>& produce);

  // The seeds that findings came from, so that a report needs no data set.
  void seeds(const Dataset& images);

  void commit();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace dxrun
