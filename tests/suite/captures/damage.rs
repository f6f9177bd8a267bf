//! Bad captures give an error that names the place and the cause, and never a panic.

use ferro3d::Device;
use ferro3d::io::{self, CaptureFormat, ReadOptions};

use super::saving::FORMATS;
use super::{load, write, write_colmap};
use crate::Outcome;
use crate::checks::*;

const FILES: [(&str, &str); 6] = [
    ("binary/0", "binary/0/cameras.bin"),
    ("binary/0", "binary/0/images.bin"),
    ("text/0", "text/0/cameras.txt"),
    ("text/0", "text/0/images.txt"),
    ("json/transforms.json", "json/transforms.json"),
    ("json/cameras.json", "json/cameras.json"),
];

/// A folder with one capture in every format.
fn in_every_format() -> Outcome<tempfile::TempDir> {
    let folder = tempfile::tempdir()?;
    write_colmap(&folder.path().join("json"), "OPENCV 64 48 50 60 31 25 0.1 0 0.01 0")?;
    let capture = load(folder.path().join("json"))?;
    for (format, name) in FORMATS {
        io::save_capture(folder.path().join(name), &capture, format)?;
    }
    Ok(folder)
}

#[apply(host_test!)]
fn randomly_damaged_captures_never_panic() -> Outcome {
    let rng = &mut seeded(1);
    let folder = in_every_format()?;
    let root = folder.path();
    for (capture, file) in FILES {
        let original = std::fs::read(root.join(file))?;
        let mut refused = 0;
        for _ in 0..200 {
            let mut bytes = original.clone();
            let at = rng.usize(..original.len());
            match rng.u8(..4) {
                0 => bytes.truncate(at),
                1 => bytes[at] = rng.u8(..),
                2 => bytes[at] = original[rng.usize(..original.len())],
                _ => drop(bytes.splice(at..at, *b"99999999999999999999")),
            }
            write(root, file, bytes)?;
            match load(root.join(capture)) {
                Ok(capture) => assert_eq!(capture.cameras(&Device::cpu())?.len(), capture.views.len()),
                Err(_) => refused += 1,
            }
        }
        assert!((20..200).contains(&refused), "{file}: {refused}");
        write(root, file, original)?;
    }
    Ok(())
}

#[apply(host_test!)]
fn a_binary_model_is_refused_wherever_it_is_cut() -> Outcome {
    let folder = in_every_format()?;
    let root = folder.path();
    for (capture, file) in &FILES[..2] {
        let whole = std::fs::read(root.join(file))?;
        for len in 0..whole.len() {
            write(root, file, &whole[..len])?;
            assert_fails(load(root.join(capture)), "truncated");
        }
        write(root, file, [&u64::MAX.to_le_bytes(), &whole[8..]].concat())?;
        assert_fails(load(root.join(capture)), "max_views raises it");
        write(root, file, whole)?;
    }
    Ok(())
}

#[apply(host_test!)]
fn limits_hold_in_every_format() -> Outcome {
    let folder = in_every_format()?;
    for (format, name) in FORMATS {
        let load =
            |options: ReadOptions| io::load_capture_with(folder.path().join(name), &options, &Device::cpu());
        assert_eq!(load(ReadOptions::default().with_max_views(2))?.views.len(), 2);
        assert_fails(load(ReadOptions::default().with_max_views(1)), "over the limit of 1; max_views");
        if format != CaptureFormat::CamerasJson {
            assert_fails(load(ReadOptions::default().with_max_vertices(1)), "max_vertices");
        }
    }
    Ok(())
}

#[apply(host_test!)]
fn errors_of_captures_name_the_place_and_the_cause() -> Outcome {
    let cases = [
        ("cameras.txt", "7 FOV 64 48 50 60 31 25 1", "cameras.txt: camera 7: the model FOV is not supported"),
        ("cameras.txt", "7 CUBE 64 48 50", "line 1: the camera model \"CUBE\" is not known"),
        ("cameras.txt", "7 PINHOLE 64 48 50 31 25", "PINHOLE has 4 parameters, and the line has 3"),
        ("cameras.txt", "7 PINHOLE 0 48 50 60 31 25", "its size is 0x48"),
        ("cameras.txt", "7 PINHOLE 64 48 50 nan 31 25", "its focal length is NaN"),
        ("cameras.txt", "7 FISHEYE 9 9 1 1 1 1\n7 FISHEYE 9 9 1 1 1 1", "camera 7 is there twice"),
        ("images.txt", "1 1 0 0 0 0 0 0 8 a.png", "images.txt: image 1: there is no camera 8"),
        ("images.txt", "1 0 0 0 0 0 0 0 7 a.png", "its quaternion is zero"),
        ("images.txt", "\n1 1 0 0 0 0 0 7 a.png", "line 2: expected IMAGE_ID"),
        ("images.txt", "# nothing", "has no views"),
        ("a.json", "[{\"id\": 0}]", "expected a JSON object with the `frames`"),
        ("a.json", "{\"frames\": [1]}", "frames is not a list of objects"),
        ("a.json", "{\"version\": 2, \"views\": []}", "only version 1 is known"),
        ("a.json", "{\"width\": 4, \"height\": 4, \"views\": [{}]}", "view 0: camera_matrix is missing"),
    ];
    let folder = tempfile::tempdir()?;
    for (file, text, problem) in cases {
        write_colmap(folder.path(), "PINHOLE 64 48 50 60 31 25")?;
        write(folder.path(), file, text)?;
        assert_fails(load(folder.path().join(file)), problem);
    }
    Ok(())
}
