//! Images with alpha and EXIF orientation, and the pictures of views.

use ferro3d::glam::DVec3;
use ferro3d::io::{self, Distortion, ImageOptions, ReadOptions};
use ferro3d::{Array, Data, Device, ImageSize};
use image::codecs::png::PngEncoder;
use image::{ExtendedColorType, ImageEncoder};

use super::{load, write, write_colmap, write_picture};
use crate::Outcome;
use crate::checks::*;
use crate::lenses::distort;

/// A grey PNG of 6 by 2 pixels that count up from 0, with this EXIF orientation.
fn oriented_png(orientation: u8) -> Outcome<Vec<u8>> {
    let exif = [b"II*\0\x08\0\0\0\x01\0\x12\x01\x03\0\x01\0\0\0", &[orientation][..], &[0; 7]].concat();
    let mut png = Vec::new();
    let mut encoder = PngEncoder::new(&mut png);
    encoder.set_exif_metadata(exif)?;
    encoder.write_image(&Vec::from_iter(0..12), 6, 2, ExtendedColorType::L8)?;
    Ok(png)
}

/// The height of an image, and the 8-bit red of its first two pixels.
fn height_and_start(image: &Array) -> Outcome<[usize; 3]> {
    let values = image.to_vec::<f32>()?;
    let [first, second] = [values[0], values[3]].map(|value| (value * 255.0).round() as usize);
    Ok([image.shape()[0], first, second])
}

#[apply(host_test!)]
fn an_image_is_turned_by_its_exif_orientation() -> Outcome {
    let folder = tempfile::tempdir()?;
    let path = folder.path().join("a.png");
    let as_stored = ImageOptions::default().with_exif_orientation(false);
    let expected =
        [[2, 0, 1], [2, 5, 4], [2, 11, 10], [2, 6, 7], [6, 0, 6], [6, 6, 0], [6, 11, 5], [6, 5, 11]];
    for (orientation, expected) in (1..).zip(expected) {
        std::fs::write(&path, oriented_png(orientation)?)?;
        assert_eq!(height_and_start(&io::load_image(&path, &Device::cpu())?)?, expected);
        assert_eq!(height_and_start(&io::load_image_with(&path, &as_stored, &Device::cpu())?)?, [2, 0, 1]);
    }
    Ok(())
}

#[apply(host_test!)]
fn alpha_is_read_on_request_and_weights_a_shrunk_image() -> Outcome {
    let folder = tempfile::tempdir()?;
    let path = folder.path().join("a.png");
    let cpu = &Device::cpu();
    let pixels = [1.0, 0.0, 0.0, 1.0, 0.0, 1.0, 0.0, 0.0, 0.0, 0.0, 1.0, 0.0];
    io::save_image(&path, &Array::from_slice(&pixels, &[1, 3, 4], cpu)?)?;
    let with_alpha = ImageOptions::default().with_alpha(true);
    assert_eq!(io::load_image(&path, cpu)?.shape(), [1, 3, 3]);
    assert_close(&io::load_image_with(&path, &with_alpha, cpu)?, &pixels, 0.0);

    let third = 1.0 / 3.0;
    let shrunk = io::load_image_with(&path, &with_alpha.clone().with_max_side(2), cpu)?;
    assert_close(&shrunk, &[1.0, 0.0, 0.0, 2.0 * third, 0.0, third, 2.0 * third, 0.0], 1e-5);
    assert_fails(io::load_image_with(&path, &with_alpha.clone().with_max_side(0), cpu), "max_side");
    write_picture(folder.path(), "a.png", 1, 1)?;
    assert_close(&io::load_image_with(&path, &with_alpha, cpu)?, &[0.5, 0.5, 0.5, 1.0], 0.01);
    Ok(())
}

#[apply(host_test!)]
fn a_view_turns_its_picture_only_if_its_camera_needs_that() -> Outcome {
    let folder = tempfile::tempdir()?;
    write(folder.path(), "images/a.png", oriented_png(6)?)?;
    let picture = |size: &str| -> Outcome<_> {
        write_colmap(folder.path(), &format!("PINHOLE {size} 50 50 1 1"))?;
        Ok(load(folder.path())?.views[0].load_undistorted(&Device::cpu()))
    };
    assert_eq!(height_and_start(&picture("60 20")??.0)?, [2, 0, 1]);
    assert_eq!(height_and_start(&picture("20 60")??.0)?, [6, 6, 0]);
    assert_fails(picture("60 60")?, "6x2, which is no scaled copy of its camera's 60x60");
    Ok(())
}

#[apply(host_test!)]
fn an_undistorted_picture_shows_each_ray_where_its_pinhole_does() -> Outcome {
    let folder = tempfile::tempdir()?;
    let root = folder.path();
    let cpu = &Device::cpu();
    // The picture is a quarter of the camera's size. Its red and green are each pixel's own place.
    let place = |pixel: usize| [((pixel % 64) as f32 + 0.5) / 64.0, ((pixel / 64) as f32 + 0.5) / 48.0, 0.0];
    let picture = Array::from_rows(&Vec::from_iter((0..64 * 48).map(place)), cpu)?.reshape(&[48, 64, 3])?;
    write(root, "images_4/a.png", "")?;
    io::save_image(root.join("images_4/a.png"), &picture)?;

    for k1 in [-0.2, 0.2] {
        write_colmap(&root.join("sparse/0"), &format!("OPENCV 256 192 200 220 124 100 {k1} 0 0.01 -0.02"))?;
        let capture =
            io::load_capture_with(root, &ReadOptions::default().with_folder(root.join("images_4")), cpu)?;
        for width in [64, 32] {
            let (image, pinhole) =
                capture.views[0].load_undistorted_with(&ImageOptions::default().with_max_side(width), cpu)?;
            assert_eq!(pinhole.size, ImageSize { width, height: width * 3 / 4 });
            assert_eq!((pinhole.distortion, pinhole.rotation), (Distortion::None, capture.views[0].rotation));
            let [fx, fy] = pinhole.focal_length;
            let [cx, cy] = pinhole.principal_point;
            // Only a pincushion distortion leaves the corners of the pinhole unseen.
            assert_eq!(fx > 200.0 * width as f64 / 256.0, k1 > 0.0);

            for (pixel, color) in image.to_vec::<f32>()?.chunks(3).enumerate() {
                let ray = DVec3::new(
                    ((pixel % width) as f64 + 0.5 - cx) / fx,
                    ((pixel / width) as f64 + 0.5 - cy) / fy,
                    1.0,
                );
                let [x, y] = distort(ray, [k1, 0.0, 0.01, -0.02, 0.0, 0.0, 0.0, 0.0]);
                let source = [(200.0 * x + 124.0) / 256.0, (220.0 * y + 100.0) / 192.0];
                for ((&got, want), side) in color.iter().zip(source).zip([width, width * 3 / 4]) {
                    assert!((0.0..=1.0).contains(&want), "pixel {pixel} was not seen");
                    let half_pixel = 0.5 / side as f64;
                    let want = want.clamp(half_pixel, 1.0 - half_pixel);
                    assert!(
                        (f64::from(got) - want).abs() < 0.6 / 255.0,
                        "pixel {pixel} is {got}, not {want}"
                    );
                }
            }
        }
    }
    Ok(())
}
