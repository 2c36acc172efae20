// From the solver's answers, which are numbers, to claims and to cases that can be run.

#include <fmt/ranges.h>

#include <deque>

#include "corpus/format/constructs.h"
#include "corpus/format/edit.h"
#include "corpus/format/print.h"
#include "engine/prove/prover.h"
#include "engine/runtime/function.h"
#include "engine/runtime/tensors.h"
#include "oracle/observe/observe.h"
#include "oracle/targets/engine_target.h"
#include "support/errors.h"
#include "support/process.h"

namespace stridefuzz::oracle {
namespace {

using engine::Compilation;
using engine::TensorState;

// What the interpreter and the oracle get through in a few seconds.
constexpr double kMostElementsToRun = 1 << 19;
constexpr std::int64_t kMostBytesToRun = 1 << 23;
constexpr std::int64_t kLargeFact = 1 << 15;

/// The arguments of a call that has given facts, and the aliasing of the call that was compiled.
class SolvedCall {
 public:
  SolvedCall(const Compilation& compiled, const Ints& facts)
      : analysis_(compiled.analysis), values_(compiled.shapes, facts) {}

  bool can_run() const {
    return std::ranges::all_of(analysis_.inputs, [&](engine::TensorId id) {
      double elements = 1;
      for (const std::int64_t size : evaluate(input(id).ref.shape(), values_))
        elements *= static_cast<double>(size);
      const std::int64_t compiled_for = analysis_.expected_facts[input(id).ref.storage].hint();
      return elements <=
                 std::max(kMostElementsToRun, static_cast<double>(input(id).ref.layout.elements().hint())) &&
             bytes_of(input(id)) <= std::max(kMostBytesToRun, compiled_for);
    });
  }

  std::string numbers(const Block& fn) const {
    std::vector<std::string> parts;
    for (std::size_t i = 0; i < analysis_.inputs.size(); ++i) {
      const engine::Layout& layout = input(analysis_.inputs[i]).ref.layout;
      parts.push_back(fmt::format("{} has sizes {}, strides {} and offset {}", fn.names[i],
                                  evaluate(layout.sizes, values_), evaluate(layout.strides, values_),
                                  values_(layout.offset)));
    }
    return fmt::to_string(fmt::join(parts, "; "));
  }

  Block block() const {
    Block call;
    std::map<int, Var> storages;
    std::map<engine::TensorId, Var> tensors;
    for (const engine::TensorId id : analysis_.inputs) {
      if (!tensors.contains(id)) tensors[id] = add_tensor(call, input(id), storages);
      call.returns.push_back(tensors[id]);
    }
    return call;
  }

 private:
  const TensorState& input(engine::TensorId id) const { return analysis_.entry[static_cast<int>(id)]; }
  std::int64_t bytes_of(const TensorState& tensor) const {
    return values_(analysis_.expected_facts[tensor.ref.storage]);
  }

  Var add_tensor(Block& call, const TensorState& tensor, std::map<int, Var>& storages) const {
    const engine::Ref& ref = tensor.ref;
    const Ints sizes = evaluate(ref.shape(), values_);
    const Ints strides = evaluate(ref.layout.strides, values_);
    const std::int64_t offset = values_(ref.layout.offset);
    std::vector<const TensorState*> sharers;
    int widest = 1;
    for (const TensorState& other : analysis_.entry) {
      if (other.ref.storage != ref.storage) continue;
      sharers.push_back(&other);
      widest = std::max(widest, element_size(other.ref.dtype));
    }
    const DType dtype = sharers.front()->ref.dtype;
    const std::int64_t elements = (bytes_of(tensor) + widest - 1) / widest * widest / element_size(dtype);
    const bool has_history =
        std::ranges::any_of(sharers, [](const TensorState* one) { return one->grad_fn.exists(); });
    Var made{};
    if (sharers.size() == 1 && !has_history) {
      made = call.append("tensor", {dtype, sizes},
                         {{"strides", strides}, {"offset", offset}, {"storage", elements}});
    } else {
      if (!storages.contains(ref.storage)) {
        made =
            call.append("tensor", {dtype, Ints{elements}},
                        has_history ? std::vector<Keyword>{{"requires_grad", true}} : std::vector<Keyword>());
        storages[ref.storage] = has_history ? call.append("clone", {made}) : made;
      }
      made = storages[ref.storage];
      if (ref.dtype != dtype) made = call.append("view.dtype", {made, ref.dtype});
      made = call.append("as_strided", {made, sizes, strides, offset});
      if (!tensor.grad_fn.exists() && (has_history || tensor.is_grad_leaf))
        made = call.append("detach", {made});
    }
    if (ref.signs.is_conj) made = call.append("_conj", {made});
    if (ref.signs.is_neg) made = call.append("_neg_view", {made});
    return tensor.is_grad_leaf ? call.append("requires_grad_", {made}) : made;
  }

  const engine::Analysis& analysis_;
  engine::Valuation values_;
};

std::string case_with(Case program, std::vector<Block> calls) {
  program.calls = std::move(calls);
  for (Block& call : program.calls) call.is_spare = false;
  give_plain_names(program);
  return print_case(program);
}

struct Rewrite {
  std::string graph;
  std::string pass;
  engine::Module before;
  engine::Module after;
};

/// The proofs about one compilation, which `call` has caused.
class CompilationProofs {
 public:
  CompilationProofs(const Case& program, const Block& call, const Compilation& compiled, std::string name,
                    std::span<const engine::Module* const> traced, Proofs& proofs)
      : program_(program),
        call_(call),
        compiled_(compiled),
        name_(std::move(name)),
        prover_(compiled, traced),
        proofs_(proofs) {}

  void of_a_pass(const Rewrite& rewrite) {
    add({name_ + ", " + rewrite.graph, rewrite.pass}, rewrite.graph == "forward",
        [&] { return prover_.same_results(rewrite.before, rewrite.after); });
  }

  void of_kernels() {
    int number = 0;
    for (const engine::Executable* executable : compiled_.executables()) {
      for (const engine::Executable::Step& step : executable->steps) {
        if (!step.copy)
          add({fmt::format("{}, kernel {}", name_, ++number)}, executable == &compiled_.forward,
              [&] { return prover_.safe_kernel(*executable, step.launch); });
      }
    }
  }

  void add_edges() {
    for (const Ints& facts : prover_.edges()) {
      const SolvedCall solved(compiled_, facts);
      if (!solved.can_run()) continue;
      proofs_.edges.push_back(case_with(program_, {call_, solved.block()}));
      if (std::ranges::none_of(facts, [](std::int64_t fact) { return fact >= kLargeFact; })) continue;
      // A pass may go by the numbers of the call that it is compiling.
      Case alone = program_;
      for (const bool is_dynamic : {true, false}) {
        alone.dynamic = is_dynamic;
        proofs_.edges.push_back(case_with(alone, {solved.block()}));
      }
    }
  }

 private:
  void add(Claim claim, bool is_of_the_forward, const std::function<engine::Answer()>& ask) {
    using Result = engine::Answer::Result;
    const double begun = cpu_seconds();
    const engine::Answer answer = ask();
    claim.seconds = cpu_seconds() - begun;
    claim.has_concrete_sizes = answer.has_concrete_sizes;
    claim.detail = answer.detail;
    if (answer.result == Result::Proved) claim.answer = Claim::Answer::Proved;
    if (answer.result == Result::Proved && !answer.facts.empty()) {
      const SolvedCall solved(compiled_, answer.facts);
      if (solved.can_run()) claim.witnesses.push_back(case_with(program_, {call_, solved.block()}));
    }
    if (answer.result == Result::Counterexample) {
      const SolvedCall solved(compiled_, answer.facts);
      claim.detail += " where " + solved.numbers(program_.fn);
      if (solved.can_run()) {
        claim.witnesses.push_back(case_with(program_, {call_, solved.block()}));
      } else {
        claim.detail += ", which is too large to run";
        // Arithmetic that the solver only fails to understand would differ in a small call too. And it does
        // not know all that holds of a backward's inputs.
        if (answer.is_smallest && is_of_the_forward) claim.answer = Claim::Answer::Refuted;
      }
    }
    // The solver chooses no values, and those of the case may matter.
    if (claim.answer == Claim::Answer::Unknown) claim.witnesses.push_back(case_with(program_, {call_}));
    proofs_.claims.push_back(std::move(claim));
  }

  const Case& program_;
  const Block& call_;
  const Compilation& compiled_;
  std::string name_;
  engine::Prover prover_;
  Proofs& proofs_;
};

}  // namespace

Proofs prove_compilations(const Case& program, engine::Options options, const std::string& only_pass,
                          ProofRequest request) {
  std::deque<Rewrite> rewrites;
  for (engine::Pass& pass : options.pipeline) {
    pass.run = [&rewrites, inner = pass](engine::Module& module) {
      Rewrite& rewrite = rewrites.emplace_back(Rewrite{"probe", inner.name, module});
      inner.run(module);
      rewrite.after = module;
      rewrite.after.form = inner.leaves;
    };
  }
  options.observe = [&](std::string_view graph, std::string_view, const engine::Module&) {
    rewrites.back().graph = graph;
  };
  engine::CompiledFunction function(program.fn, program.dynamic, options, engine::make_interpreter());
  Proofs proofs;
  for (std::size_t call = 0; call < program.calls.size() && !keeps_state(program.calls[call]); ++call) {
    rewrites.clear();
    function.compile_for(arguments_of_call(program, call));
    if (rewrites.empty()) continue;
    std::vector<const engine::Module*> traced;
    for (const Rewrite& rewrite : rewrites) {
      if (rewrite.before.form == engine::Form::Mutating && rewrite.graph != "probe")
        traced.push_back(&rewrite.before);
    }
    CompilationProofs one(program, program.calls[call], *function.compilations().back(),
                          fmt::format("compilation {}", function.compilations().size()), traced, proofs);
    for (const Rewrite& rewrite : rewrites) {
      if ((only_pass.empty() || rewrite.pass == only_pass) && !identical(rewrite.before, rewrite.after))
        one.of_a_pass(rewrite);
    }
    if (request.of_kernels) one.of_kernels();
    if (std::exchange(request.wants_edges, false)) one.add_edges();
  }
  return proofs;
}

}  // namespace stridefuzz::oracle
