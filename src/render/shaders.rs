//! Shaders that show only the nearest face at each pixel.

use super::lighting::{Lighting, Shading};
use super::{Fragments, Shader};
use crate::array::{Array, Data, Param, ensure_shape};
use crate::formula::{Float, Int, Recorder, formula};
use crate::math::Real;
use crate::{Cameras, Lights, Materials, Meshes, Result};

/// How fragments are blended into an image. The default background is white.
#[derive(Debug)]
pub struct BlendParams<A: Data = Array> {
    background_color: Param<A>,
}

impl<A: Data> BlendParams<A> {
    /// Sets the RGB colour of pixels that no face covers.
    pub fn with_background_color(self, color: impl Into<Param<A>>) -> Self {
        Self { background_color: color.into() }
    }
}

impl<A: Data> Default for BlendParams<A> {
    fn default() -> Self {
        Self { background_color: [1.0; 3].into() }
    }
}

impl<A: Data> Clone for BlendParams<A> {
    fn clone(&self) -> Self {
        Self { background_color: self.background_color.clone() }
    }
}

/// This pixel's `values` if a face covers it and its image's `background` if not, and which it is.
fn over_background<const C: usize>(f: &mut Recorder) -> ([Float; C], Float) {
    let ([face], values) = (f.input::<Int, 1>("pix_to_face"), f.input::<Float, C>("values"));
    let image = f.element() / f.uniform::<Int>("fragments_per_image");
    let background = f.table::<Float, C>("background").row(f.flag("per_image").select(image, 0.into()));
    let empty = face.less(0);
    (std::array::from_fn(|at| empty.select(background[at], values[at])), Float::from(0.0).keep_if(empty, 1.0))
}

formula! {
    static HARD_BLEND = differentiable("hard_blend", |f| {
        let ([red, green, blue], alpha) = over_background(f);
        f.output("rgba", [red, green, blue, alpha]);
    });
}

formula! {
    static HARD_DEPTH = differentiable("hard_depth", |f| {
        let (depth, _) = over_background::<1>(f);
        f.output("depth", depth);
    });
}

/// `[N, H, W, 4]`: the nearest layer of `colors [N, H, W, K, 3]` over the background. Alpha is 1
/// where a face covers the pixel's centre, and 0 elsewhere.
pub fn hard_rgb_blend<A: Data>(colors: &A, fragments: &Fragments<A>, params: &BlendParams<A>) -> Result<A> {
    let [n, h, w, k] = [0, 1, 2, 3].map(|axis| fragments.shape()[axis].to_string());
    ensure_shape("colors", colors, [&n, &h, &w, &k, "3"])?;
    let backgrounds = params.background_color.batch_size("background_color", &[3])?;
    fragments.ensure_batch("background_color", backgrounds)?;
    let colors = colors.narrow(3, 0, 1)?;
    let call =
        fragments.nearest()?.call(&HARD_BLEND).data("values", &colors).flag("per_image", backgrounds > 1);
    call.param("background", &params.background_color)?.run(&[&fragments.shape()[..3], &[4]].concat())
}

macro_rules! lit_shader {
    ($(#[$doc:meta])+ $name:ident, $shading:ident) => {
        $(#[$doc])+
        ///
        /// It gives `[N, H, W, 4]` RGBA, where alpha is coverage. Meshes without textures are white.
        #[derive(Debug)]
        pub struct $name<A: Data = Array> {
            lights: Lights<A>,
            materials: Materials<A>,
            blend_params: BlendParams<A>,
        }

        impl<A: Data> $name<A> {
            /// Sets the lights.
            pub fn with_lights(self, lights: Lights<A>) -> Self {
                Self { lights, ..self }
            }

            /// Sets the materials.
            pub fn with_materials(self, materials: Materials<A>) -> Self {
                Self { materials, ..self }
            }

            /// Sets the background.
            pub fn with_blend_params(self, blend_params: BlendParams<A>) -> Self {
                Self { blend_params, ..self }
            }
        }

        impl<A: Data> Default for $name<A> {
            fn default() -> Self {
                Self { lights: Lights::default(), materials: Materials::default(), blend_params: BlendParams::default() }
            }
        }

        impl<A: Data> Clone for $name<A> {
            fn clone(&self) -> Self {
                Self { lights: self.lights.clone(), materials: self.materials.clone(), blend_params: self.blend_params.clone() }
            }
        }

        impl<A: Data> Shader<A> for $name<A> {
            fn shade(&self, fragments: &Fragments<A>, meshes: &Meshes<A>, cameras: &Cameras<A>) -> Result<A> {
                let nearest = fragments.nearest()?;
                let lighting = Lighting::new(&nearest, cameras, &self.lights, &self.materials)?;
                hard_rgb_blend(&lighting.shade(meshes, Shading::$shading)?, &nearest, &self.blend_params)
            }
        }
    };
}

lit_shader!(
    /// Lights each pixel, with normals interpolated from the vertices.
    HardPhongShader, Phong
);
lit_shader!(
    /// Lights each vertex, and interpolates the result.
    HardGouraudShader, Gouraud
);
lit_shader!(
    /// Lights each face as a whole.
    HardFlatShader, Flat
);

/// Gives `[N, H, W, 1]` view-space depths. Pixels that no face covers get the camera's far plane,
/// or 100 if it has none.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct HardDepthShader;

impl<A: Data> Shader<A> for HardDepthShader {
    fn shade(&self, fragments: &Fragments<A>, _: &Meshes<A>, cameras: &Cameras<A>) -> Result<A> {
        fragments.ensure_batch("cameras", cameras.len())?;
        let (nearest, zfar) = (fragments.nearest()?, cameras.lens().zfar());
        let call =
            nearest.call(&HARD_DEPTH).data("values", nearest.zbuf()).flag("per_image", cameras.len() > 1);
        call.param("background", &zfar)?.run(nearest.shape())
    }
}
