// Runs one model of sentiment on CheckList's suite.
#include "base/sha256.hpp"
#include "config/toml.hpp"
#include "coverage/confidence.hpp"
#include "data/data_file.hpp"
#include "data/limits.hpp"
#include "experiment/study.hpp"
#include "model/text/text_model.hpp"
#include "study/arms/arm_results.hpp"
#include "study/arms/requirements.hpp"
#include "study/papers/checklist_suite.hpp"
#include "study/replication/verdict.hpp"

namespace dxrun {
namespace {

class Checklist final : public Study {
 public:
  explicit Checklist(Options& options)
      : only_{options.texts("only", {}, "the names of the tests to run; all by default")} {
    options.supply("tests", Value{std::string{"checklist/tests.csv"}});
    options.supply("cases", Value{std::string{"checklist/cases.csv.gz"}});
    const Catalogue catalogue;
    files_.emplace_back(options, "tests", "a CSV file of the tests and their rules", catalogue);
    files_.emplace_back(options, "cases", "a CSV file of their texts", catalogue);
  }

  Value defaults(const Domain& /*domain*/) const override {
    const auto none = toml_table({{"name", "none"}}).data;
    // A result describes its models and inputs by its trials, so there is one, of one seed.
    return toml_table({{"generator", none},
                       {"guide", none},
                       {"measure", Value::Array{}},
                       {"seeds", toml_table({{"count", 1}}).data}});
  }
  bool reads_inputs() const override { return false; }
  std::string content_hash() const override { return hash_; }

  void prepare(Experiment& experiment, Options& options) const override {
    const auto& domain = *experiment.domain;
    if (!takes_only({InputKind::kText}, domain.space, options)) return;
    require_one_model(experiment, options);
    require_of_arms(experiment, options, "generator.name",
                    "\"none\", since the suite has its texts",
                    [](const Arm& arm) { return !arm.method.generator->traits.changes_seeds; });
    if (experiment.repetitions > 1) options.reject("name", "draws nothing, so it runs once");
    const auto& names = domain.space.classes;
    if (!domain.output().has_classes() || domain.output().size > 3 ||
        (names && lower_case(names->front()).starts_with("pos")))
      options.reject("name", "needs the classes negative and positive, or with neutral between");
    std::vector<Csv> tables;
    Sha256 hash;
    for (const auto& file : files_) {
      file.attempt(options.problems(), [&](const fs::path& path) {
        auto bytes = read_maybe_gzipped(path, kMostTextBytes);
        hash.add(bytes);
        tables.emplace_back(std::move(bytes), path, CsvOptions{});
      });
    }
    hash_ = hash.hex();
    if (!options.problems().empty()) return;
    options.problems().attempt([&] {
      suite_ = std::make_unique<BehaviouralSuite>(tables[0], tables[1], only_);
      texts_ = Dataset{domain.space};
      for (const auto& text : suite_->texts) texts_.add(encoded_text(text), Dataset::kUnlabelled);
      for (const auto& note : notes_on_cut_texts(domain.models, texts_, "the suite"))
        experiment.notes.push_back("warning: " + note);
    });
  }

  AnalysisCost try_analyses(StudyContext& context, const Trial& trial, double /*findings*/,
                            JobInput& job) const override {
    const auto rows = Rng{}.sample(texts_.size(), std::min(texts_.size(), kTextsPerJob));
    const Stopwatch watch;
    answers_to(rows, context, trial.models, job);
    return {watch.cpu_seconds() * ratio(texts_.size(), rows.size())};
  }

  std::vector<Table> run(StudyContext& context) const override {
    const auto& experiment = context.experiment;
    Table table{
        "checklist",
        "Cases that fail each of CheckList's tests",
        {"A case fails if any of its texts does. A test that has only a sample of its cases "
         "is not comparable with another sample's count.",
         "A model of two classes is neutral only near its boundary, so it fails nearly all "
         "cases of the tests that expect neutral."}};
    Table failures{"checklist_failures", "Each case that fails, with its first text that does"};
    const auto results = context.engine.run(experiment.trials());
    for (const auto& group : by_arm(experiment, results, {})) {
      const auto answers = all_answers(context, experiment.models_of(group.arm));
      for (const auto& test : suite_->tests) {
        const auto label = group.label + Row{{"test", test.name}};
        std::size_t judged = 0;
        const auto before = failures.rows();
        for (const auto& one : test.cases) {
          if (!test.judges(one, answers)) continue;
          ++judged;
          if (const auto failure = test.failure(one, answers)) {
            failures.add(label + Row{{"original", suite_->texts[one.front().text]},
                                     {"text", suite_->texts[failure->text]}});
          }
        }
        const auto failed = static_cast<double>(failures.rows() - before);
        table.add(label +
                  Row{{"capability", test.capability},
                      {"judged", judged},
                      {"failed", count_cell(failed)}} +
                  exact_comparison(group.arm, test.is_complete));
      }
    }
    table.hints = {{"keys", "test"}, {"compared", "failed"}};
    failures.hints = {{"keys", "test"}, {"detail", 1}};
    return failures.rows() > 0 ? std::vector{table, failures} : std::vector{table};
  }

 private:
  static constexpr std::size_t kTextsPerJob = 100;

  std::vector<Sentiment> answers_to(std::span<const std::uint32_t> rows, StudyContext& context,
                                    const Models& models, JobInput& job) const {
    std::vector<Sentiment> answers;
    std::vector<Scores> scores;
    evaluate_all(
        context.engine.batchers().batcher(models).evaluator(), models, rows.size(),
        [&](std::size_t i, std::span<float> input) { texts_.read(rows[i], input); },
        [&](std::size_t /*i*/, const Reader& reader) {
          job.serve();
          reader.scores(scores);
          answers.push_back(all_finite(scores[0])
                                ? sentiment_of(Confidence{scores[0]}.probabilities)
                                : Sentiment{kNoValue, kNoValue, kNoValue});
        });
    return answers;
  }

  std::vector<Sentiment> all_answers(StudyContext& context, const Models& models) const {
    const auto rows = indices_below<std::uint32_t>(texts_.size());
    const auto run = [&](const Job& job, JobInput& input) {
      const auto rest = std::span{rows}.subspan(job.index * kTextsPerJob);
      return answers_to(rest.first(std::min(kTextsPerJob, rest.size())), context, models, input);
    };
    const auto jobs = equal_jobs((rows.size() + kTextsPerJob - 1) / kTextsPerJob);
    std::vector<Sentiment> all;
    for (const auto& part :
         context.queue.map<std::vector<Sentiment>>("running the suite", jobs, run))
      all.insert(all.end(), part.begin(), part.end());
    return all;
  }

  std::vector<std::string> only_;
  std::vector<DataFile> files_;
  // prepare() reads these, since listing the study's options must read no file.
  mutable std::unique_ptr<const BehaviouralSuite> suite_;
  mutable Dataset texts_{Shape{}};
  mutable std::string hash_;
};

}  // namespace

std::unique_ptr<Study> make_checklist(Options& options) {
  return std::make_unique<Checklist>(options);
}

}  // namespace dxrun
