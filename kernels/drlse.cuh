// Mirrored borders, and the terms of the level-set flow that planes and volumes share.
#define PI 3.14159265f

// The offset to a neighbour along one axis, turned round at the border.
__device__ inline int backward(int at, int size) { return at > 0 ? -1 : size > 1 ? 1 : 0; }
__device__ inline int forward(int at, int size) { return at < size - 1 ? 1 : size > 1 ? -1 : 0; }

__device__ inline int mirror(int at, int size) {
    if (at >= 0 && at < size) return at;
    const int period = max(2 * size - 2, 1), phase = abs(at) % period;
    return min(phase, period - phase);
}

// The q that makes qN = (dp(|∇φ|) - 1) ∇φ, where N = ∇φ/|∇φ|.
__device__ inline float well_factor(float slope) {
    const float s = fminf(slope, 1.0f);
    return __sinf(PI - 2.0f * PI * s) * (0.5f / PI) - s;  // __sinf is accurate within ±π
}

// δε, for a value within ±ε.
__device__ inline float dirac(float value, float epsilon) {
    return (1.0f + __cosf(value * (PI / epsilon))) * (0.5f / epsilon);
}
