#include "search/text/edit_gains.hpp"

#include <numeric>

#include "model/text/text_model.hpp"
#include "model/text/token_graphs.hpp"

namespace dxrun {
namespace {

// The gradient at the tokens of some words.
struct WordSlope {
  std::vector<float> sum;
  double along_own = 0;  // the sum of each token's gradient times its embedding
};

double inner(std::span<const float> a, std::span<const float> b) {
  return std::inner_product(a.begin(), a.end(), b.begin(), 0.0);
}

WordSlope slope_between(const Graph& model, const Tokens& tokens, std::span<const float> gradient,
                        std::int64_t begin, std::int64_t end) {
  const std::size_t width = model.token_graphs()->width();
  WordSlope slope{std::vector<float>(width)};
  for (std::size_t token = 0; token < tokens.ids.size(); ++token) {
    // A token may start with the space before its word.
    if (tokens.ends[token] <= begin || tokens.ends[token] > end) continue;
    const auto own = gradient.subspan(token * width, width);
    std::ranges::transform(slope.sum, own, slope.sum.begin(), std::plus{});
    slope.along_own += inner(own, embedding_of(model, tokens.ids[token]));
  }
  return slope;
}

}  // namespace

EditGains::EditGains(const Search& search, const SeedEdits& edits)
    : models_{search.reader().models}, edits_{edits}, is_visible_(edits.all().size()) {
  // Many tokenizers know a word by the space before it.
  std::map<std::string, std::size_t> places;
  const auto place_of = [&](const Edit& edit, std::string_view words) {
    const std::string space = edit.place > 0 && !words.empty() ? " " : "";
    return places.try_emplace(space + std::string{words}, places.size()).first->second;
  };
  const auto pairs = to_vector(edits.all(), [&](const Edit& edit) {
    return std::pair{place_of(edit, edits.original(edit)), place_of(edit, edit.rewording.text)};
  });
  std::vector<std::string_view> parts(places.size());
  for (const auto& [part, place] : places) parts[place] = part;
  for (const auto& model : models_) {
    const auto* ports = token_ports_of(*model);
    const auto pieces = ports != nullptr ? ports->tokenizer->pieces(parts) : std::vector<Dims>{};
    auto& own = ids_.emplace_back();
    for (std::size_t i = 0; i < pairs.size(); ++i) {
      const auto [before, after] = pairs[i];
      if (ports == nullptr || pieces[before] != pieces[after]) is_visible_[i] = true;
      if (model->graph.token_graphs() != nullptr) own.push_back(pieces[after]);
    }
  }
}

std::vector<double> EditGains::of(const EditChoice& choice, std::span<const float> text,
                                  std::span<const float> gradient) const {
  std::vector<double> gains(edits_.all().size());
  const auto firsts = gradient_starts(models_, text);
  const auto starts = edits_.starts(choice);
  for (std::size_t model = 0; model < models_.size(); ++model) {
    const auto& graph = models_[model]->graph;
    if (graph.token_graphs() == nullptr) continue;
    const auto tokens = graph.token_graphs()->ports().tokens_of(text);
    std::map<std::pair<std::size_t, std::size_t>, WordSlope> slopes;
    for (std::size_t i = 0; i < gains.size(); ++i) {
      const std::pair range{starts[edits_[i].place], starts[edits_[i].end()]};
      if (!slopes.contains(range)) {
        slopes[range] = slope_between(graph, tokens, gradient.subspan(firsts[model]),
                                      static_cast<std::int64_t>(range.first),
                                      static_cast<std::int64_t>(range.second));
      }
      const auto& [sum, along_own] = slopes[range];
      double along_new = 0;
      for (const auto id : ids_[model][i]) along_new += inner(sum, embedding_of(graph, id));
      // Each old token gives way to the mean of the new ones.
      const double gain =
          ratio(along_new, std::max<std::size_t>(1, ids_[model][i].size())) - along_own;
      gains[i] += std::isfinite(gain) ? gain : 0;
    }
  }
  return gains;
}

Walk start_edit_walk(const Search& search) {
  const auto edits = std::make_shared<const SeedEdits>(search);
  const auto gains = std::make_shared<const EditGains>(search, *edits);
  // Branches of a search share it, so that they do not repeat each other.
  const auto made = std::make_shared<std::vector<bool>>(edits->all().size());
  return [=, choice = EditChoice{}](std::span<float> x, std::span<const float> gradient,
                                    float /*stride*/) mutable {
    const auto gain = gains->of(choice, x, gradient);
    auto open = indices_below(gain.size());
    std::erase_if(open, [&](std::size_t i) { return (*made)[i] || !gains->is_visible(i); });
    if (open.empty()) return;
    const auto best = std::ranges::max(open, {}, [&](std::size_t i) { return gain[i]; });
    (*made)[best] = true;
    if (auto next = edits->with(choice, best); edits->write(edits->text(next), x))
      choice = std::move(next);
  };
}

}  // namespace dxrun
