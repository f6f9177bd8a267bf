//! The search for edges on the CPU.

use super::{CROSSING, MAX_STEPS, NO_EDGE, exit_edge};
use crate::Array;
use crate::device::parallel;
use crate::math::Vector2;
use crate::render::rasterize::Scene;
use crate::render::rasterize::cpu::Faces;
use crate::render::rasterize::rules::Rules;
use crate::render::rasterize::settings::Resolved;
use crate::structures::Topology;

const PIXELS_PER_TASK: usize = 4096;

/// For each pixel, finds the edge between it and its right neighbour, and the edge between it and its lower one.
pub(super) fn search(
    scene: Scene<'_>,
    topology: &Topology,
    [shown, depths, neighbors]: [&Array; 3],
    edges: &mut [[i32; 2]],
) {
    let Resolved { width, height, .. } = *scene.settings;
    let rules = &Rules::plain(scene.settings);
    let shown = shown.host::<i32>();
    let depths = depths.host::<u32>();
    let rows_per_task = PIXELS_PER_TASK.div_ceil(width);

    parallel::map(edges.chunks_mut(rows_per_task * width).enumerate(), |(task, edges)| {
        // Lines count the rows of all images.
        for (edges, line) in edges.chunks_mut(width).zip(task * rows_per_task..) {
            let row = line % height;
            let faces = Faces::new(scene, topology, line / height);
            let tracer = Tracer { faces, neighbors: neighbors.host(), rules };
            for (column, edges) in edges.iter_mut().enumerate() {
                let own = line * width + column;
                let pixel = |right: usize, down: usize| {
                    let place = own + down * width + right;
                    let center = rules.pixel_center((column + right) as f32, (row + down) as f32);
                    Pixel { face: shown[place], depth: depths[place], center }
                };
                let toward = |is_in_image: bool, right: usize, down: usize| {
                    if is_in_image && shown[own] != shown[own + down * width + right] {
                        tracer.edge_between(pixel(0, 0), pixel(right, down))
                    } else {
                        NO_EDGE
                    }
                };
                *edges = [toward(column + 1 < width, 1, 0), toward(row + 1 < height, 0, 1)];
            }
        }
    });
}

#[derive(Clone, Copy)]
struct Pixel {
    /// The face that the pixel shows, or -1.
    face: i32,
    /// The bits of the depth. Compared as integers, the -1 of an empty pixel is the farthest.
    depth: u32,
    center: Vector2<f32>,
}

/// Walks across the mesh of one image, from face to adjacent face.
struct Tracer<'a> {
    faces: Faces<'a>,
    /// See [`Topology::neighbors`].
    neighbors: &'a [[i32; 3]],
    rules: &'a Rules<f32>,
}

impl Tracer<'_> {
    /// Finds the edge between two pixels that show different faces. It follows the nearer surface first.
    fn edge_between(&self, first: Pixel, second: Pixel) -> i32 {
        let (near, far) = if second.depth < first.depth { (second, first) } else { (first, second) };
        match self.follow(near, far) {
            CROSSING if far.face < 0 => NO_EDGE,
            CROSSING => self.follow(far, near),
            found => found,
        }
    }

    /// Follows the surface that `start` shows along the segment to `end`, and returns:
    ///
    /// - the edge where it ends, if that is a boundary or the next face turns away;
    /// - [`NO_EDGE`] if it reaches the face that `end` shows, or takes too many steps;
    /// - [`CROSSING`] if it passes behind that face. The surfaces intersect if the other does the same.
    fn follow(&self, start: Pixel, end: Pixel) -> i32 {
        let mut id = start.face;
        let mut face = self.faces.one(id as usize, self.rules);
        for _ in 0..MAX_STEPS {
            let corner = exit_edge(&face, start.center, end.center) as i32;
            let Some(&neighbor) = self.neighbors[id as usize].get(corner as usize) else { return CROSSING };
            if neighbor < 0 {
                return 3 * id + corner;
            }

            // The low bit says that the neighbour is wound the other way.
            let next = self.faces.one(neighbor as usize / 2, self.rules);
            let same_side = if neighbor % 2 == 1 { -face.facing } else { face.facing };
            if next.facing != same_side {
                return 3 * id + corner;
            }

            id = neighbor / 2;
            face = next;
            if id == end.face {
                break;
            }
        }
        NO_EDGE
    }
}
