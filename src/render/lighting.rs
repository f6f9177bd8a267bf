//! Lights fragments, faces or vertices, with any number of lights and of channels.

use super::Fragments;
use super::channels::ChannelGroup;
use super::phong::{
    LIGHT_LEN, LightFragmentsArgs, LightFragmentsThriceArgs, LightTermsArgs, LightVerticesArgs,
    LitFragmentsArgs, LitSceneArgs,
};
use crate::array::{Data, Param};
use crate::error::ensure;
use crate::structures::{Light, LightKind, Normals};
use crate::{Cameras, Lights, Materials, Meshes, Result, Textures};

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

    let sampled;
    let colors = match meshes.textures() {
        Some(Textures::Vertex(textures))
            if shading == Shading::Gouraud || !textures.blends_in_linear_light =>
        {
            Colors { of_vertices: Some(textures.verts_features_packed()), of_fragments: None }
        }
        Some(_) => {
            sampled = fragments.sample_textures(meshes)?;
            Colors { of_vertices: None, of_fragments: Some(&sampled) }
        }
        None => Colors { of_vertices: None, of_fragments: None },
    };
    let eyes = &cameras.centers()?;

    let mut lit_groups = Vec::new();
    for group in ChannelGroup::all(channels) {
        let extract = |colors: Option<&A>| colors.map(|colors| group.extract(colors)).transpose();
        let lighting = Lighting {
            fragments,
            meshes,
            normals: normals.as_ref(),
            colors: Colors {
                of_vertices: extract(colors.of_vertices)?,
                of_fragments: extract(colors.of_fragments)?,
            },
            lights: with_terms(lights, materials, fragments, group)?,
            materials,
            eyes,
        };
        let lit = match shading {
            Shading::Gouraud => lighting.shade_vertices()?,
            _ => lighting.shade_fragments(shading == Shading::Flat)?,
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

impl ChannelGroup {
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

/// The colours of a surface, in at most one of two forms. With neither, it is white.
struct Colors<T> {
    of_vertices: Option<T>,
    of_fragments: Option<T>,
}

/// A light, with the results of `light_terms` for it.
struct PreparedLight<A> {
    kind: LightKind,
    terms: A,
}

impl<A> PreparedLight<A> {
    fn has_direction(&self) -> bool {
        self.kind != LightKind::Ambient
    }

    fn is_distant(&self) -> bool {
        self.kind == LightKind::Directional
    }
}

/// Checks each light, and prepares it for one group of channels.
fn with_terms<A: Data>(
    lights: &Lights<A>,
    materials: &Materials<A>,
    fragments: &Fragments<A>,
    group: ChannelGroup,
) -> Result<Vec<PreparedLight<A>>> {
    let images = fragments.batch_size();
    let prepare = |light: &Light<A>| {
        fragments.ensure_batch("light_position", light.position.batch_size("light_position", &[3])?)?;
        let checked = |name, color| group.extract_color(name, color, fragments);
        let args = LightTermsArgs {
            light_ambient: &checked("light_ambient", &light.ambient)?,
            material_ambient: &checked("material_ambient", &materials.ambient)?,
            light_diffuse: &checked("light_diffuse", &light.diffuse)?,
            material_diffuse: &checked("material_diffuse", &materials.diffuse)?,
            light_specular: &checked("light_specular", &light.specular)?,
            material_specular: &checked("material_specular", &materials.specular)?,
            light_position: &light.position,
        };
        let terms = args.call(fragments.pix_to_face.device(), images).run(&[images, LIGHT_LEN])?;
        Ok(PreparedLight { kind: light.kind, terms })
    };
    lights.sources.iter().map(prepare).collect()
}

/// The surfaces, lights, materials and viewpoints of a batch of images, prepared for one [`ChannelGroup`].
struct Lighting<'a, A: Data> {
    fragments: &'a Fragments<A>,
    meshes: &'a Meshes<A>,
    normals: Option<&'a Normals<A>>,
    colors: Colors<A>,
    lights: Vec<PreparedLight<A>>,
    materials: &'a Materials<A>,
    /// The position of each camera in world space.
    eyes: &'a A,
}

impl<A: Data> Lighting<'_, A> {
    /// Phong or flat shading, by up to three lights in each pass.
    fn shade_fragments(&self, is_flat: bool) -> Result<A> {
        let ids = &self.fragments.pix_to_face;
        let shape = [ids.shape(), &[3]].concat();
        let [lit] = sum_of(self.lights.chunks(3), |lights| {
            let fragments = LitFragmentsArgs {
                pix_to_face: ids,
                bary_coords: &self.fragments.bary_coords,
                texels: self.colors.of_fragments.as_ref(),
                faces: &self.meshes.topology().corners,
                scene: self.scene(&lights[0])?,
                fragments_per_image: ids.shape()[1..].iter().product(),
                has_texels: self.colors.of_fragments.is_some(),
                has_vertex_colors: self.colors.of_vertices.is_some(),
                is_flat,
                has_corner_normals: matches!(self.normals, Some(Normals::AtCorners(_))),
            };
            let call = match (lights.get(1), lights.get(2)) {
                (None, _) => LightFragmentsArgs { fragments }.call(ids.device(), ids.len()),
                (Some(second), third) => LightFragmentsThriceArgs {
                    fragments,
                    second_light: &second.terms,
                    third_light: third.map(|light| &light.terms),
                    have_direction: [second.has_direction(), third.is_some_and(PreparedLight::has_direction)],
                    are_distant: [second.is_distant(), third.is_some_and(PreparedLight::is_distant)],
                    has_third: third.is_some(),
                }
                .call(ids.device(), ids.len()),
            };
            call.run_all([&shape])
        })?;
        Ok(lit)
    }

    /// Gouraud shading.
    fn shade_vertices(&self) -> Result<A> {
        let Self { fragments, meshes, .. } = *self;
        let views = &fragments.views_of(meshes);
        let rows = views.vertex_rows()?;
        // Only texels are multiplied by `scale`, and an output without rows is not computed.
        let scale_rows = if self.colors.of_fragments.is_some() { rows } else { 0 };
        let [lit, scale] = sum_of(self.lights.iter(), |light| {
            let is_colored = meshes.textures().is_some();
            let args = LightVerticesArgs { viewed: views.args()?, scene: self.scene(light)?, is_colored };
            args.call(&views.device, rows).run_all([&[rows, 3], &[scale_rows, 3]])
        })?;
        let interpolate = |values| fragments.interpolate_vertices(meshes, values, views.vertex_stride());
        // Other textures have no colour at the vertices, so `lit` holds only the highlights. The ambient and diffuse
        // light is applied to their texels here.
        match &self.colors.of_fragments {
            Some(texels) => texels.mul(&interpolate(&scale)?)?.add(&interpolate(&lit)?),
            None => interpolate(&lit),
        }
    }

    fn scene<'s>(&'s self, light: &'s PreparedLight<A>) -> Result<LitSceneArgs<'s, A>> {
        Ok(LitSceneArgs {
            verts: self.meshes.checked_verts()?,
            normals: self.normals.map(Normals::values),
            vertex_colors: self.colors.of_vertices.as_ref(),
            light: &light.terms,
            eye: self.eyes,
            shininess: &self.materials.shininess,
            has_direction: light.has_direction(),
            is_distant: light.is_distant(),
            two_sided: self.materials.two_sided,
        })
    }
}

/// Adds up what `shade` gives for each of `lights`.
fn sum_of<A: Data, L, const N: usize>(
    mut lights: impl Iterator<Item = L>,
    shade: impl Fn(L) -> Result<[A; N]>,
) -> Result<[A; N]> {
    let mut sums = shade(lights.next().expect("there is at least one light"))?;
    for light in lights {
        for (sum, term) in sums.iter_mut().zip(shade(light)?) {
            *sum = sum.add(&term)?;
        }
    }
    Ok(sums)
}
