//! Declares the search's kernels, which are built once for faces and once for points, and generates the functions
//! that they call.

use std::array;

use super::window::{Viewport, ViewportArgs};
use super::{MAX_SHORT_LIST, TILE};
use crate::formula::{Bool, Entry, Float, Int, Params, Shared, kernel, kernel_module};
use crate::math::{Real, Vector3};
use crate::render::rasterize::ball::{Disc, SPHERE_LEN, Sphere};
use crate::render::rasterize::face::{FACE_LEN, Face};
use crate::render::rasterize::rules::{Bounds, Rules};
use crate::render::rasterize::{Scene, Shape, Shapes};

/// The most cells of a *medium* item, which one workgroup walks. An item with more is *large*.
pub(super) const MEDIUM: usize = 4096;
/// The number of workgroups in the team that shares a large item.
pub(super) const SLICES: usize = 64;

/// Generates `face_setup` and `shape_bounds`, which the `faces` and `items` kernel files call.
pub(in crate::render::rasterize) fn share_faces(shared: &mut Shared, rules: &Rules<Float>) {
    shared.function(
        "face_setup",
        [("xyz", 9), ("single_sided", 1)],
        |[xyz, single_sided]| -> [Float; FACE_LEN] {
            let verts = [0, 3, 6].map(|at| Vector3::new(xyz[at], xyz[at + 1], xyz[at + 2]));
            Face::new(verts, &rules.culling_where(single_sided[0].is_positive())).values()
        },
    );
    shared.function("shape_bounds", [("shape", FACE_LEN)], |[face]| bounds::<Face<Float>>(&face, rules));
}

/// The first column and row of a shape's bounds, and then the last.
fn bounds<T: Shape<Float>>(values: &[Float], rules: &Rules<Float>) -> [Float; 4] {
    let Bounds { first, last } = T::from_values(|at| values[at], rules).bounds(rules);
    [first.x, first.y, last.x, last.y]
}

/// The depth at a column and row, or -1 if the shape is not kept there.
fn depth<T: Shape<Float>>(values: &[Float], pixel: &[Float], rules: &Rules<Float>) -> Float {
    let shape = T::from_values(|at| values[at], rules);
    let (depth, is_kept) = shape.depth(rules.pixel_center(pixel[0], pixel[1]), rules);
    depth.keep_if(is_kept, -1.0)
}

fn share_constants(shared: &mut Shared) {
    shared.int("TILE", TILE as i32);
    shared.int("MEDIUM", MEDIUM as i32);
    shared.int("SLICES", SLICES as i32);
    shared.int("MAX_SHORT_LIST", MAX_SHORT_LIST as i32);
}

/// The names of the generated depth tests. The first is compiled without blur, and the second follows the settings.
const DEPTH_FUNCTIONS: [&str; 2] = ["sharp_depth", "shape_depth"];

/// `capacity` is the number of entries that the tiles' lists can have in all.
#[apply(kernel_module!)]
fn rasterize_meshes(shared: &mut Shared, viewport: Viewport, capacity: Int) {
    let rules = viewport.rules;
    share_constants(shared);
    share_faces(shared, &rules);

    let sharp = Rules { blurs: false.into(), ..rules };
    for (name, rules) in DEPTH_FUNCTIONS.into_iter().zip([sharp, rules]) {
        shared.function(name, [("shape", FACE_LEN), ("pixel", 2)], |[face, pixel]| {
            [depth::<Face<Float>>(&face, &pixel, &rules)]
        });
    }
}

/// Each point is a row of `row_len` numbers, which make a sphere if `is_round`, and otherwise a disc.
#[apply(kernel_module!)]
fn rasterize_points(shared: &mut Shared, viewport: Viewport, capacity: Int, row_len: Int, is_round: Bool) {
    let rules = viewport.rules;
    share_constants(shared);
    shared.function("shape_bounds", [("shape", SPHERE_LEN)], |[ball]| -> [Float; 4] {
        let round = bounds::<Sphere<Float>>(&ball, &rules);
        let flat = bounds::<Disc<Float>>(&ball, &rules);
        array::from_fn(|at| is_round.select(round[at], flat[at]))
    });
    for name in DEPTH_FUNCTIONS {
        shared.function(name, [("shape", SPHERE_LEN), ("pixel", 2)], |[ball, pixel]| {
            let round = depth::<Sphere<Float>>(&ball, &pixel, &rules);
            let flat = depth::<Disc<Float>>(&ball, &pixel, &rules);
            [is_round.select(round, flat)]
        });
    }
}

/// The uniforms of any of the [`Kernels`] for this scene, but `reserve_lists`.
pub(super) fn search_params(scene: Scene<'_>, viewport: ViewportArgs) -> Params {
    reserve_params(scene, viewport, 0)
}

/// The uniforms of [`Kernels::reserve_lists`].
pub(super) fn reserve_params(scene: Scene<'_>, viewport: ViewportArgs, capacity: usize) -> Params {
    let row_len = scene.verts.shape()[1];
    match scene.shapes {
        Shapes::Faces(..) => RasterizeMeshesArgs { viewport, capacity }.params(),
        Shapes::Discs(_) => RasterizePointsArgs { viewport, capacity, row_len, is_round: false }.params(),
        Shapes::Spheres(_) => RasterizePointsArgs { viewport, capacity, row_len, is_round: true }.params(),
    }
}

/// A pair of kernels that together visit every cell in the bounds of every item. A cell is a pixel or a tile.
pub(super) struct Walk {
    /// Walks each small item with one thread, and queues the others.
    pub(super) small: &'static Entry,
    /// Walks the queued items with whole workgroups.
    pub(super) queued: &'static Entry,
    /// The side of a cell, in pixels.
    pub(super) cell: usize,
    /// About how many operations a visit takes.
    pub(super) visit_operations: usize,
}

/// The kernels for one kind of shape.
pub(super) struct Kernels {
    /// Draws into the atomic depth buffer.
    pub(super) depth: Walk,
    /// Turns the depth buffer's keys into shape indices.
    pub(super) resolve_depth: &'static Entry,
    /// Counts the items of each tile, and then fills the tiles' lists.
    pub(super) bin: Walk,
    /// Allocates the lists, between the two phases of `bin`.
    pub(super) reserve_lists: &'static Entry,
    /// Sorts each tile's items into the layers of its pixels.
    pub(super) draw_tiles: &'static Entry,
}

/// Declares the [`Kernels`] of a kernel module, whose shapes are loaded by the kernel file `$shapes`.
macro_rules! kernels {
    ($module:ident, $shapes:literal) => {{
        kernel!(
            static DEPTH_SMALL = $module, "depth_small", 64,
            [$shapes, "rasterize/items", "rasterize/walk", "rasterize/depth"],
            if wide_atomics { "rasterize/keys_wide" } else { "rasterize/keys_narrow" }
        );
        kernel!(
            static DEPTH_QUEUED = $module, "depth_queued", 64,
            [$shapes, "rasterize/items", "rasterize/walk", "rasterize/depth"],
            if wide_atomics { "rasterize/keys_wide" } else { "rasterize/keys_narrow" }
        );
        kernel!(static RESOLVE = $module, "resolve_depth", 256, ["rasterize/resolve"]);
        kernel!(
            static BIN_SMALL = $module, "bin_small", 64,
            [$shapes, "rasterize/items", "rasterize/walk", "rasterize/lists", "rasterize/bin"]
        );
        kernel!(
            static BIN_QUEUED = $module, "bin_queued", 64,
            [$shapes, "rasterize/items", "rasterize/walk", "rasterize/lists", "rasterize/bin"]
        );
        kernel!(static RESERVE = $module, "reserve_lists", 256, ["rasterize/lists", "rasterize/reserve"]);
        kernel!(
            static DRAW = $module, "draw_tiles", TILE * TILE,
            [$shapes, "rasterize/items", "rasterize/lists", "rasterize/tile", "rasterize/layers"]
        );
        Kernels {
            depth: Walk { small: &DEPTH_SMALL, queued: &DEPTH_QUEUED, cell: 1, visit_operations: 64 },
            resolve_depth: &RESOLVE,
            bin: Walk { small: &BIN_SMALL, queued: &BIN_QUEUED, cell: TILE, visit_operations: 16 },
            reserve_lists: &RESERVE,
            draw_tiles: &DRAW,
        }
    }};
}

impl Kernels {
    pub(super) fn of(shapes: Shapes<'_>) -> Self {
        match shapes {
            Shapes::Faces(..) => kernels!(RasterizeMeshesArgs, "rasterize/faces"),
            Shapes::Discs(_) | Shapes::Spheres(_) => kernels!(RasterizePointsArgs, "rasterize/points"),
        }
    }
}
