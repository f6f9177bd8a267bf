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
    #[optional]
    owners: Table<Int, 1>,
    points: Table<Float, D>,
    sizes: Table<Int, D>,
    #[uniform]
    channels: Int,
    #[uniform]
    per_element: Int,
    /// The lengths of the axes with their padding.
    #[uniform]
    stored: [Int; D],
    #[uniform]
    is_ragged: Bool,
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
    /// The cells that this element touches, and their weights.
    pub(super) fn taps(self) -> Vec<(Int, Float)> {
        let (point, channel) = element_index().div_rem(self.channels);
        let element = self.is_ragged.select(self.owners.at(point), point / self.per_element);
        let element = self.shares_grid.select(0.into(), element);
        let position = self.points.row(point);
        let sizes = self.sizes.row(element);
        let Self { zeros, reflect, repeat, nearest, align_corners, .. } = self;
        let sampler = Sampler { zeros, reflect, repeat, nearest, align_corners, mipmapped: false.into() };
        (0..D).fold(vec![(element * self.channels + channel, Float::from(1.0))], |outer, axis| {
            let along = sampler.taps(position[D - 1 - axis] * 0.5 + 0.5, sizes[axis], sizes[axis]);
            let split = |(at, weight): (Int, Float)| {
                along.map(|(cell, share)| (at * self.stored[axis] + cell, weight * share))
            };
            outer.into_iter().flat_map(split).collect()
        })
    }

    fn sample(self, grids: Table<Float, 1>) -> Float {
        self.taps().into_iter().fold(Float::from(0.0), |sum, (at, weight)| sum + grids.at(at) * weight)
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

    /// `[..., C]`: images or volumes at the points.
    fn sample(&self, grids: &A) -> Result<A> {
        let (device, stored) = (self.sizes.device(), grids.shape());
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

/// `[ΣV, ΣC]`: the feature maps, each `[N, C, H, W]`, at the x and y of each vertex. (-1, -1) is the
/// top left of a map, and (1, 1) its bottom right.
pub fn vert_align<A: Data>(feats: &[&A], meshes: &Meshes<A>) -> Result<A> {
    vert_align_with(feats, meshes, &GridSampling::default())
}

/// As [`vert_align`], with options.
pub fn vert_align_with<A: Data>(feats: &[&A], meshes: &Meshes<A>, sampling: &GridSampling) -> Result<A> {
    let (points, owners) =
        (meshes.checked_verts()?.narrow(1, 0, 2)?, meshes.topology().verts.owners()?.on(meshes.device())?);
    let samples =
        feats.iter().map(|maps| sample_images(*maps, &points, Some(owners.clone()), meshes.len(), *sampling));
    A::concat(&Vec::from_iter(&samples.collect::<Result<Vec<_>>>()?), 1)
}

/// `[N, ..., C]`: the images `[N, C, H, W]` at points `[N, ..., 2]` in NDC, such as the `xys` of rays. For
/// those of a renderer, turn `align_corners` off.
pub fn ndc_grid_sample<A: Data>(feats: &A, xys: &A) -> Result<A> {
    ndc_grid_sample_with(feats, xys, &GridSampling::default())
}

/// As [`ndc_grid_sample`], with options.
pub fn ndc_grid_sample_with<A: Data>(feats: &A, xys: &A, sampling: &GridSampling) -> Result<A> {
    let ([.., height, width], shape) =
        (ensure_shape("feats", feats, axes!["N", "C", "H", "W"])?, xys.shape());
    ensure!(shape.len() > 2 && shape.last() == Some(&2), "xys", "expected shape [N, ..., 2], got {shape:?}");
    let scales = [width, height].map(|len| -(height.min(width) as f32) / len as f32);
    let points = xys.mul(&A::from_array(&Array::from_slice(&scales, &[2], &xys.location()?)?)?)?;
    sample_images(feats, &points, None, shape[0], *sampling)
}

impl<A: Data> Volumes<A> {
    /// The densities `[N, ..., Cd]` and the features `[N, ..., C]` at world-space `points [N, ..., 3]`.
    /// The volumes say how corners are aligned.
    pub fn sample(&self, points: &A) -> Result<(A, Option<A>)> {
        self.sample_with(points, &GridSampling::default())
    }

    /// As [`sample`](Self::sample), with options.
    pub fn sample_with(&self, points: &A, sampling: &GridSampling) -> Result<(A, Option<A>)> {
        let (points, sampling) =
            (&self.world_to_local_coords(points)?, sampling.with_align_corners(self.aligns_corners()));
        let lookup = Lookup { points, owners: None, sizes: self.size_table()?, sampling };
        let sample = |grids| lookup.sample(grids);
        Ok((sample(self.densities())?, self.features().map(sample).transpose()?))
    }
}
