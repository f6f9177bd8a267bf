//! Loads each kind of shape from memory, one shape into each SIMD lane.

use pulp::Simd;

use crate::device::host::prefetch;
use crate::math::{Lanes, MAX_LANES, Real, Vector3};
use crate::render::rasterize::ball::{DISC_LEN, Disc, SPHERE_LEN, Sphere};
use crate::render::rasterize::face::{FACE_LEN, Face};
use crate::render::rasterize::rules::Rules;
use crate::render::rasterize::{Scene, Shape, Shapes};
use crate::simd::quad_at;
use crate::structures::{Sides, Topology};

/// The shapes of one image, addressed by their packed indices.
pub(in crate::render::rasterize) trait ShapeReader: Copy + Send + Sync {
    type Shape<S: Simd>: Shape<Lanes<S>>;
    /// Whether the near clip and the blur apply.
    const HAS_EDGES: bool;

    /// Loads and sets up the shape `ids[lane]` in each lane.
    fn load<S: Simd>(&self, simd: S, ids: &[u32; MAX_LANES], rules: &Rules<Lanes<S>>) -> Self::Shape<S>;

    /// Prefetches a shape's own row. Large scenes are bound by memory latency.
    fn prefetch(&self, id: usize);

    /// Prefetches the vertices that a shape's row refers to.
    #[inline(always)]
    fn prefetch_verts(&self, _id: usize) {}
}

/// Pads `group` to one index for every lane, by repeating its last.
#[inline(always)]
pub(in crate::render::rasterize) fn padded<S: Simd>(group: &[u32]) -> [u32; MAX_LANES] {
    let mut ids = [group[0]; MAX_LANES];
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
            corners: topology.corners(),
            sides: if let Shapes::Faces(_, Some(sides)) = scene.shapes { &sides.list } else { &[] },
        }
    }

    /// Loads and sets up a single face, without SIMD.
    #[inline(always)]
    pub(in crate::render::rasterize) fn one(&self, id: usize, rules: &Rules<f32>) -> Face<f32> {
        let verts = self.corners[id].map(|corner| self.verts[corner as usize].into());
        Face::new(verts, &rules.culling_where(self.sides.get(id).is_some_and(|sides| sides.is_single())))
    }

    /// Gathers the vertex at one corner of each lane's face.
    #[inline(always)]
    fn corner<S: Simd>(&self, simd: S, ids: &[u32; MAX_LANES], corner: usize) -> Vector3<Lanes<S>> {
        let [x, y, z, _] = Lanes::from_quads(
            simd,
            #[inline(always)]
            |lane| quad_at(self.verts.as_flattened(), 3 * self.corners[ids[lane] as usize][corner] as usize),
        );
        Vector3::new(x, y, z)
    }
}

impl ShapeReader for Faces<'_> {
    type Shape<S: Simd> = Face<Lanes<S>>;
    const HAS_EDGES: bool = true;

    #[inline(always)]
    fn load<S: Simd>(&self, simd: S, ids: &[u32; MAX_LANES], rules: &Rules<Lanes<S>>) -> Face<Lanes<S>> {
        let mut is_single_sided = Lanes::mask(simd, false);
        if !self.sides.is_empty() {
            let mut flags = [0.0; MAX_LANES];
            for (flag, &id) in flags.iter_mut().zip(ids).take(Lanes::<S>::COUNT) {
                *flag = f32::from(self.sides[id as usize].is_single());
            }
            is_single_sided = Lanes::load(simd, &flags).is_positive();
        }
        let verts = [self.corner(simd, ids, 0), self.corner(simd, ids, 1), self.corner(simd, ids, 2)];
        Face::new(verts, &rules.culling_where(is_single_sided))
    }

    #[inline(always)]
    fn prefetch(&self, id: usize) {
        prefetch(self.corners, id);
    }

    #[inline(always)]
    fn prefetch_verts(&self, id: usize) {
        for &corner in self.corners.get(id).into_iter().flatten() {
            prefetch(self.verts, corner as usize);
        }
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
            fn load<S: Simd>(&self, simd: S, ids: &[u32; MAX_LANES], rules: &Rules<Lanes<S>>) -> Self::Shape<S> {
                let mut values = [[Lanes::splat(simd, 0.0); 4]; $len / 4];
                for (quad, values) in values.iter_mut().enumerate() {
                    *values = Lanes::from_quads(
                        simd,
                        #[inline(always)]
                        |lane| quad_at(&self.0[ids[lane] as usize], 4 * quad),
                    );
                }
                $shape::from_values(#[inline(always)] |at| values[at / 4][at % 4], rules)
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
pub(in crate::render::rasterize) struct Spread([[f32; MAX_LANES]; FACE_LEN]);

impl Spread {
    #[inline(always)]
    pub(in crate::render::rasterize) fn new<S: Simd>(shapes: impl Shape<Lanes<S>>) -> Self {
        let mut values = [[0.0; MAX_LANES]; FACE_LEN];
        for (values, lanes) in values.iter_mut().zip(shapes.values()) {
            *values = lanes.to_array();
        }
        Self(values)
    }

    /// Broadcasts the shape in `lane`.
    #[inline(always)]
    pub(in crate::render::rasterize) fn lane<S: Simd, T: Shape<Lanes<S>>>(
        &self,
        simd: S,
        lane: usize,
        rules: &Rules<Lanes<S>>,
    ) -> T {
        T::from_values(
            #[inline(always)]
            |at| Lanes::splat(simd, self.0[at][lane]),
            rules,
        )
    }
}
