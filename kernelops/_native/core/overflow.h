// The processor's own record of a floating-point overflow. Looking at it costs a loop nothing, and
// unlike a look at the results it tells an overflow from a NaN or an infinity in the input.
#pragma once

#include <cfenv>

namespace kernelops {

// Whether this thread has overflowed since it last asked. The pool hands its workers' overflows to
// the thread whose tasks they ran.
inline bool take_overflow() {
  if (!std::fetestexcept(FE_OVERFLOW)) return false;
  std::feclearexcept(FE_OVERFLOW);
  return true;
}

inline void note_overflow() { std::feraiseexcept(FE_OVERFLOW); }

// Calls body(), and returns whether that overflowed. The program's own flag stays as it was.
template <class Body>
bool overflows(const Body& body) {
  const bool earlier = take_overflow();
  body();
  const bool now = take_overflow();
  if (earlier) note_overflow();
  return now;
}

}  // namespace kernelops
