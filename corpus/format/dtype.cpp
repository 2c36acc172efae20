#include "corpus/format/dtype.h"

#include <array>

namespace stridefuzz {
namespace {

struct Row {
  std::string_view name;
  int size;
};

constexpr std::array<Row, kDTypeCount> kRows{{
    {"bool", 1},
    {"uint8", 1},
    {"int8", 1},
    {"int16", 2},
    {"int32", 4},
    {"int64", 8},
    {"float16", 2},
    {"bfloat16", 2},
    {"float32", 4},
    {"float64", 8},
    {"complex64", 8},
    {"complex128", 16},
}};

}  // namespace

std::string_view format_as(DType dtype) { return kRows[static_cast<int>(dtype)].name; }

int element_size(DType dtype) { return kRows[static_cast<int>(dtype)].size; }

std::optional<DType> dtype_named(std::string_view name) {
  for (int i = 0; i < kDTypeCount; ++i) {
    if (kRows[i].name == name) return static_cast<DType>(i);
  }
  return std::nullopt;
}

}  // namespace stridefuzz
