#pragma once

#include "experiment/criterion_reader.hpp"

namespace dxrun {

struct SeedChoice {
  std::string split;
  std::size_t count = 0;
  std::optional<std::size_t> first;  // in file order from there; otherwise at random

  // A smaller count gives a prefix of a larger one.
  std::vector<std::uint32_t> rows(std::size_t available, Rng repetition) const;
};

// One setting of everything that may vary.
struct Arm {
  std::string name;
  Value settings;  // resolved
  Row varied;
  std::uint64_t rng_seed = 0;
  std::size_t round_size = 1;
  std::vector<std::int64_t> models;  // of the domain

  SeedChoice seeds;
  Method method;
  std::vector<Measure> measures;
  Budget budget;

  // A setting as text; empty where the arm has none.
  std::string setting(std::string_view path) const;
  // "file:line: " of a setting, for messages.
  std::string where(std::string_view path) const;
  Rng rng(int repetition) const { return Rng{rng_seed}.stream(repetition); }
};

// Reads the keys that may vary. `voters` is how many models a trial has, where the study makes
// them. What it does differently from what was asked goes into `notes`.
Arm read_arm(Options& root, Domain& domain, std::optional<std::size_t> voters, CriterionPool& pool,
             std::vector<std::string>& notes);

// A value as the cell of a table: numbers and text as they are, anything else as TOML.
Cell to_cell(const Value& value);

}  // namespace dxrun
