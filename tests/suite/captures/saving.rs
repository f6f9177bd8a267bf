//! Captures that are saved come back.

use ferro3d::io::{self, Capture, CaptureFormat, CaptureView};
use ferro3d::preview::{Preview, UpAxis, ViewOptions};
use ferro3d::*;

use super::{load, pixels_of, write, write_colmap, write_picture};
use crate::checks::*;
use crate::{Outcome, harness};

pub(super) const FORMATS: [(CaptureFormat, &str); 4] = [
    (CaptureFormat::ColmapBinary, "binary/0"),
    (CaptureFormat::ColmapText, "text/0"),
    (CaptureFormat::Transforms, "json/transforms.json"),
    (CaptureFormat::CamerasJson, "json/cameras.json"),
];

#[apply(device_test!)]
fn cameras_with_each_lens_come_back_from_each_format(device: &Device) -> Outcome {
    let folder = tempfile::tempdir()?;
    let root = folder.path();
    write(root, "json/empty", "")?;
    let sizes = [ImageSize { width: 64, height: 48 }];
    let distorted = || Distorted::new([1.5, 1.6], [0.1, -0.05]).with_tangential_params([0.01, -0.02]);
    let fisheye = || Fisheye::new(0.8, [0.1, -0.05]).with_radial_params([0.1, 0.05, 0.02, 0.01, 0.0, 0.0]);
    let lenses: [Lens; 5] = [
        FovPerspective::default().with_fov(vec![40.0, 60.0]).into(),
        distorted().with_radial_params([0.1, -0.05, 0.0, 0.0, 0.0, 0.0]).into(),
        distorted().with_radial_params([0.1, -0.05, 0.3, 0.2, 0.1, 0.4]).into(),
        fisheye().into(),
        fisheye()
            .with_tangential_params([0.01, -0.02])
            .with_thin_prism_params([0.03, 0.02, -0.01, 0.04])
            .into(),
    ];
    let point = [0.7, -0.6, 0.4];
    for (kind, lens) in lenses.into_iter().enumerate() {
        let cameras = Cameras::orbit(3.0, 25.0, vec![10.0, 200.0], device)?.with_lens(lens)?;
        let expected =
            cameras.transform_points_screen(&Array::from_rows(&[point], device)?, &sizes)?.narrow(2, 0, 2)?;
        let mut capture = Capture::new(CaptureView::from_cameras(&cameras, &sizes)?);
        for (view, name) in capture.views.iter_mut().zip(["images/rig/a.png", "images/rig/b.png"]) {
            write_picture(root, name, 64, 48)?;
            view.image_path = root.join(name);
        }
        capture.points = Some(Pointclouds::new(&Array::from_rows(&[point], device)?)?);

        for (format, name) in FORMATS {
            harness::at_case(format_args!("lens {kind} as {format:?}"));
            let lost = io::save_capture(root.join(name), &capture, format)?;
            let back = io::load_capture(root.join(name), device)?;
            assert_eq!(back.warnings, [""; 0]);
            assert_eq!(
                back.views[1].image_path.canonicalize()?,
                root.join("images/rig/b.png").canonicalize()?
            );
            if format == CaptureFormat::CamerasJson {
                assert_eq!(
                    lost,
                    ["not saved: lens distortion", "not saved: points"][usize::from(kind == 0)..]
                );
            } else {
                assert_eq!(lost, [""; 0]);
                assert_close(back.points.as_ref().ok_or("no points")?.points_packed(), &point, 0.0);
            }
            if format != CaptureFormat::CamerasJson || kind == 0 {
                assert_close(&pixels_of(&back, point)?, &expected.to_vec()?, 1e-5);
            }
        }
    }
    Ok(())
}

#[apply(host_test!)]
fn a_refused_save_leaves_the_old_files() -> Outcome {
    let folder = tempfile::tempdir()?;
    let root = folder.path();
    write_colmap(root, "PINHOLE 64 48 50 60 31 25")?;
    let good = load(root)?;
    let changed = |change: fn(&mut CaptureView)| {
        let mut capture = good.clone();
        change(&mut capture.views[1]);
        capture
    };
    let text = CaptureFormat::ColmapText;
    assert_fails(
        io::save_capture(root, &changed(|view| view.tvec.x = f64::NAN), text),
        "view 1: its position is NaN",
    );
    assert_fails(io::save_capture(root, &changed(|view| view.image_path.push("a b")), text), "spaces");
    assert_fails(io::save_capture(root, &changed(|view| view.image_path.clear()), text), "names no picture");
    assert_fails(io::save_capture(root, &Capture::new(Vec::new()), text), "has no views");
    let uneven = changed(|view| view.size.width = 9);
    assert_fails(
        io::save_capture(root.join("c.json"), &uneven, CaptureFormat::CamerasJson),
        "differ in size",
    );
    write(root, "frames.txt", "")?;
    assert_fails(io::save_capture(root, &good, text), "frames.txt: would be read in place");

    assert_eq!(root.read_dir()?.count(), 4);
    assert_eq!(load(root)?.views, good.views);
    Ok(())
}

#[apply(host_test!)]
fn the_cameras_of_a_preview_give_its_depths_again() -> Outcome {
    let cpu = &Device::cpu();
    let mesh = io::load_mesh("assets/pawn.obj", cpu)?.offset_verts([3.0, -2.0, 5.0])?;
    let size = ImageSize { width: 48, height: 32 };
    let options = ViewOptions::new(size).with_all_around(3, 10.0).with_up(UpAxis::Z);
    let preview = Preview::new(&io::Geometry::Mesh(mesh.clone()), &options, cpu)?;
    let views = (0..3).map(|view| preview.framing().capture_view(view)).collect::<Result<_>>()?;

    let folder = tempfile::tempdir()?;
    io::save_capture(folder.path().join("cameras.json"), &Capture::new(views), CaptureFormat::CamerasJson)?;
    let cameras = load(folder.path())?.cameras(cpu)?;
    for view in 0..3 {
        let depths = MeshRasterizer::new(size).rasterize(&mesh, &cameras.get(view)?)?.zbuf().relu()?;
        assert!(depths.sum()?.item()? > 0.0);
        assert_close(&depths, &preview.depths(view)?.to_vec()?, 1e-3);
    }
    Ok(())
}
