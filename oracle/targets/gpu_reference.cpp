#include "oracle/targets/gpu_reference.h"

#include "oracle/eager/devices.h"
#include "support/activity.h"

namespace stridefuzz::oracle {
namespace {

void take_values(Elements& ours, const Elements& theirs) {
  if (ours.bytes.size() == theirs.bytes.size()) ours.bytes = theirs.bytes;
}

void take_values(TensorObservation& ours, const TensorObservation& theirs) {
  take_values(ours.values, theirs.values);
}

void take_values(InputObservation& ours, const InputObservation& theirs) {
  take_values(ours.storage, theirs.storage);
}

void take_values(Gradient& ours, const Gradient& theirs) {
  if (ours.values && theirs.values) take_values(*ours.values, *theirs.values);
}

template <typename Item>
void take_values(std::vector<Item>& ours, const std::vector<Item>& theirs) {
  for (std::size_t i = 0; i < std::min(ours.size(), theirs.size()); ++i) take_values(ours[i], theirs[i]);
}

}  // namespace

Run run_on_the_gpu(const Case& program, const Callable& fn, const Reference& reference) {
  OnTheGpu placement;
  Run run;
  try {
    run = observe(program, fn, reference, &placement);
  } catch (const std::exception&) {
    die_if_the_gpu_has_faulted();  // A fault is raised by whatever touches the device next.
    throw;
  }
  die_if_the_gpu_has_faulted();
  return run;
}

Reference observe_on_the_gpu(const Case& program, const Reference& on_the_cpu, const Contract& contract) {
  const StepScope step(Step::Eager);
  OnTheGpu placement;
  const auto fn = [&](const Tensors& arguments) { return Frame(arguments, &placement).run(program.fn); };
  Run run;
  try {
    run = run_on_the_gpu(program, fn, on_the_cpu);
  } catch (const IllDefined& error) {
    return {unlike_the_cpu(message_of(error)), InvalidCode::Device};
  }
  if (!run.back().error.empty()) return {unlike_the_cpu(run.back().error), InvalidCode::Device};
  const Verdict verdict = compare(on_the_cpu.run, run, contract, &program.fn);
  if (verdict.failed()) return {unlike_the_cpu(verdict.worst().message), InvalidCode::Device};

  Reference reference = on_the_cpu;
  for (std::size_t call = 0; call < run.size(); ++call) {
    Observation& ours = reference.run[call];
    take_values(ours.inputs, run[call].inputs);
    take_values(ours.tensors, run[call].tensors);
    take_values(ours.extras, run[call].extras);
    take_values(ours.gradients_by_after, run[call].gradients_by_after);
    take_values(ours.gradients, run[call].gradients);
    take_values(ours.at_end, run[call].at_end);
  }
  return reference;
}

}  // namespace stridefuzz::oracle
