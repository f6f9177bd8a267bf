// Rays and winding numbers on the trees of meshes. src/spatial/mesh_index/gpu.rs launches it, and each part has a
// twin of the same name in shaders/mesh_index/.
#include "generated/mesh_index.cuh"

#include "mesh_index/faces.cuh"

#include "mesh_index/dipoles.cuh"
#include "mesh_index/rays.cuh"
#include "mesh_index/winding.cuh"
