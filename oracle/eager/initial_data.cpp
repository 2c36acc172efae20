#include "oracle/eager/initial_data.h"

#include <algorithm>
#include <cmath>

#include "corpus/format/limits.h"
#include "support/errors.h"

namespace stridefuzz::oracle {

Ints contiguous_strides(const Ints& sizes) {
  Ints strides(sizes.size(), 1);
  for (std::size_t dim = sizes.size(); dim-- > 1;)
    strides[dim - 1] = strides[dim] * std::max<std::int64_t>(sizes[dim], 1);
  return strides;
}

std::int64_t storage_needed(const Ints& sizes, const Ints& strides, std::int64_t offset) {
  if (std::ranges::count(sizes, 0) > 0) return 0;
  for (std::size_t dim = 0; dim < sizes.size(); ++dim) offset += (sizes[dim] - 1) * strides[dim];
  return offset + 1;
}

TensorLiteral::TensorLiteral(Ints given_sizes, std::optional<Ints> given_strides, std::int64_t given_offset,
                             std::optional<std::int64_t> given_storage)
    : sizes(std::move(given_sizes)), offset(given_offset) {
  const auto check = [](double count) {
    if (count < 0) throw Error("sizes, strides, the offset and the storage cannot be negative");
    if (count > limits::kElements)
      throw Error("past the limit of {} elements in a tensor", limits::kElements);
  };
  double volume = 1;
  for (const std::int64_t size : sizes) check(volume *= static_cast<double>(size == 0 ? 1 : size));
  strides = given_strides ? std::move(*given_strides) : contiguous_strides(sizes);
  if (strides.size() != sizes.size())
    throw Error("there are {} sizes but {} strides", sizes.size(), strides.size());
  for (const std::int64_t stride : strides) check(static_cast<double>(stride));
  check(static_cast<double>(offset));

  const std::int64_t needed = storage_needed(sizes, strides, offset);
  storage = given_storage.value_or(needed);
  check(static_cast<double>(storage));
  if (storage < needed)
    throw Error("the layout needs {} elements, but the storage holds {}", needed, storage);
}

}  // namespace stridefuzz::oracle
