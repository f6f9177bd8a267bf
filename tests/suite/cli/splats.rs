//! The commands on Gaussian splats.

use ferro3d::*;
use serde_json::json;

use super::{assert_one_line_error, assert_succeeds, json_of, run_in};
use crate::Outcome;
use crate::checks::seeded;
use crate::splats::{assemble, random_parts};

#[apply(host_test!)]
fn splats_are_described_converted_and_framed_without_strays() -> Outcome {
    let (folder, cpu) = (tempfile::tempdir()?, &Device::cpu());
    let run = |line: &str| run_in(folder.path(), line);
    let mut parts = random_parts(&mut seeded(350), 2000, &[4, 3], cpu)?;
    parts[2] = parts[2].affine(0.3, 0.0)?;
    let scene = assemble(&parts)?;
    let mut strays = random_parts(&mut seeded(351), 100, &[4, 3], cpu)?;
    strays[0] = strays[0].affine(500.0, 0.0)?;
    strays[2] = strays[2].affine(0.3, 0.0)?;
    strays[3] = Array::from_slice(&[&[0.9; 2][..], &[0.02; 98]].concat(), &[100], cpu)?;
    io::save(folder.path().join("scene.ply"), &scene)?;
    io::save(folder.path().join("flipped.ply"), &scene.flip_yz()?)?;
    io::save(folder.path().join("strays.ply"), &join_gaussians_as_scene(&[scene, assemble(&strays)?])?)?;

    assert_succeeds(run("convert scene.ply scene.spz")?);
    assert_succeeds(run("convert scene.spz small.compressed.ply --normalize cube")?);
    let facts = json_of(run("info small.compressed.ply --json")?)?;
    assert_eq!(
        json!([facts["splats"], facts["splat_degree"], facts["splat_mode"]]),
        json!([2000, 1, "classic"])
    );

    let picture = |arguments: &str| -> Outcome<Array> {
        assert_succeeds(run(&format!(
            "render {arguments} -o out.png --size 48 --background black --device cpu"
        ))?);
        Ok(io::load_image(folder.path().join("out.png"), cpu)?)
    };
    let want = picture("scene.ply")?;
    // The cube covers about a third of the picture, and its colours average 0.57.
    assert!((0.15..0.25).contains(&want.mean()?.item()?), "{}", want.mean()?);
    for same in ["flipped.ply --up -y", "strays.ply", "small.compressed.ply"] {
        assert!(l1_loss(&picture(same)?, &want)?.item()? < 0.02, "{same}");
    }
    for other in [
        "flipped.ply",
        "scene.ply --radius 0.01",
        "scene.ply --shader depth",
        "scene.ply --shader silhouette",
    ] {
        assert!(l1_loss(&picture(other)?, &want)?.item()? > 0.03, "{other}");
    }
    assert_succeeds(run("render scene.spz -o depths.npy --size 48 --dist 5 --device cpu")?);
    let middle = io::load_npy(folder.path().join("depths.npy"), cpu)?.to_vec::<f32>()?[24 * 48 + 24];
    assert!((3.2..5.0).contains(&middle), "{middle}");
    assert_one_line_error(&run("render scene.ply -o out.png --shader normals")?, "splats");
    Ok(())
}

#[apply(host_test!)]
fn a_sample_of_splats_keeps_their_mode() -> Outcome {
    let folder = tempfile::tempdir()?;
    let cpu = &Device::cpu();
    let scene = assemble(&random_parts(&mut seeded(352), 20, &[4, 3], cpu)?)?.with_antialiasing(true);
    io::save(folder.path().join("scene.ply"), &scene)?;

    assert_succeeds(run_in(folder.path(), "sample scene.ply -n 5 -o fewer.ply --device cpu")?);
    let fewer = io::load(folder.path().join("fewer.ply"), cpu)?.gaussians()?;
    assert_eq!(fewer.means_packed().shape(), [5, 3]);
    assert!(fewer.is_antialiased());
    Ok(())
}
