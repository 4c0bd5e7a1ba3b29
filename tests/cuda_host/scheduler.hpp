// What a kernel needs from the scheduler, which is built once and shared by all kernels.
#pragma once

struct dim3 {
  unsigned x, y, z;
};
extern dim3 threadIdx, blockIdx, blockDim, gridDim;

namespace cuda_host {

using Bits = unsigned long long;

extern Bits block_serial;  // differs for every block that is ever run
extern Bits dynamic_memory[];
extern long long dynamic_bytes;

[[noreturn]] void fail(const char* format, ...) __attribute__((format(printf, 1, 2), cold));
void poison(Bits* memory, long long bytes);
int lane();
void block_barrier(int line);
Bits warp_exchange(unsigned mask, Bits value, int source_lane);

}  // namespace cuda_host
