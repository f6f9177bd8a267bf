//! Alignment, surface extraction and the other operators.

use ferro3d::glam::Vec3;
use ferro3d::*;

use crate::Outcome;
use crate::case::{Args, Inputs, Outputs};
use crate::structures::{clouds, meshes};
use crate::volumes::MODES;

pub fn run<A: Data>(op: &str, t: &Inputs<'_, A>) -> Outcome<Option<Outputs<A>>> {
    let args = &t.args;
    let alignment = AlignmentOptions::default()
        .with_estimate_scale(args["estimate_scale"] == true)
        .with_allow_reflection(args["allow_reflection"] == true);
    let parts = |found: SimilarityTransform<A>| {
        vec![("R", found.rotation), ("T", found.translation), ("s", found.scale)]
    };
    Ok(Some(match op {
        "corresponding_points_alignment" => parts(corresponding_points_alignment_with(
            t.get("X")?,
            t.get("Y")?,
            t.optional("weights"),
            &alignment,
        )?),
        "iterative_closest_point" => {
            let (x, y) = (
                Pointclouds::from_list(&t.split("X", "num_X")?)?,
                Pointclouds::from_list(&t.split("Y", "num_Y")?)?,
            );
            let options = IcpOptions::default()
                .with_alignment(alignment)
                .with_max_iterations(args.parse("max_iterations")?)
                .with_relative_rmse_threshold(args.parse("relative_rmse_thr")?);
            let found = iterative_closest_point_with(&x, &y, &options)?;
            parts(found.transform)
                .into_iter()
                .chain([("rmse", found.rmse), ("Xt", packed(&found.points, &x)?)])
                .collect()
        }
        "efficient_pnp" => {
            let found = efficient_pnp(t.get("x")?, t.get("y")?, t.optional("weights"))?;
            vec![("R", found.rotation), ("T", found.translation), ("x_cam", found.x_cam)]
        }
        "estimate_pointcloud_normals" => {
            let options = NormalsOptions::from(args.parse::<usize>("neighborhood_size")?)
                .with_disambiguate_directions(args.parse("disambiguate_directions")?);
            let clouds = clouds(t)?;
            let normals = packed(&estimate_pointcloud_normals(&clouds, options)?, &clouds)?;
            let (len, frames) =
                (normals.shape()[0], estimate_pointcloud_local_coord_frames(&clouds, options)?);
            let outer = normals.reshape(&[len, 3, 1])?.mul(&normals.reshape(&[len, 1, 3])?)?;
            vec![("normal_outer", outer), ("curvatures", packed(&frames.curvatures, &clouds)?)]
        }
        "box3d_overlap" => {
            let overlap = box3d_overlap(t.get("boxes1")?, t.get("boxes2")?)?;
            vec![("vol", overlap.vol), ("iou", overlap.iou)]
        }
        "marching_cubes" => {
            let options = MarchingCubesOptions::from(args.parse::<f32>("isolevel")?)
                .with_local_coords(args.parse("return_local_coords")?);
            invariants(t, &marching_cubes(t.get("vol_batch")?, options)?)?
        }
        "cubify" => {
            let aligns = [
                ("topleft", CubifyAlign::TopLeft),
                ("corner", CubifyAlign::Corner),
                ("center", CubifyAlign::Center),
            ];
            let options =
                CubifyOptions::from(args.parse::<f32>("thresh")?).with_align(args.choose("align", &aligns)?);
            invariants(t, &cubify(t.get("voxels")?, options)?)?
        }
        "graph_conv" => {
            let layer = GraphConv::new(
                (t.get("w0_weight")?, t.get("w0_bias")?),
                (t.get("w1_weight")?, t.get("w1_bias")?),
            )?;
            vec![(
                "features",
                layer.with_directed(args.parse("directed")?).forward(t.get("verts")?, t.get("edges")?)?,
            )]
        }
        "vert_align" => {
            let sampling = GridSampling::default()
                .with_mode(args.choose("interp_mode", &MODES)?)
                .with_padding(args.choose(
                    "padding_mode",
                    &[("zeros", PaddingMode::Zeros), ("border", PaddingMode::Border)],
                )?)
                .with_align_corners(args.parse("align_corners")?);
            vec![("features", vert_align_with(&[t.get("feats")?], &meshes(t)?, &sampling)?)]
        }
        "taubin_smoothing" => {
            let options = TaubinOptions::default()
                .with_rates(args.parse("lambd")?, args.parse("mu")?)
                .with_iterations(args.parse("num_iter")?);
            vec![("verts", taubin_smoothing_with(&meshes(t)?, &options)?.verts_packed().share())]
        }
        _ => return Ok(None),
    }))
}

fn packed<A: Data>(padded: &A, like: &Pointclouds<A>) -> Outcome<A> {
    Ok(Pointclouds::from_padded(padded, Some(&like.num_points_per_cloud()))?.points_packed().share())
}

/// What does not depend on the order of vertices and faces.
fn invariants<A: Data>(t: &Inputs<'_, A>, meshes: &Meshes<A>) -> Outcome<Outputs<A>> {
    let (mut sorted, mut areas, mut volumes) = (Vec::new(), Vec::new(), Vec::new());
    for (verts, faces) in meshes.verts_list()?.iter().zip(meshes.faces_list()?) {
        let (verts, faces) = (verts.to_array()?.to_rows::<f32, 3>()?, faces.to_array()?.to_rows::<i32, 3>()?);
        let mut columns = [0, 1, 2].map(|axis| Vec::from_iter(verts.iter().map(|vertex| vertex[axis])));
        columns.iter_mut().for_each(|column| column.sort_by(f32::total_cmp));
        sorted.extend((0..verts.len()).map(|row| columns.each_ref().map(|column| column[row])));
        let triangles = || {
            faces.iter().map(|face| face.map(|corner| Vec3::from_array(verts[corner as usize]).as_dvec3()))
        };
        areas.push(triangles().map(|[a, b, c]| (b - a).cross(c - a).length() / 2.0).sum::<f64>() as f32);
        volumes.push(triangles().map(|[a, b, c]| a.dot(b.cross(c)) / 6.0).sum::<f64>() as f32);
    }
    let export =
        |values: &[f32], shape: &[usize]| A::from_array(&Array::from_slice(values, shape, t.device)?);
    Ok(vec![
        ("sorted_verts", export(sorted.as_flattened(), &[sorted.len(), 3])?),
        ("num_verts", t.export_counts(&meshes.num_verts_per_mesh())?),
        ("num_faces", t.export_counts(&meshes.num_faces_per_mesh())?),
        ("area", export(&areas, &[meshes.len()])?),
        ("signed_volume", export(&volumes, &[meshes.len()])?),
    ])
}
