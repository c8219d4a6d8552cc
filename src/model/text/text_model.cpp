#include "model/text/text_model.hpp"

#include "base/ranges.hpp"
#include "input/texts.hpp"
#include "model/onnx/runner.hpp"
#include "model/python_model.hpp"
#include "model/text/token_graphs.hpp"

namespace dxrun {
namespace {

// The runner shares the ports, and so cuts the same long text at each length that is tried.
void find_max_tokens(const onnx::Binding& binding, TextPorts& ports) {
  onnx::Runner runner{binding};
  ports.max_tokens = most_tokens([&](std::int64_t tokens) {
    std::vector<float> text;
    while (std::ssize(text) < 2 * tokens) text.insert(text.end(), {'a', ' '});
    ports.max_tokens = tokens;
    runner.run(text);
  });
}

}  // namespace

void append_text_model(const onnx::Document& document, onnx::Binding& binding, OnnxReading& reading,
                       Graph& graph) {
  if (!reading.text) throw std::logic_error{"a model of text is read without its keys"};
  auto& asked = *reading.text;
  const auto ports =
      std::make_shared<TextPorts>(bind_text(document, document.outputs[binding.output], asked));
  binding.text = ports;
  try {
    if (document.python) throw onnx::Unsupported{document.python->reason};
    if (!ports->tokenizer) throw onnx::Unsupported{"takes the text itself"};
    TokenGraphs::append(document, *ports, reading, graph);
    asked.max_tokens = ports->max_tokens;
  } catch (const onnx::Unsupported&) {
    if (ports->tokenizer && ports->max_tokens == 0) find_max_tokens(binding, *ports);
    asked.max_tokens = ports->max_tokens;
    throw;
  }
}

const TextPorts* token_ports_of(const Model& model) {
  const auto* ports = model.binding ? model.binding->text.get() : nullptr;
  return ports != nullptr && ports->tokenizer ? ports : nullptr;
}

std::vector<std::size_t> gradient_starts(const Models& models, std::span<const float> text) {
  std::vector<std::size_t> starts{0};
  for (const auto& model : models) {
    starts.push_back(starts.back());
    if (const auto* graphs = model->graph.token_graphs())
      starts.back() += graphs->ports().length(graphs->ports().tokens_of(text)) * graphs->width();
  }
  return starts;
}

std::size_t gradient_size(const Models& models, std::span<const float> input) {
  const auto by_embeddings = gradient_starts(models, input).back();
  return by_embeddings > 0 ? by_embeddings : input.size();
}

std::vector<std::string> notes_on_cut_texts(const Models& models, const Dataset& texts,
                                            const std::string& of_what) {
  constexpr std::size_t kTextsAtOnce = 1024;
  std::vector<std::string> notes;
  for (const auto& model : models) {
    const auto* ports = token_ports_of(*model);
    if (ports == nullptr) continue;
    Dims lengths;
    while (lengths.size() < texts.size()) {
      std::vector<Encoded> some(std::min(kTextsAtOnce, texts.size() - lengths.size()));
      for (auto row = lengths.size(); auto& text : some) text = texts.encoded(row++);
      std::ranges::copy(ports->tokenizer->lengths(to_vector(some, stored_text)),
                        std::back_inserter(lengths));
    }
    if (const auto empty = std::ranges::find(lengths, 0); empty != lengths.end()) {
      throw InputError{"{}: its tokenizer makes no token of text {} of {}; leave that out",
                       model->name, empty - lengths.begin(), of_what};
    }
    const auto cut =
        std::ranges::count_if(lengths, [&](auto length) { return length > ports->max_tokens; });
    if (cut == 0) continue;
    notes.push_back(fmt::format(
        "{} of the {} texts of {} {} longer than the {} tokens that {} takes, and cut there; the "
        "longest has {}",
        cut, lengths.size(), of_what, cut == 1 ? "is" : "are", ports->max_tokens, model->name,
        std::ranges::max(lengths)));
  }
  return notes;
}

}  // namespace dxrun
