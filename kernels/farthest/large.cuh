// Farthest point sampling, with one block per cloud. Every leaf, and every *region* of up to REGION leaves, keeps
// the key of its farthest point. It is skipped when its box is at least that far from the new sample.

constexpr unsigned REGION = 32;

// For one cloud, its number of samples and the index of the first.
struct Plan {
    unsigned samples, first_sample;
};

// Whether the sample may lower a rank in a node, or is itself that node's farthest point.
DEVICE bool is_affected(const Node node, Key key, unsigned sample, Point position) {
    const unsigned rank = __float_as_uint(squared_length(gap_to_box(position, position, node))) + 1;
    return rank < unsigned(key >> 32) || unsigned(key) == ~sample;
}

// Lowers the ranks of a leaf's points to allow for the new sample, and returns their greatest key.
DEVICE Key update_leaf(const float* coordinates, const Item* items, unsigned* ranks, Element cloud, unsigned leaf,
                       unsigned sample, bool is_first, unsigned dims) {
    Key best = 0;
    for (unsigned place = leaf * LEAF; place < min((leaf + 1) * LEAF, cloud.items); place++) {
        const unsigned index = items[cloud.first_item + place].index;
        float distance = 0.0f;
        for (unsigned axis = 0; axis < dims; axis++) {
            const float gap = coordinates[index * dims + axis] - coordinates[sample * dims + axis];
            distance += gap * gap;
        }
        unsigned& rank = ranks[cloud.first_item + place];
        rank = index == sample ? 0 : min(is_first ? NONE : rank, __float_as_uint(distance) + 1);
        best = max(best, make_key(rank, ~index));
    }
    return best;
}

// `scratch` holds the rank of each item and, from `first_touched` on, each cloud's list of the regions that a
// step affects. `all_keys` holds the greatest key in each leaf and region, indexed as the nodes are.
KERNEL(GROUP_SIZE) sample_farthest(const float* __restrict__ coordinates, const Element* __restrict__ elements,
                                   const Item* __restrict__ items, const Node* __restrict__ all_nodes,
                                   const Plan* __restrict__ plans, unsigned* scratch, Key* all_keys,
                                   unsigned* all_samples, const Params params) {
    __shared__ unsigned touched_count;
    __shared__ Key warp_keys[WARPS];
    const Element cloud = elements[blockIdx.x];
    const Plan plan = plans[blockIdx.x];
    const Node* nodes = all_nodes + cloud.first_node;
    Key* keys = all_keys + cloud.first_node;
    unsigned* ranks = scratch;
    unsigned* touched = scratch + params.first_touched + cloud.first_node;
    unsigned* samples = all_samples + blockIdx.x * params.width;
    const unsigned lane = threadIdx.x;
    const unsigned first_step = params.first;
    const unsigned region_len = min(REGION, cloud.leaves);
    const unsigned regions = cloud.leaves / region_len;

    // Resume from the last sample of an earlier launch, or else start the row with the first sample and padding.
    unsigned sample = first_step > 0 ? samples[first_step] : cloud.first_item + plan.first_sample;
    for (int step = lane; first_step == 0 && step < params.width; step += GROUP_SIZE) {
        samples[step] = step == 0 && plan.samples > 0 ? sample : NONE;
    }

    for (unsigned step = first_step; step + 1 < plan.samples && step < first_step + params.steps; step++) {
        const Point position = point_at(coordinates, sample, params.dims);
        if (lane == 0) touched_count = 0;
        __syncthreads();

        // List the regions that the new sample affects. The keys of the others stand.
        Key best = 0;
        for (unsigned region = lane; region < regions; region += GROUP_SIZE) {
            const unsigned node = regions + region;
            if (step == 0 || is_affected(nodes[node], keys[node], sample, position)) {
                touched[atomicAdd(&touched_count, 1u)] = region;
            } else {
                best = max(best, keys[node]);
            }
        }
        __syncthreads();

        // Update the affected leaves of those regions.
        const unsigned count = touched_count;
        for (unsigned at = lane; at < count * region_len; at += GROUP_SIZE) {
            const unsigned leaf = touched[at / region_len] * region_len + at % region_len;
            const unsigned node = cloud.leaves + leaf;
            if (step == 0 || is_affected(nodes[node], keys[node], sample, position)) {
                keys[node] = update_leaf(coordinates, items, ranks, cloud, leaf, sample, step == 0, params.dims);
            }
        }
        __syncthreads();

        // Recompute those regions' keys from their leaves.
        for (unsigned at = lane; at < count; at += GROUP_SIZE) {
            const unsigned region = touched[at];
            Key key = 0;
            for (unsigned leaf = region * region_len; leaf < (region + 1) * region_len; leaf++) {
                key = max(key, keys[cloud.leaves + leaf]);
            }
            keys[regions + region] = key;
            best = max(best, key);
        }

        sample = ~unsigned(greatest_in_block(best, warp_keys));
        if (lane == 0) samples[step + 1] = sample;
    }
}
