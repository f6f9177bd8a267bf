//! The files of `forms/`, each of which shows one feature of a format, and what loading and rendering them must give.

use std::path::Path;

use ferro3d::{Device, io};
use serde_json::Value;

use super::render::render;
use crate::formats::expected;
use crate::{Outcome, harness};

const FOLDER: &str = "tests/suite/forms";

fn centre_pixel(model: &Path, device: &Device, flags: &str) -> Outcome<[u8; 3]> {
    let picture = render(model, device, &format!("{flags} --elev 0 --azim 0 --size 64"))?;
    let [red, green, blue, _] = picture.get_pixel(32, 32).0;
    Ok([red, green, blue])
}

#[track_caller]
fn assert_same_color(got: [u8; 3], want: [u8; 3]) {
    assert!(got.iter().zip(want).all(|(got, want)| got.abs_diff(want) <= 3), "{got:?} is not {want:?}");
}

#[apply(host_test!)]
fn every_form_loads_as_it_should() -> Outcome {
    for (path, expected) in expected::entries_of(Path::new(FOLDER))? {
        harness::at_case(path.display());
        if expected["kind"] == "volume" {
            let occupied = io::load_binvox(&path, &Device::cpu())?.densities().to_vec::<f32>()?;
            assert_eq!(
                Value::from(occupied.iter().filter(|&&value| value > 0.0).count()),
                expected["occupied"]
            );
        } else {
            expected::check(&path, &expected)?;
        }
    }
    Ok(())
}

#[apply(device_test!)]
fn every_form_has_its_color(device: &Device) -> Outcome {
    let mut checked = 0;
    for (path, expected) in expected::entries_of(Path::new(FOLDER))? {
        harness::at_case(path.display());
        if let Some(color) = serde_json::from_value(expected["render_color"].clone())? {
            let flags = format!("--shader unlit --dist {}", expected["dist"]);
            assert_same_color(centre_pixel(&path, device, &flags)?, color);
            checked += 1;
        }
        if let Some(other) = expected["render_like"].as_str() {
            let want = centre_pixel(&path.with_file_name(other), device, "")?;
            assert_same_color(centre_pixel(&path, device, "")?, want);
            checked += 1;
        }
    }
    assert_eq!(checked, 16);
    Ok(())
}
