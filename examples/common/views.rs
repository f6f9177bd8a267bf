//! Pictures of a model from all around, for the examples that fit along rays.

use ferro3d::*;

pub const DEPTHS: [f32; 2] = [1.4, 3.4];

pub struct Views<A: Data = Array> {
    pub cameras: Cameras<A>,
    /// `[N, side, side, 4]`: colours over black, and coverage.
    pub images: A,
}

impl Views {
    /// From `count` directions on a spiral over the sphere, which starts at an azimuth.
    pub fn of(mesh: &Meshes, count: usize, side: usize, azimuth: f32) -> Result<Self> {
        let cameras = super::spiral(count, azimuth, 2.4, mesh.device())?;
        let shader =
            super::studio_shader().with_blend_params(BlendParams::default().with_background_color([0.0; 3]));
        // Four samples in each pixel, as a scene that is fitted has no detail below a pixel.
        let images = MeshRenderer::new(2 * side, shader).render(mesh, &cameras)?;
        let images =
            images.reshape(&[count * side, 2, side, 2, 4])?.sum_axis(3)?.sum_axis(1)?.affine(0.25, 0.0)?;
        Ok(Self { cameras, images: images.reshape(&[count, side, side, 4])? })
    }
}

impl<A: Data> Views<A> {
    /// `[N, R, 4]`: the pixels that some rays of each camera pass through.
    pub fn pixels_at(&self, rays: &RayBundle<A>) -> Result<A> {
        let ([count, side], device) = ([0, 1].map(|axis| self.images.shape()[axis]), self.cameras.device());
        let (xys, per_view) = (rays.xys.to_array()?.to_rows::<f32, 2>()?, rays.xys.shape()[1]);
        let place = |ndc: f32| ((1.0 - ndc) * side as f32 / 2.0) as usize;
        let pixels = xys
            .iter()
            .enumerate()
            .map(|(ray, &[x, y])| ((ray / per_view * side + place(y)) * side + place(x)) as i32);
        let pixels = A::from_array(&Array::from_slice(&Vec::from_iter(pixels), &[count, per_view], device)?)?;
        self.images.reshape(&[count * side * side, 4])?.gather(&pixels)
    }

    /// Prints the PSNR of the colours of `images`, and saves them below the true ones.
    pub fn report(&self, images: &A, output: &str) -> Result<()> {
        let (truth, images) = (self.images.to_array()?, images.to_array()?);
        println!(
            "PSNR: {:.1} dB",
            -10.0 * truth.sub(&images)?.narrow(3, 0, 3)?.square()?.mean()?.item()?.log10()
        );
        io::save_image(format!("{output}.png"), &super::sheet(&[&truth, &images])?)
    }
}
