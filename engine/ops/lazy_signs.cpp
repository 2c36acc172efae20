// Eager runs most operators on resolved copies of their lazily conjugated or negated arguments. That shows in
// the strides of the result, in what it aliases, and in what a list of writes reads, so the engine does the
// same.

#include <algorithm>
#include <utility>

#include "engine/ops/registry.h"

namespace stridefuzz::engine {
namespace {

void collect_lazy(const Tracer& tracer, const Value& value, std::vector<TensorId>& lazy) {
  if (const auto* items = std::get_if<Value::List>(&value.held)) {
    for (const Value& item : *items) collect_lazy(tracer, item, lazy);
  } else if (value.is_tensor() && tracer[value.tensor()].ref.signs != Signs{}) {
    lazy.push_back(value.tensor());
  }
}

}  // namespace

bool resolves_signs(std::string_view overload, std::string_view group) {
  const std::string_view name = overload.substr(0, overload.find('.'));
  if (group == "Views") return name.starts_with("unsafe_split") || name.ends_with("_scatter");
  if (group == "Made of others") return name.ends_with("_copy");
  return group != "Metadata" && name != "contiguous" && name != "to";
}

Value Op::operator()(Tracer& tracer, const Arguments& args) const {
  std::vector<TensorId> lazy;
  for (const Value& value : args.values()) {
    if (resolves_signs) collect_lazy(tracer, value, lazy);
  }
  if (lazy.empty()) return trace(tracer, args);

  // A destination stays as it is, since its history goes by its place in its base.
  std::erase(lazy, (writes_self ? args.values()[0] : args.optional("out")).tensor_or_none());
  std::vector<TensorId> resolved;
  for (const TensorId tensor : lazy) {
    Ref& ref = tracer[tensor].ref;
    if (ref.signs == Signs{}) continue;  // It was given twice.
    const Ref copy = tracer.allocate(ref.dtype, layout_like(ref.layout));
    tracer.store(copy, tracer.load(ref));
    tracer[tensor].unresolved = std::exchange(ref, copy);
    resolved.push_back(tensor);
  }
  Value result = trace(tracer, args);
  for (const TensorId tensor : resolved) {
    const Ref original = *std::exchange(tracer[tensor].unresolved, std::nullopt);
    const Ref copy = std::exchange(tracer[tensor].ref, original);
    if (copy.storage >= std::ssize(tracer.writes) || !tracer.writes[copy.storage].any) continue;
    tracer.store(original, tracer.load(copy));  // Such as a running mean.
    tracer.note_write(tensor, /*bumps=*/false);
  }
  return result;
}

}  // namespace stridefuzz::engine
