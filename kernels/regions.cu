// Connected components and their sums, over runs. A warp for each row finds the runs, each lane in a stretch of its
// own; after that there is one thread per run. Sums are integers, so the order of the atomic additions does not matter.
#include "common.cuh"

typedef unsigned long long Sum;

__device__ inline bool continues(Pixel key, Pixel next, int floor, bool by_value) {
    return by_value ? next == key : next > floor;
}

__device__ inline bool starts_run(const Pixel* row, int x, int floor, bool by_value) {
    return row[x] > floor && (x == 0 || !continues(row[x], row[x - 1], floor, by_value));
}

__device__ inline int stretch_start(int lane, int width) { return min(lane * ((width + WARP - 1) / WARP), width); }

__device__ inline int runs_in_stretch(const Pixel* row, int width, int floor, bool by_value) {
    int count = 0;
    for (int x = stretch_start(threadIdx.x, width); x < stretch_start(threadIdx.x + 1, width); ++x)
        count += starts_run(row, x, floor, by_value);
    return count;
}

// The sum over the lanes before this one.
__device__ inline int sum_before_lane(int value) {
    const int lane = threadIdx.x % WARP;
    int total = value;
    for (int step = 1; step < WARP; step *= 2) {
        const int earlier = __shfl_sync(WHOLE_WARP, total, max(lane - step, 0));
        if (lane >= step) total += earlier;
    }
    return total - value;
}

// The sum over the block's threads before this one. A kernel may call it once.
__device__ inline int sum_before_thread(int value) {
    __shared__ int warp_totals[SCAN_THREADS / WARP];
    int before = sum_before_lane(value);
    if (threadIdx.x % WARP == WARP - 1) warp_totals[threadIdx.x / WARP] = before + value;
    __syncthreads();
    for (int warp = 0; warp < threadIdx.x / WARP; ++warp) before += warp_totals[warp];
    return before;
}

__device__ inline int share_start(int thread, int count) {
    return min(thread * ((count + SCAN_THREADS - 1) / SCAN_THREADS), count);
}

extern "C" __global__ void count_runs(const Pixel* __restrict__ keys, int height, int width, int floor, bool by_value,
                                      int* __restrict__ row_counts) {
    const int y = blockIdx.x * blockDim.y + threadIdx.y;
    if (y >= height) return;
    const int count = warp_sum(runs_in_stretch(keys + y * width, width, floor, by_value));
    if (threadIdx.x == 0) row_counts[y] = count;
}

// Each row's count becomes the number of its first run.
extern "C" __global__ void scan_rows(int* __restrict__ rows, int height, int* __restrict__ counts) {
    const int first = share_start(threadIdx.x, height), end = share_start(threadIdx.x + 1, height);
    int own = 0;
    for (int y = first; y < end; ++y) own += rows[y];
    int before = sum_before_thread(own);
    for (int y = first; y < end; ++y) {
        const int count = rows[y];
        rows[y] = before;
        before += count;
    }
    if (threadIdx.x == SCAN_THREADS - 1) counts[0] = before;
}

extern "C" __global__ void write_runs(const Pixel* __restrict__ keys, int height, int width, int floor, bool by_value,
                                      const int* __restrict__ row_starts, int capacity, int* __restrict__ runs,
                                      int* __restrict__ parents) {
    const int y = blockIdx.x * blockDim.y + threadIdx.y;
    if (y >= height) return;
    const Pixel* row = keys + y * width;
    int run = row_starts[y] + sum_before_lane(runs_in_stretch(row, width, floor, by_value));
    for (int x = stretch_start(threadIdx.x, width); x < stretch_start(threadIdx.x + 1, width); ++x) {
        if (run >= capacity || !starts_run(row, x, floor, by_value)) continue;
        int stop = x + 1;
        while (stop < width && continues(row[x], row[stop], floor, by_value)) ++stop;
        runs[run * FIELDS + ROW] = y, runs[run * FIELDS + START] = x, runs[run * FIELDS + STOP] = stop;
        parents[run] = run;
        ++run;
    }
}

__device__ inline int root_of(const volatile int* parents, int run) {
    while (parents[run] != run) run = parents[run];
    return run;
}

// The later root points to the earlier. If another thread has moved it meanwhile, what it pointed to is joined next.
__device__ inline void join(int* parents, int a, int b) {
    while (true) {
        a = root_of(parents, a), b = root_of(parents, b);
        if (a == b) return;
        const int earlier = min(a, b), later = max(a, b), previous = atomicMin(parents + later, earlier);
        if (previous == later) return;
        a = earlier, b = previous;
    }
}

extern "C" __global__ void connect_runs(const Pixel* __restrict__ keys, int width, bool by_value,
                                        const int* __restrict__ row_starts, const int* __restrict__ runs,
                                        const int* __restrict__ counts, int capacity, int* parents) {
    const int run = thread_x();
    if (counts[0] > capacity || run >= counts[0]) return;
    const int y = runs[run * FIELDS + ROW], start = runs[run * FIELDS + START], stop = runs[run * FIELDS + STOP];
    if (y == 0) return;
    int above = row_starts[y - 1];
    for (int end = row_starts[y]; above < end;) {  // the first run above that reaches this one
        const int middle = (above + end) / 2;
        if (runs[middle * FIELDS + STOP] < start) above = middle + 1;
        else end = middle;
    }
    for (; above < row_starts[y] && runs[above * FIELDS + START] <= stop; ++above)
        if (!by_value || keys[(y - 1) * width + runs[above * FIELDS + START]] == keys[y * width + start])
            join(parents, above, run);
}

extern "C" __global__ void number_roots(const int* __restrict__ parents, int capacity, int* __restrict__ numbers,
                                        int* __restrict__ counts) {
    const int count = counts[0] > capacity ? 0 : counts[0];
    const int first = share_start(threadIdx.x, count), end = share_start(threadIdx.x + 1, count);
    int own = 0;
    for (int run = first; run < end; ++run) own += parents[run] == run;
    int before = sum_before_thread(own);
    for (int run = first; run < end; ++run)
        if (parents[run] == run) numbers[run] = before++;
    if (threadIdx.x == SCAN_THREADS - 1) counts[1] = before;
}

extern "C" __global__ void number_runs(const int* __restrict__ parents, const int* __restrict__ numbers,
                                       const int* __restrict__ counts, int capacity, int* __restrict__ runs) {
    const int run = thread_x();
    if (counts[0] <= capacity && run < counts[0]) runs[run * FIELDS + REGION] = numbers[root_of(parents, run)];
}

extern "C" __global__ void clear_sums(unsigned long long* __restrict__ sums, int count) {
    if (thread_x() < count) sums[thread_x()] = 0;
}

// This thread's run, or none if there is no such run or a buffer has overflowed.
__device__ inline const int* own_run(const int* runs, const int* counts, int capacity, int region_capacity) {
    const bool fits = counts[0] <= capacity && counts[1] <= region_capacity;
    return fits && thread_x() < counts[0] ? runs + thread_x() * FIELDS : nullptr;
}

extern "C" __global__ void add_shapes(const int* __restrict__ runs, const int* __restrict__ counts, int capacity,
                                      int region_capacity, int width, const Pixel* __restrict__ keys,
                                      unsigned long long* sums) {
    const int* run = own_run(runs, counts, capacity, region_capacity);
    if (!run) return;
    Sum* total = sums + run[REGION] * COLUMNS;
    const Sum y = run[ROW], start = run[START], n = run[STOP] - run[START], x_sum = n * start + n * (n - 1) / 2;
    atomicAdd(total + AREA, n);
    atomicAdd(total + X, x_sum);
    atomicAdd(total + Y, n * y);
    atomicAdd(total + XX, n * start * (start + n - 1) + n * (n - 1) * (2 * n - 1) / 6);
    atomicAdd(total + XY, x_sum * y);
    atomicAdd(total + YY, n * y * y);
    atomicMax(total + KEY, (Sum)keys[y * width + start]);
}

extern "C" __global__ void add_looks(const int* __restrict__ runs, const int* __restrict__ counts, int capacity,
                                     int region_capacity, int width, const unsigned char* __restrict__ evidence,
                                     const Pixel* __restrict__ pixels, int channels, float gain, float offset,
                                     unsigned long long* sums) {
    const int* run = own_run(runs, counts, capacity, region_capacity);
    if (!run) return;
    Sum* total = sums + run[REGION] * COLUMNS;
    const int first = run[ROW] * width + run[START], n = run[STOP] - run[START];
    int strength = 0, peak = 0;
    float colour[3] = {0.0f, 0.0f, 0.0f};
    for (int at = first; at < first + n; ++at) {
        strength += evidence[at];
        peak = max(peak, (int)evidence[at]);
        for (int c = 0; c < 3; ++c) colour[c] += pixels[at * channels + min(c, channels - 1)];
    }
    atomicAdd(total + EVIDENCE, (Sum)strength);
    atomicMax(total + PEAK, (Sum)peak);
    for (int c = 0; c < 3; ++c)
        atomicAdd(total + RED + c, (Sum)(clamp(colour[c] * gain + n * offset, 0.0f, 255.0f * n) + 0.5f));
}
