// One call beside the other ways to make it.

#include <ATen/FunctionalTensorWrapper.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "oracle/checks/refusals.h"
#include "oracle/eager/configure.h"
#include "oracle/eager/tensors.h"
#include "oracle/schema/trial.h"
#include "oracle/validity/families.h"
#include "support/text.h"

namespace stridefuzz::oracle::schema_checks {
namespace {

using Slot = Schema::Slot;

bool is_out(const Slot& slot) { return slot.written && slot.keyword_only; }

/// It takes the same arguments but for `out`, perhaps with a factory's options, and writes none.
bool is_plain_form_of(const Schema& written, const Schema& plain) {
  const auto matches = [](const Slot& a, const Slot& b) {
    return a.name == b.name && a.type == b.type && a.list == b.list && a.optional == b.optional;
  };
  const auto has = [&](const Schema& schema, const Slot& slot) {
    return std::ranges::any_of(schema.arguments, [&](const Slot& other) { return matches(slot, other); });
  };
  return std::ranges::all_of(written.arguments,
                             [&](const Slot& slot) { return is_out(slot) || has(plain, slot); }) &&
         std::ranges::all_of(plain.arguments, [&](const Slot& slot) {
           return !slot.written &&
                  (has(written, slot) || is_among(slot.name, " dtype layout device pin_memory "));
         });
}

const Operator* plain_form_of(const Operator& op) {
  static const std::vector<std::string> names = operator_names();
  const std::string stem = op.family.starts_with("__i") ? "__" + op.family.substr(3) : op.family;
  for (auto name = std::ranges::lower_bound(names, stem);
       name != names.end() && (*name == stem || name->starts_with(stem + ".")); ++name) {
    if (is_plain_form_of(op.schema, *find_schema(*name))) return find_operator(*name);
  }
  return nullptr;
}

/// Then what it computes may depend on the order in which it goes.
bool writes_what_it_reads(const Operator& op, const Stack& arguments) {
  const std::vector<Placed> tensors = tensors_among(op.schema.arguments, arguments);
  return std::ranges::any_of(tensors, [&](const Placed& written) {
    return written.slot->written && std::ranges::any_of(tensors, [&](const Placed& other) {
             return &other != &written && storage_id(other.tensor) == storage_id(written.tensor) &&
                    !(op.pointwise && other.tensor.is_same(written.tensor));
           });
  });
}

bool has_defined_values(const Operator& op) {
  return !op.seeded && !op.leaves_undefined() && !op.family.starts_with("resize") &&
         !op.family.starts_with("set");
}

bool has_nan(std::complex<double> value) { return std::isnan(value.real()) || std::isnan(value.imag()); }

std::optional<std::size_t> first_different_element(const at::Tensor& a, const at::Tensor& b) {
  const Elements first = elements_of(a);
  const Elements second = elements_of(b);
  const auto is_unwritten = [](const Elements& all, std::size_t i) {
    return std::all_of(all.data(i), all.data(i + 1), [](char byte) { return byte == kPoison; });
  };
  const double tolerance = std::ldexp(1, -precision_of(first.dtype) / 2);
  for (std::size_t i = 0; i < first.size(); ++i) {
    // A double cannot tell large integers apart.
    const bool are_close =
        first.dtype == DType::Int64
            ? std::equal(first.data(i), first.data(i + 1), second.data(i), second.data(i + 1))
            : first[i] == second[i] ||
                  (first.dtype > DType::Int64 &&
                   std::abs(first[i] - second[i]) <= tolerance * (1 + std::abs(first[i])));
    const bool are_nan = has_nan(first[i]) && has_nan(second[i]);
    if (!are_close && !are_nan && !is_unwritten(first, i) && !is_unwritten(second, i)) return i;
  }
  return std::nullopt;
}

Found difference(const Tensors& eager, const Tensors& other, std::string_view where, bool with_values) {
  for (std::size_t i = 0; eager.size() == other.size() && i < eager.size(); ++i) {
    const auto found = [&](Kind kind, const auto& want, const auto& got) {
      return Mismatch{.kind = kind,
                      .message = fmt::format("output {} has {}, and {} {}", i, want, got, where)};
    };
    if (eager[i].sizes() != other[i].sizes())
      return found(Kind::Shape, fmt::format("sizes {}", eager[i].sizes().vec()), other[i].sizes().vec());
    if (eager[i].dtype() != other[i].dtype())
      return found(Kind::Shape, fmt::format("dtype {}", toString(eager[i].scalar_type())),
                   toString(other[i].scalar_type()));
    if (!with_values || !eager[i].is_cpu() || !is_within_its_storage(eager[i]) ||
        !is_within_its_storage(other[i]))
      continue;
    if (const std::optional<std::size_t> at = first_different_element(eager[i], other[i])) {
      return found(Kind::Values, fmt::format("{} at element {}", elements_of(eager[i])[*at].real(), *at),
                   elements_of(other[i])[*at].real());
    }
  }
  return std::nullopt;
}

/// A compiler lays out all that follows by these. Those of an empty tensor, or of a dim of size 1, mean
/// nothing.
Found different_strides(const Tensors& eager, const Tensors& other, std::string_view where) {
  for (std::size_t i = 0; eager.size() == other.size() && i < eager.size(); ++i) {
    for (std::int64_t dim = 0; eager[i].numel() > 0 && dim < eager[i].dim(); ++dim) {
      if (eager[i].size(dim) == 1 || eager[i].stride(dim) == other[i].stride(dim)) continue;
      return Mismatch{.kind = Kind::Strides,
                      .message = fmt::format("output {} has strides {}, and {} {}", i,
                                             eager[i].strides().vec(), other[i].strides().vec(), where)};
    }
  }
  return std::nullopt;
}

}  // namespace

Found plain_form(const Stack& before, const Trial& eager) {
  const Operator* plain =
      eager.written().empty() || writes_what_it_reads(eager.op, before) ? nullptr : plain_form_of(eager.op);
  if (plain == nullptr) return std::nullopt;
  const std::vector<Slot>& slots = eager.op.schema.arguments;
  Stack arguments = plain->defaults;
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    const auto slot = std::ranges::find(slots, plain->schema.arguments[i].name, &Slot::name);
    if (slot != slots.end()) arguments[i] = before[slot - slots.begin()];
  }
  Tensors results;
  try {
    results = Trial(*plain, replica(arguments)).outcome();
  } catch (const c10::Error&) {
    return std::nullopt;  // An `out` can supply what the plain form lacks, such as a dtype.
  }
  const bool has_out = std::ranges::any_of(slots, is_out);
  Tensors written;
  for (const auto& [slot, tensor] : tensors_among(slots, eager.arguments)) {
    if (has_out ? is_out(*slot) : slot->written) written.push_back(tensor);
  }
  for (std::size_t i = 0; i < std::min(results.size(), written.size()); ++i) {
    if (results[i].dtype() == written[i].dtype()) continue;
    // The dtype of an `out` may be the one to compute in.
    if (has_out) return std::nullopt;
    results[i] = results[i].to(written[i].dtype());
  }
  return difference(written, results, "from the plain form", has_defined_values(eager.op));
}

Found layout(const Stack& before, const Trial& eager) {
  const auto is_a_view = [](const Slot& result) { return !result.alias_set.empty() && !result.written; };
  if (!eager.op.is_custom || !has_defined_values(eager.op) || writes_what_it_reads(eager.op, before) ||
      std::ranges::any_of(eager.op.schema.returns, is_a_view))
    return std::nullopt;
  const auto dense = [](const at::Tensor& tensor) {
    return tensor.layout() == c10::kStrided ? tensor.clone(c10::MemoryFormat::Contiguous) : tensor.clone();
  };
  try {
    const Tensors outcome = eager.outcome();
    // Some draw random numbers of their own, or keep a state.
    if (difference(outcome, Trial(eager.op, replica(before)).outcome(), "", true)) return std::nullopt;
    return difference(outcome, Trial(eager.op, map_tensors(before, dense)).outcome(),
                      "on contiguous copies of its arguments", true);
  } catch (const KernelFault&) {
    return std::nullopt;  // The call that has such arguments reports it.
  } catch (const c10::Error&) {
    return std::nullopt;  // It insists on another layout.
  }
}

Found functionalize(const Stack& before, const Trial& eager) {
  namespace functional = at::functionalization::impl;
  // Only Python can functionalize a user's operator. Separate wrappers would not see that they alias.
  if (eager.op.is_custom || writes_what_it_reads(eager.op, before)) return std::nullopt;
  Tensors outcome;
  try {
    const functional::FunctionalizationReapplyViewsGuard keep_views(true);
    const Stack wrapped = map_tensors(
        replica(before), [](const at::Tensor& tensor) { return functional::to_functional_tensor(tensor); });
    {
      const c10::impl::IncludeDispatchKeyGuard also_factories(c10::DispatchKey::Functionalize);
      outcome = Trial(eager.op, wrapped).outcome();
    }
    for (at::Tensor& tensor : outcome) {
      if (!functional::isFunctionalTensor(tensor)) continue;
      functional::sync(tensor);
      tensor = functional::from_functional_tensor(tensor);
    }
  } catch (const c10::NotImplementedError&) {
    return std::nullopt;
  } catch (const c10::Error& error) {
    const std::string message = message_of(error);
    if (!deliberate_refusal(message).empty() || contains(message, "We only support functionalizing"))
      return std::nullopt;
    return Mismatch{Kind::Error, "",
                    fmt::format("eager runs it, but under Functionalize it raises: {:.300}", message),
                    fingerprint_of(message), message};
  }
  return difference(eager.outcome(), outcome, "under Functionalize", has_defined_values(eager.op));
}

Found meta(const Stack& before, const Trial& eager) {
  if (eager.op.is_custom && !eager.op.has_meta_kernel) return std::nullopt;
  try {
    const Tensors real = eager.outcome();
    const Tensors fake = Trial(eager.op, replica(before, c10::kMeta)).outcome();
    const std::string_view where = eager.op.is_custom ? "from its fake or Meta kernel" : "on Meta";
    if (Found found = difference(real, fake, where, false); found || !eager.op.is_custom) return found;
    return different_strides(real, fake, where);
  } catch (const c10::Error&) {
    return std::nullopt;  // Most Meta kernels are written in Python, and many sizes need the data.
  }
}

}  // namespace stridefuzz::oracle::schema_checks
