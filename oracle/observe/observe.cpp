#include "oracle/observe/observe.h"

#include <algorithm>
#include <utility>

#include "corpus/format/print.h"
#include "oracle/eager/tensors.h"
#include "oracle/observe/distances.h"
#include "oracle/validity/hazards.h"
#include "oracle/validity/zero_signs.h"
#include "support/activity.h"
#include "support/errors.h"
#include "support/text.h"

namespace stridefuzz::oracle {
namespace {

std::optional<std::pair<Case, Reference>> latest_well_defined;

/// Says which statement failed, in what is thrown.
Tensors run_block(const Block& block, const Tensors& parameters, Watcher* watcher,
                  const Tensors& earlier = {}) {
  Frame frame(parameters, watcher);
  try {
    return frame.run(block, earlier);
  } catch (const Refusal&) {
    throw;
  } catch (const EnvironmentError&) {
    throw;
  } catch (const std::exception& error) {
    if (frame.current() == nullptr) throw IllDefined(invalid_code_in(error), "{}", message_of(error));
    throw IllDefined(invalid_code_in(error), "line {}, {:.200}: {}", frame.current()->position.line,
                     print_statement(*frame.current(), block), message_of(error));
  }
}

/// Runs `step`, and returns what it raised unless that is none of the target's doing.
template <typename Step>
std::string error_of(const Step& step, InvalidCode* invalid_code = nullptr) {
  try {
    step();
    return "";
  } catch (const Refusal&) {
    throw;
  } catch (const EnvironmentError&) {
    throw;
  } catch (const std::exception& error) {
    if (invalid_code != nullptr) *invalid_code = invalid_code_in(error);
    const std::string message = message_of(error);
    return message.empty() ? "an error without a message" : message;
  }
}

/// Keeps eager from what would crash it, and from histories, which only a Validity can free.
class Guardrail : public Watcher {
 public:
  void before(const Operator& op, const Stack& arguments) override { check_before_running(op, arguments); }
  void after(const Operator& /*op*/, const Stack& /*arguments*/, const Stack& results) override {
    for (const c10::IValue& result : results) {
      if (!result.isTensor() || !result.toTensor().defined()) continue;
      check_result(result.toTensor());
      if (result.toTensor().requires_grad()) throw IllDefined(InvalidCode::Restriction, "it has gradients");
    }
  }
};

/// What only the reference has.
struct Watch {
  Validity validity;
  InvalidCode invalid_code = InvalidCode::None;  // Behind the call's `error` or `stopped`.
  bool backward_may_have_rounded = false;
};

/// `eager` is null for the reference itself, which has a `watch` instead.
Observation observe_call(const Case& program, std::size_t call, const Block* after, const Callable& fn,
                         Watch* watch, const Observation* eager, Watcher* watcher = nullptr) {
  Validity* validity = watch != nullptr ? &watch->validity : nullptr;
  if (validity != nullptr) watcher = validity;
  InvalidCode* invalid_code = watch != nullptr ? &watch->invalid_code : nullptr;
  // Measuring gives a view its new history, so a call that passed when measured can raise when it is not.
  Tensors earlier;
  InvalidCode earlier_code = InvalidCode::None;
  const std::string error =
      error_of([&] { earlier = state_before_call(program, call, watcher); }, &earlier_code);
  if (!error.empty()) throw IllDefined(earlier_code, "in the calls whose state it keeps: {}", error);
  Tensors arguments = run_block(program.calls[call], {}, watcher, std::exchange(earlier, {}));
  const Snapshot snapshot(arguments, validity);
  GradientProbe probe(arguments);
  Tensors outputs;
  Observation observation{.error = error_of([&] { outputs = fn(arguments); }, invalid_code)};
  if (!observation.error.empty()) return observation;

  const Tensors places = snapshot.measure(arguments, outputs, observation);
  if (eager != nullptr && eager->handles() != observation.handles()) return observation;
  probe.watch(places, arguments.size(), validity);
  const auto go_on = [&] {
    if (after != nullptr) {
      const Tensors handles(places.begin(),
                            places.begin() + static_cast<std::ptrdiff_t>(observation.handles()));
      for (const at::Tensor& extra : run_block(*after, handles, watcher))
        observation.extras.push_back(as_our_own([&] { return snapshot.measure(extra); }));
      observation.gradients_by_after = as_our_own([&] { return probe.gradients(); });
      observation.finished_after = true;
    }
    observation.roots = eager != nullptr ? eager->roots : probe.roots();
    probe.backward(observation.roots);
  };
  observation.stopped = error_of(go_on, invalid_code);
  if (watch != nullptr) watch->backward_may_have_rounded = probe.may_have_rounded();
  if (!observation.stopped.empty()) return observation;
  observation.gradients = probe.gradients();
  if (after == nullptr && observation.roots.empty()) return observation;
  observation.at_end.reserve(observation.handles());
  for (std::size_t place = 0; place < observation.handles(); ++place)
    observation.at_end.push_back(snapshot.measure(places[place]));
  return observation;
}

Observation observe_eager_call(const Case& program, std::size_t call, const Block* after,
                               Subnormals subnormals, Reference& reference, bool follows_backward = false) {
  Watch watch{Validity(follows_backward, subnormals)};
  Validity& validity = watch.validity;
  const auto fn = [&](const Tensors& arguments) {
    validity.enter_fn(arguments, program.dynamic);
    Tensors outputs = run_block(program.fn, arguments, &validity);
    validity.leave_fn(arguments, outputs);
    return outputs;
  };
  Observation observation = observe_call(program, call, after, fn, &watch, nullptr);
  if (!observation.error.empty()) throw IllDefined(watch.invalid_code, "{}", observation.error);
  if (watch.backward_may_have_rounded && !follows_backward)
    return observe_eager_call(program, call, after, subnormals, reference, /*follows_backward=*/true);
  // A spare call says nothing of a cause until reduction has made it one of the case's own.
  if (!program.calls[call].is_spare) reference.features.bits |= validity.features.bits;
  reference.features.add(Feature::SizesFromData, validity.features.has(Feature::SizesFromData));
  reference.situations.insert(reference.situations.end(), validity.situations.begin(),
                              validity.situations.end());
  if (reference.layout_dependence.empty()) reference.layout_dependence = validity.layout_dependence;
  reference.layout_decides_a_size |= validity.layout_decides_a_size();

  if (observation.stopped.empty()) return observation;
  if (after == nullptr || reference.features.has(Feature::KeptState) ||
      !(stopped_by_write(observation.stopped) || stopped_by_earlier_backward(observation.stopped))) {
    throw IllDefined(watch.invalid_code, "after the call: {}", observation.stopped);
  }
  // The stop is an outcome to compare only if `after` caused it. Otherwise this throws.
  Observation undisturbed = observe_eager_call(program, call, nullptr, subnormals, reference);
  if (std::ranges::all_of(after->statements, [](const Statement& statement) {
        return statement.scope.no_grad && !uses_autograd(statement.op);
      })) {
    observation.gradients = std::move(undisturbed.gradients);
  }
  return observation;
}

}  // namespace

void for_each_elements(Run& run, const Run& other,
                       const std::function<void(Elements&, const Elements*)>& visit) {
  const auto pairwise = [&](auto& mine, const auto& theirs, const auto& elements_of) {
    for (std::size_t i = 0; i < mine.size(); ++i) {
      if (auto* elements = elements_of(mine[i]))
        visit(*elements, i < theirs.size() ? elements_of(theirs[i]) : nullptr);
    }
  };
  const Observation none;
  for (std::size_t i = 0; i < run.size(); ++i) {
    const Observation& theirs = i < other.size() ? other[i] : none;
    pairwise(run[i].inputs, theirs.inputs, [](auto& input) { return &input.storage; });
    for (const auto list :
         {&Observation::tensors, &Observation::extras, &Observation::at_end, &Observation::yielded})
      pairwise(run[i].*list, theirs.*list, [](auto& tensor) { return &tensor.values; });
    for (const auto list : {&Observation::gradients, &Observation::gradients_by_after}) {
      pairwise(run[i].*list, theirs.*list,
               [](auto& gradient) { return gradient.values ? &*gradient.values : nullptr; });
    }
  }
}

bool stopped_by_write(std::string_view message) {
  return contains(message, "modified by an inplace operation");
}
bool stopped_by_earlier_backward(std::string_view message) {
  return contains(message, "backward through the graph a second time");
}

Reference observe_reference(const Case& program) { return observe_reference(program, Subnormals::Kept); }

Reference observe_reference(const Case& program, Subnormals subnormals) {
  if (auto latest = std::exchange(latest_well_defined, {});
      latest && latest->first == program && subnormals == Subnormals::Kept)
    return std::move(latest->second);
  Reference reference{.features = written_features(program)};
  for (std::size_t call = 0; call < program.calls.size(); ++call) {
    try {
      reference.run.push_back(as_our_own([&] {
        return observe_eager_call(program, call, program.after ? &*program.after : nullptr, subnormals,
                                  reference);
      }));
    } catch (const IllDefined& error) {
      return {fmt::format("call {}: {}", reference.run.size() + 1, message_of(error)), error.invalid_code};
    } catch (const InternalError& error) {
      throw EnvironmentError("{}, in call {} of:\n{}", error.what(), call + 1, print_case(program));
    }
  }
  limit_distances(program, reference);
  return reference;
}

bool is_well_defined(const Case& program) {
  auto earlier = std::exchange(latest_well_defined, {});
  Reference reference = observe_reference(program);
  const bool is_valid = reference.invalid.empty();
  latest_well_defined = is_valid ? std::pair(program, std::move(reference)) : std::move(earlier);
  return is_valid;
}

Reference observe_untried(const Case& program) {
  const StepScope step(Step::Eager);
  if (!take_subject(print_case(program)))
    return {"eager itself does not survive it", InvalidCode::EagerCrash};
  return observe_reference(program);
}

Reference observe_without_tolerances(const Case& program) {
  Guardrail guardrail;
  const auto fn = [&](const Tensors& arguments) {
    if (program.after || std::ranges::any_of(arguments, &at::Tensor::requires_grad))
      throw IllDefined(InvalidCode::Restriction, "it has gradients");
    return run_block(program.fn, arguments, &guardrail);
  };
  Reference reference;
  for (std::size_t call = 0; call < program.calls.size() && reference.invalid.empty(); ++call) {
    reference.invalid = error_of(
        [&] {
          Observation& seen =
              reference.run.emplace_back(observe_call(program, call, nullptr, fn, nullptr, nullptr));
          if (!seen.error.empty()) throw IllDefined(InvalidCode::Rejected, "{}", seen.error);
          // Which signs are open is not known here, so all count.
          for (TensorObservation& tensor : seen.tensors)
            tensor.values.has_fixed_sign = fixed_signs(tensor.values, {});
          for (InputObservation& input : seen.inputs)
            input.storage.has_fixed_sign = fixed_signs(input.storage, {});
        },
        &reference.invalid_code);
  }
  return reference;
}

bool runs_unwatched(const Case& program) {
  return std::ranges::all_of(program.calls, [&](const Block& call) {
    return error_of([&] { Frame(arguments_of_call(program, &call - program.calls.data())).run(program.fn); })
        .empty();
  });
}

Run observe(const Case& program, const Callable& fn, const Reference& reference, Watcher* watcher) {
  Run run;
  for (std::size_t call = 0; call < program.calls.size(); ++call) {
    run.push_back(observe_call(program, call, program.after ? &*program.after : nullptr, fn, nullptr,
                               &reference.run[call], watcher));
    if (!run.back().error.empty()) break;
  }
  return run;
}

}  // namespace stridefuzz::oracle
