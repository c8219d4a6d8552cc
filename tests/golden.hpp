#pragma once

#include <catch2/catch_test_macros.hpp>
#include <highfive/highfive.hpp>

#include "backend/lanes/lanes.hpp"
#include "experiment/experiment.hpp"
#include "study/registry.hpp"
#include "support.hpp"

namespace dxrun::test {

// Values that other people's code computed on the authors' LeNets, with those models and MNIST.
class Golden {
 public:
  explicit Golden(bool with_training = false) : file_{find(), HighFive::File::ReadOnly} {
    Problems problems;
    const auto domain = load_domain("mnist", {}, studies(), problems);
    digits = domain->splits.load("test", problems);
    if (with_training) training = domain->splits.load("train", problems);
    problems.throw_if_any();
    REQUIRE(domain->stand_ins.note.empty());
    models = domain->models;
  }

  std::unique_ptr<Evaluator> evaluator(const std::string& engine) const {
    return engine == "torch" ? torch_backend().make_evaluator(models)
                             : lanes::make_evaluator(models, engine);
  }

  template <class Element = float>
  std::vector<Element> row(const std::string& name, std::size_t index) const {
    const auto dataset = file_.getDataSet(name);
    std::vector<Element> all(dataset.getElementCount());
    dataset.read_raw(all.data());
    const auto size = all.size() / dataset.getDimensions()[0];
    const auto part = std::span{all}.subspan(index * size, size);
    return {part.begin(), part.end()};
  }
  int integer(const std::string& name, std::size_t index) const { return row<int>(name, index)[0]; }

  Models models;
  std::shared_ptr<const Dataset> digits;
  std::shared_ptr<const Dataset> training;

  // Skips the test where the data or the golden values are missing.
  static fs::path find() {
    const auto folder = environment_variable("DXRUN_GOLDEN");
    if (!folder || !environment_variable("DXRUN_DATA")) {
      if (environment_variable("DXRUN_FORBID_SKIPS")) FAIL("needs DXRUN_DATA and DXRUN_GOLDEN");
      SKIP("needs DXRUN_DATA and DXRUN_GOLDEN");
    }
    return fs::path{folder.value_or("")} / "mnist.h5";
  }

 private:
  HighFive::File file_;
};

}  // namespace dxrun::test
