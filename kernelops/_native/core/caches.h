// The size of a core's second cache level, which sets block widths. It changes no result.
#pragma once

#include "core/index.h"

namespace kernelops {

extern const Index kLevel2Bytes;

}  // namespace kernelops
