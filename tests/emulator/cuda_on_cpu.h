// Runs CUDA kernels on one CPU thread, for tests. Each CUDA thread is a fiber and blocks run in turn.
// A fiber runs until it ends or meets a barrier, so a missing barrier shows as a result that depends on the order.
#include <math.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include <utility>

#define __global__
#define __device__ static
#define __launch_bounds__(...)
#define __shared__ static __attribute__((section("emulated_shared")))

struct dim3 { unsigned x, y, z; };
static dim3 threadIdx, blockIdx, blockDim, gridDim;

__shared__ __attribute__((used)) char shared_section_is_never_empty;
extern char __start_emulated_shared[] __attribute__((visibility("hidden")));
extern char __stop_emulated_shared[] __attribute__((visibility("hidden")));

namespace emulator {

enum State { RUNNABLE, AT_BLOCK_BARRIER, AT_WARP_BARRIER, DONE };
enum Order { FORWARD, REVERSED, SHUFFLED };
enum Status { OK, BAD_ARGUMENTS, BAD_BLOCK, DEADLOCK };
constexpr int MAX_THREADS = 1024, STACK_BYTES = 32 * 1024 + 64;  // the odd size spreads stacks over cache sets

static State states[MAX_THREADS];
static uint64_t lanes[2][MAX_THREADS];
static unsigned shuffles[MAX_THREADS];
static int current, thread_count;
static char* stacks;
static void (*body)();
static void fiber_main();

#if defined(__x86_64__)
// swapcontext makes a system call for each switch, which is about 50 times slower than this.
static void *fibers[MAX_THREADS], *scheduler;
extern "C" __attribute__((visibility("hidden"))) void switch_stack(void** save, void* load);
asm(".text\n switch_stack:\n push %rbp\n push %rbx\n push %r12\n push %r13\n push %r14\n push %r15\n"
    "mov %rsp, (%rdi)\n mov %rsi, %rsp\n pop %r15\n pop %r14\n pop %r13\n pop %r12\n pop %rbx\n pop %rbp\n"
    "pop %rax\n jmp *%rax\n");
static void prepare(int thread) {
    void** top = (void**)(stacks + (thread + 1) * STACK_BYTES);
    top[-2] = (void*)fiber_main;
    fibers[thread] = top - 8;
}
static void resume() { switch_stack(&scheduler, fibers[current]); }
static void suspend() { switch_stack(&fibers[current], scheduler); }
#else
}
#include <ucontext.h>
namespace emulator {
static ucontext_t fibers[MAX_THREADS], scheduler;
static void prepare(int thread) {
    getcontext(&fibers[thread]);
    fibers[thread].uc_stack.ss_sp = stacks + thread * STACK_BYTES;
    fibers[thread].uc_stack.ss_size = STACK_BYTES;
    makecontext(&fibers[thread], fiber_main, 0);
}
static void resume() { swapcontext(&scheduler, &fibers[current]); }
static void suspend() { swapcontext(&fibers[current], &scheduler); }
#endif

static void wait(State state) {
    states[current] = state;
    suspend();
}

static void fiber_main() {
    body();
    wait(DONE);
}

// Wake the threads of [first, last) if all that still live wait at this kind of barrier.
static bool release(int first, int last, State barrier) {
    bool any = false;
    for (int t = first; t < last; ++t) {
        if (states[t] != barrier && states[t] != DONE) return false;
        any |= states[t] == barrier;
    }
    for (int t = first; t < last; ++t)
        if (states[t] == barrier) states[t] = RUNNABLE;
    return any;
}

static void arrange(int* items, int count, int order) {
    static uint32_t random = 1;
    for (int i = 0; i < count; ++i) items[i] = order == REVERSED ? count - 1 - i : i;
    for (int i = count - 1; order == SHUFFLED && i > 0; --i) {
        random = random * 1664525u + 1013904223u;
        std::swap(items[i], items[(uint64_t)random * (i + 1) >> 32]);
    }
}

// All bits set: NaN as a float, -1 as an int. Unchecked, since the section holds the sanitizer's red zones too.
__attribute__((no_sanitize("address", "undefined"))) static void poison_shared() {
    char* at = __start_emulated_shared;
    for (; at + 8 <= __stop_emulated_shared; at += 8) *(volatile uint64_t*)at = ~0ull;
    for (; at < __stop_emulated_shared; ++at) *(volatile char*)at = ~0;
}

static Status run_block(const int* order, const dim3* indices) {
    poison_shared();
    for (int t = 0; t < thread_count; ++t) prepare(t), states[t] = RUNNABLE, shuffles[t] = 0;
    for (int alive = thread_count;;) {
        for (int i = 0; i < thread_count; ++i) {
            if (states[current = order[i]] != RUNNABLE) continue;
            threadIdx = indices[current];
            resume();
            alive -= states[current] == DONE;
        }
        if (alive == 0) return OK;
        bool woke = false;
        for (int first = 0; first < thread_count; first += 32)
            woke |= release(first, first + 32 < thread_count ? first + 32 : thread_count, AT_WARP_BARRIER);
        if (!woke && !release(0, thread_count, AT_BLOCK_BARRIER)) return DEADLOCK;
    }
}

static dim3 unravel(unsigned index, dim3 size) { return {index % size.x, index / size.x % size.y, index / size.x / size.y}; }

static Status run_grid(const unsigned* sizes, int order) {
    gridDim = {sizes[0], sizes[1], sizes[2]}, blockDim = {sizes[3], sizes[4], sizes[5]};
    thread_count = blockDim.x * blockDim.y * blockDim.z;
    if (thread_count < 1 || thread_count > MAX_THREADS || blockDim.z > 64) return BAD_BLOCK;
    if (!stacks) stacks = (char*)aligned_alloc(64, MAX_THREADS * STACK_BYTES);
    static int threads[MAX_THREADS];
    static dim3 indices[MAX_THREADS];
    for (int t = 0; t < thread_count; ++t) indices[t] = unravel(t, blockDim);
    arrange(threads, thread_count, order);
    const int block_count = gridDim.x * gridDim.y * gridDim.z;
    int* blocks = (int*)malloc(block_count * sizeof(int));
    arrange(blocks, block_count, order);
    Status status = OK;
    for (int b = 0; b < block_count && status == OK; ++b) {
        blockIdx = unravel(blocks[b], gridDim);
        status = run_block(threads, indices);
    }
    free(blocks);
    return status;
}

template <typename T>
static T load(const void* bytes) {
    T value;
    memcpy((void*)&value, bytes, sizeof(T));
    return value;
}

template <typename... Parameters, size_t... I>
static void call(void (*kernel)(Parameters...), const uint64_t* values, std::index_sequence<I...>) {
    kernel(load<Parameters>(values + I)...);
}

// Each argument's size is checked against the compiler's own view of the kernel.
template <typename... Parameters>
static int launch(void (*kernel)(Parameters...), const unsigned* sizes, int order, const uint64_t* values,
                  const int* bytes, int count) {
    const int expected[] = {sizeof(Parameters)...};
    if (count != sizeof...(Parameters) || memcmp(expected, bytes, sizeof expected)) return BAD_ARGUMENTS;
    static void (*saved_kernel)(Parameters...);
    static const uint64_t* saved_values;
    saved_kernel = kernel, saved_values = values;
    body = [] { call(saved_kernel, saved_values, std::index_sequence_for<Parameters...>{}); };
    return run_grid(sizes, order);
}

// Two alternating rows, so that a fast lane's next shuffle cannot overwrite what a slow lane has yet to read.
template <typename T>
static T shuffle(T value, int lane) {
    uint64_t* row = lanes[shuffles[current]++ % 2];
    memcpy(row + current, &value, sizeof(T));
    wait(AT_WARP_BARRIER);
    return lane < 0 || lane > 31 ? value : load<T>(row + current / 32 * 32 + lane);
}

static unsigned ballot(bool holds) {
    uint64_t* row = lanes[shuffles[current]++ % 2];
    row[current] = holds;
    wait(AT_WARP_BARRIER);
    unsigned bits = 0;
    for (int lane = 0; lane < 32; ++lane) bits |= (unsigned)row[current / 32 * 32 + lane] << lane;
    return bits;
}

}  // namespace emulator

#define EXPORT_KERNEL(name)                                                                                        \
    extern "C" int launch_##name(const unsigned* sizes, int order, const uint64_t* values, const int* bytes, int n) { \
        return emulator::launch(name, sizes, order, values, bytes, n);                                             \
    }

static inline void __syncthreads() { emulator::wait(emulator::AT_BLOCK_BARRIER); }
static inline void __syncwarp() { emulator::wait(emulator::AT_WARP_BARRIER); }
template <typename T> static T __shfl_sync(unsigned, T v, int lane) { return emulator::shuffle(v, lane % 32); }
template <typename T> static T __shfl_xor_sync(unsigned, T v, int m) { return emulator::shuffle(v, emulator::current % 32 ^ m); }

static inline unsigned __ballot_sync(unsigned, bool holds) { return emulator::ballot(holds); }

template <typename T> static T min(T a, T b) { return b < a ? b : a; }
template <typename T> static T max(T a, T b) { return a < b ? b : a; }
template <typename T> static T atomicExch(T* at, T value) { return std::exchange(*at, value); }
template <typename T> static T atomicAdd(T* at, T value) { return atomicExch(at, (T)(*at + value)); }
template <typename T> static T atomicMin(T* at, T value) { return atomicExch(at, min(*at, value)); }
template <typename T> static T atomicMax(T* at, T value) { return atomicExch(at, max(*at, value)); }

#define __expf expf
#define __logf logf
#define __sinf sinf
#define __cosf cosf
static inline float __fdividef(float a, float b) { return a / b; }
static inline float rsqrtf(float x) { return 1.0f / sqrtf(x); }
static inline int __popc(unsigned x) { return __builtin_popcount(x); }
static inline int __float2int_rn(float x) { return (int)nearbyintf(x); }
static inline int __float_as_int(float x) { return emulator::load<int>(&x); }
static inline float __int_as_float(int x) { return emulator::load<float>(&x); }
