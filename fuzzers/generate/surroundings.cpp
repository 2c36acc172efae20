#include "fuzzers/generate/surroundings.h"

#include <algorithm>
#include <array>

#include "corpus/format/constructs.h"
#include "corpus/format/edit.h"
#include "fuzzers/generate/inputs.h"
#include "oracle/eager/schema.h"
#include "oracle/observe/observation.h"

namespace stridefuzz::fuzzers {
namespace {

bool follows_the_format(const Case& program) {
  try {
    oracle::check_operators(program, "");
    return true;
  } catch (const InputError&) {
    return false;
  }
}

/// Settings, and most kinds of state, mean nothing in eager.
bool run_alike_in_eager(const Case& a, const Case& b) {
  const auto matters = [](Passing passing) {
    return passing == Passing::Number || passing == Passing::Parameter;
  };
  return a.fn.context == b.fn.context && a.fn.context != Context::Subclass && a.calls == b.calls &&
         a.fn.statements == b.fn.statements && a.after == b.after &&
         (a.fn.passing == b.fn.passing || std::ranges::none_of(b.fn.passing, matters)) &&
         std::ranges::count(a.fn.passing, Passing::Number) ==
             std::ranges::count(b.fn.passing, Passing::Number);
}

bool try_edit(Case& program, const std::function<void(Case&)>& edit) {
  Case edited = program;
  edit(edited);
  if (edited == program ||
      !std::ranges::all_of(blocks_of(edited), [](Block* block) { return renumber(*block); }))
    return false;
  give_plain_names(edited);
  if (run_alike_in_eager(program, edited) ? !follows_the_format(edited) : !is_valid(edited)) return false;
  program = std::move(edited);
  return true;
}

std::vector<std::size_t> parameters_where(const Block& fn, bool (*fits)(Passing)) {
  std::vector<std::size_t> found;
  for (std::size_t i = 0; i < fn.parameters; ++i) {
    if (fits(fn.passing_of(i))) found.push_back(i);
  }
  return found;
}

/// Each edit is one of the surroundings, for a case that may have others already.
class Edits {
 public:
  Edits(Random& random, const Policy& policy) : random_(random), policy_(policy) {}

  /// Inputs that alias become tied or aliased state. A parameter may be frozen or thawed in a later call.
  void make_state(Case& program) const {
    using enum Passing;
    const Passing kind =
        random_.one_of({Parameter, Parameter, Buffer, Buffer, Attribute, Item, Global, Closure});
    std::vector<std::size_t> plain =
        parameters_where(program.fn, [](Passing passing) { return passing == Argument; });
    random_.shuffle(plain);
    plain.resize(std::min<std::size_t>(plain.size(), random_.one_of({1, 1, 2, 4})));
    for (const std::size_t place : plain) {
      set_passing(program.fn, place, kind);
      if (kind != Parameter) continue;
      for (Block& call : program.calls) make_a_leaf(call, place);
    }
  }

  /// The next call finds the state as this one leaves it.
  void keep_state(Case& program) const {
    if (parameters_where(program.fn, is_state).empty()) make_state(program);
    Block call = program.calls.back();
    const std::vector<std::size_t> state = parameters_where(program.fn, is_state);
    for (const std::size_t place : state) call.returns[place] = call.append("kept", {});
    program.calls.push_back(std::move(call));
    if (state.empty() || program.after || policy_.profile.gradients == 0 || !random_.chance(0.2)) return;
    const std::size_t handles = program.fn.parameters + program.fn.returns.size();
    program.after = Block{std::vector<std::string>(handles), handles};
    program.after->statements.push_back(
        {"requires_grad_", {static_cast<Var>(state[0]), random_.chance(0.6)}});
  }

  void rebind_state(Case& program) const {
    Block& fn = program.fn;
    if (parameters_where(fn, is_state).empty()) make_state(program);
    const std::vector<std::size_t> state = parameters_where(fn, is_state);
    if (state.empty() || fn.returns.empty()) return;
    Var& result = random_.pick(fn.returns);
    result = fn.append("rebind", {static_cast<Var>(random_.pick(state)), result});
  }

  /// A constant becomes an argument, with another value in each call.
  void pass_a_number(Case& program) const {
    Block& fn = program.fn;
    const std::size_t place = fn.parameters;
    if (numbers_in(fn).empty()) return;
    insert_parameter(fn, place);
    if (program.after) insert_parameter(*program.after, place);
    set_passing(fn, place, Passing::Number);
    const std::vector<Expr*> numbers = numbers_in(fn);
    Expr value = std::exchange(*random_.pick(numbers), static_cast<Var>(place));
    const DType dtype = value.kind == Expr::Kind::Int ? DType::Int64 : DType::Float64;
    if (program.calls.size() == 1) program.calls.resize(random_.between(1, 3), Block(program.calls[0]));
    for (Block& call : program.calls) {
      call.returns.push_back(call.append("tensor", {dtype, Ints(), Expr::list({value})}));
      value = dtype == DType::Int64 ? Expr(value.integer + random_.between(0, 1)) : Expr(value.real * 2);
    }
  }

  void break_the_graph(Case& program) const {
    std::vector<Statement>& statements = program.fn.statements;
    for (int count = random_.one_of({1, 1, 2}); count > 0 && statements.size() > 1; --count)
      statements[random_.between(1, std::ssize(statements) - 1)].graph_break = true;
  }

  void enter_a_context(Case& program) const {
    using enum Context;
    const bool may_autocast = policy_.profile.takes_dispatch_modes && policy_.allows(DType::BFloat16);
    program.fn.context = random_.one_of({NoGrad, InferenceMode, may_autocast ? Autocast : NoGrad});
    if (program.fn.context != Autocast) program.after.reset();
  }

  void wrap_in_a_subclass(Case& program) const {
    program.fn.context = Context::Subclass;
    program.after.reset();
  }

  /// Automatic shapes start static, and so need a second call with other sizes.
  void choose_symbols(Case& program) const {
    if (!policy_.filter.dynamic.empty()) return;
    program.dynamic = true;
    program.symbols = program.calls.size() > 1 && random_.chance(0.8) ? Symbols::Automatic : Symbols::Marked;
  }

  void set_an_option(Case& program) const {
    const std::string name(random_.pick(kOptionNames));
    if (std::ranges::count(program.options, name, &Keyword::name) > 0) return;
    const bool is_usually_off =
        name == "aggressive_fusion" || name == "force_layout_optimization" || name == "memory_planning";
    program.options.push_back(
        {name, name == "max_fusion_size" ? Expr(random_.between(1, 2)) : Expr(is_usually_off)});
  }

  /// A graph from the cache must not serve a call with other aliasing.
  void warm_the_cache(Case& program) const {
    program.warm_cache = true;
    const InputKinds kinds = input_kinds_of(program.calls[0]);
    if (program.calls.size() == 1 && !kinds.empty())
      program.calls.push_back(make_call(random_.next(), kinds));
  }

 private:
  void make_a_leaf(Block& call, std::size_t place) const {
    const auto source =
        std::ranges::find(call.statements, std::vector{call.returns[place]}, &Statement::results);
    if (source == call.statements.end() || source->op == "tensor" || source->op == "kept") return;
    call.returns[place] = call.append("detach", {call.returns[place]});
  }

  std::vector<Expr*> numbers_in(Block& fn) const {
    std::vector<Expr*> numbers;
    for (Statement& statement : fn.statements) {
      const std::vector<oracle::Schema::Slot>& slots = oracle::find_schema(statement.op)->arguments;
      for (std::size_t i = 0; i < statement.arguments.size() && statement.op != "register_hook"; ++i) {
        Expr& argument = statement.arguments[i];
        const bool is_small_integer = argument.kind == Expr::Kind::Int && argument.integer > -100 &&
                                      argument.integer < 100 &&
                                      (slots[i].type != oracle::Schema::Type::Int || slots[i].symbolic);
        if ((is_small_integer && policy_.allows(DType::Int64)) ||
            (argument.kind == Expr::Kind::Float && policy_.allows(DType::Float64)))
          numbers.push_back(&argument);
      }
    }
    return numbers;
  }

  Random& random_;
  const Policy& policy_;
};

}  // namespace

bool is_valid(const Case& program) { return follows_the_format(program) && oracle::is_well_defined(program); }

std::vector<Surrounding> surroundings_for(const Policy& policy) {
  const double settings = policy.profile.takes_inductor_settings ? 1 : 0;
  const bool is_python = policy.profile.spelling == Spelling::Python;
  const auto by = [&policy](void (Edits::*edit)(Case&) const) {
    return [&policy, edit](Random& random, Case& program) {
      return try_edit(program, std::bind_front(edit, Edits(random, policy)));
    };
  };
  return {{"state", 3, by(&Edits::make_state)},
          {"kept state", 2, by(&Edits::keep_state)},
          {"rebound state", 1, by(&Edits::rebind_state)},
          {"a number as an argument", 1.5, by(&Edits::pass_a_number)},
          {"a graph break", is_python ? 3 : 0.2, by(&Edits::break_the_graph)},
          {"a context", 2, by(&Edits::enter_a_context)},
          // Few programs allow it, so it is tried often.
          {"a subclass", policy.profile.takes_dispatch_modes ? 4.0 : 0.0, by(&Edits::wrap_in_a_subclass)},
          {"a choice of symbols", is_python ? 1.5 : 0.1, by(&Edits::choose_symbols)},
          {"an option", 3 * settings, by(&Edits::set_an_option)},
          {"a warm cache", policy.profile.is_for_a_gpu ? 0 : 0.5 * settings, by(&Edits::warm_the_cache)}};
}

void add_surroundings(Random& random, const Policy& policy, Case& program) {
  constexpr int kTries = 3;
  const std::vector<Surrounding> choices = surroundings_for(policy);
  for (int tries = 0, wanted = random.one_of({1, 1, 2}); tries < kTries && wanted > 0; ++tries) {
    if (random.pick(choices, &Surrounding::weight).add(random, program)) --wanted;
  }
}

void free_what_is_grown(Case& program) {
  const auto grows_an_input = [&](const Statement& statement) {
    return statement.op == "resize_storage" && statement.arguments[1] != Expr(0) &&
           index_of(statement.arguments[0].var()) < program.fn.parameters;
  };
  const auto growth = std::ranges::find_if(program.fn.statements, grows_an_input);
  if (growth == program.fn.statements.end()) return;
  try_edit(program, [place = index_of(growth->arguments[0].var())](Case& edited) {
    for (Block& call : edited.calls) call.statements.push_back({"resize_storage", {call.returns[place], 0}});
  });
}

void choose_code_options(Random& random, Case& program) {
  std::erase_if(program.options, [](const Keyword& option) { return option.name.starts_with("cpp."); });
  // Half keep the widest that the machine has, as users do.
  if (random.chance(0.5))
    program.options.push_back({std::string(kVectorWidth), random.one_of({256, 256, 1})});
  if (random.chance(0.8)) return;
  // Then small tensors get the parallel loops that users get on large ones.
  program.options.push_back({"cpp.threads", random.one_of({2, 3})});
  program.options.push_back({"cpp.min_chunk_size", 4});
}

void add_kept_buffer(Random& random, const Policy& policy, Case& program) {
  const oracle::Run run = oracle::observe_untried(program).run;
  std::vector<std::size_t> plain =
      parameters_where(program.fn, [](Passing passing) { return passing == Passing::Argument; });
  if (run.empty() || plain.empty()) return;
  random.shuffle(plain);
  const auto written =
      std::ranges::find_if(plain, [&](std::size_t place) { return run[0].inputs[place].data_changed; });
  const std::size_t buffer = written == plain.end() ? plain.front() : *written;
  try_edit(program, [&](Case& edited) {
    std::vector<Statement>& statements = edited.fn.statements;
    if (written == plain.end() && policy.allows("add_.Tensor"))
      statements.insert(statements.begin() + random.between(0, std::ssize(statements)),
                        {"add_.Tensor", {static_cast<Var>(buffer), 1}});
    set_passing(edited.fn, buffer, Passing::Buffer);
    Edits(random, policy).keep_state(edited);
  });
}

void inherit_surroundings(const Case& parent, Case& program) {
  try_edit(program, [&](Case& edited) {
    edited.fn.passing = parent.fn.passing;
    edited.fn.context = parent.fn.context;
    if (edited.dynamic) edited.symbols = parent.symbols;
    edited.options = parent.options;
    edited.warm_cache = parent.warm_cache;
  });
}

Case with_plain_calls(Case program) {
  std::erase_if(program.calls, [](const Block& call) { return call.is_spare || keeps_state(call); });
  return program;
}

}  // namespace stridefuzz::fuzzers
