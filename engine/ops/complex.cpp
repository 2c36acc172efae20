// Arithmetic on complex arrays, in terms of their parts.

#include "engine/trace/emitter.h"
#include "support/errors.h"

namespace stridefuzz::engine {
namespace {

/// Squares overflow unless both parts are first divided by this.
Array scale_of(Array z) {
  const Array larger = map(Math::Max, map(Math::Abs, z.real()), map(Math::Abs, z.imag()));
  return select(equals(larger, 0), larger.like(1), larger);
}

Array divided(Array z, Array real) { return make_complex(z.real() / real, z.imag() / real); }
Array norm(Array z) { return z.real() * z.real() + z.imag() * z.imag(); }
Array magnitude(Array z) { return scale_of(z) * map(Math::Sqrt, norm(divided(z, scale_of(z)))); }
Array angle(Array z) { return map(Math::Atan2, z.imag(), z.real()); }
Array polar(Array radius, Array turn) {
  return make_complex(radius * map(Math::Cos, turn), radius * map(Math::Sin, turn));
}
Array exponential(Array z) { return polar(map(Math::Exp, z.real()), z.imag()); }
Array logarithm(Array z) { return make_complex(map(Math::Log, magnitude(z)), angle(z)); }
Array times_i(Array z) { return make_complex(-z.imag(), z.real()); }

/// By the exponential that cannot overflow.
Array hyperbolic_tangent(Array z) {
  const Array is_left = z.real() < z.real().like(0);
  const Array small = exponential(select(is_left, z, -z) * 2);
  const Array right = (1 - small) / (small + 1);
  return select(is_left, -right, right);
}

Array quotient(Array z, Array w) {
  const Array scale = scale_of(w);
  const Array unit = divided(w, scale);
  return divided(z * unit.conjugate(), norm(unit) * scale);
}

Array function(Math math, Array z, Array w) {
  switch (math) {
    case Math::Divide: return quotient(z, w);
    case Math::Exp: return exponential(z);
    case Math::Expm1: return exponential(z) - 1;
    case Math::Log: return logarithm(z);
    case Math::Log1p: return logarithm(z + 1);
    case Math::Sqrt: return polar(map(Math::Sqrt, magnitude(z)), angle(z) * 0.5);
    case Math::Power: return zero_if(equals(z, 0), exponential(w * logarithm(z)));
    case Math::Sin: return times_i(exponential(-times_i(z)) - exponential(times_i(z))) * 0.5;
    case Math::Cos: return (exponential(-times_i(z)) + exponential(times_i(z))) * 0.5;
    case Math::Tanh: return hyperbolic_tangent(z);
    default: throw Error("{} is not defined on complex numbers", math);
  }
}

}  // namespace

Array map_complex(Math math, Array a, Array b, Array c) {
  switch (math) {
    case Math::Negate: return make_complex(-a.real(), -a.imag());
    case Math::Add:
    case Math::Subtract: return make_complex(map(math, a.real(), b.real()), map(math, a.imag(), b.imag()));
    case Math::Multiply:
      return make_complex(a.real() * b.real() - a.imag() * b.imag(),
                          a.real() * b.imag() + a.imag() * b.real());
    case Math::Select: return make_complex(select(a, b.real(), c.real()), select(a, b.imag(), c.imag()));
    case Math::Equal: return equals(a.real(), b.real()) & equals(a.imag(), b.imag());
    case Math::NotEqual: return map(math, a.real(), b.real()) | map(math, a.imag(), b.imag());
    case Math::Abs: return magnitude(a.to(DType::Complex128)).to(a.real().dtype());
    // These formulas cancel and overflow too soon for float32.
    default:
      return function(math, a.to(DType::Complex128), b.exists() ? b.to(DType::Complex128) : b).to(a.dtype());
  }
}

}  // namespace stridefuzz::engine
