//! The search for edges on wgpu and CUDA, with a thread for each pair of pixels.

use super::{MAX_STEPS, exit};
use crate::device::{Arg, Buffer, Gpu};
use crate::formula::{Entry, Int, kernel_module};
use crate::render::rasterize::face::{FACE_LEN, Face};
use crate::render::rasterize::gpu::{Part, declare_faces, declare_window, shader};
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

const FIND_EDGES: Entry =
    Entry { name: "find_edges", group_size: 64, wgsl: |_| vec![shader!("faces"), shader!("edges")] };

pub(super) fn search(gpu: &dyn Gpu, scene: Scene<'_>, tables: [&Array; 3], edges: &Buffer) -> Result<()> {
    let (whole, [shown, depths, neighbors]) =
        (Part::whole(gpu, scene), tables.map(|array| Arg::read(array.buffer())));
    let params = whole.params(&EDGES).int("max_steps", MAX_STEPS);
    whole.launch(&EDGES, FIND_EDGES, edges.words(), &[shown, depths, neighbors, Arg::write(edges)], &params)
}
