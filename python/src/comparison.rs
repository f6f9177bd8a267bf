//! The scores of one model against another.

use ferro3d::Device;
use ferro3d::comparison::{Comparison, ComparisonOptions};
use pyo3::prelude::*;

use crate::errors::run;
use crate::models::PyGeometry;

crate::exports!(compare);

/// The items of a dictionary with the fields of `ferro3d.Scores`.
#[derive(IntoPyObject)]
struct Scores {
    chamfer: f64,
    chamfer_l1: f64,
    threshold: f64,
    precision: f32,
    recall: f32,
    f_score: f32,
    hausdorff: f64,
    normal_consistency: Option<f64>,
    volumetric_iou: Option<f32>,
    /// The rows of a matrix for column vectors.
    alignment: Option<[[f64; 4]; 4]>,
}

#[pyfunction]
#[expect(clippy::too_many_arguments, reason = "they are those of the Python function")]
fn compare(
    py: Python<'_>,
    predicted: &PyGeometry,
    truth: &PyGeometry,
    samples: usize,
    threshold: Option<f64>,
    align: bool,
    align_within: Option<f64>,
    seed: u64,
) -> PyResult<Scores> {
    let mut options = ComparisonOptions::default().with_samples(samples).with_icp(align).with_seed(seed);
    if let Some(threshold) = threshold {
        options = options.with_threshold(threshold);
    }
    if let Some(distance) = align_within {
        options = options.with_icp_within(distance);
    }
    run(py, || {
        let comparison = Comparison::new_with(&predicted.0, &truth.0, &options, &Device::cpu())?;
        let scores = comparison.scores()?;
        Ok(Scores {
            chamfer: scores.chamfer,
            chamfer_l1: scores.chamfer_l1,
            threshold: scores.threshold,
            precision: scores.precision,
            recall: scores.recall,
            f_score: scores.f_score,
            hausdorff: scores.hausdorff,
            normal_consistency: scores.normal_consistency,
            volumetric_iou: scores.volumetric_iou,
            alignment: comparison.alignment().map(|matrix| matrix.transpose().to_cols_array_2d()),
        })
    })
}
