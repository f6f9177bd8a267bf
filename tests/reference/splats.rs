//! Gaussian splats, by the arguments of gsplat.

use ferro3d::*;

use crate::Outcome;
use crate::case::{Args, Inputs, Outputs};

pub fn run<A: Data>(op: &str, t: &Inputs<'_, A>) -> Outcome<Option<Outputs<A>>> {
    let with_channel = |values: &A| values.reshape(&[&values.shape()[..], &[1]].concat());
    Ok(Some(match op {
        "spherical_harmonics" => {
            vec![(
                "colors",
                spherical_harmonics(t.args.parse("degrees_to_use")?, t.get("dirs")?, t.get("coeffs")?)?,
            )]
        }
        "project_gaussians" => {
            // gsplat's radii without opacities are those of splats that are more than opaque.
            let (means, cameras) = (t.get("means")?, cameras(t)?);
            let opacities = A::from_array(&Array::full(&means.shape()[..1], 2.0, cameras.device())?)?;
            let gaussians = Gaussians::new(means, t.get("quats")?, t.get("scales")?, &opacities, means)?;
            let ProjectedGaussians { screen, radii, compensations, .. } =
                renderer(t)?.project(&gaussians, &cameras)?;
            let by_camera =
                |rows: &A| rows.reshape(&[&[cameras.len(), means.shape()[0]], &rows.shape()[1..]].concat());
            let whole_radii =
                Vec::from_iter(radii.to_array()?.to_vec::<f32>()?.into_iter().map(|radius| radius as i32));
            vec![
                ("means2d", by_camera(screen.means())?),
                ("conics", by_camera(screen.conics())?),
                ("depths", by_camera(screen.depths())?),
                ("compensations", by_camera(&compensations)?),
                (
                    "radii",
                    by_camera(&A::from_array(&Array::from_slice(
                        &whole_radii,
                        &radii.shape(),
                        cameras.device(),
                    )?)?)?,
                ),
            ]
        }
        "rasterize_to_pixels" => {
            let packed = |name: &str| -> Outcome<A> { Ok(t.get(name)?.reshape(&t.get(name)?.shape()[1..])?) };
            let depths = packed("depths")?;
            let splats = ScreenGaussians::new(
                &packed("means2d")?,
                &packed("conics")?,
                &packed("opacities")?,
                &depths,
                &depths.shape(),
            )?;
            let images = renderer(t)?.composite(&splats, &packed("colors")?)?;
            vec![("colors", images.colors), ("alphas", with_channel(&images.alphas)?)]
        }
        "rasterize_gaussians" => {
            let gaussians = Gaussians::new(
                t.get("means")?,
                t.get("quats")?,
                t.get("scales")?,
                t.get("opacities")?,
                t.get("colors")?,
            )?
            .with_antialiasing(t.args["rasterize_mode"] == "antialiased");
            let depth = t.args.choose(
                "render_mode",
                &[("RGB+D", GaussianDepth::Accumulated), ("RGB+ED", GaussianDepth::Expected)],
            )?;
            let images = renderer(t)?.with_depth(depth).render(&gaussians, &cameras(t)?)?;
            vec![
                ("colors", images.colors),
                ("alphas", with_channel(&images.alphas)?),
                ("depths", with_channel(&images.depths.ok_or("no depths")?)?),
            ]
        }
        _ => return Ok(None),
    }))
}

fn size<A: Data>(t: &Inputs<'_, A>) -> Outcome<ImageSize> {
    Ok(ImageSize { width: t.args.parse("width")?, height: t.args.parse("height")? })
}

fn renderer<A: Data>(t: &Inputs<'_, A>) -> Outcome<GaussianRenderer<A>> {
    let mut renderer = GaussianRenderer::new(size(t)?);
    if let Some(near) = t.args["near_plane"].as_f64() {
        renderer = renderer.with_depth_range(near as f32, t.args.parse("far_plane")?);
    }
    if let Some(blur) = t.args["eps2d"].as_f64() {
        renderer = renderer.with_blur(blur as f32);
    }
    if let Some(degree) = t.args["sh_degree"].as_u64() {
        renderer = renderer.with_max_degree(degree as usize);
    }
    if let Some(backgrounds) = t.optional("backgrounds") {
        renderer = renderer.with_background_color(backgrounds);
    }
    Ok(renderer)
}

fn cameras<A: Data>(t: &Inputs<'_, A>) -> Outcome<Cameras<A>> {
    let (poses, matrices, sizes) = (t.get("viewmats")?.narrow(1, 0, 3)?, t.get("Ks")?, [size(t)?]);
    let count = poses.shape()[0];
    let tvec = poses.narrow(2, 3, 1)?.reshape(&[count, 3])?;
    let cameras = Cameras::from_opencv(&poses.narrow(2, 0, 3)?, &tvec, matrices, &sizes, PixelCenter::Half)?;
    let (Lens::Calibrated(lens), true) = (cameras.lens(), t.args["camera_model"] == "ortho") else {
        return Ok(cameras);
    };
    let device = cameras.device();
    Ok(cameras
        .with_lens(Calibrated::orthographic(&lens.focal_length(device)?, &lens.principal_point(device)?))?)
}
