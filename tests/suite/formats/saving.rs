//! What saving refuses, what it says it loses, and that it never leaves half a file.

use ferro3d::io::{self, Encoding, Format, Property};
use ferro3d::*;

use super::{Content, fixture, mesh_of, read, written};
use crate::Outcome;
use crate::checks::*;

#[apply(host_test!)]
fn a_failed_save_leaves_the_old_files_and_no_others() -> Outcome {
    let (folder, cpu) = (tempfile::tempdir()?, &Device::cpu());
    let path = |name: &str| folder.path().join(name);
    let (textured, sphere) = (fixture("two_materials/model.obj")?, ico_sphere(0, cpu)?);
    for name in ["old.obj", "old.stl"] {
        std::fs::write(path(name), "old")?;
    }
    // The last of the side files cannot be written.
    std::fs::create_dir(path("old.obj.mtl"))?;
    assert_fails(io::save(path("old.obj"), &textured), "old.obj.mtl");
    assert_fails(io::save(path("old.stl"), &fixture("vertices_only.obj")?), "STL holds only triangles");
    assert_fails(io::save(path("old.obj"), &sphere.extend(2)?), "batch of 2");
    assert_fails(
        io::save(path("old.obj"), &sphere.with_verts(&Array::full(&[12, 3], f32::NAN, cpu)?)?),
        "vertex 0 is NaN",
    );
    assert_fails(io::save(path("new.fbx"), &sphere), "must end in .obj");
    assert_fails(io::save(path("absent/new.ply"), &sphere), "new.ply");
    let mut short = textured;
    short.vertex_properties.push(Property::new("label", vec![1.0]));
    assert_fails(io::save(path("old.obj"), &short), "has 1 values, for 5 vertices");

    assert_eq!([std::fs::read(path("old.obj"))?, std::fs::read(path("old.stl"))?], [b"old"; 2]);
    assert_eq!(folder.path().read_dir()?.count(), 3);
    Ok(())
}

#[apply(host_test!)]
fn saving_says_what_the_format_cannot_hold() -> Outcome {
    let folder = tempfile::tempdir()?;
    let lost = |model: &str, name: &str| {
        Outcome::Ok(io::save(folder.path().join(name), &fixture(model)?)?.join("; "))
    };
    assert_eq!(
        lost("two_materials/model.obj", "a.off")?,
        "not saved: texture images; not saved: texture coordinates"
    );
    assert_eq!(lost("colors_0_1.obj", "a.stl")?, "not saved: vertex colours");
    assert_eq!(lost("colors_0_1.obj", "a.xyz")?, "not saved: faces");
    assert!(lost("gaussian_splat.ply", "a.obj")?.contains("opacity"));
    let streamed = io::write(Vec::new(), &fixture("two_materials/model.obj")?, Format::Obj)?;
    assert_eq!(streamed, ["not saved: texture images"]);
    assert_fails(io::write(&mut [0; 9][..], &fixture("crlf.obj")?, Format::Ply), "<stream>");
    Ok(())
}

#[apply(host_test!)]
fn names_cannot_break_a_file() -> Outcome {
    let (folder, mut model) = (tempfile::tempdir()?, fixture("two_materials/model.obj")?);
    let line_break = if cfg!(windows) { "" } else { "\nv 9 9 9\n" };
    for extension in ["obj", "ply"] {
        let path = folder.path().join(format!("-s 2 #é{line_break}.{extension}"));
        io::save(&path, &model)?;
        assert_eq!(Content::of(&io::load(&path, &Device::cpu())?)?, Content::of(&model)?);
    }
    let names = ["a b\nend_header\n", "", "X", "#", "twice", "twice"];
    model.vertex_properties =
        Vec::from_iter(names.iter().zip(0..).map(|(name, at)| Property::new(*name, vec![at.into(); 5])));
    let back = read(written(&model, Format::Ply, Encoding::Ascii)?)?;
    assert_eq!(
        Vec::from_iter(back.vertex_properties.iter().map(|property| property.values[4])),
        [0.0, 1.0, 2.0, 3.0, 4.0, 5.0]
    );
    assert_eq!(Content::of(&back)?.verts, Content::of(&model)?.verts);
    Ok(())
}

#[apply(host_test!)]
fn one_mesh_of_a_batch_is_saved_with_only_its_own_maps() -> Outcome {
    let (first, second) = (fixture("two_materials/model.obj")?, fixture("texture_backslash/model.obj")?);
    let batch = join_meshes_as_batch(&[mesh_of(&first)?.clone(), mesh_of(&second)?.clone()])?;
    let folder = tempfile::tempdir()?;
    io::save(folder.path().join("one.obj"), &batch.get(1)?)?;
    assert_eq!(
        Content::of(&io::load(folder.path().join("one.obj"), &Device::cpu())?)?,
        Content::of(&second)?
    );
    assert_eq!(folder.path().read_dir()?.count(), 3);
    Ok(())
}

#[apply(host_test!)]
fn normals_that_are_saved_are_not_reported_lost_in_any_letter_case() -> Outcome {
    let mut model = read("0 0 0\n")?;
    for (name, value) in [("NX", 0.0), ("NY", 0.0), ("NZ", 1.0)] {
        model.vertex_properties.push(Property::new(name, vec![value]));
    }
    let mut xyz = Vec::new();
    assert_eq!(io::write(&mut xyz, &model, Format::Xyz)?, [""; 0]);
    assert_eq!(Content::of(&read(xyz)?)?.normals, [[0.0, 0.0, 1.0]]);
    Ok(())
}
