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

/// These numbers of channels let a GPU use its tensor cores. Weights and gradients that are exact in 16 bits lose nothing
/// there, so only the order of the sums differs from the same convolution in `F32`.
#[apply(device_test!)]
fn wide_layers_of_half_features_agree_with_f32(device: &Device) -> Outcome {
    let rng = &mut seeded(81);
    let voxels = random_tensor(rng, &random_cells(&mut seeded(82), 300, 2, 9), 1, 1, device)?;
    let cases = [(Kernel::cube(3), 8, 72), (Kernel::cube(2).with_stride(2), 104, 16)];
    for ((kernel, channels, outputs), dtype) in
        cases.iter().flat_map(|case| [(case, DType::F16), (case, DType::BF16)])
    {
        let mut exact =
            |shape: &[usize]| random(rng, shape, -1.0, 1.0, device)?.cast(dtype)?.cast(DType::F32);
        let features = exact(&[voxels.features().shape()[0], *channels])?.tracked();
        let (weights, bias) =
            (exact(&[kernel.volume(2)?, *channels, *outputs])?.tracked(), exact(&[*outputs])?.tracked());
        let x = SparseTensor::on(voxels.coordinates(), &features)?;
        let [got, want] = [&x.cast(dtype)?, &x].map(|x| x.convolve(kernel, &weights, Some(&bias)));
        let (got, want) = (got?, want?);
        assert_eq!(got.dtype(), dtype);

        // Sums that differ in their last bits may round to neighbouring 16-bit values.
        let step = if dtype == DType::F16 { f16::EPSILON.to_f32() } else { bf16::EPSILON.to_f32() };
        for (got, want) in got.features().to_vec::<f32>()?.into_iter().zip(want.features().to_vec::<f32>()?) {
            assert!((got - want).abs() <= step * want.abs() + 1e-5, "{got} and {want}");
        }

        // The scale makes the gradients far too small for F16, as they often are.
        const SCALE: f32 = 1.0 / (1u64 << 40) as f32;
        let seed = exact(want.features().shape())?.affine(SCALE, 0.0)?;
        let [ours, theirs] = [&got, &want].map(|y| y.features().mul(&seed)?.sum()?.backward());
        let (ours, theirs) = (ours?, theirs?);
        for variable in [&features, &weights, &bias] {
            let want = theirs.of(variable)?.affine(SCALE.recip(), 0.0)?.to_vec::<f32>()?;
            assert_close(&ours.of(variable)?.affine(SCALE.recip(), 0.0)?, &want, 1e-4);
        }
    }
    Ok(())
}

#[apply(host_test!)]
fn faulty_tensor_cores_are_passed_over_with_a_warning() -> Outcome {
    let device = crate::harness::device_or_skip(ferro3d::Backend::Cuda)?;
    if !device.info().is_software {
        return crate::harness::skip("faulty tensor cores", "only the CUDA stand-in has them");
    }
    let warnings_with = |variables: &[(&str, &str)]| -> Outcome<usize> {
        let test = "sparse::precision::wide_layers_of_half_features_agree_with_f32::cuda";
        let mut command = std::process::Command::new(std::env::current_exe()?);
        let output = command.args(["--exact", test]).envs(variables.iter().copied()).output()?;
        assert!(String::from_utf8(output.stdout)?.contains("1 passed"));
        Ok(String::from_utf8(output.stderr)?.matches("tensor-core kernels").count())
    };
    assert_eq!(warnings_with(&[])?, 0);
    // There is one warning for each type.
    assert_eq!(warnings_with(&[("STANDIN_FAULTY_TENSOR_CORES", "1")])?, 2);
    assert_eq!(warnings_with(&[("STANDIN_FAULTY_TENSOR_CORES", "1"), ("STANDIN_CAPABILITY", "75")])?, 0);
    Ok(())
}
