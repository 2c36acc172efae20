#include "engine/runtime/shadow.h"

#include <fmt/format.h>

#include <bit>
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

void encode(std::byte* address, DType dtype, int width, Number value) {
  static_assert(std::endian::native == std::endian::little);
  if (dtype == DType::Float32) value.integer = std::bit_cast<std::int32_t>(static_cast<float>(value.real()));
  if (is_half(dtype)) value.integer = half_bits(static_cast<float>(value.real()), dtype);
  switch (width) {  // A size that is known spares a call.
    case 4: std::memcpy(address, &value.integer, 4); break;
    case 8: std::memcpy(address, &value.integer, 8); break;
    default: std::memcpy(address, &value.integer, width);
  }
}

/// The bits of an element's bytes. It is aligned, so they lie in one byte of a bit map.
unsigned bits_of(std::int64_t address, int width) { return ((1U << width) - 1) << (address & 7); }

}  // namespace

bool CheckedMemory::Touch::races_with(const Actor& actor) const {
  return block != kNobody && (block != actor.block || (phase == actor.phase && thread != actor.thread));
}

void CheckedMemory::Touch::add(const Actor& actor) {
  if (!races_with(actor)) {
    *this = {static_cast<std::int32_t>(actor.block), actor.thread, actor.phase};
  } else if (block != actor.block) {
    block = kSeveral;
  } else {
    thread = kSeveral;
  }
}

CheckedMemory::Touch& CheckedMemory::Touches::operator[](std::int64_t cell) {
  if (cell >> kPageBits != latest_page_) latest_ = pages_[latest_page_ = cell >> kPageBits].data();
  return latest_[cell & ((1 << kPageBits) - 1)];
}

void CheckedMemory::begin_launch(bool written, int granule) {
  watched_ = written;
  granule_bits_ = std::countr_zero(static_cast<unsigned>(granule));
  reads_ = {};
  writes_ = {};
  if (written && memory_.defined_bytes < memory_.bytes) written_.resize((memory_.bytes + 7) / 8);
}

void CheckedMemory::fault(std::string_view what, std::int64_t address) const {
  throw KernelFault(fmt::format("{}, at byte {} of {}", what, address, name_));
}

std::int64_t CheckedMemory::checked_address(std::int64_t first, std::int64_t count, int width) const {
  const std::int64_t elements = memory_.bytes >> std::countr_zero(static_cast<unsigned>(width));
  if (first < 0 || first > elements - count)
    fault("a kernel goes out of bounds", (first < 0 ? first : std::max(first, elements)) * width);
  return first * width;
}

void CheckedMemory::require_defined(std::int64_t address, int width) const {
  const std::int64_t first = std::max(address, memory_.defined_bytes);
  if (first >= address + width) return;
  const unsigned needed = bits_of(first, static_cast<int>(address + width - first));
  if (written_.empty() || (written_[address / 8] & needed) != needed)
    fault("a kernel reads unwritten memory", address);
}

void CheckedMemory::load(std::int64_t first, DType dtype, std::span<Number> values, const Actor& actor) {
  const int width = element_size(dtype);
  std::int64_t address = checked_address(first, std::ssize(values), width);
  for (Number& value : values) {
    require_defined(address, width);
    for (std::int64_t cell = address >> granule_bits_; watched_ && cell << granule_bits_ < address + width;
         ++cell) {
      if (writes_.races_with(cell, actor)) fault("threads race: one reads what another writes", address);
      reads_[cell].add(actor);
    }
    value = decode(memory_.data + address, dtype);
    address += width;
  }
}

void CheckedMemory::store(std::int64_t first, DType dtype, std::span<const Number> values,
                          const Actor& actor) {
  const int width = element_size(dtype);
  std::int64_t address = checked_address(first, std::ssize(values), width);
  for (const Number value : values) {
    for (std::int64_t cell = address >> granule_bits_; cell << granule_bits_ < address + width; ++cell) {
      if (reads_.races_with(cell, actor)) fault("threads race: one writes what another reads", address);
      Touch& writes = writes_[cell];
      // Threads that write one value, as a fill of an expanded tensor does, cannot disagree.
      if (writes.races_with(actor) && decode(memory_.data + address, dtype) != value)
        fault("threads race: two write different values", address);
      writes.add(actor);
    }
    encode(memory_.data + address, dtype, width, value);
    if (!written_.empty()) written_[address / 8] |= bits_of(address, width);
    address += width;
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
