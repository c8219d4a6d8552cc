#include "engine/engine.hpp"

#include <algorithm>
#include <set>

#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>

#include "coverage/gauge.hpp"
#include "engine/local_trials.hpp"
#include "engine/recording/recording.hpp"
#include "engine/round.hpp"
#include "search/vectors.hpp"
#include "support.hpp"

namespace dxrun {
namespace {

using test::world;

struct Record {
  Tally tally;
  std::vector<Finding> findings;
  double covered = 0;
};

std::vector<Record> run(const std::vector<Trial>& trials, Journal& journal,
                        const Backend& backend = lanes_backend(),
                        const ProgressListener& listener = {}) {
  WorkQueue queue{world(), listener, &journal};
  Engine engine{queue, backend};
  std::vector<Record> records;
  std::vector<Job> jobs;
  for (const auto& result : engine.run(trials)) {
    records.push_back({result.tally, {}, result.guided_in_all().covered});
    jobs.push_back({result.index, 1, engine.log().finding_records(result.index)});
  }
  const auto findings = queue.map<std::vector<Finding>>(
      "", jobs,
      [](const Job& /*job*/, JobInput& input) { return FindingStream{input}.take_all(); });
  for (std::size_t i = 0; i < records.size(); ++i) records[i].findings = findings[i];
  return records;
}

Record run(const Trial& trial, const Backend& backend = lanes_backend()) {
  const test::TemporaryFolder folder;
  Journal journal{folder / "journal", {"identity"}, false};
  return run({trial}, journal, backend).front();
}

constexpr auto kGenerator =
    "name = 'deepxplore', mode = 'released', lambda2 = 2, step = 0.05, max_steps = 12";

// The paper's algorithm, one seed after another, with no batcher, coroutine or round.
Record sequential_loop(const Trial& trial, const Backend& backend) {
  const auto evaluator = backend.make_evaluator(trial.models);
  const Reader reader{*evaluator, trial.models, 0};
  const auto& graph = trial.models[0]->graph;
  const NeuronMap map{graph};
  const auto& layout = map.layout;
  const auto nc = trial.method.guide->start({layout});
  std::vector covered(3, Bitmap{layout.size()});
  Record record;
  for (const auto seed : *trial.seeds) {
    const auto rng = trial.rng.stream("search").stream(seed);
    auto draws = rng.stream("goals");
    const auto walk = trial.method.constraint->start(rng.stream("constraint"));
    std::vector<float> x(64);
    trial.data->read(seed, x);
    std::vector<Term> objective;
    for (std::uint32_t step = 0; step <= 12; ++step) {
      ++record.tally.steps;
      evaluator->forward(std::vector<std::span<const float>>{x});
      std::vector<Scores> scores;
      reader.scores(scores);
      std::vector<float> answers(3);
      std::ranges::transform(scores, answers.begin(), predicted_class);
      if (answers[0] != answers[1] || answers[0] != answers[2]) {
        for (int model = 0; model < 3; ++model) {
          Activations activations;
          reader.activations(model, map, activations);
          Observation seen;
          nc->observe(activations, seen);
          for (const auto neuron : seen.items) covered[model].set(neuron);
        }
        InputSpace{}.make_valid(x, x);
        record.findings.push_back(
            {.seed = seed, .step = step, .output = answers, .input = InputSpace{}.encode(x)});
        break;
      }
      for (int model = 0; step == 0 && model < 3; ++model) {
        const auto neuron = pick_item(covered[model], draws);
        const auto layer = layout.layer_of(neuron);
        objective.push_back(
            {model, graph.scores(), static_cast<int>(answers[0]), model == 0 ? -1.0F : 1.0F});
        objective.push_back({model, graph.layers()[layer].tensor,
                             static_cast<int>(neuron - layout.layers[layer].first), 2});
      }
      std::vector<float> gradient(64);
      evaluator->backward(std::vector<GradientRequest>{{objective, gradient}});
      normalise(gradient, InputSpace{});
      walk(x, gradient, 0.05F * 255);
    }
  }
  for (const auto& bitmap : covered) record.covered += static_cast<double>(bitmap.count());
  return record;
}

// Whole rounds, one after the other, with every search of each.
Record plain_rounds(const Trial& trial) {
  BatcherCache batchers{lanes_backend()};
  Calibrations calibrations;
  TrialResult result{0, trial};
  Record record;
  for (ActiveTrial active{result, calibrations}; !active.finished();) {
    std::vector<Task> tasks;
    for (auto position = result.tally.searches(); position < trial.round_end(result.tally);)
      tasks.push_back(active.task(position++));
    TrialUpdate update{0, result.tally};
    for (auto& outcome : batchers.batcher(trial.models).run(tasks)) {
      if (!trial.budget.admits(update.tally, outcome.passes)) break;
      update.add(std::move(outcome));
    }
    active.end_round(update);
    std::ranges::move(update.findings, std::back_inserter(record.findings));
  }
  record.tally = result.tally;
  record.covered = result.guided_in_all().covered;
  return record;
}

bool same_searches(const Record& a, const Record& b) {
  return a.tally.steps == b.tally.steps && a.covered == b.covered &&
         std::ranges::equal(a.findings, b.findings, [](const Finding& x, const Finding& y) {
           return std::tie(x.seed, x.step, x.output, x.input) ==
                  std::tie(y.seed, y.step, y.output, y.input);
         });
}

}  // namespace

TEST_CASE("rounds of one seed equal a plain sequential loop, and longer rounds do not") {
  const auto& backend = *GENERATE(&lanes_backend(), &torch_backend());
  auto trial = test::small_trial(kGenerator);
  const auto expected = sequential_loop(trial, backend);
  REQUIRE(std::ranges::count_if(expected.findings, [](const Finding& f) { return f.step > 0; }) >=
          10);
  CHECK(same_searches(run(trial, backend), expected));
  trial.round_size = 30;
  CHECK(!same_searches(run(trial, backend), expected));
}

TEST_CASE("a trial is the same alone as among more trials than can be active") {
  auto trial = test::small_trial(kGenerator);
  trial.round_size = 7;
  auto filler = test::small_trial("name = 'none'");
  filler.round_size = 40;
  std::vector trials(kMostActiveTrials + 3, filler);
  trials[1] = trials.back() = trial;
  const test::TemporaryFolder folder;
  Journal journal{folder / "journal", {"identity"}, false};
  const auto together = run(trials, journal);
  CHECK(same_searches(together[1], run(trial)));
  CHECK(same_searches(together.back(), run(trial)));
}

TEST_CASE("running ahead and running a part of a round give the result of whole rounds") {
  auto trial = test::small_trial(
      kGenerator, "name = 'occl'",
      GENERATE("name = 'none'", "name = 'nc', threshold = 0.2", "name = 'nc', threshold = 0.9"));
  auto draws = Rng{7}.stream(trial.method.guide ? "guided" : "unguided");
  for (int draw = 0; draw < 25; ++draw) {
    trial.round_size = 1 + draws.below(14);
    trial.method.passes_per_seed = draws.below(2) == 0 ? kUnlimited : 6 + draws.below(80);
    trial.budget = {draws.below(3) == 0 ? kUnlimited : 3 + draws.below(2500),
                    draws.below(2) == 0 ? kUnlimited : 1 + draws.below(20)};
    CAPTURE(trial.round_size, trial.method.passes_per_seed, trial.budget.passes);
    const auto found = run(trial);
    const auto expected = plain_rounds(trial);
    CHECK(same_searches(found, expected));
    CHECK(found.tally.passes == expected.tally.passes);
  }
}

TEST_CASE("rounds run ahead only as far as the coverage has been seen to stand still") {
  auto trial = test::small_trial(kGenerator);
  trial.round_size = 2;
  Calibrations calibrations;
  TrialResult result{0, trial};
  ActiveTrial active{result, calibrations};
  Round round{active};
  // Returns how many searches were opened, and how many of them counted.
  const auto search = [&](std::optional<std::size_t> adding_at) {
    const auto [first, end] = round.open(100);
    if (adding_at) round.outcome(first + *adding_at).kept_additions = true;
    TrialUpdate update;
    round.close(update);
    active.end_round(update);
    return std::vector{end - first, result.tally.seeds - first};
  };
  using Counts = std::vector<std::size_t>;
  CHECK(search(0) == Counts{2, 2});
  CHECK(search({}) == Counts{2, 2});
  CHECK(search({}) == Counts{4, 4});
  CHECK(search(2) == Counts{12, 4});
  CHECK(search({}) == Counts{8, 8});
}

TEST_CASE("a local trial gives the same result when it is handed back early") {
  auto trial = test::small_trial(kGenerator, "name = 'occl'",
                                 GENERATE("name = 'nc', threshold = 0.6", "name = 'nlc'"));
  trial.round_size = 5;
  trial.budget.passes = GENERATE(kUnlimited, 1500);
  BatcherCache batchers{lanes_backend()};
  Calibrations calibrations;
  const auto expected = plain_rounds(trial);
  CHECK(same_searches(run(trial), expected));

  std::vector waiting{TrialResult{0, trial}};
  Searcher searcher{batchers, world().timings().totals};
  LocalTrials local{searcher, lanes_backend(), calibrations, world().timings().totals};
  local.start({}, waiting.front());
  std::vector<JobResult> ended;
  for (; ended.empty(); local.go_on(/*stopping=*/true, ended)) searcher.turn();
  const auto packed = unpack<PackedUpdate>(ended.front().value);
  REQUIRE(packed.update.state == TrialState::kUnderWay);
  const test::TemporaryFolder folder;
  {
    Journal journal{folder / "journal", {"identity"}, false};
    journal.append_step(Journal::Kind::kPlan, plan_of(waiting));
    TrialLog log{&journal, waiting};
    log.catch_up();
    log.append({packed});
  }
  Journal journal{folder / "journal", {"identity"}, false};
  CHECK(same_searches(run({trial}, journal).front(), expected));
}

TEST_CASE("a budget of passes is spent to the last step, whatever the round size") {
  auto trial = test::small_trial(kGenerator, "name = 'light'", "name = 'none'");
  trial.budget.passes = GENERATE(3, 100, 1001);
  const auto sequential = run(trial);
  CHECK(sequential.tally.passes <= trial.budget.passes);
  CHECK(sequential.tally.passes + 3 > trial.budget.passes);
  trial.round_size = 64;
  CHECK(same_searches(run(trial), sequential));
}

TEST_CASE("budgets of findings and of coverage end a trial when they are reached") {
  auto trial = test::small_trial(kGenerator);
  trial.budget.coverage = 0.2;
  const auto covering = run(trial);
  CHECK(covering.tally.seeds < 60);
  CHECK(covering.covered * 5 >= 3 * 54);
  trial.budget = {.findings = 4};
  trial.round_size = 64;
  const auto four = run(trial);
  REQUIRE(four.tally.found == 4);
  CHECK(four.findings.back().seed == (*trial.seeds)[four.tally.seeds - 1]);
}

TEST_CASE("a journal that is cut anywhere, or goes on in zeros, resumes to the same result") {
  auto trial = test::small_trial(kGenerator, "name = 'occl'",
                                 GENERATE("name = 'nc', threshold = 0.6", "name = 'nlc'"));
  trial.round_size = 10;
  const test::TemporaryFolder folder;
  const auto attempt = [&](const ProgressListener& listener = {}) {
    Journal journal{folder / "journal", {"identity"}, false};
    return run({trial}, journal, lanes_backend(), listener).front();
  };
  const auto whole = attempt();
  const auto bytes = read_file(folder / "journal");
  std::set<std::uint64_t> resumed_from;
  for (std::size_t size = 0; size < bytes.size(); size += bytes.size() / 47) {
    write_file(folder / "journal",
               bytes.substr(0, size) + std::string(resumed_from.size() % 2 * 5000, '\0'));
    const auto resumed = attempt([&](const Progress& progress) {
      if (progress.replayed && progress.unit == "seeds") resumed_from.insert(progress.done);
    });
    CHECK(same_searches(resumed, whole));
    CHECK(resumed.findings == whole.findings);
  }
  CHECK(resumed_from.size() == 6);

  auto retrained = *trial.models[0];
  retrained.sha256 = "other weights";
  trial.models[0] = std::make_shared<const Model>(retrained);
  CHECK_THROWS_AS(attempt(), Refusal);
}

TEST_CASE("a journal that is damaged, foreign or in use is refused and left as it is") {
  const test::TemporaryFolder folder;
  const auto path = folder / "journal";
  {
    Journal journal{path, {"identity"}, false};
    journal.append_step(Journal::Kind::kRound, "a step");
    CHECK_THROWS_AS((Journal{path, {"identity"}, true}), InputError);
  }
  const auto bytes = read_file(path);
  CHECK_THROWS_AS((Journal{path, {"another"}, false}), InputError);
  for (std::size_t at = 0; at < bytes.size(); ++at) {
    auto damaged = bytes;
    damaged[at] ^= 0x10;
    write_file(path, damaged);
    CHECK_THROWS_AS((Journal{path, {"identity"}, false}), InputError);
    CHECK(read_file(path) == damaged);
  }
  CHECK(!Journal{path, {"identity"}, true}.has_earlier_steps());
}

}  // namespace dxrun
