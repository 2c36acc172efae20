#pragma once

#include <array>
#include <span>
#include <vector>

#include "engine/ir/math.h"
#include "engine/symbolic/layout.h"

namespace stridefuzz::engine {

using NodeId = int;
inline constexpr int kNone = -1;

/// A node's value is a storage (bytes) or an array (elements with a shape but no address).
/// Its operands come before it.
struct Node {
  enum class Kind : std::uint8_t {
    // Arrays, of shape `layout.sizes`.
    Constant,  // `constant` everywhere.
    Index,     // The address that `layout` gives each element: arange, or a size used as a number.
    Map,       // `math` of the operands, element by element.
    Reduce,    // `math` folded over the `reduced` dims of the operand, which keep size 1.

    // Memory by number, before functionalization and again after scheduling. Order matters.
    Load,   // The array at `layout` in `memory`.
    Store,  // Puts the operand at `layout` in `memory`.

    // Storages as values, in a functional graph.
    Input,     // What `memory` holds on entry.
    Allocate,  // `layout.offset` undefined bytes.
    Read,      // The array at `layout` in operand 0.
    Write,     // Operand 0 with operand 1 put at `layout`.
  };

  Kind kind;
  DType dtype = DType::UInt8;
  Math math = Math::Cast;
  bool in_place = false;     // A Write that may destroy its operand 0.
  bool accumulates = false;  // A Store or Write that adds, atomically, instead of replacing.
  /// A Load, Store, Read or Write whose last operand is added to each element's address.
  bool indirect = false;
  std::array<NodeId, 3> slots{kNone, kNone, kNone};
  int memory = kNone;
  std::uint32_t reduced = 0;
  Number constant;
  Layout layout;
  int statement = kNone;  // The statement of `fn` that it comes from.

  std::span<const NodeId> operands() const { return {slots.data(), operand_count()}; }
  std::span<NodeId> operands() { return {slots.data(), operand_count()}; }
  const Shape& shape() const { return layout.sizes; }
  bool is_storage() const { return kind == Kind::Input || kind == Kind::Allocate || kind == Kind::Write; }
  bool is_access() const { return kind == Kind::Load || kind == Kind::Store; }
  bool is_work() const {
    return kind == Kind::Map || kind == Kind::Reduce || kind == Kind::Store || kind == Kind::Write;
  }
  bool reduces(int dim) const { return ((reduced >> dim) & 1) != 0; }

 private:
  std::size_t operand_count() const {
    return slots[0] == kNone ? 0 : slots[1] == kNone ? 1 : slots[2] == kNone ? 2 : 3;
  }
};

using Nodes = std::vector<Node>;

inline NodeId append(Nodes& nodes, Node node) {
  nodes.push_back(std::move(node));
  return static_cast<NodeId>(nodes.size()) - 1;
}

inline bool is_constant(const Node& node, std::int64_t value) {
  return node.kind == Node::Kind::Constant && node.constant == convert({value}, DType::Int64, node.dtype);
}

/// Whether two accesses to one storage pair up element for element, so that one sees or replaces
/// exactly what the other put there.
inline bool same_elements(const Node& a, const Node& b) {
  return !a.accumulates && !b.accumulates && !a.indirect && !b.indirect && a.dtype == b.dtype &&
         identical(a.layout, b.layout);
}

/// Whether two accesses to one storage may touch the same byte. "No" is guarded.
bool may_touch(const Node& a, const Node& b);

/// Keeps the nodes that are marked `live` and all that they use. Returns each node's new id.
std::vector<NodeId> keep_reachable(Nodes& nodes, std::vector<bool> live);

struct Storage {
  SymInt bytes;            // At its largest: a storage that grows is given its final size from the start.
  bool is_input = false;   // The caller provides it.
  bool is_result = false;  // Someone can see it afterwards.
  NodeId value = kNone;    // What a result holds at the end, in a functional graph.
};

struct Graph {
  std::vector<Storage> storages;
  Nodes nodes;
};

}  // namespace stridefuzz::engine
