// Exact Euclidean distance to the positive pixels, up to a limit: the nearest in each column, then the best column.
// One thread for each pixel of each object.
#include "common.cuh"

extern "C" __global__ void column_gaps(const int* chosen, const float* __restrict__ field, int height, int width,
                                       int limit, int* __restrict__ gaps) {
    const int x = thread_x(), y = thread_y();
    if (is_skipped(chosen) || x >= width || y >= height) return;
    field = own(field, height * width);
    int gap = 0;
    while (gap < limit && field[max(y - gap, 0) * width + x] <= 0.0f && field[min(y + gap, height - 1) * width + x] <= 0.0f)
        ++gap;
    own(gaps, height * width)[y * width + x] = gap;
}

extern "C" __global__ void best_column(const int* chosen, const int* __restrict__ gaps, int height, int width,
                                       float* __restrict__ distance) {
    const int x = thread_x(), y = thread_y();
    if (is_skipped(chosen) || x >= width || y >= height) return;
    const int* row = own(gaps, height * width) + y * width;
    int best = row[x] * row[x];
    for (int k = 1; k * k < best; ++k) {
        const int gap = min(row[max(x - k, 0)], row[min(x + k, width - 1)]);
        best = min(best, gap * gap + k * k);
    }
    own(distance, height * width)[y * width + x] = sqrtf((float)best);
}
