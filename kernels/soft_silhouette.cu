// Soft silhouettes, forward and backward. src/render/rasterize/silhouette/gpu.rs launches them.
#include "generated/soft_silhouette.cuh"

#include "rasterize/faces.cuh"
#include "rasterize/items.cuh"
#include "rasterize/tile.cuh"
#include "rasterize/limits.cuh"

#include "rasterize/choose.cuh"
#include "rasterize/optical_depth.cuh"
#include "rasterize/gradients.cuh"
