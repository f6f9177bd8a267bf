//! Folders of models with an `expected.json`, which says what loading each must give. A field that is absent
//! is not checked.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use ferro3d::glam::Vec3;
use ferro3d::{Device, io};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::{Content, assert_near};
use crate::Outcome;

/// Our own files, and the public ones if `FERRO3D_MODELS` names their folder.
pub fn entries() -> Outcome<Vec<(PathBuf, Value)>> {
    let mut entries = Vec::new();
    for folder in [OsString::from("tests/suite/files")].into_iter().chain(std::env::var_os("FERRO3D_MODELS"))
    {
        let listed = entries_of(Path::new(&folder))?;
        assert!(listed.len() > 50);
        entries.extend(listed);
    }
    Ok(entries)
}

/// The files of one folder.
pub fn entries_of(folder: &Path) -> Outcome<Vec<(PathBuf, Value)>> {
    let listed: BTreeMap<String, Value> =
        serde_json::from_slice(&std::fs::read(folder.join("expected.json"))?)?;
    Ok(listed.into_iter().map(|(name, expected)| (folder.join(name), expected)).collect())
}

/// As [`entries`], without the originals of our own files, for tests that start a process for each.
#[cfg(feature = "cli")]
pub fn distinct_entries() -> Outcome<impl Iterator<Item = (PathBuf, Value)>> {
    Ok(entries()?.into_iter().filter(|(path, _)| !path.iter().any(|part| part == "typed")))
}

fn field<T: DeserializeOwned>(entry: &Value, name: &str) -> Outcome<Option<T>> {
    Ok(serde_json::from_value(entry[name].clone())?)
}

/// Checks the fields that `ferro3d info --json` has too.
pub fn check_summary(got: &Value, expected: &Value) -> Outcome {
    for name in ["kind", "triangles", "points", "vertices", "has_uv", "has_colors", "textures"] {
        assert!(expected[name].is_null() || got[name] == expected[name], "{name} is {}", got[name]);
    }
    if !expected["texture_files"].is_null() {
        // Where the file system ignores letter case, the model's spelling of a path names the same file as the disk's.
        let ignores_case = Path::new("CARGO.TOML").exists();
        let spelling =
            |files: &Value| if ignores_case { files.to_string().to_lowercase() } else { files.to_string() };
        assert_eq!(spelling(&got["texture_files"]), spelling(&expected["texture_files"]));
    }
    if let Some(bounds @ [low, high]) = field::<[[f32; 3]; 2]>(expected, "bounds")? {
        let diagonal = Vec3::from(low).distance(high.into());
        assert_near(&field::<Vec<_>>(got, "bounds")?.unwrap_or_default(), &bounds, 1e-5 * diagonal);
    }
    if let Some(area) = expected["area"].as_f64() {
        assert!(got["area"].as_f64().is_some_and(|own| (own - area).abs() <= 1e-4 * area), "{}", got["area"]);
    }
    let warning = expected["warning"].as_str().unwrap_or_default();
    assert!(
        got["warnings"].is_array() && got["warnings"].to_string().contains(warning),
        "{}",
        got["warnings"]
    );
    Ok(())
}

#[track_caller]
pub fn check_error(message: &str, path: &Path, cause: &str) {
    let name = path.display().to_string();
    assert!(message.contains(&name), "{message}");
    assert!(message.replace(&name, "").to_lowercase().contains(&cause.to_lowercase()), "{message}");
}

/// Checks all that loading a file must give, and returns its warnings.
pub fn check(path: &Path, expected: &Value) -> Outcome<Vec<String>> {
    let model = io::load(path, &Device::cpu());
    if let Some(cause) = expected["error"].as_str() {
        check_error(&model.err().ok_or("it loaded")?.to_string(), path, cause);
        return Ok(Vec::new());
    }
    let model = model?;
    let (content, folder) = (Content::of(&model)?, path.parent().ok_or("no folder")?);
    let bound = |pick: fn(Vec3, Vec3) -> Vec3| {
        content.verts.iter().copied().map(Vec3::from).reduce(pick).map(<[f32; 3]>::from)
    };
    let mut files =
        model.texture_files.iter().map(|file| file.strip_prefix(folder)).collect::<Result<Vec<_>, _>>()?;
    files.sort();
    let files = Vec::from_iter(
        files.iter().map(|file| file.to_string_lossy().replace(std::path::MAIN_SEPARATOR, "/")),
    );
    let summary = json!({
        "kind": if content.faces.is_empty() { "points" } else { "mesh" },
        "triangles": content.faces.len(),
        "points": content.verts.len(),
        "vertices": content.verts.len(),
        "bounds": [bound(Vec3::min), bound(Vec3::max)],
        "area": content.area(),
        "has_uv": model.uvs.is_some(),
        "has_colors": model.has_colors,
        "textures": model.textures,
        "texture_files": files,
        "warnings": model.warnings,
    });
    check_summary(&summary, expected)?;

    for (index, want) in field::<BTreeMap<usize, [f32; 3]>>(expected, "vertex_at")?.unwrap_or_default() {
        assert_near(&[content.verts[index]], &[want], 1e-6 * Vec3::from(want).length());
    }
    let lists = [
        ("positions", &content.verts, 0.0),
        ("colors", &content.colors, 1e-3),
        ("face_colors", &content.face_colors, 0.02),
    ];
    for (name, got, tolerance) in lists {
        field::<Vec<_>>(expected, name)?.inspect(|want| assert_near(got, want, tolerance));
    }
    field::<Vec<[i32; 3]>>(expected, "faces")?.inspect(|want| assert_eq!(&content.faces, want));
    field::<Vec<Option<[[f32; 2]; 3]>>>(expected, "face_uvs")?
        .inspect(|want| assert_eq!(&content.face_uvs, want));
    Ok(model.warnings)
}

#[apply(host_test!)]
fn files_load_or_say_why_not() -> Outcome {
    for (path, expected) in entries()? {
        crate::harness::at_case(path.display());
        // A sound file warns only of what it holds and a mesh cannot.
        let mut warnings = check(&path, &expected)?;
        warnings.retain(|warning| !warning.contains("left out"));
        assert_eq!(warnings.is_empty(), expected["warning"].is_null(), "{warnings:?}");
    }
    Ok(())
}
