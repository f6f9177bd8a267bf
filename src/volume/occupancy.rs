//! The solids that meshes enclose: as voxels, and as the overlap of two.

use glam::Vec3;

use crate::array::{Array, Data, checked_len, forward_only};
use crate::error::ensure;
use crate::formula::{Float, Int, Outputs, Table, element_index};
use crate::{MeshIndex, Meshes, Result, Rng, Volumes};

/// About this many points are tested at once, which bounds the memory.
const POINTS_PER_QUERY: usize = 1 << 21;

/// The options of [`voxelize_meshes`]. A number converts to them, as the resolution.
#[derive(Clone, Copy, Debug)]
pub struct VoxelizeOptions {
    resolution: usize,
    bounds: Option<[Vec3; 2]>,
    fill: VoxelFill,
}

/// Which voxels [`voxelize_meshes`] fills.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum VoxelFill {
    /// Those whose centres the mesh [contains](MeshIndex::contains).
    #[default]
    Solid,
    /// Those whose centres are within half a voxel's diagonal of a face, which includes all that a face touches.
    Surface,
}

impl From<usize> for VoxelizeOptions {
    fn from(resolution: usize) -> Self {
        Self { resolution, bounds: None, fill: VoxelFill::default() }
    }
}

impl VoxelizeOptions {
    /// Makes all grids fill this box. By default, each fills the smallest cube around its own mesh's bounding box.
    pub fn with_bounds(self, low: impl Into<[f32; 3]>, high: impl Into<[f32; 3]>) -> Self {
        Self { bounds: Some([low.into().into(), high.into().into()]), ..self }
    }

    /// Sets which voxels are filled.
    pub fn with_fill(self, fill: VoxelFill) -> Self {
        Self { fill, ..self }
    }
}

/// The centres of `slices` slices of each grid, from `first_slice` on. `middles` are the centres of the grids.
#[apply(forward_only!)]
fn voxel_centers(
    out: &mut Outputs,
    middles: Table<Float, 3>,
    voxel_sizes: Table<Float, 3>,
    #[uniform] resolution: Int,
    #[uniform] first_slice: Int,
    #[uniform] slices: Int,
) {
    let (row, x) = element_index().div_rem(resolution);
    let (slice, y) = row.div_rem(resolution);
    let (grid, z) = slice.div_rem(slices);
    let steps = [x, y, first_slice + z].map(|place| place.to_float() - (resolution.to_float() - 1.0) * 0.5);
    let [middle, size] = [middles, voxel_sizes].map(|table| table.row(grid));
    out.store("centers", [0, 1, 2].map(|axis| middle[axis] + steps[axis] * size[axis]));
}

/// Turns each mesh into a grid with `resolution` voxels along each axis, whose densities are 1 or 0. The volumes lie
/// where the meshes do, and have no gradients. A mesh without faces fills no voxel.
///
/// ```
/// use ferro3d::prelude::*;
///
/// let volumes = ferro3d::voxelize_meshes(&ico_sphere(4, &Device::cpu())?, 32)?;
/// assert_eq!(volumes.densities().shape(), [1, 1, 32, 32, 32]);
/// assert!((volumes.densities().mean()?.item()? - std::f32::consts::PI / 6.0).abs() < 0.01);
/// # Ok::<(), ferro3d::Error>(())
/// ```
///
/// # Errors
///
/// Fails if the resolution is 0 or too large for the device, if a vertex or a bound is not finite, or if the low corner
/// of the bounds is not below the high one.
pub fn voxelize_meshes<A: Data>(
    meshes: &Meshes<A>,
    options: impl Into<VoxelizeOptions>,
) -> Result<Volumes<A>> {
    let VoxelizeOptions { resolution, bounds, fill } = options.into();
    ensure!(resolution > 0, "resolution", "must be at least 1");
    let (device, batch) = (meshes.device(), meshes.len());
    let shape = [batch, 1, resolution, resolution, resolution];
    checked_len(&shape, device)?;

    let meshes = meshes.without_textures().convert::<Array>()?;
    let index = MeshIndex::new(&meshes)?;
    let [middles, sides] = match bounds {
        Some([low, high]) => {
            ensure!(
                (high - low).is_finite() && low.cmplt(high).all(),
                "bounds",
                "must be finite and have low below high"
            );
            [Array::from_points([low.midpoint(high)], device)?, Array::from_points([high - low], device)?]
        }
        None => {
            let [low, high] = corners_of(&meshes)?;
            let longest = high.sub(&low)?.max_axis(1)?.reshape(&[batch, 1])?;
            let longest = longest.greater(0.0)?.select(&longest, 1.0)?;
            [low.add(&high)?.affine(0.5, 0.0)?, Array::concat(&[&longest; 3], 1)?]
        }
    };
    let voxel_sizes = (&sides / resolution as f32)?;
    let squared_reach =
        voxel_sizes.square()?.sum_axis(1)?.affine(0.25, 0.0)?.reshape(&[sides.shape()[0], 1])?;

    let slice_len = resolution * resolution;
    let slices_per_query = (POINTS_PER_QUERY / (slice_len * batch.max(1))).max(1);
    let mut slabs = Vec::new();
    for first_slice in (0..resolution).step_by(slices_per_query) {
        let slices = slices_per_query.min(resolution - first_slice);
        let args = VoxelCentersArgs {
            middles: &middles,
            voxel_sizes: &voxel_sizes,
            resolution,
            first_slice,
            slices,
        };
        let centers = args.call(device, batch * slices * slice_len).run(&[batch, slices * slice_len, 3])?;
        slabs.push(match fill {
            VoxelFill::Solid => index.contains(&centers)?,
            VoxelFill::Surface => {
                let closest = index.closest_points(&centers)?;
                closest.dists.less_equal(&squared_reach)?.mul(&closest.idx.greater_equal(0.0)?)?
            }
        });
    }

    let densities = Array::concat(&Vec::from_iter(&slabs), 1)?.reshape(&shape)?;
    Volumes::new(&densities)?.with_voxel_size(&voxel_sizes)?.with_translation(&(-&middles)?)?.convert()
}

/// `[N]`: the volume that is inside both of two meshes, over that which is inside either. It has no gradient.
///
/// It is estimated from `samples` random points in the box around both, of which [`MeshIndex::contains`] is asked. Its
/// standard error is at most `0.5 / sqrt(n)`, where `n` of the samples are inside either. It is 0 if none is.
///
/// ```
/// use ferro3d::prelude::*;
///
/// let sphere = ico_sphere(3, &Device::cpu())?;
/// let iou = ferro3d::volumetric_iou(&sphere, &sphere.scale_verts(0.5)?, 20_000, &mut Rng::new(0))?;
/// assert!((iou.item()? - 0.125).abs() < 0.01);
/// # Ok::<(), ferro3d::Error>(())
/// ```
///
/// # Errors
///
/// Fails if the meshes differ in batch size or device, if a vertex is not finite, or if `samples` is 0.
pub fn volumetric_iou<A: Data>(a: &Meshes<A>, b: &Meshes<A>, samples: usize, rng: &mut Rng) -> Result<A> {
    let [in_both, in_either] = count_overlap(a, b, samples, rng)?;
    A::from_array(&in_both.div(&in_either.clamp(1.0, f32::MAX)?)?)
}

/// For [`volumetric_iou`], the `[N]` numbers of samples that are inside both meshes, and inside either.
pub(crate) fn count_overlap<A: Data>(
    a: &Meshes<A>,
    b: &Meshes<A>,
    samples: usize,
    rng: &mut Rng,
) -> Result<[Array; 2]> {
    let (device, batch) = (a.device(), a.len());
    ensure!(b.len() == batch, "b", "has batch size {}, but a has {batch}", b.len());
    b.checked_verts()?.ensure_on("b", device)?;
    ensure!(samples > 0, "samples", "must be at least 1");

    let (a, b) = (a.without_textures().convert::<Array>()?, b.without_textures().convert::<Array>()?);
    let indices = [MeshIndex::new(&a)?, MeshIndex::new(&b)?];
    let ([low_a, high_a], [low_b, high_b]) = (corners_of(&a)?, corners_of(&b)?);
    let low = low_a.less(&low_b)?.select(&low_a, &low_b)?.reshape(&[batch, 1, 3])?;
    let high = high_a.greater(&high_b)?.select(&high_a, &high_b)?.reshape(&[batch, 1, 3])?;

    let mut in_both = Array::zeros(&[batch], device)?;
    let mut in_either = in_both.clone();
    let samples_per_query = (POINTS_PER_QUERY / batch.max(1)).max(1);
    for first in (0..samples).step_by(samples_per_query) {
        let shares: Array = rng.uniform(&[batch, samples_per_query.min(samples - first), 3], device)?;
        let points = (&shares * (&high - &low) + &low)?;
        let containing_meshes = (indices[0].contains(&points) + indices[1].contains(&points)?)?;
        in_both = (&in_both + containing_meshes.equal(2.0)?.sum_axis(1))?;
        in_either = (&in_either + containing_meshes.greater(0.0)?.sum_axis(1))?;
    }
    Ok([in_both, in_either])
}

/// The low and the high corner of each mesh's bounding box, each `[N, 3]`.
fn corners_of(meshes: &Meshes) -> Result<[Array; 2]> {
    let boxes = meshes.bounding_boxes()?;
    let corner = |side: usize| boxes.narrow(2, side, 1)?.reshape(&[meshes.len(), 3]);
    Ok([corner(0)?, corner(1)?])
}
