//! The three forms of `transforms.json`.

use ferro3d::io::Distortion;
use ferro3d::{Device, ImageSize};
use serde_json::{Value, json};

use super::{load, pixels_of, write, write_picture};
use crate::Outcome;
use crate::checks::*;

/// A camera at (4, 0, 0) that looks at the origin, with +z up and so +y to its right.
fn frame(file_path: &str) -> Value {
    json!({ "file_path": file_path, "transform_matrix": [[0, 0, 1, 4], [1, 0, 0, 0], [0, 1, 0, 0], [0, 0, 0, 1]] })
}

#[apply(host_test!)]
fn a_blender_scene_takes_its_size_from_its_pictures() -> Outcome {
    let folder = tempfile::tempdir()?;
    let root = folder.path();
    let scene = json!({ "camera_angle_x": std::f64::consts::FRAC_PI_2, "frames": [frame("./train/r_0"), frame("./train/r_1")] });
    write(root, "transforms_train.json", scene.to_string())?;
    assert_fails(load(root), "frame 0: it has no w and h");

    write_picture(root, "train/r_1.png", 40, 20)?;
    let capture = load(root)?;
    assert_eq!(capture.views[1].image_path, root.join("train/r_1.png"));
    assert_eq!(capture.missing, [root.join("train/r_0")]);
    assert_close(&pixels_of(&capture, [0.0, 1.0, 0.4])?, &[25.0, 8.0].repeat(2), 1e-5);
    Ok(())
}

#[apply(host_test!)]
fn a_frame_overrides_the_lens_at_the_top() -> Outcome {
    let folder = tempfile::tempdir()?;
    let root = folder.path();
    let mut own = frame("images\\b.jpg");
    for (key, value) in [("w", 80.0), ("fl_x", 8.0), ("cx", 50.0), ("k1", 0.0), ("p2", 0.0)] {
        own[key] = value.into();
    }
    // This is the same pose, scaled by 2 and without its last row.
    own["transform_matrix"] = json!([[0, 0, 2, 4], [2, 0, 0, 0], [0, 2, 0, 0]]);
    own["mask_path"] = "masks/b.png".into();
    let scene = json!({
        "camera_angle_x": 0.1, "fl_x": 40, "fl_y": 60, "cx": 21, "cy": 11, "w": 40.0, "h": 20.0, "k1": 0.1, "p2": 0.01,
        "k4": 0, "aabb_scale": 4, "ply_file_path": "points.ply", "frames": [frame("images/a.jpg"), own],
    });
    write(root, "transforms.json", format!("\u{feff}{scene:#}"))?;
    assert!(load(root)?.warnings[0].contains("\"points.ply\", were not found"));

    let header = "ply\nformat ascii 1.0\nelement vertex 1\nproperty float x\nproperty float y\nproperty float z\nend_header\n";
    write(root, "points.ply", format!("{header}1 2 3\n"))?;
    let capture = load(root)?;
    assert_eq!(capture.views[0].distortion, Distortion::OpenCv([0.1, 0.0, 0.0, 0.01, 0.0, 0.0, 0.0, 0.0]));
    assert_eq!(capture.views[1].size, ImageSize { width: 80, height: 20 });
    assert_eq!(capture.views[1].focal_length, [8.0, 60.0]);
    assert_eq!(capture.missing, ["images/a.jpg", "images/b.jpg", "masks/b.png"].map(|name| root.join(name)));
    assert_eq!(Vec::from_iter(capture.notes.clone()), [("aabb_scale".to_owned(), "4".to_owned())]);
    // The first view sees the point at x = 0.5, which the distortion takes to 0.5 (1 + 0.025) + 0.0075.
    assert_close(&pixels_of(&capture, [0.0, 2.0, 0.0])?, &[41.8, 11.0, 54.0, 11.0], 1e-5);
    assert_close(capture.points.ok_or("no points")?.points_packed(), &[1.0, 2.0, 3.0], 0.0);
    Ok(())
}

#[apply(host_test!)]
fn each_way_of_naming_a_lens_is_read_or_refused() -> Outcome {
    let folder = tempfile::tempdir()?;
    let load_with = |entries: Value| -> Outcome<_> {
        let mut second = frame("b.png");
        for (key, value) in entries.as_object().ok_or("no object")? {
            second[key] = value.clone();
        }
        let scene = json!({ "fl_x": 40, "w": 40, "h": 20, "frames": [frame("a.png"), second] });
        write(folder.path(), "transforms.json", scene.to_string())?;
        Ok(load(folder.path()))
    };
    let fisheye = Distortion::Fisheye([0.1, 0.0, 0.3, 0.4, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0]);
    for (entries, expected) in [
        (json!({ "camera_model": "OPENCV_FISHEYE", "k1": 0.1, "k3": 0.3, "k4": 0.4 }), fisheye),
        (json!({ "is_fisheye": true, "k1": 0.1, "k3": 0.3, "k4": 0.4, "p1": 0 }), fisheye),
        (
            json!({ "distortion_params": [1, 2, 3, 0, 5, 6] }),
            Distortion::OpenCv([1.0, 2.0, 5.0, 6.0, 3.0, 0.0, 0.0, 0.0]),
        ),
    ] {
        assert_eq!(load_with(entries)??.views[1].distortion, expected);
    }
    let mixed = load_with(json!({ "is_fisheye": true }))??;
    assert_fails(mixed.cameras(&Device::cpu()), "only one of views 0 and 1 is a fisheye");

    let pose = |rows: Value| json!({ "transform_matrix": rows });
    for (entries, problem) in [
        (
            json!({ "camera_model": "EQUIRECTANGULAR" }),
            "frame 1: the camera model \"EQUIRECTANGULAR\" is not supported",
        ),
        (json!({ "latlong": true }), "its latlong lens is not supported"),
        (json!({ "k4": 0.1 }), "ambiguous"),
        (json!({ "fl_x": "40" }), "fl_x is not a number"),
        (json!({ "fl_x": -40 }), "must be above 0"),
        (json!({ "camera_angle_x": 60 }), "60.0 radians"),
        (json!({ "w": 40.5 }), "w is 40.5"),
        (pose(json!([[1, 0, 0, 0], [0, 1, 0, 0], [0, 0, 1, 0], [4, 0, 0, 1]])), "transposed"),
        (pose(json!([[-1, 0, 0, 0], [0, 1, 0, 0], [0, 0, 1, 0]])), "mirrored"),
        (pose(json!([[2, 0, 0, 0], [0, 1, 0, 0], [0, 0, 1, 0]])), "not a rotation"),
        (pose(json!([[0, 0, 0, 0], [0, 1, 0, 0], [0, 0, 1, 0]])), "no inverse"),
    ] {
        assert_fails(load_with(entries)?, problem);
    }
    Ok(())
}

// Other systems cannot hold names that differ only in case.
#[cfg(target_os = "linux")]
#[apply(host_test!)]
fn the_least_of_the_names_that_differ_only_in_case_is_chosen() -> Outcome {
    let folder = tempfile::tempdir()?;
    let root = folder.path();
    for name in ["abC.png", "aBc.png", "aBC.png", "ABC.png", "Abc.png", "AbC.png", "ABc.png"] {
        write(root, name, "")?;
    }
    let scene = json!({ "fl_x": 4, "w": 4, "h": 4, "frames": [frame("abc.png")] });
    write(root, "transforms.json", scene.to_string())?;
    assert_eq!(load(root)?.views[0].image_path, root.join("ABC.png"));
    Ok(())
}
