#pragma once

#include <optional>
#include <string>

#include "corpus/format/case.h"
#include "engine/ir/graph.h"

namespace stridefuzz::engine {

struct Buffer {
  SymInt bytes;
  int storage = kNone;  // The graph's storage that it is, or kNone for scratch memory.
  int heir = kNone;     // The result that takes over its memory, if it is a donated input.
};

struct Copy {
  int from;
  int to;
};

/// A copy of a whole buffer, or one kernel: a loop that runs `body` for each element of a shape.
/// What comes after a Reduce in the body runs once for each element of its result.
struct Step {
  std::optional<Copy> copy;
  Nodes body;

  const Shape& shape() const { return body.front().shape(); }
};

/// Calls `visit(int& buffer)` for each use of a buffer, in order.
template <typename Visit>
void for_each_buffer(Step& step, const Visit& visit) {
  if (step.copy) {
    visit(step.copy->from);
    visit(step.copy->to);
  }
  for (Node& node : step.body) {
    if (node.is_access()) visit(node.memory);
  }
}

struct Schedule {
  std::vector<Buffer> buffers;
  std::vector<Step> steps;
};

enum class Form : std::uint8_t {
  Mutating,    // `graph` loads from and stores to numbered storages.
  Functional,  // `graph` reads and writes storage values.
  Placed,      // Functional, with writes marked `in_place`. Moving a node would now be unsafe.
  Scheduled,   // `schedule` holds the program.
};

/// A program on its way through the passes.
struct Module {
  Form form = Form::Mutating;
  Graph graph;
  Schedule schedule;
};

/// Throws Error, naming the node, when the module breaks a rule of its form.
void verify(const Module& module);

/// Whether they are the same program, node for node.
bool identical(const Module& a, const Module& b);

std::string print_module(const Module& module, const Block& fn);

/// A statement's sequence number, source line, text and annotations, fit for a comment.
std::string print_provenance(const Block& fn, int statement);

}  // namespace stridefuzz::engine
