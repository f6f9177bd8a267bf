//! Neighbour searches, and the distances and losses built on them.

use ferro3d::*;

use crate::Outcome;
use crate::case::{Args, Inputs, Outputs};
use crate::structures::{clouds, meshes};

pub fn run<A: Data>(op: &str, t: &Inputs<'_, A>) -> Outcome<Option<Outputs<A>>> {
    let args = &t.args;
    let norm = if args["norm"] == 1 { Norm::L1 } else { Norm::L2 };
    let area = || -> Outcome<_> {
        Ok(PointMeshOptions::default().with_min_triangle_area(args.parse("min_triangle_area")?))
    };
    Ok(Some(match op {
        "knn_points" | "ball_query" => {
            let (lengths1, lengths2) = (t.counts("lengths1")?, t.counts("lengths2")?);
            let (p1, p2) = ((t.get("p1")?, &lengths1), (t.get("p2")?, &lengths2));
            let found = match op {
                "knn_points" => knn_points(p1, p2, KnnOptions::new(args.parse("K")?).with_norm(norm))?,
                _ => ball_query(p1, p2, args.parse("K")?, args.parse("radius")?)?,
            };
            vec![("knn", knn_gather(p2.0, &found.idx, None)?), ("dists", found.dists), ("idx", found.idx)]
        }
        "knn_gather" => {
            vec![("values", knn_gather(t.get("x")?, t.get("idx")?, Some(&t.counts("lengths")?))?)]
        }
        "sample_farthest_points" => {
            let counts: Vec<usize> = args.parse("K").or_else(|_| args.parse("K").map(|count| vec![count]))?;
            let samples = sample_farthest_points((t.get("points")?, &t.counts("lengths")?), &counts[..])?;
            vec![("points", samples.points), ("idx", samples.idx)]
        }
        "chamfer_distance" => chamfer(t, norm)?,
        "point_mesh_edge_distance" => vec![("loss", point_mesh_edge_distance(&meshes(t)?, &clouds(t)?)?)],
        "point_mesh_face_distance" => {
            vec![("loss", point_mesh_face_distance_with(&meshes(t)?, &clouds(t)?, &area()?)?)]
        }
        "point_face_distance" => vec![
            ("point_to_face", point_face_distance_with(&meshes(t)?, &clouds(t)?, &area()?)?.dists),
            ("face_to_point", face_point_distance_with(&meshes(t)?, &clouds(t)?, &area()?)?.dists),
        ],
        "mesh_edge_loss" => vec![(
            "loss",
            mesh_edge_loss_with(
                &meshes(t)?,
                &EdgeLossOptions::default().with_target_length(args.parse("target_length")?),
            )?,
        )],
        "mesh_normal_consistency" => vec![("loss", mesh_normal_consistency(&meshes(t)?)?)],
        "mesh_laplacian_smoothing" => {
            let methods = [
                ("uniform", LaplacianMethod::Uniform),
                ("cot", LaplacianMethod::Cot),
                ("cotcurv", LaplacianMethod::CotCurv),
            ];
            vec![("loss", mesh_laplacian_smoothing(&meshes(t)?, args.choose("method", &methods)?)?)]
        }
        _ => return Ok(None),
    }))
}

fn chamfer<A: Data>(t: &Inputs<'_, A>, norm: Norm) -> Outcome<Outputs<A>> {
    let (x_lengths, y_lengths) = (t.counts("x_lengths")?, t.counts("y_lengths")?);
    let [x, y] = [("x", &x_lengths), ("y", &y_lengths)].map(|(side, lengths)| -> Outcome<_> {
        let points = PointSets::from((t.get(side)?, lengths));
        Ok(t.optional(&format!("{side}_normals")).into_iter().fold(points, PointSets::with_normals))
    });
    let over_batch =
        [("mean", BatchReduction::Mean), ("sum", BatchReduction::Sum), ("", BatchReduction::None)];
    let options = ChamferOptions::default()
        .with_norm(norm)
        .with_point_reduction(
            t.args
                .choose("point_reduction", &[("mean", PointReduction::Mean), ("sum", PointReduction::Sum)])?,
        )
        .with_batch_reduction(t.args.choose("batch_reduction", &over_batch)?);
    let result = chamfer_distance_with(
        x?,
        y?,
        &t.optional("weights").into_iter().fold(options, ChamferOptions::with_weights),
    )?;
    Ok([("loss", result.loss)]
        .into_iter()
        .chain(result.loss_normals.map(|loss| ("loss_normals", loss)))
        .collect())
}
