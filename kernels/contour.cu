// Chambolle-Pock steps on Σ g|∇u| − force·u over 0 ≤ u ≤ 1.
//
// A block takes one object's tile through up to STEPS steps in shared memory; each step spoils one more cell of the halo.
// Each thread owns CELLS cells. Between launches the state is four planes: u, its extrapolation and the two duals.
#include "common.cuh"

#define SPAN (TILE + 2 * STEPS)
#define CELLS ((SPAN * SPAN + THREADS - 1) / THREADS)

extern "C" __global__ void __launch_bounds__(THREADS)
    solve(const int* chosen, const float* __restrict__ force, const float* __restrict__ costs, int height, int width,
          bool is_first, const float* __restrict__ state, int steps, float sigma, float tau,
          float* __restrict__ next_state, float* __restrict__ result) {
    __shared__ float ahead[SPAN * SPAN], dual_x[SPAN * SPAN], dual_y[SPAN * SPAN];
    if (is_skipped(chosen)) return;
    const int size = height * width;
    force = own(force, size), costs = own(costs, 2LL * size), result = own(result, size);
    state = own(state, 4LL * size), next_state = own(next_state, 4LL * size);
    float u[CELLS], pull[CELLS], cost_x[CELLS], cost_y[CELLS];
    int target[CELLS];  // where the cell is written, or -1 in the halo
#pragma unroll
    for (int c = 0; c < CELLS; ++c) {
        const int cell = threadIdx.x + c * THREADS, column = cell % SPAN - STEPS, row = cell / SPAN - STEPS;
        const int x = blockIdx.x * TILE + column, y = blockIdx.y * TILE + row, at = y * width + x;
        const bool inside = x >= 0 && x < width && y >= 0 && y < height, resumes = inside && !is_first;
        target[c] = inside && column >= 0 && column < TILE && row >= 0 && row < TILE ? at : -1;
        if (cell >= SPAN * SPAN) continue;
        pull[c] = inside ? force[at] : 0.0f;
        cost_x[c] = inside && x < width - 1 ? costs[at] : 0.0f;
        cost_y[c] = inside && y < height - 1 ? costs[size + at] : 0.0f;
        u[c] = resumes ? state[at] : pull[c] > 0.0f;
        ahead[cell] = resumes ? state[size + at] : u[c];
        dual_x[cell] = resumes ? state[2 * size + at] : 0.0f;
        dual_y[cell] = resumes ? state[3 * size + at] : 0.0f;
    }
    for (int step = 0; step < steps; ++step) {
        __syncthreads();
#pragma unroll
        for (int c = 0; c < CELLS; ++c) {
            const int cell = threadIdx.x + c * THREADS;
            if (cell + SPAN >= SPAN * SPAN) continue;
            dual_x[cell] = clamp(dual_x[cell] + sigma * (ahead[cell + 1] - ahead[cell]), -cost_x[c], cost_x[c]);
            dual_y[cell] = clamp(dual_y[cell] + sigma * (ahead[cell + SPAN] - ahead[cell]), -cost_y[c], cost_y[c]);
        }
        __syncthreads();
#pragma unroll
        for (int c = 0; c < CELLS; ++c) {
            const int cell = threadIdx.x + c * THREADS;
            if (cell < SPAN || cell >= SPAN * SPAN) continue;
            const float divergence = (dual_x[cell] - dual_x[cell - 1]) + (dual_y[cell] - dual_y[cell - SPAN]);
            const float next = clamp(u[c] + tau * (divergence + pull[c]), 0.0f, 1.0f);
            ahead[cell] = 2.0f * next - u[c];
            u[c] = next;
        }
    }
#pragma unroll
    for (int c = 0; c < CELLS; ++c) {
        const int cell = threadIdx.x + c * THREADS, at = target[c];
        if (at < 0) continue;
        result[at] = next_state[at] = u[c];
        next_state[size + at] = ahead[cell];
        next_state[2 * size + at] = dual_x[cell];
        next_state[3 * size + at] = dual_y[cell];
    }
}
