// functionalize: wrong sizes or dtype from set_ [half-precision, zero-size]
//
// Build it against LibTorch alone, where $TORCH holds include/ and lib/:
//   c++ -std=c++20 repro.cpp -I$TORCH/include -I$TORCH/include/torch/csrc/api/include
//       -L$TORCH/lib -Wl,-rpath,$TORCH/lib -ltorch_cpu -lc10
// The case itself is at the end.

#include <ATen/ATen.h>
#include <ATen/ScalarOps.h>
#include <torch/csrc/autograd/autograd.h>
#include <torch/csrc/autograd/variable.h>

#include <iostream>
#include <map>
#include <sstream>


#include <ATen/FunctionalTensorWrapper.h>
#include <ATen/core/Tensor.h>

#include <map>
#include <vector>

/// Runs `fn` under the Functionalize key, and writes the inputs' storages back. Each storage is
/// wrapped once, since separate wrappers would not see that inputs alias. The key cannot change an
/// input's metadata, so each input is replaced by a copy of what `fn` left of it.
template <typename Fn>
std::vector<at::Tensor> run_functionalized(const Fn& fn, std::vector<at::Tensor>& inputs) {
  namespace functional = at::functionalization::impl;
  const functional::FunctionalizationReapplyViewsGuard keep_views(true);

  std::map<const void*, std::pair<at::Tensor, at::Tensor>> storages;  // Flat, and that wrapped.
  std::map<const void*, at::Tensor> objects;
  std::vector<at::Tensor> arguments;
  for (const at::Tensor& input : inputs) {
    auto& [flat, wrapped] = storages[input.storage().unsafeGetStorageImpl()];
    if (!flat.defined()) {
      flat = input.new_empty({0}).set_(input.storage());
      wrapped = functional::to_functional_tensor(flat);
    }
    at::Tensor& object = objects[input.unsafeGetTensorImpl()];
    if (!object.defined())
      object = wrapped.as_strided(input.sizes(), input.strides(), input.storage_offset());
    arguments.push_back(object);
  }

  std::vector<at::Tensor> outputs;
  {
    const c10::impl::IncludeDispatchKeyGuard also_factories(c10::DispatchKey::Functionalize);
    outputs = fn(arguments);
  }

  const auto unwrapped = [](const at::Tensor& tensor) {
    if (!functional::isFunctionalTensor(tensor)) return tensor.clone();
    functional::sync(tensor);
    return functional::from_functional_tensor(tensor).clone();
  };
  for (at::Tensor& output : outputs) output = unwrapped(output);
  for (std::size_t i = 0; i < inputs.size(); ++i) inputs[i] = unwrapped(arguments[i]);
  for (auto& [key, storage] : storages) storage.first.copy_(unwrapped(storage.second));
  return outputs;
}

using Tensors = std::vector<at::Tensor>;
using Ints = std::vector<std::int64_t>;
using SymInts = std::vector<c10::SymInt>;

inline std::int64_t modulo(std::int64_t a, std::int64_t b) { return (a % b + b) % b; }
inline std::int64_t floor_divide(std::int64_t a, std::int64_t b) { return (a - modulo(a, b)) / b; }

/// A tensor that is no view, on the storage of `flat`.
inline at::Tensor laid_out(const at::Tensor& flat, at::ScalarType dtype, const Ints& sizes,
                           const Ints& strides, std::int64_t offset) {
  return flat.to(dtype).as_strided(sizes, strides, offset).detach();
}

/// Puts a version counter back when it goes out of scope.
class PreserveVersion {
 public:
  explicit PreserveVersion(const at::Tensor& tensor)
      : counter_(torch::autograd::impl::version_counter(tensor)), version_(tensor._version()) {}
  ~PreserveVersion() { counter_.set_version(version_); }  // NOLINT(bugprone-exception-escape)
  PreserveVersion(const PreserveVersion&) = delete;
  PreserveVersion& operator=(const PreserveVersion&) = delete;

 private:
  c10::VariableVersion counter_;
  std::int64_t version_;
};

inline std::string describe(const at::Tensor& tensor, const Ints& undefined) {
  std::ostringstream text;
  text << tensor.scalar_type() << tensor.sizes();
  const at::Tensor flat = tensor.detach().reshape({-1});
  for (std::int64_t i = 0; i < flat.numel(); ++i) {
    const c10::complex<double> value =
        flat[i].item().toComplexDouble() + c10::complex<double>(0, 0);  // So -0 is 0.
    if (std::find(undefined.begin(), undefined.end(), i) != undefined.end()) {
      text << " ?";
    } else if (tensor.is_complex()) {
      text << ' ' << value;
    } else {
      text << ' ' << (std::isnan(value.real()) ? NAN : value.real());
    }
  }
  return text.str();
}

/// The inputs, their whole storages and the outputs, by name.
template <typename Run>
std::map<std::string, at::Tensor> observe(Tensors inputs, const Run& run) {
  std::map<std::string, at::Tensor> seen;
  const Tensors on_entry = [&] {
    Tensors twins;
    for (const at::Tensor& input : inputs) twins.push_back(input.detach());
    return twins;
  }();
  const Tensors outputs = run(inputs);
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    seen["input " + std::to_string(i)] = inputs[i];
    seen["storage of input " + std::to_string(i)] = on_entry[i].new_empty({0}).set_(on_entry[i].storage());
  }
  for (std::size_t i = 0; i < outputs.size(); ++i) seen["output " + std::to_string(i)] = outputs[i];
  return seen;
}

/// Prints eager beside the Functionalize key, and returns the exit status.
inline int compare(Tensors (*fn)(Tensors), const std::vector<Tensors (*)()>& calls,
                   std::map<std::string, Ints> undefined, bool functionalize) {
  int status = 0;
  for (std::size_t call = 0; call < calls.size(); ++call) {
    const auto eager = observe(calls[call](), fn);
    std::map<std::string, at::Tensor> functional;
    try {
      if (functionalize)
        functional = observe(calls[call](), [&](Tensors& inputs) { return run_functionalized(fn, inputs); });
    } catch (const c10::Error& error) {
      std::cout << "call " << call + 1 << " raises under Functionalize: " << error.what_without_backtrace()
                << '\n';
      status = 1;
    }
    for (const auto& [part, tensor] : eager) {
      const std::string name = "call " + std::to_string(call + 1) + ", " + part;
      const std::string want = describe(tensor, undefined[name]);
      const std::string got = functional.empty() ? want : describe(functional[part], undefined[name]);
      status = want == got ? status : 1;
      std::cout << name << (want == got ? "" : "  DIFFERS") << "\n  eager:         " << want << '\n';
      if (!functional.empty()) std::cout << "  functionalize: " << got << '\n';
    }
  }
  return status;
}

Tensors fn(Tensors inputs) {
  at::Tensor v0 = inputs[0];
  at::Tensor v1 = inputs[1];
  // set_.source_Tensor(a, b)
  at::_ops::set__source_Tensor::call(v0, v1);
  return {};
}

Tensors call1() {
  // x0 = tensor(float64, [2])
  auto v0 = laid_out(at::arange(1, 3), at::kDouble, {2}, {1}, 0);
  // x1 = tensor(float16, [0])
  auto v1 = laid_out(at::arange(11, 11), at::kHalf, {0}, {1}, 0);
  return {v0, v1};
}

int main() { return compare(fn, {call1}, {}, true); }
