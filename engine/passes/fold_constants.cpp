#include "engine/passes/passes.h"
#include "engine/passes/rewrite.h"
#include "engine/symbolic/overlap.h"

namespace stridefuzz::engine {
namespace {

using Kind = Node::Kind;

/// Whether `write` defines every byte of a new storage.
bool fills_storage(const Nodes& nodes, const Node& write) {
  const Node& storage = nodes[write.slots[0]];
  return storage.kind == Kind::Allocate && !write.indirect &&
         identical(write.layout.elements() * element_size(write.dtype), storage.layout.offset) &&
         !may_overlap_itself(write.layout);
}

std::optional<Number> constant_read(const Nodes& nodes, const Node& read) {
  const Node& write = nodes[read.slots[0]];
  if (write.kind != Kind::Write || write.accumulates || write.dtype != read.dtype) return std::nullopt;
  const Node& written = nodes[write.slots[1]];
  if (written.kind != Kind::Constant) return std::nullopt;
  if (!same_elements(read, write) && !fills_storage(nodes, write)) return std::nullopt;
  return written.constant;
}

std::optional<Number> constant_map(const Nodes& nodes, const Node& map) {
  std::array<Number, 3> operands;
  for (std::size_t slot = 0; slot < map.operands().size(); ++slot) {
    const Node& operand = nodes[map.slots[slot]];
    if (operand.kind != Kind::Constant) return std::nullopt;
    operands[slot] = operand.constant;
  }
  // The array may be empty, and then nothing is divided or indexed.
  const bool divides = map.math == Math::Divide || map.math == Math::Remainder;
  if (divides && !is_floating(map.dtype) && operands[1].integer == 0) return std::nullopt;
  if (map.math == Math::CheckedIndex &&
      (operands[0].integer < 0 || operands[0].integer >= operands[1].integer))
    return std::nullopt;
  return evaluate(map.math, nodes[map.operands().back()].dtype, map.dtype, operands);
}

std::optional<Number> constant_index(const Layout& layout) {
  const bool uniform =
      std::ranges::all_of(layout.strides, [](SymInt stride) { return identical(stride, 0); });
  if (!uniform || !layout.offset.is_constant()) return std::nullopt;
  return Number{layout.offset.hint()};
}

}  // namespace

void fold_constants(Module& module) {
  rewrite(module.graph, [](Nodes& nodes, Node node) {
    std::optional<Number> value;
    if (node.kind == Kind::Read) value = constant_read(nodes, node);
    if (node.kind == Kind::Map) value = constant_map(nodes, node);
    if (node.kind == Kind::Index) value = constant_index(node.layout);
    if (!value) return append(nodes, std::move(node));
    return append(nodes, {.kind = Kind::Constant,
                          .dtype = node.dtype,
                          .constant = *value,
                          .layout = {.sizes = node.shape()},
                          .statement = node.statement});
  });
}

}  // namespace stridefuzz::engine
