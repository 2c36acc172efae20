// What an operator did to memory, beside what its schema declares.

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "oracle/eager/tensors.h"
#include "oracle/schema/trial.h"

namespace stridefuzz::oracle::schema_checks {
namespace {

/// A tensor argument on both sides of the call.
struct Argument {
  const Schema::Slot& slot;
  at::Tensor before;
  at::Tensor after;
};

std::vector<Argument> arguments_of(const Stack& before, const Trial& eager) {
  const std::vector<Placed> old = tensors_among(eager.op.schema.arguments, before);
  const std::vector<Placed> now = tensors_among(eager.op.schema.arguments, eager.arguments);
  std::vector<Argument> arguments;
  for (std::size_t i = 0; old.size() == now.size() && i < old.size(); ++i)
    arguments.push_back({*old[i].slot, old[i].tensor, now[i].tensor});
  return arguments;
}

std::set<std::size_t> bytes_of(const at::Tensor& tensor) {
  std::set<std::size_t> bytes;
  for (const std::size_t address : addresses_of(tensor)) {
    for (std::size_t byte = 0; byte < tensor.itemsize(); ++byte)
      bytes.insert(address * tensor.itemsize() + byte);
  }
  return bytes;
}

/// In the storage that the argument came with. What it has gained does not count.
std::set<std::size_t> changed_bytes(const Argument& argument, const Operator& op) {
  std::set<std::size_t> changed;
  if (op.changes_metadata) return changed;
  const auto* old = static_cast<const char*>(argument.before.storage().data());
  const auto* now = static_cast<const char*>(argument.after.storage().data());
  for (std::size_t byte = 0;
       byte < std::min(argument.before.storage().nbytes(), argument.after.storage().nbytes()); ++byte) {
    if (old[byte] != now[byte]) changed.insert(byte);
  }
  return changed;
}

/// Those changed bytes that belong to no argument that passes `test`.
template <typename Test>
std::set<std::size_t> changed_outside(const Argument& argument, const std::vector<Argument>& all,
                                      const Operator& op, const Test& test) {
  std::set<std::size_t> changed = changed_bytes(argument, op);
  for (const Argument& other : all) {
    if (changed.empty() || !test(other) || storage_id(other.before) != storage_id(argument.before)) continue;
    for (const at::Tensor& tensor : {other.before, other.after}) {
      for (const std::size_t byte : bytes_of(tensor)) changed.erase(byte);
    }
  }
  return changed;
}

bool meets(const at::Tensor& tensor, const std::set<std::size_t>& bytes) {
  return !bytes.empty() &&
         std::ranges::any_of(bytes_of(tensor), [&](std::size_t byte) { return bytes.contains(byte); });
}

bool is_relaid(const Argument& argument) {
  return argument.before.sizes() != argument.after.sizes() ||
         argument.before.storage_offset() != argument.after.storage_offset();
}

}  // namespace

Found hidden_write(const Stack& before, const Trial& eager) {
  const std::vector<Argument> arguments = arguments_of(before, eager);
  for (const Argument& argument : arguments) {
    const auto is_written = [](const Argument& other) { return other.slot.written; };
    const auto is_written_as = [&](const Argument& other) {
      return is_written(other) && other.before.is_same(argument.before);
    };
    if (std::ranges::any_of(arguments, is_written_as)) continue;
    if (is_relaid(argument) ||
        meets(argument.before, changed_outside(argument, arguments, eager.op, is_written))) {
      return Mismatch{.kind = Kind::Values,
                      .message = fmt::format("it changes '{}', which its schema does not call written",
                                             argument.slot.name)};
    }
  }
  return std::nullopt;
}

Found stray_write(const Stack& before, const Trial& eager) {
  const std::vector<Argument> arguments = arguments_of(before, eager);
  for (const Argument& argument : arguments) {
    const std::set<std::size_t> stray =
        changed_outside(argument, arguments, eager.op, [](const Argument&) { return true; });
    if (stray.empty()) continue;
    return Mismatch{.kind = Kind::Values,
                    .message = fmt::format(
                        "it changes element {} of the storage of '{}', which is no element of any argument",
                        *stray.begin() / argument.before.itemsize(), argument.slot.name)};
  }
  return std::nullopt;
}

Found version_bump(const Stack& before, const Trial& eager) {
  // A replica has been through one set_.
  constexpr std::int64_t kOfAReplica = 1;
  for (const Argument& argument : arguments_of(before, eager)) {
    if (!argument.slot.written || argument.after._version() != kOfAReplica) continue;
    const bool is_filled = !eager.op.changes_metadata && argument.after.numel() > argument.before.numel();
    if (is_filled || meets(argument.before, changed_bytes(argument, eager.op))) {
      return Mismatch{
          .kind = Kind::Version,
          .message = fmt::format("it changes '{}', whose version counter does not move", argument.slot.name)};
    }
  }
  return std::nullopt;
}

Found declared_aliasing(const Stack& /*before*/, const Trial& eager) {
  const std::vector<Placed> arguments = tensors_among(eager.op.schema.arguments, eager.arguments);
  const std::vector<Placed> results = tensors_among(eager.op.schema.returns, eager.results);
  for (const Placed& result : results) {
    const auto wrong = [&](const std::string& what) {
      return Mismatch{.kind = Kind::Aliasing,
                      .message = fmt::format("result {} {}", &result - results.data(), what)};
    };
    const auto shares = [&](const Placed& other) {
      return &other != &result && storage_id(other.tensor) == storage_id(result.tensor);
    };
    const auto as_declared = [&](const Placed& other) {
      return shares(other) && !other.slot->alias_set.empty() &&
             other.slot->alias_set == result.slot->alias_set;
    };
    if (std::ranges::any_of(arguments, as_declared)) continue;
    if (const auto argument = std::ranges::find_if(arguments, shares); argument != arguments.end())
      return wrong(
          fmt::format("shares the storage of '{}', which its schema does not say", argument->slot->name));
    // `reshape` and `to` only may alias.
    if (result.slot->written || (eager.op.always_views && !result.slot->alias_set.empty()))
      return wrong("does not share the storage that its schema says");
    if (result.slot->alias_set.empty() && std::ranges::any_of(results, shares))
      return wrong("shares the storage of another result");
  }
  return std::nullopt;
}

}  // namespace stridefuzz::oracle::schema_checks
