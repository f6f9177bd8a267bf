//! Turning the normals of clouds to one side of their surface.

use glam::{DVec3, Vec3};

use crate::array::{Array, Data, Param};
use crate::device::{host, parallel};
use crate::error::ensure;
use crate::primitives::DisjointSets;
use crate::spatial::Rule;
use crate::{Error, Pointclouds, Result};

/// These methods only negate normals, which keep their gradients.
///
/// # Errors
///
/// They fail if the clouds have no normals.
impl<A: Data> Pointclouds<A> {
    /// Makes the normals agree along the surface, and point outward.
    ///
    /// Each point is linked to its `neighbors` nearest, of which about 10 serve. The orientation spreads along the
    /// spanning tree of the most reliable links (Hoppe et al., 1992). Each connected part is then turned so that its
    /// normals, on the whole, point away from its centre. It can fail where a sheet is thinner than the spacing of its
    /// points.
    ///
    /// ```
    /// use ferro3d::prelude::*;
    ///
    /// let points = ico_sphere(3, &Device::cpu())?.verts_packed().clone();
    /// let cloud = Pointclouds::new(&points)?.with_estimated_normals(12)?.orient_normals(10)?;
    /// let outward = (cloud.normals_packed().expect("estimated") * &points)?.sum_axis(1)?;
    /// assert!(outward.min_axis(0)?.item()? > 0.99);
    /// # Ok::<(), ferro3d::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// Also fails if `neighbors` is 0, or if a point or a normal is not finite.
    pub fn orient_normals(&self, neighbors: usize) -> Result<Self> {
        ensure!(neighbors > 0, "neighbors", "must be at least 1");
        let normals = self.required_normals()?;
        self.layout().ensure_finite("normals", &normals.as_array()?)?;
        let links = self.own_neighbors(neighbors.saturating_add(1), Rule::default())?.indices;

        let points = self.checked_points()?.as_array()?.to_rows()?;
        let directions = normals.as_array()?.normalize()?.to_rows()?;
        let mut parts = spanning_forest(&points, &directions, &links)?;
        let signs = outward_signs(&points, &directions, &mut parts)?;
        let signs = A::from_array(&Array::from_slice(&signs, &[signs.len(), 1], self.device())?)?;
        self.with_normals(&normals.mul(&signs)?)
    }

    /// Turns each normal toward the place from which its cloud was scanned: one point, or `[N, 3]` with one for each
    /// cloud.
    ///
    /// # Errors
    ///
    /// Also fails if `viewpoint` has another shape.
    pub fn orient_normals_toward(&self, viewpoint: impl Into<Param<A>>) -> Result<Self> {
        let normals = self.required_normals()?;
        let viewpoint = viewpoint.into();
        let count = viewpoint.batch_size("viewpoint", &[3])?;
        ensure!(count == 1 || count == self.len(), "viewpoint", "has {count} rows for {} clouds", self.len());
        let mut viewpoints = viewpoint.on(self.device())?.reshape(&[count, 3])?;
        if count != 1 {
            viewpoints = self.layout().spread(&viewpoints)?;
        }

        let facing = viewpoints.sub(self.checked_points()?)?.mul(normals)?.sum_axis(1)?;
        let signs = facing.less(0.0)?.affine(-2.0, 1.0)?;
        self.with_normals(&normals.mul(&signs.reshape(&[self.layout().total(), 1])?)?)
    }

    fn required_normals(&self) -> Result<&A> {
        self.checked_points()?;
        self.normals_packed()
            .ok_or_else(|| Error::invalid("clouds", "have no normals; call `with_estimated_normals` first"))
    }
}

/// Joins the points by Kruskal's algorithm, along `links [ΣP, K]`. Members of a set are opposite if their normals are.
fn spanning_forest(points: &[[f32; 3]], normals: &[[f32; 3]], links: &Array) -> Result<DisjointSets> {
    let width = links.shape()[1];
    let links = links.values::<i32>()?;
    // An absent neighbour becomes the point itself, which joins nothing.
    let ends = |link: usize| [link / width, usize::try_from(links[link]).unwrap_or(link / width)];

    // On a smooth surface, each normal is the other's mirror image in the plane halfway between their points (Xie et
    // al., 2003). Unlike a plain dot product, this also holds around a sharp rim and across a thin sheet.
    let agreement = |link: usize| {
        let [a, b] = ends(link);
        let along = (Vec3::from(points[b]) - Vec3::from(points[a])).normalize_or_zero();
        Vec3::from(normals[a]).reflect(along).dot(normals[b].into())
    };
    // Links across the surface are the least reliable, since noise alone can make them.
    let doubt = |link: usize| {
        let [a, b] = ends(link);
        let along = (Vec3::from(points[b]) - Vec3::from(points[a])).normalize_or_zero();
        let across = along.dot(normals[a].into()).abs() + along.dot(normals[b].into()).abs();
        (1.0 - agreement(link).abs()).max(0.0) + across
    };

    // The bits of floats that are not negative sort as the floats do.
    let mut order =
        host::generated(links.len(), |link| u64::from(doubt(link).to_bits()) << 32 | link as u64)?;
    parallel::sort(&mut order);
    let mut parts = DisjointSets::new(points.len())?;
    for link in order.into_iter().map(|key| key as u32 as usize) {
        let [a, b] = ends(link).map(|end| end as u32);
        if parts.find(a).root != parts.find(b).root {
            parts.join(a, b, agreement(link) < 0.0);
        }
    }
    Ok(parts)
}

/// For each normal, the factor of 1 or -1 with which it agrees with its part, and its part points outward.
fn outward_signs(points: &[[f32; 3]], normals: &[[f32; 3]], parts: &mut DisjointSets) -> Result<Vec<f32>> {
    let members = host::collected(points.len(), (0..).map(|point| parts.find(point)))?;
    let sign_of = |is_opposite: bool| if is_opposite { -1.0 } else { 1.0 };
    let position = |point: usize| Vec3::from(points[point]).as_dvec3();

    // Both sums are stored at each part's root. A centre is a sum of positions, followed by their number.
    let mut centers = host::zeros::<[f64; 4]>(points.len())?;
    for (point, member) in members.iter().enumerate() {
        let center = &mut centers[member.root as usize];
        *center = (position(point).extend(1.0) + glam::DVec4::from(*center)).into();
    }
    let mut fluxes = host::zeros::<f64>(points.len())?;
    for (point, member) in members.iter().enumerate() {
        let [x, y, z, count] = centers[member.root as usize];
        let outward = position(point) - DVec3::new(x, y, z) / count;
        fluxes[member.root as usize] +=
            f64::from(sign_of(member.is_opposite)) * outward.dot(Vec3::from(normals[point]).as_dvec3());
    }
    host::all_of(
        members.iter().map(|member| sign_of(member.is_opposite != (fluxes[member.root as usize] < 0.0))),
    )
}
