// The types in which segment kernels find their data, and leave their results.
#pragma once

#include "core/index.h"

namespace kernelops {

enum class Number {
  kInt8,
  kInt16,
  kInt32,
  kInt64,
  kUint8,
  kUint16,
  kUint32,
  kUint64,
  kFloat,
  kDouble,
  kFloat16,
  kBFloat16,
  kBool
};

static constexpr bool is_half(Number number) {
  return number == Number::kFloat16 || number == Number::kBFloat16;
}

static constexpr bool is_float(Number number) {
  return number == Number::kFloat || number == Number::kDouble || is_half(number);
}

static constexpr Index bytes_of(Number number) {
  if (number <= Number::kUint64) return 1 << int(number) % 4;
  if (number == Number::kBool) return 1;
  if (is_half(number)) return 2;
  return number == Number::kFloat ? 4 : 8;
}

}  // namespace kernelops
