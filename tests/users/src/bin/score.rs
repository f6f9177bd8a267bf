//! Scores predicted meshes against the truth: `score MODEL`. The predictions are noisy copies.

use ferro3d::prelude::*;
use ferro3d::{hausdorff_distance, join_meshes_as_batch};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let (device, mut rng) = (Device::best()?, Rng::new(0));
    let truth = io::load_mesh(std::env::args().nth(1).ok_or("usage: score MODEL")?, &device)?;
    let noise: Array = rng.normal(truth.verts_packed().shape(), &device)?;
    let levels = [0.0, 0.01, 0.05];
    let predictions = levels.iter().map(|&level| truth.offset_verts(&noise.affine(level, 0.0)?));
    let predictions = join_meshes_as_batch(&predictions.collect::<Result<Vec<_>, _>>()?)?;

    let predicted = sample_points_from_meshes(&predictions, 50_000, &mut rng)?;
    let wanted = sample_points_from_meshes(&truth, 50_000, &mut rng)?;
    let scores = f_score(&predicted, &wanted, 0.02)?.f_score.to_vec::<f32>()?;
    let worst = hausdorff_distance(&predicted, &wanted)?.to_vec::<f32>()?;
    for (index, level) in levels.iter().enumerate() {
        let chamfer = chamfer_distance(&predicted.get(index)?, &wanted)?.item()?;
        println!("noise {level}: chamfer {chamfer:.6}, F-score {:.3}, Hausdorff {:.3}", scores[index], worst[index]);
    }
    assert!(scores[0] > 0.99 && scores[2] < scores[1] && worst.is_sorted());
    Ok(())
}
