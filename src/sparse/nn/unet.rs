//! The U-Net of Choy, Gwak and Savarese (2019).

use std::borrow::Borrow;

use tch::Tensor;
use tch::nn::Path;

use super::blocks::Unit;
use super::{Activation, Convolution, ConvolutionConfig, Layer, ResidualBlock, Sequential};
use crate::Result;
use crate::distributed::World;
use crate::error::ensure;
use crate::sparse::{Kernel, SparseTensor};

/// Each level doubles the tensor stride, so many more levels would exceed the range of coordinates.
const MAX_LEVELS: usize = 24;

/// The sizes of a [`MinkUNet`]. The default is MinkowskiEngine's `MinkUNet34C`.
#[derive(Clone, Debug)]
pub struct MinkUNetConfig {
    planes: Vec<usize>,
    layers: Vec<usize>,
    stem_channels: usize,
    stem_size: usize,
    dims: usize,
    world: World,
}

impl Default for MinkUNetConfig {
    fn default() -> Self {
        Self::new(&[32, 64, 128, 256, 256, 128, 96, 96], &[2, 3, 4, 6, 2, 2, 2, 2])
    }
}

impl MinkUNetConfig {
    /// The channels and the number of residual blocks of each stage: those on the way down, and then as
    /// many on the way up. They are MinkowskiEngine's `PLANES` and `LAYERS`.
    pub fn new(planes: &[usize], layers: &[usize]) -> Self {
        let (planes, layers) = (planes.to_vec(), layers.to_vec());
        Self { planes, layers, stem_channels: 32, stem_size: 5, dims: 3, world: World::alone() }
    }

    /// Sets the channels and the kernel size of the first convolution. The defaults are 32 and 5.
    pub fn with_stem(self, stem_channels: usize, stem_size: usize) -> Self {
        Self { stem_channels, stem_size, ..self }
    }

    /// Sets the number of spatial axes. The default is 3.
    pub fn with_dims(self, dims: usize) -> Self {
        Self { dims, ..self }
    }

    /// Synchronises every batch norm, as [`BatchNorm::with_world`](super::BatchNorm::with_world) does.
    pub fn with_world(self, world: &World) -> Self {
        Self { world: world.clone(), ..self }
    }

    /// Makes a convolution that is followed by batch norm and ReLU.
    fn unit(
        &self,
        convolution: Path<'_>,
        norm: Path<'_>,
        channels: [usize; 2],
        kernel: Kernel,
    ) -> Result<Sequential> {
        let unit = Unit::new([convolution, norm], channels, kernel, self.dims)?.with_world(&self.world);
        Ok(Sequential::default().then(unit).then(Activation::Relu))
    }

    /// Makes the residual blocks of one stage.
    fn blocks(&self, path: &Path<'_>, stage: usize, in_channels: usize) -> Result<Sequential> {
        let path = path / format!("block{}", stage + 1);
        let planes = self.planes[stage];
        let mut blocks = Sequential::default();
        for index in 0..self.layers[stage] {
            let from = if index == 0 { in_channels } else { planes };
            let block = ResidualBlock::new(&path / index, from, planes, self.dims)?;
            blocks = blocks.then(block.with_world(&self.world));
        }
        Ok(blocks)
    }
}

/// A U-Net of residual blocks, which gives each input voxel `out_channels` values.
#[derive(Debug)]
pub struct MinkUNet {
    stem: Sequential,
    /// The encoder's stages, each of which halves the resolution.
    down: Vec<Sequential>,
    /// The decoder's stages: a transposed convolution, and the blocks that run once the skip connection is joined.
    up: Vec<(Sequential, Sequential)>,
    head: Convolution,
}

impl MinkUNet {
    /// Makes the network, with its variables under `path`.
    ///
    /// # Errors
    ///
    /// Fails if the number of stages is odd or above 48, if `planes` and `layers` differ in length, or if a number
    /// of channels, blocks or axes is out of range.
    pub fn new<'a>(
        path: impl Borrow<Path<'a>>,
        in_channels: usize,
        out_channels: usize,
        config: &MinkUNetConfig,
    ) -> Result<Self> {
        let path = path.borrow();
        let MinkUNetConfig { planes, layers, .. } = config;
        let levels = planes.len() / 2;
        ensure!(
            planes.len() % 2 == 0 && levels <= MAX_LEVELS,
            "planes",
            "expected an even number up to {}, got {}",
            2 * MAX_LEVELS,
            planes.len()
        );
        ensure!(
            layers.len() == planes.len() && !layers.contains(&0),
            "layers",
            "expected {} numbers above 0, got {layers:?}",
            planes.len()
        );

        // The names of the variables are MinkowskiEngine's, in which `p` gives the tensor stride of the input.
        let halve = Kernel::cube(2).with_stride(2);
        let mut channels = config.stem_channels;
        let stem = config.unit(
            path / "conv0p1s1",
            path / "bn0",
            [in_channels, channels],
            Kernel::cube(config.stem_size),
        )?;

        let mut down = Vec::new();
        let mut skip_channels = Vec::new();
        for (stage, &planes) in planes[..levels].iter().enumerate() {
            let convolution = path / format!("conv{}p{}s2", stage + 1, 1 << stage);
            let norm = path / format!("bn{}", stage + 1);
            let unit = config.unit(convolution, norm, [channels; 2], halve.clone())?;
            down.push(unit.then(config.blocks(path, stage, channels)?));
            skip_channels.push(channels);
            channels = planes;
        }

        let mut up = Vec::new();
        for (stage, skipped) in (levels..).zip(skip_channels.into_iter().rev()) {
            let convolution = path / format!("convtr{stage}p{}s2", 1 << (2 * levels - stage));
            let norm = path / format!("bntr{stage}");
            let unit =
                config.unit(convolution, norm, [channels, planes[stage]], halve.clone().transposed())?;
            channels = planes[stage];
            up.push((unit, config.blocks(path, stage, channels + skipped)?));
        }

        let head = ConvolutionConfig::new(Kernel::cube(1)).with_dims(config.dims).with_bias(true);
        Ok(Self { stem, down, up, head: Convolution::new(path / "final", channels, out_channels, head)? })
    }
}

impl Layer for MinkUNet {
    fn forward_t(&self, input: &SparseTensor<Tensor>, train: bool) -> Result<SparseTensor<Tensor>> {
        let mut x = self.stem.forward_t(input, train)?;
        let mut skips = Vec::new();
        for stage in &self.down {
            let coarser = stage.forward_t(&x, train)?;
            skips.push(x);
            x = coarser;
        }

        for ((unit, blocks), skip) in self.up.iter().zip(skips.iter().rev()) {
            let finer = unit.forward_t(&x, train)?;
            x = blocks.forward_t(&SparseTensor::concat(&[&finer, skip])?, train)?;
        }
        self.head.forward_t(&x, train)
    }
}
