#include "oracle/printer/construct_spelling.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "corpus/format/edit.h"
#include "corpus/format/print.h"
#include "oracle/eager/construct_rules.h"
#include "oracle/printer/kernel_spelling.h"
#include "support/text.h"

namespace stridefuzz::oracle {
namespace {

using Texts = std::vector<std::string>;

constexpr std::string_view kClosure =
#include "oracle/printer/templates/closure.py.inc"
    ;

constexpr std::string_view kWrapper =
#include "oracle/printer/templates/wrapper.py.inc"
    ;
constexpr std::string_view kRecordGrad =
#include "oracle/printer/templates/record_grad.py.inc"
    ;

constexpr std::string_view kModule = R"(class {kind}(torch.nn.Module):
    def forward(self, *args):
        return {helper}(*args)


{name} = {kind}()
)";

/// The backward is the helper's own derivative, so that the Function means what the helper does.
constexpr std::string_view kFunction = R"(class {name}(torch.autograd.Function):
    @staticmethod
    def forward(ctx, {parameters}):
        ctx.save_for_backward({saved})
{marking}        return {results}

    @staticmethod
    def backward(ctx, *grads):
        def again({parameters}):
{copying}            return {results}

        return torch.func.vjp(again, *ctx.saved_tensors)[1](grads)
)";

constexpr std::string_view kOperator = R"(def {kernel}({parameters}):
    return {helper}({arguments})


{name} = torch.library.custom_op(
    "{space}::{helper}", {kernel}, mutates_args=[{written}], schema="({schema}) -> {results}"
)
{name}.register_fake({kernel})
)";

std::string as_tuple(const Texts& items) { return "(" + with_commas(items, true) + ")"; }

Texts numbered(std::string_view stem, std::size_t count) {
  Texts names;
  while (names.size() < count) names.push_back(fmt::format("{}{}", stem, names.size()));
  return names;
}

std::string key_of(const Statement& statement) {
  return fmt::format("{} {} {} {}", statement.arguments[0].text, annotation_of(statement, "as"),
                     annotation_of(statement, "written"), annotation_of(statement, "launch"));
}

}  // namespace

ConstructSpeller::ConstructSpeller(const Case& program, Names& names) : fn_(program.fn), names_(names) {
  if (!has_constructs(program) && program.options.empty()) return;
  // What the text below has of its own, and what a repro adds to it.
  for (const std::string_view name : split(
           "fn call calls after model holder items closure checkpoint scan while_loop types ctx grads again "
           "written self CALLER DYNAMIC WARM_CACHE SPARE_CALLS CALL_CONTEXT FULLGRAPH observe agree compare "
           "compiled backend keywords run root has_history leaves_behind os sys traceback Wrapper unwrapped "
           "RecordGrad triton tl",
           " "))
    names.fresh(std::string(name));
  std::size_t most_parameters = 0;
  for (const Block& helper : fn_.helpers) most_parameters = std::max(most_parameters, helper.parameters);
  for (const std::string& name : numbered("arg", most_parameters)) names.fresh(name);
  // A prefix keeps them from hiding Python's own functions.
  for (const Block& helper : fn_.helpers) {
    const std::string& name = helper.helper_name;
    helpers_[name] = names.fresh(name.starts_with("helper") ? name : "helper_" + name);
  }
  for (std::size_t i = 0; i < fn_.passing.size(); ++i) {
    if (is_state(fn_.passing[i])) hold_state(i);
  }
  for (const Block* block : functions_of(program)) {
    for (const Statement& statement : block->statements) {
      if (statement.op == "rebind") state_.at(index_of(statement.arguments[0].var())).is_rebound = true;
      if (statement.op == "invoke" && !wrapped_.contains(key_of(statement))) wrap(statement);
      if (statement.op == "record_grad" && std::ranges::count(holders_, kRecordGrad) == 0)
        holders_.emplace_back(kRecordGrad);
      if (statement.op == "while_loop" || statement.op == "scan")
        imports_.insert(fmt::format("from torch._higher_order_ops.{0} import {0}\n", statement.op));
    }
  }
  if (fn_.context == Context::Subclass) {
    holders_.emplace_back(kWrapper);
    imports_.insert("from torch.utils._pytree import tree_map_only\n");
    imports_.insert("from torch.utils._python_dispatch import return_and_correct_aliasing\n");
  }
  if (fn_.context == Context::Autocast) imports_.insert("import torch._functorch.config\n");
  if (!program.options.empty()) imports_.insert("import torch._inductor.config\n");
}

std::string ConstructSpeller::imports() const {
  return fmt::to_string(fmt::join(imports_.rbegin(), imports_.rend(), ""));
}

void ConstructSpeller::hold_state(std::size_t parameter) {
  const Passing passing = fn_.passing[parameter];
  const std::string_view kind = kPassingNames[static_cast<int>(passing)];
  const std::string name = names_.fresh(fmt::format("{}_{}", kind, fn_.names[parameter]));
  const auto holder = [&](std::string_view definition) -> std::string& {
    const auto found =
        std::ranges::find_if(holders_, [&](const std::string& text) { return text.starts_with(definition); });
    return found != holders_.end() ? *found : holders_.emplace_back(definition);
  };
  StateSpelling& state = state_[parameter];
  switch (passing) {
    case Passing::Attribute:
      holder("holder = types.SimpleNamespace()\n");
      imports_.insert("import types\n");
      state.read = "holder." + name;
      break;
    case Passing::Item:
      holder("items = {}\n");
      state.read = fmt::format("items[{}]", quoted_literal(fn_.names[parameter]));
      break;
    case Passing::Global:
      holders_.push_back(name + " = None\n");
      state = {.read = name, .declaration = fmt::format("    global {}\n", name)};
      break;
    case Passing::Closure:
      holder(kClosure);
      state = {.read = name + "()", .setter = names_.fresh("set_" + name)};
      holders_.push_back(fmt::format("{}, {} = closure()\n", name, state.setter));
      break;
    default:
      holder("model = torch.nn.Module()\n") += fmt::format("model.register_{}(\"{}\", None)\n", kind, name);
      state.read = "model." + name;
  }
}

void ConstructSpeller::wrap(const Statement& statement) {
  const std::size_t index = index_of_helper(fn_.helpers, statement.arguments[0].text);
  Wrapped& wrapped = wrapped_[key_of(statement)] = {.helper = fn_.helpers[index].helper_name};
  const std::string& helper = name_of(wrapped.helper);
  switch (wrapper_of(statement)) {
    case Wrapper::None: wrapped.callee = helper; break;
    case Wrapper::Module:
      wrapped.callee = names_.fresh(helper + "_module");
      wrapped.definition = fmt::format(kModule, fmt::arg("kind", names_.fresh("Module_" + helper)),
                                       fmt::arg("helper", helper), fmt::arg("name", wrapped.callee));
      break;
    case Wrapper::Checkpoint: imports_.insert("from torch.utils.checkpoint import checkpoint\n"); break;
    case Wrapper::NestedCompileRegion:
      wrapped.callee = names_.fresh(helper + "_region");
      wrapped.definition =
          fmt::format("{} = torch.compiler.nested_compile_region({})\n", wrapped.callee, helper);
      break;
    case Wrapper::AutogradFunction: wrap_as_function(index, wrapped); break;
    case Wrapper::CustomOp: wrap_as_operator(index, annotation_of(statement, "written"), wrapped); break;
    case Wrapper::TritonKernel: {
      const SpelledKernel kernel =
          spell_as_a_kernel(fn_.helpers[index], helper, annotation_of(statement, "launch"), names_);
      wrapped.callee = kernel.callee;
      wrapped.definition = kernel.definition;
      imports_.insert("import triton\nimport triton.language as tl\n");
    }
  }
}

/// A Function must mark and return what it writes.
void ConstructSpeller::wrap_as_function(std::size_t helper, Wrapped& wrapped) {
  const Block& body = fn_.helpers[helper];
  const std::vector<bool> writes = effects_of(fn_.helpers, helper).writes;
  const Texts parameters = numbered("arg", body.parameters);
  const std::string call = fmt::format("{}({})", name_of(wrapped.helper), with_commas(parameters));
  Texts saved = parameters;
  Texts dirty;
  Texts results{body.returns.size() == 1 ? call
                : body.returns.empty()   ? "*(" + call + " or ())"
                                         : "*" + call};
  std::string copying;
  for (std::size_t i = 0; i < writes.size(); ++i) {
    if (!writes[i]) continue;
    saved[i] += ".clone()";
    dirty.push_back(parameters[i]);
    copying += fmt::format("            {} = {}\n", parameters[i], saved[i]);
    if (std::ranges::count(body.returns, static_cast<Var>(i)) == 0) results.push_back(parameters[i]);
  }
  const std::string name = names_.fresh("Function_" + name_of(wrapped.helper));
  wrapped.callee = name + ".apply";
  wrapped.definition = fmt::format(
      kFunction, fmt::arg("name", name), fmt::arg("parameters", with_commas(parameters)),
      fmt::arg("saved", with_commas(saved)),
      fmt::arg("marking",
               dirty.empty() ? "" : fmt::format("        ctx.mark_dirty({})\n", with_commas(dirty))),
      fmt::arg("copying", copying), fmt::arg("results", as_tuple(results)));
}

void ConstructSpeller::wrap_as_operator(std::size_t helper, std::string_view form, Wrapped& wrapped) {
  const std::vector<bool> writes = effects_of(fn_.helpers, helper).writes;
  const std::string_view optional = form.starts_with("optional") ? "?" : "";
  Texts parameters;
  Texts schema;
  Texts written;
  if (form.ends_with("list") && std::ranges::count(writes, true) > 0) {
    wrapped.listed = writes;
    parameters = {"written"};
    schema = {fmt::format("Tensor(a!)[]{} written", optional)};
    written = {"\"written\""};
  }
  Texts arguments = numbered("arg", writes.size());
  for (std::size_t i = 0, in_list = 0; i < writes.size(); ++i) {
    if (writes[i] && !wrapped.listed.empty()) {
      arguments[i] = fmt::format("written[{}]", in_list++);
      continue;
    }
    parameters.push_back(arguments[i]);
    schema.push_back(writes[i] ? fmt::format("Tensor(a{}!){} {}", i, optional, arguments[i])
                               : "Tensor " + arguments[i]);
    if (writes[i]) written.push_back(quoted_literal(arguments[i]));
  }
  // Programs share a process, and each operator needs a name that no other has.
  const std::uint64_t hash = stable_hash(print_case({.fn = {.helpers = fn_.helpers}}) + std::string(form));
  const std::string space = fmt::format("case_{:08x}", hash >> 32);
  const std::string& name = name_of(wrapped.helper);
  const Texts results(fn_.helpers[helper].returns.size(), "Tensor");
  wrapped.callee = fmt::format("torch.ops.{}.{}", space, name);
  wrapped.definition = fmt::format(
      kOperator, fmt::arg("kernel", names_.fresh(name + "_kernel")),
      fmt::arg("name", names_.fresh(name + "_op")), fmt::arg("helper", name), fmt::arg("space", space),
      fmt::arg("parameters", with_commas(parameters)), fmt::arg("arguments", with_commas(arguments)),
      fmt::arg("written", with_commas(written)), fmt::arg("schema", with_commas(schema)),
      fmt::arg("results", results.size() == 1 ? results[0] : "(" + with_commas(results) + ")"));
}

Texts ConstructSpeller::wrappers_of(const std::string& helper) const {
  Texts definitions;
  for (const auto& [key, wrapped] : wrapped_) {
    if (wrapped.helper == helper && !wrapped.definition.empty()) definitions.push_back(wrapped.definition);
  }
  return definitions;
}

std::string ConstructSpeller::invoke(const Statement& statement, Texts operands) const {
  const Wrapped& wrapped = wrapped_.at(key_of(statement));
  if (wrapper_of(statement) == Wrapper::Checkpoint && statement.spelling == Spelling::Shorthand)
    return fmt::format("checkpoint(lambda: {}({}), use_reentrant=False)", name_of(wrapped.helper),
                       with_commas(operands));
  if (wrapper_of(statement) == Wrapper::Checkpoint) {
    operands.insert(operands.begin(), name_of(wrapped.helper));
    return fmt::format("checkpoint({}, use_reentrant=False)", with_commas(operands));
  }
  if (!wrapped.listed.empty()) {
    Texts written;
    Texts others{""};
    for (std::size_t i = 0; i < operands.size(); ++i)
      (wrapped.listed[i] ? written : others).push_back(operands[i]);
    others[0] = "[" + with_commas(written) + "]";
    operands = others;
  }
  std::string call = fmt::format("{}({})", wrapped.callee, with_commas(operands));
  const std::size_t results = statement.results.size();
  if (wrapper_of(statement) != Wrapper::AutogradFunction || results == 0) return call;
  return call + (results == 1 ? "[0]" : fmt::format("[:{}]", results));
}

std::string ConstructSpeller::closed_over(const Expr& helper, std::size_t count, const Texts& captured,
                                          bool needs_tuple) const {
  if (captured.empty() && !needs_tuple) return name_of(helper.text);
  Texts arguments = numbered("arg", count);
  const std::string parameters = with_commas(arguments);
  arguments.insert(arguments.end(), captured.begin(), captured.end());
  const std::string call = fmt::format("{}({})", name_of(helper.text), with_commas(arguments));
  return fmt::format("lambda {}: {}", parameters, needs_tuple ? as_tuple({call}) : call);
}

std::string ConstructSpeller::spell(const Statement& statement, const PythonSpeller& speller) const {
  const std::vector<Expr>& given = statement.arguments;
  const auto text = [&](std::size_t i) { return speller.expression(given[i]).text; };
  const auto items = [&](const Expr& list) {
    Texts texts;
    for (const Expr& item : list.items) texts.push_back(speller.expression(item).text);
    return texts;
  };
  const Texts last = items(given.back());
  if (statement.op == "invoke") return invoke(statement, last);
  if (statement.op == "cond" && statement.spelling == Spelling::Shorthand) {
    return fmt::format("torch.cond({0}, lambda: {1}({3}), lambda: {2}({3}))", text(0), name_of(given[1].text),
                       name_of(given[2].text), with_commas(last));
  }
  if (statement.op == "cond") {
    return fmt::format("torch.cond({}, {}, {}, {})", text(0), name_of(given[1].text), name_of(given[2].text),
                       as_tuple(last));
  }
  if (statement.op == "scan")
    return fmt::format("scan({}, {}, {})", closed_over(given[0], 2, last, false), text(1), text(2));
  if (statement.op == "vmap")
    return fmt::format("torch.vmap({})({})", closed_over(given[0], 1, last, false), text(1));
  if (statement.op == "func_grad") {
    Texts arguments{"arg0"};
    arguments.insert(arguments.end(), last.begin(), last.end());
    return fmt::format(
        "torch.func.grad(lambda arg0: {}({}).sum())({}).clone(memory_format=torch.contiguous_format)",
        name_of(given[0].text), with_commas(arguments), text(1));
  }
  const Texts carried = items(given[2]);
  const bool is_lone = carried.size() == 1;
  return fmt::format("while_loop({}, {}, {}){}", closed_over(given[0], carried.size(), last, false),
                     closed_over(given[1], carried.size(), last, is_lone), as_tuple(carried),
                     is_lone ? "[0]" : "");
}

}  // namespace stridefuzz::oracle
