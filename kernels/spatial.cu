// Trees of boxes, and the search for the nearest points or faces. src/spatial/search/gpu.rs launches it,
// and each part has a twin of the same name in shaders/spatial/.
#include "generated/spatial.cuh"

#include "merge.cuh"
#include "spatial/tree.cuh"

#include "spatial/best.cuh"
#include "spatial/brute.cuh"
#include "spatial/build.cuh"
#include "spatial/walk.cuh"
