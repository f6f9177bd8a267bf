//! The shape of a convolution or a pooling window, and where its results go.

use super::Coordinates;
use super::kernel_map::KernelMap;
use super::per_axis::{MAX_STEP, PerAxis};
use crate::Result;
use crate::array::{Array, Data, GatherTable};
use crate::error::ensure;

/// The most offsets that a kernel may have.
const MAX_VOLUME: usize = 1 << 16;

/// The offsets that a convolution or a pooling window covers, and the voxels on which its result lies.
///
/// Offsets count cells of the finer of the input and the result. A plain kernel gives voxel `c` the
/// inputs at `c + offset`. With a stride of 1 the result has the input's voxels, and otherwise
/// those of [`Coordinates::strided`].
///
/// ```
/// use ferro3d::sparse::Kernel;
///
/// let down = Kernel::cube(2).with_stride(2);
/// let up = down.clone().transposed();
/// assert_eq!(up.volume(3)?, 8);
/// # Ok::<(), ferro3d::Error>(())
/// ```
///
/// A kernel is checked when it is used. It is not valid for a tensor if its sizes, stride or dilation do not fit the
/// tensor's axes, if its target has another device or stride than the result needs, or if it is transposed and there
/// are no finer voxels to return to.
#[derive(Clone, Debug)]
pub struct Kernel {
    region: Region,
    pub(super) stride: PerAxis,
    dilation: PerAxis,
    pub(super) is_transposed: bool,
    pub(super) target: Target,
}

/// The offsets that a kernel covers, before dilation.
#[derive(Clone, Debug)]
enum Region {
    Cube(PerAxis),
    Cross(PerAxis),
    Custom(Vec<Vec<i32>>),
}

/// The voxels on which a kernel's result lies.
#[derive(Clone, Debug)]
pub(super) enum Target {
    /// The input's voxels made coarser by the stride or, if transposed, those that the input was strided from.
    Implied,
    /// Every voxel that an offset reaches from the input.
    Generated,
    /// The voxels that were passed to [`Kernel::onto`].
    Given(Coordinates),
}

impl Kernel {
    /// A box, in which the first axis varies fastest. An odd size is centred, and an even one starts at 0.
    pub fn cube(size: impl Into<PerAxis>) -> Self {
        Self::of(Region::Cube(size.into()))
    }

    /// A cross. Its offsets are the centre and then, for each axis, 1 up to the radius and minus the radius up to
    /// -1. Sizes must be odd.
    pub fn cross(size: impl Into<PerAxis>) -> Self {
        Self::of(Region::Cross(size.into()))
    }

    /// Any offsets, in the order of the weights.
    pub fn custom(offsets: impl IntoIterator<Item: AsRef<[i32]>>) -> Self {
        Self::of(Region::Custom(offsets.into_iter().map(|offset| offset.as_ref().to_vec()).collect()))
    }

    fn of(region: Region) -> Self {
        Self { region, stride: 1.into(), dilation: 1.into(), is_transposed: false, target: Target::Implied }
    }

    /// Sets how many times coarser the result is or, if transposed, how many times finer. The default is 1.
    pub fn with_stride(self, stride: impl Into<PerAxis>) -> Self {
        Self { stride: stride.into(), ..self }
    }

    /// Sets what the offsets are multiplied by. The default is 1.
    pub fn with_dilation(self, dilation: impl Into<PerAxis>) -> Self {
        Self { dilation: dilation.into(), ..self }
    }

    /// Sends the input at `c` to `c + offset`. The result lies on the voxels that the input's were strided from.
    pub fn transposed(self) -> Self {
        Self { is_transposed: true, ..self }
    }

    /// As [`Self::transposed`], but the result has every voxel `c + offset`.
    pub fn generative(self) -> Self {
        Self { is_transposed: true, target: Target::Generated, ..self }
    }

    /// Gives the result every voxel `c + offset` that lies on its grid, so that a convolution spreads beyond the input's
    /// voxels. This is MinkowskiEngine's `expand_coordinates`.
    pub fn expanding(self) -> Self {
        Self { target: Target::Generated, ..self }
    }

    /// Puts the result on these voxels.
    pub fn onto(self, target: &Coordinates) -> Self {
        Self { target: Target::Given(target.clone()), ..self }
    }

    /// The number of offsets in `dims` dimensions, which is the length of the first axis of the weights.
    ///
    /// # Errors
    ///
    /// Fails if `dims` is not from 1 to 15, if the sizes or offsets do not fit `dims`, if a size is 0 or a cross's
    /// size is even, or if there are no offsets or more than 65,536.
    pub fn volume(&self, dims: usize) -> Result<usize> {
        Ok(self.unit_offsets(dims)?.len())
    }

    /// Returns the kernel as a pooling window.
    ///
    /// A box that is as large as its stride is moved to start at offset 0, so that it covers exactly the voxel of
    /// its result and each input counts once. Centred, a box of odd size would give some inputs to a neighbouring
    /// result voxel, and lose them if that voxel is empty.
    pub(super) fn as_window(&self, dims: usize) -> Result<Self> {
        let Region::Cube(size) = &self.region else { return Ok(self.clone()) };
        let size = size.steps("kernel size", dims)?;
        if size != self.stride.steps("stride", dims)?
            || self.dilation.steps("dilation", dims)? != vec![1; dims]
        {
            return Ok(self.clone());
        }

        let mut offsets = self.unit_offsets(dims)?;
        let least = offsets[0].clone();
        for offset in &mut offsets {
            offset.iter_mut().zip(&least).for_each(|(step, least)| *step -= least);
        }
        Ok(Self { region: Region::Custom(offsets), ..self.clone() })
    }

    /// Returns the offsets on a grid of this stride, flattened from `[K, 1 + D]`. Each row starts with a 0 for the
    /// batch index, so that it can be added to a row of coordinates.
    pub(super) fn offsets(&self, tensor_stride: &[usize]) -> Result<Vec<i32>> {
        let dims = tensor_stride.len();
        let dilation = self.dilation.steps("dilation", dims)?;
        let mut rows = Vec::new();
        for offset in self.unit_offsets(dims)? {
            rows.push(0);
            for axis in 0..dims {
                let reach = i128::from(offset[axis]) * dilation[axis] as i128 * tensor_stride[axis] as i128;
                ensure!(reach.abs() <= MAX_STEP as i128, "kernel", "reaches {reach}, beyond {MAX_STEP}");
                rows.push(reach as i32);
            }
        }
        Ok(rows)
    }

    /// Returns the offsets before dilation and stride, in the order of the weights.
    fn unit_offsets(&self, dims: usize) -> Result<Vec<Vec<i32>>> {
        super::coordinates::ensure_dims("dims", dims)?;
        let ensure_volume = |volume: usize| {
            ensure!((1..=MAX_VOLUME).contains(&volume), "kernel", "must have 1 to {MAX_VOLUME} offsets");
            Ok(volume)
        };
        match &self.region {
            Region::Cube(size) => {
                let size = size.steps("kernel size", dims)?;
                let volume = ensure_volume(size.iter().fold(1, |volume, &len| len.saturating_mul(volume)))?;
                Ok((0..volume).map(|index| cube_offset(&size, index)).collect())
            }
            Region::Cross(size) => {
                let size = size.steps("kernel size", dims)?;
                ensure!(
                    size.iter().all(|len| len % 2 == 1),
                    "kernel size",
                    "a cross must be odd, got {size:?}"
                );
                ensure_volume(1 + size.iter().map(|len| len - 1).sum::<usize>())?;

                let mut offsets = vec![vec![0; dims]];
                for (axis, &len) in size.iter().enumerate() {
                    let radius = len as i32 / 2;
                    for step in (1..=radius).chain(-radius..0) {
                        let mut offset = vec![0; dims];
                        offset[axis] = step;
                        offsets.push(offset);
                    }
                }
                Ok(offsets)
            }
            Region::Custom(offsets) => {
                ensure_volume(offsets.len())?;
                for (index, offset) in offsets.iter().enumerate() {
                    ensure!(
                        offset.len() == dims,
                        "kernel",
                        "offset {index} is {offset:?}, and there are {dims} axes"
                    );
                }
                Ok(offsets.clone())
            }
        }
    }
}

/// Returns the offset with this index in a box, in which the first axis varies fastest.
fn cube_offset(size: &[usize], mut index: usize) -> Vec<i32> {
    let mut offset = Vec::with_capacity(size.len());
    for &len in size {
        let center = if len % 2 == 1 { len as i32 / 2 } else { 0 };
        offset.push((index % len) as i32 - center);
        index /= len;
    }
    offset
}

impl Coordinates {
    /// The voxels on which the result of `kernel` lies.
    ///
    /// # Errors
    ///
    /// Fails if the [`Kernel`] is not valid for these voxels.
    pub fn after(&self, kernel: &Kernel) -> Result<Self> {
        Ok(self.apply(kernel)?.0)
    }

    /// `[M, K]` integers: for each voxel of the result and each offset, the row of these voxels that the kernel reads
    /// there, or -1.
    ///
    /// # Errors
    ///
    /// Fails if the [`Kernel`] is not valid for these voxels.
    pub fn kernel_map(&self, kernel: &Kernel) -> Result<Array> {
        let GatherTable { sources, is_mirrored } = self.apply(kernel)?.1.table()?;
        if !is_mirrored {
            return Ok(sources);
        }
        let columns = (0..sources.shape()[1]).rev().map(|column| sources.narrow(1, column, 1));
        Array::concat(&Vec::from_iter(&columns.collect::<Result<Vec<_>>>()?), 1)
    }

    /// Returns the voxels of a kernel's result, and the kernel map from these voxels to those.
    pub(super) fn apply(&self, kernel: &Kernel) -> Result<(Self, KernelMap)> {
        let stride = self.scaled_stride(&kernel.stride, kernel.is_transposed)?;
        let offsets = kernel.offsets(if kernel.is_transposed { &stride } else { self.tensor_stride() })?;

        let target = match &kernel.target {
            Target::Given(target) => {
                self.ensure_grid("target", target, &stride)?;
                target.clone()
            }
            Target::Generated => self.generated(stride, offsets.clone())?,
            Target::Implied if kernel.is_transposed => self.ancestor(&stride)?.clone(),
            Target::Implied => self.strided(kernel.stride.clone())?,
        };

        // A transposed kernel uses the map of the plain kernel that runs the other way, so that the two can share
        // it.
        let kernel_map = if kernel.is_transposed {
            target.kernel_map_to(self, offsets).reversed()
        } else {
            self.kernel_map_to(&target, offsets)
        };
        Ok((target, kernel_map))
    }
}
