// The rasterizer's search over points.
#include "generated/rasterize_points.cuh"

#include "rasterize/points.cuh"
#include "rasterize/search.cuh"
