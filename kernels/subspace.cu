// The tall products of an incremental SVD. Sums carry their rounding errors along, which doubles their precision.
// A small matrix has 1 or 2 parts, one after the other: its float values, and then what rounding took from them.
#include "common.cuh"

struct Sum {
    float high, low;
};

// Knuth's two-sum. It has no product for the compiler to fuse.
__device__ inline Sum add(Sum sum, float value, float remainder) {
    const float high = sum.high + value, taken = high - sum.high;
    return {high, sum.low + (((sum.high - (high - taken)) + (value - taken)) + remainder)};
}

__device__ inline Sum add_product(Sum sum, float a, float b) {
    const float product = fmaf(a, b, 0.0f);  // a plain product could be fused into the sum, and then not be rounded
    return add(sum, product, fmaf(a, b, -product));
}

__device__ inline Sum tidy(Sum sum) { return add({sum.high, 0.0f}, sum.low, 0.0f); }

// The rows' inner products, with one block of whole warps for each. Entries above the diagonal are set to 0.
extern "C" __global__ void products(const int* chosen, const float* __restrict__ rows, float* __restrict__ out, int parts,
                                    long long columns) {
    __shared__ Sum partial[WARP];
    if (is_skipped(chosen)) return;
    rows = own(rows, gridDim.x * columns), out = own(out, (long long)parts * gridDim.x * gridDim.y);
    const long long i = blockIdx.y, j = blockIdx.x, entry = i * gridDim.x + j;
    Sum sum = {0.0f, 0.0f};
    if (j <= i) {
        for (long long k = threadIdx.x; k < columns; k += blockDim.x)
            sum = tidy(add_product(sum, rows[i * columns + k], rows[j * columns + k]));
        for (int lanes = WARP / 2; lanes > 0; lanes /= 2) {
            const float high = __shfl_xor_sync(WHOLE_WARP, sum.high, lanes);
            sum = add(sum, high, __shfl_xor_sync(WHOLE_WARP, sum.low, lanes));
        }
        if (threadIdx.x % WARP == 0) partial[threadIdx.x / WARP] = sum;
        __syncthreads();
        if (threadIdx.x == 0)
            for (int warp = 1; warp < (int)blockDim.x / WARP; ++warp)
                sum = add(sum, partial[warp].high, partial[warp].low);
    }
    if (threadIdx.x > 0) return;
    sum = tidy(sum);
    out[entry] = sum.high;
    if (parts == 2) out[(long long)gridDim.x * gridDim.y + entry] = sum.low;
}

// out = weights rows, with one thread for each value of out.
extern "C" __global__ void combine(const int* chosen, const float* __restrict__ weights, const float* __restrict__ rows,
                                   float* __restrict__ out, int parts, int outputs, int inputs, long long columns) {
    const long long item = thread_item(), i = item / columns, k = item % columns;
    if (is_skipped(chosen) || i >= outputs) return;
    weights = own(weights, parts * outputs * inputs), rows = own(rows, inputs * columns), out = own(out, outputs * columns);
    Sum sum = {0.0f, 0.0f};
    for (int j = 0; j < inputs; ++j) {
        const float value = rows[j * columns + k];
        sum = add_product(sum, weights[i * inputs + j], value);
        if (parts == 2) sum.low += weights[(outputs + i) * inputs + j] * value;
    }
    out[item] = sum.high + sum.low;
}

// One thread for each value that is copied.
extern "C" __global__ void replace_first(const int* chosen, const float* __restrict__ new_rows, int new_size,
                                         float* __restrict__ rows, int size) {
    if (!is_skipped(chosen) && thread_x() < new_size) own(rows, size)[thread_x()] = own(new_rows, new_size)[thread_x()];
}

// One block for each row. The residual is formed, since the difference of two squared norms would lose small ones.
extern "C" __global__ void residuals(const float* __restrict__ rows, const float* __restrict__ model,
                                     float* coefficients, float* __restrict__ errors, int rank, long long columns) {
    const float *row = rows + blockIdx.x * columns, *basis = model + columns;
    float* along = coefficients + (long long)blockIdx.x * rank;
    for (int j = 0; j < rank; ++j) {
        float sum = 0.0f;
        for (long long k = threadIdx.x; k < columns; k += blockDim.x)
            sum += (row[k] - model[k]) * basis[j * columns + k];
        sum = block_sum(sum);
        if (threadIdx.x == 0) along[j] = sum;
    }
    __syncthreads();
    float sum = 0.0f;
    for (long long k = threadIdx.x; k < columns; k += blockDim.x) {
        float rest = row[k] - model[k];
        for (int j = 0; j < rank; ++j) rest -= along[j] * basis[j * columns + k];
        sum += rest * rest;
    }
    sum = block_sum(sum);
    if (threadIdx.x == 0) errors[blockIdx.x] = sum;
}
