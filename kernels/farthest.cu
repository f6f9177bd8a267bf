// Farthest point sampling. src/spatial/farthest/gpu.rs launches it, and each part has a twin of the same name in
// shaders/farthest/.
#include "generated/farthest.cuh"

#include "spatial/tree.cuh"

#include "farthest/greatest.cuh"
#include "farthest/large.cuh"
#include "farthest/small.cuh"
