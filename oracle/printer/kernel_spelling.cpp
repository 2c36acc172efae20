#include "oracle/printer/kernel_spelling.h"

#include <fmt/ranges.h>

#include "corpus/format/print.h"
#include "support/text.h"

namespace stridefuzz::oracle {
namespace {

constexpr std::string_view kKernel =
#include "oracle/printer/templates/kernel.txt.inc"
    ;

std::string loaded(const Expr& operand) {
  return operand.kind == Expr::Kind::Variable ? fmt::format("tl.load(arg{}, mask)", operand.integer)
                                              : print_expr(operand, {});
}

}  // namespace

SpelledKernel spell_as_a_kernel(const Block& helper, const std::string& name, std::string_view launch,
                                Names& names) {
  using fmt::arg;
  std::vector<std::string> parameters;
  std::vector<std::string> kernel_parameters;
  std::vector<std::string> arguments;
  std::string body;
  for (std::size_t i = 0; i < helper.parameters; ++i) {
    parameters.push_back(fmt::format("arg{}: torch.Tensor", i));
    kernel_parameters.push_back(fmt::format("arg{0}, arg{0}_i, arg{0}_j, arg{0}_k", i));
    arguments.push_back(fmt::format("arg{0}, *(0, 0, 0, *arg{0}.stride())[-3:]", i));
    body += fmt::format("    arg{0} += i * arg{0}_i + j * arg{0}_j + k * arg{0}_k\n", i);
  }
  std::set<std::string> written;
  for (const Statement& statement : helper.statements) {
    const std::vector<Expr>& given = statement.arguments;
    const std::string_view sign = kernel_operation(statement).value();
    const std::string value =
        sign.empty() ? loaded(given[1]) : fmt::format("{} {} {}", loaded(given[0]), sign, loaded(given[1]));
    body += fmt::format("    tl.store(arg{}, {}, mask)\n", given[0].integer, value);
    written.insert(fmt::format("\"arg{}\"", given[0].integer));
  }

  const std::string kernel = names.fresh(name + "_kernel");
  const std::string launcher = names.fresh(name + "_launch");
  SpelledKernel spelled{.callee = launcher};
  std::string tuning;
  std::string registration;
  if (launch == "autotune") {
    tuning = fmt::format(
        "@triton.autotune([triton.Config({{\"BLOCK\": n}}) for n in (4, 16)], key=[], restore_value=[{}])\n",
        fmt::join(written, ", "));
  } else if (launch == "triton_op") {
    // Programs share a process, and each operator needs a name that no other has.
    spelled.callee = names.fresh(name + "_op");
    registration =
        fmt::format("\n\n{} = torch.library.triton_op(\"case_{:08x}::{}\", {}, mutates_args=[{}])",
                    spelled.callee, stable_hash(body) >> 32, name, launcher, fmt::join(written, ", "));
  }
  spelled.definition = fmt::format(
      fmt::runtime(kKernel), arg("tuning", tuning), arg("kernel", kernel), arg("launcher", launcher),
      arg("kernel_parameters", fmt::join(kernel_parameters, ", ")), arg("body", body),
      arg("parameters", fmt::join(parameters, ", ")), arg("arguments", fmt::join(arguments, ", ")),
      arg("launched", registration.empty() ? kernel : "torch.library.wrap_triton(" + kernel + ")"),
      arg("block", tuning.empty() ? ", BLOCK=4" : ""), arg("registration", registration));
  if (registration.empty()) spelled.definition.pop_back();
  return spelled;
}

}  // namespace stridefuzz::oracle
