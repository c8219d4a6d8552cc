#pragma once

#include "engine/recording/stored_search.hpp"
#include "engine/round.hpp"
#include "engine/scoring.hpp"
#include "engine/search_progress.hpp"
#include "engine/trial_log.hpp"
#include "parallel/progress.hpp"
#include "store/result_writer.hpp"

namespace dxrun {

// Bounds the bitmaps and outcomes held at once. It shapes the rounds, so on the torch back end it
// is part of what decides a result's bits, and must never depend on the number of ranks.
inline constexpr std::size_t kMostActiveTrials = 1024;

// A piece of a study's work that one rank does.
struct Job {
  double cost = 1;                  // relative to the other jobs of its call
  std::vector<std::size_t> trials;  // whose findings it is given, one after the other
};

// Runs a study's stages. All ranks make the same calls and get the same answers.
class Engine {
 public:
  // `journal` is null off rank 0.
  Engine(const Communicator& world, const Backend& backend, Journal* journal,
         ProgressListener listener);

  // Collective; only rank 0 passes it. From now on, run() searches nothing and takes this.
  void use_stored(std::unique_ptr<const StoredSearch> stored);

  // Searches the trials, then scores them by their measures.
  std::vector<TrialResult> run(std::vector<Trial> trials);

  using Work = std::function<Bytes(std::size_t job, std::span<const Finding> findings)>;
  // Spreads the jobs over the ranks, and returns their results in order.
  std::vector<Bytes> map(const std::string& activity, std::span<const Job> jobs, const Work& work);

  BatcherCache& batchers() { return batchers_; }
  // An empty suite, for a guide or measure of a trial that has been run.
  ModelCoverage start_suite(const CriterionSetup& setup,
                            const std::shared_ptr<const Model>& model) {
    return calibrations_.start(setup, model);
  }

  // Names the measures that have no score for most inputs of a model.
  std::vector<std::string> warnings() const;

  // Rank 0 writes all that the engine has recorded, in this order. The second and third are
  // collective, and the others pass no writer.
  void record_tables(ResultWriter& writer);
  void record_findings(ResultWriter* writer, const InputSpace& space, bool with_inputs);
  void gather_timing();
  void record_timing(ResultWriter& writer, double writing_seconds) const;

 private:
  struct Timing {
    double search_seconds = 0;
    double search_cpu_seconds = 0;
    double job_seconds = 0;
    std::uint64_t evaluations = 0;
    double peak_bytes = 0;
    Timings::Totals totals;
  };

  // A run's identity cannot cover weights that the run itself trains, so the journal does.
  void check_plan(std::span<const TrialResult> stage);
  // Before a piece of work. The first one of an attempt is always done.
  void reach_safe_point();
  void append_step(Journal::Kind kind, const Bytes& payload);
  // Rank 0 takes in what earlier attempts searched, and scored in a farm.
  void catch_up(Scoring& scoring);
  void search_solo(std::span<TrialResult> stage, Scoring& scoring, SearchProgress& progress);
  void search_in_rounds(std::span<TrialResult> stage, SearchProgress& progress);
  ActiveTrial start(TrialResult& result);
  void next_round(std::span<ActiveTrial> actives);
  void load_stored(std::span<TrialResult> stage);
  void share_outcomes(std::span<TrialResult> stage, bool with_notes);
  void score_the_rest(std::span<TrialResult> stage, Scoring& scoring);
  // The next step of an earlier attempt, on all ranks.
  std::optional<Bytes> replay(Journal::Kind kind);
  void tell(const Progress& progress) const;

  const Communicator& world_;
  BatcherCache batchers_;
  Calibrations calibrations_;
  Journal* journal_;
  ProgressListener listener_;
  bool replaying_ = true;
  bool has_worked_ = false;
  bool uses_stored_ = false;
  std::unique_ptr<const StoredSearch> stored_;
  std::vector<TrialResult> results_;
  TrialLog trial_log_{journal_};
  Timing timing_;
  std::vector<Timing> by_rank_;  // by rank, once gathered
};

}  // namespace dxrun
