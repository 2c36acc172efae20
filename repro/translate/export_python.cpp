#include <fmt/ranges.h>

#include <algorithm>

#include "oracle/client/readings.h"
#include "oracle/targets/registry.h"
#include "repro/translate/export.h"
#include "repro/translate/named_elements.h"
#include "repro/translate/script.h"
#include "support/errors.h"
#include "support/text.h"

namespace stridefuzz::repro {
namespace {

using oracle::Observation;

/// All that the target promises, and a script can see.
std::vector<std::string> checks_for(std::vector<std::string> promised, const oracle::Run& eager) {
  const auto has_a_multi_output_view = [](const Observation& call) {
    return std::ranges::any_of(call.tensors, &oracle::TensorObservation::is_multi_output_view);
  };
  if (std::ranges::any_of(eager, has_a_multi_output_view)) std::erase(promised, "common-bases");
  if (!undefined_elements(eager).empty()) std::erase(promised, "write-through");
  return promised;
}

std::string bound_of(const oracle::Elements& elements, std::size_t index,
                     const oracle::TargetOptions& options) {
  const std::size_t parts = oracle::parts_of(elements.dtype);
  double bound = 0;
  for (std::size_t part = 0; part < parts && !elements.tolerance.empty(); ++part)
    bound += elements.tolerance[index * parts + part];
  if (options.has_tolerance() && oracle::is_float_or_complex(elements.dtype))
    bound = std::max(options.rtol, 0.0) * std::abs(elements[index]) + std::max(options.atol, 0.0);
  if (!elements.has_a_right_value(index) || !std::isfinite(bound)) return "None";
  const bool has_a_sign = parts == 1 && !elements.has_fixed_sign.empty() && elements.has_fixed_sign[index];
  return bound == 0 && has_a_sign && elements[index] == 0.0 && !options.has_tolerance()
             ? "-1"
             : fmt::format("{:.7g}", bound);
}

/// The last arguments of `Wanted` in templates/observer.py.
std::string bounds_and_tolerance(const oracle::Run& eager, const oracle::TargetOptions& options) {
  std::string table;
  ScriptTolerance rough{std::max(options.rtol, 0.0), std::max(options.atol, 0.0)};
  for (const auto& [name, elements] : named_elements(eager)) {
    std::vector<std::string> bounds;
    for (std::size_t i = 0; i < elements->size(); ++i) bounds.push_back(bound_of(*elements, i, options));
    if (!options.has_tolerance()) rough.cover(*elements);
    const double distance = options.has_tolerance() ? INFINITY : elements->most_distance();
    if (std::ranges::count(bounds, "0") < std::ssize(bounds))
      table += fmt::format("    {}: ({}, [{}]),\n", quoted_literal(name),
                           std::isinf(distance) ? "None" : fmt::to_string(distance), fmt::join(bounds, ", "));
  }
  return fmt::format("tolerance=({}, {}), bounds={{\n{}}}", rough.relative, rough.absolute, table);
}

}  // namespace

std::string export_comparison(const Case& program, oracle::Reference reference,
                              const oracle::TargetOptions& target, const oracle::Mismatch* failure) {
  const oracle::Description described = oracle::describe(target);
  if (!reference.invalid.empty()) throw InputError("the case is not valid: {}", reference.invalid);
  if (!target.strict) oracle::forgive_layouts(reference.run);
  std::vector<std::string> checks = failure != nullptr
                                        ? std::vector{failure->check}
                                        : checks_for(described.contract.promised, reference.run);
  std::ranges::transform(checks, checks.begin(), quoted_literal);
  const bool after_stops_eager =
      std::ranges::any_of(reference.run, oracle::stopped_by_write, &Observation::stopped);
  const std::string wanted =
      fmt::format("[{}], raises={}, after_stops_eager={}, {}", fmt::join(checks, ", "),
                  quoted_literal(failure != nullptr ? exception_type_of(*failure) : ""),
                  after_stops_eager ? "True" : "False", bounds_and_tolerance(reference.run, target));
  const Observer main{described.repro.define_compiled(program, reference), described.repro.around_compiled,
                      wanted, "(globals(), calls())"};
  return fmt::format("{}{}\n\n{}", script_preamble(program), oracle::print_python(program, target.device),
                     main_block(main));
}

}  // namespace stridefuzz::repro
