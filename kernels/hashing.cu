// A linear SVM over hashed grid cells. Samples are the columns of (features, count). One thread per sample.
// A grid is `dimensions` rows of (feature, 1 / cell size, offset), padded with zeros, and owns one table of weights.
// Sums across threads are integers, so they do not depend on the threads' order.
#include "common.cuh"

#define GOLDEN 0x9E3779B1u
#define FIXED_POINT 1024.0f  // leaves room for 65,536 values of up to ±31 in one cell

__device__ inline int cell_of(const float* samples, int count, int sample, const float* grids, int dimensions, int table) {
    unsigned code = 0;
    for (const float* d = grids + table * dimensions * 3; d < grids + (table + 1) * dimensions * 3 && d[1] != 0.0f; d += 3)
        code = (code + (int)fmaf(samples[(long long)d[0] * count + sample], d[1], d[2])) * GOLDEN;
    return (code >> (32 - TABLE_BITS)) + (table << TABLE_BITS);
}

__device__ inline float score_of(const float* samples, int count, int sample, const float* grids, int tables,
                                 int dimensions, const float* weights) {
    float total = 0.0f;
    for (int table = 0; table < tables; ++table) total += weights[cell_of(samples, count, sample, grids, dimensions, table)];
    return total;
}

extern "C" __global__ void score(const float* __restrict__ samples, int count, const float* __restrict__ grids, int tables,
                                 int dimensions, const float* __restrict__ weights, float* __restrict__ scores) {
    if (thread_x() < count) scores[thread_x()] = score_of(samples, count, thread_x(), grids, tables, dimensions, weights);
}

// Samples inside the margin vote in their cells: up in the low 16 bits, down in the high.
extern "C" __global__ void vote(const float* __restrict__ samples, int count, const float* __restrict__ labels,
                                const float* __restrict__ grids, int tables, int dimensions,
                                const float* __restrict__ weights, int* counts) {
    const int sample = thread_x();
    if (sample >= count || labels[sample] == 0.0f) return;
    if (labels[sample] * score_of(samples, count, sample, grids, tables, dimensions, weights) >= 1.0f) return;
    for (int table = 0; table < tables; ++table)
        atomicAdd(&counts[cell_of(samples, count, sample, grids, dimensions, table)], labels[sample] > 0.0f ? 1 : 1 << 16);
}

// One thread per weight.
extern "C" __global__ void apply_votes(const int* __restrict__ counts, int size, float rate, float* __restrict__ weights) {
    const int at = thread_x();
    if (at >= size || counts[at] == 0) return;
    const float up = counts[at] & 0xffff, down = counts[at] >> 16;
    weights[at] += rate * (up - down) / (1.0f + (up + down) / 8.0f);
}

// One sample from each of as many equal stretches as are wanted. phase[0], 0..1, varies the choice.
extern "C" __global__ void pick(const float* __restrict__ samples, int features, int count, const float* __restrict__ labels,
                                const float* __restrict__ phase, float* __restrict__ picked, int picks,
                                float* __restrict__ picked_labels) {
    const int at = thread_x();
    if (at >= picks) return;
    const unsigned spread = (at * GOLDEN + ((unsigned)(phase[0] * 16777216.0f) << 8)) >> 24;
    const int sample = (int)((at + spread / 256.0f) * ((count - 0.5f) / picks));
    picked_labels[at] = labels[sample];
    for (int feature = 0; feature < features; ++feature) picked[feature * picks + at] = samples[feature * count + sample];
}

// `sums` holds a total and a count for each cell, and starts at zero.
extern "C" __global__ void add_to_cells(const float* __restrict__ samples, int count, const float* __restrict__ grids,
                                        int tables, int dimensions, const float* __restrict__ values, int* sums) {
    for (int table = 0; thread_x() < count && table < tables; ++table) {
        int* sum = sums + 2 * cell_of(samples, count, thread_x(), grids, dimensions, table);
        atomicAdd(sum, __float2int_rn(values[thread_x()] * FIXED_POINT));
        atomicAdd(sum + 1, 1);
    }
}

extern "C" __global__ void read_means(const float* __restrict__ samples, int count, const float* __restrict__ grids,
                                      int tables, int dimensions, const int* __restrict__ sums, float* __restrict__ result) {
    if (thread_x() >= count) return;
    float total = 0.0f;
    for (int table = 0; table < tables; ++table) {
        const int* sum = sums + 2 * cell_of(samples, count, thread_x(), grids, dimensions, table);
        total += (float)sum[0] / sum[1];
    }
    result[thread_x()] = total / (FIXED_POINT * tables);
}
