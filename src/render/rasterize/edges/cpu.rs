//! The search for edges on the CPU.

use super::{CROSSING, MAX_STEPS, NO_EDGE, exit};
use crate::Array;
use crate::device::parallel;
use crate::math::Vector2;
use crate::render::rasterize::Scene;
use crate::render::rasterize::cpu::Faces;
use crate::render::rasterize::rules::Rules;
use crate::structures::Topology;

const PIXELS_PER_TASK: usize = 4096;

/// Gives each pixel the edge toward its right neighbour and the one toward its lower.
pub(super) fn search(
    scene: Scene<'_>,
    topology: &Topology,
    [shown, depths, neighbors]: [&Array; 3],
    edges: &mut [[i32; 2]],
) {
    let (width, height, rules) = (scene.settings.width, scene.settings.height, &Rules::plain(scene.settings));
    let (shown, depths, rows_per_task) =
        (shown.host::<i32>(), depths.host::<u32>(), PIXELS_PER_TASK.div_ceil(width));
    parallel::map(edges.chunks_mut(rows_per_task * width).enumerate(), |(task, edges)| {
        for (edges, line) in edges.chunks_mut(width).zip(task * rows_per_task..) {
            let (faces, row) = (Faces::new(scene, topology, line / height), line % height);
            let tracer = Tracer { faces, neighbors: neighbors.host(), rules };
            for (column, edges) in edges.iter_mut().enumerate() {
                let own = line * width + column;
                let pixel = |right: usize, down: usize| {
                    let (place, center) =
                        (own + down * width + right, ((column + right) as f32, (row + down) as f32));
                    Pixel {
                        face: shown[place],
                        depth: depths[place],
                        center: rules.pixel_center(center.0, center.1),
                    }
                };
                let toward = |is_inside: bool, right: usize, down: usize| match is_inside {
                    true if shown[own] != shown[own + down * width + right] => {
                        tracer.edge_between(pixel(0, 0), pixel(right, down))
                    }
                    _ => NO_EDGE,
                };
                *edges = [toward(column + 1 < width, 1, 0), toward(row + 1 < height, 0, 1)];
            }
        }
    });
}

#[derive(Clone, Copy)]
struct Pixel {
    face: i32,
    /// As bits, so that the -1 of an empty pixel is the farthest.
    depth: u32,
    center: Vector2<f32>,
}

struct Tracer<'a> {
    faces: Faces<'a>,
    neighbors: &'a [[i32; 3]],
    rules: &'a Rules<f32>,
}

impl Tracer<'_> {
    fn edge_between(&self, first: Pixel, second: Pixel) -> i32 {
        let (near, far) = if second.depth < first.depth { (second, first) } else { (first, second) };
        match self.follow(near, far) {
            CROSSING if far.face < 0 => NO_EDGE,
            CROSSING => self.follow(far, near),
            found => found,
        }
    }

    /// Follows the surface at `start` toward `end`. It may end at a silhouette, turn out to be the surface
    /// at `end`, or pass under that, which is a crossing if the other does the same.
    fn follow(&self, start: Pixel, end: Pixel) -> i32 {
        let (mut id, mut face) = (start.face, self.faces.one(start.face as usize, self.rules));
        for _ in 0..MAX_STEPS {
            let corner = exit(&face, start.center, end.center) as i32;
            let Some(&link) = self.neighbors[id as usize].get(corner as usize) else { return CROSSING };
            if link < 0 {
                return 3 * id + corner;
            }
            let next = self.faces.one(link as usize / 2, self.rules);
            if next.facing != if link % 2 == 1 { -face.facing } else { face.facing } {
                return 3 * id + corner;
            }
            (id, face) = (link / 2, next);
            if id == end.face {
                break;
            }
        }
        NO_EDGE
    }
}
