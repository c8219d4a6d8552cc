#pragma once

#include <cstdint>
#include <deque>
#include <optional>
#include <vector>

namespace dxrun {

// A trial to search, or a job to score one with, by its place in the stage.
struct Errand {
  enum class Kind : std::uint8_t { kSearch, kScore, kWindDown, kLeave };

  Kind kind = Kind::kSearch;
  std::uint64_t index = 0;
};

// Decides which rank gets which errand, as they come free. Searches go out first, and the short
// scoring jobs fill the gaps that they leave. analysis/dxreport/dispatch.py repeats this rule, and
// a test holds the two together.
class Dispatcher {
 public:
  explicit Dispatcher(int ranks);

  // Trials of one arm are expected to cost the same.
  void add_search(std::size_t trial, std::size_t arm, std::size_t round_size);
  void add_job(std::size_t job) { jobs_.push_back(job); }
  void done(int rank, Errand errand, double seconds);
  // All that can go out now, dealt round the ranks.
  std::vector<std::pair<int, Errand>> deal();
  // Nothing more goes out.
  void close() { closed_ = true; }
  bool any_out() const { return out_ > 0; }

 private:
  struct Arm {
    std::deque<std::size_t> waiting;
    std::size_t round_size = 0;
    std::size_t started = 0;
    std::size_t finished = 0;
    double seconds = 0;
  };
  struct Rank {
    std::vector<std::pair<std::size_t, std::size_t>> searches;  // trial and arm
    std::size_t jobs = 0;
  };

  std::optional<Errand> next_for(int rank);
  std::size_t choose_arm(const Rank& rank) const;

  std::vector<Arm> arms_;
  std::vector<Rank> ranks_;
  std::deque<std::size_t> jobs_;
  std::size_t waiting_ = 0;
  std::size_t out_ = 0;
  std::size_t finished_ = 0;
  double seconds_ = 0;
  bool closed_ = false;
};

}  // namespace dxrun
