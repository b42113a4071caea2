// The size of a core's L2, which sets block widths. It changes no result.
#pragma once

#include "core/index.h"

namespace kernelops {

extern const Index kL2Bytes;

}  // namespace kernelops
