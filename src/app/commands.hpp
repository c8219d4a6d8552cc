#pragma once

#include <functional>
#include <string>
#include <vector>

#include "base/files.hpp"
#include "parallel/communicator.hpp"

namespace dxrun {

inline constexpr int kExitDone = 0;
inline constexpr int kExitFailed = 1;
inline constexpr int kExitBadInput = 2;
inline constexpr int kExitNotPassed = 3;
inline constexpr int kExitStopped = 75;

// What the command line can say; each command takes the part that it declares in main.cpp.
struct Arguments {
  std::string subject;  // the experiment, result or domain
  std::string out;
  std::vector<std::string> settings;
  std::vector<std::string> names;
  std::string backend = "auto";
  std::string device = "cpu";
  std::string table;
  std::string format = "text";
  std::string label;
  std::string labels;
  std::string reference;
  std::string candidate;
  std::string against;
  std::string replaced;
  std::string neurons = "{}";
  std::size_t count = SIZE_MAX;
  std::vector<double> mean;
  std::vector<double> deviation;

  bool strict = false;
  bool force = false;
  bool onnx = false;
  bool gate = false;
  bool no_search = false;
  bool quiet = false;
  bool run_python = false;
  std::string command_line;
};

// Each returns the exit status, or throws.
int run_command(const Communicator& world, const Arguments& arguments);
int gate_command(const Communicator& world, const Arguments& arguments);
int measure_command(const Communicator& world, const Arguments& arguments);
int check_command(const Communicator& world, const Arguments& arguments);
int train_command(const Communicator& world, const Arguments& arguments);
int inspect_command(const Communicator& world, const Arguments& arguments);
int activations_command(const Communicator& world, const Arguments& arguments);
int show_command(const Arguments& arguments);
int replay_command(const Arguments& arguments);
int export_command(const Arguments& arguments);
int init_command(const Arguments& arguments);
int list_command(const Arguments& arguments);
int tabulate_command(const Arguments& arguments);
int fetch_command(const Arguments& arguments);

// Throws where standard output has not taken all that was printed.
void flush_output();
// Ends the job, from any one rank.
[[noreturn]] void fail_now(const Communicator& world, const std::string& problem);

// Print what a command throws, and turn it into an exit status.
int run_alone(const std::function<int()>& command);
// Bad input that all ranks have agreed on is reported once. Anything else may be known to one rank
// only, which names the cause and aborts the job.
int run_on_all_ranks(const std::function<int(const Communicator&)>& command);

}  // namespace dxrun
