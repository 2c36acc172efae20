#pragma once

#include "engine/prove/semantics.h"
#include "engine/prove/solver.h"
#include "engine/prove/values.h"

namespace stridefuzz::engine {

/// One term for each element. The sizes are those of the hints, while strides and offsets stay symbolic.
class SingleElements : public Semantics {
 public:
  explicit SingleElements(Solver& solver);

  int input(int storage) override;
  int undefined() override { return input(kNone); }
  int compute(const Node& node, const Node& first, const Operands& operands) override;
  int read(int memory, SymInt bytes, const Node& access, int offsets) override;
  int write(int memory, const Node& access, int array, int offsets) override;

  /// That no write so far puts two values at one address, which would be ill-defined.
  z3::expr writes_are_defined() const { return z3::mk_and(distinct_); }
  /// That some element differs where `before` is defined.
  z3::expr differ(int after, int before);

 private:
  /// In bytes. Most addresses differ by a number, and then need no solver.
  struct Address {
    unsigned base;
    std::int64_t displacement;
    auto operator<=>(const Address&) const = default;
  };
  struct Cell {
    Address address;
    DType dtype;
    ValueId value;
  };
  struct Memory {
    int storage;  // Whose contents lie below the cells, or kNone.
    std::vector<Cell> cells;
  };
  struct Lowered {
    z3::expr value;
    z3::expr is_defined;
  };

  unsigned keep(const z3::expr& formula);
  z3::expr formula_of(const Address& address) {
    return kept_.at(address.base) + context_.int_val(address.displacement);
  }
  std::optional<std::int64_t> distance(const Address& from, const Address& to);
  std::vector<Address> addresses_of(const Node& access, int width, int offsets);
  ValueId load(const Memory& memory, const Address& address, DType dtype);
  std::vector<ValueId> fold(const Node& node, const Shape& shape, const std::vector<ValueId>& terms);
  int add_array(std::vector<ValueId> elements);
  const Lowered& lowered(ValueId id);

  Solver& solver_;
  z3::context& context_;
  z3::sort sort_;
  z3::expr_vector distinct_;
  Values values_;
  std::deque<std::vector<ValueId>> arrays_;
  std::deque<Memory> memories_;
  std::map<unsigned, z3::expr> kept_;  // By Z3's id, which is the same for equal formulas.
  std::map<std::pair<unsigned, unsigned>, std::optional<std::int64_t>> distances_;
  std::map<ValueId, Lowered> lowered_;
  std::int64_t comparisons_ = 0;
};

}  // namespace stridefuzz::engine
