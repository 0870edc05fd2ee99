// From every object's coverage to outlines that share no pixel. backends/planes.py explains a claim.
#include "background.cuh"
#include "bounds.cuh"

__device__ inline bool is_anothers(unsigned long long claim, const Settings& s) {
    return claim >> CONTEST_SHIFT == s.contest && ~(unsigned)claim != s.id;
}

// Each object claims its mask's pixels. A fixed number of blocks strides over each one's extent.
extern "C" __global__ void claim(const int* chosen, const Settings* settings, const Extent* extents,
                                 const unsigned char* __restrict__ coverage, const float* __restrict__ force, int side,
                                 unsigned long long* claims, int frame_width) {
    if (is_skipped(chosen)) return;
    const Settings& s = settings[blockIdx.z];
    const Extent e = extents[blockIdx.z];
    const int width = e.right - e.left;
    for (int at = thread_x(); at < width * (e.bottom - e.top); at += gridDim.x * blockDim.x) {
        if (coverage[e.start + at] <= HALF_COVERED) continue;
        const int x = e.left + at % width, y = e.top + at / width;
        unsigned long long strength = e.strength;
        if (e.strength == BY_FORCE) {
            const float working_x = (x - s.left + 0.5f) * side / s.width - 0.5f;
            const float working_y = (y - s.top + 0.5f) * side / s.height - 0.5f;
            const float steps = FORCE_STEPS * bilinear(own(force, side * side), side, side, working_x, working_y);
            strength = (int)clamp(0.5f * STRONGEST + steps, WEAKEST + 1.0f, STRONGEST - 1.0f);
        }
        const unsigned long long contest = s.contest;
        atomicMax(&claims[y * frame_width + x], contest << CONTEST_SHIFT | strength << STRENGTH_SHIFT | ~s.id);
    }
}

// An object's coverage of the frame's pixels, less those of its mask that another object has won.
struct Coverage {
    const Settings& s;
    const Extent e;
    const unsigned char* values;
    const unsigned long long* claims;
    int frame_width;
};

__device__ inline int wanted(const Coverage& c, int x, int y) {
    return c.values[c.e.start + (y - c.e.top) * (c.e.right - c.e.left) + x - c.e.left];
}

__device__ inline int kept(const Coverage& c, int x, int y) {
    const int value = wanted(c, x, y);
    return value > HALF_COVERED && c.s.contest && is_anothers(c.claims[y * c.frame_width + x], c.s) ? 0 : value;
}

// One block for each object. It finds the bounds, and then each warp codes a stretch of the pixels within them:
// once to count its runs, and again to write them. Objects take their room in `runs` in any order.
extern "C" __global__ void __launch_bounds__(THREADS, 1)
    encode(const int* chosen, const Settings* settings, const Extent* extents, const unsigned char* __restrict__ coverage,
           const unsigned long long* __restrict__ claims, int frame_width, int* run_total, CodedOutline* outlines,
           Run* __restrict__ runs, int room) {
    __shared__ int warp_runs[THREADS / WARP], area, taken, first_run;
    if (is_skipped(chosen)) return;
    const Coverage c = {settings[blockIdx.z], extents[blockIdx.z], coverage, claims, frame_width};
    if (threadIdx.x == 0) area = taken = 0;
    __syncthreads();
    Bounds all = no_bounds(), box = no_bounds();
    int own_area = 0, own_taken = 0;
    for (int y = c.e.top + threadIdx.x / WARP; y < c.e.bottom; y += THREADS / WARP)
        for (int x = c.e.left + threadIdx.x % WARP; x < c.e.right; x += WARP) {
            const int value = kept(c, x, y);
            if (value > 0) include(all, x, y);
            if (value > HALF_COVERED) include(box, x, y), ++own_area;
            own_taken += value != wanted(c, x, y);
        }
    if (own_area) atomicAdd(&area, own_area);
    if (own_taken) atomicAdd(&taken, own_taken);
    all = block_bounds(all), box = block_bounds(box);
    if (area == 0) {
        if (threadIdx.x == 0) outlines[blockIdx.z] = {}, outlines[blockIdx.z].taken = taken;
        return;
    }

    const int width = all.right - all.left, size = width * (all.bottom - all.top);
    const int warp = threadIdx.x / WARP, lane = threadIdx.x % WARP, stretch = (size + THREADS - 1) / THREADS * WARP;
    const auto value_at = [&](int at) { return at < size ? kept(c, all.left + at % width, all.top + at / width) : -1; };
    int count = 0;
    for (int at = warp * stretch + lane; at < min((warp + 1) * stretch, size); at += WARP)
        count += value_at(at) != value_at(at + 1);
    count = warp_sum(count);
    if (lane == 0) warp_runs[warp] = count;
    __syncthreads();
    int next = 0, total = 0;
    for (int other = 0; other < THREADS / WARP; ++other) {
        if (other == warp) next = total;
        total += warp_runs[other];
    }
    if (threadIdx.x == 0) {
        first_run = atomicAdd(run_total, total);
        outlines[blockIdx.z] = {all, box, area, taken, first_run, total};
    }
    __syncthreads();
    if (first_run + total > room) return;
    for (int start = warp * stretch; start < min((warp + 1) * stretch, size); start += WARP) {
        const int at = start + lane, value = value_at(at);
        const bool ends_run = value != value_at(at + 1);
        const unsigned ends = __ballot_sync(WHOLE_WARP, ends_run);
        if (ends_run) runs[first_run + next + __popc(ends & ((1u << lane) - 1))] = {at + 1, value};
        next += __popc(ends);
    }
}

// One thread for each working pixel of each object.
extern "C" __global__ void accept(const int* chosen, const Settings* settings, const float* __restrict__ mask,
                                  const float* __restrict__ features, const float* __restrict__ distance,
                                  const float* __restrict__ motion, const int* __restrict__ moved_plate, float veto, int side,
                                  const unsigned long long* __restrict__ claims, int frame_width,
                                  float* __restrict__ last_mask, float* __restrict__ labels, int* __restrict__ plate) {
    const int x = thread_x(), y = thread_y(), size = side * side, at = y * side + x;
    if (is_skipped(chosen) || x >= side || y >= side) return;
    const Settings& s = settings[blockIdx.z];
    const int frame_x = s.left + (2 * x + 1) * s.width / (2 * side), frame_y = s.top + (2 * y + 1) * s.height / (2 * side);
    float value = own(mask, size)[at];
    if (value > 0.5f && s.contest && is_anothers(claims[frame_y * frame_width + frame_x], s)) value = 0.0f;
    own(last_mask, size)[at] = value;
    const float sign = value > 0.5f ? 1.0f : -1.0f;
    const float gap = own(distance, size)[at];
    motion = own(motion, MOTION_PLANES * size) + at;
    const bool is_vetoed = sign * motion[SPEED * size] < -veto && gap < VETO_REACH;
    const float label = is_vetoed || fabsf(value - 0.5f) < UNSURE ? 0.0f : sign;
    own(labels, size)[at] = motion[WITNESS * size] < -s.overrule ? -1.0f : label;

    const unsigned fresh = packed(as_plate(own(features, FEATURES * size) + at, size)), old = own(moved_plate, size)[at];
    const bool is_clear = gap >= CLEAR && own(mask, size)[at] < UNSURE;
    // A pixel that is not known takes the colour that is seen, so that it does not tint its neighbours.
    own(plate, size)[at] = is_clear ? fresh : old >> 24 ? old : fresh & 0xFFFFFF;
}
