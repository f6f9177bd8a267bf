//! Products of 16-bit floats on the tensor cores of NVIDIA GPUs, from compute capability 8.0 on.
//!
//! Before a GPU first uses these kernels, it compares them with the plain ones. If they differ, it says so and keeps to
//! the plain ones.

use std::collections::HashMap;
use std::sync::{LazyLock, Mutex};

use super::bands::{self, GROUP, Slabs};
use super::{GatherTable, OuterProducts, Product};
use crate::array::{Array, DType, Data};
use crate::device::{Arg, Buffer, Device, Gpu, lock};
use crate::formula::{Entry, Int, Shared, kernel_module};
use crate::{Error, Result};

const OLDEST_GPU: (u32, u32) = (8, 0);
/// The channels along one side of a block's tile.
const TILE: usize = 64;
/// Rows are copied this many values at a time, so their lengths must be multiples of it.
const COPY_LEN: usize = 8;

/// The uniforms of both kernels. `volume` is the number of columns in the gather table, and `is_brain` is 1 for bfloat16.
#[apply(kernel_module!)]
fn tensor_cores(
    shared: &mut Shared,
    rows: Int,
    volume: Int,
    channels: Int,
    outputs: Int,
    is_mirrored: Int,
    is_brain: Int,
    rows_per_slab: Int,
) {
    shared.int("GROUP", GROUP as i32);
    shared.int("TILE", TILE as i32);
}

static CONVOLVE: Entry = Entry::for_cuda_only(TensorCoresArgs::module(), "convolve_halves", GROUP);
static OUTER_PRODUCTS: Entry =
    Entry::for_cuda_only(TensorCoresArgs::module(), "outer_products_of_halves", GROUP);

/// Whether `device` can multiply features of this type, from `channels` to `outputs`, without widening them.
pub(crate) fn can_multiply(device: &Device, dtype: DType, channels: usize, outputs: usize) -> Result<bool> {
    /// The outcome of the comparison for each GPU and type.
    static VERDICTS: LazyLock<Mutex<HashMap<(usize, DType), bool>>> = LazyLock::new(Mutex::default);

    let has_cores = device.info().compute_capability.is_some_and(|found| found >= OLDEST_GPU);
    let has_whole_copies = [channels, outputs].iter().all(|len| *len > 0 && len.is_multiple_of(COPY_LEN));
    if !(has_cores && has_whole_copies && dtype.is_half()) {
        return Ok(false);
    }

    let mut verdicts = lock(&VERDICTS);
    let key = (device.info().index, dtype);
    if let Some(&verdict) = verdicts.get(&key) {
        return Ok(verdict);
    }
    // An earlier failure must reach the caller, and not be blamed on these kernels.
    device.synchronize()?;
    let problem = match agrees_with_plain_kernels(device, dtype) {
        Ok(true) => None,
        Ok(false) => Some("gave wrong results in a test".to_owned()),
        Err(error @ Error::OutOfMemory { .. }) => return Err(error),
        Err(error) => Some(format!("failed in a test ({error})")),
    };
    if let Some(problem) = &problem {
        eprintln!(
            "warning: on {device}, ferro3d's tensor-core kernels for {dtype:?} {problem}; using slower ones"
        );
    }
    verdicts.insert(key, problem.is_none());
    Ok(problem.is_none())
}

/// Runs both kinds of kernel on small whole numbers, whose products and sums are exact. The sizes fill no tile evenly.
fn agrees_with_plain_kernels(device: &Device, dtype: DType) -> Result<bool> {
    let [rows, volume, channels, outputs] = [GROUP + 22, 3, 40, TILE + 8];
    let scattered = |index: usize, modulus: usize| (index.wrapping_mul(2_654_435_761) >> 7) % modulus;
    let numbers = |shape: &[usize]| {
        let values =
            Vec::from_iter((0..shape.iter().product()).map(|index| scattered(index, 15) as f32 - 7.0));
        Array::from_slice(&values, shape, device)
    };
    // About a third of the entries are -1.
    let sources = (0..rows * volume).map(|index| scattered(index, rows * 3 / 2) as i32 - rows as i32 / 2);
    let sources =
        Array::from_slice(&Vec::from_iter(sources.map(|source| source.max(-1))), &[rows, volume], device)?;
    let table = &GatherTable { sources, is_mirrored: true };
    let (weights, bias) = (&numbers(&[volume, channels, outputs])?, &numbers(&[outputs])?);
    let (features, grad) = (numbers(&[rows, channels])?, numbers(&[rows, outputs])?);

    let results = |dtype: DType| -> Result<[Vec<f32>; 2]> {
        let (features, grad) = (&features.cast(dtype)?, &grad.cast(dtype)?);
        let product = Product { table, features, weights, is_transposed: false, outputs, bias: Some(bias) };
        let outer_products = OuterProducts { sources: &table.sources, features, grad };
        Ok([product.run()?.to_vec()?, outer_products.run()?.to_vec()?])
    };
    Ok(results(dtype)? == results(DType::F32)?)
}

/// Writes the product to `results`. The weights are rounded to the type of the features.
pub(super) fn multiply(gpu: &dyn Gpu, product: Product<'_>, results: &Buffer) -> Result<()> {
    let Product { table, features, weights, is_transposed, outputs, bias } = product;
    let volume = table.sources.shape()[1];
    let channels = features.shape()[1];
    let weights = match is_transposed {
        true => weights.view(&[volume, outputs, channels]).transpose(1, 2)?,
        false => weights.detach(),
    };
    let product = Product { weights: &weights.cast(features.dtype())?, is_transposed: false, ..product };

    let bias = bias.map_or(Arg::ABSENT, |bias| Arg::read(bias.buffer()));
    bands::multiply(gpu, product, &bias, results, |rows, args| {
        let uniforms = TensorCoresArgs {
            rows,
            volume,
            channels,
            outputs,
            is_mirrored: table.is_mirrored.into(),
            is_brain: (features.dtype() == DType::BF16).into(),
            rows_per_slab: 0,
        };
        let groups = rows.div_ceil(GROUP) * outputs.div_ceil(TILE);
        CONVOLVE.launch(gpu, groups * GROUP, args, &uniforms.params())
    })
}

/// See [`bands::partial_outer_products`]. The gradients must have the type of the features.
pub(super) fn partial_outer_products(gpu: &dyn Gpu, products: OuterProducts<'_>) -> Result<Array> {
    let [volume, channels, outputs] = products.shape();
    let is_brain = (products.features.dtype() == DType::BF16).into();
    bands::partial_outer_products(gpu, products, [TILE; 2], |slabs, args| {
        let Slabs { rows, rows_per_slab, threads } = slabs;
        let uniforms =
            TensorCoresArgs { rows, volume, channels, outputs, is_mirrored: 0, is_brain, rows_per_slab };
        OUTER_PRODUCTS.launch(gpu, threads, args, &uniforms.params())
    })
}
