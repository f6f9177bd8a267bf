//! The Phong reflection model, applied at fragments, at faces or at vertices.

use std::array;

use super::Fragments;
use super::views::ViewedVertices;
use crate::array::{Array, Data, Param, argument_group, differentiable};
use crate::error::ensure;
use crate::formula::{Bool, Float, Int, Outputs, Table, element_index};
use crate::math::{Real, Vector3};
use crate::structures::{Light, LightKind, Normals};
use crate::{Cameras, Lights, Materials, Meshes, Result, Textures};

/// The ambient, diffuse and specular colour of each image: the light's times the material's.
#[apply(differentiable!)]
fn light_colors(
    out: &mut Outputs,
    #[param] light_ambient: Table<Float, 3>,
    #[param] material_ambient: Table<Float, 3>,
    #[param] light_diffuse: Table<Float, 3>,
    #[param] material_diffuse: Table<Float, 3>,
    #[param] light_specular: Table<Float, 3>,
    #[param] material_specular: Table<Float, 3>,
) {
    let pairs = [
        [light_ambient, material_ambient],
        [light_diffuse, material_diffuse],
        [light_specular, material_specular],
    ];
    let products = pairs.map(|pair| {
        let [light, material] = pair.map(|colors| colors.row(element_index()));
        [0, 1, 2].map(|channel| light[channel] * material[channel])
    });
    out.store::<_, 9>("colors", array::from_fn(|at| products[at / 3][at % 3]));
}

/// The light that leaves a point of a surface toward the camera.
struct Reflection {
    /// The ambient and diffuse light, which is multiplied by the surface's colour.
    scale: [Float; 3],
    /// The specular light, which is added whatever the surface's colour.
    highlight: [Float; 3],
}

impl Reflection {
    fn color(&self, texel: [Float; 3]) -> [Float; 3] {
        array::from_fn(|channel| self.scale[channel] * texel[channel] + self.highlight[channel])
    }
}

/// One light and the surfaces that it falls on, as the arguments of a formula.
#[apply(argument_group!)]
struct LitScene {
    verts: Table<Float, 3>,
    #[optional]
    normals: Table<Float, 3>,
    /// The results of [`light_colors`]: ambient, diffuse and specular RGB.
    colors: Table<Float, 9>,
    /// The position of a point light, or the direction toward a distant one.
    #[param]
    light_position: Table<Float, 3>,
    eye: Table<Float, 3>,
    #[param]
    shininess: Table<Float, 1>,
    /// False for an ambient light, which has no diffuse or specular term.
    #[uniform]
    has_direction: Bool,
    #[uniform]
    is_distant: Bool,
    #[uniform]
    two_sided: Bool,
}

impl LitScene {
    /// Evaluates the Phong model at `point`. Neither normal needs unit length.
    ///
    /// `normal` is the shading normal. `face_normal` is the geometric one, which tells which side the camera sees.
    fn reflection(
        self,
        image: Int,
        point: Vector3<Float>,
        normal: Vector3<Float>,
        face_normal: Vector3<Float>,
    ) -> Reflection {
        let Self { has_direction, is_distant, two_sided, .. } = self;
        let colors = self.colors.row(image);
        let [light, eye] = [self.light_position, self.eye].map(|table| Vector3::from(table.row(image)));
        let shininess = self.shininess.at(image);

        let to_light = Vector3::select(is_distant, light, light - point).normalized();
        let to_eye = (eye - point).normalized();
        let normal = normal.normalized();
        let sees_back = (-face_normal.dot(to_eye)).is_positive();
        let normal = Vector3::select(two_sided & sees_back, -normal, normal);

        let cosine = normal.dot(to_light);
        let is_lit = has_direction & cosine.is_positive();

        // The specular term is `alignment` to the power of `shininess`. Where there is no highlight, the logarithm is
        // taken of 1, so that its gradient stays finite.
        let reflected = normal * (cosine * 2.0) - to_light;
        let alignment = to_eye.dot(reflected);
        let has_highlight = is_lit & alignment.is_positive();
        let log_alignment = alignment.keep_if(has_highlight, 1.0).ln();
        let specular = (log_alignment * shininess).exp().keep_if(has_highlight, 0.0);

        Reflection {
            scale: array::from_fn(|channel| {
                colors[channel] + colors[3 + channel] * cosine.keep_if(is_lit, 0.0)
            }),
            highlight: array::from_fn(|channel| colors[6 + channel] * specular),
        }
    }
}

/// Phong or flat shading of each fragment by one light. Flat shading uses the centre and the normal of the face.
#[apply(differentiable!)]
fn light_fragments(
    out: &mut Outputs,
    #[guard] pix_to_face: Int,
    bary_coords: [Float; 3],
    #[optional] texels: [Float; 3],
    #[mirrored] faces: Table<Int, 3>,
    scene: LitScene,
    #[uniform] fragments_per_image: Int,
    #[uniform] is_textured: Bool,
    #[uniform] is_flat: Bool,
    #[uniform] has_corner_normals: Bool,
) {
    let corners = faces.row(pix_to_face);
    let points = corners.map(|corner| Vector3::from(scene.verts.row(corner)));
    let normals = [0, 1, 2].map(|corner| {
        let row = has_corner_normals.select(pix_to_face * 3 + corner as i32, corners[corner]);
        Vector3::from(scene.normals.row(row))
    });
    let face_normal = (points[1] - points[0]).cross(points[2] - points[0]);
    let point = Vector3::blend(points, bary_coords.map(|weight| weight.keep_if(!is_flat, 1.0 / 3.0)));
    let normal = Vector3::select(is_flat, face_normal, Vector3::blend(normals, bary_coords));

    let image = element_index() / fragments_per_image;
    let reflection = scene.reflection(image, point, normal, face_normal);
    out.store("lit", reflection.color(texels.map(|texel| texel.keep_if(is_textured, 1.0))));
}

/// Gouraud shading of each vertex in each view by one light. The output `scale` is [`Reflection::scale`].
#[apply(differentiable!)]
fn light_vertices(
    out: &mut Outputs,
    viewed: ViewedVertices,
    scene: LitScene,
    #[optional] vertex_colors: Table<Float, 3>,
    #[uniform] is_colored: Bool,
) {
    let (image, vertex) = viewed.get();
    let [point, normal] = [scene.verts, scene.normals].map(|table| Vector3::from(table.row(vertex)));
    let reflection = scene.reflection(image, point, normal, normal);
    out.store("lit", reflection.color(vertex_colors.row(vertex).map(|color| color.keep_if(is_colored, 1.0))));
    out.store("scale", reflection.scale);
}

/// Where the lighting is worked out.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Shading {
    /// At each fragment, with interpolated normals.
    Phong,
    /// At each vertex, and then interpolated.
    Gouraud,
    /// At the centre of each face, with its own normal.
    Flat,
}

/// Returns the lit colour of each fragment, as `[N, H, W, K, C]`. Meshes without textures are white.
///
/// The formulas light three channels, so any other number of channels is processed in groups of three.
pub(super) fn shade<A: Data>(
    fragments: &Fragments<A>,
    meshes: &Meshes<A>,
    cameras: &Cameras<A>,
    (lights, materials): (&Lights<A>, &Materials<A>),
    shading: Shading,
) -> Result<A> {
    fragments.ensure_of(meshes)?;
    fragments.ensure_batch("cameras", cameras.len())?;
    fragments.ensure_batch("shininess", materials.shininess.batch_size("shininess", &[])?)?;
    let channels = channel_count(meshes, lights, materials);
    ensure!(channels > 0, "lights", "expected colours of at least one channel");

    let has_direction = lights.sources.iter().any(|light| light.kind != LightKind::Ambient);
    let needs_normals = has_direction && shading != Shading::Flat;
    let mut normals = needs_normals.then(|| meshes.shading_normals(materials.two_sided)).transpose()?;

    // Gouraud shading lights vertices, so a corner that has a normal of its own needs a vertex of its own.
    let unwelded;
    let mut meshes = meshes;
    if let (Shading::Gouraud, Some(Normals::AtCorners(at_corners))) = (shading, &normals) {
        unwelded = meshes.unwelded()?;
        meshes = &unwelded;
        normals = Some(Normals::AtVertices(at_corners.reshape(&[meshes.topology().verts.total(), 3])?));
    }

    let surface_colors = match meshes.textures() {
        Some(Textures::Vertex(textures)) if shading == Shading::Gouraud => {
            Some(textures.verts_features_packed().share())
        }
        Some(_) => Some(fragments.sample_textures(meshes)?),
        None => None,
    };
    let eyes = &cameras.centers()?;

    let mut lit_groups = Vec::new();
    for first in (0..channels).step_by(3) {
        let group = ChannelGroup { first, channels };
        let lighting = Lighting::new(fragments, eyes, lights, materials, group)?;
        let colors = surface_colors.as_ref().map(|colors| group.extract(colors)).transpose()?;
        let lit = if shading == Shading::Gouraud {
            lighting.shade_vertices(meshes, colors.as_ref(), normals.as_ref().map(Normals::values))?
        } else {
            lighting.shade_fragments(meshes, colors.as_ref(), normals.as_ref(), shading == Shading::Flat)?
        };
        lit_groups.push(lit.narrow(4, 0, group.len())?);
    }
    A::concat(&Vec::from_iter(&lit_groups), 4)
}

/// The number of channels to light: that of the textures, or else that of the first colour that is not grey, or else 3.
fn channel_count<A: Data>(meshes: &Meshes<A>, lights: &Lights<A>, materials: &Materials<A>) -> usize {
    if let Some(textures) = meshes.textures() {
        return textures.channels();
    }
    let colors = lights.sources.iter().flat_map(|light| colors_of(light, materials));
    colors.filter(|color| !is_grey(color)).find_map(|color| color.shape().last().copied()).unwrap_or(3)
}

fn colors_of<'a, A: Data>(light: &'a Light<A>, materials: &'a Materials<A>) -> [&'a Param<A>; 6] {
    [
        &light.ambient,
        &materials.ambient,
        &light.diffuse,
        &materials.diffuse,
        &light.specular,
        &materials.specular,
    ]
}

/// Whether a colour is plain RGB numbers with no hue, as the defaults are. A grey suits any number of channels.
fn is_grey<A: Data>(color: &Param<A>) -> bool {
    let has_no_hue = |numbers: &[f32]| numbers.as_chunks().0.iter().all(|[r, g, b]| r == g && g == b);
    color.shape().last() == Some(&3) && color.numbers().is_some_and(has_no_hue)
}

/// The three consecutive channels, from `first` on, that one pass lights. There are `channels` in all.
#[derive(Clone, Copy)]
struct ChannelGroup {
    first: usize,
    channels: usize,
}

impl ChannelGroup {
    /// How many of the three channels exist. Only the last group can have fewer.
    fn len(self) -> usize {
        (self.channels - self.first).min(3)
    }

    /// Takes this group's channels from `values [..., C]`, and pads them with zeros to `[..., 3]`.
    fn extract<A: Data>(self, values: &A) -> Result<A> {
        let mut shape = values.shape();
        let axis = shape.len() - 1;
        let own = values.narrow(axis, self.first, self.len())?;
        if self.len() == 3 {
            return Ok(own);
        }

        shape[axis] = 3 - self.len();
        let zeros = A::from_array(&Array::zeros(&shape, &values.location()?)?)?;
        A::concat(&[&own, &zeros.cast(own.element_type())?], axis)
    }

    /// Checks the shape of a light's or a material's colour, and takes this group's channels from it.
    fn extract_color<A: Data>(
        self,
        name: &str,
        color: &Param<A>,
        fragments: &Fragments<A>,
    ) -> Result<Param<A>> {
        let channels = if is_grey(color) { 3 } else { self.channels };
        fragments.ensure_batch(name, color.batch_size(name, &[channels])?)?;
        if channels == 3 {
            return Ok(color.clone());
        }
        self.extract(&color.on(fragments.pix_to_face.device())?).map(Param::data)
    }
}

/// The lights, materials and viewpoints of a batch of images, prepared for one [`ChannelGroup`].
struct Lighting<'a, A: Data> {
    fragments: &'a Fragments<A>,
    /// Each light, with its colours times the material's.
    lights: Vec<(&'a Light<A>, A)>,
    materials: &'a Materials<A>,
    /// The position of each camera in world space.
    eyes: &'a A,
}

impl<'a, A: Data> Lighting<'a, A> {
    fn new(
        fragments: &'a Fragments<A>,
        eyes: &'a A,
        lights: &'a Lights<A>,
        materials: &'a Materials<A>,
        group: ChannelGroup,
    ) -> Result<Self> {
        let device = fragments.pix_to_face.device();
        let images = fragments.batch_size();
        let with_colors = |light: &'a Light<A>| {
            fragments.ensure_batch("light_position", light.position.batch_size("light_position", &[3])?)?;
            let checked = |name, color| group.extract_color(name, color, fragments);
            let args = LightColorsArgs {
                light_ambient: &checked("light_ambient", &light.ambient)?,
                material_ambient: &checked("material_ambient", &materials.ambient)?,
                light_diffuse: &checked("light_diffuse", &light.diffuse)?,
                material_diffuse: &checked("material_diffuse", &materials.diffuse)?,
                light_specular: &checked("light_specular", &light.specular)?,
                material_specular: &checked("material_specular", &materials.specular)?,
            };
            Ok((light, args.call(device, images).run(&[images, 9])?))
        };
        let lights = lights.sources.iter().map(with_colors).collect::<Result<_>>()?;
        Ok(Self { fragments, lights, materials, eyes })
    }

    fn shade_fragments(
        &self,
        meshes: &Meshes<A>,
        texels: Option<&A>,
        normals: Option<&Normals<A>>,
        is_flat: bool,
    ) -> Result<A> {
        let fragments = self.fragments;
        let ids = &fragments.pix_to_face;
        let shape = [ids.shape(), &[3]].concat();
        let has_corner_normals = matches!(normals, Some(Normals::AtCorners(_)));
        let [lit] = self.sum_over_lights(meshes, normals.map(Normals::values), |scene| {
            let args = LightFragmentsArgs {
                pix_to_face: ids,
                bary_coords: &fragments.bary_coords,
                texels,
                faces: &meshes.topology().corners,
                scene,
                fragments_per_image: ids.shape()[1..].iter().product(),
                is_textured: texels.is_some(),
                is_flat,
                has_corner_normals,
            };
            args.call(ids.device(), ids.len()).run_all([&shape])
        })?;
        Ok(lit)
    }

    /// Gouraud shading. `surface` holds the colours of the vertices for vertex textures, and the colours of the
    /// fragments for any other kind.
    fn shade_vertices(&self, meshes: &Meshes<A>, surface: Option<&A>, normals: Option<&A>) -> Result<A> {
        let fragments = self.fragments;
        let views = &fragments.views_of(meshes);
        let colors = surface.filter(|_| matches!(meshes.textures(), Some(Textures::Vertex(_))));
        let rows = views.vertex_rows()?;
        let [lit, scale] = self.sum_over_lights(meshes, normals, |scene| {
            let args = LightVerticesArgs {
                viewed: views.args()?,
                scene,
                vertex_colors: colors,
                is_colored: meshes.textures().is_some(),
            };
            args.call(&views.device, rows).run_all([&[rows, 3]; 2])
        })?;
        let interpolate = |values| fragments.interpolate_vertices(meshes, values, views.vertex_stride());
        // Other textures have no colour at the vertices, so `lit` holds only the highlights. The ambient and diffuse
        // light is applied to their texels here.
        match surface.filter(|_| colors.is_none()) {
            Some(texels) => texels.mul(&interpolate(&scale)?)?.add(&interpolate(&lit)?),
            None => interpolate(&lit),
        }
    }

    /// Adds up what `shade` gives for each light.
    fn sum_over_lights<'s, const N: usize>(
        &'s self,
        meshes: &'s Meshes<A>,
        normals: Option<&'s A>,
        shade: impl Fn(LitSceneArgs<'s, A>) -> Result<[A; N]>,
    ) -> Result<[A; N]> {
        let run = |(light, colors): &'s (&Light<A>, A)| {
            shade(LitSceneArgs {
                verts: meshes.checked_verts()?,
                normals,
                colors,
                light_position: &light.position,
                eye: self.eyes,
                shininess: &self.materials.shininess,
                has_direction: light.kind != LightKind::Ambient,
                is_distant: light.kind == LightKind::Directional,
                two_sided: self.materials.two_sided,
            })
        };
        let mut sums = run(&self.lights[0])?;
        for light in &self.lights[1..] {
            for (sum, term) in sums.iter_mut().zip(run(light)?) {
                *sum = sum.add(&term)?;
            }
        }
        Ok(sums)
    }
}
