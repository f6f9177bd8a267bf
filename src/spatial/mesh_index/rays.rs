//! Casting rays at an index: the options, the search's arguments, and the values at the faces that it finds.

use super::queries::{Queries, RaySearch};
use super::ray_triangle::crossing;
use super::{MeshIndex, cpu, gpu};
use crate::Result;
use crate::array::{Array, DType, Data, broadcast_shape, broadcast_to, differentiable};
use crate::device::{Buffer, cached};
use crate::error::ensure;
use crate::formula::{Float, Int, Outputs, Table};
use crate::math::{Real, Vector3};

/// The options of [`MeshIndex::cast_rays_with`] and [`MeshIndex::occluded_with`].
#[derive(Clone, Copy, Debug)]
pub struct RayOptions {
    near: f32,
    far: f32,
}

impl Default for RayOptions {
    fn default() -> Self {
        Self { near: 0.0, far: f32::INFINITY }
    }
}

impl RayOptions {
    /// Counts only hits at distances from `near` to `far`, both included. The default is from 0 to infinity. A ray that
    /// starts on the surface needs a `near` above 0, or it may hit its own face.
    pub fn with_range(self, near: f32, far: f32) -> Self {
        Self { near, far }
    }
}

/// The first face that each ray hits. Each field has the leading axes of the rays.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct RayHits<A: Data = Array> {
    /// The `t` at which `origin + t * direction` is on the face, or -1 for a miss. It is a length if the direction is a
    /// unit vector.
    pub distances: A,
    /// The packed index of the face, or -1 for a miss.
    pub idx: A,
    /// `[..., 3]`: the point that is hit, or zeros.
    pub points: A,
    /// `[..., 3]`: that point's weight for each corner of its face, or zeros.
    pub bary_coords: A,
}

/// The values at the faces that the search found. It repeats the search's arithmetic, so that the two agree.
#[apply(differentiable!)]
fn ray_hits(
    out: &mut Outputs,
    #[guard] indices: Int,
    origins: [Float; 3],
    directions: [Float; 3],
    verts: Table<Float, 3>,
    faces: Table<Int, 3>,
) {
    let [x, y, z] = directions.map(Real::abs);
    let runs_along_x = y.at_most(x) & z.at_most(x);
    let runs_along_y = z.at_most(y);
    let fastest_last = |Vector3 { x, y, z }: Vector3<Float>| {
        let unless_x = Vector3::select(runs_along_y, Vector3::new(z, x, y), Vector3::new(x, y, z));
        Vector3::select(runs_along_x, Vector3::new(y, z, x), unless_x)
    };

    let direction = fastest_last(directions.into());
    let slope = [direction.x, direction.y].map(|across| across.div_or_zero(direction.z));
    let corners = faces.row(indices).map(|corner| Vector3::from(verts.row(corner)));
    let hit = crossing(corners.map(|corner| fastest_last(corner - origins.into())), slope.into());

    out.store_or("distances", [hit.z.div_or_zero(direction.z)], -1.0);
    out.store("points", Vector3::blend(corners, hit.weights).to_array());
    out.store("bary_coords", hit.weights);
}

/// The origins and the directions of rays broadcast against each other, so one origin of shape `[3]` serves them all.
/// Directions may have any length, and a ray whose direction is zero hits nothing. Both sides of a face are hit.
///
/// No ray slips between faces that share an edge or a corner, even if they share only the positions.
///
/// # Errors
///
/// These methods fail if the rays are not of the shape that [`MeshIndex`] describes, are not finite or are on another
/// device, or unless the range has `0 <= near <= far`.
impl<A: Data> MeshIndex<A> {
    /// Finds the first face that each ray hits. The distances, points and weights have gradients to the rays and to the
    /// vertices.
    ///
    /// ```
    /// use ferro3d::prelude::*;
    ///
    /// let device = Device::cpu();
    /// let index = MeshIndex::new(&ico_sphere(3, &device)?)?;
    /// let eye = Array::from_slice(&[0.0, 0.0, 3.0], &[3], &device)?;
    /// let directions = Array::from_rows(&[[0.0, 0.0, -1.0], [0.0, 1.0, 0.0]], &device)?;
    /// assert_eq!(format!("{:.1}", index.cast_rays(&eye, &directions)?.distances), "[ 2.0, -1.0]");
    /// # Ok::<(), ferro3d::Error>(())
    /// ```
    pub fn cast_rays(&self, origins: &A, directions: &A) -> Result<RayHits<A>> {
        self.cast_rays_with(origins, directions, &RayOptions::default())
    }

    /// As [`cast_rays`](Self::cast_rays), within a range of distances.
    pub fn cast_rays_with(&self, origins: &A, directions: &A, options: &RayOptions) -> Result<RayHits<A>> {
        let [origins, directions] = self.checked_rays(origins, directions)?;
        let indices = self.hit_faces(&origins, &directions, options, false)?;

        let args = RayHitsArgs {
            indices: &indices,
            origins: &origins.packed,
            directions: &directions.packed,
            verts: self.meshes.checked_verts()?,
            faces: self.corners(),
        };
        let vectors = [&origins.leading[..], &[3]].concat();
        let [distances, points, bary_coords] =
            args.call(self.device(), origins.len()).run_all([&origins.leading, &vectors, &vectors])?;
        Ok(RayHits { distances, idx: origins.export(&indices)?, points, bary_coords })
    }

    /// A [mask](Data#masks) that is 1 for each ray that hits any face. It is quicker than finding the first.
    pub fn occluded(&self, origins: &A, directions: &A) -> Result<A> {
        self.occluded_with(origins, directions, &RayOptions::default())
    }

    /// As [`occluded`](Self::occluded), within a range of distances. To ask whether two points see each other, take
    /// their difference as the direction, and a range from just above 0 to just below 1.
    pub fn occluded_with(&self, origins: &A, directions: &A, options: &RayOptions) -> Result<A> {
        let [origins, directions] = self.checked_rays(origins, directions)?;
        origins.export(&self.hit_faces(&origins, &directions, options, true)?.greater_equal(0.0)?)
    }

    fn checked_rays(&self, origins: &A, directions: &A) -> Result<[Queries<A>; 2]> {
        let [of_origins, of_directions] = [origins.shape(), directions.shape()];
        for (argument, shape) in [("origins", &of_origins), ("directions", &of_directions)] {
            ensure!(shape.last() == Some(&3), argument, "expected shape [..., 3], got {shape:?}");
        }
        let shape = broadcast_shape(&of_origins, &of_directions).map_err(|_| {
            let problem =
                format_args!("shape {of_directions:?} does not broadcast with the origins' {of_origins:?}");
            crate::Error::invalid("directions", problem)
        })?;
        Ok([
            Queries::new("origins", &broadcast_to(origins, &shape)?, &self.faces)?,
            Queries::new("directions", &broadcast_to(directions, &shape)?, &self.faces)?,
        ])
    }

    /// The packed face that each ray hits, or -1.
    fn hit_faces(
        &self,
        origins: &Queries<A>,
        directions: &Queries<A>,
        &RayOptions { near, far }: &RayOptions,
        takes_any: bool,
    ) -> Result<Array> {
        ensure!(0.0 <= near && near <= far, "range", "must have 0 <= near <= far, got {near} to {far}");
        let search = RaySearch {
            faces: &self.faces,
            origins: &origins.shapes,
            directions: &directions.shapes.coordinates,
            near: near.min(f32::MAX),
            far: far.min(f32::MAX),
            takes_any,
        };

        let mut indices = Buffer::new(self.device(), origins.len())?;
        match self.device().gpu() {
            Some(gpu) if self.faces.layout.total() > 0 => gpu::cast(gpu, search, &indices)?,
            Some(_) => return Array::from_slice(&vec![-1; origins.len()], &[origins.len()], self.device()),
            None => {
                let hierarchies = cached(&self.lazy.hierarchies, || cpu::Hierarchy::of_each(&self.faces))?;
                cpu::cast(crate::simd::up_to_eight_lanes(), search, hierarchies, indices.host_mut());
            }
        }
        Ok(Array::new(indices, &[origins.len()], DType::I32))
    }
}
