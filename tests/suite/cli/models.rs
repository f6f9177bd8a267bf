//! `ferro3d info`, `convert`, `sample` and `view`.

use ferro3d::glam::Vec3;
use ferro3d::{Device, io};
use serde_json::Value;

use super::{assert_one_line_error, assert_succeeds, ferro3d, json_of, run_in, write_model};
use crate::Outcome;
use crate::formats::{Content, expected};

#[apply(host_test!)]
fn every_command_has_help_with_examples() -> Outcome {
    for command in ["info", "convert", "sample", "compare", "render", "view", "doctor"] {
        let help = String::from_utf8(assert_succeeds(ferro3d().args([command, "--help"]).output()?).stdout)?;
        assert!(help.contains(&format!("Examples:\n  ferro3d {command}")), "{help}");
    }
    Ok(())
}

#[apply(host_test!)]
fn info_describes_every_file_or_says_why_not() -> Outcome {
    for (path, want) in expected::distinct_entries()? {
        crate::harness::at_case(path.display());
        let output = ferro3d().arg("info").arg(&path).arg("--json").output()?;
        if let Some(cause) = want["error"].as_str() {
            assert_one_line_error(&output, "");
            expected::check_error(&String::from_utf8(output.stderr)?, &path, cause);
        } else {
            expected::check_summary(&json_of(output)?, &want)?;
        }
    }
    assert_one_line_error(
        &ferro3d().args(["info", "assets/knot.obj", "--max-faces", "9"]).output()?,
        "limit of 9",
    );
    Ok(())
}

#[apply(host_test!)]
fn convert_keeps_what_it_can_and_names_the_rest() -> Outcome {
    let folder = tempfile::tempdir()?;
    let run = |line: &str| run_in(folder.path(), line);
    assert_succeeds(
        ferro3d().args(["convert", "assets/knot.obj"]).arg(folder.path().join("a.GLB")).output()?,
    );
    for line in ["convert a.GLB b.ply --big-endian", "convert b.ply c.obj", "convert c.obj c.obj"] {
        assert!(assert_succeeds(run(line)?).stderr.is_empty());
    }
    let (got, want) = (
        json_of(run("info c.obj --json")?)?,
        json_of(ferro3d().args(["info", "assets/knot.obj", "--json"]).output()?)?,
    );
    for name in ["triangles", "bounds", "area", "has_uv", "textures"] {
        assert_eq!(got[name], want[name]);
    }
    assert!(
        String::from_utf8(run("convert c.obj d.stl --ascii")?.stderr)?.contains("not saved: texture images")
    );
    assert!(std::fs::read(folder.path().join("d.stl"))?.starts_with(b"solid"));
    assert_one_line_error(&run("convert c.obj e.fbx")?, "must end in");
    Ok(())
}

#[apply(device_test!)]
fn sample_is_seeded_on_the_surface_and_can_be_even(device: &Device) -> Outcome {
    let folder = tempfile::tempdir()?;
    write_model(&folder.path().join("model.obj"), 1.0, 0.0)?;
    let sample = |input: &str, output: &str, flags: &str| {
        assert_succeeds(run_in(
            folder.path(),
            &format!("sample {input} -o {output} --device {device} {flags}"),
        )?);
        Content::of(&io::load(folder.path().join(output), &Device::cpu())?)
    };
    let (random, even) =
        (sample("model.obj", "a.ply", "-n 200")?, sample("model.obj", "b.npy", "-n 200 --farthest")?);
    assert!(
        random == sample("model.obj", "c.xyz", "-n 200")?
            && random != sample("model.obj", "c.xyz", "-n 200 --seed 1")?
    );
    let least_gap = |content: &Content| {
        let points = Vec::from_iter(content.verts.iter().copied().map(Vec3::from));
        assert_eq!((points.len(), content.normals.len()), (200, 200));
        assert!(
            points
                .iter()
                .all(|point| point.min_element().min(1.0 - point.dot([0.5, 1.0, 1.0].into())).abs() < 1e-5)
        );
        (0..200)
            .flat_map(|a| (0..a).map(move |b| (a, b)))
            .map(|(a, b)| points[a].distance(points[b]))
            .fold(9.0, f32::min)
    };
    assert!(least_gap(&even) > 3.0 * least_gap(&random));
    assert!(sample("a.ply", "d.ply", "-n 50")?.verts.iter().all(|point| random.verts.contains(point)));
    assert_one_line_error(
        &run_in(folder.path(), "sample a.ply -n 201 -o e.ply --device cpu")?,
        "has 200 points",
    );
    assert_one_line_error(&run_in(folder.path(), "sample model.obj -n 0 -o e.ply")?, "from 1 to");
    Ok(())
}

#[apply(host_test!)]
fn view_writes_one_page_on_which_names_stay_text() -> Outcome {
    let folder = tempfile::tempdir()?;
    let name = if cfg!(windows) { "a&b.obj" } else { "<!--<script><b>&%{x}\"$.obj" };
    std::fs::create_dir(folder.path().join("in"))?;
    write_model(&folder.path().join("in/plain.obj"), 1.0, 0.0)?;
    write_model(&folder.path().join(name), 1.0, 3.0)?;
    for line in [
        "sample in/plain.obj -n 90 -o cloud.ply --device cpu",
        "render in -o out --views 3 --size 16 --dist 9 --device cpu",
    ] {
        assert_succeeds(run_in(folder.path(), line)?);
    }
    assert_succeeds(run_in(
        folder.path(),
        &format!("view {name} cloud.ply out/plain.obj/cameras.json -o a.html --max-points 30"),
    )?);
    let page = std::fs::read_to_string(folder.path().join("a.html"))?;
    assert!(page.len() > 1_000_000 && !page.contains("<script src"));
    let figure = page
        .rsplit_once("Plotly.newPlot(\"scene\", ")
        .and_then(|(_, rest)| rest.split_once(");</script>"))
        .ok_or("no figure")?
        .0;
    assert!(!figure.contains('<'));
    let traces = &serde_json::from_str::<Value>(figure)?["data"];
    assert!(
        traces[0]["name"]
            .as_str()
            .is_some_and(|shown| shown.contains("&#38;") && !shown.contains(['<', '%', '$']))
    );
    assert_eq!((&traces[0]["x"][1], &traces[0]["k"][0]), (&5.0.into(), &1.into()));
    assert_eq!(traces[1]["name"], "cloud.ply (30 of 90 points)");
    // The outline's fifth point is the eye, and its first a corner of a view of 60 degrees.
    let point = |at: usize| {
        Vec3::from(["x", "y", "z"].map(|axis| traces[2][axis][at].as_f64().unwrap_or(f64::NAN) as f32))
    };
    let (ahead, corner) = (Vec3::new(1.0, 0.5, 0.5) - point(4), point(0) - point(4));
    assert!(
        (ahead.length() - 9.0).abs() < 1e-3
            && (ahead.angle_between(corner).tan() - (2f32 / 3.0).sqrt()).abs() < 1e-3
    );
    assert_one_line_error(&run_in(folder.path(), "view cloud.ply -o in/plain.obj")?, "must end in .html");
    Ok(())
}

/// A limit on the size of files fails a write part of the way, as a full disk does.
#[cfg(unix)]
#[apply(host_test!)]
fn a_write_that_fails_midway_keeps_the_old_file() -> Outcome {
    for (command, name) in [
        ("convert assets/knot.obj", "a.obj"),
        ("convert assets/knot.obj", "a.glb"),
        ("render assets/knot.obj --device cpu -o", "a.png"),
    ] {
        let folder = tempfile::tempdir()?;
        let old = folder.path().join(name);
        std::fs::write(&old, "old")?;
        let script = format!(r#"trap "" XFSZ; ulimit -f 8; exec "$0" {command} "$1""#);
        let output = std::process::Command::new("sh")
            .args(["-c", &script])
            .arg(super::ferro3d().get_program())
            .arg(&old)
            .output()?;
        super::assert_one_line_error(&output, "File too large");
        assert_eq!((std::fs::read(&old)?, folder.path().read_dir()?.count()), (b"old".to_vec(), 1));
    }
    Ok(())
}
