// The background's motion, as the summary kernel fits it and the evidence kernel reads it.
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
