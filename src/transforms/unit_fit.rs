//! Centring meshes and clouds, and scaling them to unit size.

use super::Transform3d;
use crate::array::{Data, Param};
use crate::structures::{Ragged, maxima};
use crate::{Meshes, Pointclouds, Result};

/// The shape that points are made to fit.
#[derive(Clone, Copy)]
enum Unit {
    Ball,
    Cube,
}

/// What centres each element of a batch, and then scales it.
struct Fit<A> {
    /// `[N, 3]`.
    offsets: A,
    /// `[N]`.
    scales: A,
}

impl<A: Data> Fit<A> {
    /// `boxes` are the `[N, 3, 2]` bounds of the packed `points`.
    fn new(unit: Unit, points: &A, layout: &Ragged, boxes: &A) -> Result<Self> {
        layout.ensure_finite("points", &points.as_array()?)?;
        let offsets = boxes.affine(-0.5, 0.0)?.sum_axis(2)?;
        let sides =
            boxes.narrow(2, 1, 1)?.sub(&boxes.narrow(2, 0, 1)?)?.reshape(&[layout.len(), 3])?.max_axis(1)?;
        // Points in one place have no size, and are only centred.
        let has_size = sides.greater(0.0)?;
        let sides = has_size.select(&sides, 1.0)?;

        let sizes = match unit {
            Unit::Cube => sides,
            Unit::Ball => {
                // Distances are squared in units of the longest side, so that they neither overflow nor vanish.
                let side_of_each = layout.spread(&sides.reshape(&[layout.len(), 1])?)?;
                let squares =
                    points.add(&layout.spread(&offsets)?)?.div(&side_of_each)?.square()?.sum_axis(1)?;
                has_size.select(&maxima(&squares, layout)?, 1.0)?.sqrt()?.mul(&sides)?
            }
        };
        Ok(Self { offsets, scales: sizes.powf(-1.0)? })
    }

    fn apply(&self, points: &A, layout: &Ragged) -> Result<A> {
        let centered = points.add(&layout.spread(&self.offsets)?)?;
        layout.scale(&centered, &Param::from(&self.scales), &points.location()?)
    }

    fn transform(&self) -> Result<Transform3d<A>> {
        let column = self.scales.reshape(&[self.scales.shape()[0], 1])?;
        let per_axis = A::concat(&[&column; 3], 1)?;
        Transform3d::identity(&column.location()?)?.translate(&self.offsets)?.scale(&per_axis)
    }
}

impl<A: Data> Meshes<A> {
    /// Moves the centre of each mesh's bounding box to the origin, and scales the mesh so that its farthest vertex is at
    /// distance 1. It also returns those transforms, whose [`inverse`](Transform3d::inverse) leads back.
    ///
    /// A mesh without extent is only moved. The results have gradients.
    ///
    /// ```
    /// use ferro3d::prelude::*;
    ///
    /// let large = ico_sphere(1, &Device::cpu())?.scale_verts(50.0)?.offset_verts([100.0, 0.0, 0.0])?;
    /// let (unit, to_unit) = large.fit_unit_ball()?;
    /// let back = to_unit.inverse()?.transform_points(&unit.verts_padded()?)?;
    /// assert!(l1_loss(&back, &large.verts_padded()?)?.item()? < 1e-3);
    /// # Ok::<(), ferro3d::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// Fails if a vertex is not finite.
    pub fn fit_unit_ball(&self) -> Result<(Self, Transform3d<A>)> {
        self.fit(Unit::Ball)
    }

    /// As [`fit_unit_ball`](Self::fit_unit_ball), so that the box's longest side runs from -0.5 to 0.5.
    pub fn fit_unit_cube(&self) -> Result<(Self, Transform3d<A>)> {
        self.fit(Unit::Cube)
    }

    fn fit(&self, unit: Unit) -> Result<(Self, Transform3d<A>)> {
        let (verts, layout) = (self.checked_verts()?, &self.topology().verts);
        let fit = Fit::new(unit, verts, layout, &self.bounding_boxes()?)?;
        Ok((self.with_similar_verts(&fit.apply(verts, layout)?)?, fit.transform()?))
    }
}

impl<A: Data> Pointclouds<A> {
    /// As [`Meshes::fit_unit_ball`].
    pub fn fit_unit_ball(&self) -> Result<(Self, Transform3d<A>)> {
        self.fit(Unit::Ball)
    }

    /// As [`Meshes::fit_unit_cube`].
    pub fn fit_unit_cube(&self) -> Result<(Self, Transform3d<A>)> {
        self.fit(Unit::Cube)
    }

    fn fit(&self, unit: Unit) -> Result<(Self, Transform3d<A>)> {
        let (points, layout) = (self.checked_points()?, self.layout());
        let fit = Fit::new(unit, points, layout, &self.bounding_boxes()?)?;
        Ok((self.with_points(&fit.apply(points, layout)?)?, fit.transform()?))
    }
}
