//! Interactive pages of meshes, clouds and cameras, drawn by Plotly.
//!
//! ```
//! use ferro3d::prelude::*;
//! use ferro3d::vis::plot_scene;
//!
//! let device = Device::cpu();
//! let sphere = ico_sphere(2, &device)?;
//! let cameras = Cameras::orbit(3.0, 20.0, vec![0.0, 90.0], &device)?;
//! let page = plot_scene(&[("sphere", (&sphere).into()), ("cameras", (&cameras).into())])?;
//! io::save_bytes(std::env::temp_dir().join("scene.html"), page.as_bytes())?;
//! # Ok::<(), ferro3d::Error>(())
//! ```

use glam::Vec3;
use plotly::common::{Line, Marker, Mode};
use plotly::layout::{AspectMode, Camera, Layout, LayoutScene, Margin};
use plotly::mesh3d::Lighting;
use plotly::{Configuration, Mesh3D, Plot, Scatter3D, Trace};

use crate::array::{Array, Data, Mirrored};
use crate::error::ensure;
use crate::texture::face_colors;
use crate::{Cameras, Device, Meshes, Pointclouds, Result, SubdivideMeshes, Textures};

/// Plotly has no textures, so a textured mesh is subdivided up to this many faces, each of one colour.
const TEXTURED_FACES: usize = 100_000;
/// The colours, taken in turn, of items that have none of their own.
const PALETTE: [&str; 6] = ["#7f9fd4", "#e8975a", "#7dba84", "#d4777a", "#a68fce", "#c9b458"];

/// One batch to show. Each of its meshes or clouds gets an entry in the legend.
#[derive(Debug)]
#[non_exhaustive]
pub enum SceneItem<'a, A: Data = Array> {
    /// Meshes, shown with their textures if those have three channels.
    Meshes(&'a Meshes<A>),
    /// Clouds, with their features as colours if those have three channels.
    Pointclouds(&'a Pointclouds<A>),
    /// Cameras, each drawn as the frustum of a square image, with a peak that marks its top side.
    Cameras(&'a Cameras<A>),
}

macro_rules! impl_from_batch {
    ($($kind:ident),+) => {$(
        impl<'a, A: Data> From<&'a $kind<A>> for SceneItem<'a, A> {
            fn from(batch: &'a $kind<A>) -> Self {
                Self::$kind(batch)
            }
        }
    )+};
}

impl_from_batch!(Meshes, Pointclouds, Cameras);

/// How a scene is shown.
#[derive(Clone, Debug)]
pub struct PlotOptions {
    max_points: usize,
    camera_depth: Option<f32>,
    up: Vec3,
}

impl Default for PlotOptions {
    fn default() -> Self {
        Self { max_points: 200_000, camera_depth: None, up: Vec3::Y }
    }
}

impl PlotOptions {
    /// Thins a larger cloud to this many points, and says so in the legend. The default is 200,000.
    pub fn with_max_points(self, max_points: usize) -> Self {
        Self { max_points, ..self }
    }

    /// Sets how deep the outline of a camera is. The default is a twentieth of the scene's size.
    pub fn with_camera_depth(self, depth: f32) -> Self {
        Self { camera_depth: Some(depth), ..self }
    }

    /// Sets the direction that is up on the page. The default is +y.
    pub fn with_up(self, up: impl Into<[f32; 3]>) -> Self {
        Self { up: up.into().into(), ..self }
    }
}

/// Returns an HTML page on which the named items can be turned, and switched on and off.
///
/// The page needs no network. Names are shown as plain text.
///
/// # Errors
///
/// It fails if an item cannot be read back from its device, or if memory runs out.
pub fn plot_scene<A: Data>(items: &[(&str, SceneItem<'_, A>)]) -> Result<String> {
    plot_scene_with(items, &PlotOptions::default())
}

/// As [`plot_scene`], with options.
///
/// # Errors
///
/// It also fails if `max_points` is 0, or if `up` is zero or not finite.
pub fn plot_scene_with<A: Data>(items: &[(&str, SceneItem<'_, A>)], options: &PlotOptions) -> Result<String> {
    ensure!(options.max_points > 0, "max_points", "expected at least 1");
    let up = options
        .up
        .try_normalize()
        .ok_or_else(|| crate::Error::invalid("up", "must be finite and not zero"))?;
    let camera_depth = match options.camera_depth {
        Some(depth) => depth,
        None => default_camera_depth(items)?,
    };

    let mut plot = Plot::new();
    let next_color = |plot: &Plot| PALETTE[plot.data().len() % PALETTE.len()];
    for (name, item) in items {
        let name = escape_name(name);
        let legend =
            |index: usize, len: usize| if len == 1 { name.clone() } else { format!("{name} [{index}]") };
        match item {
            SceneItem::Meshes(meshes) => {
                let meshes = meshes.convert::<Array>()?.to_device(&Device::cpu())?;
                for index in 0..meshes.len() {
                    let legend = legend(index, meshes.len());
                    plot.add_trace(mesh_trace(meshes.get(index)?, legend, next_color(&plot))?);
                }
            }
            SceneItem::Pointclouds(clouds) => {
                let clouds = clouds.convert::<Array>()?;
                for index in 0..clouds.len() {
                    let cloud = clouds.get(index)?;
                    let legend = legend(index, clouds.len());
                    plot.add_trace(cloud_trace(&cloud, legend, next_color(&plot), options.max_points)?);
                }
            }
            SceneItem::Cameras(cameras) => {
                plot.add_trace(camera_trace(&cameras.convert()?, name, next_color(&plot), camera_depth)?)
            }
        }
    }

    plot.set_layout(layout(up));
    plot.set_configuration(Configuration::new().responsive(true).display_logo(false));
    Ok(page(&plot))
}

/// A scene that fills the page, has one scale on all axes, and is first seen from the side and a little above.
fn layout(up: Vec3) -> Layout {
    let sideways = Vec3::new(0.6, -0.7, 1.0).reject_from(up).normalize_or(up.any_orthonormal_vector());
    let eye = sideways * 2.1 + up * 0.8;
    let triple = |vector: Vec3| (vector.x.into(), vector.y.into(), vector.z.into());
    let camera = Camera::new().up(triple(up).into()).eye(triple(eye).into());

    let scene = LayoutScene::new().aspect_mode(AspectMode::Data).camera(camera);
    let margin = Margin::new().left(0).right(0).top(30).bottom(0);
    Layout::new().scene(scene).show_legend(true).margin(margin)
}

/// The HTML of a plot, with Plotly's script inside it.
fn page(plot: &Plot) -> String {
    // The first script is Plotly. The second, which would typeset TeX in names, is left out.
    let scripts = Plot::offline_js_sources();
    let plotly = scripts.split_inclusive("</script>").next().unwrap_or_default();
    // Escaping `<` keeps any text in the JSON from closing the script element.
    let figure = plot.to_json().replace('<', "\\u003c");
    format!(
        "<!doctype html>\n<html lang=\"en\">\n<head>\n<meta charset=\"utf-8\">\n<title>ferro3d</title>\n{plotly}\n</head>\n\
         <body style=\"margin: 0\">\n<div id=\"scene\" style=\"height: 100vh\"></div>\n\
         <script>Plotly.newPlot(\"scene\", {figure});</script>\n</body>\n</html>\n"
    )
}

/// Escapes the characters with which Plotly would start a tag, an entity, a template or TeX in a name.
fn escape_name(name: &str) -> String {
    let mut escaped = String::new();
    for letter in name.chars() {
        if "<>&%$".contains(letter) {
            escaped.push_str(&format!("&#{};", u32::from(letter)));
        } else {
            escaped.push(letter);
        }
    }
    escaped
}

/// A twentieth of the diagonal of the box around all items, or a fixed depth if the scene has no extent.
fn default_camera_depth<A: Data>(items: &[(&str, SceneItem<'_, A>)]) -> Result<f32> {
    let mut low = Vec3::MAX;
    let mut high = Vec3::MIN;
    for (_, item) in items {
        let points = match item {
            SceneItem::Meshes(meshes) => meshes.verts_packed().share(),
            SceneItem::Pointclouds(clouds) => clouds.points_packed().share(),
            SceneItem::Cameras(cameras) => cameras.centers()?,
        };
        for point in points.as_array()?.to_rows()?.into_iter().map(Vec3::from_array) {
            low = low.min(point);
            high = high.max(point);
        }
    }
    let depth = low.distance(high) / 20.0;
    Ok(if depth.is_normal() { depth } else { 0.2 })
}

/// Splits rows into a list for each axis, as Plotly takes them.
fn columns<T: Copy>(rows: &[[T; 3]]) -> [Vec<T>; 3] {
    [0, 1, 2].map(|axis| rows.iter().map(|row| row[axis]).collect())
}

/// Spells each row of `[N, 3]` colours as `#rrggbb`.
fn css_colors(colors: &Array) -> Result<Vec<String>> {
    let spell = |color: [f32; 3]| {
        let [red, green, blue] = color.map(|value| (value * 255.0 + 0.5) as u8);
        format!("#{red:02x}{green:02x}{blue:02x}")
    };
    Ok(colors.to_rows()?.into_iter().map(spell).collect())
}

/// Plots one mesh. `color` is used unless the mesh has RGB textures.
fn mesh_trace(mut mesh: Meshes, name: String, color: &'static str) -> Result<Box<dyn Trace>> {
    // Subdividing helps only if the colour varies within faces, which is not so for maps of one texel each.
    let has_detail = match mesh.textures() {
        Some(Textures::Uv(textures)) => {
            textures.texels().shape()[0] > textures.maps.len() || textures.tints().is_some()
        }
        Some(Textures::Atlas(textures)) => textures.resolution() > 1,
        Some(Textures::Mixed(_)) => true,
        _ => false,
    };
    while has_detail && (1..=TEXTURED_FACES / 4).contains(&mesh.topology().faces.total()) {
        mesh = SubdivideMeshes::new(&mesh)?.apply(&mesh)?;
    }

    let [x, y, z] = columns(&mesh.verts_packed().to_rows::<f32, 3>()?);
    let [i, j, k] = columns(mesh.topology().corners()?)
        .map(|corners| Some(corners.into_iter().map(|corner| corner as usize).collect()));
    let trace = Mesh3D::new(x, y, z, i, j, k)
        .name(name)
        .show_legend(true)
        .lighting(Lighting::new().ambient(0.55).diffuse(0.55));
    Ok(match mesh.textures().filter(|textures| textures.channels() == 3) {
        None => trace.color(color),
        Some(Textures::Vertex(textures)) => trace.vertex_color(css_colors(textures.verts_features_packed())?),
        Some(_) => trace.face_color(css_colors(&face_colors(&mesh)?)?),
    })
}

/// Plots one cloud, thinned evenly to at most `max_points`. `color` is used unless the cloud has RGB features.
fn cloud_trace(
    cloud: &Pointclouds,
    name: String,
    color: &'static str,
    max_points: usize,
) -> Result<Box<dyn Trace>> {
    /// Fewer points than this are drawn larger.
    const SPARSE_CLOUD: usize = 1000;

    let total = cloud.layout().total();
    let shown = total.min(max_points);
    let evenly_spaced = (0..shown).map(|point| (point as u64 * total as u64 / shown as u64) as usize);
    let rows = Mirrored::indices(evenly_spaced)?.on(cloud.device())?;

    let marker = match cloud.features_packed().filter(|features| features.shape()[1] == 3) {
        Some(colors) => Marker::new().color_array(css_colors(&colors.gather(&rows)?)?),
        None => Marker::new().color(color),
    };
    let marker = marker.size(if shown < SPARSE_CLOUD { 4 } else { 2 });

    let [x, y, z] = columns(&cloud.points_packed().gather(&rows)?.to_rows::<f32, 3>()?);
    let name = if shown < total { format!("{name} ({shown} of {total} points)") } else { name };
    Ok(Scatter3D::new(x, y, z).name(name).mode(Mode::Markers).marker(marker))
}

/// Plots a batch of cameras as wireframe frustums that reach to `depth`.
fn camera_trace(cameras: &Cameras, name: String, color: &'static str, depth: f32) -> Result<Box<dyn Trace>> {
    // These are the image's four corners, the peak above it and the eye, as NDC x and y and a share of the depth.
    const POINTS: [[f32; 3]; 6] =
        [[1.0, 1.0, 1.0], [-1.0, 1.0, 1.0], [-1.0, -1.0, 1.0], [1.0, -1.0, 1.0], [0.0, 1.4, 1.0], [0.0; 3]];
    // One line through these points draws every edge.
    const STROKE: [usize; 13] = [0, 4, 1, 0, 5, 1, 2, 5, 3, 2, 3, 0, 5];

    let points = Array::from_rows(&POINTS.map(|[x, y, z]| [x, y, z * depth]), cameras.device())?;
    let world = cameras.unproject_points_ndc(&points)?.to_rows::<f32, 3>()?;
    // A missing value breaks the line between one camera and the next.
    let stroke = |points: &[[f32; 3]]| STROKE.map(|at| points[at].map(Some)).into_iter().chain([[None; 3]]);
    let [x, y, z] = columns(&Vec::from_iter(world.chunks(POINTS.len()).flat_map(stroke)));
    Ok(Scatter3D::new(x, y, z).name(name).mode(Mode::Lines).line(Line::new().color(color).width(3.0)))
}
