//! The tch layers, against dense torch ops and a checkpoint of MinkowskiEngine.

use std::collections::HashMap;

use ferro3d::DType;
use ferro3d::sparse::nn::*;
use ferro3d::sparse::{Kernel, SparseTensor};
use ferro3d::torch::{LossScaler, cuda_is_available};
use tch::nn::{OptimizerConfig, Sgd, VarStore};
use tch::{Kind, Tensor};

use super::Pooling;
use crate::Outcome;
use crate::checks::{assert_fails, seeded};

const SIDE: i64 = 6;
const CHECKPOINT: &str = "tests/suite/sparse/checkpoint.safetensors";

/// A dense grid `[2, 3, SIDE, SIDE, SIDE]` with holes, and the same as a sparse tensor.
struct Grid {
    dense: Tensor,
    mask: Tensor,
    sparse: SparseTensor<Tensor>,
}

fn on_each_place(test: impl Fn(&VarStore, Grid) -> Outcome) -> Outcome {
    for place in [tch::Device::Cpu].into_iter().chain(cuda_is_available().then_some(tch::Device::Cuda(0))) {
        let mask = noise(&[2, 1, SIDE, SIDE, SIDE], 1, place).gt(0.2);
        let dense = (noise(&[2, 3, SIDE, SIDE, SIDE], 2, place) * &mask).set_requires_grad(true);
        test(&VarStore::new(place), Grid { sparse: SparseTensor::from_dense(&dense)?, dense, mask })?;
    }
    Ok(())
}

fn noise(shape: &[i64], seed: u64, place: tch::Device) -> Tensor {
    let mut rng = seeded(90 + seed);
    Tensor::from_slice(&Vec::from_iter((0..shape.iter().product()).map(|_| 2.0 * rng.f32() - 1.0)))
        .view(shape)
        .to(place)
}

#[track_caller]
fn assert_near(got: &Tensor, want: &Tensor) {
    assert_eq!(got.size(), want.size());
    assert!(got.allclose(want, 1e-3, 1e-4, false), "they differ by {}", (got - want).abs().max());
}

impl Grid {
    /// Compares values, and the gradients of `variables` and of the occupied voxels.
    #[track_caller]
    fn assert_same(&self, got: &Tensor, want: &Tensor, variables: &[&Tensor]) {
        assert_near(got, want);
        let (probe, variables) =
            (noise(&want.size(), 3, want.device()), [&[&self.dense], variables].concat());
        let [ours, theirs] = [got, want]
            .map(|y| Tensor::run_backward(&[(y * &probe).sum(Kind::Float)], &variables, true, false));
        assert_near(&ours[0], &(&theirs[0] * &self.mask));
        ours.iter().zip(&theirs).skip(1).for_each(|(ours, theirs)| assert_near(ours, theirs));
    }

    /// The rows of a dense result at the occupied voxels.
    fn rows(&self, dense: &Tensor) -> Tensor {
        dense.permute([0, 2, 3, 4, 1]).index(&[Some(self.mask.squeeze_dim(1))])
    }
}

#[apply(host_test!)]
fn convolution_layers_match_dense_ones() -> Outcome {
    on_each_place(|store, grid| {
        let biased = ConvolutionConfig::new(Kernel::cube(3)).with_bias(true);
        let layer = Convolution::new(store.root() / "full", 3, 4, biased.clone())?;
        let bias = layer.bias.as_ref().ok_or("no bias")?;
        let weights = layer.weights.view([3, 3, 3, 3, 4]).permute([4, 3, 2, 1, 0]);
        let want = grid.rows(&grid.dense.conv3d(&weights, Some(bias.view(-1)), 1, 1, 1, 1));
        grid.assert_same(layer.forward_t(&grid.sparse, true)?.features(), &want, &[&layer.weights, bias]);

        let layer = ChannelwiseConvolution::new(store.root() / "each", 3, biased)?;
        let bias = layer.bias.as_ref().ok_or("no bias")?;
        let weights = layer.weights.view([3, 3, 3, 1, 3]).permute([4, 3, 2, 1, 0]);
        let want = grid.rows(&grid.dense.conv3d(&weights, Some(bias.view(-1)), 1, 1, 1, 3));
        grid.assert_same(layer.forward_t(&grid.sparse, true)?.features(), &want, &[&layer.weights, bias]);
        Ok(())
    })
}

#[apply(host_test!)]
fn unpooling_interpolation_and_broadcast_match_dense_ops() -> Outcome {
    on_each_place(|store, grid| {
        let (Grid { dense, mask, sparse }, down) = (&grid, Kernel::cube(2).with_stride(2));
        let there_and_back = Sequential::default()
            .then(Pool::new(down.clone(), Pooling::Sum))
            .then(Pool::new(down.transposed(), Pooling::Average));
        let want = (dense.avg_pool3d(2, 2, 0, false, true, None) * 8.0)
            .upsample_nearest3d([SIDE; 3], None, None, None);
        grid.assert_same(there_and_back.forward_t(sparse, true)?.features(), &grid.rows(&want), &[]);

        let points = (noise(&[2, 30, 3], 4, store.device()) * 3.4 + 2.5).set_requires_grad(true);
        let normalized = (points.flip(2) / 2.5 - 1.0).view([2, 30, 1, 1, 3]);
        let want =
            dense.grid_sampler(&normalized, 0, 0, true).view([2, 3, 30]).transpose(1, 2).reshape([60, 3]);
        grid.assert_same(&sparse.interpolate(&points)?, &want, &[&points]);

        let sums = Pool::global(Pooling::Sum).forward_t(sparse, true)?;
        let want = dense * dense.sum_dim_intlist([2, 3, 4].as_slice(), true, None);
        grid.assert_same(sparse.mul(&sparse.broadcast(sums.features())?)?.features(), &grid.rows(&want), &[]);

        let (kept, want) =
            (sparse.prune(&sparse.features().select(1, 0).gt(0))?, dense * dense.narrow(1, 0, 1).gt(0));
        grid.assert_same(&sparse.union(&kept)?.to_dense(0, SIDE as usize)?, &((want + dense) * mask), &[]);
        Ok(())
    })
}

#[apply(host_test!)]
fn norms_and_pointwise_layers_match_torch() -> Outcome {
    on_each_place(|store, grid| {
        let (rows, none) = (grid.rows(&grid.dense), None::<&Tensor>);
        let (batch, instance) = (
            BatchNorm::new(store.root() / "batch", 3)?.with_momentum(1.0),
            InstanceNorm::new(store.root() / "each", 3)?,
        );
        let want = (&rows - rows.mean_dim(0, true, None)) / (rows.var_dim(0, false, true) + 1e-5).sqrt()
            * &batch.weights
            + &batch.bias;
        grid.assert_same(
            batch.forward_t(&grid.sparse, true)?.features(),
            &want,
            &[&batch.weights, &batch.bias],
        );
        let one_voxel =
            grid.sparse.prune(&Tensor::arange(rows.size()[0], (Kind::Int, store.device())).eq(0))?;
        assert_near(batch.forward_t(&one_voxel, true)?.features(), &batch.bias.view([1, 3]));
        assert_near(&batch.running_var, &rows.var_dim(0, true, false));

        let counts =
            Vec::from_iter(grid.sparse.coordinates().num_voxels()?.into_iter().map(|count| count as i64));
        let normalize = |rows: &Tensor| {
            rows.tr()
                .unsqueeze(0)
                .instance_norm(none, none, none, none, true, 0.0, 1e-8, false)
                .squeeze_dim(0)
                .tr()
        };
        let want = Tensor::cat(&Vec::from_iter(rows.split_with_sizes(counts, 0).iter().map(normalize)), 0)
            * &instance.weights
            + &instance.bias;
        grid.assert_same(
            instance.forward_t(&grid.sparse, true)?.features(),
            &want,
            &[&instance.weights, &instance.bias],
        );

        let linear = Linear::without_bias(store.root() / "linear", 3, 5)?;
        grid.assert_same(
            linear.forward_t(&grid.sparse, true)?.features(),
            &rows.matmul(&linear.weights.tr()),
            &[&linear.weights],
        );
        assert_fails(
            batch.forward_t(&linear.forward_t(&grid.sparse, true)?, true),
            "has 5 channels, but the layer takes 3",
        );
        let activations = [
            (Activation::Relu, rows.clamp_min(0.0)),
            (Activation::LeakyRelu(0.01), rows.leaky_relu()),
            (Activation::Elu, rows.clamp_min(0.0) + rows.clamp_max(0.0).expm1()),
            (Activation::Gelu, &rows * rows.special_ndtr()),
            (Activation::Silu, &rows * rows.sigmoid()),
            (Activation::Sigmoid, ((-&rows).exp() + 1.0).reciprocal()),
            (Activation::Tanh, rows.sinh() / rows.cosh()),
            (Activation::Softmax, rows.exp() / rows.exp().sum_dim_intlist(1, true, None)),
        ];
        for (activation, want) in activations {
            grid.assert_same(activation.forward_t(&grid.sparse, true)?.features(), &want, &[]);
        }

        let dropped = Dropout::new(0.5)?.forward_t(&grid.sparse, true)?;
        let kept = dropped.features().ne(0);
        assert_near(dropped.features(), &(&rows * &kept * 2.0));
        assert!((kept.mean(Kind::Float).double_value(&[]) - 0.5).abs() < 0.2);
        assert_near(Dropout::new(0.5)?.forward_t(&grid.sparse, false)?.features(), &rows);
        Ok(())
    })
}

#[apply(host_test!)]
fn a_checkpoint_of_minkowskiengine_loads_and_gives_its_results() -> Outcome {
    let (recorded, mut store) =
        (HashMap::<_, _>::from_iter(Tensor::read_safetensors(CHECKPOINT)?), VarStore::new(tch::Device::Cpu));
    let config = MinkUNetConfig::new(&[3, 3, 4, 3, 2, 3, 2, 2], &[1, 2, 1, 1, 1, 1, 1, 1]).with_stem(2, 5);
    let (unet, path) = (MinkUNet::new(store.root() / "unet", 3, 5, &config)?, store.root() / "others");
    let others = Sequential::default()
        .then(ChannelwiseConvolution::new(
            &path / 0,
            3,
            ConvolutionConfig::new(Kernel::cube(3)).with_bias(true),
        )?)
        .then(Linear::new(&path / 1, 3, 4)?)
        .then(InstanceNorm::new(&path / 2, 4)?)
        .then(Convolution::new(&path / 3, 4, 2, Kernel::cube(1).with_stride(2))?)
        .then(Pool::new(Kernel::cube(2).with_stride(2).transposed(), Pooling::Sum));
    store.load(CHECKPOINT)?;
    let is_variable = |name: &&String| name.contains("s.") || name.starts_with("unet.");
    assert_eq!(
        store.len(),
        recorded.keys().filter(is_variable).filter(|name| !name.ends_with("num_batches_tracked")).count()
    );

    let x = SparseTensor::new(&recorded["coords"], &recorded["feats"])?;
    assert_near(others.forward_t(&x, false)?.features(), &recorded["out.others"]);
    assert_near(unet.forward_t(&x, false)?.features(), &recorded["out.eval"]);
    assert_near(unet.forward_t(&x, true)?.features(), &recorded["out.train"]);
    Ok(())
}

#[apply(host_test!)]
fn a_checkpoint_of_the_first_release_loads_and_gives_its_results() -> Outcome {
    const SAVED: &str = "tests/suite/released/sparse.safetensors";

    let mut store = VarStore::new(tch::Device::Cpu);
    let path = store.root();
    let config = MinkUNetConfig::new(&[3, 3, 2, 2], &[1, 2, 1, 1]).with_stem(2, 3);
    let with_bias = ConvolutionConfig::new(Kernel::cube(3)).with_bias(true);
    let net = Sequential::default()
        .then(MinkUNet::new(&path / "unet", 3, 4, &config)?)
        .then(ResidualBlock::new(&path / "block", 4, 3, 3)?)
        .then(ChannelwiseConvolution::new(&path / "channelwise", 3, with_bias)?)
        .then(InstanceNorm::new(&path / "instance", 3)?)
        .then(Convolution::new(&path / "convolution", 3, 4, Kernel::cube(2).with_stride(2))?)
        .then(BatchNorm::new(&path / "batch", 4)?)
        .then(Linear::new(&path / "linear", 4, 2)?);
    store.load(SAVED)?;
    assert_eq!(store.len(), Tensor::read_safetensors(SAVED)?.len());

    let inputs = HashMap::<_, _>::from_iter(Tensor::read_safetensors(CHECKPOINT)?);
    let x = SparseTensor::new(&inputs["coords"], &inputs["feats"])?;
    let want = ferro3d::io::load_npy("tests/suite/released/sparse_output.npy", &ferro3d::Device::cpu())?;
    let want = <Tensor as ferro3d::Data>::from_array(&want)?;
    assert_near(net.forward_t(&x, false)?.features(), &want);
    Ok(())
}

#[apply(host_test!)]
fn a_unet_learns_in_each_precision_and_survives_no_voxels() -> Outcome {
    on_each_place(|store, grid| {
        let (x, labels) = (grid.sparse.map(|x| Ok(x.detach()))?, grid.sparse.features().argmax(1, false));
        for dtype in [DType::F32, DType::BF16, DType::F16] {
            let store = VarStore::new(store.device());
            let net =
                MinkUNet::new(store.root(), 3, 3, &MinkUNetConfig::new(&[8, 8], &[1, 1]).with_stem(8, 3))?;
            let (mut optimizer, mut losses) = (tch::nn::Adam::default().build(&store, 0.02)?, Vec::new());
            let mut scaler = LossScaler::default();
            for _ in 0..30 {
                let y = net.forward_t(&x.cast(dtype)?, true)?;
                assert_eq!(y.dtype(), dtype);
                let loss = y.features().to_kind(Kind::Float).cross_entropy_for_logits(&labels);
                optimizer.zero_grad();
                scaler.backward(&loss)?;
                scaler.step(&mut optimizer)?;
                losses.push(loss.double_value(&[]));
            }
            assert!(losses[29] < losses[0] / 5.0, "{dtype:?}: {losses:?}");

            optimizer.zero_grad();
            net.forward_t(&x.cast(dtype)?.prune(&labels.lt(0))?, true)?
                .features()
                .sum(Kind::Float)
                .f_backward()?;
            let is_idle = |weights: &Tensor| {
                weights.grad().kind() == Kind::Float && weights.grad().abs().max().double_value(&[]) == 0.0
            };
            assert!(store.trainable_variables().iter().all(is_idle));
        }
        Ok(())
    })
}

#[apply(host_test!)]
fn the_loss_scale_backs_off_from_an_overflow_and_grows_again() -> Outcome {
    let store = VarStore::new(tch::Device::Cpu);
    let (weight, mut optimizer) = (store.root().ones("weight", &[]), Sgd::default().build(&store, 0.25)?);
    let mut scaler = LossScaler::default().with_growth_interval(2);
    let mut step = || -> Outcome<_> {
        optimizer.zero_grad();
        scaler.backward(&weight.to_kind(Kind::Half))?;
        let is_finite = scaler.unscale(&optimizer)?;
        assert_eq!(scaler.step(&mut optimizer)?, is_finite);
        Ok((weight.double_value(&[]), scaler.scale()))
    };
    assert_eq!([step()?, step()?, step()?], [(1.0, 32768.0), (0.75, 32768.0), (0.5, 65536.0)]);
    Ok(())
}

#[apply(host_test!)]
fn a_gated_bottleneck_has_minkowski_engines_names_and_steps() -> Outcome {
    on_each_place(|store, grid| {
        let block =
            ResidualBlock::bottleneck(store.root(), 3, 2, 3, 1)?.with_squeeze_excite(store.root(), 4)?;
        let variables = store.variables();
        assert_eq!(variables["conv3.kernel"].size(), [2, 8]);
        let linear = |name: &str, x: &Tensor| {
            x.linear(
                &variables[&format!("se.fc.{name}.linear.weight")],
                Some(&variables[&format!("se.fc.{name}.linear.bias")]),
            )
        };

        // Out of training, a new batch norm only divides by the square root of 1 plus its epsilon.
        let unit = |x: &SparseTensor<Tensor>, name: &str, size: usize| {
            x.convolve(
                &Kernel::cube(size),
                &(&variables[&format!("{name}.kernel")] / 1.00001f64.sqrt()),
                None,
            )
        };
        let relu = |x: SparseTensor<Tensor>| x.with_features(&x.features().relu());
        let residual = unit(&relu(unit(&relu(unit(&grid.sparse, "conv1", 1)?)?, "conv2", 3)?)?, "conv3", 1)?;
        let gated = residual.split()?.into_iter().map(|(_, rows)| {
            let means = rows.mean_dim(0, true, None);
            rows * linear("2", &linear("0", &means).relu()).sigmoid()
        });
        let want = (Tensor::cat(&Vec::from_iter(gated), 0)
            + unit(&grid.sparse, "downsample.0", 1)?.features())
        .relu();
        assert_near(block.forward_t(&grid.sparse, false)?.features(), &want);
        Ok(())
    })
}
