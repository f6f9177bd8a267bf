// Sparse convolution as an implicit GEMM. src/array/ops/product/gpu.rs launches it, and each part has a twin of the
// same name in shaders/sparse/.
#include "generated/sparse_convolution.cuh"

#include "sparse/tiles.cuh"

#include "sparse/convolve.cuh"
#include "sparse/outer_products.cuh"
