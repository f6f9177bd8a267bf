//! The Phong reflection model, applied at fragments, at faces or at vertices.

use std::array;

use super::Fragments;
use super::views::ViewedVertices;
use crate::array::{Array, Data, Param, argument_group, differentiable};
use crate::error::ensure;
use crate::formula::{Bool, Float, Int, Outputs, Table, element_index};
use crate::math::{Real, Vector3};
use crate::structures::{Light, LightKind};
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

/// The light at a point of a surface.
struct Reflection {
    /// The ambient and diffuse light, which the surface tints.
    scale: [Float; 3],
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
    /// The results of [`light_colors`].
    colors: Table<Float, 9>,
    #[param]
    light_position: Table<Float, 3>,
    eye: Table<Float, 3>,
    #[param]
    shininess: Table<Float, 1>,
    #[uniform]
    has_direction: Bool,
    #[uniform]
    is_distant: Bool,
    #[uniform]
    two_sided: Bool,
}

impl LitScene {
    /// `plane` is a normal of the face itself, which tells which side the camera sees.
    fn reflection(
        self,
        image: Int,
        point: Vector3<Float>,
        normal: Vector3<Float>,
        plane: Vector3<Float>,
    ) -> Reflection {
        let Self { has_direction, is_distant, two_sided, .. } = self;
        let colors = self.colors.row(image);
        let [light, eye] = [self.light_position, self.eye].map(|table| Vector3::from(table.row(image)));
        let shininess = self.shininess.at(image);

        let to_light = Vector3::select(is_distant, light, light - point).normalized();
        let (to_eye, normal) = ((eye - point).normalized(), normal.normalized());
        let normal = Vector3::select(two_sided & (-plane.dot(to_eye)).is_positive(), -normal, normal);
        let cosine = normal.dot(to_light);
        let lit = has_direction & cosine.is_positive();
        let alignment = to_eye.dot(normal * (cosine * 2.0) - to_light);
        let gleams = lit & alignment.is_positive();
        let gleam = (alignment.keep_if(gleams, 1.0).ln() * shininess).exp().keep_if(gleams, 0.0);
        Reflection {
            scale: array::from_fn(|channel| colors[channel] + colors[3 + channel] * cosine.keep_if(lit, 0.0)),
            highlight: array::from_fn(|channel| colors[6 + channel] * gleam),
        }
    }
}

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
) {
    let corners = faces.row(pix_to_face);
    let [points, normals] =
        [scene.verts, scene.normals].map(|table| corners.map(|corner| Vector3::from(table.row(corner))));
    let plane = (points[1] - points[0]).cross(points[2] - points[0]);
    let point = Vector3::blend(points, bary_coords.map(|weight| weight.keep_if(!is_flat, 1.0 / 3.0)));
    let normal = Vector3::select(is_flat, plane, Vector3::blend(normals, bary_coords));
    let image = element_index() / fragments_per_image;
    let reflection = scene.reflection(image, point, normal, plane);
    out.store("lit", reflection.color(texels.map(|texel| texel.keep_if(is_textured, 1.0))));
}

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

/// `[N, H, W, K, C]`: the lit colour of each fragment. Meshes without textures are white.
///
/// The formulas light three channels, so more are taken three at a time.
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
    let colors = lights.sources.iter().flat_map(|light| colors_of(light, materials));
    let of_colors = colors.filter(|color| !is_grey(color)).find_map(|color| color.shape().last().copied());
    let channels = meshes.textures().map(Textures::channels).or(of_colors).unwrap_or(3);
    ensure!(channels > 0, "lights", "expected colours of at least one channel");

    let has_direction = lights.sources.iter().any(|light| light.kind != LightKind::Ambient);
    let normals =
        (has_direction && shading != Shading::Flat).then(|| meshes.verts_normals_packed()).transpose()?;
    let surface = match meshes.textures() {
        Some(Textures::Vertex(textures)) if shading == Shading::Gouraud => {
            Some(textures.verts_features_packed().share())
        }
        textures => textures.map(|_| fragments.sample_textures(meshes)).transpose()?,
    };
    let eyes = &cameras.centers()?;
    let shade_from = |first: usize| {
        let lighting = Lighting::new(fragments, eyes, lights, materials, Triple { first, channels })?;
        let surface = surface.as_ref().map(|surface| Triple { first, channels }.of(surface)).transpose()?;
        let lit = match shading {
            Shading::Gouraud => lighting.shade_vertices(meshes, surface.as_ref(), normals.as_ref()),
            _ => {
                lighting.shade_fragments(meshes, surface.as_ref(), normals.as_ref(), shading == Shading::Flat)
            }
        };
        lit?.narrow(4, 0, (channels - first).min(3))
    };
    let triples = (0..channels).step_by(3).map(shade_from).collect::<Result<Vec<_>>>()?;
    A::concat(&Vec::from_iter(&triples), 4)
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

/// Whether a colour is plain RGB numbers with no hue, as the defaults are. Such a one serves any channels.
fn is_grey<A: Data>(color: &Param<A>) -> bool {
    let has_no_hue = |numbers: &[f32]| numbers.as_chunks().0.iter().all(|[r, g, b]| r == g && g == b);
    color.shape().last() == Some(&3) && color.numbers().is_some_and(has_no_hue)
}

/// Three of some number of channels.
#[derive(Clone, Copy)]
struct Triple {
    first: usize,
    channels: usize,
}

impl Triple {
    /// `[..., 3]` from `[..., C]`, with zeros beyond the last channel.
    fn of<A: Data>(self, values: &A) -> Result<A> {
        let (mut shape, len) = (values.shape(), (self.channels - self.first).min(3));
        let axis = shape.len() - 1;
        let own = values.narrow(axis, self.first, len)?;
        if len == 3 {
            return Ok(own);
        }
        shape[axis] = 3 - len;
        let zeros = A::from_array(&Array::zeros(&shape, &values.location()?)?)?;
        A::concat(&[&own, &zeros.cast(own.element_type())?], axis)
    }

    fn of_color<A: Data>(self, name: &str, color: &Param<A>, fragments: &Fragments<A>) -> Result<Param<A>> {
        let channels = if is_grey(color) { 3 } else { self.channels };
        fragments.ensure_batch(name, color.batch_size(name, &[channels])?)?;
        if channels == 3 {
            return Ok(color.clone());
        }
        self.of(&color.on(fragments.pix_to_face.device())?).map(Param::data)
    }
}

/// Everything about three channels of a batch of images that lighting depends on, but for the meshes.
struct Lighting<'a, A: Data> {
    fragments: &'a Fragments<A>,
    /// Each light, with its colours times the material's.
    lights: Vec<(&'a Light<A>, A)>,
    materials: &'a Materials<A>,
    eyes: &'a A,
}

impl<'a, A: Data> Lighting<'a, A> {
    fn new(
        fragments: &'a Fragments<A>,
        eyes: &'a A,
        lights: &'a Lights<A>,
        materials: &'a Materials<A>,
        triple: Triple,
    ) -> Result<Self> {
        let (device, images) = (fragments.pix_to_face.device(), fragments.batch_size());
        let with_colors = |light: &'a Light<A>| {
            fragments.ensure_batch("light_position", light.position.batch_size("light_position", &[3])?)?;
            let checked = |name, color| triple.of_color(name, color, fragments);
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
        normals: Option<&A>,
        flat: bool,
    ) -> Result<A> {
        let (fragments, ids) = (self.fragments, &self.fragments.pix_to_face);
        let shape = [ids.shape(), &[3]].concat();
        let [lit] = self.sum_over_lights(meshes, normals, |scene| {
            let args = LightFragmentsArgs {
                pix_to_face: ids,
                bary_coords: &fragments.bary_coords,
                texels,
                faces: &meshes.topology().corners,
                scene,
                fragments_per_image: ids.shape()[1..].iter().product(),
                is_textured: texels.is_some(),
                is_flat: flat,
            };
            args.call(ids.device(), ids.len()).run_all([&shape])
        })?;
        Ok(lit)
    }

    /// `surface` has the colours of the vertices or, for other textures, those of the fragments.
    fn shade_vertices(&self, meshes: &Meshes<A>, surface: Option<&A>, normals: Option<&A>) -> Result<A> {
        let (fragments, views) = (self.fragments, &self.fragments.views_of(meshes));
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
        // Other textures have no colour at the vertices, so those were lit as black, and it is added here.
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
