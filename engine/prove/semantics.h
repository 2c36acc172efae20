#pragma once

#include <map>

#include "engine/ir/module.h"

namespace stridefuzz::engine {

/// What arrays and memories are in one kind of proof. Both go by numbers of its own.
class Semantics {
 public:
  using Operands = std::array<int, 3>;

  virtual ~Semantics() = default;

  virtual int input(int storage) = 0;
  virtual int undefined() = 0;
  /// A Constant, an Index, a Map or a Reduce. `first` is the node of its first operand, or itself.
  virtual int compute(const Node& node, const Node& first, const Operands& operands) = 0;
  /// `offsets` is kNone unless the access is indirect.
  virtual int read(int memory, SymInt bytes, const Node& access, int offsets) = 0;
  virtual int write(int memory, const Node& access, int array, int offsets) = 0;
};

struct Run {
  std::map<int, int> memories;  // At the end, for each storage that is an input or a result.

  struct Touch {
    const Node* access;
    SymInt bytes;  // Of the memory.
    bool is_of_an_input;
  };
  std::vector<Touch> touches;
};

/// Each node acts on whole arrays, in order. For a kernel that is right only if its threads do not race.
/// Marks for writing in place are ignored.
Run run_module(const Module& module, Semantics& semantics);

}  // namespace stridefuzz::engine
