//! Clouds that are made from some of the points of others.

use crate::array::{Array, Data, Mirrored, axes, ensure_shape};
use crate::device::host;
use crate::structures::chain_maps;
use crate::{Pointclouds, Result};

/// Clouds after thinning or filtering, and how they relate to those before it. All indices are packed.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct EditedClouds<A: Data = Array> {
    /// The new clouds, with their normals and features. They have gradients to the old ones.
    pub clouds: Pointclouds<A>,
    /// `[old ΣP]` integers: for each old point, the new one that it became or went into, or -1 if it was dropped.
    pub point_map: A,
    /// `[new ΣP]` integers: for each new point, the first old one that went into it.
    /// [Gather](Data::gather) labels by these.
    pub point_sources: A,
}

impl<A: Data> EditedClouds<A> {
    pub(super) fn new(clouds: Pointclouds<A>, point_map: Vec<i32>, point_sources: &Mirrored) -> Result<Self> {
        let shape = [point_map.len()];
        let export = |indices: &Mirrored| A::from_array(&indices.on(clouds.device())?);
        Ok(Self {
            point_map: export(&Mirrored::new(point_map, &shape))?,
            point_sources: export(point_sources)?,
            clouds,
        })
    }

    /// Applies another filter to the new clouds, and joins the maps of the two.
    ///
    /// # Errors
    ///
    /// Fails if `next` does.
    pub fn then(&self, next: impl FnOnce(&Pointclouds<A>) -> Result<Self>) -> Result<Self> {
        let next = next(&self.clouds)?;
        Ok(Self {
            point_map: chain_maps(&self.point_map, &next.point_map)?,
            point_sources: chain_maps(&next.point_sources, &self.point_sources)?,
            clouds: next.clouds,
        })
    }
}

impl<A: Data> Pointclouds<A> {
    /// Keeps the packed points at which `mask [ΣP]` is not 0, in their order. With [`inside_box`](Self::inside_box) it
    /// crops the clouds.
    ///
    /// ```
    /// use ferro3d::{Array, Device, Pointclouds};
    ///
    /// let device = Device::cpu();
    /// let cloud = Pointclouds::new(&Array::from_rows(&[[0.5; 3], [4.0; 3], [1.0; 3]], &device)?)?;
    /// let unit_cube = Array::from_rows(&[[0.0; 3], [1.0; 3]], &device)?;
    /// let cropped = cloud.keep_points(&cloud.inside_box(&unit_cube)?)?;
    /// assert_eq!(cropped.point_sources.to_vec::<i32>()?, [0, 2]);
    /// # Ok::<(), ferro3d::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// Fails if `mask` has another shape.
    pub fn keep_points(&self, mask: &A) -> Result<EditedClouds<A>> {
        ensure_shape("mask", mask, axes![self.layout().total()])?;
        self.keep_only(mask.as_mask()?.nonzero_places()?)
    }

    /// Keeps these packed points, which are in ascending order.
    pub(super) fn keep_only(&self, kept: Vec<usize>) -> Result<EditedClouds<A>> {
        let mut point_map = host::generated(self.layout().total(), |_| -1)?;
        for (new, &old) in (0..).zip(&kept) {
            point_map[old] = new;
        }
        let sources = Mirrored::indices(kept)?;
        let layout = self.layout().of_subset(&sources)?;
        EditedClouds::new(self.with_rows(layout, &sources)?, point_map, &sources)
    }
}
