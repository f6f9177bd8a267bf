//! The flags with which `ferro3d convert` changes a model on its way.

use std::path::Path;

use ferro3d::io::{Geometry, Model};
use ferro3d::{DecimateOptions, EditedMeshes, Error, Meshes, Result, WeldOptions};

use crate::shared::{finite, positive};

#[derive(clap::Args)]
#[command(next_help_heading = "Clean-up, in this order")]
pub(crate) struct Cleanup {
    /// Merge vertices that are in the same place. Each of the next five flags implies this
    #[arg(long)]
    weld: bool,
    /// Also merge those that are up to this far apart
    #[arg(long, value_name = "D", value_parser = positive, allow_negative_numbers = true)]
    tolerance: Option<f64>,
    /// Drop faces without area, repeated faces and unused vertices
    #[arg(long)]
    clean: bool,
    /// Keep only the connected component with the most area
    #[arg(long)]
    largest: bool,
    /// Wind all faces alike, and closed parts outward
    #[arg(long)]
    orient: bool,
    /// Reduce to at most N faces, or to P percent of them. Boundaries and UV seams stay
    #[arg(long, value_name = "N|P%", value_parser = Target::parse, allow_negative_numbers = true)]
    decimate: Option<Target>,
    /// Centre the mesh or cloud, and scale it into the ball of radius 1 or the cube of side 1
    #[arg(long, alias = "normalise", value_enum, value_name = "SHAPE")]
    normalize: Option<Unit>,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Unit {
    Ball,
    Cube,
}

#[derive(Clone, Copy)]
enum Target {
    Faces(usize),
    Percent(f64),
}

impl Target {
    fn parse(text: &str) -> Result<Self, &'static str> {
        let target = match text.strip_suffix('%') {
            Some(number) => {
                finite(number).ok().filter(|&percent| percent > 0.0 && percent <= 100.0).map(Self::Percent)
            }
            None => text.parse().ok().filter(|&faces| faces > 0).map(Self::Faces),
        };
        target.ok_or("expected a number of faces such as 5000, or a share such as 10%")
    }

    fn faces_of(self, mesh: &Meshes) -> usize {
        match self {
            Self::Faces(faces) => faces,
            Self::Percent(percent) => (mesh.num_faces_per_mesh()[0] as f64 * percent / 100.0).ceil() as usize,
        }
    }
}

impl Cleanup {
    /// Changes the model that was read from `path` as the flags ask.
    pub(crate) fn apply(&self, mut model: Model, path: &Path) -> Result<Model> {
        let edits_faces = self.weld
            || self.tolerance.is_some()
            || self.clean
            || self.largest
            || self.orient
            || self.decimate.is_some();
        if edits_faces {
            if !matches!(model.geometry, Geometry::Mesh(_)) {
                return Err(Error::invalid(path.display(), "is a point cloud, and has no faces to clean up"));
            }
            let mut warnings = Vec::new();
            model = model.edited(|mesh| self.edit(mesh, &mut warnings))?;
            model.warnings.extend(warnings);
        }

        let Some(unit) = self.normalize else { return Ok(model) };
        let transform;
        (model.geometry, transform) = match model.geometry {
            Geometry::Mesh(mesh) => {
                let (mesh, transform) =
                    if unit == Unit::Ball { mesh.fit_unit_ball()? } else { mesh.fit_unit_cube()? };
                (Geometry::Mesh(mesh), transform)
            }
            cloud => {
                let cloud = cloud.into_pointcloud()?;
                let (cloud, transform) =
                    if unit == Unit::Ball { cloud.fit_unit_ball()? } else { cloud.fit_unit_cube()? };
                (Geometry::Cloud(cloud), transform)
            }
        };
        scale_splats(&mut model, transform.to_glam()?[0].x_axis.x);
        model.origin = [0.0; 3];
        Ok(model)
    }

    fn edit(&self, mesh: &Meshes, warnings: &mut Vec<String>) -> Result<EditedMeshes> {
        let weld = self.tolerance.map_or_else(WeldOptions::default, |tolerance| (tolerance as f32).into());
        let mut edited = if self.clean { mesh.clean(weld)? } else { mesh.weld(weld)? };
        if self.largest {
            edited = edited.then(Meshes::keep_largest_component)?;
        }
        if self.orient {
            edited = edited.then(Meshes::orient_faces)?;
        }
        if let Some(target) = self.decimate {
            let wanted = target.faces_of(&edited.meshes);
            edited = edited.then(|mesh| mesh.decimate(DecimateOptions::from(wanted)))?;
            let left = edited.meshes.num_faces_per_mesh()[0];
            if left > wanted {
                warnings.push(format!(
                    "{left} faces are left, and not {wanted}, as boundaries and seams are kept"
                ));
            }
        }
        if edited.meshes.num_faces_per_mesh() == [0] {
            return Err(Error::invalid("clean-up", "leaves no face"));
        }
        Ok(edited)
    }
}

/// Multiplies the sizes of a model's splats, if it has any, by the factor that their positions were scaled by.
fn scale_splats(model: &mut Model, factor: f32) {
    if model.gaussians_degree().is_none() {
        return;
    }
    let is_log_scale = |name: &str| ["scale_0", "scale_1", "scale_2"].contains(&&*name.to_ascii_lowercase());
    for property in model.vertex_properties.iter_mut().filter(|property| is_log_scale(&property.name)) {
        // The sums are rounded, so that the property is still saved as floats.
        property.values.iter_mut().for_each(|log| *log = (*log as f32 + factor.ln()).into());
    }
}
