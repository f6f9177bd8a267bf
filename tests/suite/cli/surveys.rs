//! Clouds in map coordinates, which are too far from zero for `f32`.

use ferro3d::Device;
use ferro3d::io::{self, ReadOptions};

use super::*;
use crate::checks::seeded;

const CORNER: [f64; 3] = [500_000.0, 5_000_000.0, 300.0];

/// Points on a jittered grid of 20 by 20, to a millimetre, so that each is far from the others.
fn tile(side: f64) -> Vec<[f64; 3]> {
    let rng = &mut seeded(0);
    let mut point = |at: u32| {
        let cell = [at % 20, at / 20, 0].map(f64::from);
        [0, 1, 2].map(|axis| CORNER[axis] + ((cell[axis] + 0.3 * rng.f64()) * side * 50.0).round() / 1000.0)
    };
    (0..400).map(&mut point).collect()
}

fn write_xyz(path: &Path, points: &[[f64; 3]]) -> Outcome {
    Ok(std::fs::write(
        path,
        String::from_iter(points.iter().map(|[x, y, z]| format!("{x:.3} {y:.3} {z:.3}\n"))),
    )?)
}

fn write_ply_of_doubles(path: &Path, points: &[[f64; 3]]) -> Outcome {
    let properties = "property double x\nproperty double y\nproperty double z\n";
    let header = format!(
        "ply\nformat binary_little_endian 1.0\nelement vertex {}\n{properties}end_header\n",
        points.len()
    );
    let body = points.as_flattened().iter().flat_map(|value| value.to_le_bytes());
    Ok(std::fs::write(path, Vec::from_iter(header.bytes().chain(body)))?)
}

#[track_caller]
fn assert_within_a_millimetre(got: impl IntoIterator<Item = f64>, want: &[[f64; 3]]) {
    let got = Vec::from_iter(got);
    assert_eq!(got.len(), 3 * want.len());
    for (got, want) in got.iter().zip(want.as_flattened()) {
        assert!((got - want).abs() < 1e-3, "{got} is not {want}");
    }
}

#[apply(host_test!)]
fn a_far_tile_is_converted_to_a_millimetre() -> Outcome {
    let (folder, points) = (tempfile::tempdir()?, tile(1000.0));
    write_xyz(&folder.path().join("tile.xyz"), &points)?;
    write_ply_of_doubles(&folder.path().join("tile.ply"), &points)?;
    for source in ["tile.xyz", "tile.ply"] {
        for between in ["ply", "obj", "off", "npy", "glb", "xyz"] {
            crate::harness::at_case(format_args!("{source} through {between}"));
            assert_succeeds(run_in(folder.path(), &format!("convert {source} between.{between}"))?);
            assert_succeeds(run_in(folder.path(), &format!("convert between.{between} back.xyz"))?);
            let text = std::fs::read_to_string(folder.path().join("back.xyz"))?;
            assert_within_a_millimetre(text.split_whitespace().flat_map(str::parse), &points);
        }
    }
    Ok(())
}

#[apply(host_test!)]
fn far_tiles_are_compared_to_a_millimetre() -> Outcome {
    let (folder, points) = (tempfile::tempdir()?, tile(20.0));
    write_xyz(&folder.path().join("a.xyz"), &points)?;
    write_ply_of_doubles(
        &folder.path().join("b.ply"),
        &Vec::from_iter(points.iter().map(|&[x, y, z]| [x, y + 0.031, z])),
    )?;
    let figures = json_of(run_in(folder.path(), "compare a.xyz b.ply --json --device cpu")?)?;
    let hausdorff = figures["hausdorff"].as_f64().ok_or("no figure")?;
    assert!((hausdorff - 0.031).abs() < 1e-4, "{figures}");
    Ok(())
}

#[apply(host_test!)]
fn a_plain_load_warns_and_one_with_an_origin_is_precise() -> Outcome {
    let (folder, points, cpu) = (tempfile::tempdir()?, tile(1000.0), &Device::cpu());
    let [xyz, ply] = ["tile.xyz", "tile.ply"].map(|name| folder.path().join(name));
    write_xyz(&xyz, &points)?;
    write_ply_of_doubles(&ply, &points)?;
    for path in [xyz, ply] {
        let plain = io::load(&path, cpu)?;
        assert!(plain.origin == [0.0; 3] && plain.warnings.concat().contains("32-bit floats round it"));
        for options in
            [ReadOptions::default().with_origin(CORNER), ReadOptions::default().with_auto_origin(true)]
        {
            let model = io::load_with(&path, &options, cpu)?;
            let offsets = model.geometry.points_packed().to_vec::<f32>()?.into_iter().map(f64::from);
            assert_within_a_millimetre(
                offsets.zip(model.origin.iter().cycle()).map(|(offset, origin)| origin + offset),
                &points,
            );
            assert!(model.warnings.is_empty(), "{:?}", model.warnings);
        }
    }
    Ok(())
}
