// The rasterizer's search over faces.
#include "generated/rasterize_meshes.cuh"

#include "rasterize/faces.cuh"
#include "rasterize/search.cuh"
