//! Farthest point sampling on wgpu and CUDA, over the trees of the neighbour search.

use super::Plan;
use crate::Result;
use crate::device::{Arg, Buffer, Gpu};
use crate::formula::{Entry, Int, kernel_module};
use crate::ops::search::Shapes;

/// Keeps one launch far below a watchdog's limit.
const STEPS_PER_LAUNCH: usize = 512;

kernel_module! {
    static FARTHEST = ("farthest", |f| {
        for name in ["dims", "width", "steps"] {
            f.uniform::<Int>(name);
        }
    });
}

const SAMPLE: Entry = Entry {
    name: "sample_farthest",
    group_size: 256,
    wgsl: |_| {
        vec![
            include_str!("../../../shaders/spatial/tree.wgsl"),
            include_str!("../../../shaders/farthest.wgsl"),
        ]
    },
};

pub(super) fn sample(gpu: &dyn Gpu, shapes: &Shapes, plans: &[Plan], width: usize) -> Result<Buffer> {
    Shapes::index(&[shapes])?;
    let (device, trees) = (shapes.device(), shapes.gpu_trees());
    let most = plans.iter().map(|plan| plan[0] as usize).max().unwrap_or(0);
    let (threads, samples) = (plans.len() * SAMPLE.group_size, Buffer::new(device, plans.len() * width)?);
    let plans = Buffer::from_host(device, plans.as_flattened())?;
    let (ranks, keys) =
        (Buffer::new(device, shapes.layout.total())?, Buffer::new(device, 2 * trees.node_count())?);
    let touched = Buffer::new(device, trees.node_count())?;

    let reads = [shapes.coordinates.buffer(), trees.elements.buffer(), &trees.items, &trees.nodes, &plans]
        .map(Arg::read);
    let args = [&reads[..], &[&ranks, &keys, &touched, &samples].map(Arg::write)].concat();
    let params =
        FARTHEST.params().int("dims", shapes.dims()).int("width", width).int("steps", STEPS_PER_LAUNCH);
    for first in (0..most.max(1)).step_by(STEPS_PER_LAUNCH) {
        FARTHEST.launch(gpu, SAMPLE, threads, &args, &params.clone().int("first", first))?;
    }
    Ok(samples)
}
