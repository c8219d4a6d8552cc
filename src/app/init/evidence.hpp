// Chooses among the ways to read a user's files, by trying them.
#pragma once

#include <functional>

#include "app/init/draft.hpp"
#include "experiment/domain/splits.hpp"
#include "experiment/output_sample.hpp"

namespace dxrun {

struct Reading {
  std::string name;
  std::function<void(Draft&)> apply;  // may throw an InputError
};

struct Question {
  std::string key;
  std::vector<Reading> readings;  // the usual one first
};

struct Answer {
  std::size_t reading = 0;
  bool supported = false;   // the model is clearly better than chance with it
  bool stands_out = false;  // every other reading is clearly worse, or does not load
  std::string evidence;     // in words; empty where only one reading loads
};

// Runs a draft's models on some of its inputs.
class Examiner {
 public:
  // Tries all combinations on one model. To each question it gives the first reading that no other
  // clearly beats, so that only clear evidence moves it from the usual one.
  std::vector<Answer> answer(const Draft& draft, std::size_t model,
                             std::span<const Question> questions);

 private:
  // Nothing where the draft does not load. It is empty where there are no labels.
  std::optional<Scorecard> attempt(const Draft& draft, std::size_t model);

  // The last data that was loaded, and the keys that it was loaded by.
  std::string data_keys_;
  std::shared_ptr<const Dataset> data_;
};

}  // namespace dxrun
