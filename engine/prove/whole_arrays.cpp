#include "engine/prove/whole_arrays.h"

namespace stridefuzz::engine {

int WholeArrays::compute(const Node& node, const Node& first, const Operands& operands) {
  if (node.kind == Node::Kind::Constant) return values_.constant(node.constant, node.dtype);
  if (node.kind == Node::Kind::Map) return values_.map(node.math, node.dtype, operands);
  if (node.kind == Node::Kind::Reduce) {
    const Node folded{.reduced = node.reduced, .layout = {first.shape()}};
    return values_.add({Value::Kind::Reduce, node.dtype, accesses_.id_of(folded), operands, node.math});
  }
  const SymInt offset = node.layout.offset.simplified();
  const bool is_uniform =
      std::ranges::all_of(node.layout.strides, [](SymInt stride) { return identical(stride, 0); });
  return is_uniform && offset.is_constant()
             ? values_.constant({offset.hint()}, node.dtype)
             : values_.add({Value::Kind::Index, node.dtype, accesses_.id_of(node)});
}

ValueId WholeArrays::uncovered_write(ValueId memory, std::int64_t access) {
  std::vector<std::int64_t> later;
  for (; values_[memory].kind == Value::Kind::Write; memory = values_[memory].operands[0]) {
    const auto is_apart = [&](std::int64_t other) { return accesses_.are_apart(access, other); };
    if (values_[memory].tag == access) return std::ranges::all_of(later, is_apart) ? memory : kNone;
    later.push_back(values_[memory].tag);
  }
  return kNone;
}

ValueId WholeArrays::without(ValueId memory, ValueId write) {
  Value top = values_[memory];
  if (memory == write) return top.operands[0];
  top.operands[0] = without(top.operands[0], write);
  return values_.add(top);
}

ValueId WholeArrays::plain_read(ValueId memory, const Node& access, ValueId offsets) {
  const int id = accesses_.id_of(access);
  if (const ValueId write = access.indirect ? kNone : uncovered_write(memory, id); write != kNone)
    return values_[write].operands[1];
  return values_[memory].kind == Value::Kind::Undefined
             ? memory
             : values_.add({Value::Kind::Read, access.dtype, id, {memory, offsets, kNone}});
}

int WholeArrays::read(int memory, SymInt bytes, const Node& access, int offsets) {
  const Value& top = values_[memory];
  const bool is_uniform = top.kind == Value::Kind::Write && top.dtype == access.dtype &&
                          values_[top.operands[1]].kind == Value::Kind::Constant &&
                          !accesses_[top.tag].accumulates && fills(accesses_[top.tag], bytes);
  return is_uniform ? top.operands[1] : plain_read(memory, access, offsets);
}

int WholeArrays::write(int memory, const Node& access, int array, int offsets) {
  if (has_no_elements(access)) return memory;
  const int id = accesses_.id_of(access);
  if (!access.accumulates && !access.indirect) {
    if (array == plain_read(memory, access, kNone)) return memory;
    // An earlier write to the same elements is dead, unless a write in between has added to them.
    ValueId earlier = memory;
    const auto is_plain_write = [&] {
      return values_[earlier].kind == Value::Kind::Write && !accesses_[values_[earlier].tag].accumulates;
    };
    while (is_plain_write() && values_[earlier].tag != id) earlier = values_[earlier].operands[0];
    if (is_plain_write()) memory = without(memory, earlier);
  }
  return values_.add({Value::Kind::Write, access.dtype, id, {memory, array, offsets}});
}

bool WholeArrays::refines_a_memory(ValueId after, ValueId before, std::int64_t within) {
  const Value& old = values_[before];
  const ValueId twin = old.kind == Value::Kind::Write ? uncovered_write(after, old.tag) : kNone;
  if (twin != kNone && refines(values_[twin].operands[1], old.operands[1]) &&
      refines(values_[twin].operands[2], old.operands[2]) &&
      refines(without(after, twin), old.operands[0], within))
    return true;
  const auto is_elsewhere = [&](ValueId id) {
    return within != kNone && values_[id].kind == Value::Kind::Write &&
           accesses_.are_apart(values_[id].tag, within);
  };
  if (is_elsewhere(before)) return refines(after, old.operands[0], within);
  return is_elsewhere(after) && refines(values_[after].operands[0], before, within);
}

bool WholeArrays::refines(ValueId after, ValueId before, std::int64_t within) {
  if (after == before) return true;
  if (after == kNone || before == kNone) return false;
  const Value& a = values_[after];
  const Value& b = values_[before];
  if (b.kind == Value::Kind::Undefined) return true;
  const auto [entry, is_new] = refined_.try_emplace({after, before, within});
  if (!is_new) return entry->second;
  if (a.kind == Value::Kind::Write || b.kind == Value::Kind::Write)
    return entry->second = refines_a_memory(after, before, within);
  if (std::tie(a.kind, a.dtype, a.tag, a.math) != std::tie(b.kind, b.dtype, b.tag, b.math)) return false;
  const auto matches = [&](int mine, int theirs) {
    return refines(a.operands[mine], b.operands[theirs],
                   a.kind == Value::Kind::Read && mine == 0 ? a.tag : kNone);
  };
  return entry->second = (matches(0, 0) && matches(1, 1) && matches(2, 2)) ||
                         (a.kind == Value::Kind::Map && commutes(a.math) && matches(0, 1) && matches(1, 0));
}

}  // namespace stridefuzz::engine
