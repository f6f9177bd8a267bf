//! Residual blocks (He et al., 2016), and squeeze-and-excitation (Hu et al., 2018).

use std::borrow::Borrow;

use tch::Tensor;
use tch::nn::Path;

use super::{Activation, BatchNorm, Convolution, ConvolutionConfig, Layer, Linear, Sequential};
use crate::Result;
use crate::distributed::World;
use crate::error::ensure;
use crate::sparse::{Kernel, Pooling, SparseTensor};

/// A bottleneck block gives this many times the channels that it has in its middle.
const EXPANSION: usize = 4;

/// A convolution, and the batch norm that follows it.
#[derive(Debug)]
pub(super) struct Unit(Convolution, BatchNorm);

impl Unit {
    /// `paths` are those of the convolution's variables and of the norm's.
    pub(super) fn new(
        paths: [Path<'_>; 2],
        [from, to]: [usize; 2],
        kernel: Kernel,
        dims: usize,
    ) -> Result<Self> {
        let [convolution, norm] = paths;
        let config = ConvolutionConfig::new(kernel).with_dims(dims);
        Ok(Self(Convolution::new(convolution, from, to, config)?, BatchNorm::new(norm, to)?))
    }

    pub(super) fn with_world(self, world: &World) -> Self {
        Self(self.0, self.1.with_world(world))
    }
}

impl Layer for Unit {
    fn forward_t(&self, input: &SparseTensor<Tensor>, train: bool) -> Result<SparseTensor<Tensor>> {
        self.1.forward_t(&self.0.forward_t(input, train)?, train)
    }
}

/// Convolutions with batch norm, added to the input: MinkowskiEngine's `BasicBlock`, `Bottleneck` and their `SE` forms.
#[derive(Debug)]
pub struct ResidualBlock {
    units: Vec<Unit>,
    out_channels: usize,
    gate: Option<SqueezeExcite>,
    /// Brings the input to the shape of the result, where they differ.
    shortcut: Option<Unit>,
}

impl ResidualBlock {
    /// A block of two 3 by 3 by 3 kernels, or their like in `dims` dimensions, that keeps its input's voxels.
    pub fn new<'a>(
        path: impl Borrow<Path<'a>>,
        in_channels: usize,
        out_channels: usize,
        dims: usize,
    ) -> Result<Self> {
        Self::strided(path, in_channels, out_channels, dims, 1)
    }

    /// A block whose first convolution and shortcut have a stride.
    pub fn strided<'a>(
        path: impl Borrow<Path<'a>>,
        in_channels: usize,
        out_channels: usize,
        dims: usize,
        stride: usize,
    ) -> Result<Self> {
        let steps = [(Kernel::cube(3).with_stride(stride), out_channels), (Kernel::cube(3), out_channels)];
        Self::of_steps(path.borrow(), in_channels, &steps, dims, stride)
    }

    /// A block that narrows its input to `planes` channels, convolves those with a stride, and widens them to
    /// `4 * planes`.
    ///
    /// # Errors
    ///
    /// Fails if a number of channels or the stride is 0, or if `dims` is out of range.
    pub fn bottleneck<'a>(
        path: impl Borrow<Path<'a>>,
        in_channels: usize,
        planes: usize,
        dims: usize,
        stride: usize,
    ) -> Result<Self> {
        let steps = [
            (Kernel::cube(1), planes),
            (Kernel::cube(3).with_stride(stride), planes),
            (Kernel::cube(1), planes.saturating_mul(EXPANSION)),
        ];
        Self::of_steps(path.borrow(), in_channels, &steps, dims, stride)
    }

    /// Makes a unit for each kernel and its number of output channels.
    fn of_steps(
        path: &Path<'_>,
        in_channels: usize,
        steps: &[(Kernel, usize)],
        dims: usize,
        stride: usize,
    ) -> Result<Self> {
        let mut units = Vec::new();
        let mut channels = in_channels;
        for (number, (kernel, outputs)) in (1..).zip(steps) {
            let paths = [path / format!("conv{number}"), path / format!("norm{number}")];
            units.push(Unit::new(paths, [channels, *outputs], kernel.clone(), dims)?);
            channels = *outputs;
        }

        let mut shortcut = None;
        if in_channels != channels || stride != 1 {
            let path = path / "downsample";
            let kernel = Kernel::cube(1).with_stride(stride);
            shortcut = Some(Unit::new([&path / 0, &path / 1], [in_channels, channels], kernel, dims)?);
        }
        Ok(Self { units, out_channels: channels, gate: None, shortcut })
    }

    /// Adds a [`SqueezeExcite`] after the convolutions. `path` is that of the block.
    ///
    /// # Errors
    ///
    /// Fails as [`SqueezeExcite::new`] does.
    pub fn with_squeeze_excite<'a>(self, path: impl Borrow<Path<'a>>, reduction: usize) -> Result<Self> {
        let gate = SqueezeExcite::new(path.borrow() / "se", self.out_channels, reduction)?;
        Ok(Self { gate: Some(gate), ..self })
    }

    /// Synchronises its batch norms, as [`BatchNorm::with_world`] does.
    pub fn with_world(self, world: &World) -> Self {
        let join = |unit: Unit| unit.with_world(world);
        Self { units: self.units.into_iter().map(join).collect(), shortcut: self.shortcut.map(join), ..self }
    }
}

impl Layer for ResidualBlock {
    fn forward_t(&self, input: &SparseTensor<Tensor>, train: bool) -> Result<SparseTensor<Tensor>> {
        let mut residual = self.units[0].forward_t(input, train)?;
        for unit in &self.units[1..] {
            residual = unit.forward_t(&Activation::Relu.forward_t(&residual, train)?, train)?;
        }
        if let Some(gate) = &self.gate {
            residual = gate.forward_t(&residual, train)?;
        }

        let shortcut = match &self.shortcut {
            Some(unit) => unit.forward_t(input, train)?,
            None => input.clone(),
        };
        Activation::Relu.forward_t(&residual.add(&shortcut)?, train)
    }
}

/// Scales each channel by a gate from 0 to 1, which it computes from the channels' means in that batch element. This is
/// MinkowskiEngine's `SELayer`.
#[derive(Debug)]
pub struct SqueezeExcite(Sequential);

impl SqueezeExcite {
    /// The gate has a hidden layer of `channels / reduction` values.
    ///
    /// # Errors
    ///
    /// Fails unless `reduction` is from 1 to `channels`.
    pub fn new<'a>(path: impl Borrow<Path<'a>>, channels: usize, reduction: usize) -> Result<Self> {
        ensure!(
            (1..=channels).contains(&reduction),
            "reduction",
            "expected 1 to {channels}, got {reduction}"
        );
        let path = path.borrow() / "fc";
        let squeeze = Linear::new(&path / 0, channels, channels / reduction)?;
        let excite = Linear::new(&path / 2, channels / reduction, channels)?;
        Ok(Self(
            Sequential::default().then(squeeze).then(Activation::Relu).then(excite).then(Activation::Sigmoid),
        ))
    }
}

impl Layer for SqueezeExcite {
    fn forward_t(&self, input: &SparseTensor<Tensor>, train: bool) -> Result<SparseTensor<Tensor>> {
        let gates = self.0.forward_t(&input.global_pool(Pooling::Average)?, train)?;
        input.mul(&input.broadcast(gates.features())?)
    }
}
