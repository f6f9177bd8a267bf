//! Farthest point sampling on wgpu and CUDA, over the trees of the neighbour search.

use super::Plan;
use crate::Result;
use crate::device::{Arg, Buffer, Gpu};
use crate::formula::{Int, Shared, kernel, kernel_module};
use crate::spatial::search::{GPU_LEAF, Shapes};

/// Each step has five barriers, which bound its speed however few the points.
const LEAST_STEP_OPERATIONS: usize = 1 << 13;

#[apply(kernel_module!)]
fn farthest(shared: &mut Shared, dims: Int, width: Int, steps: Int, first_touched: Int) {
    shared.unsigned("LEAF", GPU_LEAF);
}

kernel!(static SAMPLE = FarthestArgs, "sample_farthest", 256, ["spatial/tree", "spatial/points", "farthest"]);

pub(super) fn sample(gpu: &dyn Gpu, shapes: &Shapes, plans: &[Plan], width: usize) -> Result<Buffer> {
    Shapes::index(&[shapes])?;
    let (device, trees) = (shapes.device(), shapes.gpu_trees());
    let most = plans.iter().map(|plan| plan[0] as usize).max().unwrap_or(0);
    let (threads, samples) = (plans.len() * SAMPLE.group_size, Buffer::new(device, plans.len() * width)?);
    let plans = Buffer::from_host(device, plans.as_flattened())?;
    let scratch = Buffer::new(device, shapes.layout.total() + trees.node_count())?;
    let keys = Buffer::new(device, 2 * trees.node_count())?;

    let reads = [shapes.coordinates.buffer(), trees.elements.buffer(), &trees.items, &trees.nodes, &plans]
        .map(Arg::read);
    let args = [&reads[..], &[&scratch, &keys, &samples].map(Arg::write)].concat();
    // At worst, as in many dimensions, a step measures every point.
    let points_per_thread = shapes.layout.max_len().div_ceil(SAMPLE.group_size);
    let step_operations = LEAST_STEP_OPERATIONS.max(points_per_thread * (20 + 3 * shapes.dims()));
    let steps = (gpu.features().operations_per_thread(threads) / step_operations).max(1);
    let params =
        FarthestArgs { dims: shapes.dims(), width, steps, first_touched: shapes.layout.total() }.params();
    for first in (0..most.max(1)).step_by(steps) {
        SAMPLE.launch(gpu, threads, &args, &params.clone().starting_at(first))?;
    }
    Ok(samples)
}
