// A user's operators. One keeps to its schema, and one does not.

#include <ATen/core/Tensor.h>
#include <torch/library.h>

#include <csignal>
#include <cstdlib>
#include <cstring>

namespace {

void scale(at::Tensor& x, const std::optional<at::Tensor>& calls) {
  if (std::getenv("FAULT") != nullptr && calls) std::raise(SIGSEGV);
  if (std::getenv("OVERRUN") != nullptr) std::memset(x.mutable_data_ptr(), 1, x.nbytes() + 200);
  x.mul_(2);
  if (calls) calls->add_(1);
}

at::Tensor successor(const at::Tensor& x) {
  if (x.numel() > 0) *static_cast<char*>(x.mutable_data_ptr()) ^= 1;
  return x.add(1);
}

}  // namespace

// NOLINTNEXTLINE(*)
TORCH_LIBRARY(mine, library) {
  library.def("scale_(Tensor(a!) x, Tensor(b!)? calls) -> ()");
  library.def("successor(Tensor x) -> Tensor");
  library.impl("scale_", c10::kCPU, scale);
  library.impl("successor", c10::kCPU, successor);
}
