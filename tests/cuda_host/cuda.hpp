// CUDA's built-in functions for the host. No standard header is used: each would take longer to
// parse than a kernel takes to compile.
#pragma once
#include "arrays.hpp"

#define __global__
#define __device__
#define __forceinline__ inline
#define CUDART_INF __builtin_inf()
#define CUDART_INF_F __builtin_inff()
#define NAN __builtin_nanf("")

constexpr int warpSize = 32;

// Arithmetic

#define UNARY(name)                                                  \
  inline double name(double x) { return __builtin_##name(x); }       \
  inline float name(float x) { return __builtin_##name##f(x); }      \
  inline float name##f(float x) { return __builtin_##name##f(x); }
UNARY(fabs) UNARY(sqrt) UNARY(floor) UNARY(ceil) UNARY(rint) UNARY(trunc)
UNARY(exp) UNARY(log) UNARY(log2) UNARY(sin) UNARY(cos) UNARY(tanh)
#undef UNARY

#define BINARY(name)                                                            \
  inline double name(double x, double y) { return __builtin_##name(x, y); }     \
  inline float name(float x, float y) { return __builtin_##name##f(x, y); }     \
  inline float name##f(float x, float y) { return __builtin_##name##f(x, y); }
BINARY(pow) BINARY(atan2) BINARY(hypot) BINARY(copysign)
#undef BINARY

inline double nan(const char*) { return NAN; }
inline float nanf(const char*) { return NAN; }
template <class T> bool isnan(T x) { return __builtin_isnan(x); }
template <class T> bool isinf(T x) { return __builtin_isinf(x); }
template <class T> bool isfinite(T x) { return __builtin_isfinite(x); }

// Like CUDA's, these prefer a number to NaN, and widen narrow integers to int.
template <class A, class B> ALWAYS_INLINE auto max(A a, B b) { return a > b || b != b ? +a : +b; }
template <class A, class B> ALWAYS_INLINE auto min(A a, B b) { return a < b || b != b ? +a : +b; }
template <class A, class B> ALWAYS_INLINE auto fmax(A a, B b) { return max(a, b); }
template <class A, class B> ALWAYS_INLINE auto fmin(A a, B b) { return min(a, b); }

inline float _floor_divide(float x, float y) { return floor(x / y); }
inline double _floor_divide(double x, double y) { return floor(x / y); }
template <class A, class B> inline auto _floor_divide(A x, B y) -> decltype(x / y) {
  if (y == 0) return 0;
  if (y < 0 && y == -1) return -x;  // the host traps on the lowest integer over -1
  return x / y - (x % y != 0 && (x < 0) != (y < 0));
}

// Barriers and shuffles

#define __syncthreads() cuda_host::block_barrier(__LINE__)
inline void __syncwarp(unsigned mask = ~0u) { cuda_host::warp_exchange(mask, 0, 0); }
inline unsigned LaneId() { return cuda_host::lane(); }

template <class T> T __shfl_sync(unsigned mask, T value, int source, int width) {
  cuda_host::Bits bits = 0;
  __builtin_memcpy(&bits, &value, sizeof value);
  bits = cuda_host::warp_exchange(mask, bits, (LaneId() & -width) | (source & (width - 1)));
  __builtin_memcpy(&value, &bits, sizeof value);
  return value;
}
template <class T> T __shfl_up_sync(unsigned mask, T value, unsigned delta, int width) {
  int own = LaneId() % width, source = own - delta % 32;
  return __shfl_sync(mask, value, source >= 0 ? source : own, width);
}
template <class T> T __shfl_down_sync(unsigned mask, T value, unsigned delta, int width) {
  int own = LaneId() % width, source = own + delta % 32;
  return __shfl_sync(mask, value, source < width ? source : own, width);
}
template <class T> T __shfl_xor_sync(unsigned mask, T value, int flip, int width) {
  int own = LaneId(), source = own ^ (flip & 31);  // an earlier group may be read, a later one not
  return __shfl_sync(mask, value, source <= (own | (width - 1)) ? source : own, 32);
}

// Atomics need no lock: a thread is suspended only at a barrier or a shuffle.

#define ATOMIC(name, update)                                      \
  template <class T, class V> T atomic##name(T* target, V given) { \
    T old = *target, value = given;                               \
    *target = update;                                             \
    return old;                                                   \
  }
ATOMIC(Add, old + value) ATOMIC(Sub, old - value) ATOMIC(Exch, value)
ATOMIC(Min, min(old, value)) ATOMIC(Max, max(old, value))
ATOMIC(And, old & value) ATOMIC(Or, old | value) ATOMIC(Xor, old ^ value)
#undef ATOMIC

template <class T, class V> T atomicCAS(T* target, V expected, V value) {
  return *target == T(expected) ? atomicExch(target, value) : *target;
}
