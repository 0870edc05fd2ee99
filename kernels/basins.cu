// A watershed: each pixel climbs to its peak, and a peak that hardly stands out joins its higher neighbour.
// One thread per pixel. A pixel's parent is a higher pixel of its basin, or OUTSIDE.
#include "common.cuh"

#define OUTSIDE (-1)
typedef unsigned long long Rank;

// Equal heights are ordered by place, so that a plateau has one top.
__device__ inline Rank rank_of(int height, int at) { return (Rank)height << 32 | at; }
__device__ inline int place_of(Rank rank) { return (int)(rank & 0xffffffffu); }

__device__ inline int top_of(const int* parents, int at) {
    while (at != OUTSIDE && parents[at] != at) at = parents[at];
    return at;
}

extern "C" __global__ void climb(const unsigned char* __restrict__ evidence, int floor,
                                 const unsigned char* __restrict__ heights, int height, int width,
                                 int* __restrict__ parents, unsigned long long* __restrict__ passes) {
    const int x = thread_x(), y = thread_y(), at = y * width + x;
    if (x >= width || y >= height) return;
    if (evidence[at] <= floor) {
        parents[at] = OUTSIDE;
        return;
    }
    Rank best = 0;
    for (int row = max(y - 1, 0); row <= min(y + 1, height - 1); ++row)
        for (int other = row * width + max(x - 1, 0); other <= row * width + min(x + 1, width - 1); ++other)
            if (evidence[other] > floor) best = max(best, rank_of(heights[other], other));
    parents[at] = place_of(best);
    passes[at] = 0;
}

extern "C" __global__ void find_tops(const int* __restrict__ parents, int count, int* __restrict__ tops) {
    if (thread_x() < count) tops[thread_x()] = top_of(parents, thread_x());
}

// Each top learns its highest pass to a higher basin, among the passes that are high enough to cross.
extern "C" __global__ void find_passes(const int* __restrict__ tops, const unsigned char* __restrict__ heights,
                                       int height, int width, int zero, float dip, unsigned long long* passes) {
    const int x = thread_x(), y = thread_y(), at = y * width + x;
    if (x >= width || y >= height || tops[at] == OUTSIDE) return;
    const int others[2] = {x + 1 < width ? at + 1 : at, y + 1 < height ? at + width : at};
    for (int other : others) {
        if (tops[other] == OUTSIDE || tops[other] == tops[at]) continue;
        const Rank a = rank_of(heights[tops[at]], tops[at]), b = rank_of(heights[tops[other]], tops[other]);
        const int low = place_of(min(a, b)), high = place_of(max(a, b));
        const int saddle = min((int)heights[at], (int)heights[other]);
        if (saddle - zero >= dip * (heights[low] - zero)) atomicMax(passes + low, rank_of(saddle, high) + 1);
    }
}

// A pass is stored plus one, so that 0 can mean none.
extern "C" __global__ void cross_passes(const int* __restrict__ tops, const unsigned long long* __restrict__ passes,
                                        int count, int* __restrict__ parents) {
    const int at = thread_x();
    if (at >= count || tops[at] == OUTSIDE) return;
    parents[at] = tops[at] == at && passes[at] ? place_of(passes[at] - 1) : tops[at];
}

extern "C" __global__ void write_keys(const int* __restrict__ parents, int count, int width,
                                      unsigned short* __restrict__ keys) {
    if (thread_x() >= count) return;
    const int top = top_of(parents, thread_x());
    keys[thread_x()] = top == OUTSIDE ? 0 : 1 + top / width % 255 * 256 + top % width % 256;
}
