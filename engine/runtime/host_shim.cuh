// Lets the host's compiler build generated CUDA unchanged. It is embedded as text, put before a
// batch of kernels, and includes nothing, since a header would cost more than the kernels do.

struct HostThread {
  unsigned thread, block, block_size;
  bool has_trapped;
  void (*wait_at_barrier)(int line);
  unsigned short (*half_bits)(float value, bool is_bfloat16);
  float (*half_value)(unsigned short bits, bool is_bfloat16);
};
struct HostKernel {
  void* address;
  void (*call)(void* address, void** arguments);
  bool has_barriers;
};
extern "C" {
HostThread host_thread;
}

struct HostDim {
  const unsigned& x;
};
static const HostDim threadIdx{host_thread.thread}, blockIdx{host_thread.block},
    blockDim{host_thread.block_size};

#define HOST_SHIM
#define __global__
#define __device__
#define half_bits host_thread.half_bits
#define half_value host_thread.half_value
#define __shared__ static  // One block runs at a time.
#define __syncthreads() host_thread.wait_at_barrier(__LINE__)
#define __trap() (host_thread.has_trapped = true)
#define __longlong_as_double(bits) __builtin_bit_cast(double, bits)
#define atomicAdd(address, value) (*(address) += (value))
#define __fmul_rn rounded_product
#define __dmul_rn rounded_product

template <typename T>
static T rounded_product(T a, T b) {
  const volatile T result = a * b;
  return result;
}

extern "C" {
float sinf(float), cosf(float), expf(float), logf(float), tanhf(float), sqrtf(float);
double sin(double), cos(double), exp(double), log(double), tanh(double), sqrt(double);
float erff(float), log1pf(float), expm1f(float), floorf(float), rintf(float);
double erf(double), log1p(double), expm1(double), floor(double), rint(double);
float fmodf(float, float), powf(float, float), atan2f(float, float);
double fmod(double, double), pow(double, double), atan2(double, double);
}
