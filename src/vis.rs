//! Interactive pages of meshes, clouds and cameras, drawn by Plotly.
//!
//! ```
//! use ferro3d::vis::{plot_scene};
//! use ferro3d::{Cameras, Device, ico_sphere, io};
//!
//! let (sphere, cameras) = (ico_sphere(2, &Device::cpu())?, Cameras::orbit(3.0, 20.0, vec![0.0, 90.0], &Device::cpu())?);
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
/// For what has no colours of its own.
const PALETTE: [&str; 6] = ["#7f9fd4", "#e8975a", "#7dba84", "#d4777a", "#a68fce", "#c9b458"];

/// One batch to show. Each of its meshes or clouds gets an entry in the legend.
#[derive(Debug)]
#[non_exhaustive]
pub enum SceneItem<'a, A: Data = Array> {
    /// With their textures, if those have three channels.
    Meshes(&'a Meshes<A>),
    /// With their features as colours, if those have three channels.
    Pointclouds(&'a Pointclouds<A>),
    /// As the outlines of what they see of a square image, with a peak on the top side.
    Cameras(&'a Cameras<A>),
}

macro_rules! items {
    ($($kind:ident),+) => {$(
        impl<'a, A: Data> From<&'a $kind<A>> for SceneItem<'a, A> {
            fn from(batch: &'a $kind<A>) -> Self {
                Self::$kind(batch)
            }
        }
    )+};
}

items!(Meshes, Pointclouds, Cameras);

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

/// An HTML page that needs no network, on which the named items can be turned and switched on and off.
/// Names are shown as plain text.
pub fn plot_scene<A: Data>(items: &[(&str, SceneItem<'_, A>)]) -> Result<String> {
    plot_scene_with(items, &PlotOptions::default())
}

/// As [`plot_scene`], with options.
pub fn plot_scene_with<A: Data>(items: &[(&str, SceneItem<'_, A>)], options: &PlotOptions) -> Result<String> {
    ensure!(options.max_points > 0, "max_points", "expected at least 1");
    let up = options
        .up
        .try_normalize()
        .ok_or_else(|| crate::Error::invalid("up", "must be finite and not zero"))?;
    let (mut plot, cpu, depth) =
        (Plot::new(), &Device::cpu(), options.camera_depth.map_or_else(|| camera_depth(items), Ok)?);
    for (name, item) in items {
        let entry = |index: usize, len: usize| {
            if len == 1 { as_text(name) } else { format!("{} [{index}]", as_text(name)) }
        };
        let color = |plot: &Plot| PALETTE[plot.data().len() % PALETTE.len()];
        match item {
            SceneItem::Meshes(meshes) => {
                let meshes = meshes.convert::<Array>()?.to_device(cpu)?;
                for index in 0..meshes.len() {
                    plot.add_trace(surface(meshes.get(index)?, entry(index, meshes.len()), color(&plot))?);
                }
            }
            SceneItem::Pointclouds(clouds) => {
                let clouds = clouds.convert::<Array>()?;
                for index in 0..clouds.len() {
                    plot.add_trace(dots(
                        &clouds.get(index)?,
                        entry(index, clouds.len()),
                        color(&plot),
                        options.max_points,
                    )?);
                }
            }
            SceneItem::Cameras(cameras) => {
                plot.add_trace(outlines(&cameras.convert()?, as_text(name), color(&plot), depth)?)
            }
        }
    }

    let triple = |vector: Vec3| (vector.x.into(), vector.y.into(), vector.z.into());
    let aside = Vec3::new(0.6, -0.7, 1.0).reject_from(up).normalize_or(up.any_orthonormal_vector());
    let camera = Camera::new().up(triple(up).into()).eye(triple(aside * 2.1 + up * 0.8).into());
    let scene = LayoutScene::new().aspect_mode(AspectMode::Data).camera(camera);
    plot.set_layout(
        Layout::new().scene(scene).show_legend(true).margin(Margin::new().left(0).right(0).top(30).bottom(0)),
    );
    plot.set_configuration(Configuration::new().responsive(true).display_logo(false));
    Ok(page(&plot))
}

fn page(plot: &Plot) -> String {
    // The first script is Plotly. The second typesets TeX, which names must not turn into.
    let scripts = Plot::offline_js_sources();
    let plotly = scripts.split_inclusive("</script>").next().unwrap_or_default();
    let figure = plot.to_json().replace('<', "\\u003c");
    format!(
        "<!doctype html>\n<html lang=\"en\">\n<head>\n<meta charset=\"utf-8\">\n<title>ferro3d</title>\n{plotly}\n</head>\n\
         <body style=\"margin: 0\">\n<div id=\"scene\" style=\"height: 100vh\"></div>\n\
         <script>Plotly.newPlot(\"scene\", {figure});</script>\n</body>\n</html>\n"
    )
}

/// Plotly reads tags, entities and `%{…}` in a name.
fn as_text(name: &str) -> String {
    name.chars()
        .map(
            |letter| {
                if "<>&%$".contains(letter) {
                    format!("&#{};", u32::from(letter))
                } else {
                    letter.to_string()
                }
            },
        )
        .collect()
}

fn camera_depth<A: Data>(items: &[(&str, SceneItem<'_, A>)]) -> Result<f32> {
    let (mut low, mut high) = (Vec3::MAX, Vec3::MIN);
    for (_, item) in items {
        let points = match item {
            SceneItem::Meshes(meshes) => meshes.verts_packed().share(),
            SceneItem::Pointclouds(clouds) => clouds.points_packed().share(),
            SceneItem::Cameras(cameras) => cameras.centers()?,
        };
        for point in points.as_array()?.to_rows()?.into_iter().map(Vec3::from_array) {
            (low, high) = (low.min(point), high.max(point));
        }
    }
    Ok(Some(low.distance(high) / 20.0).filter(|depth| depth.is_normal()).unwrap_or(0.2))
}

fn columns<T: Copy>(rows: &[[T; 3]]) -> [Vec<T>; 3] {
    [0, 1, 2].map(|axis| rows.iter().map(|row| row[axis]).collect())
}

fn css(colors: &Array) -> Result<Vec<String>> {
    let spell = |color: [f32; 3]| {
        let [red, green, blue] = color.map(|value| (value * 255.0 + 0.5) as u8);
        format!("#{red:02x}{green:02x}{blue:02x}")
    };
    Ok(colors.to_rows()?.into_iter().map(spell).collect())
}

fn surface(mut mesh: Meshes, name: String, color: &'static str) -> Result<Box<dyn Trace>> {
    let has_detail = match mesh.textures() {
        Some(Textures::Uv(textures)) => textures.texels().shape()[0] > textures.maps.shape()[0],
        Some(Textures::Atlas(textures)) => textures.resolution() > 1,
        Some(Textures::Mixed(_)) => true,
        _ => false,
    };
    while has_detail && (1..=TEXTURED_FACES / 4).contains(&mesh.topology().faces.total()) {
        mesh = SubdivideMeshes::new(&mesh)?.apply(&mesh)?;
    }
    let [x, y, z] = columns(&mesh.verts_packed().to_rows::<f32, 3>()?);
    let [i, j, k] = columns(mesh.topology().corners())
        .map(|corners| Some(corners.into_iter().map(|corner| corner as usize).collect()));
    let trace = Mesh3D::new(x, y, z, i, j, k)
        .name(name)
        .show_legend(true)
        .lighting(Lighting::new().ambient(0.55).diffuse(0.55));
    Ok(match mesh.textures().filter(|textures| textures.channels() == 3) {
        None => trace.color(color),
        Some(Textures::Vertex(textures)) => trace.vertex_color(css(textures.verts_features_packed())?),
        Some(_) => trace.face_color(css(&face_colors(&mesh)?)?),
    })
}

fn dots(cloud: &Pointclouds, name: String, color: &'static str, max_points: usize) -> Result<Box<dyn Trace>> {
    let total = cloud.layout().total();
    let shown = total.min(max_points);
    let rows =
        Mirrored::indices((0..shown).map(|point| (point as u64 * total as u64 / shown as u64) as usize))?
            .on(cloud.device())?;
    let marker = match cloud.features_packed().filter(|features| features.shape()[1] == 3) {
        Some(colors) => Marker::new().color_array(css(&colors.gather(&rows)?)?),
        None => Marker::new().color(color),
    };
    let [x, y, z] = columns(&cloud.points_packed().gather(&rows)?.to_rows::<f32, 3>()?);
    let name = if shown < total { format!("{name} ({shown} of {total} points)") } else { name };
    Ok(Scatter3D::new(x, y, z).name(name).mode(Mode::Markers).marker(marker.size(if shown < 1000 {
        4
    } else {
        2
    })))
}

fn outlines(cameras: &Cameras, name: String, color: &'static str, depth: f32) -> Result<Box<dyn Trace>> {
    // The corners, the peak and the eye, and one stroke through them all.
    const POINTS: [[f32; 3]; 6] =
        [[1.0, 1.0, 1.0], [-1.0, 1.0, 1.0], [-1.0, -1.0, 1.0], [1.0, -1.0, 1.0], [0.0, 1.4, 1.0], [0.0; 3]];
    const STROKE: [usize; 13] = [0, 4, 1, 0, 5, 1, 2, 5, 3, 2, 3, 0, 5];
    let points = Array::from_rows(&POINTS.map(|[x, y, z]| [x, y, z * depth]), cameras.device())?;
    let world = cameras.unproject_points_ndc(&points)?.to_rows::<f32, 3>()?;
    let stroke = |points: &[[f32; 3]]| STROKE.map(|at| points[at].map(Some)).into_iter().chain([[None; 3]]);
    let [x, y, z] = columns(&Vec::from_iter(world.chunks(POINTS.len()).flat_map(stroke)));
    Ok(Scatter3D::new(x, y, z).name(name).mode(Mode::Lines).line(Line::new().color(color).width(3.0)))
}
