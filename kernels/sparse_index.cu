// Sorting and finding rows of integers. src/sparse/index/gpu.rs launches it, and each part has a twin
// of the same name in shaders/sparse/.
#include "generated/sparse_index.cuh"

#include "merge.cuh"
#include "sparse/find.cuh"
#include "sparse/groups.cuh"
#include "sparse/sort.cuh"
