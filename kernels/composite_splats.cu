// Gaussian splatting, forward and backward. src/render/gaussians/composite/gpu launches them, and their twins are in
// shaders/gaussians.
#include "generated/composite_splats.cuh"

#include "gaussians/tiles.cuh"

#include "gaussians/forward.cuh"
#include "gaussians/backward.cuh"
