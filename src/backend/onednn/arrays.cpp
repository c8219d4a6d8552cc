#include "backend/onednn/arrays.hpp"

#include <utility>

#include "backend/onednn/kernels.hpp"

namespace dxrun::onednn {

ArrayId Arrays::add(Array array) {
  arrays_.push_back(std::move(array));
  return count() - 1;
}

float* Arrays::make(ArrayId id) {
  auto& array = arrays_[id];
  array.values = pool.take(array.size);
  return array.values.get();
}

void Arrays::release(ArrayId id) {
  if (--arrays_[id].uses == 0) arrays_[id].values.reset();
}

void Arrays::sum_gradient(Array& array) {
  for (auto& parts = array.gradient; parts.size() > 1; parts.pop_back()) {
    float* sum = parts.front().get();
    kernels().binary(Function::kAdd, array.size, sum, parts.back().get(), sum);
  }
}

// Two summands stay apart, since an elementwise step adds them without a pass of its own.
void Arrays::add_gradient(ArrayId id, Buffer summand) {
  sum_gradient(arrays_[id]);
  arrays_[id].gradient.push_back(std::move(summand));
}

float* Arrays::new_gradient(ArrayId id) {
  add_gradient(id, pool.take(arrays_[id].size));
  return arrays_[id].gradient.back().get();
}

float* Arrays::gradient_to_add_to(ArrayId id) {
  auto& array = arrays_[id];
  if (array.gradient.empty()) array.gradient.push_back(pool.zeros(array.size));
  return array.gradient.back().get();
}

Buffer Arrays::take_gradient(ArrayId id, bool as_bf16) {
  auto& array = arrays_[id];
  if (array.bf16_gradient) return std::exchange(array.bf16_gradient, {});
  sum_gradient(array);
  auto whole = std::exchange(array.gradient, {}).at(0);
  if (as_bf16) kernels().to_bf16(array.size, whole.get(), whole.get());
  return whole;
}

}  // namespace dxrun::onednn
