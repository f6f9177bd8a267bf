//! Runs a formula on wgpu or CUDA.

use super::program::{COUNT, FIRST, FLAGS, Program, Rows, Slot};
use super::{Entry, Launch, Variant, kernel_module, text};
use crate::Result;
use crate::device::{Arg, Buffer, Gpu, Kernel, WINDOW_ALIGNMENT};

/// How terms are added to shared rows. Kernels find it in the top bits of their flags, and
/// `shaders/exact_sums.wgsl` explains the two phases that make a sum the same in any order.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Summing {
    Floats,
    FindScale,
    Integers,
}

const SUMMING_SHIFT: u32 = 29;
/// An exact sum is an exponent and a 64-bit integer.
const EXACT_WORDS: usize = 3;

kernel_module! {
    static EXACT_SUMS = ("finish_exact_sums", |_| {});
}

const FINISH: Entry = Entry {
    name: "finish_exact_sums",
    group_size: 256,
    wgsl: |_| vec![include_str!("../../shaders/finish_exact_sums.wgsl")],
};

pub(super) struct Run<'a> {
    pub(super) gpu: &'a dyn Gpu,
    pub(super) module: &'static str,
    pub(super) variant: Variant,
    pub(super) program: &'a Program,
    pub(super) launch: &'a Launch<'a>,
}

impl Run<'_> {
    pub(super) fn start(&self) -> Result<()> {
        let Launch { device, writes, .. } = self.launch;
        if !(self.program.accumulates() && device.is_deterministic()) {
            return self.pass(Summing::Floats, writes.iter().map(Option::as_ref));
        }
        let scratch = |(slot, buffer): (&Slot, &Option<Buffer>)| {
            let shared = buffer.as_ref().filter(|_| slot.rows != Rows::PerElement);
            shared.map(|buffer| Buffer::zeroed(device, EXACT_WORDS * buffer.words())).transpose()
        };
        let sums = self.program.interface.writes.iter().zip(&**writes).map(scratch);
        let sums = sums.collect::<Result<Vec<_>>>()?;
        let pairs = || sums.iter().zip(&**writes).map(|(sums, buffer)| (sums.as_ref(), buffer.as_ref()));
        for summing in [Summing::FindScale, Summing::Integers] {
            self.pass(summing, pairs().map(|(sums, buffer)| sums.or(buffer)))?;
        }
        pairs().filter_map(|(sums, buffer)| sums.zip(buffer)).try_for_each(|(sums, buffer)| {
            let args = [Arg::read(sums), Arg::write(buffer)];
            EXACT_SUMS.launch(self.gpu, FINISH, buffer.words(), &args, &EXACT_SUMS.params())
        })
    }

    fn pass<'b>(&self, summing: Summing, writes: impl Iterator<Item = Option<&'b Buffer>>) -> Result<()> {
        let Self { gpu, module, variant, program, launch } = *self;
        let exact = summing != Summing::Floats;
        let kernel = Kernel {
            module,
            entry: &program.entry,
            variant: u128::from(exact) << 96 | u128::from(variant.flags) << 64 | u128::from(variant.present),
            group_size: program.group_size(),
            wgsl: &|features| text::wgsl::kernel(program, variant.present, exact, features),
        };
        let reads = launch.reads.iter().map(|buffer| buffer.map_or(Arg::ABSENT, Arg::read));
        let writes = writes.map(|buffer| buffer.map_or(Arg::ABSENT, Arg::write)).collect::<Vec<_>>();
        let slots = program.interface.reads.iter().chain(&program.interface.writes);
        let args: Vec<(&Slot, Arg<'_>)> = slots.zip(reads.chain(writes)).collect();

        // Elements go in bands, so that per-element arrays may be larger than one binding.
        let per_element = args.iter().filter(|(slot, _)| slot.rows == Rows::PerElement);
        let widest = per_element.map(|(slot, _)| slot.width).max().unwrap_or(1);
        let band = gpu.features().max_window / widest / WINDOW_ALIGNMENT * WINDOW_ALIGNMENT;
        let mut params = launch.params.words.clone();
        params[FLAGS] |= (summing as u32) << SUMMING_SHIFT;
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
}
