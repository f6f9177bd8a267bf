//! `ferro3d compare`, on shapes whose distances are known.

use ferro3d::Device;
use serde_json::Value;

use super::{assert_one_line_error, json_of, run_in};
use crate::Outcome;

#[track_caller]
fn assert_figures(figures: &Value, want: &[(&str, f64)], tolerance: f64) {
    for (name, want) in want {
        assert!(
            figures[name].as_f64().is_some_and(|got| (got - want).abs() <= tolerance * want),
            "{name} in {figures}"
        );
    }
}

#[apply(device_test!)]
fn figures_follow_their_definitions(device: &Device) -> Outcome {
    let folder = tempfile::tempdir()?;
    let rectangle =
        |width: f64, z: f64| format!("v 0 0 {z}\nv {width} 0 {z}\nv {width} 1 {z}\nv 0 1 {z}\nf 1 2 3 4\n");
    let files = [
        ("square.obj", rectangle(1.0, 0.0)),
        ("raised.obj", rectangle(1.0, 0.5)),
        ("wide.obj", rectangle(2.0, 0.0)),
        ("line.obj", rectangle(0.0, 0.0)),
        ("a.xyz", "0 0 0 0 0.6 -0.8\n3 0 0 0 0.6 -0.8\n".to_owned()),
        ("b.xyz", "0 0 4\n0 0 1\n".to_owned()),
    ];
    files.iter().try_for_each(|(name, text)| std::fs::write(folder.path().join(name), text))?;
    let run =
        |line: &str| run_in(folder.path(), &format!("compare {line} -n 10000 --json --device {device}"));

    let want = [
        ("chamfer", 0.5),
        ("chamfer_l1", 0.5),
        ("hausdorff", 0.5),
        ("normal_consistency", 1.0),
        ("f_score", 0.0),
    ];
    assert_figures(&json_of(run("raised.obj square.obj")?)?, &want, 1e-5);
    // Half of the wide one overhangs, by 0 to 1.
    let overhang = json_of(run("wide.obj square.obj --threshold 0.2")?)?;
    assert_figures(&overhang, &[("chamfer", 1.0 / 6.0), ("precision", 0.6), ("f_score", 0.75)], 0.06);
    assert_figures(&overhang, &[("recall", 1.0), ("hausdorff", 1.0)], 1e-5);
    let clouds = json_of(run("a.xyz b.xyz --threshold 2")?)?;
    assert_figures(
        &clouds,
        &[("chamfer", (1.0 + 10.0) / 2.0 + (16.0 + 1.0) / 2.0), ("hausdorff", 4.0), ("f_score", 0.5)],
        1e-5,
    );
    assert!(clouds["normal_consistency"].is_null());
    assert_figures(
        &json_of(run("a.xyz square.obj")?)?,
        &[("normal_consistency", 0.8), ("hausdorff", 2.0)],
        1e-5,
    );
    assert_one_line_error(&run("line.obj square.obj")?, "line.obj: its faces have no area");
    Ok(())
}

#[apply(host_test!)]
fn the_picture_is_blue_on_the_truth_and_red_off_it() -> Outcome {
    let folder = tempfile::tempdir()?;
    for (name, width) in [("a.obj", 2), ("b.obj", 1)] {
        std::fs::write(
            folder.path().join(name),
            format!("v 0 0 0\nv {width} 0 0\nv {width} 1 0\nv 0 1 0\nf 1 2 3 4\n"),
        )?;
    }
    json_of(run_in(
        folder.path(),
        "compare a.obj b.obj -n 100 --json --picture a.png --size 64 --elev 0 --azim 0 --device cpu",
    )?)?;
    let picture = image::open(folder.path().join("a.png"))?.into_rgb8();
    let [left, right] = [16, 48].map(|column| picture[(column, 32)]);
    assert!(left[2] > left[0] + 80 && right[0] > right[2] + 80, "{left:?} {right:?}");
    Ok(())
}

#[apply(host_test!)]
fn align_undoes_a_turn_and_a_far_move() -> Outcome {
    let folder = tempfile::tempdir()?;
    let matrix = ferro3d::glam::DMat4::from_rotation_translation(
        ferro3d::glam::DQuat::from_rotation_z(0.3),
        [50.0, -7.0, 2.0].into(),
    );
    let corners = [[0.0, 0.0, 0.0], [6.0, 0.0, 0.0], [0.0, 3.0, 0.0], [0.0, 0.0, 2.0]];
    for (name, matrix) in [("a.obj", matrix.inverse()), ("b.obj", Default::default())] {
        let vertex = |corner: [f64; 3]| {
            format!(
                "v {}\n",
                matrix.transform_point3(corner.into()).to_array().map(|value| value.to_string()).join(" ")
            )
        };
        std::fs::write(
            folder.path().join(name),
            corners.map(vertex).concat() + "f 1 3 2\nf 1 2 4\nf 1 4 3\nf 2 3 4\n",
        )?;
    }
    let figures = json_of(run_in(folder.path(), "compare a.obj b.obj -n 5000 --align --json --device cpu")?)?;
    assert_figures(&figures, &[("f_score", 1.0), ("normal_consistency", 1.0)], 0.05);
    let found =
        ferro3d::glam::DMat4::from_cols_array_2d(&serde_json::from_value(figures["alignment"].clone())?)
            .transpose();
    let error =
        |corner: [f64; 3]| (found * matrix.inverse()).transform_point3(corner.into()).distance(corner.into());
    assert!(corners.into_iter().all(|corner| error(corner) < 0.1), "{found}");

    let too_near = run_in(folder.path(), "compare a.obj b.obj -n 5000 --align-within 1 --device cpu")?;
    assert_one_line_error(&too_near, "give a greater distance");
    Ok(())
}
