//! Floats of 16 bits.

use ferro3d::sparse::Kernel;
use ferro3d::{DType, Data};
use half::{bf16, f16};

use super::*;
use crate::Outcome;
use crate::checks::{assert_fails, seeded};

#[apply(device_test!)]
fn halves_round_to_the_nearest_and_ties_to_even(device: &Device) -> Outcome {
    // Every 16-bit value, the ties beside it in both types, and the floats beside those.
    let around =
        |bits: u32| [0, 0xfff, 0x1000, 0x1001, 0x7fff, 0x8000, 0x8001].map(|low| f32::from_bits(bits | low));
    let exact =
        (0..=u16::MAX).flat_map(|bits| [f16::from_bits(bits).to_f32().to_bits(), u32::from(bits) << 16]);
    let values = Vec::from_iter(exact.flat_map(around).chain([1.5 * 0.5f32.powi(24)]));
    let array = Array::from_slice(&values, &[values.len()], device)?;
    for dtype in [DType::F16, DType::BF16] {
        let rounded = array.cast(dtype)?;
        assert_eq!((rounded.dtype(), rounded.len()), (dtype, values.len()));
        for (&value, got) in values.iter().zip(rounded.to_vec::<f32>()?) {
            let want = if dtype == DType::F16 {
                f16::from_f32(value).to_f32()
            } else {
                bf16::from_f32(value).to_f32()
            };
            assert!(
                got.to_bits() == want.to_bits() || (got.is_nan() && want.is_nan()),
                "{value:e} became {got:e} in {dtype:?}"
            );
        }
    }
    assert_fails(array.cast(DType::I32), "F32 cannot become I32");
    Ok(())
}

#[apply(device_test!)]
fn half_features_are_summed_in_f32_and_train_f32_weights(device: &Device) -> Outcome {
    let rng = &mut seeded(80);
    let cells = random_cells(rng, 101, 2, 4);
    let (x, weights) =
        (random_tensor(rng, &cells, 33, 1, device)?, random(rng, &[9, 33, 3], -1.0, 1.0, device)?.tracked());
    for dtype in [DType::F16, DType::BF16] {
        let narrow = x.cast(dtype)?;
        let [got, want] =
            [&narrow, &narrow.cast(DType::F32)?].map(|x| x.convolve(&Kernel::cube(3), &weights, None));
        let (got, want) = (got?, want?);
        assert_eq!(got.features().to_vec::<f32>()?, want.cast(dtype)?.features().to_vec::<f32>()?);
        let [ours, exact] =
            [&got, &want].map(|y| y.features().sum()?.backward()?.of(&weights)?.to_vec::<f32>());
        assert_eq!(ours?, exact?);

        let pooled =
            got.map(Data::relu)?.pool(&Kernel::cube(2).with_stride(2), Pooling::Max)?.instance_norm(1e-5)?;
        let results =
            [SparseTensor::concat(&[&got, &want])?, got.add(&want)?, pooled.to_device(&Device::cpu())?];
        assert!(results.iter().all(|result| result.dtype() == dtype && result.features().is_tracked()));
    }
    Ok(())
}
