// The background's motion and its plate, which several of the outline kernels read.
#include "common.cuh"
#include "records.cuh"

struct Vector {
    float u, v;
};

__device__ inline Vector background_flow(const Measures& m, int side, int x, int y) {
    const float dx = x - 0.5f * side, dy = y - 0.5f * side;
    return {m.affine_u + m.affine_ux * dx + m.affine_uy * dy, m.affine_v + m.affine_vx * dx + m.affine_vy * dy};
}

// How far a pixel's flow is from the background's.
__device__ inline float residual_at(const Measures& m, const float* flow, int side, int x, int y) {
    const Vector background = background_flow(m, side, x, y);
    const float du = flow[y * side + x] - background.u, dv = flow[(side + y) * side + x] - background.v;
    return sqrtf(du * du + dv * dv);
}

// A pixel of the plate. backends/planes.py explains it.
struct Ground {
    float luma, cr, cb, known;
};

__device__ inline float blend_byte(const int* corner, int side, int index, float across, float down) {
    const auto byte = [=](int offset) { return (float)((unsigned)corner[offset] >> 8 * index & 255); };
    const float top = byte(0) + across * (byte(1) - byte(0)), bottom = byte(side) + across * (byte(side + 1) - byte(side));
    return top + down * (bottom - top);
}

// The plate where a point of this window was in the last frame. Beyond its edge nothing is known.
__device__ inline Ground plate_at(const Settings& s, const int* plate, int side, float x, float y) {
    x = x * s.to_last_scale_x + s.to_last_x, y = y * s.to_last_scale_y + s.to_last_y;
    const bool is_inside = x >= 0.0f && x <= side - 1 && y >= 0.0f && y <= side - 1;
    x = clamp(x, 0.0f, side - 1.0f), y = clamp(y, 0.0f, side - 1.0f);
    const int column = min((int)x, side - 2), row = min((int)y, side - 2);
    const auto blend = [=](int index) { return blend_byte(plate + row * side + column, side, index, x - column, y - row); };
    return {blend(0), blend(1), blend(2), is_inside ? blend(3) * s.plate_trust : 0.0f};
}

// A pixel's features as the plate holds them.
__device__ inline Ground as_plate(const float* pixel, int size) {
    const auto chroma = [=](int plane) { return clamp(PLATE_CHROMA * pixel[plane * size] + 128.0f, 0.0f, 255.0f); };
    return {clamp(pixel[LUMA * size], 0.0f, 255.0f), chroma(CR), chroma(CB), 255.0f};
}

__device__ inline float plate_difference(Ground a, Ground b) {
    return fabsf(a.luma - b.luma) + fabsf(a.cr - b.cr) + fabsf(a.cb - b.cb);
}

__device__ inline int packed(Ground g) {
    const auto byte = [](float value) { return (unsigned)(value + 0.5f); };
    return byte(g.luma) | byte(g.cr) << 8 | byte(g.cb) << 16 | byte(g.known) << 24;
}
