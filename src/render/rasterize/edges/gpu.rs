//! The search for edges on wgpu and CUDA, with a thread for each pair of pixels.

use super::{MAX_STEPS, exit};
use crate::device::{Arg, Buffer, Gpu, WINDOW_ALIGNMENT};
use crate::formula::{Int, kernel, kernel_module};
use crate::render::rasterize::face::{FACE_LEN, Face};
use crate::render::rasterize::gpu::{declare_faces, declare_window, for_each_part};
use crate::render::rasterize::{Scene, Shape};
use crate::{Array, Result};

kernel_module! {
    static EDGES = ("find_edges", |f| {
        let rules = declare_window(f);
        f.uniform::<Int>("max_steps");
        declare_faces(f, &rules);
        f.function("face_facing", [("shape", FACE_LEN)], |[face]| [Face::from_values(|at| face[at], &rules).facing]);
        f.function("face_exit", [("shape", FACE_LEN), ("start", 2), ("end", 2)], |[face, start, end]| {
            let [start, end] = [start, end].map(|pixel| rules.pixel_center(pixel[0], pixel[1]));
            [exit(&Face::from_values(|at| face[at], &rules), start, end)]
        });
    });
}

kernel!(static FIND_EDGES = EDGES, "find_edges", 64, ["rasterize/faces", "rasterize/edges"]);

/// About how many operations a pixel takes if both its neighbours show other faces.
const PIXEL_OPERATIONS: usize = 1024;

pub(super) fn search(gpu: &dyn Gpu, scene: Scene<'_>, tables: [&Array; 3], edges: &Buffer) -> Result<()> {
    let [shown, depths, neighbors] = tables.map(|array| Arg::read(array.buffer()));
    for_each_part(gpu, scene, |part| {
        let pixels = part.pixels();
        let start = pixels.start - pixels.start % WINDOW_ALIGNMENT;
        // The window's last row looks at the row below it.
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
        let params =
            part.params(&FIND_EDGES).int("max_steps", MAX_STEPS).int("first_word", pixels.start - start);
        part.launch(&FIND_EDGES, 2 * pixels.len(), &args, &params)?;
        Ok(true)
    })
}
