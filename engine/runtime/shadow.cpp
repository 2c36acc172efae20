#include "engine/runtime/shadow.h"

#include <fmt/format.h>

#include <cstring>

namespace stridefuzz::engine {
namespace {

template <typename T>
T read_as(const std::byte* address) {
  T value;
  std::memcpy(&value, address, sizeof value);
  return value;
}

Number decode(const std::byte* address, DType dtype) {
  switch (dtype) {
    case DType::Bool:
    case DType::UInt8: return {read_as<std::uint8_t>(address)};
    case DType::Int8: return {read_as<std::int8_t>(address)};
    case DType::Int16: return {read_as<std::int16_t>(address)};
    case DType::Int32: return {read_as<std::int32_t>(address)};
    case DType::Float16:
    case DType::BFloat16: return Number::of_real(half_value(read_as<std::uint16_t>(address), dtype));
    case DType::Float32: return Number::of_real(read_as<float>(address));
    default: return {read_as<std::int64_t>(address)};
  }
}

void encode(std::byte* address, DType dtype, Number value) {
  static_assert(std::endian::native == std::endian::little);
  if (dtype == DType::Float32) value.integer = std::bit_cast<std::int32_t>(static_cast<float>(value.real()));
  if (is_half(dtype)) value.integer = half_bits(static_cast<float>(value.real()), dtype);
  std::memcpy(address, &value.integer, element_size(dtype));
}

}  // namespace

bool CheckedMemory::Touch::races_with(const Actor& actor) const {
  return happened && (by.block != actor.block || (by.phase == actor.phase && by.thread != actor.thread));
}

void CheckedMemory::Touch::add(const Actor& actor) {
  if (!races_with(actor)) {
    *this = {true, actor};
  } else if (by.block != actor.block) {
    by.block = kSeveral;
  } else {
    by.thread = kSeveral;
  }
}

void CheckedMemory::begin_launch(bool written, int granule) {
  watched_ = written;
  granule_ = granule;
  cells_.clear();
  if (written) written_.resize(memory_.bytes - memory_.defined_bytes);
}

void CheckedMemory::fault(std::string_view what, std::int64_t address) const {
  throw KernelFault(fmt::format("{}, at byte {} of {}", what, address, name_));
}

std::int64_t CheckedMemory::checked_address(std::int64_t element, DType dtype) const {
  const int width = element_size(dtype);
  if (element < 0 || element >= memory_.bytes / width) fault("a kernel goes out of bounds", element * width);
  return element * width;
}

void CheckedMemory::require_defined(std::int64_t address, int width) const {
  for (std::int64_t late = address + width - 1 - memory_.defined_bytes; late >= 0 && width-- > 0; --late) {
    if (late >= std::ssize(written_) || !written_[late]) fault("a kernel reads unwritten memory", address);
  }
}

Number CheckedMemory::load(std::int64_t element, DType dtype, const Actor& actor) {
  const std::int64_t address = checked_address(element, dtype);
  const int width = element_size(dtype);
  require_defined(address, width);
  for (int part = 0; watched_ && part < width; part += granule_) {
    Cell& cell = cells_[address + part];
    if (cell.writes.races_with(actor)) fault("threads race: one reads what another writes", address);
    cell.reads.add(actor);
  }
  return decode(memory_.data + address, dtype);
}

void CheckedMemory::store(std::int64_t element, DType dtype, Number value, const Actor& actor) {
  const std::int64_t address = checked_address(element, dtype);
  const int width = element_size(dtype);
  for (int part = 0; part < width; part += granule_) {
    Cell& cell = cells_[address + part];
    if (cell.reads.races_with(actor)) fault("threads race: one writes what another reads", address);
    // Threads that write one value, as a fill of an expanded tensor does, cannot disagree.
    if (cell.writes.races_with(actor) && decode(memory_.data + address, dtype) != value) {
      fault("threads race: two write different values", address);
    }
    cell.writes.add(actor);
  }
  encode(memory_.data + address, dtype, value);
  for (std::int64_t byte = std::max(address, memory_.defined_bytes); byte < address + width; ++byte) {
    written_[byte - memory_.defined_bytes] = true;
  }
}

void CheckedMemory::atomic_add(std::int64_t element, DType dtype, Number value) {
  constexpr Actor kAnyAtomic{.block = -2};  // They race with plain accesses, but not with each other.
  store(element, dtype, evaluate(Math::Add, dtype, dtype, {load(element, dtype, kAnyAtomic), value}),
        kAnyAtomic);
}

void CheckedMemory::copy_from(const CheckedMemory& source) {
  if (source.memory_.bytes != memory_.bytes) fault("a copy is of the wrong size", source.memory_.bytes);
  if (memory_.bytes > 0) std::memcpy(memory_.data, source.memory_.data, memory_.bytes);
  memory_.defined_bytes = source.memory_.defined_bytes;
  written_ = source.written_;
}

}  // namespace stridefuzz::engine
