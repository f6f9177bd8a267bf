//! Where each kind of shape is read from, one into each SIMD lane.

use pulp::Simd;

use crate::math::{Lanes, MAX_LANES, Vector3, prefetch};
use crate::render::rasterize::ball::{DISC_LEN, Disc, SPHERE_LEN, Sphere};
use crate::render::rasterize::face::{FACE_LEN, Face};
use crate::render::rasterize::rules::Rules;
use crate::render::rasterize::{Scene, Shape};
use crate::structures::Topology;

pub(in crate::render::rasterize) trait Source: Copy + Send + Sync {
    type Shape<S: Simd>: Shape<Lanes<S>>;
    /// Whether the cut and the blur apply.
    const HAS_EDGES: bool;

    /// Lanes beyond `ids` get a shape that is not drawn.
    fn load<S: Simd>(
        &self,
        simd: S,
        ids: impl Iterator<Item = usize>,
        rules: &Rules<Lanes<S>>,
    ) -> Self::Shape<S>;

    /// Large scenes wait on memory, so a shape's own row is asked for some groups before it is used.
    fn prefetch(&self, id: usize);

    /// Asks for what that row refers to.
    #[inline(always)]
    fn prefetch_verts(&self, _id: usize) {}
}

#[derive(Clone, Copy)]
pub(in crate::render::rasterize) struct Faces<'a> {
    verts: &'a [[f32; 3]],
    corners: &'a [[u32; 3]],
}

impl<'a> Faces<'a> {
    pub(in crate::render::rasterize) fn new(scene: Scene<'a>, topology: &'a Topology, image: usize) -> Self {
        Self {
            verts: &scene.verts.host()[image * scene.views.vertex_stride()..],
            corners: topology.corners(),
        }
    }

    #[inline(always)]
    pub(in crate::render::rasterize) fn one(&self, id: usize, rules: &Rules<f32>) -> Face<f32> {
        Face::new(self.corners[id].map(|corner| self.verts[corner as usize].into()), rules)
    }
}

impl Source for Faces<'_> {
    type Shape<S: Simd> = Face<Lanes<S>>;
    const HAS_EDGES: bool = true;

    #[inline(always)]
    fn load<S: Simd>(
        &self,
        simd: S,
        ids: impl Iterator<Item = usize>,
        rules: &Rules<Lanes<S>>,
    ) -> Face<Lanes<S>> {
        let mut columns = [[[0.0; MAX_LANES]; 3]; 3];
        for (lane, id) in (0..Lanes::<S>::COUNT).zip(ids) {
            for (columns, &corner) in columns.iter_mut().zip(&self.corners[id]) {
                [columns[0][lane], columns[1][lane], columns[2][lane]] = self.verts[corner as usize];
            }
        }
        let [a, b, c] = &columns;
        Face::new([Vector3::load(simd, a), Vector3::load(simd, b), Vector3::load(simd, c)], rules)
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

macro_rules! balls {
    ($($name:ident: $shape:ident, $len:ident;)+) => {$(
        #[derive(Clone, Copy)]
        pub(super) struct $name<'a>(pub(super) &'a [[f32; $len]]);

        impl Source for $name<'_> {
            type Shape<S: Simd> = $shape<Lanes<S>>;
            const HAS_EDGES: bool = false;

            #[inline(always)]
            fn load<S: Simd>(&self, simd: S, ids: impl Iterator<Item = usize>, rules: &Rules<Lanes<S>>) -> Self::Shape<S> {
                let mut columns = [[0.0; MAX_LANES]; $len];
                for (lane, id) in (0..Lanes::<S>::COUNT).zip(ids) {
                    for (column, value) in columns.iter_mut().zip(self.0[id]) {
                        column[lane] = value;
                    }
                }
                $shape::from_values(#[inline(always)] |at| Lanes::load(simd, &columns[at]), rules)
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

/// The shapes of all lanes, kept so that any one of them can fill every lane.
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
