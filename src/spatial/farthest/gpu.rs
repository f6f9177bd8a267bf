//! Farthest point sampling on wgpu and CUDA. Small clouds stay in registers, and large ones use the trees of the
//! neighbour search.

use std::ops::Range;

use super::Plan;
use crate::Result;
use crate::device::{Arg, Buffer, Gpu};
use crate::formula::{Int, Shared, kernel, kernel_module};
use crate::spatial::search::{GPU_LEAF, Shapes, TREE_DIMS};

/// The least cost of picking one sample, in operations. Its five barriers take this long however few the points
/// are.
const MIN_STEP_OPERATIONS: usize = 1 << 13;
/// The most points of a small cloud that one thread holds.
const POINTS_PER_THREAD: usize = 16;
/// The operations that a thread spends on one sample of a small cloud.
const SMALL_STEP_OPERATIONS: usize = 1 << 10;

/// `width` is the length of a row of samples, and `steps` is how many samples one launch picks. `first_touched`
/// is where the lists of regions start in the scratch array.
#[apply(kernel_module!)]
fn farthest(shared: &mut Shared, dims: Int, width: Int, steps: Int, first_touched: Int) {
    shared.unsigned("LEAF", GPU_LEAF);
    shared.unsigned("POINTS_PER_THREAD", POINTS_PER_THREAD);
}

kernel!(static SAMPLE = FarthestArgs, "sample_farthest", 256, ["spatial/tree", "spatial/points", "farthest/greatest", "farthest/large"]);
kernel!(static SAMPLE_SMALL = FarthestArgs, "sample_small_clouds", 256, ["spatial/tree", "spatial/points", "farthest/greatest", "farthest/small"]);

/// `[N, width]`: the packed indices of each cloud's samples, padded with -1.
pub(super) fn sample(gpu: &dyn Gpu, shapes: &Shapes, plans: &[Plan], width: usize) -> Result<Buffer> {
    let threads = plans.len() * SAMPLE_SMALL.group_size;
    let is_small =
        shapes.dims() <= TREE_DIMS && shapes.layout.max_len() <= POINTS_PER_THREAD * SAMPLE_SMALL.group_size;
    let steps = width.min(shapes.layout.max_len());
    let fits_one_launch = steps * SMALL_STEP_OPERATIONS <= gpu.features().operations_per_thread(threads);
    if is_small && fits_one_launch {
        sample_small(gpu, shapes, plans, width)
    } else {
        sample_large(gpu, shapes, plans, width)
    }
}

fn sample_small(gpu: &dyn Gpu, shapes: &Shapes, plans: &[Plan], width: usize) -> Result<Buffer> {
    let device = shapes.device();
    let describe =
        |(rows, plan): (Range<usize>, &Plan)| [rows.start as u32, rows.len() as u32, plan.count, plan.start];
    let clouds = Vec::from_iter(shapes.layout.ranges().zip(plans).map(describe));
    let clouds = Buffer::from_host(device, clouds.as_flattened())?;
    let samples = Buffer::new(device, plans.len() * width)?;

    let args = [Arg::read(shapes.coordinates.buffer()), Arg::read(&clouds), Arg::write(&samples)];
    let params = FarthestArgs { dims: shapes.dims(), width, ..Default::default() }.params();
    SAMPLE_SMALL.launch(gpu, plans.len() * SAMPLE_SMALL.group_size, &args, &params)?;
    Ok(samples)
}

fn sample_large(gpu: &dyn Gpu, shapes: &Shapes, plans: &[Plan], width: usize) -> Result<Buffer> {
    Shapes::index(&[shapes])?;
    let device = shapes.device();
    let trees = shapes.gpu_trees();
    let most_samples = plans.iter().map(|plan| plan.count as usize).max().unwrap_or(0);
    let threads = plans.len() * SAMPLE.group_size;

    let samples = Buffer::new(device, plans.len() * width)?;
    let plans = Buffer::from_host(device, bytemuck::cast_slice::<Plan, u32>(plans))?;
    let scratch = Buffer::new(device, shapes.layout.total() + trees.node_count())?;
    let keys = Buffer::new(device, 2 * trees.node_count())?;

    let reads = [shapes.coordinates.buffer(), trees.elements.buffer(), &trees.items, &trees.nodes, &plans]
        .map(Arg::read);
    let args = [&reads[..], &[&scratch, &keys, &samples].map(Arg::write)].concat();

    // Choose the steps of one launch for the worst case, in which a step measures every point.
    let points_per_thread = shapes.layout.max_len().div_ceil(SAMPLE.group_size);
    let step_operations = MIN_STEP_OPERATIONS.max(points_per_thread * (20 + 3 * shapes.dims()));
    let steps = (gpu.features().operations_per_thread(threads) / step_operations).max(1);
    let params =
        FarthestArgs { dims: shapes.dims(), width, steps, first_touched: shapes.layout.total() }.params();
    for first in (0..most_samples.max(1)).step_by(steps) {
        SAMPLE.launch(gpu, threads, &args, &params.clone().starting_at(first))?;
    }
    Ok(samples)
}
