// Round objects that are known by their rims. One thread per pixel, and for `respond` per ray too. In `claim` a warp
// takes a peak: its lanes search the neighbourhood, then trace a ray each, and then fill the rim.
#include "common.cuh"

#define TURN 6.2831853f
#define UNCLAIMED (~0ull)

struct Rays {
    const unsigned char* strengths;
    int count, height, width;
    const int* steps;
    int reach;
};

__device__ inline const int* step_of(const int* steps, int reach, int ray, int distance) {
    return steps + 2 * (ray * (2 * reach + 1) + reach + distance);
}

extern "C" __global__ void respond(const float* __restrict__ grey, int height, int width, const int* __restrict__ steps,
                                   int reach, const float* __restrict__ profile, int taps,
                                   unsigned char* __restrict__ strengths) {
    const int x = thread_x(), y = thread_y(), ray = blockIdx.z;
    if (x >= width || y >= height) return;
    float total = 0.0f;
    for (int tap = 0; tap < taps; ++tap) {
        const int* step = step_of(steps, reach, ray, tap - taps / 2);
        total += profile[tap] * grey[clamp(y + step[1], 0, height - 1) * width + clamp(x + step[0], 0, width - 1)];
    }
    strengths[(ray * height + y) * width + x] = (int)(clamp(total, 0.0f, 1.0f) * 255.0f + 0.5f);
}

// The rim's strength at a distance along a ray, or `outside` beyond the frame.
__device__ inline int strength(const Rays& rays, int ray, int x, int y, int distance, int outside) {
    const int* step = step_of(rays.steps, rays.reach, ray, distance);
    x += step[0], y += step[1];
    const bool is_inside = x >= 0 && x < rays.width && y >= 0 && y < rays.height;
    return is_inside ? rays.strengths[(ray * rays.height + y) * rays.width + x] : outside;
}

extern "C" __global__ void vote(const unsigned char* __restrict__ strengths, int ray_count, int height, int width,
                                const int* __restrict__ steps, int reach, const float* __restrict__ rings,
                                int ring_count, unsigned char* __restrict__ scores, unsigned char* __restrict__ sizes) {
    const int x = thread_x(), y = thread_y();
    if (x >= width || y >= height) return;
    const Rays rays = {strengths, ray_count, height, width, steps, reach};
    int on_rim[MOST_RINGS] = {}, inside[MOST_RINGS] = {};
    for (int ray = 0; ray < ray_count; ++ray) {
        int inner = 0, cleared = 0;
#pragma unroll
        for (int ring = 0; ring < MOST_RINGS; ++ring) {
            if (ring >= ring_count) break;
            int band = 0;
            for (int distance = rings[ring * FIELDS + FIRST]; distance <= rings[ring * FIELDS + LAST]; ++distance)
                band = max(band, strength(rays, ray, x, y, distance, BEYOND_FRAME));
            while (cleared < rings[ring * FIELDS + CLEAR])
                inner = max(inner, strength(rays, ray, x, y, ++cleared, BEYOND_FRAME));
            on_rim[ring] += band, inside[ring] += inner;
        }
    }
    float best = 0.0f;
    int size = 0;
#pragma unroll
    for (int ring = 0; ring < MOST_RINGS; ++ring) {
        if (ring >= ring_count) break;
        const float score = rings[ring * FIELDS + WEIGHT] / ray_count * (on_rim[ring] - CLUTTER * inside[ring]);
        if (score > best) best = score, size = ring;
    }
    scores[y * width + x] = (int)(best + 0.5f), sizes[y * width + x] = size;
}

extern "C" __global__ void clear_claims(unsigned long long* __restrict__ claims, int size, int* __restrict__ count) {
    if (thread_x() < size) claims[thread_x()] = UNCLAIMED;
    if (thread_x() == 0) *count = 0;
}

__device__ inline bool outranks(const unsigned char* scores, int at, int other) {
    return scores[at] > scores[other] || (scores[at] == scores[other] && at > other);
}

// The order of the list varies, but nothing that is made from it does.
extern "C" __global__ void list_peaks(const unsigned char* __restrict__ scores, int height, int width, int floor,
                                      int* __restrict__ peaks, int* count) {
    const int x = thread_x(), y = thread_y(), at = y * width + x;
    if (x >= width || y >= height || scores[at] <= floor) return;
    for (int row = max(y - 1, 0); row <= min(y + 1, height - 1); ++row)
        for (int column = max(x - 1, 0); column <= min(x + 1, width - 1); ++column)
            if (outranks(scores, row * width + column, at)) return;
    peaks[atomicAdd(count, 1)] = at;
}

// Where a ray meets the rim: at the strongest place, by preference near the ring.
__device__ inline float trace(const Rays& rays, int ray, int x, int y, float radius) {
    float best = 0.0f, found = radius;
    const int last = min((int)(radius * (1.0f + SEARCH)) + 1, rays.reach);
    for (int distance = max((int)(radius * (1.0f - SEARCH)), 1); distance <= last; ++distance) {
        const float score = strength(rays, ray, x, y, distance, 0) * (1.0f - fabsf(distance - radius) / radius);
        if (score > best) best = score, found = distance;
    }
    return found;
}

// A claim is a pixel's depth in a rim, whose bits sort as it does, and then the place of the peak.
extern "C" __global__ void claim(const unsigned char* __restrict__ scores, const unsigned char* __restrict__ sizes,
                                 const int* __restrict__ peaks, const int* __restrict__ count,
                                 const unsigned char* __restrict__ strengths, int ray_count, int height, int width,
                                 const int* __restrict__ steps, int reach, const float* __restrict__ rings,
                                 int ring_count, unsigned long long* claims) {
    __shared__ float rim[WARP + 1];
    const Rays rays = {strengths, ray_count, height, width, steps, reach};
    const int lane = threadIdx.x;
    for (int peak = blockIdx.x; peak < *count; peak += gridDim.x) {
        const int at = peaks[peak], x = at % width, y = at / width;
        const float radius = rings[sizes[at] * FIELDS + RADIUS];
        int rivals = 0;
        for (int index = lane; index < *count; index += WARP) {
            const int other = peaks[index];
            const float right = other % width - x, down = other / width - y, size = rings[sizes[other] * FIELDS + RADIUS];
            const float room = ROOM_OF_LARGER * fmaxf(radius, size) + ROOM_OF_SMALLER * fminf(radius, size);
            rivals += right * right + down * down < room * room && outranks(scores, other, at);
        }
        if (warp_sum(rivals)) continue;

        const int ray = lane % ray_count;
        const float own = trace(rays, ray, x, y, radius);
        const float before = __shfl_sync(WHOLE_WARP, own, (ray + ray_count - 1) % ray_count);
        const float after = __shfl_sync(WHOLE_WARP, own, (ray + 1) % ray_count);
        if (lane < ray_count) rim[lane] = (before + 2.0f * own + after) / 4.0f;
        if (lane == 0) rim[ray_count] = rim[0];
        __syncwarp();
        const int extent = (int)(radius * (1.0f + SEARCH)) + 1, side = 2 * extent + 1;
        for (int index = lane; index < side * side; index += WARP) {
            const int right = index % side - extent, down = index / side - extent;
            if (x + right < 0 || x + right >= width || y + down < 0 || y + down >= height) continue;
            float turn = atan2f(down, right) * (ray_count / TURN);
            if (turn < 0.0f) turn += ray_count;
            const int k = min((int)turn, ray_count - 1);
            const float depth = sqrtf(right * right + down * down) / (rim[k] + (turn - k) * (rim[k + 1] - rim[k]));
            if (depth < 1.0f)
                atomicMin(claims + at + down * width + right, (unsigned long long)__float_as_int(depth) << 32 | at);
        }
        __syncwarp();
    }
}

extern "C" __global__ void write_claims(const unsigned long long* __restrict__ claims,
                                        const unsigned char* __restrict__ scores, int size, int width,
                                        unsigned short* __restrict__ keys, unsigned char* __restrict__ evidence) {
    const int at = thread_x();
    if (at >= size) return;
    const bool is_claimed = claims[at] != UNCLAIMED;
    const int peak = is_claimed ? (int)(claims[at] & 0xffffffffu) : 0;
    keys[at] = is_claimed ? 1 + peak / width % 255 * 256 + peak % width % 256 : 0;
    evidence[at] = is_claimed ? scores[peak] : 0;
}
