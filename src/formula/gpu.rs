//! Runs a formula on wgpu or CUDA.

use super::program::{COUNT, FIRST, Program, Rows, Slot};
use super::{Launch, Variant, text};
use crate::Result;
use crate::device::{Arg, Gpu, Kernel, WINDOW_ALIGNMENT};

pub(super) fn run(
    gpu: &dyn Gpu,
    module: &'static str,
    variant: Variant,
    program: &Program,
    launch: &Launch<'_>,
) -> Result<()> {
    let kernel = Kernel {
        module,
        entry: &program.entry,
        variant: u128::from(variant.flags) << 64 | u128::from(variant.present),
        group_size: program.group_size(),
        wgsl: &|features| text::wgsl::kernel(program, variant.present, features),
    };
    let reads = launch.reads.iter().map(|buffer| buffer.map_or(Arg::ABSENT, Arg::read));
    let writes = launch.writes.iter().map(|buffer| buffer.as_ref().map_or(Arg::ABSENT, Arg::write));
    let slots = program.interface.reads.iter().chain(&program.interface.writes);
    let args: Vec<(&Slot, Arg<'_>)> = slots.zip(reads.chain(writes)).collect();

    // Elements go in bands, so that per-element arrays may be larger than one binding.
    let per_element = args.iter().filter(|(slot, _)| slot.rows == Rows::PerElement);
    let widest = per_element.map(|(slot, _)| slot.width).max().unwrap_or(1);
    let band = gpu.features().max_window / widest / WINDOW_ALIGNMENT * WINDOW_ALIGNMENT;
    let mut params = launch.params.words.clone();
    for first in (0..launch.count).step_by(band) {
        let count = band.min(launch.count - first);
        (params[FIRST], params[COUNT]) = (first as u32, count as u32);
        let windows = args.iter().map(|(slot, arg)| match slot.rows {
            Rows::PerElement => arg.clone().window(first * slot.width..(first + count) * slot.width),
            Rows::Indexed { .. } => arg.clone(),
        });
        gpu.launch(&kernel, count.div_ceil(kernel.group_size), &windows.collect::<Vec<_>>(), &params)?;
    }
    Ok(())
}
