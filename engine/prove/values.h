#pragma once

#include <deque>
#include <map>
#include <optional>

#include "engine/ir/math.h"

namespace stridefuzz::engine {

using ValueId = int;

/// A term for an element, an array or the contents of a storage. Arithmetic is not interpreted.
struct Value {
  enum class Kind : std::uint8_t {
    Undefined,  // Memory that nothing has written. A pass may put anything in its place.
    Constant,
    Map,
    Index,
    Reduce,
    Input,
    Read,
    Write,
    Choice,  // The first operand if condition `tag` holds, and else the second.
    Mixture  // Bytes of the first operand, in another dtype, over those of the second.
  };

  Kind kind = Kind::Undefined;
  DType dtype = DType::UInt8;
  std::int64_t tag = 0;  // A constant's bits, or whatever else sets it apart.
  std::array<ValueId, 3> operands{-1, -1, -1};
  Math math = Math::Cast;

  auto operator<=>(const Value&) const = default;
};

/// Equal terms get one id.
class Values {
 public:
  ValueId add(const Value& value);
  ValueId constant(Number number, DType dtype) { return add({Value::Kind::Constant, dtype, number.integer}); }
  /// With the identities that hold for every number, NaN and both zeros too.
  ValueId map(Math math, DType dtype, std::array<ValueId, 3> operands);

  const Value& operator[](ValueId id) const { return values_[id]; }
  std::size_t size() const { return values_.size(); }

 private:
  std::optional<ValueId> folded(Math math, DType dtype, const std::array<ValueId, 3>& operands);

  std::deque<Value> values_;
  std::map<Value, ValueId> ids_;
};

bool commutes(Math math);

}  // namespace stridefuzz::engine
