// What the kernels use, besides CUDA's built-in functions.

#ifndef HOST_SHIM
static __device__ unsigned short half_bits(float value, bool is_bfloat16) {
  unsigned short bits;
  if (is_bfloat16) {
    // cvt.rn.bf16.f32 would need sm_80.
    const unsigned wide = __float_as_uint(value);
    bits = value != value ? 0x7fff : (wide + 0x7fff + (wide >> 16 & 1)) >> 16;
  } else {
    asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(value));
  }
  return bits;
}

static __device__ float half_value(unsigned short bits, bool is_bfloat16) {
  if (is_bfloat16) return __uint_as_float(static_cast<unsigned>(bits) << 16);
  float value;
  asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(bits));
  return value;
}
#endif

// Rounded by itself, and never part of a fused multiply-add.
static __device__ float product(float a, float b) { return __fmul_rn(a, b); }
static __device__ double product(double a, double b) { return __dmul_rn(a, b); }

static __device__ long long checked_index(long long index, long long size) {
  if (index >= 0 && index < size) return index;
  __trap();
  return 0;
}

template <bool kIsBFloat16>
struct Half {
  unsigned short bits;
  Half() = default;
  __device__ explicit Half(float value) : bits(half_bits(value, kIsBFloat16)) {}
  __device__ explicit operator float() const { return half_value(bits, kIsBFloat16); }
};
using Float16 = Half<false>;
using BFloat16 = Half<true>;

template <int kLanes, typename T>
struct alignas(kLanes * sizeof(T)) Vector {
  T lane[kLanes];
};

// Every buffer begins on a multiple of 16 bytes, so the index alone says whether a vector is aligned.
template <int kLanes, typename T, typename Index>
__device__ Vector<kLanes, T> load(const T* buffer, Index first) {
  if (first % kLanes == 0) return *reinterpret_cast<const Vector<kLanes, T>*>(buffer + first);
  Vector<kLanes, T> vector;
  for (int k = 0; k < kLanes; ++k) vector.lane[k] = buffer[first + k];
  return vector;
}

template <int kLanes, typename T, typename Index>
__device__ void store(T* buffer, Index first, const Vector<kLanes, T>& vector) {
  if (first % kLanes == 0) {
    *reinterpret_cast<Vector<kLanes, T>*>(buffer + first) = vector;
  } else {
    for (int k = 0; k < kLanes; ++k) buffer[first + k] = vector.lane[k];
  }
}

template <typename T, typename U>
__device__ void atomic_add(T* address, U value) {
  atomicAdd(address, static_cast<T>(value));
}

template <typename U>
__device__ void atomic_add(long long* address, U value) {
  atomicAdd(reinterpret_cast<unsigned long long*>(address), static_cast<unsigned long long>(value));
}

template <typename T, typename U>
__device__ T integer_power(T base, U exponent) {
  unsigned long long result = 1;
  for (unsigned long long square = base; exponent > 0; exponent /= 2, square *= square) {
    if (exponent % 2 == 1) result *= square;
  }
  return static_cast<T>(result);
}
