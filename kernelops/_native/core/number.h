// The types in which kernels find their data, and leave their results.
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
constexpr std::int8_t kNumberBytes[] = {1, 2, 4, 8, 1, 2, 4, 8, 4, 8, 2, 2, 1};
static_assert(sizeof kNumberBytes == int(Number::kBool) + 1, "one for each Number");

static constexpr bool is_half(Number number) {
  return number == Number::kFloat16 || number == Number::kBFloat16;
}

static constexpr bool is_float(Number number) {
  return number == Number::kFloat || number == Number::kDouble || is_half(number);
}

static constexpr Index bytes_of(Number number) { return kNumberBytes[int(number)]; }

}  // namespace kernelops
