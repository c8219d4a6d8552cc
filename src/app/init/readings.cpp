// The readings that are possible. Class order is not among them, and neither is a scale of its own
// for each model: trying those could make a faulty model look sound.
#include <algorithm>

#include <fmt/format.h>

#include "app/init/draft.hpp"
#include "app/init/evidence.hpp"
#include "base/ranges.hpp"
#include "base/text.hpp"
#include "config/toml.hpp"

namespace dxrun {
namespace {

using Numbers = std::vector<double>;

Value number_or_list(const Numbers& numbers) {
  const auto list = to_vector(numbers, [](double number) { return Value{number}; });
  return list.size() == 1 ? list.front() : Value{list};
}

bool scales_pixels(const OnnxDescription& model) { return model.own_scale() < 1.0 / 32; }

bool centres_bytes(const Draft::Entry& model) {
  const auto& scale = model.description->binding->input_scale;
  return scale && scale->centres_bytes();
}

bool have_one_input(const OnnxDescription& a, const OnnxDescription& b) {
  return a.values() == b.values() && a.image.channels == b.image.channels &&
         scales_pixels(a) == scales_pixels(b);
}

class Chooser {
 public:
  Chooser(Draft& draft, const Arguments& arguments, const SurveyHints& hints)
      : draft_{draft}, arguments_{arguments}, hints_{hints} {}

  std::vector<std::string> run() && {
    for (auto& model : draft_.models) start(model);
    if (!draft_.inputs.label_candidates.empty()) choose_label();
    for (std::size_t model = 0; model < draft_.models.size(); ++model) {
      choose_output(model);
      choose_keys(model);
    }
    std::ranges::copy(draft_.inputs.doubts, std::back_inserter(doubts_));
    return std::move(doubts_);
  }

 private:
  static void start(Draft::Entry& model) {
    const auto& found = *model.description;
    if (!found.binding->other_outputs.empty()) {
      model.keys.put("output_name", Value{found.reading.output_name});
      model.reasons["output_name"] = "it also gives " + join(found.binding->other_outputs, ", ");
    }
    if (const auto index = found.reading.output_index)
      model.keys.put("output_index", Value{*index});
    model.keys.put("output", Value{std::string{found.reading.output.key}});
    model.reasons["mean"] = "taken off after dividing by unit, and before dividing by std";
    model.reasons["layout"] = "as its input's shape suggests";
  }

  static Reading with_keys(std::string name, std::size_t model, const Value::Entries& keys) {
    return {std::move(name), [=](Draft& draft) {
              for (const auto& [key, value] : keys) draft.models[model].keys.put(key, value);
            }};
  }

  Question scale(std::size_t model) const {
    Question question{"unit"};
    const auto add = [&](const char* name, const Value::Data& unit, const Numbers& mean,
                         const Numbers& deviation) {
      question.readings.push_back(with_keys(name, model,
                                            {{"unit", Value{unit}},
                                             {"mean", number_or_list(mean)},
                                             {"std", number_or_list(deviation)}}));
    };
    const auto mean = arguments_.mean.empty() ? Numbers{0} : arguments_.mean;
    const auto deviation = arguments_.deviation.empty() ? Numbers{1} : arguments_.deviation;
    if (draft_.unit) {
      add("as given", draft_.unit->data, mean, deviation);
      return question;
    }
    if (!draft_.has_images()) {
      add("as they are", 1, mean, deviation);
      if (is_pixel_table()) add("divided by 255", 255, mean, deviation);
      return question;
    }
    add("0 to 255", 1, mean, deviation);
    if (scales_pixels(*draft_.models[model].description)) return question;
    add("0 to 1", 255, mean, deviation);
    const bool is_given = !arguments_.mean.empty() || !arguments_.deviation.empty();
    if (std::max(std::ranges::max(mean), std::ranges::max(deviation)) < 2 &&
        (is_given || !std::ranges::all_of(draft_.models, centres_bytes)))
      std::swap(question.readings[0], question.readings[1]);
    if (is_given) return question;
    add("-1 to 1", 255, {0.5}, {0.5});
    add("-0.5 to 0.5", 255, {0.5}, {1});
    if (draft_.image_shape().channels == 3)
      add("ImageNet's mean and std", 255, {0.485, 0.456, 0.406}, {0.229, 0.224, 0.225});
    return question;
  }

  bool is_pixel_table() const {
    const auto& columns = draft_.inputs.features;
    return draft_.inputs.kind == InputKind::kTable &&
           std::ranges::all_of(columns,
                               [](const auto& one) { return one.whole && one.low >= 0; }) &&
           std::ranges::max(columns, {}, &Survey::Column::high).high == 255;
  }

  Question layout(std::size_t model) const {
    const auto& found = *draft_.models[model].description;
    const std::string own = found.reading.layout == "nchw" ? "nchw" : "nhwc";
    const std::string other = own == "nchw" ? "nhwc" : "nchw";
    Question question{"layout", {with_keys(own, model, {{"layout", Value{own}}})}};
    if (draft_.image_shape().channels > 1)
      question.readings.push_back(with_keys(other, model, {{"layout", Value{other}}}));
    return question;
  }

  std::vector<Question> questions(std::size_t model) const {
    if (draft_.has_texts()) return {};
    std::vector all{scale(model)};
    if (draft_.has_images() && draft_.image_shape().area() > 1) all.push_back(layout(model));
    return all;
  }

  // The output that the file suggests comes first.
  Question output(std::size_t model) const {
    const auto& entry = draft_.models[model];
    const auto& found = *entry.description;
    Question question{"output_name", {{found.reading.output_name, [](Draft& /*draft*/) {}}}};
    if (found.output_choice == OutputChoice::kAsked) return question;
    for (const auto& name : found.binding->other_outputs) {
      auto asked = found.reading;
      asked.output_name = name;
      const auto known = std::make_shared<std::shared_ptr<const OnnxDescription>>();
      question.readings.push_back({name, [=, file = entry.file](Draft& draft) {
                                     if (!*known)
                                       *known = std::make_shared<const OnnxDescription>(
                                           OnnxFile{file}.describe(asked));
                                     draft.models[model].description = *known;
                                     start(draft.models[model]);
                                   }});
    }
    return question;
  }

  void choose_output(std::size_t model) {
    auto& entry = draft_.models[model];
    auto all = questions(model);
    const auto outputs = *all.insert(all.begin(), output(model));
    if (outputs.readings.size() == 1) return;
    const auto names = to_vector(outputs.readings, &Reading::name);
    // A copy is tested on the same output as the first model, whatever its other ones do.
    const auto same =
        std::ranges::find(names, draft_.models.front().description->reading.output_name);
    if (model > 0 && same != names.end())
      return outputs.readings[same - names.begin()].apply(draft_);
    const bool is_evident = entry.description->output_choice == OutputChoice::kEvident;
    const auto answer = examiner_.answer(draft_, model, all).front();
    if (answer.supported && (answer.stands_out || is_evident)) {
      outputs.readings[answer.reading].apply(draft_);
      entry.reasons["output_name"] += "; " + answer.evidence;
    } else if (!is_evident) {
      throw InputError{
          "{} has several outputs, and neither their names nor the labels show which holds the "
          "scores; set output_name to one of {}, as in --set output_name={}",
          entry.file.string(), join(names, ", "), names.front()};
    }
  }

  void choose_label() {
    Question label{"label_column"};
    for (const auto& name : draft_.inputs.label_candidates) {
      const auto survey = std::make_shared<std::optional<Survey>>();
      label.readings.push_back({name, [=, this](Draft& draft) {
                                  auto hints = hints_;
                                  hints.split.put("label_column", Value{name});
                                  if (!*survey) *survey = survey_inputs(arguments_.subject, hints);
                                  draft.inputs = **survey;
                                }});
    }
    Answer answer;
    for (std::size_t model = 0; model < draft_.models.size() && !answer.supported; ++model) {
      auto all = questions(model);
      all.insert(all.begin(), {label, output(model)});
      answer = examiner_.answer(draft_, model, all).front();
    }
    if (!answer.supported || !answer.stands_out) {
      doubts_.push_back(fmt::format(
          "no column stands out as the labels{}; name it with --label, which sets label_column",
          answer.evidence.empty() ? "" : " (" + answer.evidence + ")"));
    }
    if (!answer.supported) return;
    label.readings[answer.reading].apply(draft_);
    draft_.inputs.guesses.emplace_back("label_column", answer.evidence);
  }

  // An earlier model that must be read in the same way.
  std::optional<std::size_t> leader_of(std::size_t model, const std::string& key) const {
    const auto& own = *draft_.models[model].description;
    for (std::size_t earlier = 0; earlier < model; ++earlier) {
      const auto& other = *draft_.models[earlier].description;
      if (have_one_input(own, other) &&
          (key != "layout" || own.reading.layout == other.reading.layout))
        return earlier;
    }
    return std::nullopt;
  }

  void choose_keys(std::size_t model) {
    auto& entry = draft_.models[model];
    const auto all = questions(model);
    std::vector<Question> open;
    for (const auto& question : all) {
      if (question.key == "unit" && copy_reference_scale(model)) continue;
      const auto leader = leader_of(model, question.key);
      const auto reading = chosen_[{model, question.key}] =
          leader ? chosen_[{*leader, question.key}] : 0;
      question.readings[reading].apply(draft_);
      if (leader) {
        entry.reasons[question.key] = "as for " + draft_.models[*leader].file.filename().string();
      } else if (question.readings.size() > 1) {
        open.push_back(question);
      } else if (question.key == "unit" && draft_.has_images()) {
        entry.reasons["unit"] = draft_.unit ? "as given" : "the model scales the pixels itself";
      }
    }
    if (open.empty()) return;
    for (std::size_t i = 0; const auto& answer : examiner_.answer(draft_, model, open)) {
      const auto& [key, readings] = open[i++];
      const auto& taken = readings[chosen_[{model, key}] = answer.reading];
      taken.apply(draft_);
      // The size of a given mean and deviation shows their unit.
      const bool is_given =
          key == "unit" && !arguments_.mean.empty() && !arguments_.deviation.empty();
      if (key == "unit" && draft_.has_images() && !is_given && !answer.stands_out)
        draft_.assumes_pixel_scale = true;
      if (answer.evidence.empty()) continue;
      entry.reasons[key] = answer.stands_out
                               ? answer.evidence
                               : fmt::format("{} is assumed, since no reading stands out: {}",
                                             taken.name, answer.evidence);
      if (is_given) continue;
      // Models are standardised in more ways than can be tried, and a near miss does well too.
      if (answer.stands_out && key == "unit" && answer.reading > 1) {
        entry.reasons[key] =
            fmt::format("{} is the best of those tried, but training may have used another: {}",
                        taken.name, answer.evidence);
      } else if (answer.stands_out) {
        continue;
      }
      doubts_.push_back(fmt::format("{}: {}. Check {}", entry.file.filename().string(),
                                    entry.reasons[key],
                                    key == "unit" ? "unit, mean and std" : key));
    }
  }

  // A gate's candidate gets the reference's scale, or one that scales its input twice would be
  // mended here, and pass. Only a file that takes grey levels as integers cannot take that scale.
  bool copy_reference_scale(std::size_t model) {
    auto& own = draft_.models[model];
    const auto& reference = draft_.models.front();
    if (!draft_.is_gate || model == 0 ||
        (own.description->own_scale() == 0 && reference.description->own_scale() != 0))
      return false;
    for (const auto* key : {"unit", "mean", "std"}) own.keys.put(key, *reference.keys.find(key));
    own.reasons["unit"] = "as for " + reference.file.filename().string();
    return true;
  }

  Draft& draft_;
  const Arguments& arguments_;
  const SurveyHints& hints_;
  Examiner examiner_;
  std::map<std::pair<std::size_t, std::string>, std::size_t> chosen_;  // by model and key
  std::vector<std::string> doubts_;
};

}  // namespace

std::vector<std::string> choose_readings(Draft& draft, const Arguments& arguments,
                                         const SurveyHints& hints) {
  return Chooser{draft, arguments, hints}.run();
}

}  // namespace dxrun
