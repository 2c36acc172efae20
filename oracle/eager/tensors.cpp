#include "oracle/eager/tensors.h"

#include <algorithm>
#include <cstring>

#include "oracle/eager/devices.h"
#include "oracle/eager/operators.h"
#include "support/text.h"

namespace stridefuzz::oracle {

Ints addresses_of(const at::Tensor& tensor) {
  return addresses_of(tensor.sizes().vec(), tensor.strides().vec(), tensor.storage_offset());
}

bool is_within_its_storage(const at::Tensor& tensor) {
  if (tensor.numel() == 0) return true;
  auto first = static_cast<double>(tensor.storage_offset());  // Doubles cannot overflow on a wild stride.
  double last = first;
  for (std::int64_t dim = 0; dim < tensor.dim(); ++dim) {
    const double reach = static_cast<double>(tensor.size(dim) - 1) * static_cast<double>(tensor.stride(dim));
    (reach < 0 ? first : last) += reach;
  }
  return first >= 0 && tensor.storage().data() != nullptr &&
         (last + 1) * static_cast<double>(tensor.itemsize()) <=
             static_cast<double>(tensor.storage().nbytes());
}

Elements elements_of(const at::Tensor& tensor) {
  const std::size_t width = tensor.itemsize();
  const DType dtype = dtype_of(tensor.scalar_type());
  const auto* storage = static_cast<const char*>(tensor.storage().data());
  if (tensor.numel() == 0) return {dtype};
  // Some derivatives give a zero that has no memory.
  if (storage == nullptr) return {dtype, std::string(tensor.numel() * width, '\0')};
  if (!tensor.is_cpu()) return elements_of(copies_on(c10::kCPU, {tensor})[0]);
  if (tensor.is_contiguous() && !is_lazy(tensor))
    return {dtype, Bytes::copy_of({storage + tensor.storage_offset() * width, tensor.numel() * width})};

  std::string bytes(tensor.numel() * width, '\0');
  char* next = bytes.data();
  for_each_address(tensor.sizes(), tensor.strides(), tensor.storage_offset(), [&](std::int64_t address) {
    std::memcpy(next, storage + address * width, width);
    if (is_lazy(tensor)) {
      const std::complex<double> value =
          tensor.is_conj() ? std::conj(decode(next, dtype)) : decode(next, dtype);
      encode(next, dtype, tensor.is_neg() ? -value : value);
    }
    next += width;
  });
  return {dtype, std::move(bytes)};
}

std::optional<bool> has_grad_fn(const at::Tensor& tensor) {
  try {
    return tensor.grad_fn() != nullptr;
  } catch (const c10::Error&) {
    return std::nullopt;
  }
}

std::string message_of(const std::exception& error) {
  const auto* from_torch = dynamic_cast<const c10::Error*>(&error);
  return std::string(first_line(from_torch != nullptr ? from_torch->what_without_backtrace() : error.what()));
}

}  // namespace stridefuzz::oracle
