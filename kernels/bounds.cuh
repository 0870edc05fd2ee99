// The bounds of pixels that many threads find.
#include "common.cuh"
#include "records.cuh"

__device__ inline Bounds no_bounds() { return {0x7fffffff, 0x7fffffff, 0, 0}; }

__device__ inline void include(Bounds& bounds, int x, int y) {
    bounds = {min(bounds.left, x), min(bounds.top, y), max(bounds.right, x + 1), max(bounds.bottom, y + 1)};
}

// Grow bounds that other threads grow too.
__device__ inline void merge_into(Bounds* all, Bounds part) {
    if (part.right <= part.left) return;
    atomicMin(&all->left, part.left), atomicMin(&all->top, part.top);
    atomicMax(&all->right, part.right), atomicMax(&all->bottom, part.bottom);
}

// The bounds of all of a block's threads, which must all call.
__device__ inline Bounds block_bounds(Bounds part) {
    __shared__ Bounds all;
    __syncthreads();  // the previous call's readers are done
    if (thread_in_block() == 0) all = no_bounds();
    __syncthreads();
    merge_into(&all, part);
    __syncthreads();
    return all;
}
