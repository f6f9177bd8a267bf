//! Runs a formula on wgpu or CUDA.
//!
//! Usually this is one launch. Elements are split into *bands* if one launch would take too long or bind too much,
//! and each band is launched several times if [`layout`] has split a table into pages.

mod layout;

use std::ops::Range;

pub(super) use layout::{Access, Binding, Layout, Sums};

use super::program::{COUNT, FIRST, FLAGS, MAX_FLAGS, Program};
use super::{Int, Launch, Shared, Variant, kernel, kernel_module, text};
use crate::Result;
use crate::device::{Arg, Buffer, Gpu, Kernel, WINDOW_ALIGNMENT};

/// How one launch adds terms to shared rows. Kernels read it from the top bits of their flags, so the order must
/// match `Summing` in `kernels/common.cuh`.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Summing {
    Floats,
    Tiers,
    /// The first phase of an exact sum, which finds the greatest exponent of the terms.
    FindScale,
    /// The second phase of an exact sum, which adds the terms in fixed point.
    Integers,
}

/// The kernel that turns staged sums of one `kind` into floats. It reads the sums from `first` on, and if `adds` is 1 it
/// adds them to what the floats hold.
#[apply(kernel_module!)]
fn finish_sums(shared: &mut Shared, kind: Int, adds: Int) {
    shared.int("PLAIN_SUMS", Sums::Floats as i32);
    shared.int("TIERED_SUMS", Sums::Tiered as i32);
}

kernel!(static FINISH = FinishSumsArgs, "finish_sums", 256, ["finish_sums"]);

/// What one launch over a band of elements does.
#[derive(Clone, Copy)]
struct Sweep {
    summing: Summing,
    page: usize,
    /// Whether it only fetches values from this page, and writes no result.
    is_fetching: bool,
}

/// What all the launches of one run of a formula share.
struct Run<'a> {
    gpu: &'a dyn Gpu,
    kernel: &'a Kernel<'a>,
    program: &'a Program,
    layout: &'a Layout,
    launch: &'a Launch<'a>,
    /// For each binding, the staging buffer that the kernel uses in place of the slots' own buffers, if it needs one.
    staging: Vec<Option<Buffer>>,
}

/// Runs `program` for every element of the launch. `module` is the formula's name, and so that of its PTX file.
pub(super) fn run(
    gpu: &dyn Gpu,
    module: &'static str,
    variant: Variant,
    program: &Program,
    mut launch: Launch<'_>,
) -> Result<()> {
    let slots = launch.reads.len() + launch.writes.len();
    let lens: Vec<_> = (0..slots).map(|slot| launch.buffer(slot).map(Buffer::words)).collect();
    let sums = Sums::choose(program, &lens, launch.count, launch.device.is_deterministic());
    let layout = Layout::new(program, &lens, sums, gpu.features());

    // An output that is summed in a staging buffer is written at the end, so it needs no clearing.
    launch.clear_sums(program, |slot| {
        layout.binding_of(slot).is_none_or(|binding| !needs_staging(binding, &layout))
    })?;
    let staging = layout.bindings.iter().map(|binding| staging_buffer(binding, &layout, &launch));
    let staging = staging.collect::<Result<_>>()?;

    let [packed, paged] = layout.masks();
    let sums_and_flags = (sums as u64) << 32 | u64::from(variant.flags);
    let kernel = Kernel {
        module,
        entry: &program.entry,
        variant: [sums_and_flags, variant.present, packed, paged],
        group_size: program.group_size(),
        wgsl: &|features| text::wgsl::kernel(program, &layout, features),
    };
    let run = Run { gpu, kernel: &kernel, program, layout: &layout, launch: &launch, staging };
    run.all_bands()?;

    for (binding, staged) in layout.bindings.iter().zip(run.staging) {
        if let (Access::Add, Some(staged)) = (binding.access, staged) {
            deliver_sums(gpu, binding, &staged, sums, &mut launch)?;
        }
    }
    Ok(())
}

/// Packs and wide sums are laid out differently from the caller's arrays, so they need buffers of their own.
fn needs_staging(binding: &Binding, layout: &Layout) -> bool {
    binding.is_pack() || (binding.access == Access::Add && layout.sums != Sums::Floats)
}

/// Makes the staging buffer of a binding, if it needs one: zeros for sums, or a copy of the packed inputs.
fn staging_buffer(binding: &Binding, layout: &Layout, launch: &Launch<'_>) -> Result<Option<Buffer>> {
    if !needs_staging(binding, layout) {
        return Ok(None);
    }
    if binding.access == Access::Add {
        return Buffer::zeroed(launch.device, layout.sums.words() * binding.len).map(Some);
    }
    let members: Vec<&Buffer> = binding.slots.iter().filter_map(|&slot| launch.buffer(slot)).collect();
    Buffer::joined(launch.device, &members).map(Some)
}

/// Moves the sums in a staging buffer to the outputs of its binding, as plain floats.
fn deliver_sums(
    gpu: &dyn Gpu,
    binding: &Binding,
    sums: &Buffer,
    kind: Sums,
    launch: &mut Launch<'_>,
) -> Result<()> {
    let mut start = 0;
    for &slot in &binding.slots {
        let adds = launch.continues(slot);
        let output = launch.writes[slot - launch.reads.len()].as_mut().expect("a bound slot has a buffer");
        let len = output.words();
        if kind == Sums::Floats && !adds {
            output.copy_from(0, sums, start..start + len)?;
        } else {
            let params = FinishSumsArgs { kind: kind as usize, adds: adds.into() }.params();
            // The extra word for each sum leaves room in the binding for a start that is not aligned.
            for band in gpu.features().bands(len, kind.words() + 1, 1) {
                let words = (start + band.start) * kind.words()..(start + band.end) * kind.words();
                let params = params.clone().starting_at(words.start % WINDOW_ALIGNMENT);
                let args = [Arg::read(sums).window(words), Arg::write(output).rows(&band, 1)];
                FINISH.launch(gpu, band.len(), &args, &params)?;
            }
        }
        start += len;
    }
    Ok(())
}

impl Run<'_> {
    /// Launches the kernel over all elements. They go in bands, so that each launch is short, and so that per-element
    /// arrays may be larger than one binding.
    fn all_bands(&self) -> Result<()> {
        let Self { program, layout, launch, .. } = *self;
        let paged_loads = layout.paged_loads(program).len();
        let banded = layout.bindings.iter().filter(|binding| binding.is_banded);
        let widths = banded.map(|binding| program.slot(binding.slots[0]).width);
        // The scratch array of fetched values has a row for each element too.
        let widest = widths.max().unwrap_or(0).max(paged_loads);
        let bands = || self.gpu.features().bands(launch.count, widest, program.graph.len());

        let longest = bands().next().map_or(0, |band| band.len());
        let fetched =
            if layout.fetches() { Some(Buffer::new(launch.device, paged_loads * longest)?) } else { None };

        let phases: &[Summing] = match layout.sums {
            Sums::Floats => &[Summing::Floats],
            Sums::Tiered => &[Summing::Tiers],
            Sums::Exact => &[Summing::FindScale, Summing::Integers],
        };
        for &summing in phases {
            for band in bands() {
                self.one_band(&band, summing, fetched.as_ref())?;
            }
        }
        Ok(())
    }

    /// Fetches a band's values from every page of the inputs, and then writes its results to every page of the sums.
    fn one_band(&self, band: &Range<usize>, summing: Summing, fetched: Option<&Buffer>) -> Result<()> {
        for _ in 0..self.layout.fetch_rounds(self.program) {
            for page in 0..self.layout.pages(Access::Read) {
                self.sweep(band, Sweep { summing, page, is_fetching: true }, fetched)?;
            }
        }
        for page in 0..self.layout.pages(Access::Add) {
            self.sweep(band, Sweep { summing, page, is_fetching: false }, fetched)?;
        }
        Ok(())
    }

    /// Launches the kernel once.
    fn sweep(&self, band: &Range<usize>, sweep: Sweep, fetched: Option<&Buffer>) -> Result<()> {
        let Self { layout, launch, .. } = *self;
        let mut args = vec![Arg::ABSENT; launch.reads.len() + launch.writes.len()];
        for (binding, staged) in layout.bindings.iter().zip(&self.staging) {
            args[binding.slots[0]] = self.arg(binding, staged.as_ref(), band, sweep.page);
        }
        args.extend(fetched.map(Arg::write));

        let mut params = launch.params.words.clone();
        params[FLAGS] |= (sweep.summing as u32) << MAX_FLAGS;
        params[FIRST] = band.start as u32;
        params[COUNT] = band.len() as u32;
        if !layout.is_plain() {
            let layout_params = text::wgsl::LayoutParams {
                total_count: launch.count,
                page_start: sweep.page * layout.page_len,
                page_len: layout.page_len,
                is_fetching: sweep.is_fetching,
            };
            params.extend(layout_params.words());
        }

        let groups = band.len().div_ceil(self.kernel.group_size);
        self.gpu.launch(self.kernel, groups, &args, &params)
    }

    /// The window of a binding that one launch sees: the rows of its band, one page, or the whole buffer.
    fn arg<'b>(
        &'b self,
        binding: &Binding,
        staged: Option<&'b Buffer>,
        band: &Range<usize>,
        page: usize,
    ) -> Arg<'b> {
        let buffer = staged.or(self.launch.buffer(binding.slots[0])).expect("a bound slot has a buffer");
        let whole = if binding.access == Access::Read { Arg::read(buffer) } else { Arg::write(buffer) };
        if binding.is_banded {
            return whole.rows(band, self.program.slot(binding.slots[0]).width);
        }
        if !binding.is_paged {
            return whole;
        }

        // This binding may have fewer pages than another. No index falls beyond its last page, so any window will do
        // there, and the first page is bound.
        let page_len = self.layout.page_len;
        let start = if page * page_len < binding.len { page * page_len } else { 0 };
        let end = binding.len.min(start + page_len);
        let words_per_value = buffer.words() / binding.len;
        whole.rows(&(start..end), words_per_value)
    }
}
