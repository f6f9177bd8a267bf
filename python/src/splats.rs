//! The three steps of Gaussian splatting.

use ferro3d::{
    Calibrated, Cameras, GaussianRenderer, Gaussians, ImageSize, ProjectedGaussians, ScreenGaussians,
};
use pyo3::prelude::*;

use crate::arrays::Values;
use crate::errors::run;

crate::exports!(project_gaussians, spherical_harmonics, composite_gaussians);

/// The options of `rasterization` that projection depends on.
#[derive(FromPyObject)]
struct Projection {
    width: usize,
    height: usize,
    near_plane: f32,
    far_plane: f32,
    radius_clip: f32,
    eps2d: f32,
    is_antialiased: bool,
    is_orthographic: bool,
}

/// The poses are in the library's convention, and the lenses are in pixels. The results are the means, the conics, the
/// opacities, the depths and the radii.
#[pyfunction]
#[expect(clippy::too_many_arguments, reason = "each array that needs a gradient is an argument")]
fn project_gaussians(
    py: Python<'_>,
    means: Values,
    quats: Values,
    scales: Values,
    opacities: Values,
    rotation: Values,
    translation: Values,
    focal_length: Values,
    principal_point: Values,
    options: Projection,
) -> PyResult<(Values, Values, Values, Values, Values)> {
    run(py, || {
        let size = ImageSize { width: options.width, height: options.height };
        let lens = match options.is_orthographic {
            true => Calibrated::orthographic(&focal_length.0, &principal_point.0),
            false => Calibrated::perspective(&focal_length.0, &principal_point.0),
        };
        let cameras = Cameras::new(&rotation.0, &translation.0, lens.in_pixels(&[size]))?;
        // Projection reads no colours, so any array stands in for them.
        let gaussians = Gaussians::new(&means.0, &quats.0, &scales.0, &opacities.0, &means.0)?;
        let ProjectedGaussians { screen, radii, .. } = GaussianRenderer::new(size)
            .with_depth_range(options.near_plane, options.far_plane)
            .with_min_radius(options.radius_clip)
            .with_blur(options.eps2d)
            .project(&gaussians.with_antialiasing(options.is_antialiased), &cameras)?;
        Ok([screen.means(), screen.conics(), screen.opacities(), screen.depths(), &radii]
            .map(|array| Values(array.clone()))
            .into())
    })
}

#[pyfunction]
fn spherical_harmonics(
    py: Python<'_>,
    directions: Values,
    coefficients: Values,
    degree: usize,
) -> PyResult<(Values,)> {
    run(py, || Ok((Values(ferro3d::spherical_harmonics(degree, &directions.0, &coefficients.0)?),)))
}

/// The colours and the alphas of images of this width and height, which have `counts` splats each.
#[pyfunction]
#[expect(clippy::too_many_arguments, reason = "each array that needs a gradient is an argument")]
fn composite_gaussians(
    py: Python<'_>,
    means2d: Values,
    conics: Values,
    opacities: Values,
    depths: Values,
    colors: Values,
    probe: Option<Values>,
    counts: Vec<usize>,
    size: (usize, usize),
) -> PyResult<(Values, Values)> {
    run(py, || {
        let mut splats = ScreenGaussians::new(&means2d.0, &conics.0, &opacities.0, &depths.0, &counts)?;
        if let Some(probe) = &probe {
            splats = splats.with_probe(&probe.0)?;
        }
        let images = GaussianRenderer::new(ImageSize { width: size.0, height: size.1 })
            .composite(&splats, &colors.0)?;
        Ok((Values(images.colors), Values(images.alphas)))
    })
}
