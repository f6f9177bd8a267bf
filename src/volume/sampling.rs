//! Reading images and volumes at points.

use crate::array::{Array, Call, Data, checked_len, ensure_shape};
use crate::error::ensure;
use crate::formula::{Float, Formula, Int, Recorder, formula};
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

/// One element for each channel of each point: the cells of `[N, C, ...]` that it touches, and their weights.
pub(super) fn taps<const D: usize>(f: &mut Recorder) -> Vec<(Int, Float)> {
    let channels = f.uniform("channels");
    let (point, channel) = f.element().div_rem(channels);
    let element = f
        .flag("is_ragged")
        .select(f.table::<Int, 1>("owners").at(point), point / f.uniform::<Int>("per_element"));
    let element = f.flag("shares_grid").select(0.into(), element);
    let (position, sizes) =
        (f.table::<Float, D>("points").row(point), f.table::<Int, D>("sizes").row(element));
    let [zeros, reflect, repeat, nearest, align_corners] =
        ["zeros", "reflect", "repeat", "nearest", "align_corners"].map(|name| f.flag(name));
    let sampler = Sampler { zeros, reflect, repeat, nearest, align_corners, mipmapped: false.into() };
    (0..D).fold(vec![(element * channels + channel, Float::from(1.0))], |outer, axis| {
        let stored = f.uniform::<Int>(&format!("stored_{axis}"));
        let along = sampler.taps(position[D - 1 - axis] * 0.5 + 0.5, sizes[axis], sizes[axis]);
        outer
            .into_iter()
            .flat_map(|(at, weight)| along.map(|(cell, share)| (at * stored + cell, weight * share)))
            .collect()
    })
}

fn sampling<const D: usize>(f: &mut Recorder) {
    let (taps, grids) = (taps::<D>(f), f.table::<Float, 1>("grids"));
    f.output(
        "samples",
        [taps.into_iter().fold(Float::from(0.0), |sum, (at, weight)| sum + grids.at(at) * weight)],
    );
}

formula! { static SAMPLE_IMAGES = differentiable("sample_images", sampling::<2>); }
formula! { static SAMPLE_VOLUMES = differentiable("sample_volumes", sampling::<3>); }

/// Points in local coordinates, and the grids that they fall in.
pub(super) struct Lookup<'a, A> {
    /// `[N, ..., D]`, or `[P, D]` with `owners`.
    pub(super) points: &'a A,
    pub(super) owners: Option<Array>,
    /// `[N, D]` or `[1, D]`: the cells that each grid uses.
    pub(super) sizes: Array,
    pub(super) sampling: GridSampling,
}

impl<'a, A: Data> Lookup<'a, A> {
    /// The call for grids of this shape, and the shape of the points' values.
    pub(super) fn call(
        &self,
        formula: &'static Formula,
        grids: &[usize],
    ) -> Result<(Call<'a, A>, Vec<usize>)> {
        let (GridSampling { mode, padding, align_corners }, device, mut shape) =
            (self.sampling, self.sizes.device(), self.points.shape());
        shape.pop();
        let per_element = shape[1..].iter().product();
        shape.push(grids[1]);
        let mut call = formula
            .call(device, checked_len(&shape, device)?)
            .data("points", self.points)
            .constant("sizes", &self.sizes);
        for (axis, &len) in grids[2..].iter().enumerate() {
            call = call.int(&format!("stored_{axis}"), len);
        }
        if let Some(owners) = &self.owners {
            call = call.flag("is_ragged", true).constant("owners", owners);
        }
        let call = call
            .int("channels", grids[1])
            .int("per_element", per_element)
            .flag("shares_grid", grids[0] == 1)
            .flag("zeros", padding == PaddingMode::Zeros)
            .flag("reflect", padding == PaddingMode::Reflection)
            .flag("repeat", padding == PaddingMode::Repeat)
            .flag("nearest", mode == SamplingMode::Nearest)
            .flag("align_corners", align_corners);
        Ok((call, shape))
    }

    fn sample(&self, formula: &'static Formula, grids: &A) -> Result<A> {
        let (call, shape) = self.call(formula, &grids.shape())?;
        call.data("grids", grids).run(&shape)
    }
}

fn sample_images<A: Data>(
    images: &A,
    points: &A,
    owners: Option<Array>,
    batch: usize,
    sampling: GridSampling,
) -> Result<A> {
    let [count, _, height, width] = ensure_shape("feats", images, ["N", "C", "H", "W"])?;
    ensure!(height * width > 0, "feats", "has no pixels");
    ensure!(count == batch || count == 1, "feats", "has batch size {count}, but the points have {batch}");
    let sizes = Array::from_rows(&[[height as i32, width as i32]], &points.location()?)?;
    Lookup { points, owners, sizes, sampling }.sample(&SAMPLE_IMAGES, images)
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
    let ([.., height, width], shape) = (ensure_shape("feats", feats, ["N", "C", "H", "W"])?, xys.shape());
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
        let sample = |grids| lookup.sample(&SAMPLE_VOLUMES, grids);
        Ok((sample(self.densities())?, self.features().map(sample).transpose()?))
    }
}
