#include "fuzzers/measure/workloads.h"

#include <ATen/EmptyTensor.h>
#include <fmt/format.h>

#include "corpus/format/parse.h"
#include "support/text.h"

namespace stridefuzz {
namespace {

constexpr auto kWorkloads = std::to_array<Workload>({
    {"three writes in place", true, 3, "mul_.Tensor(a, 0.5);add_.Tensor(a, b);relu_(a)"},
    {"a write through a flat view", true, 3,
     "v = view(a, [-1]);mul_.Tensor(v, -1);c = add.Tensor(a, 1);return c, v"},
    {"a write to half of the rows", true, 2,
     "v = slice.Tensor(a, 0, {half});neg_(v);w = slice.Tensor(b, 0, 0, {half});neg_(w)"},
    {"two halves of one storage", true, 2, "sub_.Tensor(a, b);neg_(b)",
     "p = ones([{n}, {n}]);x = slice.Tensor(p, 0, 0, {half});y = slice.Tensor(p, 0, {half});return x, y"},
    {"inputs that overlap, off by one", true, 2, "c = sub.Tensor(a, b);return c",
     "p = ones([{area}]);x = slice.Tensor(p, 0, 1);y = slice.Tensor(p, 0, 0, -1);return x, y"},
    {"a copy from a transposed view", false, 2, "v = t(b);copy_(a, v)"},
    {"a write to every other column", false, 1, "v = slice.Tensor(a, 1, 0, None, 2);neg_(v)"},
    {"a write, and the sums of rows", false, 2, "neg_(a);s = sum.dim_IntList(a, [1]);return s"},
    {"a write, and the sums of columns", false, 2, "neg_(a);s = sum.dim_IntList(a, [0]);return s"},
    {"a write to one row, and the whole sum", false, 1,
     "v = select.int(a, 0, 7);neg_(v);s = sum(a);return s"},
    {"a write, and the sums of rows of 64", false, 2, "neg_(a);s = sum.dim_IntList(a, [1]);return s",
     "x = ones([{rows}, 64]);y = ones([1]);return x, y"},
    {"a step of Adam", true, 7,
     "p, m, v = unbind.int(a);lerp_.Scalar(m, b, 0.1);mul_.Tensor(v, 0.999);addcmul_(v, b, b, value=0.001);"
     "r = sqrt(v);add_.Tensor(r, 0.001);addcdiv_(p, m, r, value=-0.01)",
     "y = ones([{n}, {n}]);x = stack([y, y, y]);return x, y"},
    {"a decoder's step with a KV cache", false, 2,
     "slot = select.int(a, 2, 7);token = slice.Tensor(b, 0, 1);copy_(slot, token);keys, values = "
     "unbind.int(a);"
     "q = select.int(b, 0, 0);column = unsqueeze(q, 2);scores = bmm(keys, column);weights = "
     "softmax.int(scores, 1);"
     "row = transpose.int(weights, 1, 2);c = bmm(row, values);return c",
     "p = ones([{heads}, {n}, 64]);x = stack([p, p]);y = ones([3, {heads}, 64]);return x, y"},
    {"a product with a transpose, of 64 terms", false, 1, "v = t(b);c = mm(a, v);return c",
     "x = ones([{n}, 64]);y = ones([{n}, 64]);return x, y"},
    {"a square product", false, 3, "c = mm(a, b);return c"},
});

}  // namespace

Case Workload::program(std::int64_t side) const {
  const std::string text = fmt::format("stridefuzz case 1;fn(a, b):;{};call:;{}", fn, call);
  return parse_case(replace_all(fmt::format(fmt::runtime(text), fmt::arg("n", side),
                                            fmt::arg("half", side / 2), fmt::arg("area", side * side),
                                            fmt::arg("rows", side * side / 64), fmt::arg("heads", side / 64)),
                                ";", "\n"));
}

std::span<const Workload> workloads() { return kWorkloads; }

at::Tensor ballast(std::int64_t side) {
  return at::detail::empty_generic({16 * side, side}, c10::GetAllocator(c10::kCUDA),
                                   c10::DispatchKeySet(c10::DispatchKey::CUDA), at::kFloat, std::nullopt);
}

}  // namespace stridefuzz
