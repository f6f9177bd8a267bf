//! `ferro3d info`: what a model file holds.

use std::path::{MAIN_SEPARATOR, Path, PathBuf};

use ferro3d::io::{Geometry, Model};
use ferro3d::{MeshReport, Result};
use serde_json::{Value, json};

use crate::shared::{Limits, print, shortest, warn, with_spinner};

/// Says what a model file holds, or why it cannot be read
///
/// If a mesh has boundary edges, its components and edges are counted as if vertices in the same place were one.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  ferro3d info assets/knot.obj
  ferro3d info scan.ply --json")]
pub(crate) struct Args {
    /// An OBJ, PLY, OFF, STL, glTF, GLB, PCD, LAS, LAZ, PTS, XYZ, CSV, NPY, NPZ, SPLAT, SPZ, KITTI .bin or COLMAP points3D file
    file: PathBuf,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    limits: Limits,
}

pub(crate) fn run(args: &Args) -> Result<()> {
    let model = with_spinner("reading", || args.limits.load(&args.file))?;
    let facts = facts(&model, args.file.parent().unwrap_or(Path::new("")))?;
    if args.json {
        let facts = facts.into_iter().chain([("warnings", json!(model.warnings))]);
        return print(format_args!("{:#}", Value::from_iter(facts)));
    }

    for (name, value) in facts {
        if value.is_null() || value == json!([]) {
            continue;
        }
        // A string is printed without JSON's quotes.
        let text = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
        print(format_args!("{name:17} {text}"))?;
    }
    warn(&args.file, &model.warnings);
    Ok(())
}

/// The named values of the report, in order. Texture files are given relative to `folder`.
fn facts(model: &Model, folder: &Path) -> Result<Vec<(&'static str, Value)>> {
    let count = model.geometry.points_packed().shape()[0];
    let bounds = model.geometry.bounds()?.map(|corner| corner.as_vec3().to_array().map(shortest));
    let (kind, triangles, points) = match &model.geometry {
        Geometry::Mesh(mesh) => ("mesh", mesh.num_faces_per_mesh()[0], None),
        _ => ("points", 0, Some(count)),
    };

    let relative = |path: &PathBuf| {
        let inside = path.strip_prefix(folder).unwrap_or(path);
        // Slashes work on every system, so the same model gives the same report on each.
        inside.strip_prefix(".").unwrap_or(inside).display().to_string().replace(MAIN_SEPARATOR, "/")
    };
    let mut texture_files = Vec::from_iter(model.texture_files.iter().map(relative));
    texture_files.sort();

    let names = |properties: &[ferro3d::io::Property]| {
        Value::from_iter(properties.iter().map(|property| property.name.clone()))
    };
    let degree = model.gaussians_degree();
    let report = model.geometry.report()?;
    let reported = |fact: fn(&MeshReport) -> Value| report.as_ref().map_or(Value::Null, fact);
    Ok(vec![
        ("kind", kind.into()),
        ("triangles", triangles.into()),
        ("points", points.into()),
        ("vertices", count.into()),
        ("splats", degree.map(|_| count).into()),
        ("splat_degree", degree.into()),
        (
            "splat_mode",
            degree.map(|_| if model.has_antialiased_gaussians { "antialiased" } else { "classic" }).into(),
        ),
        ("bounds", json!(bounds)),
        ("area", model.geometry.area()?.into()),
        ("components", reported(|report| report.components.into())),
        ("boundary_edges", reported(|report| report.boundary_edges.len().into())),
        ("non_manifold_edges", reported(|report| report.non_manifold_edges.len().into())),
        ("miswound_edges", reported(|report| report.miswound_edges.len().into())),
        ("watertight", reported(|report| report.is_watertight.into())),
        ("has_uv", model.uvs.is_some().into()),
        ("has_colors", model.has_colors.into()),
        ("textures", model.textures.into()),
        ("texture_files", texture_files.into()),
        ("vertex_properties", names(&model.vertex_properties)),
        ("face_properties", names(&model.face_properties)),
    ])
}
