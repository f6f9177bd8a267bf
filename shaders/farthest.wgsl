// Farthest point sampling, with one workgroup per cloud. Every leaf, and every region of up to
// REGION leaves, knows its farthest point, and is skipped when the new sample is farther than that.
//
// A rank is 0 for a chosen point, and otherwise one more than the bits of its distance from the
// samples. A key is a rank and an inverted index, so the greatest key is the next sample.

const REGION = 32u;
const TEAM = 16u;

@group(0) @binding(0) var<storage, read> coordinates: array<f32>;
@group(0) @binding(1) var<storage, read> elements: array<Element>;
@group(0) @binding(2) var<storage, read> items: array<Item>;
@group(0) @binding(3) var<storage, read> nodes: array<Node>;
// For each cloud, its number of samples and its first.
@group(0) @binding(4) var<storage, read> plans: array<vec2<u32>>;
@group(0) @binding(5) var<storage, read_write> ranks: array<u32>;
@group(0) @binding(6) var<storage, read_write> keys: array<vec2<u32>>;
@group(0) @binding(7) var<storage, read_write> touched: array<u32>;
@group(0) @binding(8) var<storage, read_write> samples: array<u32>;

var<workgroup> touched_count: atomic<u32>;
var<workgroup> thread_keys: array<vec2<u32>, GROUP_SIZE>;
var<workgroup> team_keys: array<vec2<u32>, GROUP_SIZE / TEAM>;

fn greater(a: vec2<u32>, b: vec2<u32>) -> vec2<u32> {
    return select(a, b, precedes(a, b));
}

fn is_affected(node: u32, sample: u32, position: vec3<f32>) -> bool {
    let rank = bitcast<u32>(squared_length(gap_to_box(position, position, nodes[node]))) + 1u;
    return rank < keys[node].x || keys[node].y == ~sample;
}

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
        let before = select(ranks[cloud.first_item + place], NONE, is_first);
        let rank = select(min(before, bitcast<u32>(distance) + 1u), 0u, index == sample);
        ranks[cloud.first_item + place] = rank;
        best = greater(best, vec2(rank, ~index));
    }
    return best;
}

fn barrier() {
    storageBarrier();
    workgroupBarrier();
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
    let regions = cloud.leaves / region_len;
    let row = element * u32(params.width);
    let first_step = u32(params.first);
    var sample = cloud.first_item + plan.y;
    if first_step > 0u {
        sample = samples[row + first_step];
    } else {
        for (var step = lane; step < u32(params.width); step += GROUP_SIZE) {
            samples[row + step] = select(NONE, sample, step == 0u && plan.x > 0u);
        }
    }

    for (var step = first_step; step + 1u < plan.x && step < first_step + u32(params.steps); step++) {
        var position = vec3(0.0);
        for (var axis = 0; axis < min(params.dims, 3); axis++) {
            position[axis] = coordinates[i32(sample) * params.dims + axis];
        }
        if lane == 0u {
            atomicStore(&touched_count, 0u);
        }
        barrier();

        var best = vec2(0u);
        for (var region = lane; region < regions; region += GROUP_SIZE) {
            let node = cloud.first_node + regions + region;
            if step == 0u || is_affected(node, sample, position) {
                touched[cloud.first_node + atomicAdd(&touched_count, 1u)] = region;
            } else {
                best = greater(best, keys[node]);
            }
        }
        barrier();

        let count = atomicLoad(&touched_count);
        for (var at = lane; at < count * region_len; at += GROUP_SIZE) {
            let leaf = touched[cloud.first_node + at / region_len] * region_len + at % region_len;
            let node = cloud.first_node + cloud.leaves + leaf;
            if step == 0u || is_affected(node, sample, position) {
                keys[node] = update_leaf(cloud, leaf, sample, step == 0u);
            }
        }
        barrier();

        for (var at = lane; at < count; at += GROUP_SIZE) {
            let region = touched[cloud.first_node + at];
            var key = vec2(0u);
            for (var leaf = region * region_len; leaf < (region + 1u) * region_len; leaf++) {
                key = greater(key, keys[cloud.first_node + cloud.leaves + leaf]);
            }
            keys[cloud.first_node + regions + region] = key;
            best = greater(best, key);
        }
        thread_keys[lane] = best;
        barrier();

        if lane < GROUP_SIZE / TEAM {
            for (var member = lane; member < GROUP_SIZE; member += GROUP_SIZE / TEAM) {
                best = greater(best, thread_keys[member]);
            }
            team_keys[lane] = best;
        }
        barrier();
        for (var team = 0u; team < GROUP_SIZE / TEAM; team++) {
            best = greater(best, team_keys[team]);
        }
        sample = ~best.y;
        if lane == 0u {
            samples[row + step + 1u] = sample;
        }
    }
}
