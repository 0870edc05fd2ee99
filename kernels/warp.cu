// Bilinear affine patches of interleaved images, alone and fused with their scoring. Borders replicate.
#include "taps.cuh"

__device__ inline Affine read_affine(const float* m) { return {m[0], m[1], m[2], m[3], m[4], m[5]}; }

// One thread for each pixel of each patch.
extern "C" __global__ void warp(const Pixel* __restrict__ image, const float* __restrict__ affines,
                                float* __restrict__ patches, int height, int width, int channels, long long count,
                                int patch_height, int patch_width) {
    const long long item = thread_item(), n = item / (patch_height * patch_width);
    if (n >= count) return;
    const int point = (int)(item - n * patch_height * patch_width);
    const Affine affine = read_affine(affines + 6 * n);
    const Tap tap = locate(affine, point % patch_width, point / patch_width, height, width, channels);
    for (int channel = 0; channel < channels; ++channel)
        patches[item * channels + channel] = blend(image, tap, channel);
}

// One warp for each patch and cue. A lane holds a column of the patch in registers, so the patch is never stored.
extern "C" __global__ void patch_errors(const float* __restrict__ maps, const float* __restrict__ affines,
                                        const float* __restrict__ models, float* __restrict__ errors, int height,
                                        int width, int cues, int count, int rank) {
    static_assert(PATCH_SIDE == WARP, "a lane for each column");
    const int n = (int)(thread_item() / WARP), lane = threadIdx.x % WARP, cue = blockIdx.y;
    if (n >= count) return;
    const Affine affine = read_affine(affines + 6LL * n);
    const float* model = models + cue * (1 + rank) * PATCH_SIDE * PATCH_SIDE + lane;
    float centred[PATCH_SIDE], squares = 0.0f;
#pragma unroll
    for (int y = 0; y < PATCH_SIDE; ++y) {
        centred[y] = blend(maps, locate(affine, lane, y, height, width, cues), cue) - model[y * PATCH_SIDE];
        squares += centred[y] * centred[y];
    }
    float error = warp_sum(squares);
    for (int j = 1; j <= rank; ++j) {
        float along = 0.0f;
#pragma unroll
        for (int y = 0; y < PATCH_SIDE; ++y) along += centred[y] * model[(j * PATCH_SIDE + y) * PATCH_SIDE];
        along = warp_sum(along);
        error -= along * along;
    }
    if (lane == 0) errors[(long long)cue * count + n] = fmaxf(error, 0.0f);
}
