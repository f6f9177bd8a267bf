//! `ferro3d render` on a folder.

use ferro3d::Device;
use ferro3d::glam::{DMat3, DVec3};
use serde_json::{Value, from_value};

use super::{assert_one_line_error, assert_succeeds, read_npy, run_in, write_model};
use crate::Outcome;

#[apply(device_test!)]
fn depths_and_cameras_lead_back_to_the_model(device: &Device) -> Outcome {
    let folder = tempfile::tempdir()?;
    std::fs::create_dir(folder.path().join("in"))?;
    write_model(&folder.path().join("in/model.obj"), 3.0, 7.0)?;
    assert_succeeds(run_in(
        folder.path(),
        &format!("render in -o out --views 5 --size 48x32 --up z --device {device}"),
    )?);
    let out = folder.path().join("out/model.obj");
    let manifest: Value = serde_json::from_slice(&std::fs::read(out.join("cameras.json"))?)?;
    assert_eq!(manifest["views"].as_array().map(Vec::len), Some(5));
    for view in manifest["views"].as_array().into_iter().flatten() {
        let file = |kind: &str| out.join(view[kind].as_str().unwrap_or_default());
        let inverse = |name: &str| {
            from_value(view[name].clone()).map(|rows| DMat3::from_cols_array_2d(&rows).transpose().inverse())
        };
        let (depths, mask) = (read_npy(&file("depth"), &[32, 48])?, image::open(file("mask"))?.into_luma8());
        assert_eq!(image::image_dimensions(file("color"))?, (48, 32));
        assert!(depths.iter().filter(|&&depth| depth > 0.0).count() > 30);
        for ((column, row, covered), depth) in mask.enumerate_pixels().zip(depths) {
            assert_eq!(covered[0], if depth > 0.0 { 255 } else { 0 });
            let seen =
                inverse("camera_matrix")? * DVec3::new(column.into(), row.into(), 1.0) * f64::from(depth);
            let point =
                (inverse("rotation")? * (seen - DVec3::from_array(from_value(view["tvec"].clone())?)) - 7.0)
                    / 3.0;
            assert!(
                depth == 0.0 || point.min_element().min(1.0 - point.dot([0.5, 1.0, 1.0].into())).abs() < 1e-3,
                "{point}"
            );
        }
    }
    Ok(())
}

#[apply(host_test!)]
fn a_bad_file_stops_nothing_and_a_rerun_does_only_what_is_left() -> Outcome {
    let folder = tempfile::tempdir()?;
    let path = |name: &str| folder.path().join(name);
    std::fs::create_dir_all(path("in/deeper"))?;
    for name in ["in/b.obj", "in/deeper/b.OBJ"] {
        write_model(&path(name), 1.0, 0.0)?;
    }
    std::fs::write(path("in/a.ply"), "ply\n")?;
    std::fs::write(path("in/notes.txt"), "not a model")?;
    let run = |flags: &str| -> Outcome<(bool, String)> {
        let output = run_in(folder.path(), &format!("render in -o in/out --size 16 --device cpu {flags}"))?;
        Ok((output.status.success(), String::from_utf8(output.stderr)?))
    };
    let (succeeded, report) = run("--views 2")?;
    assert!(!succeeded && report.starts_with("2 rendered, 0 already done, 1 failed\nerror: "), "{report}");
    assert!(
        report.contains("a.ply: the file is truncated") && path("in/out/deeper/b.OBJ/mask_0001.png").exists()
    );

    std::fs::remove_file(path("in/a.ply"))?;
    let report =
        |rendered: usize| (true, format!("{rendered} rendered, {} already done, 0 failed\n", 2 - rendered));
    assert_eq!(run("--views 2")?, report(0));
    for lost in ["cameras.json", "depth_0001.npy"] {
        std::fs::remove_file(path("in/out/b.obj").join(lost))?;
        assert_eq!(run("--views 2")?, report(1));
    }
    write_model(&path("in/b.obj"), 1.5, 0.0)?;
    assert_eq!(run("--views 2")?, report(1));
    assert_eq!(run("--turntable 2")?, report(2));

    std::fs::create_dir(path("empty"))?;
    assert_one_line_error(&run_in(folder.path(), "render empty -o out")?, "no model files");
    assert_one_line_error(&run_in(folder.path(), "render in -o in --device cpu")?, "must not be the folder");
    Ok(())
}

#[apply(host_test!)]
fn side_files_that_cannot_be_drawn_are_skipped() -> Outcome {
    let folder = tempfile::tempdir()?;
    let path = |name: &str| folder.path().join(name);
    std::fs::create_dir(path("in"))?;
    write_model(&path("in/a.obj"), 1.0, 0.0)?;
    std::fs::write(path("in/cameras.npz"), "not an archive")?;
    // This one loads, but has no normals to draw.
    std::fs::write(path("in/landmarks.pts"), "2\n0 0 0\n1 1 1\n")?;
    let run = || run_in(folder.path(), "render in -o out --size 8 --views 1 --shader normals --device cpu");

    let report = String::from_utf8(assert_succeeds(run()?).stderr)?;
    for expected in ["cameras.npz: skipped", "landmarks.pts: skipped", "1 rendered, 0 already done, 0 failed"]
    {
        assert!(report.contains(expected), "{report}");
    }
    assert_eq!(path("out").read_dir()?.count(), 1);

    std::fs::remove_file(path("in/a.obj"))?;
    let output = run()?;
    assert!(!output.status.success() && String::from_utf8(output.stderr)?.contains("no model files"));
    Ok(())
}

#[apply(host_test!)]
fn a_rerun_draws_again_what_the_first_release_finished() -> Outcome {
    let folder = tempfile::tempdir()?;
    std::fs::create_dir(folder.path().join("in"))?;
    write_model(&folder.path().join("in/a.obj"), 1.0, 0.0)?;
    let run = || run_in(folder.path(), "render in -o out --size 8 --views 1 --device cpu");
    assert_succeeds(run()?);

    let path = folder.path().join("out/a.obj/cameras.json");
    let mut manifest: Value = serde_json::from_slice(&std::fs::read(&path)?)?;
    assert_eq!(manifest["version"], 1);
    for key in ["width", "height", "convention", "views", "made_from", "warnings"] {
        assert!(manifest.get(key).is_some(), "{key}");
    }
    // The recipes of 0.1.0 had only these keys.
    let recipe = manifest["made_from"].as_object_mut().ok_or("there is no recipe")?;
    recipe.retain(|key, _| key == "files" || key == "flags");
    std::fs::write(&path, manifest.to_string())?;

    let report = String::from_utf8(assert_succeeds(run()?).stderr)?;
    assert!(report.contains("1 rendered, 0 already done"), "{report}");
    Ok(())
}

#[apply(host_test!)]
fn a_rerun_notices_side_files_that_change_or_appear() -> Outcome {
    let folder = tempfile::tempdir()?;
    let path = |name: &str| folder.path().join("in").join(name);
    std::fs::create_dir(path(""))?;
    let model = "mtllib a.mtl\nv 0 0 0\nv 1 0 0\nv 0 1 0\nvt 0 0\nusemtl skin\nf 1/1 2/1 3/1\n";
    std::fs::write(path("a.obj"), model)?;
    let renders_once = || -> Outcome {
        for expected in ["1 rendered", "1 already done"] {
            let output = run_in(folder.path(), "render in -o out --size 8 --views 1 --device cpu")?;
            let report = String::from_utf8(assert_succeeds(output).stderr)?;
            assert!(report.contains(expected), "{report}");
        }
        Ok(())
    };
    renders_once()?;
    std::fs::write(path("a.mtl"), "newmtl skin\nmap_Kd a.bmp\n")?;
    renders_once()?;
    for side in [1, 2] {
        image::RgbImage::new(side, side).save(path("a.bmp"))?;
        renders_once()?;
    }
    std::fs::write(path("a.mtl"), "newmtl skin\nKd 1 0 0\n")?;
    renders_once()
}

#[apply(host_test!)]
fn ranks_share_a_folder_and_one_bad_file_stops_none_of_them() -> Outcome {
    let mut mpirun = crate::distributed::mpirun()?;
    let folder = tempfile::tempdir()?;
    std::fs::create_dir(folder.path().join("in"))?;
    std::fs::write(folder.path().join("in/a.ply"), "ply\n")?;
    for name in ["in/b.obj", "in/c.obj", "in/d.obj"] {
        write_model(&folder.path().join(name), 1.0, 0.0)?;
    }
    let line = "render in -o out --size 16 --views 2 --device cpu";
    let output = mpirun
        .current_dir(folder.path())
        .arg(super::ferro3d().get_program())
        .args(line.split(' '))
        .output()?;
    let report = String::from_utf8(output.stderr)?;
    assert!(!output.status.success() && report.contains("3 rendered, 0 already done, 1 failed"), "{report}");
    assert_eq!(report.matches("a.ply: the file is truncated").count(), 1, "{report}");
    assert!(
        String::from_utf8(run_in(folder.path(), line)?.stderr)?.starts_with("0 rendered, 3 already done")
    );
    Ok(())
}

#[apply(host_test!)]
fn a_launcher_that_mpi_cannot_join_is_an_error_unless_the_folder_is_not_split() -> Outcome {
    let folder = tempfile::tempdir()?;
    write_model(&folder.path().join("model.obj"), 1.0, 0.0)?;
    let run = |flags: &str| {
        let line = format!("render . -o out --size 8 --views 1 --device cpu {flags}");
        let launched = [("SLURM_STEP_NUM_TASKS", "3"), ("OMPI_MCA_pml", "ob1"), ("OMPI_MCA_btl", "self")];
        super::ferro3d().current_dir(folder.path()).envs(launched).args(line.split_whitespace()).output()
    };
    assert_one_line_error(&run("")?, "3 ranks were launched");
    assert_succeeds(run("--no-split")?);
    Ok(())
}

#[apply(host_test!)]
fn a_killed_run_resumes_to_the_files_of_a_whole_one() -> Outcome {
    let folder = tempfile::tempdir()?;
    let path = |name: &str| folder.path().join(name);
    std::fs::create_dir(path("in"))?;
    for name in ["a", "b", "c"] {
        write_model(&path(&format!("in/{name}.obj")), 1.0, 0.0)?;
    }
    let line = |out: &str| format!("render in -o {out} --size 32 --views 30 --device cpu");
    assert_succeeds(run_in(folder.path(), &line("whole"))?);

    let mut run = super::ferro3d().current_dir(folder.path()).args(line("killed").split(' ')).spawn()?;
    while !path("killed/b.obj/depth_0001.npy").exists() && run.try_wait()?.is_none() {
        std::thread::yield_now();
    }
    run.kill()?;
    run.wait()?;
    // Wherever the kill fell, this stands for one in the middle of a write.
    std::fs::create_dir_all(path("killed/c.obj"))?;
    std::fs::write(path("killed/c.obj/.ferro3d-x"), "half")?;
    let _ = std::fs::remove_file(path("killed/c.obj/cameras.json"));

    let report = String::from_utf8(assert_succeeds(run_in(folder.path(), &line("killed"))?).stderr)?;
    assert!(!report.contains(" 0 already done"), "{report}");
    let contents = |name: String| -> Outcome<std::collections::BTreeMap<_, _>> {
        let entries = path(&name).read_dir()?.collect::<Result<Vec<_>, _>>()?;
        entries.iter().map(|entry| Ok((entry.file_name(), std::fs::read(entry.path())?))).collect()
    };
    for name in ["a", "b", "c"] {
        assert!(contents(format!("killed/{name}.obj"))? == contents(format!("whole/{name}.obj"))?, "{name}");
    }
    Ok(())
}
