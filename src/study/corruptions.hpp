#pragma once

#include "search/fuzzing/mutator.hpp"

namespace dxrun {

// One mutator at one of its values.
struct Corruption {
  std::string name;
  Mutator::Apply apply;  // null for none
  double severity = 0;
};

// A study's option that lists mutators. A study reads it before it knows the kind of input, so the
// default has some for images and some for texts.
class CorruptionList {
 public:
  // `usual` is the default, as a TOML array.
  CorruptionList(Options& study, std::string key, const std::string& usual);

  // For Study::prepare. It rejects those of the user's that the inputs cannot take.
  void require_fit(const InputSpace& space, Options& study) const;
  std::span<const Corruption> of(InputKind kind) const;

 private:
  using ByKind = std::map<InputKind, std::vector<Corruption>>;
  static ByKind read(Options& options, const std::string& key, const std::string& usual);

  std::string key_;
  ByKind given_;
  ByKind usual_;
};

}  // namespace dxrun
