#pragma once

#include "study/analysis/suites.hpp"

namespace dxrun {

// A finished trial, and which part of it is asked about.
struct TrialView {
  const TrialResult& result;
  const Arm* arm = nullptr;
  std::size_t measure = 0;
  std::optional<std::size_t> model;       // without one, a coverage is the mean of the models
  const TrialResult* baseline = nullptr;  // the same repetition of the arm that it is set against
  std::span<const double> scanned;        // what the quantity's scan returned
};

// What an arm must have for a quantity to exist.
struct Need {
  std::string path;  // the setting that a message points to
  std::string text;
  bool (*is_met)(const Arm&, const Trial&) = [](const Arm&, const Trial&) { return true; };
};

// Further work on a trial's findings. It runs as a job, and only where a study asks for it.
using Scan = std::function<Numbers(Engine&, const TrialResult&, FindingStream&)>;

// A number that each trial has, under the same name and meaning in every study.
struct Quantity {
  enum class Kind : std::uint8_t { kPlain, kCost, kByMeasure };  // of a cost, less is better

  std::string name;
  std::string meaning;
  std::function<double(const TrialView&)> value;
  Need need;
  Kind kind = Kind::kPlain;
  Row keys;  // further columns that name its row, in a table with a row for each quantity
  std::shared_ptr<const Scan> scan;
  // Stands in place of `value` for a quantity that only an arm's repetitions together have.
  Cell (*summary)(std::span<const TrialResult>) = nullptr;
};

const std::vector<Quantity>& quantities();

// Gives each quantity the scan's number at its own place in the list, or else at its measure's.
std::vector<Quantity> from_scan(Scan scan, std::vector<Quantity> all);

}  // namespace dxrun
