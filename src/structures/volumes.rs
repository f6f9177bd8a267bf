//! Batches of voxel grids, placed in world space.

use super::{append_zeros, batch_size};
use crate::array::{
    Array, DType, Data, Mirrored, Param, axes, checked_len, differentiable, ensure_shape, gather_rows,
};
use crate::device::host;
use crate::error::ensure;
use crate::formula::{Bool, Float, Int, Outputs, Table, element_index};
use crate::math::Real;
use crate::{Device, Result};

/// Converts points between world space and a volume's local coordinates.
///
/// With `is_ragged`, `owners` gives each point's batch element. Otherwise every batch element has `per_element`
/// points, which with `shares_points` are the same ones. `margin` is 1 if corners are aligned, and otherwise 0.
#[apply(differentiable!)]
fn volume_coordinates(
    out: &mut Outputs,
    #[optional] owners: Table<Int, 1>,
    points: Table<Float, 3>,
    grid_sizes: Table<Int, 3>,
    voxel_size: Table<Float, 3>,
    translation: Table<Float, 3>,
    #[uniform] per_element: Int,
    #[uniform] margin: Float,
    #[uniform] shares_points: Bool,
    #[uniform] is_ragged: Bool,
    #[uniform] to_local: Bool,
) {
    let (element, point) = element_index().div_rem(per_element);
    let element = is_ragged.select(owners.at(element_index()), element);
    let position = points.row(shares_points.select(point, element_index()));
    let sizes = grid_sizes.row(element);
    let [voxel_size, translation] = [voxel_size, translation].map(|table| table.row(element));

    let converted = [0, 1, 2].map(|axis| {
        // The distance in world space from local 0 to local 1. Sizes are in the order z, y, x.
        let half = (sizes[2 - axis].to_float() - margin) * voxel_size[axis] * 0.5;
        let local = (position[axis] + translation[axis]).div_or_zero(half);
        to_local.select(local, position[axis] * half - translation[axis])
    });
    out.store("converted", converted);
}

/// A batch of voxel grids: densities `[N, Cd, D, H, W]`, and optionally features `[N, C, D, H, W]`.
///
/// `D`, `H` and `W` run along z, y and x. Local coordinates are -1 and 1 at the centres of the outer voxels. As in
/// PyTorch3D, the grid's centre is at *minus* the translation.
///
/// ```
/// use ferro3d::prelude::*;
///
/// let device = Device::cpu();
/// let volumes = ferro3d::Volumes::new(&Array::zeros(&[1, 1, 5, 5, 9], &device)?)?.with_voxel_size(0.5)?;
/// let corner = volumes.local_to_world_coords(&Array::from_rows(&[[1.0; 3]], &device)?)?;
/// assert_eq!(corner.to_vec::<f32>()?, [2.0, 1.0, 1.0]);
/// # Ok::<(), ferro3d::Error>(())
/// ```
#[derive(Debug)]
pub struct Volumes<A: Data = Array> {
    densities: A,
    features: Option<A>,
    /// `[N, 3]`: the depth, height and width that each element uses.
    grid_sizes: Mirrored,
    /// `[N, 3]` or `[1, 3]`.
    voxel_size: A,
    /// `[N, 3]` or `[1, 3]`.
    translation: A,
    align_corners: bool,
    device: Device,
}

impl Volumes {
    /// These volumes on `device`. Gradients flow back.
    pub fn to_device(&self, device: &Device) -> Result<Self> {
        self.map_data(&|array| array.to_device(device))
    }
}

impl<A: Data> Volumes<A> {
    /// Makes volumes of `densities [N, Cd, D, H, W]`, with voxels of size 1 around the origin and no features.
    ///
    /// # Errors
    ///
    /// Fails if `densities` are integers, do not have five axes, or have no voxels.
    pub fn new(densities: &A) -> Result<Self> {
        let [batch, _, size @ ..] = ensure_grids("densities", densities)?;
        let device = densities.location()?;
        let filled = |value| A::from_array(&Array::from_rows(&[[value; 3]], &device)?);
        Ok(Self {
            densities: densities.share(),
            features: None,
            grid_sizes: Mirrored::rows(vec![size.map(|len| len as u32); batch]),
            voxel_size: filled(1.0)?,
            translation: filled(0.0)?,
            align_corners: true,
            device,
        })
    }

    /// Makes volumes from grids `[C, D, H, W]` of any sizes. They are stored padded with zeros at the end of each
    /// axis.
    ///
    /// # Errors
    ///
    /// Fails if a list is empty, if its grids differ in number of channels or in device, or if the features and the
    /// densities differ in size.
    pub fn from_lists(densities: &[A], features: Option<&[A]>) -> Result<Self> {
        let (padded, sizes) = pad("densities", densities)?;
        let volumes = Self { grid_sizes: Mirrored::rows(sizes.clone()), ..Self::new(&padded)? };
        let Some(features) = features else { return Ok(volumes) };

        let (features, own) = pad("features", features)?;
        ensure!(own == sizes, "features", "have the sizes {own:?}, and the densities {sizes:?}");
        volumes.with_features(&features)
    }

    /// The same grids with other densities.
    pub fn with_densities(&self, densities: &A) -> Result<Self> {
        Ok(Self { densities: self.fitting("densities", densities)?, ..self.clone() })
    }

    /// The same grids with these features.
    pub fn with_features(&self, features: &A) -> Result<Self> {
        Ok(Self { features: Some(self.fitting("features", features)?), ..self.clone() })
    }

    /// Sets a voxel's sides: one number, `[x, y, z]`, or `[N, 3]`.
    ///
    /// # Errors
    ///
    /// Fails if the shape is none of those, or if a side that is given as a plain number is not above 0.
    pub fn with_voxel_size(&self, voxel_size: impl Into<Param<A>>) -> Result<Self> {
        let mut size = voxel_size.into();
        ensure!(
            size.numbers().is_none_or(|sides| sides.iter().all(|side| *side > 0.0)),
            "voxel_size",
            "must be above 0"
        );
        // A single number serves all three axes.
        if size.shape().is_empty() {
            size = Param::data(size.on(&self.device)?.mul(&Param::from([1.0; 3]).on(&self.device)?)?);
        }
        Ok(Self { voxel_size: self.rows_of("voxel_size", &size)?, ..self.clone() })
    }

    /// Puts each grid's centre at minus this `[x, y, z]` or `[N, 3]`.
    pub fn with_translation(&self, translation: impl Into<Param<A>>) -> Result<Self> {
        Ok(Self { translation: self.rows_of("translation", &translation.into())?, ..self.clone() })
    }

    /// Sets whether local -1 and 1 are the centres of the outer voxels, or their outer faces. The default is true,
    /// which means the centres.
    pub fn with_align_corners(&self, align_corners: bool) -> Self {
        Self { align_corners, ..self.clone() }
    }

    /// A copy of these volumes that holds the other kind of [`Data`]. Gradients do not flow back through it.
    pub fn convert<B: Data>(&self) -> Result<Volumes<B>> {
        self.map_data(&|data| B::from_array(&data.to_array()?))
    }

    /// The volumes at `indices`, in that order. An index may repeat.
    ///
    /// # Errors
    ///
    /// Fails if an index is outside the batch.
    pub fn select(&self, indices: &[usize]) -> Result<Self> {
        ensure!(
            indices.iter().all(|&index| index < self.len()),
            "indices",
            "{indices:?} go outside a batch of {}",
            self.len()
        );

        // The indices are clamped, since a voxel size or a translation may have one row for the whole batch.
        let pick = |data: &A| {
            let last = data.shape()[0].saturating_sub(1);
            let rows = Mirrored::indices(indices.iter().map(|&index| index.min(last)))?;
            gather_rows(data, &rows.on(&self.device)?)
        };
        let sizes = indices.iter().map(|&index| self.grid_sizes.host()[index]).collect();
        Ok(Volumes { grid_sizes: Mirrored::rows::<3>(sizes), ..self.map_data(&pick)? })
    }

    /// The densities, `[N, Cd, D, H, W]`.
    pub fn densities(&self) -> &A {
        &self.densities
    }

    /// The features, `[N, C, D, H, W]`, if there are any.
    pub fn features(&self) -> Option<&A> {
        self.features.as_ref()
    }

    /// The depth, height and width of each element, without its padding.
    pub fn grid_sizes(&self) -> Vec<[usize; 3]> {
        self.grid_sizes.host::<[u32; 3]>().iter().map(|size| size.map(|len| len as usize)).collect()
    }

    /// The number of volumes.
    pub fn len(&self) -> usize {
        self.grid_sizes.shape()[0]
    }

    /// Whether the batch has no volumes.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The device that holds the grids.
    pub fn device(&self) -> &Device {
        &self.device
    }

    /// Converts points from world space to local coordinates. Along an axis of one voxel, with aligned corners, the
    /// result is 0.
    ///
    /// The points are `[N, ..., 3]`, or `[P, 3]` for all volumes alike. The result is `[N, ..., 3]`.
    ///
    /// # Errors
    ///
    /// Fails if the points have another shape, or are on another device.
    pub fn world_to_local_coords(&self, points: &A) -> Result<A> {
        self.convert_points(points, None, true)
    }

    /// The inverse of [`world_to_local_coords`](Self::world_to_local_coords).
    pub fn local_to_world_coords(&self, points: &A) -> Result<A> {
        self.convert_points(points, None, false)
    }

    /// `[N, D, H, W, 3]`: the centre of each voxel in world space.
    pub fn coord_grid(&self) -> Result<A> {
        let [batch, _, depth, height, width] = ensure_grids("densities", &self.densities)?;
        let shape = [batch, depth, height, width, 3];
        let margin = f32::from(self.align_corners);

        // List the centres in local coordinates. Those of an element's padding lie beyond 1.
        let mut centers = Vec::new();
        host::reserve(&mut centers, checked_len(&shape, &self.device)?)?;
        for size in self.grid_sizes() {
            let lens = [2, 1, 0].map(|axis| size[axis] as f32);
            for at in 0..depth * height * width {
                let cell = [at % width, at / width % height, at / width / height];
                centers.extend([0, 1, 2].map(|axis| {
                    (2.0 * cell[axis] as f32 + 1.0 - lens[axis]) / (lens[axis] - margin).max(1.0)
                }));
            }
        }
        self.local_to_world_coords(&A::from_array(&Array::from_slice(&centers, &shape, &self.device)?)?)
    }

    pub(crate) fn aligns_corners(&self) -> bool {
        self.align_corners
    }

    /// Returns the grid sizes `[N, 3]` on the device. Every lookup in the grids calls this first, so it also checks
    /// that no tch tensor of grids has been resized.
    pub(crate) fn size_table(&self) -> Result<Array> {
        for grids in [&self.densities].into_iter().chain(&self.features) {
            let [batch, _, padded @ ..] = ensure_grids("volumes", grids)?;
            let fits = |size: &[usize; 3]| size.iter().zip(padded).all(|(&own, padded)| own <= padded);
            let is_unchanged = batch == self.len() && self.grid_sizes().iter().all(fits);
            ensure!(is_unchanged, "volumes", "a tensor must keep its shape while a container holds it");
        }
        self.grid_sizes.on(&self.device)
    }

    /// Converts points to local coordinates or, without `to_local`, to world space. With `owners`, which gives each
    /// point's batch element, the points are packed.
    pub(crate) fn convert_points(&self, points: &A, owners: Option<&Array>, to_local: bool) -> Result<A> {
        let mut shape = points.shape();
        ensure!(
            shape.len() > 1 && shape.last() == Some(&3),
            "points",
            "expected shape [N, ..., 3], got {shape:?}"
        );

        let mut shares_points = false;
        if owners.is_none() {
            if shape.len() == 2 {
                shape.insert(0, 1);
            }
            shares_points = shape[0] == 1;
            shape[0] = batch_size([("volumes", self.len()), ("points", shape[0])])?;
        }

        let count = checked_len(&shape, &self.device)? / 3;
        let args = VolumeCoordinatesArgs {
            owners,
            points,
            grid_sizes: &self.size_table()?,
            voxel_size: &self.voxel_size,
            translation: &self.translation,
            per_element: shape[1..shape.len() - 1].iter().product(),
            margin: self.align_corners.into(),
            shares_points,
            is_ragged: owners.is_some(),
            to_local,
        };
        args.call(&self.device, count).run(&shape)
    }

    /// Returns `grids` after checking that they match the densities in all but the number of channels.
    fn fitting(&self, argument: &str, grids: &A) -> Result<A> {
        let shape = ensure_grids(argument, grids)?;
        let own = self.densities.shape();
        ensure!(
            shape[0] == own[0] && shape[2..] == own[2..],
            argument,
            "shape {shape:?} does not match the densities' {own:?}"
        );
        grids.ensure_on(argument, &self.device)?;
        Ok(grids.share())
    }

    /// Returns `vectors` as `[N, 3]` or `[1, 3]` on this device.
    fn rows_of(&self, argument: &str, vectors: &Param<A>) -> Result<A> {
        let rows = vectors.batch_size(argument, &[3])?;
        ensure!(rows == 1 || rows == self.len(), argument, "has {rows} rows for {} volumes", self.len());
        let vectors = vectors.on(&self.device)?;
        vectors.ensure_on(argument, &self.device)?;
        vectors.reshape(&[rows, 3])
    }

    /// Makes volumes with the same grid sizes, by applying `map` to each array.
    fn map_data<B: Data>(&self, map: &dyn Fn(&A) -> Result<B>) -> Result<Volumes<B>> {
        let densities = map(&self.densities)?;
        Ok(Volumes {
            features: self.features.as_ref().map(map).transpose()?,
            grid_sizes: self.grid_sizes.clone(),
            voxel_size: map(&self.voxel_size)?,
            translation: map(&self.translation)?,
            align_corners: self.align_corners,
            device: densities.location()?,
            densities,
        })
    }
}

impl<A: Data> Clone for Volumes<A> {
    fn clone(&self) -> Self {
        Self {
            densities: self.densities.share(),
            features: self.features.as_ref().map(A::share),
            grid_sizes: self.grid_sizes.clone(),
            voxel_size: self.voxel_size.share(),
            translation: self.translation.share(),
            align_corners: self.align_corners,
            device: self.device.clone(),
        }
    }
}

/// Checks that `grids` are floats `[N, C, D, H, W]` with at least one voxel, and returns their shape.
fn ensure_grids(argument: &str, grids: &impl Data) -> Result<[usize; 5]> {
    let shape = ensure_shape(argument, grids, axes!["N", "C", "D", "H", "W"])?;
    ensure!(!shape[2..].contains(&0), argument, "shape {shape:?} has no voxels");
    ensure!(grids.element_type() != DType::I32, argument, "expected floats");
    Ok(shape)
}

/// Pads grids `[C, D, H, W]` with zeros to the size of the largest, and stacks them. It also returns each grid's own
/// depth, height and width.
fn pad<A: Data>(argument: &str, list: &[A]) -> Result<(A, Vec<[u32; 3]>)> {
    ensure!(!list.is_empty(), argument, "expected at least one grid");
    let mut shapes = Vec::with_capacity(list.len());
    for grid in list {
        shapes.push(ensure_shape(argument, grid, axes!["C", "D", "H", "W"])?);
    }
    let sizes = Vec::from_iter(shapes.iter().map(|&[_, depth, height, width]| [depth, height, width]));
    let largest = [0, 1, 2].map(|axis| sizes.iter().map(|size| size[axis]).max().unwrap_or(0));

    let mut grids = Vec::with_capacity(list.len());
    for (grid, &[channels, depth, height, width]) in list.iter().zip(&shapes) {
        let mut grid = grid.reshape(&[1, channels, depth, height, width])?;
        for (axis, len) in (2..).zip(largest) {
            grid = append_zeros(&grid, axis, len - grid.shape()[axis])?;
        }
        grids.push(grid);
    }

    let batch = A::concat(&Vec::from_iter(&grids), 0)?;
    Ok((batch, sizes.iter().map(|size| size.map(|len| len as u32)).collect()))
}
