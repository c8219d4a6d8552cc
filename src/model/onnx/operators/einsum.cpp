// Einstein's summation, as transposes and matrix products from left to right.
#include <algorithm>
#include <cctype>

#include "base/ranges.hpp"
#include "model/onnx/call.hpp"

namespace dxrun::onnx {
namespace {

// The axes under an ellipsis get the last of these, so that they line up at their ends.
constexpr std::string_view kUnnamed = "01234567";
static_assert(kUnnamed.size() == kMostAxes);

struct Labelled {
  Tensor tensor;
  std::string labels;  // one for each axis

  Dims axes(const std::string& of) const {
    return to_vector(of, [&](char label) { return static_cast<std::int64_t>(labels.find(label)); });
  }
  Dims extents(const std::string& of) const { return permuted(tensor.dims, axes(of)); }
};

std::string among(std::string labels, std::string_view others) {
  std::erase_if(labels, [&](char label) { return !contains(others, label); });
  return labels;
}

std::string except(std::string labels, std::string_view others) {
  std::erase_if(labels, [&](char label) { return contains(others, label); });
  return labels;
}

std::string read_labels(std::string term, std::int64_t unnamed) {
  const auto ellipsis = term.find("...");
  if (ellipsis != std::string::npos) term.erase(ellipsis, 3);
  if (!std::ranges::all_of(term, [](unsigned char c) { return std::isalpha(c) != 0; }))
    throw InputError{"its equation may hold only letters and ellipses"};
  if (ellipsis != std::string::npos && unnamed > 0)
    term.insert(ellipsis, kUnnamed.substr(kUnnamed.size() - unnamed));
  if (std::set(term.begin(), term.end()).size() != term.size())
    throw Unsupported{"diagonals are not supported"};
  return term;
}

// Sums over the axes that are not in `order`, and puts the others in that order.
Labelled arranged(Builder& build, Labelled x, const std::string& order) {
  const auto kept = among(x.labels, order);
  const auto sums = build.reduce(x.tensor, Function::kAdd, x.axes(except(x.labels, order)));
  x = {build.reshape(sums, x.extents(kept)), kept};
  return {kept == order ? x.tensor : build.transpose(x.tensor, x.axes(order)), order};
}

// The product, summed over the axes that are not needed afterwards.
Labelled contracted(Builder& build, const Labelled& a, const Labelled& b,
                    const std::string& needed) {
  const auto common = among(a.labels, b.labels);
  const auto stack = among(common, needed);
  const auto inner = except(common, needed);
  const auto rows = among(except(a.labels, common), needed);
  const auto columns = among(except(b.labels, common), needed);
  if (a.extents(inner) != b.extents(inner))
    throw Unsupported{"summing over axes of unequal extents is not supported"};
  const auto matrices = [&](const Labelled& x, const std::string& down, const std::string& across) {
    auto dims = x.extents(stack);
    dims.insert(dims.end(), {elements_of(x.extents(down)), elements_of(x.extents(across))});
    return build.reshape(arranged(build, x, stack + down + across).tensor, dims);
  };
  const auto left = matrices(a, rows, inner);
  const auto product = multiply(build, left, matrices(b, inner, columns));
  Dims dims{product.dims.begin(), product.dims.end() - 2};
  for (const auto& part : {a.extents(rows), b.extents(columns)})
    dims.insert(dims.end(), part.begin(), part.end());
  return {build.reshape(product, dims), stack + rows + columns};
}

}  // namespace

Tensor einsum(Call& call) {
  const auto equation = except(call.text("equation", ""), " ");
  const auto arrow = equation.find("->");
  auto terms = equation.substr(0, arrow) + ',';
  std::vector<Labelled> operands;
  std::string all;
  for (const auto& x : call.inputs()) {
    const auto term = terms.substr(0, terms.find(','));
    operands.push_back({x, read_labels(term, x.rank() - (std::ssize(term) - 3))});
    if (terms.empty() || std::ssize(operands.back().labels) != x.rank())
      throw InputError{"its equation does not fit an input of shape " + text_of(x.dims)};
    terms.erase(0, term.size() + 1);
    all += operands.back().labels;
  }
  // Without an arrow, the result has the unnamed axes, and then the letters that occur once.
  auto result = among(std::string{kUnnamed}, all);
  if (arrow != std::string::npos) {
    result = read_labels(equation.substr(arrow + 2), std::ssize(result));
  } else {
    for (const char label : std::set(all.begin(), all.end())) {
      if (!contains(result, label) && std::ranges::count(all, label) == 1) result += label;
    }
  }
  if (!terms.empty() || !except(result, all).empty())
    throw InputError{"its equation does not fit its inputs"};
  auto product = operands.front();
  all.erase(0, product.labels.size());
  for (const auto& next : std::span{operands}.subspan(1)) {
    all.erase(0, next.labels.size());
    product = contracted(call.build, product, next, result + all);
  }
  return arranged(call.build, product, result).tensor;
}

}  // namespace dxrun::onnx
