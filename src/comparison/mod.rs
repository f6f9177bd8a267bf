//! Scores a mesh or a cloud against a true one, as reconstruction papers do. `ferro3d compare` prints these scores.
//!
//! Each mesh is sampled by area, and a cloud is taken whole. The distance of a point is its exact distance to the other
//! shape's surface, or to the other's nearest point if that is a cloud. For scores between batches of point sets, and
//! for gradients, see [`chamfer_distance`](crate::chamfer_distance) and [`f_score`](crate::f_score).
//!
//! ```
//! use ferro3d::comparison::{Comparison, ComparisonOptions};
//! use ferro3d::{Device, io};
//!
//! let device = Device::cpu();
//! let predicted = io::load("assets/pawn.obj", &device)?;
//! let truth = io::load("assets/knot.obj", &device)?;
//! let options = ComparisonOptions::default().with_samples(1000);
//! let scores = Comparison::new_with(&predicted, &truth, &options, &device)?.scores()?;
//! assert!(scores.chamfer_l1 > 0.0 && scores.chamfer_l1 <= scores.hausdorff);
//! # Ok::<(), ferro3d::Error>(())
//! ```

mod alignment;
mod shape;

use glam::{DMat4, DVec3, Vec3};

use crate::error::ensure;
use crate::io::{Geometry, Model};
use crate::loss::square_roots;
use crate::structures::maxima;
use crate::volume::count_overlap;
use crate::{Array, Data, Device, FScore, Pointclouds, Result, Rng, SubdivideMeshes, TexturesVertex};
use shape::Shape;

/// The default threshold, as a share of the diagonal of the true shape's bounding box.
const DEFAULT_THRESHOLD: f64 = 0.01;
/// A mesh is subdivided up to this many faces, so that its vertices can show the error.
const PAINTED_FACES: usize = 400_000;
/// The colours of no error, of the threshold, and of twice that or more.
const RAMP: [Vec3; 3] = [Vec3::new(0.35, 0.55, 0.95), Vec3::new(1.0, 0.9, 0.3), Vec3::new(0.9, 0.1, 0.1)];

/// The options of a [`Comparison`].
#[derive(Clone, Debug)]
pub struct ComparisonOptions {
    samples: usize,
    threshold: Option<f64>,
    icp: bool,
    icp_max_distance: Option<f64>,
    seed: u64,
}

impl Default for ComparisonOptions {
    fn default() -> Self {
        Self { samples: 100_000, threshold: None, icp: false, icp_max_distance: None, seed: 0 }
    }
}

impl ComparisonOptions {
    /// Sets the number of points to draw from each mesh. The default is 100,000.
    pub fn with_samples(self, samples: usize) -> Self {
        Self { samples, ..self }
    }

    /// Sets the distance of the F-score. The default is 1% of the diagonal of the true shape's bounding box.
    pub fn with_threshold(self, threshold: f64) -> Self {
        Self { threshold: Some(threshold), ..self }
    }

    /// First moves the predicted shape onto the true one by ICP. They must be turned alike to within some tens of
    /// degrees, and all of the predicted surface must be part of the true one.
    pub fn with_icp(self, icp: bool) -> Self {
        Self { icp, ..self }
    }

    /// Turns ICP on, for shapes that overlap only in part. It pairs only points within this distance, in the models'
    /// units, so the shapes must already lie about that near. The scores still count every point.
    pub fn with_icp_within(self, max_distance: f64) -> Self {
        Self { icp: true, icp_max_distance: Some(max_distance), ..self }
    }

    /// Sets the seed of the sampling. The same seed gives the same scores.
    pub fn with_seed(self, seed: u64) -> Self {
        Self { seed, ..self }
    }
}

/// The result of [`Comparison::scores`]. Lengths are in the models' own units.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Scores {
    /// The mean squared distance from the predicted shape, plus that from the true one.
    pub chamfer: f64,
    /// Half the mean distance from the predicted shape, plus half that from the true one.
    pub chamfer_l1: f64,
    /// The distance below which a point counts as near.
    pub threshold: f64,
    /// The share of the predicted points that are near the true shape.
    pub precision: f32,
    /// The share of the true points that are near the predicted shape.
    pub recall: f32,
    /// The harmonic mean of precision and recall.
    pub f_score: f32,
    /// The greatest distance from either shape, over its samples and the corners of its faces.
    pub hausdorff: f64,
    /// The mean absolute cosine between the normals at the two ends of each distance, averaged over both directions.
    /// It is `None` if a cloud has no normals.
    pub normal_consistency: Option<f64>,
    /// The [volumetric IoU](crate::volumetric_iou), from as many points as each mesh has samples. It is `None` if either
    /// shape is a cloud, or if neither encloses any of the points.
    pub volumetric_iou: Option<f32>,
}

/// A predicted and a true shape, sampled and ready to be scored.
///
/// Both are moved and scaled together to about unit size at the origin, so `f32` serves shapes of any size, anywhere.
#[derive(Debug)]
pub struct Comparison {
    predicted: Shape,
    truth: Shape,
    /// The length, in the models' units, that both shapes were divided by.
    unit: f64,
    /// The distance of the F-score, in the models' units.
    threshold: f64,
    alignment: Option<DMat4>,
    /// The source of the points that measure volumes.
    rng: Rng,
}

impl Comparison {
    /// Samples both models on `device`. They may have different [origins](Model::origin).
    ///
    /// # Errors
    ///
    /// It fails if a model is not one shape, has no points or is a mesh with no area, or if memory runs out.
    pub fn new(predicted: &Model, truth: &Model, device: &Device) -> Result<Self> {
        Self::new_with(predicted, truth, &ComparisonOptions::default(), device)
    }

    /// As [`new`](Self::new), with options, which may also ask to align the models.
    ///
    /// # Errors
    ///
    /// It also fails if the number of samples or a distance is not above 0, or if ICP finds no pair within its distance.
    pub fn new_with(
        predicted: &Model,
        truth: &Model,
        options: &ComparisonOptions,
        device: &Device,
    ) -> Result<Self> {
        ensure!(options.samples > 0, "samples", "must be at least 1");
        ensure!(options.threshold.is_none_or(|threshold| threshold > 0.0), "threshold", "must be above 0");
        ensure!(
            options.icp_max_distance.is_none_or(|distance| distance > 0.0),
            "alignment",
            "the distance must be above 0"
        );
        shape::ensure_comparable("predicted", &predicted.geometry)?;
        shape::ensure_comparable("truth", &truth.geometry)?;

        let [low, high] = truth.geometry.bounds()?;
        let diagonal = low.distance(high);
        let unit = if diagonal > 0.0 { diagonal } else { 1.0 };
        let center = low.midpoint(high);
        let truth_origin = DVec3::from(truth.origin);

        let mut rng = Rng::new(options.seed);
        let mut normalized = |model: &Model| {
            // Each model may measure its positions from an origin of its own.
            let center = center + (truth_origin - DVec3::from(model.origin));
            Shape::new(&model.geometry, center, unit, options.samples, &mut rng, device)
        };
        let mut predicted = normalized(predicted)?;
        let truth = normalized(truth)?;

        let mut alignment = None;
        if options.icp {
            let (moving, fixed) = (predicted.samples(), truth.samples());
            let motion = match options.icp_max_distance {
                Some(distance) => alignment::of_overlap(moving, fixed, (distance / unit) as f32)?,
                None => alignment::of_wholes(moving, fixed)?,
            };
            predicted.move_by(&motion)?;

            let to_files =
                DMat4::from_translation(center + truth_origin) * DMat4::from_scale(DVec3::splat(unit));
            // The motion is found between the normalized shapes, and is converted to the files' coordinates.
            alignment = Some(to_files * alignment::matrix_of(&motion)? * to_files.inverse());
        }
        let threshold = options.threshold.unwrap_or(DEFAULT_THRESHOLD * unit);
        Ok(Self { predicted, truth, unit, threshold, alignment, rng })
    }

    /// Measures the distances in both directions.
    ///
    /// # Errors
    ///
    /// It fails only if the device does, as when memory runs out.
    pub fn scores(&self) -> Result<Scores> {
        let forward = self.truth.nearest(self.predicted.samples())?;
        let backward = self.predicted.nearest(self.truth.samples())?;
        let near = FScore::of(&forward.distances, &backward.distances, (self.threshold / self.unit) as f32)?;

        let mean = |values: &Array| values.mean()?.item().map(f64::from);
        let mut chamfer = 0.0;
        let mut chamfer_l1 = 0.0;
        for squares in [&forward.distances.squares, &backward.distances.squares] {
            chamfer += mean(squares)? * self.unit * self.unit;
            chamfer_l1 += mean(&square_roots(squares)?)? * self.unit / 2.0;
        }
        let cosines = forward.mean_cosine.zip(backward.mean_cosine);

        // The farthest point of a surface is often a corner, which random samples never hit.
        let mut searches = vec![forward, backward];
        for (from, to) in [(&self.predicted, &self.truth), (&self.truth, &self.predicted)] {
            if let Some(corners) = from.corners()? {
                searches.push(to.nearest(&corners)?);
            }
        }
        let mut greatest_square = 0.0;
        for search in &searches {
            greatest_square =
                maxima(&search.distances.squares, &search.distances.layout)?.item()?.max(greatest_square);
        }

        Ok(Scores {
            chamfer,
            chamfer_l1,
            threshold: self.threshold,
            precision: near.precision.item()?,
            recall: near.recall.item()?,
            f_score: near.f_score.item()?,
            hausdorff: f64::from(greatest_square).sqrt() * self.unit,
            normal_consistency: cosines.map(|(forward, backward)| forward / 2.0 + backward / 2.0),
            volumetric_iou: self.volumetric_iou()?,
        })
    }

    fn volumetric_iou(&self) -> Result<Option<f32>> {
        let Some((predicted, truth)) = self.predicted.mesh().zip(self.truth.mesh()) else { return Ok(None) };
        let samples = self.truth.samples().num_points_per_cloud()[0];
        let [in_both, in_either] = count_overlap(predicted, truth, samples, &mut self.rng.clone())?;
        let (in_both, in_either) = (in_both.item()?, in_either.item()?);
        Ok((in_either > 0.0).then(|| in_both / in_either))
    }

    /// The rigid motion that took the predicted shape onto the true one, for column vectors in the files' coordinates.
    /// It is `None` unless the options asked for ICP.
    pub fn alignment(&self) -> Option<DMat4> {
        self.alignment
    }

    /// The length, in the models' units, of one unit of [`Self::error_colors`].
    pub fn unit(&self) -> f64 {
        self.unit
    }

    /// Returns the predicted shape at about unit size, coloured by its distance from the true one: blue where it lies
    /// on it, yellow at the threshold, and red from twice that.
    ///
    /// # Errors
    ///
    /// It fails only if the device does, as when memory runs out.
    pub fn error_colors(&self) -> Result<Geometry> {
        let Some(mut mesh) = self.predicted.mesh().cloned() else {
            let cloud = self.predicted.samples();
            return Ok(Geometry::Cloud(cloud.with_features(&self.colors_at(cloud.points_packed())?)?));
        };
        while 4 * mesh.num_faces_per_mesh()[0] <= PAINTED_FACES {
            mesh = SubdivideMeshes::new(&mesh)?.apply(&mesh)?;
        }
        let colors = self.colors_at(mesh.verts_packed())?;
        Ok(Geometry::Mesh(mesh.with_textures(TexturesVertex::new(&colors)?)?))
    }

    /// The colour on [`RAMP`] for the distance of each of `points` from the true shape.
    fn colors_at(&self, points: &Array) -> Result<Array> {
        let threshold = self.threshold / self.unit;
        let color = |&square: &f32| match (f64::from(square).sqrt() / threshold) as f32 {
            level if level < 1.0 => RAMP[0].lerp(RAMP[1], level),
            level => RAMP[1].lerp(RAMP[2], level.min(2.0) - 1.0),
        };
        let squares = self.truth.nearest(&Pointclouds::new(points)?)?.distances.squares;
        Array::from_points(squares.values::<f32>()?.iter().map(color), points.device())
    }
}
