#pragma once

#include "experiment/arm.hpp"

namespace dxrun {

// One published table, from configs/published/, for one domain.
class Published {
 public:
  Published() = default;
  // Reads the study's `published` option.
  Published(Options& study, const Domain& domain);

  std::string content() const;
  // How the arm departs from the published set-up.
  std::vector<std::string> departures(const Arm& arm) const;
  // The same, but for the data and the models.
  std::vector<std::string> departing_settings(const Arm& arm) const;
  // Whether the paper has this domain, and real models that are not its own take their place.
  bool has_like_models() const { return has_like_models_; }
  // The mode `sound` is in no paper.
  bool is_our_method(const Arm& arm) const {
    return !source_.empty() && arm.setting("generator.mode") == "sound";
  }
  // The settings by which the table picks this arm's value, such as its target.
  Row subject(const Arm& arm, const std::string& quantity) const;
  // Empty where the data and the models are the authors'.
  const std::string& domain_departure() const { return domain_departure_; }
  const std::string& source() const { return source_; }
  // Notes on the source, and on why arms are not comparable with it.
  std::vector<std::string> notes(std::span<const Arm> arms) const;

  // `keys` pick the value together with the arm's settings.
  std::optional<double> value(const Arm& arm, const std::string& quantity,
                              const Row& keys = {}) const;
  bool is_percentage(const Arm& arm, const std::string& quantity, const Row& keys) const;

 private:
  const Value* find(const Arm& arm, const std::string& quantity, const Row& keys) const;

  std::string source_;
  Value table_;
  std::string domain_departure_;
  bool has_like_models_ = false;
};

}  // namespace dxrun
