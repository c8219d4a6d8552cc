#include "backend/onednn/library.hpp"

#include <fmt/format.h>
#include <omp.h>
#include <oneapi/dnnl/dnnl.hpp>
#include <oneapi/dnnl/dnnl_debug.h>
#include <unistd.h>

#include "base/machine.hpp"

namespace dxrun::onednn {
namespace {

using Description = dnnl::memory::desc;
using Format = dnnl::memory::format_tag;
using Number = dnnl::memory::data_type;

const dnnl::engine& cpu() {
  static const dnnl::engine kEngine{dnnl::engine::kind::cpu, 0};
  return kEngine;
}

Number number_type(bool bf16) { return bf16 ? Number::bf16 : Number::f32; }

// The mode is always stated, since ONEDNN_DEFAULT_FPMATH_MODE would otherwise round verdicts.
dnnl::primitive_attr attributes(bool may_round = false) {
  dnnl::primitive_attr made;
  made.set_scratchpad_mode(dnnl::scratchpad_mode::user);
  made.set_fpmath_mode(may_round ? dnnl::fpmath_mode::bf16 : dnnl::fpmath_mode::strict);
  return made;
}

// A primitive with its arguments.
class BoundPrimitive {
 public:
  BoundPrimitive(Pool& pool, const dnnl::primitive_desc& description)
      : pool_{&pool}, description_{description}, primitive_{description} {}

  Description description_of(int argument) const {
    return description_.query_md(dnnl::query::exec_arg_md, argument);
  }

  void bind(int argument, const void* data) {
    auto& memory = arguments_[argument];
    if (!memory) memory = {description_of(argument), cpu(), DNNL_MEMORY_NONE};
    memory.set_data_handle(const_cast<void*>(data));
  }

  void pack_weights(const float* weights, const Description& layout) {
    const auto wanted = description_of(DNNL_ARG_WEIGHTS);
    bind(DNNL_ARG_WEIGHTS, pool_->weights(wanted.get_size() / sizeof(float), [&](float* to) {
      dnnl::memory given{layout, cpu(), const_cast<float*>(weights)};
      dnnl::memory packed{wanted, cpu(), to};
      dnnl::reorder{given, packed}.execute(stream_, given, packed);
    }));
  }

  // A CPU's stream has finished its work when execute() returns.
  void run() {
    const auto scratch = pool_->take(scratch_bytes_ / sizeof(float));
    if (scratch_bytes_ > 0) bind(DNNL_ARG_SCRATCHPAD, scratch.get());
    primitive_.execute(stream_, arguments_);
  }

 private:
  Pool* pool_;
  dnnl::primitive_desc description_;
  dnnl::primitive primitive_;
  std::size_t scratch_bytes_ = description_.scratchpad_desc().get_size();
  dnnl::stream stream_{cpu()};
  std::unordered_map<int, dnnl::memory> arguments_;
};

LinearMap as_map(BoundPrimitive primitive, int from = DNNL_ARG_SRC, int to = DNNL_ARG_DST) {
  return [=](const void* x, float* y) mutable {
    primitive.bind(from, x);
    primitive.bind(to, y);
    primitive.run();
  };
}

Description describe(Matrix matrix, Number type = Number::f32) {
  return {{matrix.rows, matrix.columns}, type, {matrix.row_stride, matrix.column_stride}};
}

// A convolution in oneDNN's terms, in which a dilation counts the gaps.
struct ConvolutionShape {
  ConvolutionShape(const Node& conv, Dims input_dims)
      : input{std::move(input_dims)}, output{conv.dims} {
    const auto& [window, groups] = conv.as<Convolution>();
    filters = {output[1] / groups, input[1] / groups};
    if (groups > 1) filters.insert(filters.begin(), groups);
    for (const auto& axis : {window.rows, window.columns}) {
      filters.push_back(axis.size);
      strides.push_back(axis.stride);
      gaps.push_back(axis.dilation - 1);
      before.push_back(axis.pad_before);
      after.push_back(axis.pad_after);
    }
  }

  Description given_weights() const {
    return {filters, Number::f32, filters.size() == 4 ? Format::oihw : Format::goihw};
  }

  dnnl::convolution_forward::primitive_desc forward() const {
    return {cpu(),
            dnnl::prop_kind::forward_inference,
            dnnl::algorithm::convolution_direct,
            {input, Number::f32, Format::nhwc},
            {filters, Number::f32, Format::any},
            {{output[1]}, Number::f32, Format::x},
            {output, Number::f32, Format::nhwc},
            strides,
            gaps,
            before,
            after,
            attributes()};
  }

  dnnl::convolution_backward_data::primitive_desc backward(Number type) const {
    return {cpu(),
            dnnl::algorithm::convolution_direct,
            {input, Number::f32, Format::nhwc},
            {filters, type, Format::any},
            {output, type, Format::nhwc},
            strides,
            gaps,
            before,
            after,
            forward(),
            attributes()};
  }

  Dims input;
  Dims output;
  Dims filters;
  Dims strides;
  Dims gaps;
  Dims before;
  Dims after;
};

}  // namespace

// The code of an instruction set has the bits of all those that it includes.
const Processor& processor() {
  static const auto kFound = [] {
    const auto has = [](unsigned wanted) {
      return (dnnl_get_effective_cpu_isa() & wanted) == wanted;
    };
    return Processor{has(dnnl_cpu_isa_avx512_core), has(dnnl_cpu_isa_avx512_core_bf16),
                     has(dnnl_cpu_isa_avx512_core_amx)};
  }();
  return kFound;
}

std::string instruction_set() {
  const std::string name = dnnl_cpu_isa2str(dnnl_get_effective_cpu_isa());
  return name.starts_with("cpu_isa_") ? name.substr(std::size("cpu_isa_") - 1) : name;
}

// oneDNN cuts its sums into blocks by the sizes of the caches.
std::string identity() {
  const auto* version = dnnl::version();
  return fmt::format(
      "onednn {}.{}.{} on {} with caches of {} and {} KiB, {}{}, gradients in {}", version->major,
      version->minor, version->patch, cpu_name(), sysconf(_SC_LEVEL2_CACHE_SIZE) / 1024,
      sysconf(_SC_LEVEL3_CACHE_SIZE) / 1024, instruction_set(),
      dnnl::get_cpu_isa_hints() == dnnl::cpu_isa_hints::prefer_ymm ? " in 256 bits" : "",
      processor().has_bf16 ? "bf16" : "fp32");
}

static_assert(
    DNNL_CPU_RUNTIME == DNNL_RUNTIME_OMP || DNNL_CPU_RUNTIME == DNNL_RUNTIME_SEQ,
    "oneDNN must be built for OpenMP or for one thread, or its ranks would each take all cores");
void use_one_thread() { omp_set_num_threads(1); }

LinearMap pack_product(Pool& pool, std::int64_t rows, const float* weights, Matrix layout,
                       const float* bias, bool bf16) {
  const auto type = number_type(bf16);
  BoundPrimitive product{pool, dnnl::matmul::primitive_desc{
                                   cpu(),
                                   describe({rows, layout.rows}, type),
                                   {{layout.rows, layout.columns}, type, Format::any},
                                   bias != nullptr ? describe({1, layout.columns}) : Description{},
                                   describe({rows, layout.columns}),
                                   attributes()}};
  product.pack_weights(weights, describe(layout));
  if (bias != nullptr) product.bind(DNNL_ARG_BIAS, bias);
  return as_map(std::move(product));
}

LinearMap pack_convolution(Pool& pool, const Node& conv, const Dims& input) {
  const ConvolutionShape shape{conv, input};
  BoundPrimitive primitive{pool, shape.forward()};
  primitive.pack_weights(conv.weights.data(), shape.given_weights());
  primitive.bind(DNNL_ARG_BIAS, conv.bias.data());
  return as_map(std::move(primitive));
}

LinearMap pack_convolution_backward(Pool& pool, const Node& conv, const Dims& input, bool bf16) {
  const ConvolutionShape shape{conv, input};
  BoundPrimitive primitive{pool, shape.backward(number_type(bf16))};
  primitive.pack_weights(conv.weights.data(), shape.given_weights());
  return as_map(std::move(primitive), DNNL_ARG_DIFF_DST, DNNL_ARG_DIFF_SRC);
}

Product make_product(Pool& pool, Matrix a, Matrix b, Matrix c, bool may_round) {
  if (c.column_stride != 1) {  // oneDNN is fast only for row-major results
    return [turned = make_product(pool, b.transposed(), a.transposed(), c.transposed(), may_round)](
               const float* left, const float* right, float* y) { turned(right, left, y); };
  }
  BoundPrimitive product{pool, dnnl::matmul::primitive_desc{cpu(), describe(a), describe(b),
                                                            describe(c), attributes(may_round)}};
  return [=](const float* left, const float* right, float* y) mutable {
    product.bind(DNNL_ARG_SRC, left);
    product.bind(DNNL_ARG_WEIGHTS, right);
    product.bind(DNNL_ARG_DST, y);
    product.run();
  };
}

}  // namespace dxrun::onednn
