//! Batches of voxel grids, placed in world space.

use super::batch_size;
use crate::array::{
    Array, DType, Data, Mirrored, Param, axes, checked_len, differentiable, ensure_shape, gather_rows,
};
use crate::device::host;
use crate::error::ensure;
use crate::formula::{Bool, Float, Int, Outputs, Table, element_index};
use crate::math::Real;
use crate::{Device, Result};

/// Converts between world space and local coordinates. Packed points have `owners`, and others come `per_element`.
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
        let half = (sizes[2 - axis].to_float() - margin) * voxel_size[axis] * 0.5;
        let local = (position[axis] + translation[axis]).div_or_zero(half);
        to_local.select(local, position[axis] * half - translation[axis])
    });
    out.store("converted", converted);
}

/// Grids of densities `[N, Cd, D, H, W]`, and perhaps of features `[N, C, D, H, W]`.
///
/// `D`, `H` and `W` run along z, y and x. Local coordinates are -1 and 1 at the centres of the outer
/// voxels. As in PyTorch3D, the grid's centre is at *minus* the translation.
///
/// ```
/// use ferro3d::{Array, Device, Volumes};
///
/// let device = Device::cpu();
/// let volumes = Volumes::new(&Array::zeros(&[1, 1, 5, 5, 9], &device)?)?.with_voxel_size(0.5)?;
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
    /// Each `[N, 3]` or `[1, 3]`.
    voxel_size: A,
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
    /// Voxels of size 1 around the origin, with no features.
    pub fn new(densities: &A) -> Result<Self> {
        let ([batch, _, size @ ..], device) = (ensure_grids("densities", densities)?, densities.location()?);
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

    /// From grids `[C, D, H, W]` of any sizes. They are stored padded with zeros at the end of each axis.
    pub fn from_lists(densities: &[A], features: Option<&[A]>) -> Result<Self> {
        let (padded, sizes) = pad("densities", densities)?;
        let volumes = Self { grid_sizes: Mirrored::rows(sizes.clone()), ..Self::new(&padded)? };
        let Some((features, own)) = features.map(|list| pad("features", list)).transpose()? else {
            return Ok(volumes);
        };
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
    pub fn with_voxel_size(&self, voxel_size: impl Into<Param<A>>) -> Result<Self> {
        let mut size = voxel_size.into();
        ensure!(
            size.numbers().is_none_or(|sides| sides.iter().all(|side| *side > 0.0)),
            "voxel_size",
            "must be above 0"
        );
        if size.shape().is_empty() {
            size = Param::data(size.on(&self.device)?.mul(&Param::from([1.0; 3]).on(&self.device)?)?);
        }
        Ok(Self { voxel_size: self.rows_of("voxel_size", &size)?, ..self.clone() })
    }

    /// Puts each grid's centre at minus this `[x, y, z]` or `[N, 3]`.
    pub fn with_translation(&self, translation: impl Into<Param<A>>) -> Result<Self> {
        Ok(Self { translation: self.rows_of("translation", &translation.into())?, ..self.clone() })
    }

    /// Without it, local -1 and 1 are the outer faces of the outer voxels. The default is true.
    pub fn with_align_corners(&self, align_corners: bool) -> Self {
        Self { align_corners, ..self.clone() }
    }

    /// These volumes over the other kind of [`Data`], without history.
    pub fn convert<B: Data>(&self) -> Result<Volumes<B>> {
        self.map_data(&|data| B::from_array(&data.to_array()?))
    }

    /// The volumes at `indices`, in that order. An index may repeat.
    pub fn select(&self, indices: &[usize]) -> Result<Self> {
        ensure!(
            indices.iter().all(|&index| index < self.len()),
            "indices",
            "{indices:?} go outside a batch of {}",
            self.len()
        );
        let pick = |data: &A| {
            let last = data.shape()[0].saturating_sub(1);
            gather_rows(
                data,
                &Mirrored::indices(indices.iter().map(|&index| index.min(last)))?.on(&self.device)?,
            )
        };
        let sizes = indices.iter().map(|&index| self.grid_sizes.host()[index]).collect();
        Ok(Volumes { grid_sizes: Mirrored::rows::<3>(sizes), ..self.map_data(&pick)? })
    }

    /// `[N, Cd, D, H, W]`.
    pub fn densities(&self) -> &A {
        &self.densities
    }

    /// `[N, C, D, H, W]`.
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

    /// Whether the batch has none.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Where the grids are.
    pub fn device(&self) -> &Device {
        &self.device
    }

    /// From `[N, ..., 3]`, or `[P, 3]` for all volumes, to `[N, ..., 3]`. An axis of one voxel gives 0.
    pub fn world_to_local_coords(&self, points: &A) -> Result<A> {
        self.convert_points(points, None, true)
    }

    /// The inverse of [`world_to_local_coords`](Self::world_to_local_coords).
    pub fn local_to_world_coords(&self, points: &A) -> Result<A> {
        self.convert_points(points, None, false)
    }

    /// `[N, D, H, W, 3]`: the centre of each voxel in world space.
    pub fn coord_grid(&self) -> Result<A> {
        let (shape, margin) = (ensure_grids("densities", &self.densities)?, f32::from(self.align_corners));
        let shape = [shape[0], shape[2], shape[3], shape[4], 3];
        let mut centers = Vec::new();
        host::reserve(&mut centers, checked_len(&shape, &self.device)?)?;
        for size in self.grid_sizes() {
            for at in 0..shape[1] * shape[2] * shape[3] {
                let cell = [at % shape[3], at / shape[3] % shape[2], at / shape[3] / shape[2]];
                let lens = [2, 1, 0].map(|axis| size[axis] as f32);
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

    /// Every lookup starts here, so this also checks that no tensor of grids was resized.
    pub(crate) fn size_table(&self) -> Result<Array> {
        for grids in [&self.densities].into_iter().chain(&self.features) {
            let [batch, _, padded @ ..] = ensure_grids("volumes", grids)?;
            let fits = |size: &[usize; 3]| size.iter().zip(padded).all(|(&own, padded)| own <= padded);
            let is_unchanged = batch == self.len() && self.grid_sizes().iter().all(fits);
            ensure!(is_unchanged, "volumes", "a tensor must keep its shape while a container holds it");
        }
        self.grid_sizes.on(&self.device)
    }

    /// With `owners`, the points are packed.
    pub(crate) fn convert_points(&self, points: &A, owners: Option<&Array>, to_local: bool) -> Result<A> {
        let mut shape = points.shape();
        ensure!(
            shape.len() > 1 && shape.last() == Some(&3),
            "points",
            "expected shape [N, ..., 3], got {shape:?}"
        );
        let mut shares_points = false;
        if owners.is_none() {
            shape = if shape.len() == 2 { vec![1, shape[0], 3] } else { shape };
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

    fn fitting(&self, argument: &str, grids: &A) -> Result<A> {
        let (shape, own) = (ensure_grids(argument, grids)?, self.densities.shape());
        ensure!(
            shape[0] == own[0] && shape[2..] == own[2..],
            argument,
            "shape {shape:?} does not match the densities' {own:?}"
        );
        grids.ensure_on(argument, &self.device).map(|()| grids.share())
    }

    fn rows_of(&self, argument: &str, vectors: &Param<A>) -> Result<A> {
        let rows = vectors.batch_size(argument, &[3])?;
        ensure!(rows == 1 || rows == self.len(), argument, "has {rows} rows for {} volumes", self.len());
        let vectors = vectors.on(&self.device)?;
        vectors.ensure_on(argument, &self.device)?;
        vectors.reshape(&[rows, 3])
    }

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

fn ensure_grids(argument: &str, grids: &impl Data) -> Result<[usize; 5]> {
    let shape = ensure_shape(argument, grids, axes!["N", "C", "D", "H", "W"])?;
    ensure!(!shape[2..].contains(&0), argument, "shape {shape:?} has no voxels");
    ensure!(grids.element_type() != DType::I32, argument, "expected floats");
    Ok(shape)
}

/// A batch, and the size of each element.
fn pad<A: Data>(argument: &str, list: &[A]) -> Result<(A, Vec<[u32; 3]>)> {
    ensure!(!list.is_empty(), argument, "expected at least one grid");
    let shapes = list
        .iter()
        .map(|grid| ensure_shape(argument, grid, axes!["C", "D", "H", "W"]))
        .collect::<Result<Vec<_>>>()?;
    let grow = |(grid, shape): (&A, &[usize; 4])| {
        (2..5).try_fold(grid.reshape(&[&[1], &shape[..]].concat())?, |grid, axis| {
            let mut rest = grid.shape();
            rest[axis] = shapes.iter().map(|shape| shape[axis - 1]).max().unwrap_or(0) - rest[axis];
            A::concat(&[&grid, &A::from_array(&Array::zeros(&rest, &grid.location()?)?)?], axis)
        })
    };
    let grids = list.iter().zip(&shapes).map(grow).collect::<Result<Vec<_>>>()?;
    Ok((
        A::concat(&Vec::from_iter(&grids), 0)?,
        shapes.iter().map(|shape| [1, 2, 3].map(|axis| shape[axis] as u32)).collect(),
    ))
}
