#include "oracle/validity/marks.h"

#include <algorithm>
#include <numeric>

#include "oracle/eager/operators.h"
#include "oracle/eager/tensors.h"

namespace stridefuzz::oracle {

Mark union_of(const Marks& marks) {
  return std::reduce(marks.begin(), marks.end(), Mark{0}, std::bit_or<Mark>());
}

std::vector<Reason> excuses_in(const Marks& marks) {
  std::vector<Reason> excuses;
  if ((union_of(marks) & kExcuses) == 0) return excuses;
  for (const Mark mark : marks)
    excuses.push_back((mark & kOverflow) != 0 ? Reason::Overflow
                      : (mark & kLayout) != 0 ? Reason::Layout
                                              : Reason::None);
  return excuses;
}

Marks& MarkedMemory::bytes_of(const c10::Storage& storage) {
  Marks& bytes =
      memories_.try_emplace(storage.unsafeGetStorageImpl(), storage.getWeakStorageImpl()).first->second.bytes;
  bytes.resize(storage.nbytes());
  return bytes;
}

Marks MarkedMemory::of(const at::Tensor& tensor) const {
  if (!has_any(tensor.storage())) return {};
  return of(tensor.storage(), dtype_of(tensor.scalar_type()), addresses_of(tensor));
}

Marks MarkedMemory::of(const c10::Storage& storage, DType dtype, const Ints& addresses) const {
  const auto found = memories_.find(storage.unsafeGetStorageImpl());
  if (found == memories_.end()) return {};
  const Marks& bytes = found->second.bytes;
  const std::size_t width = element_size(dtype);
  Marks marks;
  marks.reserve(addresses.size());
  for (const std::size_t address : addresses) {
    Mark& mark = marks.emplace_back();
    for (std::size_t at = address * width; at < std::min((address + 1) * width, bytes.size()); ++at)
      mark |= bytes[at];
  }
  if (union_of(marks) == 0) marks.clear();
  return marks;
}

void MarkedMemory::set(const at::Tensor& tensor, const Marks& marks) {
  if (has_any(tensor.storage())) {
    Marks& bytes = bytes_of(tensor.storage());
    const auto width = static_cast<std::int64_t>(tensor.itemsize());
    for (const std::int64_t address : addresses_of(tensor))
      std::fill_n(bytes.begin() + address * width, width, 0);
  }
  add(tensor, marks);
}

void MarkedMemory::add(const at::Tensor& tensor, const Marks& marks) {
  if (union_of(marks) == 0) return;
  seen_ |= union_of(marks);
  Marks& bytes = bytes_of(tensor.storage());
  const std::size_t width = tensor.itemsize();
  const Ints addresses = addresses_of(tensor);
  for (std::size_t i = 0; i < addresses.size(); ++i) {
    for (std::size_t byte = 0; byte < width; ++byte) bytes.at(addresses[i] * width + byte) |= marks.at(i);
  }
}

void MarkedMemory::add_to_all(const c10::Storage& storage, Mark mark) {
  seen_ |= mark;
  for (Mark& byte : bytes_of(storage)) byte |= mark;
}

}  // namespace stridefuzz::oracle
