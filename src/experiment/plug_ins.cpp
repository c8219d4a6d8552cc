#include "experiment/plug_ins.hpp"

#include "base/ranges.hpp"
#include "experiment/study.hpp"
#include "search/fuzzing/mutator.hpp"

namespace dxrun {
namespace {

template <class Product, class... Context>
void describe(std::vector<PlugInHelp>& all, const Registry<Product, Context...>& registry,
              const Context&... context) {
  for (const auto& plug_in : registry.plug_ins) {
    Problems ignored;
    Options options{{}, "", ignored};
    options.resolve("name", plug_in.name);  // a preset finds its file by it
    [[maybe_unused]] const auto product = plug_in.make(options, context...);
    if constexpr (std::same_as<Product, Generator>) product->prepare(options, {FreeWalk{}});
    all.push_back({registry.kind, plug_in.name, plug_in.summary, options.help()});
  }
}

void check_keys(Options& section, const PlugInHelp& plug_in) {
  section.set_owner(plug_in.kind + " \"" + plug_in.name + "\"");
  for (const auto& option : plug_in.options) section.raw(option.key);
}

}  // namespace

std::vector<PlugInHelp> describe_plug_ins(const Studies& studies) {
  constexpr int kLargeSide = 224;  // so that no default is cut down to fit the image
  std::vector<PlugInHelp> all;
  describe(all, studies);
  describe(all, generators(), GeneratorContext{.models = 3});
  describe(all, mutators(), Mode::kSound);
  describe(all, constraints(), ConstraintContext{{{1, kLargeSide, kLargeSide}}});
  describe(all, criteria(), Layouts{});
  describe(all, oracles(), OracleContext{});
  describe(all, validities(), InputSpace{});
  return all;
}

void check_defaults(const Value& defaults, const Studies& studies, Problems& problems) {
  Options options{defaults, "domain.defaults", problems};
  std::vector<std::string> constraint_names;
  for (const auto& plug_in : describe_plug_ins(studies)) {
    if (plug_in.kind == constraints().kind) constraint_names.push_back(plug_in.name);
    if (plug_in.options.empty() || plug_in.kind == mutators().kind) continue;
    auto& section = options.table(plug_in.name);
    check_keys(section, plug_in);
    if (!contains(plug_in.options, "mode", &OptionHelp::key)) continue;
    for (const auto* mode : {"released", "paper", "sound"})
      check_keys(section.table(mode), plug_in);
  }
  options.choice("constraint", "none", constraint_names, "the usual constraint");
  options.finish();
}

}  // namespace dxrun
