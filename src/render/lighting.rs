//! The Phong reflection model, applied at fragments, at faces or at vertices.

use std::array;

use super::Fragments;
use super::views::view_and_vertex;
use crate::array::{Array, Call, Data, Param};
use crate::error::ensure;
use crate::formula::{Float, Int, Recorder, formula};
use crate::math::{Real, Vector3};
use crate::structures::{Light, LightKind};
use crate::{Cameras, Lights, Materials, Meshes, Result, Textures};

const COLORS: [[&str; 2]; 3] = [
    ["light_ambient", "material_ambient"],
    ["light_diffuse", "material_diffuse"],
    ["light_specular", "material_specular"],
];

formula! {
    /// The ambient, diffuse and specular colour of each image: the light's times the material's.
    static LIGHT_COLORS = differentiable("light_colors", |f| {
        let image = f.element();
        let pairs = COLORS.map(|names| names.map(|name| f.table::<Float, 3>(name).row(image)));
        f.output::<_, 9>("colors", array::from_fn(|at| pairs[at / 3][0][at % 3] * pairs[at / 3][1][at % 3]));
    });
}

/// The light at a point of a surface, whose colour is then `scale * texel + highlight`.
struct Reflection {
    scale: [Float; 3],
    highlight: [Float; 3],
}

impl Reflection {
    /// `plane` is a normal of the face itself, which tells which side the camera sees.
    fn at(
        f: &mut Recorder,
        image: Int,
        point: Vector3<Float>,
        normal: Vector3<Float>,
        plane: Vector3<Float>,
    ) -> Self {
        let colors = f.table::<Float, 9>("colors").row(image);
        let [light, eye] = ["light_position", "eye"].map(|name| Vector3::from(f.table(name).row(image)));
        let shininess = f.table::<Float, 1>("shininess").at(image);
        let (has_direction, is_distant, two_sided) =
            (f.flag("has_direction"), f.flag("is_distant"), f.flag("two_sided"));

        let to_light = Vector3::select(is_distant, light, light - point).normalized();
        let (to_eye, normal) = ((eye - point).normalized(), normal.normalized());
        let normal = Vector3::select(two_sided & (-plane.dot(to_eye)).is_positive(), -normal, normal);
        let cosine = normal.dot(to_light);
        let lit = has_direction & cosine.is_positive();
        let alignment = to_eye.dot(normal * (cosine * 2.0) - to_light);
        let gleams = lit & alignment.is_positive();
        let gleam = (alignment.keep_if(gleams, 1.0).ln() * shininess).exp().keep_if(gleams, 0.0);
        Self {
            scale: array::from_fn(|channel| colors[channel] + colors[3 + channel] * cosine.keep_if(lit, 0.0)),
            highlight: array::from_fn(|channel| colors[6 + channel] * gleam),
        }
    }
}

formula! {
    static LIGHT_FRAGMENTS = differentiable("light_fragments", |f| {
        let (face, weights) = (f.guard("pix_to_face"), f.input::<Float, 3>("bary_coords"));
        let (texel, textured, flat) = (f.input::<Float, 3>("texels"), f.flag("textured"), f.flag("flat"));
        let corners = f.table::<Int, 3>("faces").row(face);
        let [points, normals] = ["verts", "normals"].map(|name| {
            let table = f.table(name);
            corners.map(|corner| Vector3::from(table.row(corner)))
        });
        let plane = (points[1] - points[0]).cross(points[2] - points[0]);
        let point = Vector3::blend(points, weights.map(|weight| weight.keep_if(!flat, 1.0 / 3.0)));
        let normal = Vector3::select(flat, plane, Vector3::blend(normals, weights));
        let image = f.element() / f.uniform::<Int>("fragments_per_image");
        let Reflection { scale, highlight } = Reflection::at(f, image, point, normal, plane);
        f.output::<_, 3>("lit", array::from_fn(|at| scale[at] * texel[at].keep_if(textured, 1.0) + highlight[at]));
    });
}

formula! {
    static LIGHT_VERTICES = differentiable("light_vertices", |f| {
        let (image, vertex) = view_and_vertex(f);
        let [point, normal] = ["verts", "normals"].map(|name| Vector3::from(f.table(name).row(vertex)));
        let (color, colored) = (f.table::<Float, 3>("vertex_colors").row(vertex), f.flag("colored"));
        let Reflection { scale, highlight } = Reflection::at(f, image, point, normal, normal);
        f.output::<_, 3>("lit", array::from_fn(|at| scale[at] * color[at].keep_if(colored, 1.0) + highlight[at]));
        f.output("scale", scale);
    });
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

/// In the order of [`COLORS`].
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
            let names = COLORS.as_flattened();
            let colors = names.iter().zip(colors_of(light, materials));
            let colors = colors
                .map(|(name, color)| triple.of_color(name, color, fragments))
                .collect::<Result<Vec<_>>>()?;
            let mut call = LIGHT_COLORS.call(device, images);
            for (name, color) in names.iter().zip(&colors) {
                call = call.param(name, color)?;
            }
            Ok((light, call.run(&[images, 9])?))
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
        let start = || {
            Ok(LIGHT_FRAGMENTS
                .call(ids.device(), ids.len())
                .constant("pix_to_face", ids)
                .int("fragments_per_image", ids.shape()[1..].iter().product())
                .constant("faces", &meshes.topology().corners.on(ids.device())?)
                .data("bary_coords", &fragments.bary_coords)
                .optional("texels", texels)
                .flag("textured", texels.is_some())
                .flag("flat", flat))
        };
        self.sum_over_lights(start, meshes, normals, &[ids.shape(), &[3]].concat()).map(|[lit]| lit)
    }

    /// `surface` has the colours of the vertices or, for other textures, those of the fragments.
    fn shade_vertices(&self, meshes: &Meshes<A>, surface: Option<&A>, normals: Option<&A>) -> Result<A> {
        let (fragments, views) = (self.fragments, &self.fragments.views_of(meshes));
        let colors = surface.filter(|_| matches!(meshes.textures(), Some(Textures::Vertex(_))));
        let start = || {
            let call = views.over_vertices(&LIGHT_VERTICES)?;
            Ok(call.optional("vertex_colors", colors).flag("colored", meshes.textures().is_some()))
        };
        let [lit, scale] = self.sum_over_lights(start, meshes, normals, &[views.vertex_rows()?, 3])?;
        let interpolate = |values| fragments.interpolate_vertices(meshes, values, views.vertex_stride());
        // Other textures have no colour at the vertices, so those were lit as black, and it is added here.
        match surface.filter(|_| colors.is_none()) {
            Some(texels) => texels.mul(&interpolate(&scale)?)?.add(&interpolate(&lit)?),
            None => interpolate(&lit),
        }
    }

    /// Runs a formula that calls [`Reflection::at`] for each light, and adds up its outputs.
    fn sum_over_lights<'c, const N: usize>(
        &'c self,
        start: impl Fn() -> Result<Call<'c, A>>,
        meshes: &'c Meshes<A>,
        normals: Option<&'c A>,
        shape: &[usize],
    ) -> Result<[A; N]> {
        let run = |(light, colors): &'c (&Light<A>, A)| {
            start()?
                .data("verts", meshes.checked_verts()?)
                .optional("normals", normals)
                .data("colors", colors)
                .data("eye", self.eyes)
                .flag("has_direction", light.kind != LightKind::Ambient)
                .flag("is_distant", light.kind == LightKind::Directional)
                .flag("two_sided", self.materials.two_sided)
                .param("light_position", &light.position)?
                .param("shininess", &self.materials.shininess)?
                .run_all([shape; N])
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
