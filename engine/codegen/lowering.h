#pragma once

#include <functional>

#include "engine/codegen/kernel_builder.h"
#include "engine/codegen/mapping.h"

namespace stridefuzz::engine {

inline SymInt divided_up(SymInt count, std::int64_t divisor) { return (count + (divisor - 1)) / divisor; }

/// Writes the code of one thread for one step. lowering.cpp has the threads that work alone, and
/// cooperation.cpp those that work together through shared memory.
class Lowering {
 public:
  Lowering(const Step& step, LoopNest nest, const Mapping& mapping, DType index)
      : body_(step.body),
        reduce_(reduce_in(body_)),
        nest_(std::move(nest)),
        mapping_(mapping),
        index_(index),
        values_(body_.size(), kNone) {}

  Launch run() &&;

 private:
  using Op = Instruction::Op;
  using Position = std::vector<Register>;

  template <typename Body>
  void one_thread_each(const Shape& sizes, const Body& body);
  void thread_per_element();
  void thread_per_vector();
  template <typename Body>
  void each_lane(const Axis& axis, Register vector, int granule, Register& position, const Body& element);
  template <typename Body>
  void whole_vector(const Axis& axis, Register& position, const Body& element);

  void team_per_element();
  void block_per_tile();

  /// A variable that holds the fold of no terms.
  Register empty_total();
  /// Folds every `step`th term, or vector of terms, from `first` on.
  void accumulate(Register total, Register first, std::int64_t step);
  /// Folds the term whose nodes have just been computed.
  void fold_term(Register total);

  void compute(std::size_t from, std::size_t to);
  Register compute(std::size_t id);
  Position coordinates(Register index, const Shape& sizes);
  Register address(std::size_t id, DType dtype);

  Register integer(SymInt value) { return code_.integer(value, index_); }
  Register is_below(Register index, SymInt limit) { return code_.math(Math::Less, index, integer(limit)); }
  /// `group` * `size` + `member`.
  Register in_group(Register group, std::int64_t size, Register member) {
    return code_.math(Math::Add, code_.math(Math::Multiply, group, integer(size)), member);
  }

  const Nodes& body_;
  NodeId reduce_;
  LoopNest nest_;
  Mapping mapping_;
  DType index_;
  KernelBuilder code_;
  std::vector<Register> values_;   // By node id.
  std::vector<Register> vectors_;  // Likewise, inside the loop over lanes.
  Register lane_ = kNone;
  Position kept_;     // This thread's position on each kept axis.
  Position reduced_;  // And on each reduced axis, inside the reduction's loop.
};

}  // namespace stridefuzz::engine
