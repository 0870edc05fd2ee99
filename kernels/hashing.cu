// Linear SVMs over hashed grid cells, for each object. Samples are the columns of (features, count).
// A grid is `dimensions` rows of (feature, 1 / cell size, offset), padded with zeros. It has a table of 2^bits weights.
// Sums across threads are integers, so they do not depend on the threads' order.
#include "common.cuh"

#define GOLDEN 0x9E3779B1u
#define FIXED_POINT 1024.0f  // leaves room for 65,536 values of up to ±31 in one cell
#define PAGE 8192            // cells whose votes are counted at a time

struct Dimension {
    float feature, scale, offset;
};

struct Hasher {
    const float* samples;
    int count;
    const Dimension* grids;
    int dimensions, bits;
};

__device__ inline Hasher own_hasher(const float* samples, int features, int count, const float* grids, int grid_count,
                                    int dimensions, int bits) {
    const Dimension* own_grids = own((const Dimension*)grids, grid_count * dimensions);
    return {own(samples, (long long)features * count), count, own_grids, dimensions, bits};
}

__device__ inline int cell_of(const Hasher& h, int sample, int grid) {
    unsigned code = 0;
    for (const Dimension* d = h.grids + grid * h.dimensions; d < h.grids + (grid + 1) * h.dimensions && d->scale; ++d) {
        const float position = fmaf(h.samples[(long long)d->feature * h.count + sample], d->scale, d->offset);
        code = (code + (int)position) * GOLDEN;
    }
    return code >> (32 - h.bits);
}

// One thread for each sample. Tables beyond the grids are a second SVM's, on the first grids.
extern "C" __global__ void score(const int* chosen, const float* __restrict__ samples, int features, int count,
                                 const float* __restrict__ grids, int grid_count, int dimensions,
                                 const float* __restrict__ weights, int tables, int bits, float* __restrict__ scores) {
    const int sample = thread_x(), svms = tables > grid_count ? 2 : 1;
    if (is_skipped(chosen) || sample >= count) return;
    const Hasher hasher = own_hasher(samples, features, count, grids, grid_count, dimensions, bits);
    weights = own(weights, tables << bits), scores = own(scores, (long long)svms * count);
    float first = 0.0f, second = 0.0f;
    for (int grid = 0; grid < grid_count; ++grid) {
        const int cell = cell_of(hasher, sample, grid);
        first += weights[(grid << bits) + cell];
        if (grid_count + grid < tables) second += weights[((grid_count + grid) << bits) + cell];
    }
    scores[sample] = first;
    if (svms == 2) scores[count + sample] = second;
}

// One block for each object, whose threads have up to 32 samples each. Those inside the margin vote in their cells,
// a page of one table at a time: up in the low 16 bits, and down in the high.
extern "C" __global__ void __launch_bounds__(THREADS)
    learn(const int* chosen, const float* __restrict__ samples, int features, int count, const float* __restrict__ labels,
          const float* __restrict__ grids, int grid_count, int dimensions, int svm, float rate, float* weights, int tables,
          int bits) {
    __shared__ int votes[PAGE];
    if (is_skipped(chosen)) return;
    const Hasher hasher = own_hasher(samples, features, count, grids, grid_count, dimensions, bits);
    const int used = svm ? tables - grid_count : grid_count, page = min(PAGE, 1 << bits);
    labels = own(labels, count), weights = own(weights, tables << bits) + (svm * grid_count << bits);

    unsigned voters = 0;
    for (int k = 0, sample = threadIdx.x; sample < count; ++k, sample += THREADS) {
        float total = 0.0f;
        for (int grid = 0; grid < used; ++grid) total += weights[(grid << bits) + cell_of(hasher, sample, grid)];
        voters |= (unsigned)(labels[sample] != 0.0f && labels[sample] * total < 1.0f) << k;
    }
    for (int cell = threadIdx.x; cell < page; cell += THREADS) votes[cell] = 0;
    for (int first = 0; first < used << bits; first += page) {
        const int grid = first >> bits;
        __syncthreads();
        for (int k = 0, sample = threadIdx.x; sample < count; ++k, sample += THREADS) {
            if (!(voters >> k & 1)) continue;
            const int cell = (grid << bits) + cell_of(hasher, sample, grid) - first;
            if (cell >= 0 && cell < page) atomicAdd(&votes[cell], labels[sample] > 0.0f ? 1 : 1 << 16);
        }
        __syncthreads();
        for (int cell = threadIdx.x; cell < page; cell += THREADS) {
            if (votes[cell] == 0) continue;
            const float up = votes[cell] & 0xffff, down = votes[cell] >> 16;
            weights[first + cell] += rate * (up - down) / (1.0f + (up + down) / 8.0f);
            votes[cell] = 0;
        }
    }
}

// One sample from each of as many equal stretches as are wanted, with a thread for each. The phase varies the choice.
extern "C" __global__ void pick(const int* chosen, const float* __restrict__ samples, int features, int count,
                                const float* __restrict__ labels, const unsigned* __restrict__ phases,
                                float* __restrict__ picked, int picks, float* __restrict__ picked_labels) {
    const int at = thread_x();
    if (is_skipped(chosen) || at >= picks) return;
    const unsigned spread = (at * GOLDEN + phases[blockIdx.z]) >> 24;
    const int sample = (int)((at + spread / 256.0f) * ((count - 0.5f) / picks));
    own(picked_labels, picks)[at] = own(labels, count)[sample];
    samples = own(samples, features * count), picked = own(picked, features * picks);
    for (int feature = 0; feature < features; ++feature) picked[feature * picks + at] = samples[feature * count + sample];
}

// The two below are for one object. `sums` holds a total and a count for each cell, and starts at zero.
extern "C" __global__ void add_to_cells(const float* __restrict__ samples, int count, const float* __restrict__ grids,
                                        int grid_count, int dimensions, const float* __restrict__ values, int* sums) {
    const Hasher hasher = {samples, count, (const Dimension*)grids, dimensions, TABLE_BITS};
    for (int grid = 0; thread_x() < count && grid < grid_count; ++grid) {
        int* sum = sums + 2 * ((grid << TABLE_BITS) + cell_of(hasher, thread_x(), grid));
        atomicAdd(sum, __float2int_rn(values[thread_x()] * FIXED_POINT));
        atomicAdd(sum + 1, 1);
    }
}

extern "C" __global__ void read_means(const float* __restrict__ samples, int count, const float* __restrict__ grids,
                                      int grid_count, int dimensions, const int* __restrict__ sums,
                                      float* __restrict__ result) {
    if (thread_x() >= count) return;
    const Hasher hasher = {samples, count, (const Dimension*)grids, dimensions, TABLE_BITS};
    float total = 0.0f;
    for (int grid = 0; grid < grid_count; ++grid) {
        const int* sum = sums + 2 * ((grid << TABLE_BITS) + cell_of(hasher, thread_x(), grid));
        total += (float)sum[0] / sum[1];
    }
    result[thread_x()] = total / (FIXED_POINT * grid_count);
}
