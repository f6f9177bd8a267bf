//! The search for edges on wgpu and CUDA, with a thread for each pair of pixels.

use super::{CROSSING, MAX_STEPS, NO_EDGE, exit_edge};
use crate::device::{Arg, Buffer, Gpu, WINDOW_ALIGNMENT};
use crate::formula::{Int, Shared, kernel, kernel_module};
use crate::render::rasterize::face::{FACE_LEN, Face};
use crate::render::rasterize::gpu::{Viewport, ViewportArgs, for_each_part, share_faces};
use crate::render::rasterize::{Scene, Shape};
use crate::{Array, Result};

/// `max_steps` is a uniform and not a constant, so that compilers do not unroll the walk.
#[apply(kernel_module!)]
fn find_edges(shared: &mut Shared, viewport: Viewport, max_steps: Int) {
    let rules = viewport.rules;
    shared.int("NO_EDGE", NO_EDGE);
    shared.int("CROSSING", CROSSING);
    share_faces(shared, &rules);
    shared.function("face_facing", [("shape", FACE_LEN)], |[face]| {
        [Face::from_values(|at| face[at], &rules).facing]
    });
    shared.function("face_exit", [("shape", FACE_LEN), ("start", 2), ("end", 2)], |[face, start, end]| {
        let [start, end] = [start, end].map(|pixel| rules.pixel_center(pixel[0], pixel[1]));
        [exit_edge(&Face::from_values(|at| face[at], &rules), start, end)]
    });
}

kernel!(static FIND_EDGES = FindEdgesArgs, "find_edges", 64, ["rasterize/faces", "rasterize/edges"]);

/// About how many operations a pixel takes if both its neighbours show other faces.
const PIXEL_OPERATIONS: usize = 1024;

/// Fills `edges` as [`super::cpu::search`] does. `tables` are the pixels' faces and depths, and the faces'
/// neighbours.
pub(super) fn search(gpu: &dyn Gpu, scene: Scene<'_>, tables: [&Array; 3], edges: &Buffer) -> Result<()> {
    let [shown, depths, neighbors] = tables.map(|array| Arg::read(array.buffer()));
    for_each_part(gpu, scene, |part| {
        let pixels = part.pixels();
        let start = pixels.start - pixels.start % WINDOW_ALIGNMENT;
        // The window's last row also reads the row below it.
        let seen = start..tables[0].len().min(pixels.end + scene.settings.width);
        if !part.fits(2 * seen.len()) || !part.has_time_for(pixels.len() * PIXEL_OPERATIONS) {
            return Ok(false);
        }

        let args = [
            shown.clone().window(seen.clone()),
            depths.clone().window(seen),
            neighbors.clone(),
            Arg::write(edges).rows(&(start..pixels.end), 2),
        ];
        let viewport = ViewportArgs { first_word: pixels.start - start, ..part.viewport() };
        let params = FindEdgesArgs { viewport, max_steps: MAX_STEPS }.params();
        part.launch(&FIND_EDGES, 2 * pixels.len(), &args, &params)?;
        Ok(true)
    })
}
