//! The search's kernels, built once for faces and once for points.

use std::array;

use super::TILE;
use crate::device::GpuFeatures;
use crate::formula::{Entry, Float, Int, Module, Recorder, kernel_module};
use crate::math::{Real, Vector3};
use crate::render::rasterize::ball::{Disc, SPHERE_LEN, Sphere};
use crate::render::rasterize::face::{FACE_LEN, Face};
use crate::render::rasterize::rules::{Bounds, Rules};
use crate::render::rasterize::{Shape, Shapes};

/// Declares what [`Part::params`](super::Part::params) supplies.
pub(in crate::render::rasterize) fn declare_window(f: &mut Recorder) -> Rules<Float> {
    let window = ["first_image", "first_row", "rows", "first_item", "items", "first_word"];
    let scene = ["width", "layers", "elements", "shapes_per_view", "vertex_stride", "row_len"];
    for name in window.into_iter().chain(scene).chain(["phase"]) {
        f.uniform::<Int>(name);
    }
    Rules::read(f)
}

/// Generates what the `faces` and `items` files call.
pub(in crate::render::rasterize) fn declare_faces(f: &mut Recorder, rules: &Rules<Float>) {
    f.function("face_setup", [("xyz", 9)], |[xyz]| -> [Float; FACE_LEN] {
        let face = Face::new([0, 3, 6].map(|at| Vector3::new(xyz[at], xyz[at + 1], xyz[at + 2])), rules);
        let values = Vec::from_iter(face.values());
        array::from_fn(|at| values[at])
    });
    f.function("shape_bounds", [("shape", FACE_LEN)], |[face]| bounds::<Face<Float>>(&face, rules));
}

fn bounds<T: Shape<Float>>(values: &[Float], rules: &Rules<Float>) -> [Float; 4] {
    let Bounds { first, last } = T::from_values(|at| values[at], rules).bounds(rules);
    [first.x, first.y, last.x, last.y]
}

/// The depth at a column and row, or -1 if the shape is not kept there.
fn depth<T: Shape<Float>>(values: &[Float], pixel: &[Float], rules: &Rules<Float>) -> Float {
    let (depth, is_kept) =
        T::from_values(|at| values[at], rules).depth(rules.pixel_center(pixel[0], pixel[1]), rules);
    depth.keep_if(is_kept, -1.0)
}

/// The first is for when there is no blur.
const DEPTH_FUNCTIONS: [&str; 2] = ["sharp_depth", "shape_depth"];

kernel_module! {
    static FACES = ("rasterize_meshes", |f| {
        let rules = declare_window(f);
        declare_faces(f, &rules);
        for (name, rules) in DEPTH_FUNCTIONS.into_iter().zip([Rules { blurs: false.into(), ..rules }, rules]) {
            f.function(name, [("shape", FACE_LEN), ("pixel", 2)], |[face, pixel]| [depth::<Face<Float>>(&face, &pixel, &rules)]);
        }
    });
}

kernel_module! {
    static POINTS = ("rasterize_points", |f| {
        let (rules, is_round) = (declare_window(f), f.flag("is_round"));
        f.function("shape_bounds", [("shape", SPHERE_LEN)], |[ball]| -> [Float; 4] {
            let (round, flat) = (bounds::<Sphere<Float>>(&ball, &rules), bounds::<Disc<Float>>(&ball, &rules));
            array::from_fn(|at| is_round.select(round[at], flat[at]))
        });
        for name in DEPTH_FUNCTIONS {
            f.function(name, [("shape", SPHERE_LEN), ("pixel", 2)], |[ball, pixel]| {
                [is_round.select(depth::<Sphere<Float>>(&ball, &pixel, &rules), depth::<Disc<Float>>(&ball, &pixel, &rules))]
            });
        }
    });
}

/// The text of a file in `shaders/rasterize/`.
macro_rules! shader {
    ($name:literal) => {
        include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/shaders/rasterize/", $name, ".wgsl"))
    };
}
pub(in crate::render::rasterize) use shader;

/// The two kernels that visit every cell in the bounds of every shape.
pub(super) struct Walk {
    pub(super) small: Entry,
    pub(super) queued: Entry,
}

pub(super) struct Kernels {
    pub(super) module: &'static Module,
    pub(super) depth: Walk,
    pub(super) bin: Walk,
    pub(super) tiles: Entry,
}

pub(super) const RESOLVE_DEPTH: Entry =
    Entry { name: "resolve_depth", group_size: 256, wgsl: |_| vec![shader!("resolve")] };
pub(super) const RESERVE_LISTS: Entry =
    Entry { name: "reserve_lists", group_size: 256, wgsl: |_| vec![shader!("reserve")] };

macro_rules! kernels {
    ($module:ident, $shapes:literal) => {{
        fn depth(features: GpuFeatures) -> Vec<&'static str> {
            let keys = if features.wide_atomics { shader!("keys_wide") } else { shader!("keys_narrow") };
            vec![shader!($shapes), shader!("items"), shader!("walk"), shader!("depth"), keys]
        }
        fn bin(_: GpuFeatures) -> Vec<&'static str> {
            vec![shader!($shapes), shader!("items"), shader!("walk"), shader!("bin")]
        }
        static KERNELS: Kernels = Kernels {
            module: &$module,
            depth: Walk {
                small: Entry { name: "depth_small", group_size: 64, wgsl: depth },
                queued: Entry { name: "depth_queued", group_size: 64, wgsl: depth },
            },
            bin: Walk {
                small: Entry { name: "bin_small", group_size: 64, wgsl: bin },
                queued: Entry { name: "bin_queued", group_size: 64, wgsl: bin },
            },
            tiles: Entry {
                name: "draw_tiles",
                group_size: TILE * TILE,
                wgsl: |_| vec![shader!($shapes), shader!("items"), shader!("tile"), shader!("layers")],
            },
        };
        &KERNELS
    }};
}

impl Kernels {
    pub(super) fn of(shapes: Shapes<'_>) -> &'static Self {
        match shapes {
            Shapes::Faces(_) => kernels!(FACES, "faces"),
            Shapes::Discs(_) | Shapes::Spheres(_) => kernels!(POINTS, "points"),
        }
    }
}
