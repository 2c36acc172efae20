#include "engine/driver/compile.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "engine/autograd/partition.h"
#include "engine/codegen/cuda.h"
#include "engine/passes/passes.h"

namespace stridefuzz::engine {
namespace {

void drop_lone_bases(Analysis& analysis) {
  for (std::size_t i = 0; i < analysis.outputs.size(); ++i) {
    TensorState& output = analysis.tracer[analysis.outputs[i]];
    if (analysis.output_kinds[i] != OutputKind::UnsafeViewAlias || output.origin != ViewOrigin::Plain)
      continue;
    if (analysis.tracer.grad_fn(analysis.outputs[i]).exists()) output.base = TensorId::None;
  }
}

/// Storage identity has followed every set_, so nothing else can reach a storage that is not here.
std::vector<bool> visible_storages(const Analysis& analysis) {
  std::vector<bool> visible;
  for (const Storage& storage : analysis.tracer.graph.storages) visible.push_back(storage.is_input);
  for (const TensorId id : analysis.visible_tensors()) {
    if (const int storage = analysis.tracer[id].ref.storage; storage != kNone) visible[storage] = true;
  }
  return visible;
}

/// A leaf's accumulator holds the leaf, so a caller who walks the history can reach it.
std::vector<TensorId> hidden_leaves(const Analysis& analysis) {
  const std::vector<TensorId> visible = analysis.visible_tensors();
  std::vector<TensorId> leaves;
  for (const GradNode& node : analysis.tracer.history) {
    if (node.kind == GradNode::Kind::Accumulator && !std::ranges::binary_search(visible, node.tensor))
      leaves.push_back(node.tensor);
  }
  return leaves;
}

/// Compiles the graph so far, with `element` as its only result.
Probe probe_for(const Analysis& so_far, const Ref& element, const Options& options) {
  Module module{.graph = so_far.tracer.graph};
  module.graph.storages[element.storage].is_result = true;
  run_passes(options.pipeline, module, {});
  return {lower(module.schedule, options.wide_indices), module.graph.storages.size(), element.storage};
}

/// A symbol is never negative, so a probe's fact is the magnitude of its number.
std::int64_t fact_for(std::int64_t number) { return std::abs(std::max(number, -INT64_MAX)); }

}  // namespace

std::shared_ptr<const Compilation> compile(const Block& fn, const Signature& signature, bool dynamic,
                                           const Options& options, const ProbeRunner& run) {
  auto compiled = std::make_shared<Compilation>();
  Shapes& shapes = compiled->shapes;
  Ints facts = signature.facts();
  const auto measure = [&](const Analysis& so_far, const Ref& element, bool as_constant) {
    Probe& probe = compiled->probes.emplace_back(probe_for(so_far, element, options));
    probe.guards = shapes.guards().size();
    const std::int64_t number = run(probe, Valuation(shapes, facts));
    facts.push_back(fact_for(number));
    if (as_constant || facts.back() < 2) return probe.expected = number;
    const SymInt symbol =
        shapes.symbol(fmt::format("u{}", compiled->probes.size() - 1), facts.size() - 1, facts.back(), 2);
    return probe.expected = number < 0 ? -symbol : symbol;
  };
  Analysis& analysis = compiled->analysis = analyze(fn, signature, dynamic, shapes, measure);
  if (options.drop_lone_base) drop_lone_bases(analysis);
  if (options.on_analysis) options.on_analysis(analysis);
  std::vector<bool> visible = visible_storages(analysis);
  for (const TensorId leaf : hidden_leaves(analysis)) visible[analysis.tracer[leaf].ref.storage] = true;

  std::vector<Backward> backwards = differentiate(analysis, visible, shapes, facts);
  compiled->later_facts.assign(facts.begin() + std::ssize(analysis.expected_facts), facts.end());

  Module forward{.graph = {analysis.tracer.graph.storages, std::move(analysis.tracer.graph.nodes)}};
  for (std::size_t id = 0; id < visible.size(); ++id) forward.graph.storages[id].is_result = visible[id];
  for (const Backward& backward : backwards) {
    for (const PrivateBuffer& buffer : backward.buffers)
      forward.graph.storages[buffer.forward].is_result = true;
  }

  const auto run_on_all = [&](std::span<const Pass> passes) {
    for (std::size_t i = 0; i <= backwards.size(); ++i) {
      run_passes(passes, i == 0 ? forward : backwards[i - 1].module,
                 [&](std::string_view stage, const Module& module) {
                   if (options.observe)
                     options.observe(i == 0 ? "forward" : fmt::format("backward {}", i - 1), stage, module);
                 });
    }
  };
  run_on_all(std::span(options.pipeline).first(1));
  if (options.recompute && !backwards.empty()) partition(forward.graph, backwards);
  run_on_all(std::span(options.pipeline).subspan(1));

  compiled->forward = lower(forward.schedule, options.wide_indices);
  compiled->storages = std::move(forward.graph.storages);
  for (Backward& backward : backwards) {
    Schedule schedule = std::move(backward.module.schedule);
    std::vector<int> donated;
    for (const PrivateBuffer& buffer : backward.buffers) donated.push_back(buffer.backward);
    CompiledBackward& done = compiled->backwards.emplace_back(
        CompiledBackward{std::move(backward), lower(schedule, options.wide_indices)});
    if (!options.donate || donated.empty()) continue;
    donate_buffers(schedule, donated);
    done.donating = lower(schedule, options.wide_indices);
  }
  if (options.on_compilation) options.on_compilation(*compiled);
  return compiled;
}

bool Compilation::admits(Ints& facts, const ProbeRunner& run) const {
  const Shape& expected = analysis.expected_facts;
  facts.resize(expected.size());
  facts.insert(facts.end(), later_facts.begin(), later_facts.end());
  Valuation values(shapes, facts);
  for (std::size_t i = 0; i < expected.size(); ++i) {
    if (values(expected[i]) != facts[i]) return false;
  }
  for (std::size_t i = 0; i < probes.size(); ++i) {
    if (!values.satisfies_guards(probes[i].guards) || !probes[i].executable.suits(values)) return false;
    const std::int64_t number = run(probes[i], values);
    facts[expected.size() + i] = fact_for(number);
    values = Valuation(shapes, facts);
    if (values(probes[i].expected) != number) return false;
  }
  const auto serves = [&](const Executable& executable) {
    return executable.suits(values) && executable.is_tuned_for(values);
  };
  return values.satisfies_guards() && serves(forward) &&
         std::ranges::all_of(backwards, serves, &CompiledBackward::keeping);
}

std::vector<const Executable*> Compilation::executables() const {
  std::vector<const Executable*> all;
  for (const Probe& probe : probes) all.push_back(&probe.executable);
  all.push_back(&forward);
  for (const CompiledBackward& compiled : backwards) {
    all.push_back(&compiled.keeping);
    if (compiled.donating) all.push_back(&*compiled.donating);
  }
  return all;
}

std::string print_cuda(const std::vector<const Executable*>& executables, const Block& fn) {
  std::string text = fmt::format("// Generated by stridefuzz.\n\n{}", cuda_prelude());
  std::set<std::string> defined;
  for (const Executable* executable : executables) {
    for (const auto& [copy, launch] : executable->steps) {
      if (copy) {
        text += fmt::format("\n// Copy buffer{} to buffer{}.\n", copy->from, copy->to);
        continue;
      }
      const KernelSource source = print_cuda(launch.kernel);
      text += "\n" + print_launch_comment(launch, fn);
      text +=
          defined.insert(source.name).second ? source.text : fmt::format("// {}, as above.\n", source.name);
    }
  }
  return text;
}

}  // namespace stridefuzz::engine
