// The processor's own record of a floating-point overflow. Looking at it costs a loop nothing, and
// unlike a look at the results it tells an overflow from a NaN or an infinity in the input.
#pragma once

#include <cfenv>

#if defined(__x86_64__)
#include <xmmintrin.h>
#endif

namespace kernelops {

// Whether this thread has overflowed since the last call. The pool hands its workers' overflows to
// the thread whose tasks they ran.
#if defined(__x86_64__)  // <cfenv> also reads the x87's flags, which adds a tenth to a small call.
inline bool take_overflow() {
  const unsigned status = _mm_getcsr();
  if (!(status & _MM_EXCEPT_OVERFLOW)) return false;
  _mm_setcsr(status & ~_MM_EXCEPT_OVERFLOW);
  return true;
}

inline void note_overflow() { _mm_setcsr(_mm_getcsr() | _MM_EXCEPT_OVERFLOW); }
#else
inline bool take_overflow() {
  if (!std::fetestexcept(FE_OVERFLOW)) return false;
  std::feclearexcept(FE_OVERFLOW);
  return true;
}

inline void note_overflow() { std::feraiseexcept(FE_OVERFLOW); }
#endif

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
