//! The greedy loop that collapses the cheapest edge of one mesh, again and again.
//!
//! A vertex always merges into a neighbour, so each wedge that is left keeps its UVs. Costs almost only rise, so the
//! queue holds old ones, and a vertex's cost is brought up to date only when its turn comes.

use glam::DVec3;

use super::DecimateOptions;
use super::quadric::Quadric;
use super::queue::Queue;
use super::surface::{Fan, Feature, Surface};
use crate::Result;
use crate::device::host;
use crate::mesh::cleanup::vector_area;

/// A vertex with more faces than this waits until its neighbours have merged, which bounds the work for each.
const MAX_VALENCE: usize = 64;
/// The weight of the planes that hold a boundary or a seam in place, as a multiple of an edge's squared length.
const FEATURE_WEIGHT: f64 = 10.0;
/// Merging costs at least as much as an error of this share of the edge's length. So flat regions lose their shortest
/// edges first, and do not turn into slivers.
const LENGTH_PENALTY: f64 = 1e-3;
/// A face's normal may turn by the angle that has this cosine.
const LEAST_COSINE: f64 = 0.25;

/// A neighbour that a vertex could merge into.
#[derive(Clone, Copy)]
struct Candidate {
    cost: f64,
    target: u32,
}

pub(super) struct Simplifier<'a> {
    pub(super) surface: Surface,
    /// For each vertex, the one that it has merged into, which may have merged further since, or else itself.
    pub(super) parents: Vec<u32>,
    /// The positions, centred and at about unit size.
    positions: Vec<DVec3>,
    /// The length that the positions were divided by.
    unit: f64,
    quadrics: Vec<Quadric>,
    options: &'a DecimateOptions,
    /// The fan that is being looked at, and its candidates. They are kept to reuse their memory.
    fan: Fan,
    candidates: Vec<Candidate>,
}

impl<'a> Simplifier<'a> {
    pub(super) fn new(surface: Surface, verts: &[[f32; 3]], options: &'a DecimateOptions) -> Result<Self> {
        let points = || verts.iter().map(|&vertex| glam::Vec3::from(vertex).as_dvec3());
        let (low, high) = (points().fold(DVec3::MAX, DVec3::min), points().fold(DVec3::MIN, DVec3::max));
        let unit = (high - low).max_element().max(f64::MIN_POSITIVE);
        let positions =
            host::collected(verts.len(), points().map(|point| (point - low.midpoint(high)) / unit))?;

        let mut quadrics = host::collected(verts.len(), std::iter::repeat(Quadric::default()))?;
        for (_, vertices, _) in surface.faces() {
            let corners = vertices.map(|vertex| positions[vertex as usize]);
            let plane = Quadric::of_plane(vector_area(corners), corners[0]);
            vertices.into_iter().for_each(|vertex| quadrics[vertex as usize] += plane);
        }
        let parents = host::generated(verts.len(), |vertex| vertex as u32)?;
        Ok(Self {
            surface,
            parents,
            positions,
            unit,
            quadrics,
            options,
            fan: Fan::default(),
            candidates: Vec::new(),
        })
    }

    /// Collapses edges until at most `max_faces` faces are left, or no edge can collapse.
    pub(super) fn run(&mut self, max_faces: usize) -> Result<()> {
        let vertices = 0..self.positions.len() as u32;
        let mut queue = Queue::new(vertices.len())?;
        vertices.clone().for_each(|vertex| self.add_feature_planes(vertex));
        for vertex in vertices {
            if let Some(cost) = self.least_cost(vertex) {
                queue.push(vertex, cost);
            }
        }

        while self.surface.face_count > max_faces
            && let Some(vertex) = queue.pop()
        {
            // The first bound is much quicker to find, and mostly shows that the vertex's turn has not come after all.
            let Some(bound) = self.least_cost(vertex) else { continue };
            if queue.has_cheaper_than(bound) {
                queue.push(vertex, bound);
                continue;
            }
            let Some(Candidate { cost, target }) = self.best_candidate(vertex) else { continue };
            if queue.has_cheaper_than(cost) {
                queue.push(vertex, cost);
                continue;
            }

            self.surface.collapse(vertex, &self.fan, target);
            self.parents[vertex as usize] = target;
            self.quadrics[target as usize] = self.quadrics[target as usize] + self.quadrics[vertex as usize];
            // A neighbour that had left the queue for want of a candidate may have one now.
            for neighbor in self.fan.neighbors() {
                if !queue.contains(neighbor) {
                    queue.push(neighbor, cost);
                }
            }
        }
        Ok(())
    }

    /// Lists the faces at `vertex`, unless it has none or too many.
    fn list_blades(&mut self, vertex: u32) -> Option<()> {
        (1..=MAX_VALENCE)
            .contains(&self.surface.valence(vertex))
            .then(|| self.surface.list_blades(vertex, &mut self.fan))
    }

    /// Adds a plane upright on each boundary or seam at `vertex`, so that moving off it has a cost.
    fn add_feature_planes(&mut self, vertex: u32) {
        if self.list_blades(vertex).is_none() {
            return;
        }
        self.surface.find_features(&mut self.fan);
        let own = self.positions[vertex as usize];
        for Feature { end, blade } in self.fan.boundaries.iter().chain(&self.fan.seams) {
            let along = self.positions[*end as usize] - own;
            let across = along.cross(self.normal(own, blade.ends)).normalize_or_zero();
            self.quadrics[vertex as usize] +=
                Quadric::of_plane(across * (FEATURE_WEIGHT * along.length_squared()), own);
        }
    }

    /// Twice the vector area of the face from `tip` to `ends`.
    fn normal(&self, tip: DVec3, ends: [u32; 2]) -> DVec3 {
        (self.positions[ends[0] as usize] - tip).cross(self.positions[ends[1] as usize] - tip)
    }

    /// The cost of merging `vertex` into `target`, and its weight.
    fn cost(&self, vertex: u32, target: u32) -> (f64, f64) {
        let [from, to] = [vertex, target].map(|end| self.positions[end as usize]);
        let quadric = self.quadrics[vertex as usize] + self.quadrics[target as usize];
        let penalty = LENGTH_PENALTY.powi(2) * from.distance_squared(to) * quadric.weight();
        (quadric.at(to) + penalty, quadric.weight())
    }

    /// The least cost of a collapse of `vertex`, whether or not that is allowed. It also lists the vertex's faces.
    fn least_cost(&mut self, vertex: u32) -> Option<f64> {
        self.list_blades(vertex)?;
        self.fan.blades.iter().map(|blade| self.cost(vertex, blade.ends[0]).0).reduce(f64::min)
    }

    /// The cheapest allowed collapse of the vertex whose faces are listed.
    fn best_candidate(&mut self, vertex: u32) -> Option<Candidate> {
        self.surface.find_features(&mut self.fan);
        let mut candidates = std::mem::take(&mut self.candidates);
        candidates.clear();
        let max_squared_error = (f64::from(self.options.max_error) / self.unit).powi(2);
        let mut offer = |target: u32| {
            let (cost, weight) = self.cost(vertex, target);
            if cost == 0.0 || cost <= max_squared_error * weight {
                candidates.push(Candidate { cost, target });
            }
        };

        // A vertex on a boundary or a seam may only slide along it, and one where several meet must stay.
        match (&self.fan.boundaries[..], &self.fan.seams[..]) {
            _ if !self.fan.is_manifold => {}
            ([], []) => self.fan.neighbors().for_each(offer),
            ([], ends @ [_, _]) => ends.iter().for_each(|feature| offer(feature.end)),
            (ends, []) if !self.options.fixed_boundary => ends.iter().for_each(|feature| offer(feature.end)),
            _ => {}
        }

        candidates.sort_unstable_by(|a, b| a.cost.total_cmp(&b.cost).then(a.target.cmp(&b.target)));
        let best = candidates.iter().copied().find(|&Candidate { target, .. }| {
            !self.folds_a_face(vertex, target) && self.surface.can_collapse(&self.fan, target)
        });
        self.candidates = candidates;
        best
    }

    /// Whether moving `vertex` onto `target` would turn one of its faces too far, or take all of its area.
    fn folds_a_face(&self, vertex: u32, target: u32) -> bool {
        self.fan.blades.iter().filter(|blade| !blade.ends.contains(&target)).any(|blade| {
            let [old, new] =
                [vertex, target].map(|tip| self.normal(self.positions[tip as usize], blade.ends));
            old != DVec3::ZERO
                && old.dot(new) <= LEAST_COSINE * (old.length_squared() * new.length_squared()).sqrt()
        })
    }

    /// How far to move `vertex` along its normal, so that it best fits the faces that it stands for. Flat faces between
    /// points of a curved surface all lie on one side of it, and this takes that bias away.
    pub(super) fn final_offset(&mut self, vertex: u32) -> [f32; 3] {
        if self.list_blades(vertex).is_none() {
            return [0.0; 3];
        }
        self.surface.find_features(&mut self.fan);
        if !self.fan.is_manifold || !self.fan.boundaries.is_empty() {
            return [0.0; 3];
        }
        let own = self.positions[vertex as usize];
        let normal = self
            .fan
            .blades
            .iter()
            .map(|blade| self.normal(own, blade.ends))
            .sum::<DVec3>()
            .normalize_or_zero();
        let distance = self.quadrics[vertex as usize].least_along(own, normal);
        // Rounding must not move a vertex that fits already.
        if distance.abs() < 1e-9 { [0.0; 3] } else { (normal * distance * self.unit).as_vec3().into() }
    }
}
