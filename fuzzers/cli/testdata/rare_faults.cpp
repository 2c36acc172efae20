// A plugin that is wrong only in calls that no generator makes, in the way that $FAULT names. With $GUARDED
// it makes the same rewrite where that is right.

#include <cstdlib>
#include <map>
#include <string_view>

#include "engine/passes/plugin.h"

using namespace stridefuzz::engine;

namespace {

const bool is_guarded = std::getenv("GUARDED") != nullptr;

void keep_bits(SymInt& value, int bits) {
  const std::int64_t limit = std::int64_t{1} << bits;
  if (value.hint() >= 0 && (!is_guarded || (assume(value >= 0) && assume(value < limit))))
    value = value % limit;
}

/// Whether a read of a vector follows a write to another of its length.
bool follows_a_write(const Nodes& nodes, const Node& read) {
  const Node& write = nodes[read.slots[0]];
  const auto is_dense = [](const Node& node) {
    return node.layout.rank() == 1 && !node.indirect && identical(node.layout.strides[0], 1);
  };
  return write.kind == Node::Kind::Write && is_dense(read) && is_dense(write) && read.dtype == write.dtype &&
         identical(read.shape(), write.shape());
}

template <typename Test>
void skip_the_write_if(const Nodes& nodes, Node& read, const Test& test) {
  const Node& write = nodes[read.slots[0]];
  if (follows_a_write(nodes, read) && test(read.layout.offset - write.layout.offset, read.shape()[0]))
    read.slots[0] = write.slots[0];
}

using Fault = void (*)(const Nodes&, Node& read);

Fault fault_named(std::string_view name) {
  const std::map<std::string_view, Fault> faults{
      {"offset-of-16-bits", [](const Nodes&, Node& read) { keep_bits(read.layout.offset, 16); }},
      {"offset-of-32-bits", [](const Nodes&, Node& read) { keep_bits(read.layout.offset, 32); }},
      {"stride-of-12-bits",
       [](const Nodes&, Node& read) {
         for (SymInt& stride : read.layout.strides) keep_bits(stride, 12);
       }},
      {"constant-offset-of-16-bits",
       [](const Nodes&, Node& read) {
         if (read.layout.offset.is_constant()) keep_bits(read.layout.offset, 16);
       }},
      {"stride-clamped-by-its-hint",
       [](const Nodes&, Node& read) {
         for (SymInt& stride : read.layout.strides) {
           if (stride.hint() >= 30'000 && (!is_guarded || assume(stride == 30'000))) stride = 30'000;
         }
       }},
      {"long-rows-are-aligned",
       [](const Nodes&, Node& read) {
         if (read.layout.rank() == 0 || read.shape().back() < 5000) return;
         SymInt& stride = read.layout.strides.back();
         if (!is_guarded || assume(stride == 0)) stride = 0;
       }},
      {"one-size-is-special",
       [](const Nodes&, Node& read) {
         if (read.layout.rank() != 1 || read.shape()[0] != 777) return;
         if (!is_guarded || assume(read.layout.strides[0] == 0)) read.layout.strides[0] = 0;
       }},
      {"stride-wraps-with-the-size",
       [](const Nodes&, Node& read) {
         if (read.layout.rank() == 0 || (is_guarded && !assume(read.shape()[0] < 20'000))) return;
         read.layout.strides[0] = read.layout.strides[0] * (1 - read.shape()[0] / 20'000);
       }},
      {"one-gap-is-apart",
       [](const Nodes& nodes, Node& read) {
         skip_the_write_if(nodes, read, [](SymInt gap, SymInt size) {
           return gap == 100 && (!is_guarded || assume(size <= 100));
         });
       }},
      {"long-vectors-may-touch",
       [](const Nodes& nodes, Node& read) {
         skip_the_write_if(nodes, read, [](SymInt gap, SymInt size) {
           return gap >= size - (is_guarded ? 0 : size / 200);
         });
       }},
  };

  return faults.at(name);
}

void rewrite_reads(Module& module) {
  const Fault fault = fault_named(std::getenv("FAULT"));
  for (Node& node : module.graph.nodes) {
    if (node.kind == Node::Kind::Read) fault(module.graph.nodes, node);
  }
}

}  // namespace

STRIDEFUZZ_PASS(rewrite_reads, "functionalize");
