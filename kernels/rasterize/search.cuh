// The search for the nearest shapes at each pixel. src/render/rasterize/gpu/ launches it, and each
// part has a twin of the same name in shaders/rasterize/.
#include "items.cuh"
#include "tile.cuh"
#include "walk.cuh"

#include "bin.cuh"
#include "depth.cuh"
#include "layers.cuh"
#include "reserve.cuh"
#include "resolve.cuh"
