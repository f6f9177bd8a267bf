//! Dropping the points that lie far from the rest.

use super::EditedClouds;
use crate::array::Data;
use crate::device::host;
use crate::error::ensure;
use crate::spatial::{Found, Points, Rule, Search};
use crate::{Pointclouds, Result};

impl<A: Data> Pointclouds<A> {
    /// Drops each point whose mean distance to its `neighbors` nearest points is over `std_ratio` standard deviations
    /// above the mean of that in its cloud. As in Open3D, a point is among its own neighbours. Usual values are 20 and 2.
    ///
    /// ```
    /// use ferro3d::prelude::*;
    ///
    /// let device = Device::cpu();
    /// let stray = Array::from_rows(&[[9.0, 0.0, 0.0]], &device)?;
    /// let scan = Pointclouds::new(&Array::concat(&[&stray, ico_sphere(2, &device)?.verts_packed()], 0)?)?;
    /// let kept = scan.remove_statistical_outliers(8, 2.0)?;
    /// assert_eq!((kept.clouds.num_points_per_cloud(), kept.point_map.to_vec::<i32>()?[0]), (vec![162], -1));
    /// # Ok::<(), ferro3d::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// Fails if `neighbors` is below 2, if `std_ratio` is negative or not finite, or if a point is not finite.
    pub fn remove_statistical_outliers(&self, neighbors: usize, std_ratio: f32) -> Result<EditedClouds<A>> {
        ensure!(neighbors >= 2, "neighbors", "must be at least 2, got {neighbors}");
        ensure!(
            (0.0..=f32::MAX).contains(&std_ratio),
            "std_ratio",
            "must be finite and at least 0, got {std_ratio}"
        );

        // All points of a cloud have equally many neighbours, so the sums rank them as the means would.
        let sums = self.own_neighbors(neighbors, Rule::default())?.distances.sqrt()?.sum_axis(1)?;
        let sums = sums.values::<f32>()?;
        let mut kept = Vec::new();
        for rows in self.layout().ranges() {
            let values = || sums[rows.clone()].iter().copied().map(f64::from);
            let mean = values().sum::<f64>() / rows.len() as f64;
            let variance =
                values().map(|value| (value - mean).powi(2)).sum::<f64>() / (rows.len().max(2) - 1) as f64;
            let limit = (mean + f64::from(std_ratio) * variance.sqrt()) as f32;
            host::extend(&mut kept, rows.filter(|&row| sums[row] <= limit))?;
        }
        self.keep_only(kept)
    }

    /// Drops each point that has fewer than `neighbors` others nearer than `radius`.
    ///
    /// # Errors
    ///
    /// Fails if `radius` is not above 0, or if a point is not finite.
    pub fn remove_radius_outliers(&self, neighbors: usize, radius: f32) -> Result<EditedClouds<A>> {
        ensure!(radius > 0.0, "radius", "must be above 0, got {radius}");
        if neighbors >= self.layout().max_len() {
            return self.keep_only(Vec::new());
        }

        // The search finds the point itself too, so a point has enough others if its list is full.
        let rule =
            Rule { ball: Some((radius * radius).clamp(f32::MIN_POSITIVE, f32::MAX)), ..Rule::default() };
        let last_neighbors = self.own_neighbors(neighbors + 1, rule)?.indices.narrow(1, neighbors, 1)?;
        self.keep_only(last_neighbors.greater_equal(0.0)?.nonzero_places()?)
    }

    /// Searches for up to `k` neighbours of each point in its own cloud.
    pub(super) fn own_neighbors(&self, k: usize, rule: Rule) -> Result<Found> {
        let shapes = &Points::new("points", self.into())?.shapes;
        let k = k.min(self.layout().max_len()).max(1);
        Search { queries: shapes, targets: shapes, k, rule }.run()
    }
}
