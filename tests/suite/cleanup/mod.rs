//! Cleaning up meshes, against loops over all pairs and against pictures.

mod decimation;
mod models;
mod topology;
mod welding;

use ferro3d::*;

use crate::Outcome;
use crate::checks::*;

/// The same faces, each with three vertices of its own.
fn unwelded(mesh: &Meshes) -> Result<Meshes> {
    let corners = mesh.verts_packed().gather(&mesh.faces_packed()?)?.to_rows()?;
    crate::scenes::triangles(&corners, mesh.device())
}

fn faces_of(mesh: &Meshes) -> Result<Vec<[u32; 3]>> {
    Ok(mesh
        .faces_packed()?
        .to_rows::<i32, 3>()?
        .into_iter()
        .map(|face| face.map(|vertex| vertex as u32))
        .collect())
}

fn with_faces(mesh: &Meshes, faces: &[[u32; 3]]) -> Result<Meshes> {
    Meshes::from_triangles(mesh.verts_packed().to_rows::<f32, 3>()?, faces, mesh.device())
}

/// Random textures of each kind, for one mesh. Vertices in one place have one colour.
fn painted_in_every_way(mesh: &Meshes) -> Result<Vec<Meshes>> {
    let (rng, device, faces) = (&mut seeded(220), mesh.device(), mesh.num_faces_per_mesh()[0]);
    let corner_rows = Array::from_slice(&Vec::from_iter(0..3 * faces as i32), &[faces, 3], device)?;
    let maps = [random(rng, &[4, 4, 3], 0.0, 1.0, device)?, random(rng, &[3, 5, 3], 0.0, 1.0, device)?];
    let face_maps = Vec::from_iter((0..faces).map(|face| face % 2));
    let uv = TexturesUv::from_maps(
        &maps,
        &random(rng, &[3 * faces, 2], 0.0, 1.0, device)?,
        &corner_rows,
        &face_maps,
    )?;

    let mut all = vec![
        mesh.with_textures(TexturesVertex::new(&mesh.verts_packed().sin()?.abs()?)?)?,
        mesh.with_textures(uv)?,
        mesh.with_textures(TexturesAtlas::new(&random(rng, &[faces, 3, 3, 3], 0.0, 1.0, device)?)?)?,
    ];
    let side_by_side = [all[1].offset_verts([-1.2, 0.0, 0.0])?, all[2].offset_verts([1.2, 0.0, 0.0])?];
    all.push(join_meshes_as_scene(&side_by_side)?);
    Ok(all)
}

fn picture(mesh: &Meshes, shader: impl Shader<Array>) -> Result<Array> {
    MeshRenderer::new(40, shader).render(mesh, &Cameras::orbit(3.1, 23.0, 11.0, mesh.device())?)
}

/// Checks that each new vertex and face is where its source was, and that the maps lead back from the sources.
#[track_caller]
fn assert_consistent(old: &Meshes, edited: &EditedMeshes) -> Outcome {
    let sources = old.verts_packed().gather(&edited.vertex_sources)?;
    assert_close(edited.meshes.verts_packed(), &sources.to_vec()?, 0.0);
    let count_up = |sources: &Array| Vec::from_iter(0..sources.len() as i32);
    assert_eq!(
        edited.vertex_map.gather(&edited.vertex_sources)?.to_vec::<i32>()?,
        count_up(&edited.vertex_sources)
    );
    assert_eq!(
        edited.face_map.gather(&edited.face_sources)?.to_vec::<i32>()?,
        count_up(&edited.face_sources)
    );

    let sorted = |faces: Array| {
        let sort = |mut face: [i32; 3]| {
            face.sort_unstable();
            face
        };
        faces.to_rows().map(|faces| Vec::from_iter(faces.into_iter().map(sort)))
    };
    let mapped = edited.vertex_map.gather(&old.faces_packed()?.gather(&edited.face_sources)?)?;
    assert_eq!(sorted(mapped)?, sorted(edited.meshes.faces_packed()?)?);
    Ok(())
}
