//! Walks a [`Hierarchy`] with one ray at a time, nearest box first.

use glam::Vec3A;
use pulp::{Arch, Simd, WithSimd};

use super::hierarchy::{Child, Hierarchy, Leaf, Node, WIDTH};
use crate::device::parallel;
use crate::math::{Lanes, Real, Vector2, Vector3, set_bits};
use crate::spatial::mesh_index::queries::RaySearch;
use crate::spatial::mesh_index::ray_triangle::{BOX_PADDING, LEAST_SLOPE, MAX_DISTANCE, crossing};

const RAYS_PER_TASK: usize = 2048;
/// The face of a ray that hits nothing, which reads as -1.
const NO_FACE: u32 = u32::MAX;

/// Stores the face that each ray hits. `arch` must have at most [`WIDTH`] lanes.
pub(in crate::spatial::mesh_index) fn cast(
    arch: Arch,
    search: RaySearch<'_>,
    hierarchies: &[Hierarchy],
    indices: &mut [u32],
) {
    let rays_per_mesh = search.origins.layout.max_len().max(1);
    let mut tasks = Vec::new();
    for (mesh, indices) in indices.chunks_mut(rays_per_mesh).enumerate() {
        for (piece, indices) in indices.chunks_mut(RAYS_PER_TASK).enumerate() {
            let first = mesh * rays_per_mesh + piece * RAYS_PER_TASK;
            tasks.push(Task { search, hierarchy: &hierarchies[mesh], first, indices });
        }
    }
    parallel::map(tasks, |task| arch.dispatch(task));
}

/// The rays from `first` on, whose results are `indices`.
struct Task<'a> {
    search: RaySearch<'a>,
    hierarchy: &'a Hierarchy,
    first: usize,
    indices: &'a mut [u32],
}

impl WithSimd for Task<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        let Self { search, hierarchy, first, indices } = self;
        let origins = &search.origins.coordinates.host::<[f32; 3]>()[first..];
        let directions = &search.directions.host::<[f32; 3]>()[first..];
        let mut stack = Vec::new();
        for ((index, &origin), &direction) in indices.iter_mut().zip(origins).zip(directions) {
            *index = NO_FACE;
            if let Some(root) = hierarchy.root
                && let Some(mut ray) = Ray::new(simd, origin.into(), direction.into(), search)
            {
                ray.walk(hierarchy, root, search.takes_any, &mut stack);
                *index = ray.face;
            }
        }
    }
}

/// A ray and the best hit so far. Its direction is scaled to a largest component of 1, and its distances with it.
struct Ray<S: Simd> {
    simd: S,
    origin: [f32; 3],
    /// The axes in an order that ends with the one along which the ray runs fastest.
    axes: [usize; 3],
    /// The direction's first two components in that order, over its third.
    slope: [f32; 2],
    /// That third component, which is 1 or -1.
    sign: f32,
    /// For each axis, the plane of a [`Node`] by which the ray enters a box, and the one by which it leaves.
    entry_planes: [usize; 3],
    exit_planes: [usize; 3],
    /// The distance to a plane is its coordinate times `inverse`, plus one of the offsets.
    inverse: [f32; 3],
    entry_offsets: [f32; 3],
    exit_offsets: [f32; 3],
    near: f32,
    /// The distance of the best hit, or the end of the range if there is none yet.
    far: f32,
    face: u32,
}

impl<S: Simd> Ray<S> {
    /// It is `None` if the direction is zero.
    #[inline(always)]
    fn new(simd: S, origin: Vec3A, direction: Vec3A, search: RaySearch<'_>) -> Option<Self> {
        let speed = direction.abs().max_element();
        if speed == 0.0 {
            return None;
        }
        let fastest = direction.abs().cmpeq(Vec3A::splat(speed)).bitmask().trailing_zeros() as usize % 3;
        let axes = [[1, 2, 0], [2, 0, 1], [0, 1, 2]][fastest];
        let scaled = direction / speed;
        let components = scaled.to_array();
        let sign = components[fastest];

        let inverse = scaled.abs().max(Vec3A::splat(LEAST_SLOPE)).copysign(scaled).recip();
        let padding = inverse.abs() * (BOX_PADDING * origin.abs().max_element());
        let offsets = -origin * inverse;
        let runs_backward = inverse.is_negative_bitmask() as usize;
        let [x, y, z] = [runs_backward & 1, runs_backward >> 1 & 1, runs_backward >> 2 & 1];

        let longest = MAX_DISTANCE / speed.max(1.0);
        Some(Self {
            simd,
            origin: origin.to_array(),
            axes,
            slope: [components[axes[0]] * sign, components[axes[1]] * sign],
            sign,
            entry_planes: [3 * x, 1 + 3 * y, 2 + 3 * z],
            exit_planes: [3 - 3 * x, 4 - 3 * y, 5 - 3 * z],
            inverse: inverse.to_array(),
            entry_offsets: (offsets - padding).to_array(),
            exit_offsets: (offsets + padding).to_array(),
            near: search.near.min(longest) * speed,
            far: search.far.min(longest) * speed,
            face: NO_FACE,
        })
    }

    /// `stack` holds the children that are still to be visited, each with the distance at which the ray enters it.
    #[inline(always)]
    fn walk(&mut self, hierarchy: &Hierarchy, root: Child, takes_any: bool, stack: &mut Vec<(Child, f32)>) {
        stack.clear();
        let mut child = root;
        loop {
            if let Some(node) = child.as_node() {
                if let Some(nearest) = self.open_node(&hierarchy.nodes[node], stack) {
                    child = nearest;
                    continue;
                }
            } else {
                self.test_leaf(&hierarchy.leaves[child.leaf()]);
                if takes_any && self.face != NO_FACE {
                    return;
                }
            }

            // A hit that was found since a child was pushed may be nearer than that child.
            loop {
                let Some((next, entry)) = stack.pop() else { return };
                child = next;
                if entry <= self.far {
                    break;
                }
            }
        }
    }

    /// Returns the nearest child that the ray meets, and pushes the others with the nearest on top.
    #[inline(always)]
    fn open_node(&self, node: &Node, stack: &mut Vec<(Child, f32)>) -> Option<Child> {
        let mut entries = [0.0; WIDTH];
        let mut met = 0;
        for first in (0..WIDTH).step_by(Lanes::<S>::COUNT) {
            let mut entry = Lanes::splat(self.simd, self.near);
            let mut exit = Lanes::splat(self.simd, self.far);
            for axis in 0..3 {
                let inverse = entry.constant(self.inverse[axis]);
                let entry_plane = Lanes::load(self.simd, &node.planes[self.entry_planes[axis]][first..]);
                let exit_plane = Lanes::load(self.simd, &node.planes[self.exit_planes[axis]][first..]);
                entry = entry.max(entry_plane.mul_add(inverse, entry.constant(self.entry_offsets[axis])));
                exit = exit.min(exit_plane.mul_add(inverse, exit.constant(self.exit_offsets[axis])));
            }
            entry.store(&mut entries[first..]);
            met |= entry.at_most(exit).bits() << first;
        }

        let mut lanes = set_bits(met);
        let first_lane = lanes.next()? % WIDTH;
        let mut nearest = (node.children[first_lane], entries[first_lane]);
        let bottom = stack.len();
        for lane in lanes {
            let mut other = (node.children[lane % WIDTH], entries[lane % WIDTH]);
            if other.1 < nearest.1 {
                std::mem::swap(&mut other, &mut nearest);
            }
            // This is one step of an insertion sort.
            let mut place = stack.len();
            stack.push(other);
            while place > bottom && stack[place - 1].1 < other.1 {
                stack.swap(place - 1, place);
                place -= 1;
            }
        }
        Some(nearest.0)
    }

    #[inline(always)]
    fn test_leaf(&mut self, leaf: &Leaf) {
        let slope =
            Vector2::new(Lanes::splat(self.simd, self.slope[0]), Lanes::splat(self.simd, self.slope[1]));
        for first in (0..WIDTH).step_by(Lanes::<S>::COUNT) {
            let corners =
                [self.corner(leaf, 0, first), self.corner(leaf, 1, first), self.corner(leaf, 2, first)];
            let hit = crossing(corners, slope);
            let distances = hit.z * self.sign;
            let is_in_range = distances.constant(self.near).at_most(distances)
                & distances.at_most(distances.constant(self.far));

            let hits = (hit.is_hit & is_in_range).bits();
            if hits == 0 {
                continue;
            }
            let distances = distances.to_array();
            for lane in set_bits(hits) {
                let face = leaf.faces[(first + lane) % WIDTH];
                if (distances[lane], face) < (self.far, self.face) {
                    (self.far, self.face) = (distances[lane], face);
                }
            }
        }
    }

    /// One corner of a leaf's faces from `first` on, as [`crossing`] takes it.
    #[inline(always)]
    fn corner(&self, leaf: &Leaf, corner: usize, first: usize) -> Vector3<Lanes<S>> {
        let [x, y, z] = self.axes;
        Vector3::new(
            Lanes::load(self.simd, &leaf.coordinates[x][corner][first..]) - self.origin[x],
            Lanes::load(self.simd, &leaf.coordinates[y][corner][first..]) - self.origin[y],
            Lanes::load(self.simd, &leaf.coordinates[z][corner][first..]) - self.origin[z],
        )
    }
}
