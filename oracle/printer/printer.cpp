#include "oracle/printer/printer.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "corpus/format/edit.h"
#include "corpus/format/print.h"
#include "oracle/printer/block_writer.h"
#include "support/text.h"

namespace stridefuzz::oracle {
namespace {

using Texts = std::vector<std::string>;

std::string with_return(const std::string& body, const std::string& returned) {
  return !returned.empty() ? body + "    return " + returned + "\n" : body.empty() ? "    pass\n" : body;
}

bool asks_for_gradients(const Case& program) {
  return std::ranges::any_of(blocks_of(program), [](const Block* block) {
    return std::ranges::any_of(block->statements, [](const Statement& statement) {
      return statement.op == "requires_grad_" || statement.keyword("requires_grad") != nullptr;
    });
  });
}

class ProgramPrinter {
 public:
  ProgramPrinter(const Case& program, const std::string& device)
      : program_(program), fn_(program.fn), device_(device), constructs_(program, globals_) {
    for (const Statement& statement : fn_.statements) {
      if (statement.op == "rebind" && !statement.results.empty())
        rebound_[statement.results[0]] = index_of(statement.arguments[0].var());
    }
  }

  std::string print() const {
    Texts parts = constructs_.holders();
    for (const Block& helper : fn_.helpers) {
      parts.push_back(print_helper(helper));
      std::ranges::copy(constructs_.wrappers_of(helper.helper_name), std::back_inserter(parts));
    }
    parts.push_back(print_fn());
    if (needs_a_caller(program_)) parts.insert(parts.end(), {print_caller(), "CALLER = call\n"});
    parts.push_back(print_calls());
    if (program_.after) parts.push_back(print_after(*program_.after));
    const std::string definitions = fmt::to_string(fmt::join(parts, "\n\n"));

    constexpr std::array kDynamic{"True", "None", "False"};
    std::string settings = contains(definitions, "aten.") ? "aten = torch.ops.aten\n" : "";
    if (program_.dynamic)
      settings += fmt::format("DYNAMIC = {}\n", kDynamic[static_cast<int>(program_.symbols)]);
    if (!program_.dynamic && program_.calls.size() > 1) settings += "DYNAMIC = False\n";
    if (program_.warm_cache) settings += "WARM_CACHE = True\n";
    return fmt::format("import torch\n{}\n{}{}{}", constructs_.imports(), settings,
                       settings.empty() ? "\n" : "\n\n", definitions);
  }

 private:
  std::string print_helper(const Block& helper) const {
    Names names = globals_;
    BlockWriter writer(helper, {device_, &constructs_}, names);
    const std::string body = writer.body();
    return fmt::format("def {}({}):\n{}", constructs_.name_of(helper.helper_name), writer.parameters(),
                       with_return(body, with_commas(writer.returned())));
  }

  /// It does not return rebound state: the caller reads that where it is held.
  std::string print_fn() const {
    Names names = globals_;
    BlockWriter writer(fn_, {device_, &constructs_}, names);
    const std::string body = writer.body();
    const Texts all = writer.returned();
    Texts returned;
    for (std::size_t i = 0; i < all.size(); ++i) {
      if (!rebound_.contains(fn_.returns[i])) returned.push_back(all[i]);
    }
    return fmt::format("def fn({}):\n{}", writer.parameters(),
                       with_return(body, with_commas(returned, program_.after.has_value())));
  }

  Texts context_managers() const {
    const std::array<std::string, 5> contexts{
        "", "torch.no_grad()", "torch.inference_mode()",
        fmt::format("torch.autocast({}, dtype=torch.bfloat16)", quoted_literal(split(device_, ":")[0])), ""};
    const std::string& context = contexts[static_cast<int>(fn_.context)];
    Texts managers(context.empty() ? 0 : 1, context);
    // Without this, a compiled backward takes it that it runs under autocast too.
    if (fn_.context == Context::Autocast && asks_for_gradients(program_))
      managers.emplace_back("torch._functorch.config.patch(backward_pass_autocast=\"off\")");
    for (const auto& [name, value] : program_.options) {
      managers.push_back(
          fmt::format("torch._inductor.config.patch({}, {})", quoted_literal(name), print_expr(value, {})));
    }
    return managers;
  }

  std::string print_caller() const {
    Names names = globals_;
    Texts parameters{"fn"};
    Texts arguments;
    std::string body;
    for (std::size_t i = 0; i < fn_.parameters; ++i) {
      const std::string name = parameters.emplace_back(names.fresh(fn_.names[i]));
      const Passing passing = fn_.passing_of(i);
      if (is_state(passing)) {
        body += fmt::format("{}    {}\n", constructs_.state(i).declaration,
                            constructs_.state(i).assignment_of(name));
      } else if (fn_.context == Context::Subclass) {
        arguments.push_back("Wrapper(" + name + ")");
      } else {
        arguments.push_back(passing == Passing::Number ? name + ".item()" : name);
      }
      if (program_.symbols == Symbols::Marked && passing == Passing::Argument)
        body +=
            fmt::format("    if {0}.dim() > 0:\n        torch._dynamo.maybe_mark_dynamic({0}, 0)\n", name);
    }
    const Texts managers = context_managers();
    body += managers.empty() ? "    " : fmt::format("    with {}:\n        ", with_commas(managers));
    const std::string call = fn_.context == Context::Subclass
                                 ? fmt::format("unwrapped(fn({}))\n", with_commas(arguments))
                                 : fmt::format("fn({})\n", with_commas(arguments));
    const std::string heading = fmt::format("def call({}):\n", with_commas(parameters));
    if (rebound_.empty()) return heading + body + "return " + call;

    Texts results;
    Texts outputs;
    for (const Var var : fn_.returns) {
      outputs.push_back(rebound_.contains(var)
                            ? constructs_.state(rebound_.at(var)).read
                            : results.emplace_back(names.fresh(fmt::format("out{}", outputs.size()))));
    }
    const bool as_tuple = program_.after.has_value();
    return heading +
           with_return(body + (results.empty() ? "" : with_commas(results, as_tuple) + " = ") + call,
                       with_commas(outputs, as_tuple));
  }

  std::string print_calls() const {
    Names names = globals_;
    std::string body;
    Texts tuples;
    Texts earlier;
    for (Block call : program_.calls) {
      const char letter = "xyzuvw"[tuples.size() % 6];
      for (std::string& name : call.names) name[0] = tuples.empty() || name[0] != 'x' ? name[0] : letter;
      BlockWriter writer(call, {.device = device_, .fn = &fn_, .earlier = earlier}, names);
      body += writer.body();
      earlier = writer.returned();
      tuples.push_back("(" + with_commas(earlier, true) + ")");
    }
    constexpr std::size_t kLineLength = 88;
    const std::string one_line = fmt::format("[{}]", with_commas(tuples));
    const bool fits = one_line.size() <= kLineLength || tuples.size() == 1;
    return "def calls():\n" +
           with_return(body, fits ? one_line
                                  : fmt::format("[\n        {},\n    ]", fmt::join(tuples, ",\n        ")));
  }

  std::string print_after(const Block& after) const {
    Names names = globals_;
    BlockWriter writer(after, {device_}, names);
    const std::string unpacking = after.parameters == 0
                                      ? ""
                                      : fmt::format("    {}{} = *args, *outputs\n", writer.parameters(),
                                                    after.parameters == 1 ? "," : "");
    const std::string body = unpacking + writer.body();
    return "def after(args, outputs):\n" + with_return(body, with_commas(writer.returned(), true));
  }

  const Case& program_;
  const Block& fn_;
  const std::string& device_;
  Names globals_;
  ConstructSpeller constructs_;
  std::map<Var, std::size_t> rebound_;  // From the result of a rebind to its parameter.
};

}  // namespace

bool needs_a_caller(const Case& program) {
  return !program.fn.passing.empty() || program.fn.context != Context::None || !program.options.empty() ||
         program.symbols == Symbols::Marked;
}

std::string print_python(const Case& program, const std::string& device) {
  return ProgramPrinter(program, device).print();
}

}  // namespace stridefuzz::oracle
