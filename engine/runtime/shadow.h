#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <unordered_map>
#include <vector>

#include "engine/runtime/backend.h"

namespace stridefuzz::engine {

/// A thread at some point of its run. Barriers separate the phases of a block.
struct Actor {
  std::int64_t block = 0;
  int thread = 0;
  int phase = 0;
};

/// One buffer, with what the interpreter must remember to catch a kernel's mistakes.
/// Its cost follows the bytes that are touched, not the size of the buffer.
class CheckedMemory {
 public:
  CheckedMemory(Memory memory, std::string name) : memory_(memory), name_(std::move(name)) {}

  /// Forgets who touched what. Races are looked for only if the kernel writes here, and in cells
  /// of `granule` bytes, its narrowest element.
  void begin_launch(bool written, int granule);

  /// For neighbouring elements, from `first` on.
  void load(std::int64_t first, DType dtype, std::span<Number> values, const Actor& actor);
  void store(std::int64_t first, DType dtype, std::span<const Number> values, const Actor& actor);

  Number load(std::int64_t element, DType dtype, const Actor& actor) {
    Number value;
    load(element, dtype, {&value, 1}, actor);
    return value;
  }
  void store(std::int64_t element, DType dtype, Number value, const Actor& actor) {
    store(element, dtype, std::span(&value, 1), actor);
  }
  void atomic_add(std::int64_t element, DType dtype, Number value);
  void copy_from(const CheckedMemory& source);

 private:
  /// A summary of the reads, or of the writes, of one cell that a later access could race with.
  struct Touch {
    static constexpr int kNobody = INT32_MIN;
    static constexpr int kSeveral = -1;
    std::int32_t block = kNobody;
    std::int32_t thread : 12 = 0;
    std::int32_t phase : 20 = 0;

    bool races_with(const Actor& actor) const;
    void add(const Actor& actor);
  };

  /// One Touch for each cell, in pages that are made when they are first needed.
  class Touches {
   public:
    Touch& operator[](std::int64_t cell);
    bool races_with(std::int64_t cell, const Actor& actor) {
      return !pages_.empty() && (*this)[cell].races_with(actor);
    }

   private:
    static constexpr int kPageBits = 7;
    std::unordered_map<std::int64_t, std::array<Touch, 1 << kPageBits>> pages_;
    std::int64_t latest_page_ = -1;
    Touch* latest_ = nullptr;
  };

  std::int64_t checked_address(std::int64_t first, std::int64_t count, int width) const;
  void require_defined(std::int64_t address, int width) const;
  [[noreturn]] void fault(std::string_view what, std::int64_t address) const;

  Memory memory_;
  std::string name_;
  std::vector<std::uint8_t> written_;  // A bit for each byte. Empty unless some began undefined.
  bool watched_ = false;
  int granule_bits_ = 0;
  Touches reads_;
  Touches writes_;
};

}  // namespace stridefuzz::engine
