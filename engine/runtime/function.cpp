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

std::shared_ptr<const Compilation> CompiledFunction::lookup(const CallInputs& inputs, Ints& facts) {
  const auto run = [&](const Probe& probe, const Valuation& values) {
    std::vector<c10::Storage> storages = inputs.storages;
    storages.resize(probe.storages);
    const Executor executor(backend_, inputs.device);
    executor.run(probe.executable, values, storages);
    std::int64_t number = 0;
    executor.copy(&number, storages[probe.result].data(), sizeof number);
    return number;
  };
  const Signature& signature = inputs.signature;
  Ints structure = signature.structure();
  facts = signature.facts();
  for (auto [entry, end] = by_structure_.equal_range(structure); entry != end; ++entry) {
    if (entry->second->admits(facts, run)) return entry->second;
  }
  compilations_.push_back(compile(fn_, signature, dynamic_, options_, run));
  if (!compilations_.back()->admits(facts, run))
    throw Error("the guards reject the very call that they were made for");
  return by_structure_.emplace(std::move(structure), compilations_.back())->second;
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
  if (!compiled.backwards.empty()) call.late = std::make_shared<LateValuation>(values);

  std::vector<c10::Storage> storages = std::move(inputs.storages);
  storages.resize(compiled.storages.size());
  call.executor.run(compiled.forward, values, storages);

  Epilogue epilogue(compiled.analysis, values, std::move(inputs), std::move(storages));
  attach_history(call, epilogue);
  std::vector<at::Tensor> outputs;
  outputs.reserve(compiled.analysis.outputs.size());
  for (const TensorId output : compiled.analysis.outputs) outputs.push_back(epilogue.tensor(output));
  return outputs;
}

}  // namespace stridefuzz::engine
