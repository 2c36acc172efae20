#pragma once

#include <cstdint>
#include <string>
#include <unordered_map>
#include <vector>

#include "engine/runtime/backend.h"

namespace stridefuzz::engine {

/// A thread at some point of its run. Barriers part the phases of a block.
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

  Number load(std::int64_t element, DType dtype, const Actor& actor);
  void store(std::int64_t element, DType dtype, Number value, const Actor& actor);
  void atomic_add(std::int64_t element, DType dtype, Number value);
  void copy_from(const CheckedMemory& source);

 private:
  /// All the accesses of one kind to a cell that no barrier has put behind us.
  struct Touch {
    static constexpr int kSeveral = -1;
    bool happened = false;
    Actor by;

    bool races_with(const Actor& actor) const;
    void add(const Actor& actor);
  };
  struct Cell {
    Touch reads;
    Touch writes;
  };

  std::int64_t checked_address(std::int64_t element, DType dtype) const;
  void require_defined(std::int64_t address, int width) const;
  [[noreturn]] void fault(std::string_view what, std::int64_t address) const;

  Memory memory_;
  std::string name_;
  std::vector<bool> written_;  // For the bytes past `defined_bytes`.
  bool watched_ = false;
  int granule_ = 1;
  std::unordered_map<std::int64_t, Cell> cells_;
};

}  // namespace stridefuzz::engine
