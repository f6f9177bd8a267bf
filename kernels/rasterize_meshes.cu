// The search for the nearest faces at each pixel. src/render/rasterize/gpu.rs launches it, and each
// part has a twin of the same name in shaders/rasterize_meshes/.
#include "generated/rasterize_meshes.cuh"

#include "rasterize_meshes/items.cuh"
#include "rasterize_meshes/walk.cuh"

#include "rasterize_meshes/bin.cuh"
#include "rasterize_meshes/depth.cuh"
#include "rasterize_meshes/reserve.cuh"
#include "rasterize_meshes/resolve.cuh"
#include "rasterize_meshes/tiles.cuh"
