//! The screen-space gradient of each splat: that of the loss with respect to its position in the image. A large one
//! marks a region with more detail than one splat can fit.

use crate::array::{axes, ensure_shape, forward_only};
use crate::formula::{Float, Outputs};
use crate::math::Real;
use crate::{Array, Data, Device, Result};

/// The lengths of a splat's gradient and of its absolute gradient in one image, and 1 if it was seen there.
#[apply(forward_only!)]
fn screen_gradient_lengths(
    out: &mut Outputs,
    gradient: [Float; 4],
    radii: [Float; 2],
    #[uniform] scale: [Float; 2],
) {
    let length = |x: Float, y: Float| {
        let (x, y) = (x * scale[0], y * scale[1]);
        (x * x + y * y).sqrt()
    };
    let terms = [length(gradient[0], gradient[1]), length(gradient[2], gradient[3]), 1.0.into()];
    out.store("terms", terms.map(|term| term.keep_if(radii[0].is_positive(), 0.0)));
}

#[derive(Clone, Debug)]
pub(super) struct Statistics {
    /// `[P, 3]`: the sums of [`screen_gradient_lengths`] over the images so far.
    pub(super) sums: Array,
}

impl Statistics {
    pub(super) fn new(count: usize, device: &Device) -> Result<Self> {
        Ok(Self { sums: Array::zeros(&[count, 3], device)? })
    }

    pub(super) fn from_sums(sums: &Array, count: usize) -> Result<Self> {
        ensure_shape("the state's screen gradients", sums, axes![count, 3])?;
        Ok(Self { sums: sums.detach() })
    }

    pub(super) fn len(&self) -> usize {
        self.sums.shape()[0]
    }

    /// Adds one step, from the gradient of its probe and its radii. `shape` is the `[N, H, W]` of its images.
    pub(super) fn add(&mut self, gradient: &Array, radii: &Array, shape: &[usize]) -> Result<()> {
        let [images, height, width] = [shape[0], shape[1], shape[2]];
        // The loss is a mean over the images, so this factor makes the gradients those of a single one.
        let scale = [width, height].map(|side| (images * side) as f32 / 2.0);
        let args = ScreenGradientLengthsArgs { gradient, radii, scale };
        let terms: Array = args.call(gradient.device(), images * self.len()).run(&[images, self.len(), 3])?;
        self.sums = self.sums.add(&terms.sum_axis(0)?)?;
        Ok(())
    }

    /// `[P, 2]`: the mean of each length, over the images that saw the splat.
    pub(super) fn means(&self) -> Result<Array> {
        self.sums.narrow(1, 0, 2)?.div(&self.sums.narrow(1, 2, 1)?.clamp(1.0, f32::MAX)?)
    }
}
