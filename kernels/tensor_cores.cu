// Sparse convolution of 16-bit floats on tensor cores. src/array/ops/product/tensor_cores.rs launches it. It has no
// twin in WGSL.
//
// Architecture: 80
#include "generated/tensor_cores.cuh"

// The stand-in for the driver has its own version of these instructions.
#ifdef __CUDACC_RTC__
#include "tensor_cores/instructions.cuh"
#endif
#include "tensor_cores/pipeline.cuh"

#include "tensor_cores/convolve.cuh"
#include "tensor_cores/outer_products.cuh"
