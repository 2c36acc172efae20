#include "engine/prove/semantics.h"

#include "engine/prove/solver.h"

namespace stridefuzz::engine {
namespace {

using Kind = Node::Kind;

class Walk {
 public:
  Walk(const Module& module, Semantics& semantics)
      : storages_(module.graph.storages), semantics_(semantics) {}

  Run over_a_graph(const Module& module) && {
    for (int id = 0; id < std::ssize(storages_); ++id) numbered_.push_back(at_first(id, storages_[id].bytes));
    const std::vector<Memory> values = run(module.graph.nodes);
    for (int id = 0; id < std::ssize(storages_); ++id) {
      const Storage& storage = storages_[id];
      // An input that is no result is only lent, whatever the trace has stored there.
      note_the_end(id, !storage.is_result              ? at_first(id, storage.bytes)
                       : module.form == Form::Mutating ? numbered_[id]
                                                       : values[storage.value]);
    }
    return std::move(run_);
  }

  Run over_a_schedule(const Schedule& schedule) && {
    for (const Buffer& buffer : schedule.buffers) numbered_.push_back(at_first(buffer.storage, buffer.bytes));
    for (const Step& step : schedule.steps) {
      run(step.body);
      if (!step.copy) continue;
      if (!identical(numbered_[step.copy->from].bytes, numbered_[step.copy->to].bytes))
        throw GiveUp{"a copy goes between buffers of two sizes"};
      numbered_[step.copy->to].id = numbered_[step.copy->from].id;
    }
    for (int id = 0; id < std::ssize(storages_); ++id) {
      const auto buffer = std::ranges::find(schedule.buffers, id, &Buffer::storage);
      note_the_end(id, buffer == schedule.buffers.end() ? at_first(id, storages_[id].bytes)
                                                        : numbered_[buffer - schedule.buffers.begin()]);
    }
    return std::move(run_);
  }

 private:
  /// Or an array, which has only the id.
  struct Memory {
    int id;
    SymInt bytes;
    bool is_an_input = false;
  };

  Memory at_first(int storage, SymInt bytes) {
    const bool is_an_input = storage != kNone && storages_[storage].is_input;
    return {is_an_input ? semantics_.input(storage) : semantics_.undefined(), bytes, is_an_input};
  }

  void note_the_end(int id, const Memory& memory) {
    if (!storages_[id].is_input && !storages_[id].is_result) return;
    if (!identical(memory.bytes, storages_[id].bytes))
      throw GiveUp{"a result ends in memory of another size"};
    run_.memories[id] = memory.id;
  }

  Memory access(const Node& node, Memory memory, int first, int second) {
    run_.touches.push_back({&node, memory.bytes, memory.is_an_input});
    if (node.kind == Kind::Load || node.kind == Kind::Read)
      return {semantics_.read(memory.id, memory.bytes, node, first)};
    memory.id = semantics_.write(memory.id, node, first, second);
    if (node.kind == Kind::Store) numbered_[node.memory] = memory;
    return memory;
  }

  std::vector<Memory> run(const Nodes& nodes) {
    std::vector<Memory> values;
    for (const Node& node : nodes) {
      Semantics::Operands operands{kNone, kNone, kNone};
      std::ranges::transform(node.operands(), operands.begin(), [&](NodeId id) { return values[id].id; });
      if (node.is_access()) {
        values.push_back(access(node, numbered_[node.memory], operands[0], operands[1]));
      } else if (node.kind >= Kind::Read) {
        values.push_back(access(node, values[node.slots[0]], operands[1], operands[2]));
      } else if (node.kind >= Kind::Input) {
        values.push_back(node.kind == Kind::Input ? numbered_[node.memory]
                                                  : at_first(kNone, node.layout.offset));
      } else {
        values.push_back(
            {semantics_.compute(node, node.operands().empty() ? node : nodes[node.slots[0]], operands)});
      }
    }
    return values;
  }

  const std::vector<Storage>& storages_;
  Semantics& semantics_;
  std::vector<Memory> numbered_;
  Run run_;
};

}  // namespace

Run run_module(const Module& module, Semantics& semantics) {
  return module.form == Form::Scheduled ? Walk(module, semantics).over_a_schedule(module.schedule)
                                        : Walk(module, semantics).over_a_graph(module);
}

}  // namespace stridefuzz::engine
