#include "study/criteria/leads.hpp"

#include <cmath>

#include <fmt/format.h>

#include "base/text.hpp"
#include "study/criteria/controls.hpp"

namespace dxrun {

void Leads::require_among(const std::string& tested, const std::vector<std::string>& names,
                          Options& study) {
  if (!contains(names, tested))
    study.reject("tested", "is not among those that the study compares; " + suggest(tested, names));
}

void Leads::add(const Row& label, std::span<const Contender> all) {
  const auto own = std::ranges::find(all, tested_, &Contender::name);
  if (own == all.end() || std::isnan(mean(own->values))) return;
  std::vector<const Contender*> rivals;
  for (const auto& one : all) {
    if (&one != &*own && !std::isnan(mean(one.values))) rivals.push_back(&one);
  }
  if (rivals.empty()) return;
  std::vector<std::string> better;
  std::size_t worse = 0;
  for (const auto* rival : rivals) {
    const auto lead = differences(own->values, rival->values);
    const auto bounds = interval_(lead, 1);
    const bool is_behind = bounds.high < 0;
    const double least = interval_(lead, rivals.size()).low;
    const bool is_ahead = least > 0;
    if (is_behind) better.push_back(rival->name);
    worse += is_ahead ? 1 : 0;
    was_ahead_[rival->name] |= is_ahead;
    leads_.add(label + Row{{"rival", rival->name}} + with_interval("lead", mean(lead), bounds) +
               Row{{"least_lead", least},
                   {"shown", is_behind ? "behind" : (is_ahead ? "ahead" : "neither")}});
  }
  times_behind_ += better.empty() ? 0 : 1;
  const auto* best =
      std::ranges::max(rivals, {}, [](const auto* one) { return mean(one->values); });
  const auto lead = differences(own->values, best->values);
  standing_.add(label + Row{{"value", mean(own->values)}, {"best_rival", best->name}} +
                with_interval("lead", mean(lead), interval_(lead, 1)) +
                Row{{"ahead_of", fmt::format("{} of {}", worse, rivals.size())},
                    {"behind", join(better, ", ")}});
}

void Leads::report(std::vector<Table>& tables, std::vector<std::string>& sentences) const {
  if (standing_.rows() == 0) return;
  const std::vector<std::string> notes{
      "It is behind a rival where the 95% interval of its lead lies below 0. It is ahead only "
      "where least_lead, in the table leads, is above 0. That is the interval's lower end after "
      "Bonferroni's correction for the rivals."};
  tables.push_back({"standing",
                    tested_ + " against the best of the others",
                    notes,
                    standing_.columns,
                    {{"keys", columns_up_to(standing_, "against")}}});
  tables.push_back({"leads",
                    tested_ + " against each of the others",
                    notes,
                    leads_.columns,
                    {{"keys", columns_up_to(leads_, "rival")}, {"detail", 1}}});
  std::vector<std::string> unbeaten;
  for (const auto& [rival, was_ahead] : was_ahead_) {
    if (!was_ahead) unbeaten.push_back(rival);
  }
  // The user's question is about the tested criterion, so its answer comes first.
  sentences.insert(sentences.begin(),
                   fmt::format("Another is shown to beat {} in {} of {} comparisons. {} is {}.",
                               tested_, times_behind_, standing_.rows(), tested_,
                               unbeaten.empty() ? "shown to beat each of them somewhere"
                                                : "never shown to beat " + listed(unbeaten)));
}

}  // namespace dxrun
