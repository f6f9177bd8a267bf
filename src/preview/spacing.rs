//! Measures the gaps between the points of a cloud, to find how large its discs must be.

use glam::Vec3;

use crate::{Array, Pointclouds, Result, knn_points};

/// The most points around which gaps are measured.
const MAX_PROBES: usize = 2000;
/// The number of points that are found around each probe, which is itself the first.
const NEIGHBORS: usize = 32;
/// The share of the gaps that are no wider than the one which is measured. The few wider ones may be beside strays.
const GAP_QUANTILE: f32 = 0.99;
/// The radius is this multiple of that gap. Between random points, about one place in 100,000 then stays uncovered.
const MARGIN: f32 = 1.7;
/// The radius is at most this share of the median distance to the last neighbour, so that the sparse parts of a cloud
/// do not blur its dense ones.
const MAX_SHARE_OF_NEIGHBORHOOD: f32 = 0.8;

/// The radius at which discs around the points cover the surface that they lie on, or `None` if there are too few points
/// to tell. `points` are those of `cloud`, on the host.
///
/// Random samples leave far wider gaps than a scanner's grid of the same density, so the distance to a neighbour does not
/// tell. But the midpoint of two neighbours lies near the surface, and its distance from the cloud is a sample of a gap.
pub(super) fn covering_radius(cloud: &Pointclouds, points: &[[f32; 3]]) -> Result<Option<f32>> {
    if points.len() < NEIGHBORS {
        return Ok(None);
    }
    let probes = points.iter().copied().step_by(points.len().div_ceil(MAX_PROBES));
    let found = knn_points(&Array::from_points(probes, cloud.device())?, cloud, NEIGHBORS)?;

    let mut gaps = Vec::new();
    let mut neighborhoods = Vec::new();
    for indices in found.idx.to_rows::<i32, NEIGHBORS>()? {
        let neighbors = indices.map(|index| Vec3::from(points[index as usize]));
        let probe = neighbors[0];
        neighborhoods.push(probe.distance(neighbors[NEIGHBORS - 1]));
        for &far in &neighbors[NEIGHBORS / 2..] {
            // No point beyond the neighbours can be nearer to this midpoint than the probe is.
            let midpoint = probe.midpoint(far);
            gaps.push(neighbors.iter().map(|neighbor| neighbor.distance(midpoint)).fold(f32::MAX, f32::min));
        }
    }
    let greatest = MAX_SHARE_OF_NEIGHBORHOOD * quantile(&mut neighborhoods, 0.5);
    Ok(Some((MARGIN * quantile(&mut gaps, GAP_QUANTILE)).min(greatest)))
}

fn quantile(values: &mut [f32], share: f32) -> f32 {
    let rank = ((values.len() - 1) as f32 * share) as usize;
    *values.select_nth_unstable_by(rank, f32::total_cmp).1
}
