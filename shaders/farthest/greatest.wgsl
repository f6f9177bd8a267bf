// Finds the next sample of farthest point sampling among the keys of a workgroup.
//
// A point's *rank* is 0 once it is chosen, and otherwise one more than the bits of its squared distance to the
// nearest sample. A key is a rank and an inverted index, so the greatest key names the next sample.

// The number of keys that one thread combines in the first stage of the workgroup's reduction.
const TEAM = 16u;

var<workgroup> thread_keys: array<vec2<u32>, GROUP_SIZE>;
var<workgroup> team_keys: array<vec2<u32>, GROUP_SIZE / TEAM>;

fn greater(a: vec2<u32>, b: vec2<u32>) -> vec2<u32> {
    return select(a, b, precedes(a, b));
}

fn barrier() {
    storageBarrier();
    workgroupBarrier();
}

// The greatest of all threads' keys, by a reduction in two stages. Every thread must call it.
fn greatest_in_group(key: vec2<u32>, lane: u32) -> vec2<u32> {
    var best = key;
    thread_keys[lane] = best;
    barrier();
    if lane < GROUP_SIZE / TEAM {
        for (var member = 0u; member < TEAM; member++) {
            best = greater(best, thread_keys[member * (GROUP_SIZE / TEAM) + lane]);
        }
        team_keys[lane] = best;
    }
    barrier();
    for (var team = 0u; team < GROUP_SIZE / TEAM; team++) {
        best = greater(best, team_keys[team]);
    }
    return best;
}
