//! Primitives and batched containers.

use ferro3d::{Data, Meshes, Pointclouds, SubdivideMeshes, ico_sphere, torus};

use crate::Outcome;
use crate::case::{Args, Inputs, Outputs};

pub fn meshes<A: Data>(t: &Inputs<'_, A>) -> Outcome<Meshes<A>> {
    Ok(Meshes::from_packed(
        t.get("verts")?,
        t.get("faces")?,
        &t.counts("num_verts")?,
        &t.counts("num_faces")?,
    )?)
}

pub fn clouds<A: Data>(t: &Inputs<'_, A>) -> Outcome<Pointclouds<A>> {
    let mut clouds = Pointclouds::from_packed(t.get("points")?, &t.counts("num_points")?)?;
    if let Some(normals) = t.optional("normals") {
        clouds = clouds.with_normals(normals)?;
    }
    if let Some(features) = t.optional("features") {
        clouds = clouds.with_features(features)?;
    }
    Ok(clouds)
}

pub fn run<A: Data>(op: &str, t: &Inputs<'_, A>) -> Outcome<Option<Outputs<A>>> {
    let args = &t.args;
    Ok(Some(match op {
        "ico_sphere" => single(&ico_sphere(args.parse("level")?, t.device)?)?,
        "torus" => single(&torus(
            args.parse("r")?,
            args.parse("R")?,
            args.parse("sides")?,
            args.parse("rings")?,
            t.device,
        )?)?,
        "meshes_layout" => meshes_layout(t)?,
        "pointclouds_layout" => pointclouds_layout(&clouds(t)?)?,
        "verts_normals" => vec![("normals", meshes(t)?.verts_normals_packed()?)],
        "faces_normals" => vec![("normals", meshes(t)?.faces_normals_packed()?)],
        "faces_areas" => vec![("areas", meshes(t)?.faces_areas_packed()?)],
        "meshes_bounds" => vec![("bounds", meshes(t)?.bounding_boxes()?)],
        "subdivide_meshes" => subdivided(t)?,
        _ => return Ok(None),
    }))
}

fn single<A: Data>(mesh: &Meshes) -> Outcome<Outputs<A>> {
    let mesh = mesh.convert::<A>()?;
    Ok(vec![("verts", mesh.verts_packed().share()), ("faces", mesh.faces_packed()?)])
}

fn subdivided<A: Data>(t: &Inputs<'_, A>) -> Outcome<Outputs<A>> {
    let subdivide = SubdivideMeshes::new(&meshes(t)?)?;
    let finer = subdivide.apply(&meshes(t)?)?;
    let mut outputs = vec![
        ("verts", finer.verts_packed().share()),
        ("faces", A::concat(&finer.faces_list()?.iter().collect::<Vec<_>>(), 0)?),
        ("num_verts", t.export_counts(&finer.num_verts_per_mesh())?),
        ("num_faces", t.export_counts(&finer.num_faces_per_mesh())?),
    ];
    if let Some(features) = t.optional("feats") {
        outputs.push(("feats", subdivide.apply_to_features(features)?));
    }
    Ok(outputs)
}

fn meshes_layout<A: Data>(t: &Inputs<'_, A>) -> Outcome<Outputs<A>> {
    let meshes = meshes(t)?;
    Ok(vec![
        ("verts_padded", meshes.verts_padded()?),
        ("faces_padded", meshes.faces_padded()?),
        ("faces_packed", meshes.faces_packed()?),
        ("verts_packed_to_mesh_idx", meshes.verts_packed_to_mesh_idx()?),
        ("faces_packed_to_mesh_idx", meshes.faces_packed_to_mesh_idx()?),
        ("mesh_to_verts_packed_first_idx", meshes.mesh_to_verts_packed_first_idx()?),
        ("mesh_to_faces_packed_first_idx", meshes.mesh_to_faces_packed_first_idx()?),
        ("verts_padded_to_packed_idx", meshes.verts_padded_to_packed_idx()?),
        ("edges_packed", meshes.edges_packed()?),
        ("edges_packed_to_mesh_idx", meshes.edges_packed_to_mesh_idx()?),
        ("mesh_to_edges_packed_first_idx", meshes.mesh_to_edges_packed_first_idx()?),
        ("num_edges_per_mesh", t.export_counts(&meshes.num_edges_per_mesh()?)?),
        ("faces_packed_to_edges_packed", meshes.faces_packed_to_edges_packed()?),
    ])
}

fn pointclouds_layout<A: Data>(clouds: &Pointclouds<A>) -> Outcome<Outputs<A>> {
    Ok(vec![
        ("points_padded", clouds.points_padded()?),
        ("normals_padded", clouds.normals_padded()?.ok_or("no normals")?),
        ("features_padded", clouds.features_padded()?.ok_or("no features")?),
        ("packed_to_cloud_idx", clouds.packed_to_cloud_idx()?),
        ("cloud_to_packed_first_idx", clouds.cloud_to_packed_first_idx()?),
        ("padded_to_packed_idx", clouds.padded_to_packed_idx()?),
    ])
}
