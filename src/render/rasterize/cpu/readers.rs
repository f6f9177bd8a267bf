//! Loads each kind of shape from memory, one shape into each SIMD lane.

use pulp::Simd;

use crate::device::host::prefetch;
use crate::math::{Lanes, MAX_LANES, Real, Vector3};
use crate::render::rasterize::ball::{DISC_LEN, Disc, SPHERE_LEN, Sphere};
use crate::render::rasterize::face::{FACE_LEN, Face};
use crate::render::rasterize::rules::Rules;
use crate::render::rasterize::{Scene, Shape, Shapes};
use crate::structures::{Sides, Topology};

/// The shapes of one image, addressed by their packed indices.
pub(in crate::render::rasterize) trait ShapeReader: Copy + Send + Sync {
    type Shape<S: Simd>: Shape<Lanes<S>>;
    /// Whether the near clip and the blur apply.
    const HAS_EDGES: bool;

    /// Gathers the values of the shape `ids[lane]` in each lane. `values` must have started as [`no_values`].
    fn gather<S: Simd>(&self, simd: S, ids: &[u32; MAX_LANES], values: &mut Gathered<S>);

    fn set_up<S: Simd>(values: &Gathered<S>, rules: &Rules<Lanes<S>>) -> Self::Shape<S>;

    /// Prefetches a shape's own row. Large scenes are bound by memory latency.
    fn prefetch(&self, id: usize);

    /// Gathers and sets up the shape `ids[lane]` in each lane.
    #[inline(always)]
    fn load<S: Simd>(&self, simd: S, ids: &[u32; MAX_LANES], rules: &Rules<Lanes<S>>) -> Self::Shape<S> {
        let mut values = no_values(simd);
        self.gather(simd, ids, &mut values);
        Self::set_up(&values, rules)
    }
}

/// The values from which one shape in each lane is set up. A sphere has the most.
pub(in crate::render::rasterize) type Gathered<S> = [Lanes<S>; SPHERE_LEN];

#[inline(always)]
pub(super) fn no_values<S: Simd>(simd: S) -> Gathered<S> {
    [Lanes::splat(simd, 0.0); SPHERE_LEN]
}

/// Pads `group` to one index for every lane, by repeating its last.
#[inline(always)]
pub(in crate::render::rasterize) fn padded<S: Simd>(group: &[u32]) -> [u32; MAX_LANES] {
    let mut ids = [group[0]; MAX_LANES];
    if group.len() == Lanes::<S>::COUNT {
        ids[..Lanes::<S>::COUNT].copy_from_slice(group);
        return ids;
    }
    for (lane, id) in ids.iter_mut().enumerate().take(Lanes::<S>::COUNT) {
        *id = group[lane.min(group.len() - 1)];
    }
    ids
}

#[derive(Clone, Copy)]
pub(in crate::render::rasterize) struct Faces<'a> {
    verts: &'a [[f32; 3]],
    corners: &'a [[u32; 3]],
    /// It is empty if all faces are drawn from both sides.
    sides: &'a [Sides],
}

impl<'a> Faces<'a> {
    pub(in crate::render::rasterize) fn new(scene: Scene<'a>, topology: &'a Topology, image: usize) -> Self {
        Self {
            verts: &scene.verts.host()[image * scene.views.vertex_stride()..],
            corners: topology.corners.host(),
            sides: if let Shapes::Faces(_, Some(sides)) = scene.shapes { &sides.list } else { &[] },
        }
    }

    /// Whether there are too many faces for a core's own caches.
    pub(super) fn is_large(&self) -> bool {
        self.corners.len() > 1 << 15
    }

    /// Loads and sets up a single face, without SIMD.
    #[inline(always)]
    pub(in crate::render::rasterize) fn one(&self, id: usize, rules: &Rules<f32>) -> Face<f32> {
        let verts = self.corners[id].map(|corner| self.verts[corner as usize].into());
        Face::new(verts, &rules.culling_where(self.sides.get(id).is_some_and(|sides| sides.is_single())))
    }
}

/// Where one column of these rows is, in an array of rows of `width` values.
#[inline(always)]
fn starts_of(rows: &[u32; MAX_LANES], width: usize, column: usize) -> [u32; MAX_LANES] {
    let mut starts = [0; MAX_LANES];
    for lane in 0..MAX_LANES {
        starts[lane] = rows[lane] * width as u32 + column as u32;
    }
    starts
}

impl ShapeReader for Faces<'_> {
    type Shape<S: Simd> = Face<Lanes<S>>;
    const HAS_EDGES: bool = true;

    /// The values are those of the three vertices, and then 1 for a single-sided face.
    #[inline(always)]
    fn gather<S: Simd>(&self, simd: S, ids: &[u32; MAX_LANES], values: &mut Gathered<S>) {
        let [a, b, c, _] = Lanes::gather(simd, bytemuck::cast_slice(self.corners), &starts_of(ids, 3, 0));
        for corner in 0..3 {
            let vertices = bytemuck::cast([a, b, c][corner].to_array());
            let [x, y, z, _] = Lanes::gather(simd, self.verts.as_flattened(), &starts_of(&vertices, 3, 0));
            values[3 * corner..][..3].copy_from_slice(&[x, y, z]);
        }
        if !self.sides.is_empty() {
            let mut flags = [0.0; MAX_LANES];
            for (flag, &id) in flags.iter_mut().zip(ids).take(Lanes::<S>::COUNT) {
                *flag = f32::from(self.sides[id as usize].is_single());
            }
            values[9] = Lanes::load(simd, &flags);
        }
    }

    #[inline(always)]
    fn set_up<S: Simd>(values: &Gathered<S>, rules: &Rules<Lanes<S>>) -> Face<Lanes<S>> {
        let [ax, ay, az, bx, by, bz, cx, cy, cz, single_sided, ..] = *values;
        let verts = [Vector3::new(ax, ay, az), Vector3::new(bx, by, bz), Vector3::new(cx, cy, cz)];
        Face::new(verts, &rules.culling_where(single_sided.is_positive()))
    }

    #[inline(always)]
    fn prefetch(&self, id: usize) {
        prefetch(self.corners, id);
    }
}

/// Declares the reader of a ball, whose row holds the shape's values as they are.
macro_rules! balls {
    ($($name:ident: $shape:ident, $len:ident;)+) => {$(
        #[derive(Clone, Copy)]
        pub(super) struct $name<'a>(pub(super) &'a [[f32; $len]]);

        impl ShapeReader for $name<'_> {
            type Shape<S: Simd> = $shape<Lanes<S>>;
            const HAS_EDGES: bool = false;

            #[inline(always)]
            fn gather<S: Simd>(&self, simd: S, ids: &[u32; MAX_LANES], values: &mut Gathered<S>) {
                for quad in 0..$len / 4 {
                    let columns = Lanes::gather(simd, self.0.as_flattened(), &starts_of(ids, $len, 4 * quad));
                    values[4 * quad..][..4].copy_from_slice(&columns);
                }
            }

            #[inline(always)]
            fn set_up<S: Simd>(values: &Gathered<S>, rules: &Rules<Lanes<S>>) -> Self::Shape<S> {
                $shape::from_values(#[inline(always)] |at| values[at], rules)
            }

            #[inline(always)]
            fn prefetch(&self, id: usize) {
                prefetch(self.0, id);
            }
        }
    )+};
}

balls! {
    Discs: Disc, DISC_LEN;
    Spheres: Sphere, SPHERE_LEN;
}

/// The shapes of all lanes, spilled to memory so that any one of them can be broadcast to every lane.
pub(in crate::render::rasterize) struct Spread<S: Simd>([Lanes<S>; FACE_LEN]);

impl<S: Simd> Spread<S> {
    #[inline(always)]
    pub(in crate::render::rasterize) fn new(shapes: impl Shape<Lanes<S>>) -> Self {
        Self(shapes.values())
    }

    /// Broadcasts the shape in `lane`.
    #[inline(always)]
    pub(in crate::render::rasterize) fn lane<T: Shape<Lanes<S>>>(
        &self,
        simd: S,
        lane: usize,
        rules: &Rules<Lanes<S>>,
    ) -> T {
        T::from_values(
            #[inline(always)]
            |at| Lanes::splat(simd, self.0[at].lane(lane)),
            rules,
        )
    }
}
