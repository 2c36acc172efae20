// Stands in for libcuda.so.1: a driver that opens its device, and is too old to load any kernel.

#include <cstring>

// NOLINTBEGIN(readability-identifier-naming)
extern "C" {

int cuInit(unsigned /*flags*/) { return 0; }
int cuDeviceGet(int* /*device*/, int /*ordinal*/) { return 0; }
int cuDevicePrimaryCtxRetain(void** /*context*/, int /*device*/) { return 0; }
int cuCtxSetCurrent(void* /*context*/) { return 0; }

int cuDriverGetVersion(int* version) {
  *version = 11080;
  return 0;
}

int cuDeviceGetAttribute(int* value, int attribute, int /*device*/) {
  constexpr int kMajorCapability = 75;
  *value = attribute == kMajorCapability ? 9 : 0;
  return 0;
}

int cuDeviceGetName(char* name, int size, int /*device*/) {
  std::strncpy(name, "Stand-in", size);
  return 0;
}

int cuModuleLoadData(void** /*module*/, const void* /*image*/) { return 200; }

// NVRTC asks any driver that it finds for its cache.
int cuGetExportTable(const void** /*table*/, const void* /*id*/) { return 500; }

int cuGetErrorName(int /*error*/, const char** name) {
  *name = "CUDA_ERROR_INVALID_IMAGE";
  return 0;
}
}
// NOLINTEND(readability-identifier-naming)
