//! Sparse tensors, convolution and pooling.

use ferro3d::sparse::{Kernel, PerAxis, Pooling, Voxelization};
use ferro3d::{Array, Data};

use crate::Outcome;
use crate::case::{Args, Inputs, Outputs};

pub fn run<A: Data>(op: &str, t: &Inputs<'_, A>) -> Outcome<Option<Outputs<A>>> {
    let steps = |name: &str| -> Outcome<PerAxis> {
        let list = t
            .args
            .parse::<Vec<usize>>(name)
            .or_else(|_| t.args.parse::<Option<usize>>(name).map(|step| vec![step.unwrap_or(1)]))?;
        Ok(list[..].into())
    };
    let merged = |pooling| -> Outcome<_> {
        Ok(Voxelization::from_coordinates(t.get("coords")?, steps("tensor_stride")?)?
            .merge(t.get("feats")?, pooling)?)
    };
    let input = || merged(Pooling::Sum);
    let kernel = || -> Outcome<_> {
        Ok(Kernel::cube(steps("kernel_size")?)
            .with_stride(steps("stride")?)
            .with_dilation(steps("dilation")?))
    };
    let convolve = |kernel: Kernel| -> Outcome<_> {
        Ok(input()?.convolve(&kernel, t.get("kernel")?, t.optional("bias"))?)
    };
    let result = match op {
        "sparse_quantize" => {
            let voxels =
                Voxelization::from_points(t.get("coordinates")?, t.args.parse::<f32>("quantization_size")?)?;
            let cells: Array = voxels.coordinates().rows().narrow(1, 1, voxels.coordinates().dims())?;
            return Ok(Some(vec![
                ("coords", A::from_array(&cells)?),
                ("inverse", A::from_array(voxels.inverse())?),
            ]));
        }
        "sparse_tensor" => {
            let modes = [("UNWEIGHTED_AVERAGE", Pooling::Average), ("UNWEIGHTED_SUM", Pooling::Sum)];
            merged(t.args.choose("quantization_mode", &modes)?)?
        }
        "convolution" => convolve(kernel()?)?,
        "convolution_transpose" => {
            let target = Voxelization::from_coordinates(t.get("target_coords")?, 1)?;
            convolve(kernel()?.transposed().onto(target.coordinates()))?
        }
        "generative_convolution_transpose" => convolve(kernel()?.generative())?,
        "sum_pooling" => input()?.pool(&kernel()?, Pooling::Sum)?,
        "avg_pooling" => input()?.pool(&kernel()?, Pooling::Average)?,
        "max_pooling" => input()?.pool(&kernel()?, Pooling::Max)?,
        "global_sum_pooling" => input()?.global_pool(Pooling::Sum)?,
        "global_avg_pooling" => input()?.global_pool(Pooling::Average)?,
        "global_max_pooling" => input()?.global_pool(Pooling::Max)?,
        _ => return Ok(None),
    };
    Ok(Some(vec![
        ("coords", A::from_array(result.coordinates().rows())?),
        ("feats", result.features().share()),
    ]))
}
