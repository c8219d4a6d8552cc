#pragma once

#include <cstdint>

#include "backend/evaluator.hpp"

namespace dxrun {

// What the models have told one search about its recent inputs. A walk often comes back to an
// input, once it is clipped and rounded, and its step from there then needs no pass. It stands
// between the search and its slot, and every answer has the bits that the slot would give.
class PassCache final : public Readout {
 public:
  // Keeps up to `most_inputs`, and fewer where they are large.
  PassCache(Evaluator& evaluator, std::size_t slot, std::size_t input_size,
            std::size_t most_inputs);

  void forget();
  // The slot has just computed this input.
  void meet(std::span<const float> input);
  // Turns to the input if it is known. Until the next pass, a read that is not known has a pass to
  // itself, so no other search may need the evaluator's tensors meanwhile.
  bool turn_to(std::span<const float> input);
  std::span<const float> input() const { return entries_[current_].input; }
  // The slot has just computed the input that was turned to.
  void refresh() { in_slot_ = true; }

  // Only inputs that have been given a gradient are kept.
  void keep(const GradientRequest& answered);
  bool answer(const GradientRequest& request) const;

  void read(std::size_t slot, int model, TensorId tensor, std::span<float> values) override;
  ChannelSummary summarise(std::size_t slot, int model, TensorId tensor, int channel) override;
  TensorId answer_of(const Graph& graph) const override { return evaluator_.answer_of(graph); }
  float float_noise() const override { return evaluator_.float_noise(); }

  // Whether a read has needed a pass. Then the cache is off, as that pass had one input.
  bool has_failed() const { return has_failed_; }

 private:
  struct Question {
    int model = 0;
    TensorId tensor = 0;
    int channel = -1;  // of a summary
    std::size_t size = 0;

    bool operator==(const Question&) const = default;
  };
  struct Entry {
    std::vector<float> input;
    std::vector<std::pair<Question, std::size_t>> reads;  // and where each starts in `values`
    std::vector<float> values;
    std::vector<Term> objective;
    std::vector<float> gradient;
  };

  template <class Compute>
  void ask(Question question, std::span<float> values, Compute compute);
  bool look_up(Question question, std::span<float> values);

  Evaluator& evaluator_;
  std::size_t slot_;
  std::vector<Entry> entries_;               // a ring; empty where nothing is kept
  std::vector<std::uint64_t> fingerprints_;  // by entry; 0 unless it is kept
  std::uint64_t fingerprint_ = 0;            // of the input at hand
  std::size_t current_ = 0;
  std::size_t newest_ = 0;
  std::size_t next_read_ = 0;  // reads tend to come in the same order again
  bool from_cache_ = false;
  bool in_slot_ = true;
  bool has_failed_ = false;
};

}  // namespace dxrun
