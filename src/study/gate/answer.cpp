#include "study/gate/answer.hpp"

#include <cmath>

#include <fmt/format.h>

#include "base/machine.hpp"
#include "base/text.hpp"
#include "model/entry.hpp"
#include "model/onnx/binding.hpp"
#include "model/text/text_model.hpp"
#include "study/criteria/controls.hpp"

namespace dxrun {
namespace {

using Sentences = std::vector<std::string>;

std::string first_few(std::vector<std::string> names) {
  constexpr std::size_t kMostNames = 4;
  if (const auto count = names.size(); count > kMostNames + 1) {
    names.resize(kMostNames);
    names.push_back(fmt::format("{} more", count - kMostNames));
  }
  return listed(std::move(names));
}

// The keys in which a candidate's inputs or outputs are treated otherwise than the reference's.
std::vector<std::string> own_keys(const Model& reference, const Model& candidate) {
  const auto ours = table_of(reference);
  const auto theirs = table_of(candidate);
  std::vector<std::string> keys;
  const auto where_absent = toml_table({{"mean", 0.0}, {"std", 1.0}, {"layout", "nchw"}});
  for (const auto* key : {"unit", "mean", "std", "resize", "crop", "filter", "channel_order",
                          "layout", "output_index", "max_tokens", "pooling"}) {
    const auto usual = where_absent.find(key) != nullptr ? *where_absent.find(key) : Value{};
    const auto* own = ours.find(key);
    const auto* other = theirs.find(key);
    if (!same_value(own != nullptr ? *own : usual, other != nullptr ? *other : usual))
      keys.emplace_back(key);
  }
  const auto tokenizer_sha256 = [](const Model& model) {
    const auto* ports = token_ports_of(model);
    return ports != nullptr ? ports->tokenizer->sha256() : "";
  };
  if (tokenizer_sha256(reference) != tokenizer_sha256(candidate)) keys.emplace_back("tokenizer");
  return keys;
}

bool has_integer_ports(const Model& model) {
  return model.binding && (model.binding->input_scale || model.binding->output_scale);
}

bool may_saturate(const Backend& backend, const Model& candidate) {
  const auto flags = proc_entry("cpuinfo", "flags");
  return backend.runs_files() && flags.find("avx2") != std::string::npos &&
         flags.find("vnni") == std::string::npos && candidate.binding &&
         candidate.binding->quantises;
}

class AnswerWriter {
 public:
  AnswerWriter(const Assessment& found, const GateLimits& limits, const Backend& backend)
      : found_{found}, limits_{limits}, backend_{backend} {
    for (const auto& condition : found.conditions) {
      for (const auto& check : condition.checks) {
        made_ += check.verdict == "skipped" ? 0 : 1;
        if (check.verdict == verdict_) telling_.emplace_back(&condition, &check);
      }
    }
  }

  Sentences write() const {
    if (found_.is_identical) {
      return {fmt::format(
          "PASS: {} behaves like {}, because the files and their preprocessing are identical.",
          candidate().name, reference().name)};
    }
    auto opening = how_it_ran();
    opening.insert(opening.begin(), verdict_sentence());
    if (verdict_ != "fail") std::ranges::move(not_checked(), std::back_inserter(opening));
    Sentences all{join(opening, " ")};
    if (verdict_ == "pass") return all;
    std::ranges::move(reasons(), std::back_inserter(all));
    if (verdict_ == "fail" || found_.layers.names_layer())
      std::ranges::copy(found_.layers.sentences, std::back_inserter(all));
    std::ranges::move(advice(), std::back_inserter(all));
    if (!found_.not_tried.empty())
      all.push_back(fmt::format("The gate stopped there, before {}.", listed(found_.not_tried)));
    return all;
  }

 private:
  const Model& reference() const { return *found_.trial.models[0]; }
  const Model& candidate() const { return *found_.trial.models[1]; }

  std::string inputs() const {
    const auto count = found_.clean().inputs.size();
    if (found_.repeats == 0) return fmt::format("{} inputs", count);
    return fmt::format("{} distinct inputs, among {}", count, found_.trial.data->size());
  }

  // An interval that is too wide, as against a check that could not be made.
  static bool needs_inputs(const GateCheck& check) { return check.advice.empty(); }

  std::string verdict_sentence() const {
    const auto& ours = reference().name;
    const auto& theirs = candidate().name;
    if (verdict_ == "pass") {
      return fmt::format("PASS: {} behaves like {}. On {}, all {} checks are within their limits.",
                         theirs, ours, inputs(), made_);
    }
    if (verdict_ == "fail") {
      return fmt::format("FAIL: {} does not behave like {}. On {}, {} of {} checks fail.", theirs,
                         ours, inputs(), telling_.size(), made_);
    }
    const auto& [condition, check] = telling_.front();
    if (condition == &found_.clean() && check->name == "reference") {
      return fmt::format("UNDECIDED: on {}, agreeing with {} says little, since {}.", inputs(),
                         ours, check->reason);
    }
    return fmt::format(
        "UNDECIDED: {} may or may not behave like {}. On {}, no check fails, but {} of {} are "
        "undecided.",
        theirs, ours, inputs(), telling_.size(), made_);
  }

  Sentences how_it_ran() const {
    Sentences all;
    if (const auto keys = own_keys(reference(), candidate()); !keys.empty())
      all.push_back(fmt::format(
          "It was given its own {}, so it cannot replace the reference unless callers do the same.",
          listed(keys)));
    if (has_integer_ports(candidate()) && !has_integer_ports(reference()))
      all.emplace_back("It takes or gives integers, which were scaled as its file says.");
    if (candidate().binding && candidate().binding->python)
      all.emplace_back("It ran as it is, in Python.");
    if (!backend_.runs_files())
      all.push_back(fmt::format(
          "The models ran on the back end {}, and not on ONNX Runtime, whose kernels may differ.",
          backend_.name()));
    return all;
  }

  Sentences not_checked() const {
    const auto& clean = found_.clean();
    Sentences all;
    const auto add = [&](const char* heading, const std::vector<std::string>& names) {
      if (!names.empty()) all.push_back(fmt::format("{}: {}.", heading, first_few(names)));
    };
    add("Too rare to check, with their numbers of inputs", clean.too_rare);
    std::vector<std::string> blinding;
    for (const auto& condition : found_.conditions) {
      if (condition.verdict() == "skipped") blinding.push_back(condition.name);
    }
    add("These corruptions blind the reference or change too few inputs, and so show nothing",
        blinding);
    add("Turned off", limits_.turned_off());
    if (const auto& binding = reference().binding) {
      add("Outputs that were not compared", binding->other_outputs);
      if (binding->output_index)
        all.push_back(
            fmt::format("Only value {} of the output was compared.", *binding->output_index));
    }
    if (clean.dropped > 0)
      all.push_back(
          fmt::format("The reference gives NaN or infinity for {} further inputs.", clean.dropped));
    if (reference().graph.output().fits_labels() && !Estimates{clean.inputs, 1}.is_labelled())
      all.emplace_back("There are no labels, so accuracy was not checked.");
    return all;
  }

  Sentences reasons() const {
    constexpr std::size_t kMostReasons = 6;
    Sentences all;
    for (const auto& [condition, check] : telling_) {
      if (all.size() == kMostReasons) {
        all.push_back(
            fmt::format("The table gate_checks has the other {}.", telling_.size() - kMostReasons));
        break;
      }
      all.push_back(fmt::format("{}, {}: {}.", condition->name, check->name, check->reason));
    }
    return all;
  }

  // An interval narrows with the root of the count, or with the count itself while none differ.
  std::string on_more_inputs() const {
    double wanted = 0;
    bool is_of_seeds = true;
    for (const auto& [condition, check] : telling_) {
      if (!needs_inputs(*check)) continue;
      const auto& [value, interval] = check->estimate;
      if (value >= check->limit) {
        return fmt::format(
            "The estimate of {} is past its limit, so more inputs would probably make it fail.",
            check->name);
      }
      const double factor = (interval.high - value) / (check->limit - value);
      const auto count = static_cast<double>(condition->inputs.size());
      wanted = std::fmax(wanted, 1.1 * count * (value == 0 ? factor : factor * factor));
      is_of_seeds = is_of_seeds && condition != &found_.clean();
    }
    if (wanted == 0) return "";
    const auto rounded = 100 * std::ceil(wanted / 100);
    if (is_of_seeds && found_.seeds < found_.clean().inputs.size())
      return fmt::format("Raise seeds.count: about {:.0f} inputs should decide it.", rounded);
    return fmt::format("There are too few distinct inputs: about {:.0f} should decide it.",
                       rounded);
  }

  Sentences advice() const {
    constexpr std::size_t kMostAdvice = 2;
    Sentences all;
    for (const auto& [condition, check] : telling_) {
      const auto sentence = check->advice + ".";
      // A layer's own diagnosis knows better than a check's general advice.
      if (verdict_ == "fail" && found_.layers.names_layer()) break;
      if (!check->advice.empty() && all.size() < kMostAdvice && !contains(all, sentence))
        all.push_back(sentence);
    }
    if (const auto more = verdict_ == "undecided" ? on_more_inputs() : ""; !more.empty())
      all.push_back(more);
    if (verdict_ == "fail" && may_saturate(backend_, candidate())) {
      all.push_back(fmt::format(
          "{} may be this CPU. It lacks the instructions VNNI, so ONNX Runtime's int8 kernels can "
          "overflow where activations are unsigned and weights signed. The verdict holds for such "
          "CPUs. To avoid that, quantise with signed activations, or with reduce_range.",
          found_.layers.names_layer() ? "If it still fails once that layer is mended, the cause"
                                      : "One cause"));
    }
    return all;
  }

  const Assessment& found_;
  const GateLimits& limits_;
  const Backend& backend_;
  std::string verdict_ = found_.verdict();
  std::size_t made_ = 0;
  std::vector<std::pair<const Condition*, const GateCheck*>> telling_;  // that have that verdict
};

}  // namespace

std::vector<std::string> gate_answer(const Assessment& found, const GateLimits& limits,
                                     const Backend& backend) {
  return AnswerWriter{found, limits, backend}.write();
}

}  // namespace dxrun
