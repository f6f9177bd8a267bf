//! The Phong reflection model, as formulas over fragments and over vertices.

use std::array;

use super::views::ViewedVertices;
use crate::array::{argument_group, differentiable};
use crate::formula::{Bool, Float, Int, Outputs, Table, element_index};
use crate::math::{Real, Vector3};

/// The values that describe a light in one image: its ambient, diffuse and specular RGB, and then its position.
pub(super) const LIGHT_LEN: usize = 12;

/// Describes a light in each image, with its colours times the material's. `light_position` is that of a point light, or the
/// direction toward a distant one.
#[apply(differentiable!)]
pub(super) fn light_terms(
    out: &mut Outputs,
    #[param] light_ambient: Table<Float, 3>,
    #[param] material_ambient: Table<Float, 3>,
    #[param] light_diffuse: Table<Float, 3>,
    #[param] material_diffuse: Table<Float, 3>,
    #[param] light_specular: Table<Float, 3>,
    #[param] material_specular: Table<Float, 3>,
    #[param] light_position: Table<Float, 3>,
) {
    let pairs = [
        [light_ambient, material_ambient],
        [light_diffuse, material_diffuse],
        [light_specular, material_specular],
    ];
    let [ambient, diffuse, specular] = pairs.map(|pair| {
        let [light, material] = pair.map(|colors| colors.row(element_index()));
        [0, 1, 2].map(|channel| light[channel] * material[channel])
    });
    let terms = [ambient, diffuse, specular, light_position.row(element_index())];
    out.store::<_, LIGHT_LEN>("terms", array::from_fn(|at| terms[at / 3][at % 3]));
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

/// One light inside a formula.
#[derive(Clone, Copy)]
struct Source {
    /// The results of [`light_terms`].
    terms: Table<Float, LIGHT_LEN>,
    /// False for an ambient light, which has no diffuse or specular term.
    has_direction: Bool,
    is_distant: Bool,
}

/// A point that is lit. Neither normal needs unit length.
#[derive(Clone, Copy)]
struct SurfacePoint {
    image: Int,
    position: Vector3<Float>,
    /// The shading normal.
    normal: Vector3<Float>,
    /// The geometric normal, which tells which side the camera sees.
    face_normal: Vector3<Float>,
}

/// One light and the surfaces that it falls on, as the arguments of a formula.
#[apply(argument_group!)]
pub(super) struct LitScene {
    verts: Table<Float, 3>,
    #[optional]
    normals: Table<Float, 3>,
    #[optional]
    vertex_colors: Table<Float, 3>,
    light: Table<Float, LIGHT_LEN>,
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
    fn source(self) -> Source {
        Source { terms: self.light, has_direction: self.has_direction, is_distant: self.is_distant }
    }

    /// Evaluates the Phong model for one light.
    fn reflection(self, source: Source, at: SurfacePoint) -> Reflection {
        let Source { terms, has_direction, is_distant } = source;
        let SurfacePoint { image, position: point, normal, face_normal } = at;
        let [colors @ .., x, y, z] = terms.row(image);
        let light = Vector3::new(x, y, z);
        let eye = Vector3::from(self.eye.row(image));
        let shininess = self.shininess.at(image);

        let to_light = Vector3::select(is_distant, light, light - point).normalized();
        let to_eye = (eye - point).normalized();
        let normal = normal.normalized();
        let sees_back = (-face_normal.dot(to_eye)).is_positive();
        let normal = Vector3::select(self.two_sided & sees_back, -normal, normal);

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

/// The arguments of a formula that lights each fragment. Flat shading uses the centre and the normal of the face.
#[apply(argument_group!)]
pub(super) struct LitFragments {
    #[guard]
    pix_to_face: Int,
    bary_coords: [Float; 3],
    #[optional]
    texels: [Float; 3],
    #[mirrored]
    faces: Table<Int, 3>,
    scene: LitScene,
    #[uniform]
    fragments_per_image: Int,
    #[uniform]
    has_texels: Bool,
    #[uniform]
    has_vertex_colors: Bool,
    #[uniform]
    is_flat: Bool,
    #[uniform]
    has_corner_normals: Bool,
}

impl LitFragments {
    /// This fragment's colour under one light. What does not depend on the light is recorded only once.
    fn lit_by(self, source: Source) -> Vector3<Float> {
        let Self { pix_to_face, bary_coords, scene, is_flat, .. } = self;
        let corners = self.faces.row(pix_to_face);
        let points = corners.map(|corner| Vector3::from(scene.verts.row(corner)));
        let normals = [0, 1, 2].map(|corner| {
            let row = self.has_corner_normals.select(pix_to_face * 3 + corner as i32, corners[corner]);
            Vector3::from(scene.normals.row(row))
        });
        let face_normal = (points[1] - points[0]).cross(points[2] - points[0]);
        let point = SurfacePoint {
            image: element_index() / self.fragments_per_image,
            position: Vector3::blend(points, bary_coords.map(|weight| weight.keep_if(!is_flat, 1.0 / 3.0))),
            normal: Vector3::select(is_flat, face_normal, Vector3::blend(normals, bary_coords)),
            face_normal,
        };

        let vertex_colors = corners.map(|corner| Vector3::from(scene.vertex_colors.row(corner)));
        let texel = Vector3::from(self.texels.map(|texel| texel.keep_if(self.has_texels, 1.0)));
        let color =
            Vector3::select(self.has_vertex_colors, Vector3::blend(vertex_colors, bary_coords), texel);
        scene.reflection(source, point).color(color.to_array()).into()
    }
}

/// Phong or flat shading of each fragment by one light.
#[apply(differentiable!)]
pub(super) fn light_fragments(out: &mut Outputs, fragments: LitFragments) {
    out.store("lit", fragments.lit_by(fragments.scene.source()).to_array());
}

/// As [`light_fragments`], with a second light and perhaps a third, which share the work on the surface.
#[apply(differentiable!)]
pub(super) fn light_fragments_thrice(
    out: &mut Outputs,
    fragments: LitFragments,
    second_light: Table<Float, LIGHT_LEN>,
    #[optional] third_light: Table<Float, LIGHT_LEN>,
    #[uniform] have_direction: [Bool; 2],
    #[uniform] are_distant: [Bool; 2],
    #[uniform] has_third: Bool,
) {
    let first = fragments.lit_by(fragments.scene.source());
    let [second, third] = [0, 1].map(|light| {
        let terms = [second_light, third_light][light];
        fragments.lit_by(Source {
            terms,
            has_direction: have_direction[light],
            is_distant: are_distant[light],
        })
    });
    out.store("lit", Vector3::select(has_third, first + second + third, first + second).to_array());
}

/// Gouraud shading of each vertex in each view by one light. The output `scale` is [`Reflection::scale`].
#[apply(differentiable!)]
pub(super) fn light_vertices(
    out: &mut Outputs,
    viewed: ViewedVertices,
    scene: LitScene,
    #[uniform] is_colored: Bool,
) {
    let (image, vertex) = viewed.get();
    let [position, normal] = [scene.verts, scene.normals].map(|table| Vector3::from(table.row(vertex)));
    let reflection =
        scene.reflection(scene.source(), SurfacePoint { image, position, normal, face_normal: normal });
    let color = scene.vertex_colors.row(vertex).map(|color| color.keep_if(is_colored, 1.0));
    out.store("lit", reflection.color(color));
    out.store("scale", reflection.scale);
}
