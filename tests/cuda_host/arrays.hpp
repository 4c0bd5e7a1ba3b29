// The tuples, arrays and pointers of CuPy's generated code, with every index checked.
#pragma once
#include "scheduler.hpp"

#define ALWAYS_INLINE inline __attribute__((always_inline))

using ptrdiff_t = __PTRDIFF_TYPE__;

namespace STD {

template <class... T> struct tuple {};
template <class T, class... Rest> struct tuple<T, Rest...> {
  T first;
  tuple<Rest...> rest;
  tuple() = default;
  ALWAYS_INLINE tuple(T first, Rest... rest) : first(first), rest{rest...} {}
  template <class... U>
  ALWAYS_INLINE tuple(const tuple<U...>& other) : first(other.first), rest(other.rest) {}
};
template <class A, class B> using pair = tuple<A, B>;

template <class... T> ALWAYS_INLINE tuple<T...> make_tuple(T... items) { return {items...}; }
template <class A, class B> ALWAYS_INLINE pair<A, B> make_pair(A a, B b) { return {a, b}; }

template <int I, class Tuple> ALWAYS_INLINE auto get(const Tuple& items) {
  if constexpr (I == 0) return items.first;
  else return get<I - 1>(items.rest);
}

}  // namespace STD

namespace cuda_host {

ALWAYS_INLINE long long checked(long long index, long long length, const char* name) {
  if (Bits(index) >= Bits(length))
    fail("index %lld is outside an axis of length %lld in %s", index, length, name);
  return index;
}

// Stands for T*, and remembers the allocation that it points into.
template <class T> struct Pointer {
  T* data;
  long long length;
  const char* name;
  long long offset;
  ALWAYS_INLINE T& operator[](long long i) const { return data[checked(offset + i, length, name)]; }
  Pointer operator+(long long step) const { return {data, length, name, offset + step}; }
  Pointer operator-(long long step) const { return *this + -step; }
  ptrdiff_t operator-(const Pointer& other) const { return offset - other.offset; }
  friend Pointer operator+(long long step, const Pointer& pointer) { return pointer + step; }
};

template <class T> Pointer<T> dynamic_shared() {
  return {(T*)dynamic_memory, dynamic_bytes / int(sizeof(T)), "dynamic shared memory", 0};
}

template <class T, int Length, int Declaration> Pointer<T> static_shared() {
  static Bits memory[(Length * sizeof(T) + 7) / 8], owner;
  if (owner != block_serial) poison(memory, sizeof memory);
  owner = block_serial;
  return {(T*)memory, Length, "static shared memory", 0};
}

}  // namespace cuda_host

template <int> struct Dim {};

// The launcher fills these fields, in this order.
template <class T, int N, bool Contiguous, bool Index32> struct CArray {
  T* data;
  const char* name;
  const long long* lengths;

  using iterator = cuda_host::Pointer<T>;
  iterator begin_ptr() const { return {data, size(), name, 0}; }
  iterator end_ptr() const { return begin_ptr() + size(); }

  const long long* shape() const { return lengths; }
  ALWAYS_INLINE long long size() const {
    if constexpr (N == 0) return 1;
    else return lengths[0] * first_row().size();
  }
  template <class... Found> ALWAYS_INLINE auto get_shape(Found... found) const {
    if constexpr (sizeof...(Found) == N) return STD::make_tuple(found...);
    else return get_shape(found..., ptrdiff_t(lengths[sizeof...(Found)]));
  }

  ALWAYS_INLINE T& operator[](long long i) const {
    return data[cuda_host::checked(i, size(), name)];
  }
  template <class Tuple> ALWAYS_INLINE T& _indexing(const Tuple& index) const {
    return *_slicing(index, Dim<N>()).data;
  }
  ALWAYS_INLINE auto _slicing(long long i) const {
    auto row = first_row();
    row.data += cuda_host::checked(i, lengths[0], name) * row.size();
    return row;
  }
  template <class Tuple, int Axes>
  ALWAYS_INLINE auto _slicing(const Tuple& index, Dim<Axes>) const {
    if constexpr (Axes == 0) return *this;
    else return _slicing(index.first)._slicing(index.rest, Dim<Axes - 1>());
  }
  ALWAYS_INLINE CArray<T, N - 1, Contiguous, Index32> first_row() const {
    return {data, name, lengths + 1};
  }
};
