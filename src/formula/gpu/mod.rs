//! Runs a formula on wgpu or CUDA.

mod layout;

use std::ops::Range;

pub(super) use layout::{Access, Binding, Layout, Sums};

use super::program::{COUNT, FIRST, FLAGS, MAX_FLAGS, Program};
use super::{Int, Launch, Shared, Variant, kernel, kernel_module, text};
use crate::Result;
use crate::device::{Arg, Buffer, Gpu, Kernel};
use layout::WIDE_WORDS;

/// How terms are added to shared rows. Kernels find it in the top bits of their flags, and
/// `shaders/formula/add_exactly.wgsl` explains the two phases that make a sum the same in any order.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Summing {
    Floats,
    Tiers,
    FindScale,
    Integers,
}

#[apply(kernel_module!)]
fn finish_sums(shared: &mut Shared, is_exact: Int) {}

kernel!(static FINISH = FinishSumsArgs, "finish_sums", 256, ["finish_sums"]);

/// One launch over a band of elements.
#[derive(Clone, Copy)]
struct Sweep {
    summing: Summing,
    page: usize,
    /// Whether it only fetches values from this page, and writes no result.
    is_fetching: bool,
}

struct Run<'a> {
    gpu: &'a dyn Gpu,
    kernel: &'a Kernel<'a>,
    program: &'a Program,
    layout: &'a Layout,
    launch: &'a Launch<'a>,
    /// For each binding, the buffer that stands in for its slots' own: a pack, or wide sums.
    stand_ins: Vec<Option<Buffer>>,
}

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

    // Sums that are made in a stand-in are copied over their own buffers, which so need no clearing.
    launch.clear_sums(program, |slot| {
        layout.binding_of(slot).is_none_or(|binding| !has_stand_in(binding, &layout))
    })?;
    let stand_ins = layout.bindings.iter().map(|binding| stand_in(binding, &layout, &launch));
    let stand_ins = stand_ins.collect::<Result<_>>()?;

    let [packed, paged] = layout.masks();
    let kernel = Kernel {
        module,
        entry: &program.entry,
        variant: [(sums as u64) << 32 | u64::from(variant.flags), variant.present, packed, paged],
        group_size: program.group_size(),
        wgsl: &|features| text::wgsl::kernel(program, &layout, features),
    };
    let run = Run { gpu, kernel: &kernel, program, layout: &layout, launch: &launch, stand_ins };
    run.all_bands()?;

    for (binding, stand_in) in layout.bindings.iter().zip(run.stand_ins) {
        if let (Access::Add, Some(stand_in)) = (binding.access, stand_in) {
            deliver_sums(gpu, binding, stand_in, sums, &mut launch)?;
        }
    }
    Ok(())
}

fn has_stand_in(binding: &Binding, layout: &Layout) -> bool {
    binding.is_pack() || (binding.access == Access::Add && layout.sums != Sums::Floats)
}

fn stand_in(binding: &Binding, layout: &Layout, launch: &Launch<'_>) -> Result<Option<Buffer>> {
    if !has_stand_in(binding, layout) {
        return Ok(None);
    }
    if binding.access == Access::Add {
        return Buffer::zeroed(launch.device, layout.sums.words() * binding.len).map(Some);
    }
    let members: Vec<&Buffer> = binding.slots.iter().filter_map(|&slot| launch.buffer(slot)).collect();
    Buffer::joined(launch.device, &members).map(Some)
}

/// Moves the sums of a stand-in to the buffers of its slots.
fn deliver_sums(
    gpu: &dyn Gpu,
    binding: &Binding,
    mut sums: Buffer,
    kind: Sums,
    launch: &mut Launch<'_>,
) -> Result<()> {
    if !binding.is_pack() {
        let target = launch.buffer(binding.slots[0]).expect("a bound slot has a buffer");
        return narrow_sums(gpu, &sums, kind, target);
    }
    if kind != Sums::Floats {
        let floats = Buffer::new(launch.device, binding.len)?;
        narrow_sums(gpu, &sums, kind, &floats)?;
        sums = floats;
    }
    let mut start = 0;
    for slot in &binding.slots {
        let member = launch.writes[slot - launch.reads.len()].as_mut().expect("a bound slot has a buffer");
        let end = start + member.words();
        member.copy_from(0, &sums, start..end)?;
        start = end;
    }
    Ok(())
}

/// Turns wide sums into floats.
fn narrow_sums(gpu: &dyn Gpu, sums: &Buffer, kind: Sums, floats: &Buffer) -> Result<()> {
    let params = FinishSumsArgs { is_exact: (kind == Sums::Exact).into() }.params();
    for band in gpu.features().bands(floats.words(), WIDE_WORDS, 1) {
        let args = [Arg::read(sums).rows(&band, WIDE_WORDS), Arg::write(floats).rows(&band, 1)];
        FINISH.launch(gpu, band.len(), &args, &params)?;
    }
    Ok(())
}

impl Run<'_> {
    /// Elements go in bands, so that a launch is short and per-element arrays may be larger than one binding.
    fn all_bands(&self) -> Result<()> {
        let Self { program, layout, launch, .. } = *self;
        let paged_loads = layout.paged_loads(program).len();
        let banded = layout.bindings.iter().filter(|binding| binding.is_banded);
        let widest = banded.map(|binding| program.slot(binding.slots[0]).width).fold(paged_loads, usize::max);
        let bands = || self.gpu.features().bands(launch.count, widest, program.graph.len());

        let longest = bands().next().map_or(0, |band| band.len());
        let fetched =
            layout.fetches().then(|| Buffer::new(launch.device, paged_loads * longest)).transpose()?;
        let phases: &[Summing] = match layout.sums {
            Sums::Floats => &[Summing::Floats],
            Sums::Tiered => &[Summing::Tiers],
            Sums::Exact => &[Summing::FindScale, Summing::Integers],
        };
        let sweeps = |summing| {
            let pages = move |access, is_fetching| {
                (0..layout.pages(access)).map(move |page| Sweep { summing, page, is_fetching })
            };
            let fetching = (0..layout.fetch_rounds(program)).flat_map(move |_| pages(Access::Read, true));
            fetching.chain(pages(Access::Add, false))
        };
        for &summing in phases {
            for band in bands() {
                for sweep in sweeps(summing) {
                    self.sweep(&band, sweep, fetched.as_ref())?;
                }
            }
        }
        Ok(())
    }

    fn sweep(&self, band: &Range<usize>, sweep: Sweep, fetched: Option<&Buffer>) -> Result<()> {
        let Self { layout, launch, .. } = *self;
        let mut args = vec![Arg::ABSENT; launch.reads.len() + launch.writes.len()];
        for (binding, stand_in) in layout.bindings.iter().zip(&self.stand_ins) {
            args[binding.slots[0]] = self.arg(binding, stand_in.as_ref(), band, sweep.page);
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
        self.gpu.launch(self.kernel, band.len().div_ceil(self.kernel.group_size), &args, &params)
    }

    fn arg<'b>(
        &'b self,
        binding: &Binding,
        stand_in: Option<&'b Buffer>,
        band: &Range<usize>,
        page: usize,
    ) -> Arg<'b> {
        let buffer = stand_in.or(self.launch.buffer(binding.slots[0])).expect("a bound slot has a buffer");
        let whole = if binding.access == Access::Read { Arg::read(buffer) } else { Arg::write(buffer) };
        if binding.is_banded {
            return whole.rows(band, self.program.slot(binding.slots[0]).width);
        }
        if !binding.is_paged {
            return whole;
        }
        // No index falls in a page beyond the binding's last, so its first page stands in for those.
        let page_len = self.layout.page_len;
        let start = if page * page_len < binding.len { page * page_len } else { 0 };
        whole.rows(&(start..binding.len.min(start + page_len)), buffer.words() / binding.len)
    }
}
