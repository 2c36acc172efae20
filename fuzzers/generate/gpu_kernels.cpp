#include "fuzzers/generate/gpu_kernels.h"

#include <algorithm>
#include <array>

#include "corpus/format/constructs.h"
#include "corpus/format/edit.h"
#include "fuzzers/generate/operands.h"
#include "fuzzers/generate/surroundings.h"

namespace stridefuzz::fuzzers {
namespace {

Var as_a_matrix(ProgramBuilder& b, Var x) {
  if (b[x].rank() == 2) return x;
  if (b[x].rank() > 2) return b.op("flatten.using_ints", {x, 0, -2});
  return b.op("stack", {Expr::list({x, b.op("flip", {x, b[x].rank() == 0 ? Ints() : Ints{0}})})});
}

/// Copies of `x` along `dim`, up to at least that length. An uneven part is added, so that blocks differ.
Var lengthened(ProgramBuilder& b, Var x, int dim, std::int64_t length) {
  if (b[x].rank() == 0 || b[x].sizes[dim] == 0) return x;
  Ints repeats(b[x].rank(), 1);
  repeats[dim] = length / b[x].sizes[dim] + 1;
  const Var copies = b.op("repeat", {x, repeats});
  if (b[x].dtype == DType::Bool || b.random.chance(0.3)) return copies;
  Ints shape(b[x].rank(), 1);
  shape[dim] = -1;
  const Var steps = b.op("floor_divide", {b.op("arange", {b.size(copies, dim)}), length / 5});
  const Var fitting = b.op("to.dtype", {b.op("view", {steps, shape}), b[x].dtype});
  return b.op(b.random.one_of({"add.Tensor", "sub.Tensor"}), {copies, fitting});
}

Var reduced(ProgramBuilder& b, Var x, int dim) {
  if (b[x].rank() <= dim) return x;
  const bool keeps = b.random.chance(0.3);
  switch (b.random.index(is_floating(b[x].dtype) ? 8 : 5)) {
    case 0: return b.op(b.random.one_of({"amax", "amin"}), {x, Ints{dim}, keeps});
    case 1: return b.op(b.random.one_of({"argmax", "argmin", "max.dim", "min.dim"}), {x, dim, keeps});
    case 2: return b.op(b.random.one_of({"any.dim", "all.dim"}), {b.op("gt.Scalar", {x, 9}), dim, keeps});
    case 5: return b.op(b.random.one_of({"mean.dim", "logsumexp"}), {x, Ints{dim}, keeps});
    case 6: return b.op(b.random.one_of({"var.correction", "var_mean.correction"}), {x, Ints{dim}});
    case 7: return b.op("slice.Tensor", {b.op("softmax.int", {x, dim}), dim, 0, {}, b[x].sizes[dim] / 9 + 1});
    default: return b.op("sum.dim_IntList", {x, Ints{dim}, keeps});
  }
}

/// Inductor loops over an inner dim beyond 1024, and splits it beyond 8192. An outer one needs far less.
void long_reduction(ProgramBuilder& b, Var x) {
  const bool is_outer = b.random.chance(0.5);
  x = is_outer ? as_a_matrix(b, x) : b.op("flatten.using_ints", {x});
  x = lengthened(b, x, 0, is_outer ? b.random.one_of({70, 140, 300}) : b.random.one_of({1100, 2100, 8300}));
  b.observe({reduced(b, x, 0)});
  if (b.random.chance(0.3)) b.observe({reduced(b, x, 0)});
}

/// As the backward of a layer norm has them.
void reductions_in_both_orders(ProgramBuilder& b, Var x) {
  x = as_a_matrix(b, x);
  if (b[x].rank() != 2) return;
  const std::int64_t rows = b.random.one_of({9, 17, 40, 70});
  x = b.op("clone", {lengthened(b, x, 0, rows)}, {{"memory_format", Expr::word("contiguous_format")}});
  b.observe({b.op("mm", {x, b.op("t", {b.op("slice.Tensor", {x, 0, 0, 1})})})});  // So that it is in memory.
  b.observe({reduced(b, x, 1), b.op("sum.dim_IntList", {b.op("mul.Tensor", {x, 2}), Ints{0}})});
}

void any_scan(ProgramBuilder& b, Var x) {
  if (b[x].rank() == 0) return;
  const bool is_split = b.random.chance(0.3);
  if (is_split) x = lengthened(b, b.op("flatten.using_ints", {x}), 0, 8300);
  const int dim = any_dim(b, x);
  const char* op = b.random.one_of({"cumsum", "cumsum", "cumprod", "cummax", "cummin", "logcumsumexp"});
  const Var scanned = b.op(op, {std::string_view(op) == "cumprod" ? b.op("sign", {x}) : x, dim});
  b.observe({is_split ? b.op("slice.Tensor", {scanned, 0, 1, {}, 257}) : scanned});
}

void any_sort(ProgramBuilder& b, Var x) {
  if (b[x].rank() == 0) return;
  const Statement sort{
      "sort.stable", {x}, {{"stable", true}, {"dim", any_dim(b, x)}, {"descending", b.random.chance(0.5)}}};
  for (const Var result : b.add(sort, true).value_or(std::vector<Var>())) b.observe({result});
}

/// Many lanes add to each element.
void accumulation(ProgramBuilder& b, Var x) {
  if (b[x].rank() == 0) return;
  const int dim = any_dim(b, x);
  const Var index =
      b.op("remainder.Scalar", {b.op("arange", {b.size(x, dim)}), b.random.one_of({1, 2, 3, 5})});
  const Var start = b.random.chance(0.5) ? x : b.op("zeros_like", {x});
  Ints shape(b[x].rank(), 1);
  shape[dim] = -1;
  const Var spread = b.op("expand_as", {b.op("view", {index, shape}), x});
  const Expr how = Expr::string(b.random.one_of({"sum", "sum", "amax", "amin"}));
  const Var result = b.random.chance(0.4) ? b.op("index_add", {start, dim, index, x})
                                          : b.op("scatter_reduce.two", {start, dim, spread, x, how},
                                                 {{"include_self", b.random.chance(0.7)}});
  b.observe({b.random.chance(0.5) ? result : b.any(Role::Compute, result)});
}

/// If the write is fused with a read of other elements, the blocks race.
void write_back(ProgramBuilder& b, Var x) {
  const Var input = b.input();
  if (b[input].rank() == 0) return;
  const Var moved = b.random.chance(0.5) ? b.any_of("roll flip cumsum transpose", input)
                                         : b.op("sub.Tensor", {input, reduced(b, input, any_dim(b, input))});
  const Var value = b.op("mul.Tensor", {b.op("reshape", {moved, b.sizes(input)}), 2});
  b.change(input, b.random.one_of({"copy_", "add_.Tensor"}), {input, value});
  b.observe({x});
}

void over_a_list(ProgramBuilder& b, Var x) {
  const Expr tensors = Expr::list({x, b.input(), b.any(Role::View, b.input())});
  const Statement statement = b.random.one_of<Statement>({{"_foreach_add.Scalar", {tensors, 2}},
                                                          {"_foreach_mul.List", {tensors, tensors}},
                                                          {"_foreach_neg", {tensors}},
                                                          {"_foreach_maximum.Scalar", {tensors, 1}}});
  for (const Var result : b.add(statement, true).value_or(std::vector<Var>()))
    b.observe({b.random.chance(0.7) ? result : b.op("add.Tensor", {result, 1})});
}

/// An intermediate that a kernel of ATen reads has its strides padded.
void padded_operand(ProgramBuilder& b, Var x) {
  x = b.op("add.Tensor", {as_a_matrix(b, x), 1});
  b.observe({b.op("mm", {x, b.op("t", {b.op("neg", {x})})})});
  if (b[x].rank() > 0) b.observe({reduced(b, x, any_dim(b, x))});
}

void shift_by_one_element(Statement& literal) {
  if (literal.arguments.size() > 2 && !literal.arguments[2].items.empty()) {
    std::vector<Expr>& data = literal.arguments[2].items;
    data.insert(data.begin(), Expr(data.back()));
  }
  if (literal.keyword("offset") == nullptr) literal.keywords.push_back({"offset", 0});
  for (Keyword& keyword : literal.keywords) {
    if (keyword.name == "offset" || keyword.name == "storage") ++keyword.value.integer;
  }
}

void add_misaligned_call(Random& random, Case& program) {
  Case longer = program;
  Block& call = longer.calls.emplace_back(program.calls[0]);
  call.is_spare = true;
  for (Statement& statement : call.statements) {
    if (statement.op == "tensor" && random.chance(0.8)) shift_by_one_element(statement);
  }
  if (call.statements != program.calls[0].statements && is_valid(longer)) program = std::move(longer);
}

}  // namespace

void add_gpu_kernel(ProgramBuilder& b, Var x) {
  using Choice = std::pair<void (*)(ProgramBuilder&, Var), double>;
  constexpr auto kChoices = std::to_array<Choice>({{long_reduction, 4},
                                                   {reductions_in_both_orders, 2},
                                                   {any_scan, 2},
                                                   {any_sort, 1},
                                                   {accumulation, 1.5},
                                                   {write_back, 1},
                                                   {over_a_list, 1},
                                                   {padded_operand, 1}});
  constexpr std::int64_t kEnoughToSplit = 20'000;
  const std::int64_t usual = std::exchange(b.most_elements, kEnoughToSplit);
  b.random.pick(kChoices, &Choice::second).first(b, x);
  b.most_elements = usual;
}

void add_users_kernel(ProgramBuilder& b) {
  const Var base = b.random.chance(0.5) ? writable(b) : b.op("clone", {b.tensor()});
  const Var written = b.random.chance(0.5) ? base : b.any(Role::View, base);
  const Var before = b.op("mul.Tensor", {written, 2});
  std::vector<Var> operands{written, b.random.one_of({before, before, written, b.op("alias", {written})})};
  if (b.random.chance(0.4)) operands.push_back(b.op(b.random.one_of({"zeros_like", "clone"}), {written}));

  Block helper{std::vector<std::string>(operands.size()), operands.size()};
  const auto any_parameter = [&] { return static_cast<Var>(b.random.index(operands.size())); };
  for (int left = b.random.one_of({1, 1, 2, 3}); left > 0; --left) {
    const bool takes_a_number = b.random.chance(0.3);
    helper.statements.push_back(
        {b.random.one_of(
             {"add_.Tensor", "sub_.Tensor", "mul_.Tensor", takes_a_number ? "add_.Tensor" : "copy_"}),
         {left == 1 ? Var{0} : any_parameter(), takes_a_number ? Expr(3) : Expr(any_parameter())}});
  }
  Statement launch{.op = "invoke",
                   .arguments = {b.define(std::move(helper), operands.size()), operands},
                   .scope = {.no_grad = b.has_gradients()},
                   .annotations = {{"as", Expr::string("triton_kernel")}}};
  if (b.random.chance(0.5))
    launch.annotations.push_back({"launch", Expr::string(std::string(b.random.pick(kLaunchForms)))});
  if (!b.add(launch, false)) return;
  if (b.random.chance(0.3)) b.any(Role::Write, base);
  if (b.random.chance(0.3)) b.add(launch, false);
  b.observe({before, operands.back(), b.random.chance(0.5) ? base : b.any(Role::Compute, base)});
}

void add_gpu_surroundings(Random& random, Case& program) {
  struct Option {
    const char* name;
    Expr value;
    double share;
  };
  const std::array<Option, 10> options{{{"triton.persistent_reductions", false, 0.3},
                                        {"triton.force_cooperative_reductions", true, 0.12},
                                        {"triton.mix_order_reduction_non_strict_mode", true, 0.6},
                                        {"triton.prefer_nd_tiling", true, 0.08},
                                        {"triton.tile_reductions", true, 0.08},
                                        {"triton.multi_kernel", 1, 0.04},
                                        {"unroll_reductions_threshold", 2, 0.3},
                                        {"combo_kernels", true, 0.2},
                                        {"padding_stride_threshold", 4, 0.25},
                                        {"triton.divisible_by_16", false, 0.02}}};
  for (const auto& [name, value, share] : options) {
    if (random.chance(share) && std::ranges::count(program.options, name, &Keyword::name) == 0)
      program.options.push_back({name, value});
  }
  // Together, these two nearly always end in one listed bug, which would hide all else in the program.
  const auto has = [&](const Option& option) {
    return std::ranges::count(program.options, option.name, &Keyword::name) > 0;
  };
  if (has(options[1]) && random.chance(0.9))
    std::erase_if(program.options, [&](const Keyword& one) { return one.name == options[2].name; });
  if (random.chance(0.3)) add_misaligned_call(random, program);
}

}  // namespace stridefuzz::fuzzers
