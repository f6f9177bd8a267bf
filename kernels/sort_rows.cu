// Sorting and finding rows of integers. src/primitives/sort/gpu.rs launches it, and each part has a twin
// of the same name in shaders/sort/.
#include "generated/sort_rows.cuh"

#include "merge.cuh"
#include "sort/find.cuh"
#include "sort/groups.cuh"
#include "sort/merge_sort.cuh"
