#pragma once

#include <ATen/core/Tensor.h>

#include <unordered_map>
#include <vector>

#include "oracle/eager/elements.h"

namespace stridefuzz::oracle {

/// What is known of an element besides its value and its bound. It is a set of the bits below.
using Mark = std::uint8_t;

inline constexpr Mark kOverflow = 1;  // As Reason::Overflow.
inline constexpr Mark kLayout = 2;    // As Reason::Layout.
inline constexpr Mark kOpenSign = 4;  // If it is zero, a right compiler may give it either sign.
inline constexpr Mark kNarrowed = 8;  // A cast to fewer digits has written it.
/// These reach whatever is computed from the element.
inline constexpr Mark kExcuses = kOverflow | kLayout;

/// One for each element, in logical order. Empty if none is marked.
using Marks = std::vector<Mark>;

Mark union_of(const Marks& marks);
/// As `Elements::excuses`. An overflow comes first, since it excuses every target.
std::vector<Reason> excuses_in(const Marks& marks);

/// The marks of all memory. They are kept by byte, so neither views nor other dtypes need rules.
class MarkedMemory {
 public:
  Marks of(const at::Tensor& tensor) const;
  Marks of(const c10::Storage& storage, DType dtype, const Ints& addresses) const;
  bool has_any(const c10::Storage& storage) const {
    return memories_.contains(storage.unsafeGetStorageImpl());
  }
  /// Every mark that any element has had.
  Mark seen() const { return seen_; }

  void set(const at::Tensor& tensor, const Marks& marks);
  void add(const at::Tensor& tensor, const Marks& marks);
  void add_to_all(const c10::Storage& storage, Mark mark);

 private:
  struct Memory {
    c10::weak_intrusive_ptr<c10::StorageImpl> storage;  // So that its address is not used again.
    Marks bytes;
  };

  Marks& bytes_of(const c10::Storage& storage);

  std::unordered_map<const void*, Memory> memories_;
  Mark seen_ = 0;
};

}  // namespace stridefuzz::oracle
