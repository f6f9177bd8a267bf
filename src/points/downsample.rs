//! Thinning clouds to one point in each cell of a grid.

use super::EditedClouds;
use crate::array::{Data, Mirrored, gather_rows};
use crate::device::{host, parallel};
use crate::error::ensure;
use crate::structures::Ragged;
use crate::{Pointclouds, Result};

impl<A: Data> Pointclouds<A> {
    /// Replaces the points in each voxel by their mean, and does the same for their features. Normals are averaged and
    /// then made unit vectors. All have gradients.
    ///
    /// A point is in the voxel `floor(point / voxel_size)`. The new points are sorted by their voxels' x, y and z, and
    /// the source of each is the first old point in its voxel.
    ///
    /// ```
    /// use ferro3d::prelude::*;
    ///
    /// let scan = Pointclouds::new(&Rng::new(0).uniform::<Array>(&[1000, 3], &Device::cpu())?)?;
    /// assert_eq!(scan.voxel_downsample(0.5)?.clouds.num_points_per_cloud(), [8]);
    /// # Ok::<(), ferro3d::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// Fails if `voxel_size` is not finite and above 0, or if a point is not finite or is over 2³¹ voxels from the origin.
    pub fn voxel_downsample(&self, voxel_size: f32) -> Result<EditedClouds<A>> {
        ensure!(
            voxel_size > 0.0 && voxel_size.is_finite(),
            "voxel_size",
            "must be finite and above 0, got {voxel_size}"
        );
        let mut keys = self.voxel_keys(voxel_size)?;
        let point_of = |key: &u128| *key as u32 as usize;

        let mut voxel_counts = Vec::new();
        let mut sizes = Vec::new();
        let mut sources = Vec::new();
        let mut point_map = host::zeros::<i32>(keys.len())?;
        for rows in self.layout().ranges() {
            let keys = &mut keys[rows];
            parallel::sort(keys);
            let first_voxel = sizes.len();
            for voxel in keys.chunk_by(|a, b| a >> 32 == b >> 32) {
                voxel.iter().for_each(|key| point_map[point_of(key)] = sizes.len() as i32);
                host::extend(&mut sizes, [voxel.len()])?;
                host::extend(&mut sources, [point_of(&voxel[0])])?;
            }
            voxel_counts.push(sizes.len() - first_voxel);
        }

        let device = self.device();
        let order = Mirrored::indices(keys.iter().map(point_of))?.on(device)?;
        let counts = Mirrored::new(host::all_of(sizes.iter().map(|&size| size as f32))?, &[sizes.len(), 1]);
        let counts = A::from_array(&counts.on(device)?)?;
        let voxels = Ragged::new("points", sizes)?;
        let means = |values: &A| voxels.sums(&gather_rows(values, &order)?)?.div(&counts);

        let mut clouds = self.map_data(Ragged::new("points", voxel_counts)?, means)?;
        if let Some(normals) = clouds.normals_packed() {
            clouds = clouds.with_normals(&normals.normalize()?)?;
        }
        EditedClouds::new(clouds, point_map, &Mirrored::indices(sources)?)
    }

    /// For each packed point, its voxel's three coordinates and then its own index, in one number that sorts by them.
    fn voxel_keys(&self, voxel_size: f32) -> Result<Vec<u128>> {
        const LIMIT: f64 = (1u64 << 31) as f64;
        let points = self.checked_points()?.as_array()?;
        self.layout().ensure_finite("points", &points)?;
        let values = points.values::<f32>()?;
        let farthest = values.iter().fold(0.0f32, |farthest, value| farthest.max(value.abs()));
        let size = f64::from(voxel_size);
        ensure!(
            f64::from(farthest) / size < LIMIT,
            "voxel_size",
            "{voxel_size} is too small for a coordinate of {farthest}"
        );

        let rows = values.as_chunks::<3>().0;
        host::generated(rows.len(), |point| {
            let [x, y, z] =
                rows[point].map(|value| u128::from(((f64::from(value) / size).floor() + LIMIT) as u32));
            x << 96 | y << 64 | z << 32 | point as u128
        })
    }
}
