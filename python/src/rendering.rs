//! Rasterizing, blending and compositing.

use ferro3d::{
    Array, BlendParams, Cameras, Data, Error, FovPerspective, Fragments, ImageSize, MeshRasterizer, Meshes,
    PointFragments, PointsRasterizationSettings, RasterizationSettings, Result, SilhouetteRenderer,
    alpha_composite, interpolate_face_attributes, norm_weighted_sum, rasterize_meshes, weighted_sum,
};
use pyo3::prelude::*;

use crate::arrays::Values;
use crate::errors::run;
use crate::geometry::{clouds_of, triangle_soups};

crate::exports!(
    rasterize_faces,
    face_fragments,
    rasterize_points,
    point_fragments,
    interpolate_faces,
    sigmoid_alpha,
    composite,
    silhouette,
    antialias
);

/// A height and a width, in torch's order.
type Size = [usize; 2];

fn image_size([height, width]: Size) -> ImageSize {
    ImageSize { width, height }
}

/// The options of the mesh rasterizer, as the attributes of a Python object.
#[derive(FromPyObject)]
struct FaceSettings {
    size: Size,
    layers: usize,
    blur_radius: f32,
    perspective_correct: bool,
    clip_barycentric_coords: bool,
    cull_backfaces: bool,
}

impl FaceSettings {
    fn resolved(&self) -> RasterizationSettings {
        RasterizationSettings::new(image_size(self.size))
            .with_faces_per_pixel(self.layers)
            .with_blur_radius(self.blur_radius)
            .with_perspective_correct(self.perspective_correct)
            .with_clip_barycentric_coords(self.clip_barycentric_coords)
            .with_cull_backfaces(self.cull_backfaces)
    }
}

/// The depths, the barycentrics and the distances of fragments.
type FaceValues = (Values, Values, Values);

fn values_of(fragments: &Fragments) -> FaceValues {
    [fragments.zbuf(), fragments.bary_coords(), fragments.dists()].map(|array| Values(array.clone())).into()
}

#[pyfunction]
fn rasterize_faces(
    py: Python<'_>,
    triangles: Values,
    counts: Vec<usize>,
    settings: FaceSettings,
) -> PyResult<(Values, Values, Values, Values)> {
    run(py, || {
        let fragments = rasterize_meshes(&triangle_soups(&triangles.0, &counts)?, &settings.resolved())?;
        let (zbuf, bary_coords, dists) = values_of(&fragments);
        Ok((Values(fragments.pix_to_face()?), zbuf, bary_coords, dists))
    })
}

#[pyfunction]
fn face_fragments(
    py: Python<'_>,
    triangles: Values,
    pix_to_face: Values,
    counts: Vec<usize>,
    settings: FaceSettings,
) -> PyResult<FaceValues> {
    run(py, || {
        let meshes = triangle_soups(&triangles.0, &counts)?;
        Ok(values_of(&Fragments::from_faces(&meshes, &pix_to_face.0, &settings.resolved())?))
    })
}

#[pyfunction]
fn rasterize_points(
    py: Python<'_>,
    points: Values,
    radius: Values,
    counts: Vec<usize>,
    size: Size,
    layers: usize,
) -> PyResult<(Values, Values, Values)> {
    run(py, || {
        let settings = PointsRasterizationSettings::new(image_size(size))
            .with_radius(&radius.0)
            .with_points_per_pixel(layers);
        let fragments = ferro3d::rasterize_points(&clouds_of(&points.0, &counts)?, &settings)?;
        Ok((Values(fragments.idx()?), Values(fragments.zbuf().clone()), Values(fragments.dists().clone())))
    })
}

#[pyfunction]
fn point_fragments(
    py: Python<'_>,
    points: Values,
    idx: Values,
    counts: Vec<usize>,
) -> PyResult<(Values, Values)> {
    run(py, || {
        let fragments = PointFragments::from_points(&clouds_of(&points.0, &counts)?, &idx.0)?;
        Ok((Values(fragments.zbuf().clone()), Values(fragments.dists().clone())))
    })
}

#[pyfunction]
fn interpolate_faces(
    py: Python<'_>,
    barycentrics: Values,
    attributes: Values,
    pix_to_face: Values,
) -> PyResult<(Values,)> {
    run(py, || Ok((Values(interpolate_face_attributes(&pix_to_face.0, &barycentrics.0, &attributes.0)?),)))
}

#[pyfunction]
fn sigmoid_alpha(py: Python<'_>, dists: Values, pix_to_face: Values, sigma: f32) -> PyResult<(Values,)> {
    let params = BlendParams::default().with_sigma(sigma);
    run(py, || Ok((Values(ferro3d::low_level::sigmoid_alpha(&pix_to_face.0, &dists.0, &params)?),)))
}

#[pyfunction]
fn composite(
    py: Python<'_>,
    features: Values,
    weights: Values,
    idx: Values,
    method: &str,
) -> PyResult<(Values,)> {
    let merge = match method {
        "alpha" => alpha_composite,
        "mean" => norm_weighted_sum,
        _ => weighted_sum,
    };
    run(py, || Ok((Values(merge(&idx.0, &weights.0, &features.0)?),)))
}

/// Perspective cameras with a vertical field of view in degrees.
fn cameras_of(rotation: &Values, translation: &Values, fov: f32) -> Result<Cameras> {
    Cameras::new(&rotation.0, &translation.0, FovPerspective::default().with_fov(fov))
}

/// One mesh from `verts [V, 3]`, or a mesh with the same faces for each of `verts [N, V, 3]`.
fn meshes_with_faces(verts: &Values, faces: &Values) -> Result<Meshes> {
    let &[batch, count, 3] = verts.0.shape() else { return Meshes::new(&verts.0, &faces.0) };
    let template = Meshes::new(&Array::zeros(&[count, 3], verts.0.device())?, &faces.0)?;
    template.extend(batch)?.with_verts(&verts.0.reshape(&[batch * count, 3])?)
}

#[pyfunction]
#[expect(clippy::too_many_arguments, reason = "the bridge passes each array as an argument")]
fn silhouette(
    py: Python<'_>,
    verts: Values,
    faces: Values,
    rotation: Values,
    translation: Values,
    fov: f32,
    size: Size,
    sigma: f32,
) -> PyResult<(Values,)> {
    run(py, || {
        let renderer = SilhouetteRenderer::new(image_size(size)).with_sigma(sigma);
        let cameras = cameras_of(&rotation, &translation, fov)?;
        Ok((Values(renderer.render(&meshes_with_faces(&verts, &faces)?, &cameras)?),))
    })
}

#[pyfunction]
fn antialias(
    py: Python<'_>,
    images: Values,
    verts: Values,
    faces: Values,
    rotation: Values,
    translation: Values,
    fov: f32,
) -> PyResult<(Values,)> {
    run(py, || {
        let &[_, height, width, _] = images.0.shape() else {
            return Err(Error::invalid(
                "images",
                format_args!("expected shape [N, H, W, C], got {:?}", images.0.shape()),
            ));
        };
        let cameras = cameras_of(&rotation, &translation, fov)?;
        let fragments = MeshRasterizer::new(ImageSize { width, height })
            .rasterize(&meshes_with_faces(&verts, &faces)?, &cameras)?;
        Ok((Values(fragments.antialias(&images.0)?),))
    })
}
