//! Reading images and volumes at points.

use crate::array::{Array, Data, argument_group, axes, checked_len, differentiable, ensure_shape};
use crate::error::ensure;
use crate::formula::{Bool, Float, Int, Outputs, Table, element_index};
use crate::texture::Sampler;
use crate::{Meshes, PaddingMode, Result, SamplingMode, Volumes};

/// How a grid is read between its cells and beyond them, as in PyTorch's `grid_sample`.
#[derive(Clone, Copy, Debug)]
pub struct GridSampling {
    mode: SamplingMode,
    padding: PaddingMode,
    align_corners: bool,
}

impl Default for GridSampling {
    fn default() -> Self {
        Self { mode: SamplingMode::Bilinear, padding: PaddingMode::Zeros, align_corners: true }
    }
}

impl GridSampling {
    /// Sets the filter. Any but `Nearest` is linear along each axis, which is the default.
    pub fn with_mode(self, mode: SamplingMode) -> Self {
        Self { mode, ..self }
    }

    /// Sets what lies outside. The default is zeros.
    pub fn with_padding(self, padding: PaddingMode) -> Self {
        Self { padding, ..self }
    }

    /// Sets whether -1 and 1 are the centres of the outer cells, or their outer edges. The default is true.
    pub fn with_align_corners(self, align_corners: bool) -> Self {
        Self { align_corners, ..self }
    }
}

/// The arguments of a formula with one element for each channel of each point, in grids `[N, C, ...]` of `D` axes.
#[apply(argument_group!)]
pub(super) struct GridPoints<const D: usize> {
    /// The batch element of each point, if `is_ragged`.
    #[optional]
    owners: Table<Int, 1>,
    /// Coordinates from -1 to 1, with x first. That is the reverse of the order of the grid's axes.
    points: Table<Float, D>,
    /// The number of cells that each grid uses along each axis.
    sizes: Table<Int, D>,
    #[uniform]
    channels: Int,
    /// The number of points in each batch element, unless `is_ragged`.
    #[uniform]
    per_element: Int,
    /// The lengths of the axes with their padding.
    #[uniform]
    stored: [Int; D],
    #[uniform]
    is_ragged: Bool,
    /// Whether one grid serves the whole batch.
    #[uniform]
    shares_grid: Bool,
    #[uniform]
    zeros: Bool,
    #[uniform]
    reflect: Bool,
    #[uniform]
    repeat: Bool,
    #[uniform]
    nearest: Bool,
    #[uniform]
    align_corners: Bool,
}

impl<const D: usize> GridPoints<D> {
    /// The flat indices of the 2^D cells around this element's point, in its channel, and their interpolation weights.
    pub(super) fn taps(self) -> Vec<(Int, Float)> {
        let (point, channel) = element_index().div_rem(self.channels);
        let element = self.is_ragged.select(self.owners.at(point), point / self.per_element);
        let element = self.shares_grid.select(0.into(), element);
        let position = self.points.row(point);
        let sizes = self.sizes.row(element);
        let Self { zeros, reflect, repeat, nearest, align_corners, .. } = self;
        let sampler = Sampler { zeros, reflect, repeat, nearest, align_corners, mipmapped: false.into() };

        // Each axis splits every tap so far in two.
        let mut taps = vec![(element * self.channels + channel, Float::from(1.0))];
        for axis in 0..D {
            let coordinate = position[D - 1 - axis] * 0.5 + 0.5;
            let along_axis = sampler.taps(coordinate, sizes[axis], sizes[axis]);
            let mut split = Vec::new();
            for (index, weight) in taps {
                for (cell, cell_weight) in along_axis {
                    split.push((index * self.stored[axis] + cell, weight * cell_weight));
                }
            }
            taps = split;
        }
        taps
    }

    fn sample(self, grids: Table<Float, 1>) -> Float {
        let taps = self.taps();
        let mut sum = Float::from(0.0);
        for (index, weight) in taps {
            sum = sum + grids.at(index) * weight;
        }
        sum
    }
}

#[apply(differentiable!)]
fn read_images(out: &mut Outputs, points: GridPoints<2>, grids: Table<Float, 1>) {
    out.store("samples", [points.sample(grids)]);
}

#[apply(differentiable!)]
fn read_volumes(out: &mut Outputs, points: GridPoints<3>, grids: Table<Float, 1>) {
    out.store("samples", [points.sample(grids)]);
}

/// Points in local coordinates, and the grids that they fall in.
pub(super) struct Lookup<'a, A> {
    /// `[N, ..., D]`, or `[P, D]` with `owners`.
    pub(super) points: &'a A,
    pub(super) owners: Option<Array>,
    /// `[N, D]` or `[1, D]`: the cells that each grid uses.
    pub(super) sizes: Array,
    pub(super) sampling: GridSampling,
}

impl<A: Data> Lookup<'_, A> {
    /// The arguments for grids of this shape.
    pub(super) fn args<const D: usize>(&self, grids: &[usize]) -> GridPointsArgs<'_, A, D> {
        let GridSampling { mode, padding, align_corners } = self.sampling;
        let shape = self.points.shape();
        GridPointsArgs {
            owners: self.owners.as_ref(),
            points: self.points,
            sizes: &self.sizes,
            channels: grids[1],
            per_element: shape[1..shape.len() - 1].iter().product(),
            stored: std::array::from_fn(|axis| grids[2 + axis]),
            is_ragged: self.owners.is_some(),
            shares_grid: grids[0] == 1,
            zeros: padding == PaddingMode::Zeros,
            reflect: padding == PaddingMode::Reflection,
            repeat: padding == PaddingMode::Repeat,
            nearest: mode == SamplingMode::Nearest,
            align_corners,
        }
    }

    /// Samples images or volumes at the points. The result is `[..., C]`.
    fn sample(&self, grids: &A) -> Result<A> {
        let device = self.sizes.device();
        let stored = grids.shape();
        let mut shape = self.points.shape();
        let dims = shape.pop();
        shape.push(stored[1]);
        let count = checked_len(&shape, device)?;
        let call = match dims {
            Some(2) => ReadImagesArgs { points: self.args(&stored), grids }.call(device, count),
            _ => ReadVolumesArgs { points: self.args(&stored), grids }.call(device, count),
        };
        call.run(&shape)
    }
}

/// Checks `images [N, C, H, W]`, and samples them at the `points` of a batch of size `batch`.
fn sample_images<A: Data>(
    images: &A,
    points: &A,
    owners: Option<Array>,
    batch: usize,
    sampling: GridSampling,
) -> Result<A> {
    let [count, _, height, width] = ensure_shape("feats", images, axes!["N", "C", "H", "W"])?;
    ensure!(height * width > 0, "feats", "has no pixels");
    ensure!(count == batch || count == 1, "feats", "has batch size {count}, but the points have {batch}");
    let sizes = Array::from_rows(&[[height as i32, width as i32]], &points.location()?)?;
    Lookup { points, owners, sizes, sampling }.sample(images)
}

/// Samples feature maps, each `[N, C, H, W]`, at the x and y of each vertex, as in Mesh R-CNN.
///
/// (-1, -1) is the top left of a map, and (1, 1) is its bottom right. The result is `[ΣV, ΣC]`, with the channels of
/// all maps side by side.
///
/// ```
/// use ferro3d::prelude::*;
/// use ferro3d::vert_align;
///
/// let device = Device::cpu();
/// let features = Array::full(&[1, 5, 8, 8], 1.0, &device)?;
/// assert_eq!(vert_align(&[&features], &ico_sphere(0, &device)?)?.shape(), [12, 5]);
/// # Ok::<(), ferro3d::Error>(())
/// ```
///
/// # Errors
///
/// Fails if there are no maps, or if one has another shape, no pixels, or a batch size other than 1 or that of the
/// meshes.
pub fn vert_align<A: Data>(feats: &[&A], meshes: &Meshes<A>) -> Result<A> {
    vert_align_with(feats, meshes, &GridSampling::default())
}

/// As [`vert_align`], with options.
pub fn vert_align_with<A: Data>(feats: &[&A], meshes: &Meshes<A>, sampling: &GridSampling) -> Result<A> {
    let points = meshes.checked_verts()?.narrow(1, 0, 2)?;
    let owners = meshes.topology().verts.owners()?.on(meshes.device())?;

    let mut samples = Vec::new();
    for &maps in feats {
        samples.push(sample_images(maps, &points, Some(owners.clone()), meshes.len(), *sampling)?);
    }
    A::concat(&Vec::from_iter(&samples), 1)
}

/// Samples the images `[N, C, H, W]` at points `[N, ..., 2]` in NDC, such as the `xys` of rays. The result is
/// `[N, ..., C]`. For images that a renderer made, turn `align_corners` off with [`ndc_grid_sample_with`].
///
/// ```
/// use ferro3d::{Array, Device, ndc_grid_sample};
///
/// let device = Device::cpu();
/// let image = Array::from_slice(&[1.0, 2.0, 3.0, 4.0], &[1, 1, 2, 2], &device)?;
/// let top_left = Array::from_slice(&[1.0, 1.0], &[1, 1, 2], &device)?;
/// assert_eq!(ndc_grid_sample(&image, &top_left)?.to_vec::<f32>()?, [1.0]);
/// # Ok::<(), ferro3d::Error>(())
/// ```
///
/// # Errors
///
/// Fails if a shape is wrong, if the images have no pixels, or if their batch size is neither 1 nor that of the points.
pub fn ndc_grid_sample<A: Data>(feats: &A, xys: &A) -> Result<A> {
    ndc_grid_sample_with(feats, xys, &GridSampling::default())
}

/// As [`ndc_grid_sample`], with options.
pub fn ndc_grid_sample_with<A: Data>(feats: &A, xys: &A, sampling: &GridSampling) -> Result<A> {
    let [.., height, width] = ensure_shape("feats", feats, axes!["N", "C", "H", "W"])?;
    let shape = xys.shape();
    ensure!(shape.len() > 2 && shape.last() == Some(&2), "xys", "expected shape [N, ..., 2], got {shape:?}");

    // NDC points left and up, and spans -1 to 1 along the shorter side only. A grid's coordinates point right and down,
    // and span both sides.
    let scales = [width, height].map(|len| -(height.min(width) as f32) / len as f32);
    let scales = A::from_array(&Array::from_slice(&scales, &[2], &xys.location()?)?)?;
    let points = xys.mul(&scales)?;
    sample_images(feats, &points, None, shape[0], *sampling)
}

impl<A: Data> Volumes<A> {
    /// Samples the densities `[N, ..., Cd]` and the features `[N, ..., C]` at world-space `points [N, ..., 3]`. The
    /// volumes say how corners are aligned.
    ///
    /// ```
    /// use ferro3d::{Array, Device, Volumes};
    ///
    /// let device = Device::cpu();
    /// let volumes = Volumes::new(&Array::full(&[1, 1, 3, 3, 3], 0.5, &device)?)?;
    /// let (densities, features) = volumes.sample(&Array::zeros(&[1, 1, 3], &device)?)?;
    /// assert_eq!(densities.to_vec::<f32>()?, [0.5]);
    /// assert!(features.is_none());
    /// # Ok::<(), ferro3d::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// Fails if `points` has another shape or device, or if the batch sizes differ and neither is 1.
    pub fn sample(&self, points: &A) -> Result<(A, Option<A>)> {
        self.sample_with(points, &GridSampling::default())
    }

    /// As [`sample`](Self::sample), with options.
    pub fn sample_with(&self, points: &A, sampling: &GridSampling) -> Result<(A, Option<A>)> {
        let points = &self.world_to_local_coords(points)?;
        let sampling = sampling.with_align_corners(self.aligns_corners());
        let lookup = Lookup { points, owners: None, sizes: self.size_table()?, sampling };
        let sample = |grids| lookup.sample(grids);
        Ok((sample(self.densities())?, self.features().map(sample).transpose()?))
    }
}
