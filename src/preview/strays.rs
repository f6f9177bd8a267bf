//! Tells the stray points of a cloud from its body, so that they do not decide its framing.

use glam::{DVec3, Vec3};

/// A smaller cloud has no strays, since every point of it is part of its shape.
const MIN_POINTS: usize = 20;
/// The most strays that a cloud can have is its number of points divided by this, rounded up.
const POINTS_PER_STRAY: usize = 50;
/// The most points that are examined to find the middle of a cloud.
const MAX_SAMPLES: usize = 4096;
/// Strays begin where a point is this many times as far from the middle as the one before it.
const GAP: f64 = 1.5;
/// If there is no such gap, strays begin at this multiple of the radius that holds all but the possible strays.
const MAX_REACH: f64 = 3.0;

/// The ball that holds a cloud without its strays.
#[derive(Clone, Copy)]
pub(super) struct Body {
    middle: DVec3,
    squared_radius: f64,
}

impl Body {
    /// A body that has every point.
    pub(super) const WHOLE: Self = Self { middle: DVec3::ZERO, squared_radius: f64::INFINITY };

    pub(super) fn of_cloud(points: &[[f32; 3]]) -> Self {
        if points.len() < MIN_POINTS {
            return Self::WHOLE;
        }
        let median = |axis: usize| {
            let samples = points.iter().step_by(points.len().div_ceil(MAX_SAMPLES));
            let mut values = Vec::from_iter(samples.map(|point| point[axis]));
            values.sort_by(f32::total_cmp);
            f64::from(values[values.len() / 2])
        };
        let middle = DVec3::from([0, 1, 2].map(median));

        let mut squares =
            Vec::from_iter(points.iter().map(|&point| Vec3::from(point).as_dvec3().distance_squared(middle)));
        let last_inner = points.len() - 1 - points.len().div_ceil(POINTS_PER_STRAY);
        let (_, &mut inner, outer) = squares.select_nth_unstable_by(last_inner, f64::total_cmp);
        // If nearly all points are in one place, the others are all that there is to see.
        if !inner.is_normal() {
            return Self::WHOLE;
        }

        outer.sort_unstable_by(f64::total_cmp);
        let mut squared_radius = inner;
        for &square in outer.iter() {
            if square > (GAP * GAP * squared_radius).min(MAX_REACH * MAX_REACH * inner) {
                break;
            }
            squared_radius = square;
        }
        Self { middle, squared_radius }
    }

    pub(super) fn contains(&self, point: DVec3) -> bool {
        point.distance_squared(self.middle) <= self.squared_radius
    }
}
