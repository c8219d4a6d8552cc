#pragma once

#include <functional>
#include <memory>

#include "base/files.hpp"
#include "base/table.hpp"
#include "input/dataset.hpp"
#include "model/graph.hpp"
#include "store/finding_block.hpp"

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

  // Appends a column to a table of /timing.
  void column(const std::string& path, const Column& column);
  // The features' rules and the classes' names, where there are any.
  void space(const InputSpace& space);

  // Blocks must follow with exactly `rows` findings, each but the last in whole chunks.
  void begin_findings(std::size_t rows, std::size_t models, OutputSpec output,
                      const InputSpace& space, bool with_inputs);
  void add_findings(const FindingBlock& block);
  // The seeds that findings came from, so that a report needs no data set. Ends the findings.
  void begin_seeds(const std::vector<Dataset::Truth>& truths, const std::vector<std::string>& names,
                   const InputSpace& space);
  void add_seeds(std::span<const InputChunk> chunks);

  // Waits for the disk, so that commit() has little left to wait for.
  void sync();
  void commit();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace dxrun
