// __sinf and __cosf are accurate only within half a turn of zero. sinf and cosf would reduce the angle with doubles.
__device__ inline float within_half_turn(float angle) { return angle - 6.2831853f * rintf(angle / 6.2831853f); }
