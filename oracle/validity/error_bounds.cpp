#include "oracle/validity/error_bounds.h"

#include <algorithm>

#include "oracle/eager/operators.h"
#include "oracle/eager/tensors.h"

namespace stridefuzz::oracle {

const ErrorBounds::Memory* ErrorBounds::find(const c10::Storage& storage, DType dtype) const {
  const auto found = memories_.find({storage.unsafeGetStorageImpl(), part_of(dtype)});
  return found == memories_.end() ? nullptr : &found->second;
}

std::vector<double> ErrorBounds::of(const at::Tensor& tensor) const {
  const DType dtype = dtype_of(tensor.scalar_type());
  return has_any(tensor.storage(), dtype) ? of(tensor.storage(), dtype, addresses_of(tensor))
                                          : std::vector<double>();
}

std::vector<double> ErrorBounds::of(const c10::Storage& storage, DType dtype, const Ints& addresses) const {
  const Memory* memory = find(storage, dtype);
  if (memory == nullptr) return {};
  const std::size_t parts = parts_of(dtype);
  std::vector<double> bounds;
  bounds.reserve(addresses.size() * parts);
  for (const std::size_t address : addresses) {
    for (std::size_t at = address * parts; at < (address + 1) * parts; ++at)
      bounds.push_back(at < memory->bounds.size() ? memory->bounds[at] : 0);
  }
  if (std::ranges::all_of(bounds, [](double bound) { return bound == 0; })) return {};
  return bounds;
}

void ErrorBounds::set(const at::Tensor& tensor, const std::vector<double>& bounds) {
  const DType dtype = dtype_of(tensor.scalar_type());
  const c10::Storage& storage = tensor.storage();
  if (bounds.empty() && !has_any(storage, dtype)) return;
  std::vector<double>& kept =
      memories_.try_emplace({storage_id(tensor), part_of(dtype)}, storage.getWeakStorageImpl())
          .first->second.bounds;
  kept.resize(storage.nbytes() / element_size(part_of(dtype)));
  const std::size_t parts = parts_of(dtype);
  std::size_t next = 0;
  for (const std::size_t address : addresses_of(tensor)) {
    for (std::size_t part = 0; part < parts; ++part)
      kept.at(address * parts + part) = bounds.empty() ? 0 : bounds[next++];
  }
}

}  // namespace stridefuzz::oracle
