// Farthest point sampling, with one workgroup per cloud. Every leaf, and every *region* of up to REGION leaves,
// keeps the key of its farthest point. It is skipped when its box is at least that far from the new sample.

const REGION = 32u;

@group(0) @binding(1) var<storage, read> elements: array<Element>;
@group(0) @binding(2) var<storage, read> items: array<Item>;
@group(0) @binding(3) var<storage, read> nodes: array<Node>;
// For each cloud, its number of samples and the index of the first.
@group(0) @binding(4) var<storage, read> plans: array<vec2<u32>>;
// The rank of each item and, from `first_touched` on, each cloud's list of the regions that this step affects.
@group(0) @binding(5) var<storage, read_write> scratch: array<u32>;
// The greatest key in each leaf and region, indexed as `nodes` is.
@group(0) @binding(6) var<storage, read_write> keys: array<vec2<u32>>;
@group(0) @binding(7) var<storage, read_write> samples: array<u32>;

var<workgroup> touched_count: atomic<u32>;

// Whether the sample may lower a rank in a node, or is itself that node's farthest point.
fn is_affected(node: u32, sample: u32, position: vec3<f32>) -> bool {
    let rank = bitcast<u32>(squared_length(gap_to_box(position, position, nodes[node]))) + 1u;
    return rank < keys[node].x || keys[node].y == ~sample;
}

// Lowers the ranks of a leaf's points to allow for the new sample, and returns their greatest key.
fn update_leaf(cloud: Element, leaf: u32, sample: u32, is_first: bool) -> vec2<u32> {
    let dims = u32(params.dims);
    var best = vec2(0u);
    for (var place = leaf * LEAF; place < min((leaf + 1u) * LEAF, cloud.items); place++) {
        let index = items[cloud.first_item + place].index;
        var distance = 0.0;
        for (var axis = 0u; axis < dims; axis++) {
            let gap = coordinates[index * dims + axis] - coordinates[sample * dims + axis];
            distance += gap * gap;
        }
        let before = select(scratch[cloud.first_item + place], NONE, is_first);
        let rank = select(min(before, bitcast<u32>(distance) + 1u), 0u, index == sample);
        scratch[cloud.first_item + place] = rank;
        best = greater(best, vec2(rank, ~index));
    }
    return best;
}

// The state of one step, which picks one sample. It is the same in all threads of a workgroup.
struct Step {
    cloud: Element,
    region_len: u32,
    regions: u32,
    first_touched: u32,
    sample: u32,
    position: vec3<f32>,
    is_first: bool,
}

// Lists the regions that the new sample affects. It returns the greatest key of the unaffected ones that this
// thread tested.
fn list_regions(step: Step, lane: u32) -> vec2<u32> {
    var best = vec2(0u);
    for (var region = lane; region < step.regions; region += GROUP_SIZE) {
        let node = step.cloud.first_node + step.regions + region;
        if step.is_first || is_affected(node, step.sample, step.position) {
            scratch[step.first_touched + atomicAdd(&touched_count, 1u)] = region;
        } else {
            best = greater(best, keys[node]);
        }
    }
    return best;
}

// Updates the affected leaves of the `touched` listed regions.
fn update_leaves(step: Step, touched: u32, lane: u32) {
    for (var at = lane; at < touched * step.region_len; at += GROUP_SIZE) {
        let leaf = scratch[step.first_touched + at / step.region_len] * step.region_len + at % step.region_len;
        let node = step.cloud.first_node + step.cloud.leaves + leaf;
        if step.is_first || is_affected(node, step.sample, step.position) {
            keys[node] = update_leaf(step.cloud, leaf, step.sample, step.is_first);
        }
    }
}

// Recomputes the keys of the listed regions from their leaves, and returns the greatest that this thread found.
fn update_regions(step: Step, touched: u32, lane: u32) -> vec2<u32> {
    var best = vec2(0u);
    for (var at = lane; at < touched; at += GROUP_SIZE) {
        let region = scratch[step.first_touched + at];
        let first_leaf = step.cloud.first_node + step.cloud.leaves + region * step.region_len;
        var key = vec2(0u);
        for (var leaf = 0u; leaf < step.region_len; leaf++) {
            key = greater(key, keys[first_leaf + leaf]);
        }
        keys[step.cloud.first_node + step.regions + region] = key;
        best = greater(best, key);
    }
    return best;
}

@compute @workgroup_size(GROUP_SIZE)
fn sample_farthest(@builtin(workgroup_id) group: vec3<u32>, @builtin(local_invocation_index) lane: u32) {
    let element = group_index(group);
    if element * GROUP_SIZE >= u32(params.count) {
        return;
    }
    let cloud = elements[element];
    let plan = plans[element];
    let region_len = min(REGION, cloud.leaves);
    let first_touched = u32(params.first_touched) + cloud.first_node;
    let row = element * u32(params.width);
    let first_step = u32(params.first);

    // Resume from the last sample of an earlier launch, or else start the row with the first sample and padding.
    var sample = cloud.first_item + plan.y;
    if first_step > 0u {
        sample = samples[row + first_step];
    } else {
        for (var place = lane; place < u32(params.width); place += GROUP_SIZE) {
            samples[row + place] = select(NONE, sample, place == 0u && plan.x > 0u);
        }
    }

    // `is_first` is a separate flag because FXC would take the barriers for divergent ones if threads branched on
    // the loop's own counter.
    var is_first = first_step == 0u;
    let end = min(plan.x, first_step + u32(params.steps) + 1u);
    for (var next = first_step + 1u; next < end; next++) {
        let position = point_at(sample);
        let step = Step(cloud, region_len, cloud.leaves / region_len, first_touched, sample, position, is_first);
        is_first = false;
        if lane == 0u {
            atomicStore(&touched_count, 0u);
        }
        barrier();
        let untouched_best = list_regions(step, lane);
        barrier();
        let touched = atomicLoad(&touched_count);
        update_leaves(step, touched, lane);
        barrier();
        sample = ~greatest_in_group(greater(untouched_best, update_regions(step, touched, lane)), lane).y;
        if lane == 0u {
            samples[row + next] = sample;
        }
    }
}
