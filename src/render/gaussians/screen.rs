//! Splats as ellipses in images.

use crate::array::{Array, Data, axes, ensure_shape};
use crate::structures::Ragged;
use crate::{Device, Result};

/// Gaussians in the pixels of a batch of images, which [`GaussianRenderer::composite`](crate::GaussianRenderer::composite)
/// draws. Its `M` rows are those of the first image, then those of the second, and so on.
///
/// +x is right and +y is down, and the centre of the top left pixel is at (0.5, 0.5).
#[derive(Debug)]
pub struct ScreenGaussians<A: Data = Array> {
    pub(super) means: A,
    pub(super) conics: A,
    pub(super) opacities: A,
    pub(super) depths: A,
    pub(super) probe: Option<A>,
    pub(super) layout: Ragged,
    pub(super) device: Device,
}

impl<A: Data> ScreenGaussians<A> {
    /// Ellipses from a projection of your own. The arrays are those that the methods of the same names give, and
    /// `num_gaussians` has the number of rows of each image.
    ///
    /// ```
    /// use ferro3d::ScreenGaussians;
    /// use ferro3d::prelude::*;
    ///
    /// // One round splat, on the centre of the top left pixel.
    /// let device = Device::cpu();
    /// let means = Array::from_rows(&[[0.5, 0.5]], &device)?;
    /// let conics = Array::from_rows(&[[1.0, 0.0, 1.0]], &device)?;
    /// let (opacities, depths) = (Array::full(&[1], 0.5, &device)?, Array::full(&[1], 2.0, &device)?);
    /// let splats = ScreenGaussians::new(&means, &conics, &opacities, &depths, &[1])?;
    ///
    /// let images = GaussianRenderer::new(4).composite(&splats, &Array::from_rows(&[[1.0, 0.0, 0.0]], &device)?)?;
    /// assert!((images.alphas.to_vec::<f32>()?[0] - 0.5).abs() < 1e-4);
    /// # Ok::<(), ferro3d::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// Fails if a shape is wrong, if the numbers do not add up to `M`, or if the arrays are on different devices.
    pub fn new(means: &A, conics: &A, opacities: &A, depths: &A, num_gaussians: &[usize]) -> Result<Self> {
        let [count, _] = ensure_shape("means", means, axes!["M", 2])?;
        let splats = Self {
            means: means.share(),
            conics: conics.share(),
            opacities: opacities.share(),
            depths: depths.share(),
            probe: None,
            layout: Ragged::of_packed("num_gaussians", num_gaussians, count)?,
            device: means.location()?,
        };
        splats.checked()?;
        Ok(splats)
    }

    /// Attaches `probe [M, 4]`, whose values change nothing. Its gradient then holds what strategies of densification
    /// need: the gradient of each mean, followed by the sum over the pixels of that gradient's absolute value (Ye et al.,
    /// 2024). Absolute values are taken over four channels at a time.
    ///
    /// # Errors
    ///
    /// Fails if `probe` has another shape, or is on another device.
    pub fn with_probe(self, probe: &A) -> Result<Self> {
        let splats = Self { probe: Some(probe.share()), ..self };
        splats.checked()?;
        Ok(splats)
    }

    /// `[M, 2]`: the centres, in pixels.
    pub fn means(&self) -> &A {
        &self.means
    }

    /// `[M, 3]`: `(a, b, c)` of the inverse covariance `[[a, b], [b, c]]`.
    pub fn conics(&self) -> &A {
        &self.conics
    }

    /// `[M]`: the opacity at each centre. It includes the compensation of the antialiased mode, and is 0 for a splat that
    /// projection has dropped.
    pub fn opacities(&self) -> &A {
        &self.opacities
    }

    /// `[M]`: the depths, by which the splats are sorted.
    pub fn depths(&self) -> &A {
        &self.depths
    }

    /// The number of rows of each image.
    pub fn num_gaussians_per_image(&self) -> Vec<usize> {
        self.layout.lens().collect()
    }

    /// Checks that every array fits the layout, since a tch tensor can be resized while these splats hold it.
    pub(super) fn checked(&self) -> Result<&Self> {
        let count = self.layout.total();
        for (name, data, width) in [
            ("means", Some(&self.means), 2),
            ("conics", Some(&self.conics), 3),
            ("probe", self.probe.as_ref(), 4),
        ] {
            if let Some(data) = data {
                ensure_shape(name, data, axes![count, width])?;
                data.ensure_on(name, &self.device)?;
            }
        }
        for (name, data) in [("opacities", &self.opacities), ("depths", &self.depths)] {
            ensure_shape(name, data, axes![count])?;
            data.ensure_on(name, &self.device)?;
        }
        Ok(self)
    }
}

impl<A: Data> Clone for ScreenGaussians<A> {
    fn clone(&self) -> Self {
        Self {
            means: self.means.share(),
            conics: self.conics.share(),
            opacities: self.opacities.share(),
            depths: self.depths.share(),
            probe: self.probe.as_ref().map(A::share),
            layout: self.layout.clone(),
            device: self.device.clone(),
        }
    }
}
