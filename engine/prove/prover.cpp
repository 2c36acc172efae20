#include "engine/prove/prover.h"

#include <ranges>

#include "engine/passes/passes.h"
#include "engine/prove/kernel_faults.h"
#include "engine/prove/single_elements.h"
#include "engine/prove/whole_arrays.h"
#include "support/errors.h"

namespace stridefuzz::engine {
namespace {

using Result = Answer::Result;

/// Past what 16 bits hold, and still quick to run.
constexpr int kFar = 66'000;
constexpr std::size_t kMostGoals = 24;

std::set<int> symbols_in_sizes(const Shapes& shapes, std::span<const Module* const> traced) {
  std::set<int> symbols;
  for (const Module* module : traced) {
    for (const Node& node : module->graph.nodes) {
      for (const SymInt size : node.shape()) collect_symbols(shapes, size, symbols);
    }
  }
  return symbols;
}

using AccessPair = std::pair<const Node*, const Node*>;

/// In each kernel, the accesses to one buffer of which at least one stores. A store pairs with itself too.
std::vector<AccessPair> rivals_in(const Schedule& schedule) {
  std::vector<AccessPair> pairs;
  for (const Step& step : schedule.steps) {
    for (const Node& store : step.body) {
      for (const Node& other :
           store.kind == Node::Kind::Store ? std::span(step.body) : std::span<const Node>()) {
        if (other.is_access() && other.memory == store.memory && !(store.accumulates && other.accumulates))
          pairs.emplace_back(&store, &other);
      }
    }
  }
  return pairs;
}

/// The parts of one claim, up to the first that is not proved.
class Conjunction {
 public:
  template <typename Ask>
  void add(const Ask& ask) {
    if (answer.result != Result::Proved) return;
    const bool had_concrete_sizes = answer.has_concrete_sizes;
    answer = ask();
    answer.has_concrete_sizes |= had_concrete_sizes;
  }

  Answer answer{Result::Proved};
};

template <typename Prove>
Answer unless_it_gives_up(const Prove& prove) try {
  return prove();
} catch (const GiveUp& given_up) {
  return {.detail = given_up.reason};
} catch (const Refusal& refusal) {
  return {.detail = refusal.what()};
} catch (const z3::exception& error) {
  return {.detail = error.msg()};
}

}  // namespace

struct Prover::State {
  State(const Compilation& compilation, std::span<const Module* const> traced)
      : compiled(compilation),
        sizes(symbols_in_sizes(compiled.shapes, traced)),
        general(context, compiled, Solver::Guards::Assumed),
        concrete(context, compiled, Solver::Guards::Assumed, sizes.empty() ? std::set{kNone} : sizes),
        accesses(general) {}

  /// For all sizes if the solver can, and else for those of the hints.
  template <typename Fault>
  Answer look_for(const Fault& fault, const std::string& detail) {
    Answer answer = sizes.empty() ? Answer() : general.look_for(fault(general), detail);
    return answer.result == Result::Unknown ? concrete.look_for(fault(concrete), detail) : answer;
  }

  Answer no_new_race(const Module& before, const Run& earlier, const Module& after) {
    std::set<std::pair<int, int>> settled;
    for (const Run::Touch& touch : earlier.touches) {
      const Node& node = *touch.access;  // Whether a write may overlap itself is for its caller to mind.
      if (node.is_work() && !node.accumulates) settled.emplace(accesses.id_of(node), kNone);
    }
    const auto key = [&](const AccessPair& pair) {
      return std::pair(accesses.id_of(*pair.first),
                       pair.first == pair.second ? kNone : accesses.id_of(*pair.second));
    };
    for (const AccessPair& pair : rivals_in(before.schedule)) settled.insert(key(pair));
    Conjunction all;
    for (const AccessPair& pair : rivals_in(after.schedule)) {
      const auto [store, other] = key(pair);
      if (!settled.emplace(store, other).second) continue;
      const bool is_one_layout = (other == kNone || other == store) && !pair.first->indirect;
      if (is_one_layout ? accesses.is_injective(store) : other != kNone && accesses.are_apart(store, other))
        continue;
      all.add([&] {
        return look_for([&](Solver& solver) { return collide(solver, *pair.first, *pair.second, true); },
                        "two threads of a kernel race");
      });
    }
    return all.answer;
  }

  Answer no_new_overrun(const Run& earlier, const Run& later) {
    std::set<std::pair<int, SymIntKey>> settled;
    for (const Run::Touch& touch : earlier.touches)
      settled.emplace(accesses.id_of(*touch.access), key_of(touch.bytes));
    Conjunction all;
    for (const Run::Touch& touch : later.touches) {
      if (!settled.emplace(accesses.id_of(*touch.access), key_of(touch.bytes)).second) continue;
      if (touch.access->indirect) throw GiveUp{"an access by indices from data has changed"};
      all.add([&] {
        return look_for([&](Solver& solver) { return !lies_within(solver, *touch.access, touch.bytes); },
                        "an access lies outside its memory");
      });
    }
    return all.answer;
  }

  Answer same_elements(const Module& before, const Module& after) {
    SingleElements elements(concrete);
    const Run earlier = run_module(before, elements);
    const z3::expr is_defined = elements.writes_are_defined();
    const Run later = run_module(after, elements);
    for (const Run::Touch& touch : later.touches) {
      std::set<int> symbols = sizes;
      for (const SymInt size : touch.access->shape()) collect_symbols(compiled.shapes, size, symbols);
      if (symbols != sizes) throw GiveUp{"the pass makes a size depend on a stride or an offset"};
    }
    z3::expr_vector differences(context);
    for (const auto& [storage, memory] : earlier.memories)
      differences.push_back(elements.differ(later.memories.at(storage), memory));
    return concrete.look_for(is_defined && z3::mk_or(differences), "a result differs");
  }

  /// A call in which two accesses overlap that cannot at the sizes of the hints.
  Ints sizes_in_doubt() {
    for (const auto& [a, b] : accesses.doubts) {
      if (!concrete.rules_out(collide(concrete, accesses[a], accesses[b], false))) continue;
      Answer answer = general.look_for(collide(general, accesses[a], accesses[b], false), "");
      if (answer.result == Result::Counterexample) return answer.facts;
    }
    return {};
  }

  Answer same_results(const Module& before, Module after) {
    if (after.form == Form::Placed) {  // What writing in place does shows only in its schedule.
      schedule(after);
      after.form = Form::Scheduled;
    }
    accesses.doubts.clear();
    WholeArrays arrays(accesses);
    const Run earlier = run_module(before, arrays);
    const Run later = run_module(after, arrays);
    if (!std::ranges::equal(std::views::keys(earlier.memories), std::views::keys(later.memories)))
      throw GiveUp{"the pass changes which storages are results"};
    Conjunction all;
    all.add([&] { return no_new_race(before, earlier, after); });
    all.add([&] {
      const auto is_refined = [&](const auto& entry) {
        return arrays.refines(later.memories.at(entry.first), entry.second);
      };
      return std::ranges::all_of(earlier.memories, is_refined) ? Answer{Result::Proved}
                                                               : same_elements(before, after);
    });
    all.add([&] { return no_new_overrun(earlier, later); });
    if (all.answer.result == Result::Proved && all.answer.has_concrete_sizes)
      all.answer.facts = sizes_in_doubt();
    return all.answer;
  }

  /// The inputs that do not overlap themselves in the call that was compiled do not in others.
  z3::expr inputs_nest(Solver& solver) {
    z3::expr all = context.bool_val(true);
    for (const TensorState& input : compiled.analysis.entry) {
      Layout hinted = input.ref.layout;
      for (Shape* part : {&hinted.sizes, &hinted.strides}) {
        for (SymInt& value : *part) value = value.hint();
      }
      if (nests(solver, hinted).simplify().is_true()) all = all && nests(solver, input.ref.layout);
    }
    return all;
  }

  Answer safe_kernel(const Executable& executable, const Launch& launch) {
    const std::vector<KernelHazard> for_all = hazards_of(general, executable, launch);
    const std::vector<KernelHazard> for_these = hazards_of(concrete, executable, launch);
    Conjunction all;
    for (std::size_t i = 0; i < for_these.size(); ++i) {
      const KernelHazard& hazard = for_these[i];
      const auto happens = [&](Solver& solver) {
        const z3::expr& alone = (&solver == &general ? for_all[i] : hazard).happens;
        return hazard.is_of_two_stores ? alone && inputs_nest(solver) : alone;
      };
      all.add([&] {
        if (!hazard.depends_on_data)
          return all.answer.has_concrete_sizes ? concrete.look_for(happens(concrete), hazard.what)
                                               : look_for(happens, hazard.what);
        if (general.rules_out(happens(general))) return Answer{Result::Proved};
        return concrete.rules_out(happens(concrete)) ? Answer{Result::Proved, true}
                                                     : Answer{.detail = "an address comes from data"};
      });
    }
    return all.answer;
  }

  /// A proof at the hints' sizes is one for all, if the guards allow no others.
  Answer settled(Answer answer) const {
    if (is_vacuous) return {.detail = "the assumptions contradict each other"};
    answer.has_concrete_sizes &= !sizes.empty();
    return answer;
  }

  const Compilation& compiled;
  std::set<int> sizes;
  z3::context context;
  Solver general;
  Solver concrete;
  Accesses accesses;
  bool is_vacuous = false;
};

bool has_solver() { return true; }

Prover::Prover(const Compilation& compiled, std::span<const Module* const> traced)
    : state_(std::make_unique<State>(compiled, traced)) {
  // The runtime gives a backward its inputs, and no guard says that they lie within their storages.
  for (const Module* module : traced) {
    WholeArrays arrays(state_->accesses);
    for (const Run::Touch& touch :
         module == traced.front() ? std::vector<Run::Touch>() : run_module(*module, arrays).touches) {
      if (!touch.is_of_an_input || touch.access->indirect) continue;
      for (Solver* solver : {&state_->general, &state_->concrete})
        solver->assume(lies_within(*solver, *touch.access, touch.bytes));
    }
  }
  state_->is_vacuous = state_->concrete.rules_out(state_->context.bool_val(true));
}

Prover::~Prover() = default;

Answer Prover::same_results(const Module& before, const Module& after) {
  return state_->settled(unless_it_gives_up([&] { return state_->same_results(before, after); }));
}

Answer Prover::safe_kernel(const Executable& executable, const Launch& launch) {
  return state_->settled(unless_it_gives_up([&] { return state_->safe_kernel(executable, launch); }));
}

std::vector<Ints> Prover::edges() {
  const Compilation& compiled = state_->compiled;
  Solver solver(state_->context, compiled, Solver::Guards::Open);
  std::vector<z3::expr> goals;
  // A pass leaves its guards and quotients after those of analysis, and they matter most.
  for (const Shapes::Atom& atom : std::views::reverse(compiled.shapes.atoms())) {
    if (!atom.fact) goals.push_back(solver.integer(atom.self) > state_->context.int_val(atom.self.hint()));
  }
  z3::expr_vector guards(state_->context);
  for (const Condition& guard : std::views::reverse(compiled.shapes.guards())) {
    const z3::expr value = solver.integer(guard.value);
    if (guard.test == Condition::Test::NotNegative) goals.push_back(value == 0);
    goals.push_back(!solver.holds(guard));
  }
  if (goals.size() > kMostGoals) goals.erase(goals.begin() + kMostGoals, goals.end());
  for (const Condition& guard : compiled.shapes.guards()) guards.push_back(solver.holds(guard));
  std::set<int> symbols;
  for (const TensorId input : compiled.analysis.inputs) {
    const Layout& layout = compiled.analysis.entry[static_cast<int>(input)].ref.layout;
    for (const Shape& part : {layout.sizes, layout.strides, Shape{layout.offset}}) {
      for (const SymInt value : part) collect_symbols(compiled.shapes, value, symbols);
    }
  }
  for (const int id : symbols | std::views::take(kMostGoals / 2))
    goals.push_back(solver.integer(compiled.shapes.atoms()[id].self) >= kFar);

  std::vector<Ints> found;
  for (z3::expr goal : goals) {
    if (solver.allows(goal && z3::mk_and(guards))) {
      goal = goal && z3::mk_and(guards);
    } else {
      for (const z3::expr& guard : guards) goal = solver.allows(goal && guard) ? goal && guard : goal;
    }
    Answer answer = solver.look_for(goal, "", /*slack=*/1.5);
    if (answer.result == Result::Counterexample && std::ranges::count(found, answer.facts) == 0)
      found.push_back(std::move(answer.facts));
  }
  return found;
}

}  // namespace stridefuzz::engine
