#include "engine/runtime/function.h"

#include <algorithm>

#include "engine/runtime/epilogue.h"
#include "support/errors.h"

namespace stridefuzz::engine {
namespace {

bool makes_leaves(const Block& fn) {
  return std::ranges::count(fn.statements, "requires_grad_", &Statement::op) > 0;
}

}  // namespace

ProbeRunner CompiledFunction::probe_runner(const CallInputs& inputs) const {
  return [this, &inputs](const Probe& probe, const Valuation& values) {
    std::vector<c10::Storage> storages = inputs.storages;
    storages.resize(probe.storages);
    const Executor executor(backend_, inputs.device);
    executor.run(probe.executable, values, storages);
    std::int64_t number = 0;
    executor.copy(&number, storages[probe.result].data(), sizeof number);
    return number;
  };
}

std::shared_ptr<const Compilation> CompiledFunction::find(const CallInputs& inputs, Ints& facts) const {
  facts = inputs.signature.facts();
  for (auto [entry, end] = by_structure_.equal_range(inputs.signature.structure()); entry != end; ++entry) {
    if (entry->second->admits(facts, probe_runner(inputs))) return entry->second;
  }
  return nullptr;
}

std::shared_ptr<const Compilation> CompiledFunction::lookup(const CallInputs& inputs, Ints& facts) {
  if (std::shared_ptr<const Compilation> earlier = find(inputs, facts)) return earlier;
  const ProbeRunner run = probe_runner(inputs);
  compilations_.push_back(compile(fn_, inputs.signature, dynamic_, options_, run));
  if (!compilations_.back()->admits(facts, run))
    throw Error("the guards reject the very call that they were made for");
  return by_structure_.emplace(inputs.signature.structure(), compilations_.back())->second;
}

bool CompiledFunction::is_compiled_for(const std::vector<at::Tensor>& arguments) const {
  Ints facts;
  return find(describe_inputs(arguments, makes_leaves(fn_)), facts) != nullptr;
}

void CompiledFunction::compile_for(const std::vector<at::Tensor>& arguments) {
  Ints facts;
  lookup(describe_inputs(arguments, makes_leaves(fn_)), facts);
}

std::vector<at::Tensor> CompiledFunction::operator()(const std::vector<at::Tensor>& arguments) {
  CallInputs inputs = describe_inputs(arguments, makes_leaves(fn_));
  CallContext call{Executor(backend_, inputs.device)};
  Ints facts;
  call.compilation = lookup(inputs, facts);
  const Compilation& compiled = *call.compilation;
  const Valuation values(compiled.shapes, facts);
  if (!compiled.backwards.empty()) call.late = std::make_shared<Valuation>(values);

  std::vector<c10::Storage> storages = std::move(inputs.storages);
  storages.resize(compiled.storages.size());
  call.executor.run(compiled.forward, values, storages);

  std::vector<std::pair<c10::Storage, std::size_t>> resized;
  for (const auto& [storage, bytes] : compiled.analysis.tracer.resized_storages) {
    if (storages[storage]) resized.emplace_back(storages[storage], values(bytes));
  }
  Epilogue epilogue(compiled.analysis, values, std::move(inputs), std::move(storages));
  attach_history(call, epilogue);
  std::vector<at::Tensor> outputs;
  outputs.reserve(compiled.analysis.outputs.size());
  for (const TensorId output : compiled.analysis.outputs) outputs.push_back(epilogue.tensor(output));
  for (const auto& [storage, bytes] : resized) call.executor.resize(storage, bytes);
  return outputs;
}

}  // namespace stridefuzz::engine
