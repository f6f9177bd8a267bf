//! Given normals, single-sided faces, and faces that a file has twice.

use std::fmt::Write;

use ferro3d::*;

use crate::checks::*;
use crate::scenes::{at_origin, on_black, soup};
use crate::{Outcome, harness};

const SHADINGS: [&str; 3] = ["Phong", "Gouraud", "flat"];

fn lit(mesh: &Meshes, shading: &str, two_sided: bool) -> Result<Array> {
    let lights = Lights::point([1.0, 2.0, 3.0]);
    let materials = Materials::default().with_two_sided(two_sided).with_shininess(4.0);
    macro_rules! boxed {
        ($shader:ident) => {
            Box::new(
                $shader::default()
                    .with_lights(lights)
                    .with_materials(materials)
                    .with_blend_params(on_black()),
            )
        };
    }
    let shader: Box<dyn Shader> = match shading {
        "Phong" => boxed!(HardPhongShader),
        "Gouraud" => boxed!(HardGouraudShader),
        _ => boxed!(HardFlatShader),
    };
    MeshRenderer::new(24, shader).render(mesh, &Cameras::orbit(2.7, 10.0, vec![20.0, 70.0], mesh.device())?)
}

/// A sphere whose corners each have the normal of their face.
fn faceted_sphere(device: &Device) -> Result<Meshes> {
    let sphere = ico_sphere(1, device)?;
    let normals = sphere.faces_normals_packed()?.reshape(&[80, 1, 3])?;
    sphere.with_corner_normals(&Array::concat(&[&normals; 3], 1)?)
}

#[apply(device_test!)]
fn given_normals_light_the_surface(device: &Device) -> Outcome {
    // A distant light without highlights sees only the normal, so normals of faces must look like flat shading.
    let lights = || Lights::directional([0.3, 0.5, 1.0]).with_specular_color([0.0; 3]);
    let cameras = Cameras::orbit(2.7, 10.0, vec![20.0, 70.0], device)?;
    let faceted = faceted_sphere(device)?;
    let flat =
        MeshRenderer::new(24, HardFlatShader::default().with_lights(lights())).render(&faceted, &cameras)?;
    let phong =
        MeshRenderer::new(24, HardPhongShader::default().with_lights(lights())).render(&faceted, &cameras)?;
    let gouraud = MeshRenderer::new(24, HardGouraudShader::default().with_lights(lights()));
    assert_close(&phong, &flat.to_vec()?, 1e-5);
    assert_close(&gouraud.render(&faceted, &cameras)?, &flat.to_vec()?, 1e-5);

    let sphere = ico_sphere(1, device)?;
    let normals = sphere.verts_packed().add(&random(&mut seeded(0), &[42, 3], -0.2, 0.2, device)?)?;
    for shading in ["Phong", "Gouraud"] {
        check_gradient(&normals, 1e-2, |normals| lit(&sphere.with_verts_normals(normals)?, shading, true))?;
    }
    // Two-sided lighting does not care which way a file's normals point.
    let inward = sphere.with_verts_normals(&normals.affine(-1.0, 0.0)?)?;
    assert_close(
        &lit(&inward, "Phong", true)?,
        &lit(&sphere.with_verts_normals(&normals)?, "Phong", true)?.to_vec()?,
        1e-5,
    );
    Ok(())
}

#[apply(device_test!)]
fn normals_and_sides_follow_their_meshes(device: &Device) -> Outcome {
    let plain = ico_sphere(0, device)?;
    let normals = random(&mut seeded(1), &[12, 3], -1.0, 1.0, device)?;
    let marks = Vec::from_iter((0..20).map(|face| face % 3 == 0));
    let given = plain.with_verts_normals(&normals)?.with_single_sided_faces(&marks)?;

    let batch = join_meshes_as_batch(&[plain.clone(), given.clone()])?;
    let moved = given.offset_verts([1.0, 2.0, 3.0])?.scale_verts(2.0)?;
    let copies =
        [batch.get(1)?, batch.split(&[1, 1])?.remove(1), given.extend(2)?.get(1)?, given.convert()?, moved];
    for copy in copies {
        assert_close(&copy.verts_normals_packed()?, &normals.to_vec()?, 0.0);
        assert_eq!(copy.single_sided_faces()?, marks);
    }
    assert_close(&batch.get(0)?.verts_normals_packed()?, &plain.verts_normals_packed()?.to_vec()?, 1e-6);
    assert_eq!(batch.get(0)?.single_sided_faces()?, [false; 20]);
    assert_eq!(given.submeshes(&[vec![vec![4, 3]]])?.single_sided_faces()?, [false, true]);
    assert_eq!(SubdivideMeshes::new(&given)?.apply(&given)?.single_sided_faces()?, marks.repeat(4));

    let faceted = faceted_sphere(device)?;
    let mixed = join_meshes_as_batch(&[given.clone(), faceted.clone()])?;
    for (index, original) in [&given, &faceted].into_iter().enumerate() {
        assert_close(
            &mixed.get(index)?.corner_normals_packed()?,
            &original.corner_normals_packed()?.to_vec()?,
            0.0,
        );
    }

    assert!(!given.offset_verts(&normals)?.has_normals() && !given.without_normals().has_normals());
    assert_eq!(given.without_single_sided_faces().single_sided_faces()?, [false; 20]);
    assert_fails(plain.with_verts_normals(&normals.narrow(0, 0, 11)?), "normals");
    assert_fails(plain.with_corner_normals(&normals), "normals");
    assert_fails(plain.with_single_sided_faces(&[true]), "20 faces");
    Ok(())
}

#[apply(device_test!)]
fn single_sided_faces_are_absent_from_behind(device: &Device) -> Outcome {
    let rng = &mut seeded(2);
    let faces = soup(rng, 120, 0.05, 1.0, device)?;
    let marks = Vec::from_iter((0..120).map(|_| rng.bool()));
    let cameras = at_origin(FovPerspective::default(), device)?;

    // The camera is at the origin, so it sees the back of a face whose normal points along the face's position.
    let corners = faces.verts_packed().to_rows::<f32, 3>()?;
    let normals = faces.faces_normals_packed()?.to_rows::<f32, 3>()?;
    let shows_back = |face: usize| glam::Vec3::from(normals[face]).dot(corners[3 * face].into()) > 0.0;
    let kept = Vec::from_iter((0..120).filter(|&face| !(marks[face] && shows_back(face))));
    assert!((70..110).contains(&kept.len()));
    let (want, got) = (faces.submeshes(&[vec![kept]])?, faces.with_single_sided_faces(&marks)?);

    for layers in [1, 5] {
        let rasterizer = MeshRasterizer::new(RasterizationSettings::new(40).with_faces_per_pixel(layers));
        let depths = rasterizer.rasterize(&want, &cameras)?.zbuf().to_vec()?;
        assert_close(rasterizer.rasterize(&got, &cameras)?.zbuf(), &depths, 0.0);
    }
    let silhouette = SilhouetteRenderer::new(40);
    assert_close(&silhouette.render(&got, &cameras)?, &silhouette.render(&want, &cameras)?.to_vec()?, 1e-5);
    Ok(())
}

/// Loads polygons as an OBJ file.
fn as_obj(verts: &[[f32; 3]], polygons: &[Vec<i32>], device: &Device) -> Outcome<Meshes> {
    let mut text = String::new();
    for [x, y, z] in verts {
        writeln!(text, "v {x} {y} {z}")?;
    }
    for polygon in polygons {
        writeln!(
            text,
            "f {}",
            Vec::from_iter(polygon.iter().map(|corner| (corner + 1).to_string())).join(" ")
        )?;
    }
    let io::Geometry::Mesh(mesh) = io::read(text.as_bytes(), device)?.geometry else {
        return Err("no faces".into());
    };
    Ok(mesh)
}

fn reversed(polygon: &[i32]) -> Vec<i32> {
    polygon.iter().rev().copied().collect()
}

#[apply(device_test!)]
fn faces_that_are_there_twice_shade_like_one(device: &Device) -> Outcome {
    let sphere = ico_sphere(1, device)?;
    let verts = sphere.verts_packed().to_rows::<f32, 3>()?;
    let faces = Vec::from_iter(sphere.faces_packed()?.to_rows::<i32, 3>()?.into_iter().map(Vec::from));
    let rng = &mut seeded(3);

    for share in [1.0, 0.5] {
        // The twins come in any order, and start from any corner.
        let mut polygons = faces.clone();
        polygons.extend(faces.iter().filter(|_| rng.f32() < share).map(|face| reversed(face)));
        polygons.iter_mut().for_each(|polygon| polygon.rotate_left(rng.usize(..3)));
        rng.shuffle(&mut polygons);
        let loaded = as_obj(&verts, &polygons, device)?;
        let moved = loaded.with_verts(sphere.verts_packed())?;

        for (shading, two_sided) in
            SHADINGS.into_iter().flat_map(|shading| [(shading, false), (shading, true)])
        {
            harness::at_case(format_args!("{shading}, {share} of the faces twice, two-sided {two_sided}"));
            let want = lit(&sphere, shading, two_sided)?.to_vec()?;
            assert_close(&lit(&loaded, shading, two_sided)?, &want, 1e-4);
            assert_close(&lit(&moved, shading, two_sided)?, &want, 1e-4);
        }
    }
    Ok(())
}

#[apply(host_test!)]
fn twins_are_found_by_outline_and_by_position() -> Outcome {
    let square = [[0.0, 0.0, 0.0], [1.0, 0.0, 0.0], [1.0, 1.0, 0.0], [0.0, 1.0, 0.0]];
    let verts = [square, square.map(|[x, y, _]| [x, y, -0.0])].concat();
    let single_sided = |polygons: &[Vec<i32>]| -> Outcome<Vec<bool>> {
        Ok(as_obj(&verts, polygons, &Device::cpu())?.single_sided_faces()?)
    };
    // A reversed quad is split along its other diagonal.
    assert_eq!(single_sided(&[vec![0, 1, 2, 3], vec![3, 2, 1, 0]])?, [true; 4]);
    assert_eq!(single_sided(&[vec![0, 1, 2], vec![0, 2, 3], vec![6, 5, 4]])?, [true, false, true]);
    assert_eq!(single_sided(&[vec![0, 1, 2], vec![1, 2, 0], vec![0, 0, 1], vec![1, 0, 0]])?, [false; 4]);
    Ok(())
}
