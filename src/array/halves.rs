//! Floats of 16 bits. Arrays store them two to a word, and widen them to `F32` for every op that does not
//! [read them as they are](super::Op::reads_halves).

use half::slice::HalfFloatSliceExt;
use half::{bf16, f16};

use super::{Array, DType};
use crate::Result;
use crate::device::{Arg, Buffer, Gpu, WINDOW_ALIGNMENT, parallel};
use crate::formula::{Entry, Int, Shared, kernel, kernel_module};

const VALUES_PER_TASK: usize = 1 << 16;

/// The conversion kernels, for `len` values. `is_brain` is 1 for bfloat16 and 0 for IEEE half precision.
#[apply(kernel_module!)]
fn halves(shared: &mut Shared, len: Int, is_brain: Int) {}

kernel!(static PACK = HalvesArgs, "pack_halves", 256, ["halves"]);
kernel!(static UNPACK = HalvesArgs, "unpack_halves", 256, ["halves"]);

impl Array {
    /// The values as `F32` or `I32`, without history.
    pub(super) fn widened(&self) -> Result<Self> {
        if !self.dtype.is_half() {
            return Ok(self.detach());
        }
        let mut wide = Buffer::new(self.device(), self.len())?;
        match self.device().gpu() {
            Some(gpu) => {
                launch(gpu, &UNPACK, self.dtype, Arg::write(&wide), Arg::read(self.buffer()), self.len())?
            }
            None if self.dtype == DType::F16 => unpack::<f16>(self.host(), wide.host_mut()),
            None => unpack::<bf16>(self.host(), wide.host_mut()),
        }
        Ok(Self::new(wide, &self.shape, DType::F32))
    }

    /// Rounds these `F32` values to `dtype`, with ties to even.
    pub(super) fn rounded(self, dtype: DType) -> Result<Self> {
        if !dtype.is_half() {
            return Ok(self);
        }
        let mut packed = Buffer::new(self.device(), dtype.words_for(self.len()))?;
        match self.device().gpu() {
            Some(gpu) => {
                launch(gpu, &PACK, dtype, Arg::read(self.buffer()), Arg::write(&packed), self.len())?
            }
            None if dtype == DType::F16 => {
                pack::<f16>(self.host(), bytemuck::cast_slice_mut(packed.host_mut()))
            }
            None => pack::<bf16>(self.host(), bytemuck::cast_slice_mut(packed.host_mut())),
        }
        Ok(Self::new(packed, &self.shape, dtype))
    }
}

fn pack<T: Send>(wide: &[f32], halves: &mut [T])
where
    [T]: HalfFloatSliceExt,
{
    let tasks = wide.chunks(VALUES_PER_TASK).zip(halves.chunks_mut(VALUES_PER_TASK));
    parallel::map(tasks, |(wide, halves)| halves[..wide.len()].convert_from_f32_slice(wide));
}

fn unpack<T: Sync>(halves: &[T], wide: &mut [u32])
where
    [T]: HalfFloatSliceExt,
{
    let tasks =
        bytemuck::cast_slice_mut(wide).chunks_mut(VALUES_PER_TASK).zip(halves.chunks(VALUES_PER_TASK));
    parallel::map(tasks, |(wide, halves)| halves[..wide.len()].convert_to_f32_slice(wide));
}

/// Runs [`PACK`] or [`UNPACK`] on `len` values, with one thread for each pair.
fn launch(
    gpu: &dyn Gpu,
    entry: &Entry,
    dtype: DType,
    wide: Arg<'_>,
    packed: Arg<'_>,
    len: usize,
) -> Result<()> {
    // A band starts at an aligned word of both buffers, and the packed one has half as many words.
    let band = gpu.features().max_window / (2 * WINDOW_ALIGNMENT) * (2 * WINDOW_ALIGNMENT);
    for start in (0..len).step_by(band) {
        let end = len.min(start + band);
        let wide = wide.clone().window(start..end);
        let packed = packed.clone().window(start / 2..end.div_ceil(2));
        // Each kernel takes its source first.
        let args = if std::ptr::eq(entry, &UNPACK) { [packed, wide] } else { [wide, packed] };

        let params = HalvesArgs { len: end - start, is_brain: (dtype == DType::BF16).into() }.params();
        entry.launch(gpu, (end - start).div_ceil(2), &args, &params)?;
    }
    Ok(())
}
