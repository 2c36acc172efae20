#include "oracle/eager/proxy.h"

#include <ATen/core/dispatch/Dispatcher.h>
#include <ATen/ops/empty.h>
#include <fmt/format.h>
#include <torch/csrc/autograd/autograd_not_implemented_fallback.h>
#include <torch/csrc/jit/frontend/function_schema_parser.h>
#include <torch/library.h>

#include <algorithm>
#include <cstring>
#include <list>

#include "oracle/eager/invalid_code.h"
#include "oracle/eager/operators.h"
#include "support/text.h"

namespace stridefuzz::oracle {
namespace {

std::function<Json(const Json&)>& remote() {
  static std::function<Json(const Json&)> call;
  return call;
}

/// The tensors and storages of one call, by their numbers in the messages.
class Exchange {
 public:
  Json encode(const c10::IValue& value, Schema::Type type) {
    if (value.isList()) {
      Json items = Json::array();
      for (const c10::IValue& item : value.toListRef()) items.push_back(encode(item, type));
      return items;
    }
    if (value.isTensor())
      return value.toTensor().defined() ? Json{{"tensor", number_of(value.toTensor())}} : Json();
    if (value.isBool()) return value.toBool();
    if (value.isString()) return value.toStringRef();
    if (value.isDevice()) return {{"device", "cpu"}};
    if (value.isDouble()) return {{"float", fmt::to_string(value.toDouble())}};
    if (value.isComplexDouble()) {
      const c10::complex<double> number = value.toComplexDouble();
      return {{"complex", Json::array({fmt::to_string(number.real()), fmt::to_string(number.imag())})}};
    }
    if (!value.isInt()) return nullptr;
    if (type == Schema::Type::DType) return {{"dtype", format_as(dtype_of(value.toScalarType()))}};
    if (type == Schema::Type::Layout) return {{"layout", value.toInt()}};
    return type == Schema::Type::MemoryFormat ? Json{{"memory_format", value.toInt()}} : Json(value.toInt());
  }

  Json memory() const {
    Json json{{"is_fake", is_fake()}, {"storages", Json::array()}, {"tensors", Json::array()}};
    for (const c10::Storage& storage : storages_) {
      const std::string_view bytes(static_cast<const char*>(storage.data()),
                                   is_fake() ? 0 : storage.nbytes());
      json["storages"].push_back({{"size", storage.nbytes()}, {"hex", to_hex(bytes)}});
    }
    for (const at::Tensor& tensor : tensors_) {
      json["tensors"].push_back(
          {{"storage", std::ranges::find_if(storages_, same_storage(tensor)) - storages_.begin()},
           {"dtype", format_as(dtype_of(tensor.scalar_type()))},
           {"sizes", tensor.sizes().vec()},
           {"strides", tensor.strides().vec()},
           {"offset", tensor.storage_offset()}});
    }
    return json;
  }

  /// Makes the storages and tensors here what they have become there.
  void apply(const Json& outcome) {
    const at::TensorOptions options(is_fake() ? c10::kMeta : c10::kCPU);
    for (std::size_t i = 0; i < outcome.at("storages").size(); ++i) {
      const Json& memory = outcome["storages"][i];
      const std::int64_t size = memory.at("size");
      if (i == storages_.size()) storages_.push_back(at::empty({size}, options.dtype(at::kByte)).storage());
      if (std::cmp_less(storages_[i].nbytes(), size))
        at::empty({0}, options.dtype(at::kByte)).set_(storages_[i]).resize_({size});
      const std::string bytes = from_hex(memory.value("hex", ""));
      if (!bytes.empty()) std::memcpy(storages_[i].mutable_data(), bytes.data(), bytes.size());
    }
    for (std::size_t i = 0; i < outcome.at("tensors").size(); ++i) {
      const Json& layout = outcome["tensors"][i];
      const std::optional<DType> dtype = dtype_named(layout.value("dtype", ""));
      TORCH_CHECK(dtype, "it gives a tensor of dtype ", layout.value("dtype", ""),
                  ", which a case cannot name");
      if (i == tensors_.size()) tensors_.push_back(at::empty({0}, options.dtype(scalar_type_of(*dtype))));
      c10::TensorImpl& tensor = *tensors_[i].unsafeGetTensorImpl();
      const c10::Storage& storage = storages_.at(layout.at("storage"));
      const Ints sizes = layout.at("sizes");
      const Ints strides = layout.at("strides");
      const std::int64_t offset = layout.at("offset");
      if (!tensor.storage().is_alias_of(storage)) tensor.set_storage_keep_dtype(storage);
      if (tensor.sizes() != c10::IntArrayRef(sizes) || tensor.strides() != c10::IntArrayRef(strides) ||
          tensor.storage_offset() != offset)
        tensor.set_sizes_and_strides(sizes, strides, offset);
      for (int bump = 0; bump < layout.at("bumps"); ++bump) tensor.bump_version();
    }
  }

  c10::IValue decode(const Json& json, const c10::TypePtr& type) const {
    if (json.is_null()) return {};
    if (type->kind() == c10::TypeKind::OptionalType) return decode(json, type->containedType(0));
    if (json.is_array()) {
      c10::impl::GenericList items(type->containedType(0));
      for (const Json& item : json) items.push_back(decode(item, type->containedType(0)));
      return items;
    }
    if (json.is_boolean()) return json.get<bool>();
    if (json.is_string()) return json.get<std::string>();
    if (json.is_number()) return json.get<std::int64_t>();
    if (json.contains("float")) return std::strtod(json.value("float", "").c_str(), nullptr);
    return tensors_.at(json.at("tensor"));
  }

 private:
  static std::function<bool(const c10::Storage&)> same_storage(const at::Tensor& tensor) {
    return [&](const c10::Storage& storage) { return storage.is_alias_of(tensor.storage()); };
  }

  bool is_fake() const { return std::ranges::any_of(tensors_, &at::Tensor::is_meta); }

  std::size_t number_of(const at::Tensor& tensor) {
    const auto found =
        std::ranges::find_if(tensors_, [&](const at::Tensor& known) { return known.is_same(tensor); });
    if (found != tensors_.end()) return found - tensors_.begin();
    if (std::ranges::none_of(storages_, same_storage(tensor))) storages_.push_back(tensor.storage());
    tensors_.push_back(tensor);
    return tensors_.size() - 1;
  }

  std::vector<at::Tensor> tensors_;
  std::vector<c10::Storage> storages_;
};

void call_in_python(const c10::OperatorHandle& handle, Stack* stack) {
  // What it does to copy memory is no part of the program.
  const c10::impl::ForceDispatchKeyGuard plain(c10::default_included_set,
                                               c10::default_excluded_set | c10::autograd_dispatch_keyset);
  const std::string name = c10::toString(handle.operator_name());
  const std::vector<Schema::Slot>& slots = find_schema(name)->arguments;
  const Stack arguments = torch::jit::pop(*stack, slots.size());
  Exchange exchange;
  Json encoded = Json::array();
  for (std::size_t i = 0; i < slots.size(); ++i)
    encoded.push_back(exchange.encode(arguments[i], slots[i].type));
  Json request = exchange.memory();
  request.update({{"do", "call_operator"}, {"op", name}, {"arguments", encoded}});
  const Json outcome = remote()(request);
  if (const std::string fault = outcome.value("kernel_fault", ""); !fault.empty())
    throw KernelFault(fault, outcome.at("raised"));
  TORCH_CHECK(!outcome.contains("raised"), outcome.value("raised", ""));
  exchange.apply(outcome);
  for (std::size_t i = 0; i < handle.schema().returns().size(); ++i)
    stack->push_back(exchange.decode(outcome.at("results").at(i), handle.schema().returns()[i].type()));
}

}  // namespace

void register_proxy(const std::string& schema, bool has_fake, std::function<Json(const Json&)> call) {
  static auto& libraries = *new std::list<torch::Library>;  // A registration ends with its library.
  remote() = std::move(call);
  c10::FunctionSchema parsed = torch::jit::parseSchema(schema);
  const std::string name = c10::toString(parsed.operator_name());
  if (c10::Dispatcher::singleton().findSchema(parsed.operator_name())) return;
  torch::Library& library = libraries.emplace_back(torch::Library::FRAGMENT, name.substr(0, name.find("::")),
                                                   std::nullopt, __FILE__, __LINE__);
  parsed.setAliasAnalysis(c10::AliasAnalysisKind::FROM_SCHEMA);
  library.def(std::move(parsed));
  const auto implement = [&](c10::DispatchKey key, torch::CppFunction kernel) {
    library.impl(name.c_str(), torch::dispatch(key, std::move(kernel)));
  };
  implement(c10::DispatchKey::CompositeExplicitAutograd,
            torch::CppFunction::makeFromBoxedFunction<&call_in_python>());
  if (has_fake)
    implement(c10::DispatchKey::Meta, torch::CppFunction::makeFromBoxedFunction<&call_in_python>());
  implement(c10::DispatchKey::Autograd, torch::autograd::autogradNotImplementedFallback());
}

}  // namespace stridefuzz::oracle
