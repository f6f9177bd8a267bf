//! `ferro3d compare`: how far apart two shapes are.

use std::path::{Path, PathBuf};

use ferro3d::comparison::{Comparison, ComparisonOptions, Scores};
use ferro3d::glam::DMat4;
use ferro3d::preview::{Background, Look, Preview};
use ferro3d::{Device, Result, io};
use serde_json::{Value, json};

use crate::picture::View;
use crate::sample::MAX_SAMPLES;
use crate::shared::{Limits, count, ensure_has_area, positive, print, shortest, warn, with_spinner};

/// Measures how far a shape A is from a true shape B, in their own units and as they lie
#[derive(clap::Args)]
#[command(
    after_help = "Each mesh is sampled by area, and a cloud is taken whole. For a point of one, d is its exact
distance to the other's surface, or to the other's nearest point if that is a cloud.

  chamfer             the mean of d² from A, plus the mean of d² from B
  chamfer_l1          half the mean of d from A, plus half that from B
  precision, recall   the share of A's points, and of B's, with d below the threshold
  f_score             their harmonic mean
  hausdorff           the greatest d from either, over the samples and the corners of faces
  normal_consistency  half the mean of |cos| between the normals at the two ends of d from A, plus
                      half that from B; absent if a cloud has no normals
  volumetric_iou      the volume inside both, over that inside either; absent for a cloud, and if
                      neither encloses any

Examples:
  ferro3d compare predicted.obj truth.ply
  ferro3d compare scan.ply part.stl --threshold 0.5 --json --picture errors.png
  ferro3d compare scan.ply part.stl --align"
)]
pub(crate) struct Args {
    /// The mesh or cloud to judge
    a: PathBuf,
    /// The mesh or cloud to judge it by
    b: PathBuf,
    /// The number of points to draw from each mesh
    #[arg(short = 'n', long, value_name = "N", default_value_t = 100_000, value_parser = count::<MAX_SAMPLES>)]
    samples: usize,
    /// The distance of the F-score [default: 1% of the diagonal of B's bounding box]
    #[arg(long, value_name = "D", value_parser = positive, allow_negative_numbers = true)]
    threshold: Option<f64>,
    /// First turn and move A onto B by ICP. They must be turned alike to within some tens of degrees, and all of A's
    /// surface must be part of B's
    #[arg(long)]
    align: bool,
    /// Align shapes that overlap only in part, and already lie within about this distance of each other
    #[arg(long, value_name = "D", value_parser = positive, allow_negative_numbers = true)]
    align_within: Option<f64>,
    /// The same seed gives the same figures
    #[arg(long, value_name = "S", default_value_t = 0)]
    seed: u64,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
    /// auto, cpu, wgpu[:N] or cuda[:N]
    #[arg(long, default_value = "auto")]
    device: String,
    /// Draw A in blue where it lies on B, yellow at the threshold, and red from twice that
    #[arg(short = 'o', long, value_name = "OUT.png")]
    picture: Option<PathBuf>,
    #[command(flatten)]
    view: View,
    #[command(flatten)]
    limits: Limits,
}

pub(crate) fn run(args: &Args) -> Result<()> {
    let a = with_spinner("reading", || args.limits.load_precisely(&args.a))?;
    let b = with_spinner("reading", || args.limits.load_precisely(&args.b))?;
    ensure_has_area(&args.a, &a.geometry)?;
    ensure_has_area(&args.b, &b.geometry)?;

    let device = args.device.parse()?;
    let comparison = with_spinner("sampling", || Comparison::new_with(&a, &b, &args.options(), &device))?;
    if let Some(path) = &args.picture {
        with_spinner("drawing", || save_picture(path, &comparison, &args.view, &device))?;
    }
    let scores = with_spinner("comparing", || comparison.scores())?;

    if args.json {
        print_json(&scores, comparison.alignment())?;
    } else {
        print_table(&scores, comparison.alignment(), b.origin != [0.0; 3])?;
    }
    warn(&args.a, &a.warnings);
    warn(&args.b, &b.warnings);
    Ok(())
}

impl Args {
    fn options(&self) -> ComparisonOptions {
        let mut options =
            ComparisonOptions::default().with_samples(self.samples).with_icp(self.align).with_seed(self.seed);
        if let Some(threshold) = self.threshold {
            options = options.with_threshold(threshold);
        }
        if let Some(distance) = self.align_within {
            options = options.with_icp_within(distance);
        }
        options
    }
}

fn save_picture(path: &Path, comparison: &Comparison, view: &View, device: &Device) -> Result<()> {
    let preview = Preview::new(&comparison.error_colors()?, &view.single(comparison.unit()), device)?;
    io::save_image(path, &preview.picture(0, Look::Phong, Background::Transparent)?)
}

/// The scores with their names, in the order in which they are printed.
fn named(scores: &Scores) -> [(&'static str, Option<f64>); 9] {
    [
        ("chamfer", Some(scores.chamfer)),
        ("chamfer_l1", Some(scores.chamfer_l1)),
        ("threshold", Some(scores.threshold)),
        ("precision", Some(shortest(scores.precision))),
        ("recall", Some(shortest(scores.recall))),
        ("f_score", Some(shortest(scores.f_score))),
        ("hausdorff", Some(scores.hausdorff)),
        ("normal_consistency", scores.normal_consistency),
        ("volumetric_iou", scores.volumetric_iou.map(shortest)),
    ]
}

fn print_json(scores: &Scores, alignment: Option<DMat4>) -> Result<()> {
    let mut object = Value::from_iter(named(scores));
    if let Some(alignment) = alignment {
        object["alignment"] = json!(alignment.transpose().to_cols_array_2d());
    }
    print(format_args!("{object:#}"))
}

fn print_table(scores: &Scores, alignment: Option<DMat4>, is_far_from_zero: bool) -> Result<()> {
    for (name, value) in named(scores) {
        if let Some(value) = value {
            print(format_args!("{name:20}{}", value as f32))?;
        }
    }
    let Some(rows) = alignment.map(|matrix| matrix.transpose()) else { return Ok(()) };
    // Far from zero, the few digits of a float would put the shape metres away.
    if is_far_from_zero {
        print(format_args!("{:20}{:?}", "alignment", rows.to_cols_array_2d()))
    } else {
        print(format_args!("{:20}{:?}", "alignment", rows.as_mat4().to_cols_array_2d()))
    }
}
