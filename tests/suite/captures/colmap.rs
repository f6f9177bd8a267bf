//! COLMAP's models.

use ferro3d::glam::DVec3;
use ferro3d::io::{self, ReadOptions};
use ferro3d::{Device, ImageSize};

use super::{load, pixels_of, write, write_colmap, write_picture};
use crate::checks::*;
use crate::lenses::distort;
use crate::{Outcome, harness};

#[apply(host_test!)]
fn a_model_is_found_from_its_project_its_folder_or_any_file() -> Outcome {
    let folder = tempfile::tempdir()?;
    let root = folder.path();
    write_colmap(&root.join("sparse/0"), "PINHOLE 64 48 50 60 31 25")?;
    write_picture(root, "images/a.png", 64, 48)?;
    for path in ["", "sparse", "sparse/0", "sparse/0/images.txt", "sparse/0/points3D.txt"] {
        harness::at_case(path);
        let capture = load(root.join(path))?;
        assert_eq!(capture.views[0].image_path, root.join("images/a.png"));
        assert_eq!(capture.views[0].size, ImageSize { width: 64, height: 48 });
        assert_eq!(capture.missing, [root.join("images/b.png")]);
        assert!(
            matches!(&capture.warnings[..], [warning] if warning.contains("b.png")),
            "{:?}",
            capture.warnings
        );
        assert_close(&pixels_of(&capture, [1.0, 2.0, 3.0])?, &[21.0, 49.0, 43.5, 55.0], 1e-5);

        let points = capture.points.ok_or("no points")?;
        assert_close(points.points_packed(), &[1.0, 2.0, 3.0, -1.0, 0.0, 2.0], 0.0);
        assert_close(points.features_packed().ok_or("no colours")?, &[1.0, 0.0, 0.2, 0.0, 1.0, 0.0], 1e-6);
    }
    assert_fails(load(root.join("images")), "has no capture");
    write_colmap(&root.join("sparse/1"), "PINHOLE 64 48 50 60 31 25")?;
    assert!(load(root)?.warnings[0].contains("also has sparse/1"));
    Ok(())
}

#[apply(host_test!)]
fn each_camera_model_projects_by_its_formula() -> Outcome {
    let seen = DVec3::new(-1.0, 2.0, 5.0);
    let opencv = |coefficients| distort(seen, coefficients);
    let fisheye = |radial: &[f64], [p0, p1, s0, s1, s2, s3]: [f64; 6]| {
        let angle = seen.truncate().length().atan2(seen.z);
        let terms = radial.iter().zip(1..).map(|(k, power)| k * angle.powi(2 * power));
        let point = seen.truncate().normalize() * angle * (1.0 + terms.sum::<f64>());
        let r2 = point.length_squared();
        let [x, y] = distort(point.extend(1.0), [0.0, 0.0, p1, p0, 0.0, 0.0, 0.0, 0.0]);
        [x + s0 * r2 + s1 * r2 * r2, y + s2 * r2 + s3 * r2 * r2]
    };
    let cases = [
        ("SIMPLE_PINHOLE", "", opencv([0.0; 8])),
        ("SIMPLE_RADIAL", ".1", opencv([0.1, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0])),
        ("RADIAL", ".1 -.2", opencv([0.1, -0.2, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0])),
        ("OPENCV", ".1 -.2 .03 .01", opencv([0.1, -0.2, 0.03, 0.01, 0.0, 0.0, 0.0, 0.0])),
        ("FULL_OPENCV", ".1 -.2 .03 .01 .3 .2 .1 .4", opencv([0.1, -0.2, 0.03, 0.01, 0.3, 0.2, 0.1, 0.4])),
        ("SIMPLE_FISHEYE", "", fisheye(&[], [0.0; 6])),
        ("FISHEYE", "", fisheye(&[], [0.0; 6])),
        ("SIMPLE_RADIAL_FISHEYE", ".1", fisheye(&[0.1], [0.0; 6])),
        ("RADIAL_FISHEYE", ".1 -.2", fisheye(&[0.1, -0.2], [0.0; 6])),
        ("OPENCV_FISHEYE", ".1 -.2 .3 .4", fisheye(&[0.1, -0.2, 0.3, 0.4], [0.0; 6])),
        (
            "RAD_TAN_THIN_PRISM_FISHEYE",
            ".1 -.2 .3 .4 .5 .6 .03 .01 .02 .05 -.04 .07",
            fisheye(&[0.1, -0.2, 0.3, 0.4, 0.5, 0.6], [0.03, 0.01, 0.02, 0.05, -0.04, 0.07]),
        ),
    ];
    let folder = tempfile::tempdir()?;
    for (model, coefficients, [x, y]) in cases {
        harness::at_case(model);
        let has_one_focal = model.starts_with("SIMPLE") || model.starts_with("RADIAL");
        let (focal, fy) = if has_one_focal { ("500", 500.0) } else { ("500 600", 600.0) };
        write_colmap(folder.path(), &format!("{model} 640 480 {focal} 310 250 {coefficients}"))?;
        let mut capture = load(folder.path())?;
        capture.views.truncate(1);
        let expected = [500.0 * x + 310.0, fy * y + 250.0].map(|value| value as f32);
        assert_close(&pixels_of(&capture, [1.0, 2.0, 3.0])?, &expected, 1e-5);
    }
    Ok(())
}

#[apply(host_test!)]
fn a_binary_model_is_read_and_preferred() -> Outcome {
    let doubles = |values: &[f64]| Vec::from_iter(values.iter().flat_map(|value| value.to_le_bytes()));
    let counts = |values: &[u64]| Vec::from_iter(values.iter().flat_map(|value| value.to_le_bytes()));
    let cameras =
        [counts(&[1]), vec![7, 0, 0, 0, 0, 0, 0, 0], counts(&[64, 48]), doubles(&[40.0, 32.0, 24.0])];
    let images = [
        counts(&[1]),
        vec![3, 0, 0, 0],
        doubles(&[1.0, 0.0, 0.0, 0.0, 0.0, 0.0, 1.0]),
        b"\x07\0\0\0left/a b.png\0".to_vec(),
        counts(&[1]),
        doubles(&[5.0, 6.0]),
        counts(&[u64::MAX]),
    ];
    let folder = tempfile::tempdir()?;
    write_colmap(folder.path(), "PINHOLE 64 48 50 60 31 25")?;
    write(folder.path(), "cameras.bin", cameras.concat())?;
    write(folder.path(), "images.bin", images.concat())?;
    write(folder.path(), "points3D.bin", counts(&[0]))?;

    let capture = load(folder.path())?;
    assert!(capture.points.is_none() && capture.views[0].image_path.ends_with("images/left/a b.png"));
    assert_close(&pixels_of(&capture, [1.0, 2.0, 3.0])?, &[42.0, 44.0], 1e-5);
    assert_eq!(load(folder.path().join("cameras.txt"))?.views.len(), 2);
    Ok(())
}

#[apply(host_test!)]
fn text_reads_as_scripts_and_editors_save_it() -> Outcome {
    let folder = tempfile::tempdir()?;
    let root = folder.path();
    write(root, "cameras.txt", "\u{feff}1\tpinhole 64.0 48 50 60 31 25 # mine\r\n")?;
    write(root, "points3D.txt", "# 3D point list\r\n")?;
    // These lines have no observations after them, and their names look like more numbers, or like a comment.
    let images = "# Number of images: 4\r\n1 1 0 0 0 0 0 1 1 0001\r\n2 2 0 0 0 0 0 1 1 a #2 b.png\r\n3 1 0 0 0 0 0 1 1 rig\\C.PNG";
    write(root, "images.txt", images)?;
    write_picture(root, "images/rig/c.png", 64, 48)?;

    let capture = load(root)?;
    let paths = Vec::from_iter(capture.views.iter().map(|view| view.image_path.clone()));
    assert_eq!(paths[..2], ["0001", "a #2 b.png"].map(|name| root.join("images").join(name)));
    // How the path that was found is spelt depends on whether the file system ignores letter case.
    assert!(paths[2].is_file(), "{paths:?}");
    assert_close(&pixels_of(&capture, [1.0, 2.0, 3.0])?, &[43.5, 55.0].repeat(3), 1e-5);
    assert!(capture.points.is_none() && capture.warnings[0].contains("has 4 images, and has 3"));
    Ok(())
}

#[apply(host_test!)]
fn an_origin_moves_cameras_and_points_together() -> Outcome {
    let folder = tempfile::tempdir()?;
    let root = folder.path();
    write(root, "cameras.txt", "1 PINHOLE 64 48 50 60 31 25\n")?;
    write(root, "images.txt", "1 1 0 0 0 -500000 -5000000 0 1 a.png\n\n")?;
    write(root, "points3D.txt", "1 500000.1 5000000.2 1 0 0 0 0\n2 500001 5000001 1 0 0 0 0\n")?;
    let default = ReadOptions::default;
    for options in [default().with_origin([5e5, 5e6, 0.0]), default().with_auto_origin(true)] {
        let capture = io::load_capture_with(root, &options, &Device::cpu())?;
        let point = capture.points.as_ref().ok_or("no points")?.points_packed().to_rows()?[0];
        assert_close(&pixels_of(&capture, point)?, &[36.0, 37.0], 1e-4);

        io::save_capture(root.join("copy"), &capture, io::CaptureFormat::ColmapText)?;
        assert_eq!(load(root.join("copy"))?.views[0].tvec, DVec3::new(-5e5, -5e6, 0.0));
    }
    Ok(())
}
