// The search behind antialiasing. src/render/rasterize/edges/gpu.rs launches it.
#include "generated/find_edges.cuh"

#include "rasterize/faces.cuh"

#include "rasterize/edges.cuh"
