#include "engine/farm.hpp"

#include <map>

#include "base/bytes.hpp"
#include "engine/dispatch.hpp"
#include "engine/local_trials.hpp"
#include "parallel/post.hpp"
#include "parallel/stop.hpp"

namespace dxrun {
namespace {

// A look at the post can give the core away, so a busy rank does not look after every pass.
constexpr double kSecondsBetweenLooks = 2e-3;

// An order is this, and then the parcel of the trial's findings.
struct OrderHead {
  Errand errand;
  Tally tally;
};

bool awaits_solo(const Farm& farm, const TrialResult& result) {
  return result.state == TrialState::kWaiting && goes_solo(result.trial, farm.batchers.backend());
}

// The jobs of a trial, by its place in the stage, that are the farm's to do.
std::vector<std::size_t> farm_jobs(const Farm& farm, std::size_t trial) {
  return farm.stage[trial].state == TrialState::kFinishedLocally ? farm.scoring.open_jobs(trial)
                                                                 : std::vector<std::size_t>{};
}

// Carries out one rank's orders.
class Hand {
 public:
  explicit Hand(const Farm& farm) : farm_{farm}, solo_{farm.batchers, farm.calibrations} {}

  bool idle() const { return solo_.idle() && jobs_.empty(); }
  bool dismissed() const { return dismissed_; }

  void take(Bytes order) {
    const auto errand = head_of(order).errand;
    if (errand.kind == Errand::Kind::kSearch) solo_.start(farm_.stage[errand.index]);
    if (errand.kind == Errand::Kind::kScore) jobs_.push_back(std::move(order));
    if (errand.kind == Errand::Kind::kWindDown) winds_down_ = true;
    if (errand.kind == Errand::Kind::kLeave) dismissed_ = true;
  }

  // A moment of searching, or one job.
  std::vector<Report> work() {
    const Stopwatch watch;
    auto reports = solo_.idle() ? score() : search(watch);
    farm_.world.timings().totals.working += watch.seconds();
    return reports;
  }

  FarmWork account() const { return {seconds_, cpu_seconds_, solo_.evaluations(), true}; }

 private:
  static OrderHead head_of(const Bytes& order) {
    return from_bytes<OrderHead>(order.substr(0, sizeof(OrderHead))).at(0);
  }

  std::vector<Report> search(const Stopwatch& watch) {
    std::vector<Leg> legs;
    while (legs.empty() && watch.seconds() < kSecondsBetweenLooks) legs = solo_.turn(winds_down_);
    std::vector<Report> reports;
    for (auto& leg : legs) {
      const auto additions = std::exchange(leg.update.additions, {});
      reports.push_back({.index = leg.update.trial - farm_.stage.front().index,
                         .seconds = leg.update.tally.seconds,
                         // Rank 0 sends them on to each job that scores them.
                         .bytes = leg.findings.empty() ? "" : squeezed(pack(leg.findings)),
                         .additions = additions.empty() ? "" : pack(additions),
                         .costs = to_bytes(leg.costs),
                         .update = {std::move(leg.update)}});
    }
    seconds_ += watch.seconds();
    cpu_seconds_ += watch.cpu_seconds();
    return reports;
  }

  std::vector<Report> score() {
    const Stopwatch watch;
    const auto [errand, tally] = head_of(jobs_.front());
    const auto findings =
        unpack_parcel<Finding>(std::string_view{jobs_.front()}.substr(sizeof(OrderHead)));
    jobs_.pop_front();
    farm_.scoring.trial_of(errand.index).tally = tally;
    auto bytes = farm_.scoring.work(errand.index, findings);
    return {{errand.index, watch.cpu_seconds(), std::move(bytes)}};
  }

  const Farm& farm_;
  LocalTrials solo_;
  std::deque<Bytes> jobs_;
  bool winds_down_ = false;
  bool dismissed_ = false;
  double seconds_ = 0;
  double cpu_seconds_ = 0;
};

// Rank 0's part: it hands out the orders, and journals the reports.
class Foreman {
 public:
  Foreman(const Farm& farm, Post& post, Hand& own)
      : farm_{farm}, post_{post}, own_{own}, dispatcher_{farm.world.size()} {
    std::map<std::pair<std::string, std::size_t>, std::size_t> arms;
    for (std::size_t trial = 0; trial < farm.stage.size(); ++trial) {
      const auto& result = farm.stage[trial];
      const auto size = result.trial.round_size;
      arms_.push_back(arms.try_emplace({result.trial.arm, size}, arms.size()).first->second);
      if (awaits_solo(farm, result)) dispatcher_.add_search(trial, arms_.back(), size);
      add_jobs(trial);
    }
  }

  bool busy() const { return dispatcher_.any_out(); }

  void deal() {
    for (const auto& [rank, errand] : dispatcher_.deal()) {
      const Stopwatch watch;
      const bool scores = errand.kind == Errand::Kind::kScore;
      const auto& result =
          scores ? farm_.scoring.trial_of(errand.index) : farm_.stage[errand.index];
      auto order = to_bytes(std::vector{OrderHead{errand, result.tally}});
      if (scores) farm_.trial_log.add_findings(result.index, order);
      const auto bytes = order.size();
      send(rank, std::move(order));
      rows_[{errand.kind, errand.index}] = timings_.errands.size();
      timings_.errands.push_back({.call = call_,
                                  .is_job = scores,
                                  .trial = result.index,
                                  .arm = arms_[result.index - farm_.stage.front().index],
                                  .round_size = result.trial.round_size,
                                  .rank = rank,
                                  .bytes = bytes,
                                  .serving_seconds = watch.cpu_seconds()});
    }
  }

  void receive(int rank, Report report) {
    const Stopwatch watch;
    const Errand errand{report.update.empty() ? Errand::Kind::kScore : Errand::Kind::kSearch,
                        report.index};
    const auto bytes = report.bytes.size() + report.additions.size() + report.costs.size();
    dispatcher_.done(rank, errand, report.seconds);
    if (errand.kind == Errand::Kind::kScore) {
      farm_.journal->append_step(Journal::Kind::kScore,
                                 pack(std::vector{JobResult{report.index, report.bytes}}));
      farm_.scoring.accept(report.index, std::move(report.bytes));
    } else {
      farm_.trial_log.attach(report.update.front(), report.bytes, report.additions);
      farm_.journal->append_step(Journal::Kind::kRound, pack(report.update));
      farm_.trial_log.enter(report.update.front(), farm_.stage[report.index]);
      std::ranges::move(from_bytes<Timings::Search>(report.costs),
                        std::back_inserter(timings_.solo));
      add_jobs(report.index);
    }
    timings_.totals.writing += watch.seconds();
    farm_.on_news();
    auto& row = timings_.errands[rows_.at({errand.kind, errand.index})];
    row.report = reports_++;
    row.bytes += bytes;
    row.seconds = report.seconds;
    row.serving_seconds += watch.cpu_seconds();
  }

  void wind_down() {
    if (std::exchange(winds_down_, true)) return;
    dispatcher_.close();
    tell_all(Errand::Kind::kWindDown);
  }

  void tell_all(Errand::Kind kind) {
    for (int rank = 0; rank < farm_.world.size(); ++rank)
      send(rank, to_bytes(std::vector{OrderHead{{kind}}}));
  }

 private:
  void add_jobs(std::size_t trial) {
    for (const auto job : farm_jobs(farm_, trial)) dispatcher_.add_job(job);
  }

  void send(int rank, Bytes order) {
    if (rank == 0) {
      own_.take(std::move(order));
    } else {
      post_.send(rank, std::move(order));
    }
  }

  const Farm& farm_;
  Post& post_;
  Hand& own_;
  Dispatcher dispatcher_;
  Timings& timings_ = farm_.world.timings();
  std::uint64_t call_ = farm_.stage.front().index;
  std::vector<std::size_t> arms_;                                     // by trial
  std::map<std::pair<Errand::Kind, std::size_t>, std::size_t> rows_;  // of the timings
  std::uint64_t reports_ = 0;
  bool winds_down_ = false;
};

std::optional<Post::Letter> next_letter(const Communicator& world, Post& post, bool wait) {
  if (world.size() == 1) return std::nullopt;
  const Stopwatch watch;
  auto letter = wait ? post.wait() : post.poll();
  (wait ? world.timings().totals.waiting : world.timings().totals.communication) += watch.seconds();
  return letter;
}

void lead(const Farm& farm, Post& post, Hand& hand, Foreman& foreman) {
  auto& totals = farm.world.timings().totals;
  const Stopwatch watch;
  const double shared = totals.shared();
  for (foreman.deal(); foreman.busy();) {
    if (stop_is_asked()) foreman.wind_down();
    const auto letter = next_letter(farm.world, post, hand.idle());
    for (auto& report : letter ? unpack<Report>(letter->bytes) : hand.work()) {
      foreman.receive(letter ? letter->sender : 0, std::move(report));
      foreman.deal();
    }
  }
  foreman.tell_all(Errand::Kind::kLeave);
  totals.serving += watch.seconds() - (totals.shared() - shared);
}

void follow(const Farm& farm, Post& post, Hand& hand) {
  while (!hand.dismissed()) {
    if (auto letter = next_letter(farm.world, post, hand.idle())) {
      hand.take(std::move(letter->bytes));
    } else if (const auto reports = hand.work(); !reports.empty()) {
      post.send(0, pack(reports));
    }
  }
}

}  // namespace

FarmWork run_farm(const Farm& farm) {
  const auto has_work = [&](const TrialResult& result) {
    return awaits_solo(farm, result) ||
           !farm_jobs(farm, result.index - farm.stage.front().index).empty();
  };
  if (farm.world.broadcast(std::ranges::any_of(farm.stage, has_work) ? "work" : "").empty())
    return {};
  Post post;
  Hand hand{farm};
  if (farm.world.is_root()) {
    Foreman foreman{farm, post, hand};
    lead(farm, post, hand, foreman);
  } else {
    follow(farm, post, hand);
  }
  post.drain();
  return hand.account();
}

}  // namespace dxrun
