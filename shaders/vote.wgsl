// Lets a workgroup decide together, so that all its threads reach the same barriers.

var<workgroup> has_votes: atomic<u32>;

// Returns whether `holds` is true in any thread of the workgroup. Every thread must call it. It is also a barrier.
fn any_in_group(lane: u32, holds: bool) -> bool {
    if lane == 0u {
        atomicStore(&has_votes, 0u);
    }
    workgroupBarrier();
    if holds {
        atomicOr(&has_votes, 1u);
    }
    return workgroupUniformLoad(&has_votes) != 0u;
}
