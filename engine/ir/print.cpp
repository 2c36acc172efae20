#include <fmt/format.h>
#include <fmt/ranges.h>

#include "corpus/format/print.h"
#include "engine/ir/module.h"
#include "support/text.h"

namespace stridefuzz::engine {
namespace {

using Kind = Node::Kind;

std::string print_node(const Node& node, std::string_view memory_word) {
  const std::string type = fmt::format("{}[{}]", node.dtype, fmt::join(node.shape(), ", "));
  const std::string displacement = node.indirect ? fmt::format(" + %{}", node.operands().back()) : "";
  const std::string place =
      fmt::format("{}{}{}{}", node.dtype, node.layout, displacement, node.accumulates ? ", adding" : "");
  const auto& [a, b, c] = node.slots;
  switch (node.kind) {
    case Kind::Constant: return fmt::format("{} : {}", print_number(node.constant, node.dtype), type);
    case Kind::Index: return fmt::format("index {}", node.layout);
    case Kind::Map: return fmt::format("{} %{} : {}", node.math, fmt::join(node.operands(), ", %"), type);
    case Kind::Reduce: return fmt::format("reduce {} %{} : {}", node.math, a, type);
    case Kind::Load: return fmt::format("load {}{}, {}", memory_word, node.memory, place);
    case Kind::Store: return fmt::format("store %{} to {}{}, {}", a, memory_word, node.memory, place);
    case Kind::Input: return fmt::format("input {}{}", memory_word, node.memory);
    case Kind::Allocate: return fmt::format("allocate {} bytes", node.layout.offset);
    case Kind::Read: return fmt::format("read %{}, {}", a, place);
    case Kind::Write:
      return fmt::format("write %{} to %{}{}, {}", b, a, node.in_place ? " in place" : "", place);
  }
  return "";
}

std::string print_nodes(const Nodes& nodes, std::string_view memory_word, const Block& fn) {
  std::string text;
  int statement = kNone;
  for (std::size_t id = 0; id < nodes.size(); ++id) {
    const std::string result = nodes[id].kind == Kind::Store ? "" : fmt::format("%{} = ", id);
    const bool begins_statement = nodes[id].is_work() && nodes[id].statement != statement;
    if (begins_statement) statement = nodes[id].statement;
    const std::string origin = begins_statement ? "  # " + print_provenance(fn, statement) : "";
    text += fmt::format("  {}{}{}\n", result, print_node(nodes[id], memory_word), origin);
  }
  return text;
}

std::string print_schedule(const Schedule& schedule, const Block& fn) {
  std::string text;
  for (std::size_t id = 0; id < schedule.buffers.size(); ++id) {
    const auto& [bytes, storage, heir] = schedule.buffers[id];
    text += fmt::format("buffer{}: {} bytes, {}{}\n", id, bytes,
                        storage == kNone ? "scratch" : fmt::format("storage{}", storage),
                        heir == kNone ? "" : fmt::format(", donated to storage{}", heir));
  }
  for (const Step& step : schedule.steps) {
    text += step.copy ? fmt::format("copy buffer{} to buffer{}\n", step.copy->from, step.copy->to)
                      : fmt::format("kernel over [{}]:\n{}", fmt::join(step.shape(), ", "),
                                    print_nodes(step.body, "buffer", fn));
  }
  return text;
}

}  // namespace

std::string print_provenance(const Block& fn, int statement) {
  if (static_cast<std::size_t>(statement) >= fn.statements.size()) return "from no statement";
  const Statement& source = fn.statements[statement];
  return fmt::format("seq {}, line {}: {}", statement, source.position.line,
                     comment_text(print_statement(source, fn)));
}

std::string print_module(const Module& module, const Block& fn) {
  if (module.form == Form::Scheduled) return print_schedule(module.schedule, fn);
  std::string text = print_nodes(module.graph.nodes, "storage", fn);
  for (std::size_t id = 0; id < module.graph.storages.size(); ++id) {
    const NodeId value = module.graph.storages[id].value;
    if (value != kNone) text += fmt::format("  result storage{} = %{}\n", id, value);
  }
  return text;
}

}  // namespace stridefuzz::engine
