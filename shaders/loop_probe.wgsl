// Counts to `steps` in a loop that cannot be folded away. It has no CUDA twin.

var<immediate> steps: u32;
@group(0) @binding(0) var<storage, read_write> counter: atomic<u32>;

@compute @workgroup_size(1)
fn loop_probe() {
    for (var i = 0u; i < steps; i++) {
        atomicAdd(&counter, 1u);
    }
}
