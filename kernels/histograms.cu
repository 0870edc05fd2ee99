// Histograms of many rectangles (left, top, right, bottom): code each pixel once, then count.
// The coding kernels have a column of blocks per rectangle. Where rectangles overlap, they write equal values.
#include "common.cuh"

#define PAGE 4096  // bins that one pass counts in shared memory

struct Rectangle {
    int left, top, width, area;
};

__device__ inline Rectangle block_rectangle(const int* rectangles) {
    const int* sides = rectangles + 4LL * blockIdx.x;
    return {sides[0], sides[1], sides[2] - sides[0], (sides[2] - sides[0]) * (sides[3] - sides[1])};
}

__device__ inline int bin_of(float value, float low, float scale, int bins) {
    return (int)clamp((value - low) * scale, 0.0f, bins - 1.0f);
}

extern "C" __global__ void colour_codes(const Pixel* __restrict__ pixels, int width, int channels, const int* rectangles,
                                        float low, float red_scale, float green_scale, float blue_scale, int reds,
                                        int greens, int blues, unsigned short* __restrict__ codes) {
    const Rectangle r = block_rectangle(rectangles);
    for (int i = blockIdx.y * blockDim.x + threadIdx.x; i < r.area; i += gridDim.y * blockDim.x) {
        const int at = (r.top + i / r.width) * width + r.left + i % r.width;
        const Pixel* pixel = pixels + at * channels;
        const int code = bin_of(pixel[0], low, red_scale, reds) * greens + bin_of(pixel[channels / 2], low, green_scale, greens);
        codes[at] = code * blues + bin_of(pixel[channels - 1], low, blue_scale, blues);
    }
}

// Rotation-invariant uniform codes of 8 neighbours on the unit circle, plus 10 for green and 20 for blue.
extern "C" __global__ void lbp_codes(const Pixel* __restrict__ pixels, int height, int width, int channels,
                                     const int* rectangles, unsigned short* __restrict__ codes) {
    const Rectangle r = block_rectangle(rectangles);
    const float side = 0.41421356f;  // a diagonal sample's bilinear weight on each side, over that on the corner
    for (int i = blockIdx.y * blockDim.x + threadIdx.x; i < 3 * r.area; i += gridDim.y * blockDim.x) {
        const int plane = i % 3, x = r.left + i / 3 % r.width, y = r.top + i / 3 / r.width;
        const Pixel* centre = pixels + (y * width + x) * channels + min(plane, channels - 1);
        const int w = x > 0 ? -channels : 0, e = x < width - 1 ? channels : 0;
        const int n = y > 0 ? -width * channels : 0, s = y < height - 1 ? width * channels : 0;
        const float c = centre[0];
        const float up = centre[n] - c, left = centre[w] - c, right = centre[e] - c, down = centre[s] - c;
        const unsigned bits = (right >= 0.0f) | (side * (up + right) >= c - centre[n + e]) << 1 | (up >= 0.0f) << 2 |
                              (side * (up + left) >= c - centre[n + w]) << 3 | (left >= 0.0f) << 4 |
                              (side * (down + left) >= c - centre[s + w]) << 5 | (down >= 0.0f) << 6 |
                              (side * (down + right) >= c - centre[s + e]) << 7;
        const int changes = __popc((bits ^ bits >> 1) & 0x7f);
        codes[(y * width + x) * 3 + plane] = 10 * plane + (changes <= 2 ? __popc(bits) : 9);
    }
}

// One block per rectangle.
extern "C" __global__ void count(const unsigned short* __restrict__ codes, int width, int planes, const int* rectangles,
                                 float* __restrict__ histograms, int bins) {
    __shared__ int tally[PAGE];
    const Rectangle r = block_rectangle(rectangles);
    const int run = r.width * planes, total = r.area * planes;
    for (int first = 0; first < bins; first += PAGE) {
        const int page = min(PAGE, bins - first);
        for (int b = threadIdx.x; b < page; b += blockDim.x) tally[b] = 0;
        __syncthreads();
        for (int i = threadIdx.x; i < total; i += blockDim.x) {
            const int b = codes[((r.top + i / run) * width + r.left) * planes + i % run] - first;
            if (b >= 0 && b < page) atomicAdd(&tally[b], 1);
        }
        __syncthreads();
        for (int b = threadIdx.x; b < page; b += blockDim.x)
            histograms[(long long)blockIdx.x * bins + first + b] = (float)tally[b] / max(total, 1);
    }
}

// exp(-sharpness (1 - Σ √(pq))), one warp per histogram.
extern "C" __global__ void bhattacharyya(const float* histograms, const float* reference, int bins, float sharpness,
                                         float* weights) {
    float coefficient = 0.0f;
    for (int b = threadIdx.x; b < bins; b += WARP)
        coefficient += sqrtf(histograms[(long long)blockIdx.x * bins + b]) * sqrtf(reference[b]);
    coefficient = warp_sum(coefficient);
    if (threadIdx.x == 0) weights[blockIdx.x] = expf(sharpness * (coefficient - 1.0f));
}
