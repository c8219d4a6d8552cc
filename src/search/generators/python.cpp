// A generator that is a Python class. python/dxrun/worker/search.py makes the requests that this
// coroutine answers.
#include "coverage/criteria/python.hpp"

#include <cmath>
#include <set>

#include "config/python_class.hpp"
#include "config/toml.hpp"
#include "search/objectives.hpp"
#include "search/vectors.hpp"

namespace dxrun {
namespace {

// One summand of what the class asks the gradient of.
struct Summand {
  enum Kind : int { kLoss, kScore, kNeuron, kGuide };  // NOLINT(*-enum-size,*-enum-class)

  Kind kind;
  int model;
  int index;
  float weight;
};

// Resumes the class's searches several at a time, since each call costs two switches of process.
class SearchQueue {
 public:
  struct Turn {
    std::array<Bytes, 4> told;
    std::vector<Bytes> request;  // a verb and two arguments; empty until the call has been made
  };

  explicit SearchQueue(std::shared_ptr<const PythonObject> generator)
      : generator_{std::move(generator)} {}

  std::uint64_t begin() { return ++searches_; }
  void end(std::uint64_t search, const Turn& turn) {
    std::erase(waiting_, &turn);
    ended_.push_back(search);
  }
  void add(Turn& turn) { waiting_.push_back(&turn); }

  void resume_all() {
    constexpr std::ptrdiff_t kPartsOfRequest = 3;
    const auto turns = std::exchange(waiting_, {});
    const auto ended = to_bytes(std::exchange(ended_, {}));
    std::vector<std::string_view> parts{ended};
    for (const auto* turn : turns) parts.insert(parts.end(), turn->told.begin(), turn->told.end());
    auto requests = generator_->call_for_parts("resume", parts);
    for (auto next = std::make_move_iterator(requests.begin()); auto* turn : turns) {
      turn->request.assign(next, next + kPartsOfRequest);
      next += kPartsOfRequest;
    }
  }

 private:
  std::shared_ptr<const PythonObject> generator_;
  std::uint64_t searches_ = 0;
  std::vector<Turn*> waiting_;
  std::vector<std::uint64_t> ended_;
};

// One search, with what it must keep between the class's requests.
class PythonSearch {
 public:
  PythonSearch(Search& search, std::shared_ptr<SearchQueue> queue, Steering steering,
               bool has_gradients)
      : search_{search},
        queue_{std::move(queue)},
        steering_{steering},
        has_gradients_{has_gradients} {}
  PythonSearch(const PythonSearch&) = delete;
  PythonSearch& operator=(const PythonSearch&) = delete;
  ~PythonSearch() { queue_->end(number_, turn_); }

  Routine run() {
    for (answer_ = facts();;) {
      turn_ = {{state(), std::exchange(answer_, {})}};
      if (std::exchange(has_moved_, false)) {
        turn_.told[2] = joined_bytes(search_.scores());
        turn_.told[3] = to_bytes(input_);
      }
      queue_->add(turn_);
      co_await search_.pause();
      if (turn_.request.empty()) queue_->resume_all();
      const auto& request = turn_.request;
      const auto& verb = request.front();
      if (verb == "end") co_return;
      if (verb == "evaluate" || verb == "step") {
        move(request);
        co_await search_.evaluate(input_);
      } else if (verb == "gradient") {
        const auto terms = objective(from_bytes<Summand>(request.at(1)));
        Floats gradient(input_.size());
        if (!terms.empty()) co_await search_.gradient(terms, gradient);
        answer_ = to_bytes(gradient);
      } else if (verb == "report") {
        if (reported_.insert(input_).second) co_await search_.report(search_.steps());
      } else {
        answer_ = ask_guide(verb, request[1].empty() ? 0 : from_bytes<int>(request[1]).at(0));
      }
    }
  }

 private:
  std::string facts() const {
    auto table = toml_table({{"shape", extents_of(search_.space().axes().extents)},
                             {"models", std::int64_t{search_.models()}},
                             {"unit", double{search_.space().unit}}});
    if (const auto radius = search_.constraint().radius())
      table.put("epsilon", Value{radius->epsilon});
    return to_toml(table);
  }

  Bytes state() const {
    struct State {
      std::uint64_t number, key, fires, steps;
      double label, passes_left;
    };
    const auto left = search_.passes_left();
    return to_bytes(std::vector{
        State{number_, key_, search_.verdict().firm ? 1U : 0U, search_.steps(), search_.truth(),
              left > kUnlimited / 2 ? INFINITY : static_cast<double>(left)}});
  }

  // Every input is valid and within the constraint, whatever the class asks for.
  void move(const std::vector<Bytes>& request) {
    const auto& space = search_.space();
    auto given = from_bytes<float>(request.at(1));
    if (request.front() == "step") {
      for (auto& slope : given) slope = std::isfinite(slope) ? slope : 0;
      normalise(given, space);
      walk_(input_, given, from_bytes<float>(request.at(2)).at(0) * space.unit);
      space.make_valid(input_, input_);
    } else if (search_.constraint().walks_freely()) {
      for (std::size_t i = 0; i < given.size(); ++i)
        input_[i] = std::isnan(given[i]) ? search_.seed()[i] : given[i];
      search_.settle(input_);
    } else {
      throw InputError{
          R"(search.evaluate needs the constraint "none", "linf", "l2" or "features"; under )"
          "another, move by search.step"};
    }
    has_moved_ = true;
  }

  Guide& guide() const {
    if (!search_.guide())
      throw InputError{"the generator reads the guide, so it needs `guided = True`, and a guide"};
    return search_.guide();
  }

  std::vector<Term> objective(const std::vector<Summand>& summands) {
    if (!has_gradients_)
      throw InputError{"the generator says `gradients = False`, and asks for one"};
    std::vector<Term> terms;
    for (const auto [kind, model, index, weight] : summands) {
      if (kind == Summand::kLoss) {
        const auto first = terms.size();
        add_loss(search_, model, terms);
        for (auto& term : std::span{terms}.subspan(first)) term.weight *= weight;
      } else if (kind == Summand::kScore) {
        terms.push_back({model, search_.graph(model).answer(), index, weight});
      } else if (kind == Summand::kNeuron) {
        const NeuronTerm neuron{static_cast<std::size_t>(index), weight};
        terms.push_back(search_.reader().term(model, *guide().coverage(model).neurons, neuron,
                                              steering_.revive));
      } else if (search_.guide()) {
        if (!aims_) aims_ = guide().pick_each(goals_rng_);
        for (auto& aim : *aims_) aim.weight = weight;
        guide().steer(*aims_, steering_, terms);
      }
    }
    return terms;
  }

  // Those that an unguided control must be able to run do nothing without a guide.
  Bytes ask_guide(const std::string& verb, int model) {
    if (verb == "pick_goals") {
      aims_.reset();
      return "";
    }
    if (verb == "cover") {
      bool adds = false;
      for (int each = 0; search_.guide() && each < search_.models(); ++each)
        adds = guide().cover_if_new(each) || adds;
      return adds ? "1" : "";
    }
    if (verb == "coverage" && !search_.guide()) return to_bytes(std::vector{0.0, 0.0});
    const auto& coverage = guide().coverage(model);
    if (verb == "layers") return layers_for_python(coverage.neurons->layout);
    if (verb == "neurons") return to_bytes(guide().activations(model).values);
    auto answer = to_bytes(std::vector{coverage.suite->score().covered, guide().gain(model)});
    const auto* items = coverage.suite->bitmap();
    for (std::size_t item = 0; items != nullptr && item < items->size(); ++item)
      answer += static_cast<char>(items->test(item));
    return answer;
  }

  Search& search_;
  std::shared_ptr<SearchQueue> queue_;
  std::uint64_t number_ = queue_->begin();
  std::uint64_t key_ = search_.rng("python").next();
  SearchQueue::Turn turn_;
  Steering steering_;
  bool has_gradients_;
  Walk walk_ = search_.start_walk();
  Rng goals_rng_ = search_.rng("goals");
  Floats input_ = search_.copy_of_seed();
  bool has_moved_ = true;
  Bytes answer_;
  std::optional<std::vector<Aim>> aims_;
  std::set<Floats> reported_;
};

class PythonGenerator final : public Generator {
 public:
  explicit PythonGenerator(Options& options) {
    const auto own = read_python_class(options, "search", {"lambda", "guide_scale"});
    const auto make = [&] {
      traits.models_per_gradient = own->call("attribute", {"gradients"}) == "0" ? 0 : 1;
      traits.takes_guidance = own->call("attribute", {"guided"}) == "1";
      traits.weighs_guide = traits.takes_guidance && traits.models_per_gradient > 0;
      queue_ = std::make_shared<SearchQueue>(own->make("adapt", {"generators"}));
    };
    if (own) options.problems().attempt(make, options.prefix("file"));
    if (traits.weighs_guide) steering_ = Steering::read(options, "lambda", 1, Mode::kSound);
  }

  Routine search(Search& search) const override {
    PythonSearch own{search, queue_, steering_, traits.models_per_gradient > 0};
    co_await own.run();
  }

 private:
  std::shared_ptr<SearchQueue> queue_;
  Steering steering_;
};

}  // namespace

std::unique_ptr<Generator> make_python_generator(Options& options,
                                                 const GeneratorContext& /*context*/) {
  return std::make_unique<PythonGenerator>(options);
}

}  // namespace dxrun
