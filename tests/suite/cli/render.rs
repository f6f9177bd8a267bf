//! `ferro3d render` on one file.

use std::path::Path;

use ferro3d::Device;
use image::RgbaImage;

use super::{assert_one_line_error, assert_succeeds, ferro3d, read_npy, write_model};
use crate::Outcome;
use crate::formats::expected;

pub fn render(model: &Path, device: &Device, flags: &str) -> Outcome<RgbaImage> {
    let folder = tempfile::tempdir()?;
    let picture = folder.path().join("out.png");
    render_to(&picture, model, device, flags)?;
    Ok(image::open(picture)?.into_rgba8())
}

fn render_to(path: &Path, model: &Path, device: &Device, flags: &str) -> Outcome {
    let output = ferro3d()
        .arg("render")
        .arg(model)
        .arg("-o")
        .arg(path)
        .args(["--device", &device.to_string()])
        .args(flags.split_whitespace())
        .output()?;
    assert_succeeds(output);
    Ok(())
}

fn mean_difference(a: &RgbaImage, b: &RgbaImage) -> f64 {
    a.iter().zip(b.iter()).map(|(a, b)| f64::from(a.abs_diff(*b))).sum::<f64>() / a.len() as f64
}

#[apply(device_test!)]
fn every_shader_draws_its_own_picture_over_one_alpha(device: &Device) -> Outcome {
    let mut pictures: Vec<RgbaImage> = Vec::new();
    for shader in ["phong", "gouraud", "flat", "unlit", "silhouette", "depth", "normals"] {
        let (model, flags) =
            (Path::new("assets/knot.obj"), format!("--size 96x64 --elev -10 --shader {shader}"));
        let picture = render(model, device, &flags)?;
        assert_eq!(picture.dimensions(), (96, 64));
        assert!(mean_difference(&picture, &render(model, &Device::cpu(), &flags)?) < 0.1, "{shader}");
        for earlier in &pictures {
            assert!(
                *earlier != picture && earlier.pixels().zip(picture.pixels()).all(|(a, b)| a[3] == b[3]),
                "{shader}"
            );
        }
        pictures.push(picture);
    }
    Ok(())
}

#[apply(device_test!)]
fn a_file_without_faces_is_drawn_as_points(device: &Device) -> Outcome {
    let folder = tempfile::tempdir()?;
    let (model, depths) = (folder.path().join("cloud.obj"), folder.path().join("depths.npy"));
    let point = |at: usize| format!("v {} {} 5 0 {} 1\n", at % 60, at / 60, usize::from(at % 60 < 30));
    std::fs::write(&model, (0..3600).map(point).collect::<String>())?;
    for shader in ["phong", "unlit"] {
        let picture = render(&model, device, &format!("--size 64 --elev 0 --azim 0 --shader {shader}"))?;
        assert!((8..56).all(|at| picture[(at, at)][3] == 255) && picture[(0, 0)][3] == 0);
        let [left, right] = [16, 48].map(|column| picture[(column, 32)]);
        assert!(left[0] == 0 && left[1] > 200 && right[1] == 0 && right[2] > 200, "{left:?} {right:?}");
    }
    render_to(&depths, &model, device, "--size 64 --elev 0 --azim 0 --dist 60 --radius 0.3")?;
    let values = read_npy(&depths, &[64, 64])?;
    assert!(values.iter().all(|&depth| depth == 0.0 || (depth - 60.0).abs() < 1e-3));
    // Each disc has a radius of 0.3 * 32 / tan(30°) / 60 pixels.
    let area = values.iter().filter(|&&depth| depth > 0.0).count() as f32;
    assert!((0.8..1.2).contains(&(area / (3600.0 * std::f32::consts::PI * 0.2771f32.powi(2)))), "{area}");
    Ok(())
}

#[apply(host_test!)]
fn edges_are_smooth_over_any_background() -> Outcome {
    let draw = |flags: &str| {
        render(Path::new("assets/pawn.obj"), &Device::cpu(), &format!("--size 64 --shader unlit {flags}"))
    };
    let (plain, hard) = (draw("")?, draw("--no-antialias")?);
    let partial = |picture: &RgbaImage| picture.pixels().filter(|pixel| (1..255).contains(&pixel[3])).count();
    assert!(partial(&plain) > 80 && partial(&hard) == 0);
    // An edge keeps the model's own colour, so that it has no halo on another page.
    assert!(
        plain.pixels().filter(|pixel| pixel[3] > 0).all(|pixel| pixel[0].abs_diff(plain[(32, 32)][0]) <= 1)
    );
    for color in ["#ff8000", "FF8000", "255,128,0", "1,0.502,0"] {
        for (over, alone) in draw(&format!("--background {color}"))?.pixels().zip(plain.pixels()) {
            let mix = |channel: usize, behind: f32| {
                behind + (f32::from(alone[channel]) - behind) * f32::from(alone[3]) / 255.0
            };
            let want = [mix(0, 255.0), mix(1, 128.0), mix(2, 0.0), 255.0];
            assert!(
                over.0.iter().zip(want).all(|(&got, want)| (f32::from(got) - want).abs() < 2.0),
                "{over:?} for {want:?}"
            );
        }
    }
    Ok(())
}

#[apply(host_test!)]
fn a_turntable_is_a_gif_numbered_frames_or_depths() -> Outcome {
    use image::AnimationDecoder;
    let (folder, cpu) = (tempfile::tempdir()?, &Device::cpu());
    let (model, path) = (&folder.path().join("model.obj"), |name: &str| folder.path().join(name));
    write_model(model, 3.0, 7.0)?;
    let flags = "--size 48x32 --dist 12 --elev 0 --background white";
    for name in ["turn.png", "turn.GIF", "turn.npy"] {
        render_to(&path(name), model, cpu, &format!("{flags} --azim 0 --turntable 4"))?;
    }
    let gif = image::codecs::gif::GifDecoder::new(std::io::Cursor::new(std::fs::read(path("turn.GIF"))?))?;
    let gif = gif.into_frames().collect_frames()?;
    assert_eq!(gif.len(), 4);
    for (index, frame) in gif.iter().enumerate() {
        let want = render(model, cpu, &format!("{flags} --azim {}", 90 * index))?;
        assert!(image::open(path(&format!("turn_000{index}.png")))?.into_rgba8() == want);
        assert!(mean_difference(frame.buffer(), &want) < 1.0);
    }
    // From behind, the model shows only its face in the plane of least z, which is 1.5 before the centre.
    let behind = &read_npy(&path("turn.npy"), &[4, 32, 48])?[2 * 32 * 48..3 * 32 * 48];
    assert!(
        behind.iter().all(|&depth| depth == 0.0 || (depth - 10.5).abs() < 1e-4)
            && behind.iter().any(|&depth| depth > 0.0)
    );
    Ok(())
}

#[apply(host_test!)]
fn any_model_is_framed_and_lit() -> Outcome {
    let folder = tempfile::tempdir()?;
    let picture = |scale, offset, flags: &str| {
        write_model(&folder.path().join("model.obj"), scale, offset)?;
        render(&folder.path().join("model.obj"), &Device::cpu(), &format!("--size 100 {flags}"))
    };
    let plain = picture(1.0, 0.0, "")?;
    let covered = || plain.enumerate_pixels().filter(|pixel| pixel.2[3] == 255);
    let margin = covered().map(|(x, y, _)| x.min(y).min(99 - x).min(99 - y)).min();
    assert!(matches!(margin, Some(4..=8)), "{margin:?}");
    assert!(covered().all(|pixel| pixel.2[1] > 60));
    for (scale, offset) in [(1e-20, 0.0), (1e20, 0.0), (1.0, 1e6)] {
        assert!(mean_difference(&picture(scale, offset, "")?, &plain) < 0.1, "{scale} {offset}");
    }

    // Seen from +z, the far face is 10.5 away, and a unit there spans 50 / tan(30°) / 10.5 pixels.
    let far = picture(3.0, 7.0, "--dist 30 --elev 0 --azim 0")?;
    let area = far.pixels().map(|pixel| f64::from(pixel[3]) / 255.0).sum::<f64>();
    assert!((0.95..1.2).contains(&(area / (50.0 * 3f64.sqrt() / 10.5).powi(2))), "{area}");
    assert!(
        mean_difference(
            &picture(1.0, 0.0, "--up z --elev 0 --azim 0 --shader silhouette")?,
            &picture(1.0, 0.0, "--elev -90 --azim 0 --shader silhouette")?
        ) < 0.1
    );
    Ok(())
}

#[apply(host_test!)]
fn bad_input_gives_one_line_and_no_file() -> Outcome {
    let folder = tempfile::tempdir()?;
    let (picture, nan) = (folder.path().join("out.png"), folder.path().join("nan.obj"));
    write_model(&nan, f64::NAN, 0.0)?;
    let attempt = |model: &Path, flags: &[&str]| {
        ferro3d().arg("render").arg(model).arg("-o").arg(&picture).args(flags).output()
    };
    let knot = Path::new("assets/knot.obj");
    assert_one_line_error(&attempt(Path::new("absent.obj"), &[])?, "absent.obj");
    assert_one_line_error(
        &attempt(Path::new("tests/suite/files/index_out_of_range.obj"), &[])?,
        "index 77 is out of range",
    );
    assert_one_line_error(&attempt(&nan, &[])?, "line 1: in a vertex, \"NaN\" is NaN");
    for size in ["0", "1000000", "64x0", "-1", "big"] {
        assert_one_line_error(&attempt(knot, &["--size", size])?, "sides from 1 to 16384");
    }
    assert_one_line_error(&attempt(knot, &["--dist", "-1"])?, "above 0");
    assert_one_line_error(&attempt(knot, &["--device", "tpu"])?, "expected auto, cpu");
    assert_one_line_error(&attempt(knot, &["--turntable", "0"])?, "from 1 to 9999");
    assert_one_line_error(&attempt(knot, &["--background", "1,2"])?, "#rrggbb");
    assert_one_line_error(
        &ferro3d().args(["render", "assets/knot.obj", "-o", "out.jpg"]).output()?,
        ".png, .gif or .npy",
    );
    assert!(!picture.exists());
    Ok(())
}

#[apply(host_test!)]
fn every_model_that_loads_renders() -> Outcome {
    for (path, _) in expected::distinct_entries()?.filter(|(_, expected)| expected["error"].is_null()) {
        let picture = render(&path, &Device::cpu(), "--size 96")?;
        let covered = picture.pixels().filter(|pixel| pixel[3] > 0).count();
        assert!((5..96 * 96).contains(&covered), "{}: {covered}", path.display());
    }
    Ok(())
}
