#include "fuzzers/generate/policy.h"

#include <algorithm>

#include "oracle/eager/schema.h"
#include "oracle/targets/registry.h"
#include "support/errors.h"
#include "support/text.h"

namespace stridefuzz::fuzzers {
namespace {

void check_operator_names(const std::vector<std::string>& names) {
  if (names.empty()) return;
  std::vector<std::string> known = oracle::operator_names();
  for (const std::string& name : names) {
    if (std::ranges::any_of(known, [&](const std::string& op) { return oracle::is_named(op, name); }))
      continue;
    for (std::string& op : known) op = op.substr(0, op.find('.'));
    throw InputError("there is no operator '{}'; the nearest is '{}'", name, nearest(name, known));
  }
}

void check_dtype_names(const std::vector<std::string>& names) {
  std::vector<std::string> known;
  known.reserve(kDTypeCount);
  for (int i = 0; i < kDTypeCount; ++i) known.emplace_back(format_as(static_cast<DType>(i)));
  for (const std::string& name : names) {
    if (!dtype_named(name))
      throw InputError("there is no dtype '{}'; the nearest is '{}'", name, nearest(name, known));
  }
}

}  // namespace

Policy::Policy(const oracle::TargetOptions& target, Filter given)
    : filter(std::move(given)), profile(oracle::describe(target).profile) {
  if (filter.gradients >= 0) profile.gradients = filter.gradients;
  if (filter.constructs >= 0) profile.constructs = filter.constructs;
  if (filter.constructs == 0) profile.spare_calls = profile.kept_buffers = profile.special_calls = 0;
  // Only recipes call a user's operators, so what is planned makes room for them.
  if (!target.libraries.empty()) {
    for (double* share : {&profile.harvested, &profile.arithmetic, &profile.pairs, &profile.python_programs})
      *share /= 4;
  }
  if (filter.harvested >= 0) profile.harvested = filter.harvested;
  // These have their own ingredients, whatever the shares.
  if (filter.is_narrowed() || filter.constructs >= 0 || profile.declined_features.bits.any() ||
      !profile.declined_dtypes.empty())
    profile.pairs = profile.python_programs = 0;
  if (filter.harvested >= 0) profile.python_programs = 0;
  if (filter.is_narrowed()) profile.local_edits = 0;  // Only the builder applies a filter.
  if (filter.constructs > 0) profile.arithmetic = 0;
  if (filter.python_programs > 0 && !oracle::describe(target).takes_python_programs)
    throw InputError("--python-programs needs a target that takes Python, which {} does not", target.name);
  if (filter.python_programs >= 0) profile.python_programs = filter.python_programs;
  if (!filter.dynamic.empty()) profile.dynamic = filter.dynamic == "off" ? 0 : 1;
  for (const auto* names : {&filter.allowed_operators, &filter.denied_operators})
    check_operator_names(*names);
  for (const auto* names : {&filter.allowed_dtypes, &filter.denied_dtypes}) check_dtype_names(*names);

  using enum DType;
  constexpr std::array<std::pair<DType, int>, kDTypeCount> kWeights{{{Float32, 24},
                                                                     {Float64, 7},
                                                                     {Int64, 6},
                                                                     {Int32, 3},
                                                                     {Bool, 3},
                                                                     {Float16, 3},
                                                                     {Complex64, 3},
                                                                     {BFloat16, 2},
                                                                     {Int16, 1},
                                                                     {Int8, 1},
                                                                     {UInt8, 1},
                                                                     {Complex128, 1}}};
  for (const auto& [dtype, weight] : kWeights) dtypes.insert(dtypes.end(), weight, dtype);
  for (const std::string& name : filter.allowed_dtypes) dtypes.push_back(dtype_named(name).value_or(Float32));
  std::erase_if(dtypes, [&](DType dtype) { return !allows(dtype); });
  if (dtypes.empty()) throw InputError("no dtype is left to generate");
}

void Policy::harvest(const oracle::TargetOptions& target) {
  if (profile.harvested == 0) return;
  std::vector<oracle::HarvestedCall> all;
  try {
    for (oracle::HarvestedCall& call : oracle::harvest_calls(target)) {
      std::erase_if(call.dtypes, [&](DType dtype) { return !allows(dtype); });
      const auto has_an_allowed_dtype = [&](const Statement& literal) {
        const DType dtype = dtype_named(literal.arguments[0].text).value();
        return allows(dtype) || (dtype == DType::Float32 && !call.dtypes.empty());
      };
      const auto is_allowed = [&](const Statement& statement) { return allows(statement.op); };
      if (std::ranges::all_of(call.program.fn.statements, is_allowed) &&
          std::ranges::all_of(call.program.calls[0].statements, has_an_allowed_dtype))
        all.push_back(std::move(call));
    }
  } catch (const Refusal& refusal) {
    fmt::print(stderr,
               "No calls can be harvested from this PyTorch, so cases have only the engine's operators: {}\n",
               refusal.what());
  }
  if (!all.empty()) harvested = std::make_shared<const decltype(all)>(std::move(all));
}

bool Policy::allows(std::string_view op) const {
  const auto names_it = [&](const std::string& name) { return oracle::is_named(op, name); };
  if (std::ranges::any_of(filter.denied_operators, names_it)) return false;
  if (oracle::uses_autograd(op)) return true;
  if (!filter.allowed_operators.empty() && std::ranges::none_of(filter.allowed_operators, names_it))
    return false;
  return profile.takes_operator(op);
}

bool Policy::prefers(std::string_view op) const {
  return std::ranges::any_of(filter.preferred_operators,
                             [&](const std::string& name) { return oracle::is_named(op, name); });
}

bool Policy::allows(DType dtype) const {
  if (std::ranges::count(filter.denied_dtypes, format_as(dtype)) > 0) return false;
  if (std::ranges::count(profile.declined_dtypes, dtype) > 0) return false;
  return filter.allowed_dtypes.empty() || std::ranges::count(filter.allowed_dtypes, format_as(dtype)) > 0;
}

}  // namespace stridefuzz::fuzzers
