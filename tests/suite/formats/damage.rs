//! Bad files give an error that names the place and the cause, and never a panic.

use ferro3d::Device;
use ferro3d::io::{self, Encoding, Format, ReadOptions};

use super::clouds::{WHOLE_SAMPLES, sample_bytes};
use super::{Content, fixture, read, read_as, written};
use crate::Outcome;
use crate::checks::*;

const FORMATS: [Format; 8] =
    [Format::Obj, Format::Ply, Format::Off, Format::Stl, Format::Gltf, Format::Glb, Format::Xyz, Format::Npy];
const XYZ: &str = "property float x\nproperty float y\nproperty float z\n";

/// Damages a file in 200 ways, and counts how many of those are refused.
fn refusals_of_damaged(original: &[u8], format: Format, rng: &mut fastrand::Rng) -> usize {
    let mut refused = 0;
    for _ in 0..200 {
        let (mut bytes, at) = (original.to_vec(), rng.usize(..original.len()));
        match rng.u8(..4) {
            0 => bytes.truncate(at),
            1 => bytes[at] = rng.u8(..),
            2 => bytes[at] = original[rng.usize(..original.len())],
            _ => drop(bytes.splice(at..at, *b"99999999999999999999")),
        }
        refused += usize::from(read_as(bytes, format).is_err());
    }
    refused
}

/// A file of each format that can only be read, in each of its forms, with the number of its points.
fn clouds() -> Outcome<Vec<(Vec<u8>, Format, usize)>> {
    let rows = "0.5 1.5 -2 40 250 10 20\n1.25 -0.5 3 77 5 240 30\n";
    let scan = [0.5f32, 1.5, -2.0, 0.25].repeat(6).into_iter().flat_map(f32::to_le_bytes).collect();
    let mut clouds = vec![
        (format!("2\n{rows}2\n{rows}").into_bytes(), Format::Pts, 4),
        (
            format!("FIELDS x y z rgb h\nCOUNT 1 1 1 1 3\nPOINTS 2\nDATA ascii\n{rows}").into_bytes(),
            Format::Pcd,
            2,
        ),
        (scan, Format::Kitti, 6),
    ];
    for (name, format) in WHOLE_SAMPLES {
        clouds.push((sample_bytes(name)?, format, 24));
    }
    Ok(clouds)
}

#[apply(host_test!)]
fn randomly_damaged_clouds_never_panic() -> Outcome {
    let rng = &mut seeded(1);
    for (original, format, _) in clouds()? {
        let refused = refusals_of_damaged(&original, format, rng);
        assert!((20..200).contains(&refused), "{format:?}: {refused}");
    }
    Ok(())
}

#[apply(host_test!)]
fn a_binary_cloud_that_states_its_length_is_refused_wherever_it_is_cut() -> Outcome {
    for (name, format) in WHOLE_SAMPLES.into_iter().filter(|(name, _)| !name.ends_with(".txt")) {
        let whole = sample_bytes(name)?;
        for len in 0..whole.len() {
            let cause = if len > 200 { "truncated" } else { "" };
            assert_fails(read_as(&whole[..len], format), cause);
        }
    }
    Ok(())
}

#[apply(host_test!)]
fn the_limit_on_points_holds_in_every_format_of_clouds() -> Outcome {
    for (bytes, format, count) in clouds()? {
        let options = |limit| ReadOptions::default().with_format(format).with_max_vertices(limit);
        io::read_with(&bytes[..], &options(count), &Device::cpu())?;
        assert_fails(io::read_with(&bytes[..], &options(count - 1), &Device::cpu()), "max_vertices");
    }
    Ok(())
}

#[apply(host_test!)]
fn randomly_damaged_files_never_panic() -> Outcome {
    let rng = &mut seeded(1);
    for name in ["colors_rgba.obj", "two_materials/model.obj"] {
        for (format, encoding) in
            FORMATS.into_iter().flat_map(|format| [(format, Encoding::Ascii), (format, Encoding::Binary)])
        {
            let refused = refusals_of_damaged(&written(&fixture(name)?, format, encoding)?, format, rng);
            assert!((20..200).contains(&refused), "{format:?}: {refused}");
        }
    }
    Ok(())
}

#[apply(host_test!)]
fn a_file_that_states_its_length_is_refused_wherever_it_is_cut() -> Outcome {
    let model = fixture("colors_0_1.obj")?;
    for format in [Format::Ply, Format::Stl, Format::Gltf, Format::Glb, Format::Npy] {
        let whole = written(&model, format, Encoding::Binary)?;
        for len in 0..whole.len() {
            let cause = if len > 100 { "truncated" } else { "" };
            assert_fails(read_as(&whole[..len], format), cause);
        }
    }
    Ok(())
}

#[apply(host_test!)]
fn errors_name_the_place_and_the_cause() -> Outcome {
    let ply = |header: &str, rows: &str| format!("ply\nformat ascii 1.0\n{header}end_header\n{rows}");
    let vertex = format!("element vertex 1\n{XYZ}");
    let face = format!("{vertex}element face 1\nproperty list uchar int vertex_indices\n");
    let cases = [
        ("v 0 0 0\nf 1 1".to_owned(), "line 2: a face needs 3 corners"),
        ("v 0 0 1.#INF\n".to_owned(), "line 1"),
        (
            "v 0 0 0\nvt 0 0\nf 1/2 1/2 1/2\n".to_owned(),
            "line 3: index 2 is out of range, as there are 1 texture",
        ),
        ("v 0 0 0\nf -2 1 1\n".to_owned(), "line 2: index -2 is out of range"),
        ("v 0 0 0\n\u{feff}v 1 1 1\n".to_owned(), "line 2: \"\\u{feff}v\" has a stray character"),
        ("v 0 0 0\nv\u{a0}1 1 1\n".to_owned(), "no-break space"),
        ("v 0 0 1e39\n".to_owned(), "line 1: in a vertex, \"1e39\" is NaN or infinite"),
        (ply(&vertex, "0 0 0 0\n"), "vertex 0: the line has more values"),
        (ply(&vertex, "0 nan 0\n"), "vertex 0 is NaN"),
        (ply(&face, "0 0 0\n3 0 0 -1\n"), "face 0: index -1 is out of range"),
        (ply(&face, "0 0 0\n300 0 0 0\n"), "face 0: \"300\" does not fit"),
        (ply(&vertex.replace("float z", "half z"), ""), "unknown type"),
        (ply(&vertex.replace('z', "w"), "0 0 0\n"), "no x, y and z"),
        (ply(&vertex.replace('1', "99999999999999999999"), ""), "is not a count"),
        ("OFF\n3 1 0\n0 0 0\n1 0 0\n0 1 0\n3 0 1 3\n".to_owned(), "line 6: index 3 is out of range"),
        ("OFF\n4000000000 1 0\n0 0 0\n".to_owned(), "too short for 4000000000 vertices"),
        ("solid\nfacet normal 0 0 1\nouter loop\nvertex 0 0 0\n".to_owned(), "truncated"),
        (ply(&format!("{vertex}element face 1\n"), "0 0 0\n3 0 0 0\n"), "\"face\" has no properties"),
        ("x,y,z\n,2,3\n4,5,6\n".to_owned(), "line 2: \"\" is not a number"),
        ("x,y,z,label\n1,2,3\n".to_owned(), "names 4 columns, and the points have 3"),
        ("1 2 3\n4 5\n".to_owned(), "line 2: it has 2 values"),
        ("PK\x03\x04".to_owned(), "compressed"),
        ("<!doctype html>\n<title>Not Found</title>\n".to_owned(), "format is not known"),
    ];
    for (text, cause) in cases {
        assert_fails(read(text), cause);
    }
    assert_fails(io::load_mesh("tests/suite/files/vertices_only.obj", &Device::cpu()), "it is a point cloud");
    assert_fails(io::load("tests/suite/files", &Device::cpu()), "tests/suite/files");
    Ok(())
}

#[apply(host_test!)]
fn data_past_the_stated_count_is_a_warning() -> Outcome {
    let ply = format!("ply\nformat ascii 1.0\nelement vertex 1\n{XYZ}end_header\n0 0 0\n1 1 1\n");
    for text in [&ply[..], "OFF\n1 0 0\n0 0 0\n1 1 1\n"] {
        assert!(read(text)?.warnings[0].contains("counts may be too low"));
    }
    assert!(read("4500000.1 0 0\n4500001.3 1 1\n")?.warnings[0].contains("far from the origin"));
    Ok(())
}

#[apply(host_test!)]
fn limits_refuse_in_every_format_and_can_be_raised() -> Outcome {
    let (model, limits, cpu) = (fixture("two_materials/model.obj")?, ReadOptions::default, &Device::cpu());
    for format in FORMATS {
        let bytes = written(&model, format, Encoding::Binary)?;
        let within = |options: ReadOptions| io::read_with(&bytes[..], &options.with_format(format), cpu);
        let Content { verts, faces, .. } = Content::of(&read_as(&bytes, format)?)?;
        within(limits().with_max_vertices(verts.len()).with_max_faces(faces.len()))?;
        assert_fails(within(limits().with_max_vertices(verts.len() - 1)), "max_vertices");
        if !faces.is_empty() {
            assert_fails(within(limits().with_max_faces(faces.len() - 1)), "max_faces");
        }
    }
    assert_fails(
        io::load_with("assets/knot.obj", &limits().with_max_texture_pixels(100), cpu),
        "max_texture_pixels",
    );
    Ok(())
}

#[cfg(unix)]
#[apply(host_test!)]
fn side_files_must_be_regular_files() -> Outcome {
    let folder = tempfile::tempdir()?;
    assert!(std::process::Command::new("mkfifo").arg(folder.path().join("pipe")).status()?.success());
    std::fs::write(folder.path().join("model.mtl"), "newmtl a\nmap_Kd pipe\nnewmtl b\nmap_Kd model.mtl\n")?;
    let obj =
        "mtllib pipe\nmtllib model.mtl\nv 0 0 0\nvt 0 0\nusemtl a\nf 1/1 1/1 1/1\nusemtl b\nf 1/1 1/1 1/1\n";
    let model =
        io::read_with(obj.as_bytes(), &ReadOptions::default().with_folder(folder.path()), &Device::cpu())?;
    assert_eq!((model.textures, model.warnings.len()), (0, 3), "{:?}", model.warnings);
    Ok(())
}
