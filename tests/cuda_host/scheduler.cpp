// Runs a grid on one OS thread, a block at a time, with a fiber for each CUDA thread.
#include "scheduler.hpp"

#include <stdarg.h>
#include <stdio.h>
#include <ucontext.h>

dim3 threadIdx, blockIdx, blockDim, gridDim;

namespace cuda_host {

Bits block_serial, dynamic_memory[48 * 1024 / sizeof(Bits)];
long long dynamic_bytes;

namespace {

constexpr int MOST_THREADS = 1024;
constexpr int STACK_BYTES = 64 * 1024 + 320;  // off a power of two, to spread over cache sets
constexpr Bits POISON[] = {0x7f7f7f7f7f7f7f7f, 0xfefefefefefefefe};

// swapcontext makes a system call at every switch, so it only starts the fibers.
using Context = void* [5];

struct Thread {
  enum { NEW, READY, AT_WARP, AT_BARRIER, EXITED } state;
  dim3 index;
  int line, source_lane;
  unsigned mask;
  Bits sent, received;
  Context start, resume;
};

Thread threads[MOST_THREADS], *current;
int thread_count, fiber_count;
alignas(64) char stacks[MOST_THREADS][STACK_BYTES];
Context scheduler, failure;
char message[512];
void (*kernel)(void**);
void** arguments;

[[noreturn]] __attribute__((noipa)) void jump(Context to) { __builtin_longjmp(to, 1); }

__attribute__((noipa)) void transfer(Context from, Context to) {
  if (!__builtin_setjmp(from)) jump(to);
}

// This frame is never left, so a jump to `start` reuses the fiber, even after a failure.
void fiber() {
  if (__builtin_setjmp(current->start)) {
    kernel(arguments);
    current->state = Thread::EXITED;
  }
  jump(scheduler);
}

__attribute__((noipa)) void create_fiber(int number) {
  static ucontext_t context;
  getcontext(&context);
  context.uc_stack.ss_sp = stacks[number];
  context.uc_stack.ss_size = STACK_BYTES;
  makecontext(&context, fiber, 0);
  current = &threads[number];
  if (!__builtin_setjmp(scheduler)) setcontext(&context);
}

// Visits 0..31 so that some neighbours go in ascending order and some in descending order, and
// the next block reverses every pair. A missing barrier then shows whichever way the data flows.
int order;
int scrambled(int i) { return i ^ order; }

// Completes the shuffles that all their live lanes have reached, and says if there were any.
bool finish_exchanges(Thread* warp, int lanes) {
  unsigned live = 0, waiting = 0;
  for (int i = 0; i < lanes; i++) {
    live |= unsigned(warp[i].state != Thread::EXITED) << i;
    waiting |= unsigned(warp[i].state == Thread::AT_WARP) << i;
  }
  bool finished = false;
  while (waiting) {
    unsigned mask = warp[__builtin_ctz(waiting)].mask, group = 0;
    for (int i = 0; i < lanes; i++) group |= unsigned(waiting >> i & 1 && warp[i].mask == mask) << i;
    waiting &= ~group;
    if (group != (mask & live)) continue;
    for (int i = 0; i < lanes; i++) {
      if (!(group >> i & 1)) continue;
      int source = warp[i].source_lane;
      warp[i].received = group >> source & 1 ? warp[source].sent : POISON[i % 2];
      warp[i].state = Thread::READY;
    }
    finished = true;
  }
  return finished;
}

// A warp goes all the way to its next barrier before another moves: the widest legal skew.
void run_warp(Thread* warp, int lanes, bool use_fibers) {
  do {
    for (int i = 0; i < 32; i++) {
      if (scrambled(i) >= lanes || warp[scrambled(i)].state > Thread::READY) continue;
      current = &warp[scrambled(i)];
      threadIdx = current->index;
      if (use_fibers) {
        transfer(scheduler, current->state == Thread::NEW ? current->start : current->resume);
      } else {
        kernel(arguments);
        current->state = Thread::EXITED;
      }
    }
  } while (use_fibers && finish_exchanges(warp, lanes));
}

// As on every GPU since Volta, threads that have returned are not waited for.
bool release_barrier() {
  int line = 0;
  for (Thread* thread = threads; thread < threads + thread_count; thread++) {
    if (thread->state == Thread::EXITED) continue;
    threadIdx = thread->index;
    if (thread->state == Thread::AT_WARP)
      fail("deadlock: a shuffle waits for lanes of mask %#x that never reach it", thread->mask);
    if (line && thread->line != line) fail("deadlock: threads wait at different barriers");
    line = thread->line;
    thread->state = Thread::READY;
  }
  return line;
}

void run_block(bool use_fibers) {
  block_serial++;
  poison(dynamic_memory, dynamic_bytes);
  for (int i = 0; i < thread_count; i++) threads[i].state = Thread::NEW;
  do {
    for (int i = 0; i < 32; i++) {
      int first = 32 * scrambled(i), left = thread_count - first;
      if (left > 0) run_warp(threads + first, left < 32 ? left : 32, use_fibers);
    }
  } while (release_barrier());
}

__attribute__((noipa)) bool run_grid(bool use_fibers) {
  if (__builtin_setjmp(failure)) return false;
  order = 0b10101;
  // Backwards, so that a tie which goes to whoever comes first goes the wrong way.
  for (blockIdx.z = gridDim.z; blockIdx.z--;)
    for (blockIdx.y = gridDim.y; blockIdx.y--;)
      for (blockIdx.x = gridDim.x; blockIdx.x--; order ^= 31) run_block(use_fibers);
  return true;
}

}  // namespace

void fail(const char* format, ...) {
  va_list values;
  va_start(values, format);
  int used = snprintf(message, sizeof message, "block (%u, %u, %u), thread (%u, %u, %u): ",
                      blockIdx.x, blockIdx.y, blockIdx.z, threadIdx.x, threadIdx.y, threadIdx.z);
  vsnprintf(message + used, sizeof message - used, format, values);
  va_end(values);
  jump(failure);
}

void poison(Bits* memory, long long bytes) {
  for (long long i = 0; i * 8 < bytes; i++) memory[i] = POISON[i % 2];
}

int lane() { return (current - threads) % 32; }

void block_barrier(int line) {
  current->state = Thread::AT_BARRIER;
  current->line = line;
  transfer(current->resume, scheduler);
}

Bits warp_exchange(unsigned mask, Bits value, int source_lane) {
  if (!(mask >> lane() & 1)) fail("lane %d is not in its own mask %#x", lane(), mask);
  current->state = Thread::AT_WARP;
  current->mask = mask;
  current->sent = value;
  current->source_lane = source_lane;
  transfer(current->resume, scheduler);
  return current->received;
}

// Returns what went wrong, or null.
extern "C" const char* launch(void (*entry)(void**), void** values, const dim3* grid,
                              const dim3* block, int shared_bytes, int use_fibers) {
  kernel = entry, arguments = values, dynamic_bytes = shared_bytes;
  gridDim = *grid, blockDim = *block, thread_count = 0;
  for (unsigned z = 0; z < blockDim.z; z++)
    for (unsigned y = 0; y < blockDim.y; y++)
      for (unsigned x = 0; x < blockDim.x; x++) threads[thread_count++].index = {x, y, z};
  while (use_fibers && fiber_count < thread_count) create_fiber(fiber_count++);
#ifdef __SSE__
  unsigned control = __builtin_ia32_stmxcsr();
  __builtin_ia32_ldmxcsr(control | 0x8040);  // CuPy compiles with denormals flushed to zero
#endif
  bool ok = run_grid(use_fibers);
#ifdef __SSE__
  __builtin_ia32_ldmxcsr(control);
#endif
  return ok ? nullptr : message;
}

}  // namespace cuda_host
