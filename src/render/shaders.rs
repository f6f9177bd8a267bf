//! The built-in shaders. Hard ones show the nearest face at each pixel and what shows through it, and soft ones blend
//! every layer.

use super::blend::{hard_depth, soft_alpha, soft_depth};
use super::lighting::{Shading, shade};
use super::{
    BlendParams, Fragments, Internal, Needs, Shader, hard_rgb_blend, hard_rgba_blend, softmax_rgb_blend,
};
use crate::array::{Array, Data};
use crate::{AlphaMode, Cameras, Lights, Materials, Meshes, Result};

/// Declares a shader with these fields, each with a default and a setter.
macro_rules! shader {
    ($(#[$doc:meta])+ $name:ident { $($field:ident: $type:ident, $setter:ident;)+ }) => {
        $(#[$doc])+
        #[derive(Debug)]
        pub struct $name<A: Data = Array> {
            $($field: $type<A>,)+
        }

        impl<A: Data> $name<A> {$(
            #[doc = concat!("Sets the [`", stringify!($type), "`].")]
            pub fn $setter(mut self, $field: $type<A>) -> Self {
                self.$field = $field;
                self
            }
        )+}

        impl<A: Data> Default for $name<A> {
            fn default() -> Self {
                Self { $($field: $type::default(),)+ }
            }
        }

        impl<A: Data> Clone for $name<A> {
            fn clone(&self) -> Self {
                Self { $($field: self.$field.clone(),)+ }
            }
        }
    };
}

/// Implements [`Shader`] for a type whose method `colors` colours the fragments, as `Name: Blending variant`.
macro_rules! impl_shader {
    ($name:ident: $blend:ident) => {
        impl<A: Data> Shader<A> for $name<A> {
            fn shade(&self, fragments: &Fragments<A>, meshes: &Meshes<A>, cameras: &Cameras<A>) -> Result<A> {
                Blending::$blend.apply(fragments, meshes, cameras, &self.blend_params, |fragments| {
                    self.colors(fragments, meshes, cameras)
                })
            }

            fn blends_by_opacity(&self) -> bool {
                Blending::$blend == Blending::Hard
            }

            fn __needs(&self, _: Internal) -> Needs {
                if Blending::$blend == Blending::Hard { Needs::HARD } else { Needs::SOFT }
            }
        }
    };
}

/// Declares shaders that show textures as they are, each as `Name: Blending variant;`.
macro_rules! unlit_shaders {
    ($($(#[$doc:meta])+ $name:ident: $blend:ident;)+) => {$(
        shader! {
            $(#[$doc])+
            $name { blend_params: BlendParams, with_blend_params; }
        }

        impl<A: Data> $name<A> {
            fn colors(&self, fragments: &Fragments<A>, meshes: &Meshes<A>, _: &Cameras<A>) -> Result<A> {
                fragments.sample_textures(meshes)
            }
        }

        impl_shader!($name: $blend);
    )+};
}

/// Declares shaders that light the fragments, each as `Name: Blending variant, Shading variant;`.
macro_rules! lit_shaders {
    ($($(#[$doc:meta])+ $name:ident: $blend:ident, $shading:ident;)+) => {$(
        shader! {
            $(#[$doc])+
            ///
            /// It returns `[N, H, W, C + 1]` with alpha last, which is RGBA for three channels. Meshes without textures
            /// are white.
            $name {
                lights: Lights, with_lights;
                materials: Materials, with_materials;
                blend_params: BlendParams, with_blend_params;
            }
        }

        impl<A: Data> $name<A> {
            fn colors(&self, fragments: &Fragments<A>, meshes: &Meshes<A>, cameras: &Cameras<A>) -> Result<A> {
                shade(fragments, meshes, cameras, (&self.lights, &self.materials), Shading::$shading)
            }
        }

        impl_shader!($name: $blend);
    )+};
}

/// Lights each fragment as [`HardPhongShader`] does, and returns `[N, H, W, K, C]`. Use it in a [`Shader`] that blends
/// the layers in its own way.
///
/// ```
/// use ferro3d::phong_shading;
/// use ferro3d::prelude::*;
///
/// let device = Device::cpu();
/// let sphere = ico_sphere(1, &device)?;
/// let cameras = Cameras::orbit(3.0, 0.0, 0.0, &device)?;
/// let fragments = MeshRasterizer::new(8).rasterize(&sphere, &cameras)?;
/// let colors = phong_shading(&fragments, &sphere, &cameras, &Lights::default(), &Materials::default())?;
/// assert_eq!(colors.shape(), [1, 8, 8, 1, 3]);
/// # Ok::<(), ferro3d::Error>(())
/// ```
///
/// # Errors
///
/// Fails if `meshes` do not match those that were rasterized, if the cameras, a light or the materials have a batch
/// size other than 1 or N, or if a colour that is not grey has another number of channels than the textures.
pub fn phong_shading<A: Data>(
    fragments: &Fragments<A>,
    meshes: &Meshes<A>,
    cameras: &Cameras<A>,
    lights: &Lights<A>,
    materials: &Materials<A>,
) -> Result<A> {
    shade(fragments, meshes, cameras, (lights, materials), Shading::Phong)
}

/// Lights each vertex as [`HardGouraudShader`] does, and returns the interpolated colours as `[N, H, W, K, C]`.
///
/// # Errors
///
/// Fails as [`phong_shading`] does.
pub fn gouraud_shading<A: Data>(
    fragments: &Fragments<A>,
    meshes: &Meshes<A>,
    cameras: &Cameras<A>,
    lights: &Lights<A>,
    materials: &Materials<A>,
) -> Result<A> {
    shade(fragments, meshes, cameras, (lights, materials), Shading::Gouraud)
}

/// Lights the centre of each face as [`HardFlatShader`] does, and returns the colours as `[N, H, W, K, C]`.
///
/// # Errors
///
/// Fails as [`phong_shading`] does.
pub fn flat_shading<A: Data>(
    fragments: &Fragments<A>,
    meshes: &Meshes<A>,
    cameras: &Cameras<A>,
    lights: &Lights<A>,
    materials: &Materials<A>,
) -> Result<A> {
    shade(fragments, meshes, cameras, (lights, materials), Shading::Flat)
}

/// How a shader merges the layers of a pixel.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Blending {
    /// The nearest layer hides the others, except where it is translucent.
    Hard,
    /// All layers are blended by coverage and depth.
    Soft,
}

impl Blending {
    /// Calls `color` on the layers that can show, and merges them over the background.
    fn apply<A: Data>(
        self,
        fragments: &Fragments<A>,
        meshes: &Meshes<A>,
        cameras: &Cameras<A>,
        params: &BlendParams<A>,
        color: impl Fn(&Fragments<A>) -> Result<A>,
    ) -> Result<A> {
        match self {
            Self::Soft => softmax_rgb_blend(&color(fragments)?, fragments, cameras, params),
            Self::Hard if meshes.has_alpha(|mode| mode == AlphaMode::Blend) => {
                hard_rgba_blend(&color(fragments)?, &fragments.sample_opacities(meshes)?, fragments, params)
            }
            Self::Hard => {
                let nearest = fragments.nearest()?;
                hard_rgb_blend(&color(&nearest)?, &nearest, params)
            }
        }
    }
}

lit_shaders! {
    /// Lights each pixel, with normals interpolated from the vertices.
    HardPhongShader: Hard, Phong;
    /// Lights each vertex, and interpolates the result.
    HardGouraudShader: Hard, Gouraud;
    /// Lights each face as a whole.
    HardFlatShader: Hard, Flat;
    /// Lights as [`HardPhongShader`] does, and blends by [`softmax_rgb_blend`].
    SoftPhongShader: Soft, Phong;
    /// Lights as [`HardGouraudShader`] does, and blends by [`softmax_rgb_blend`].
    SoftGouraudShader: Soft, Gouraud;
}

unlit_shaders! {
    /// Shows textures of any number of channels without lighting. It returns `[N, H, W, C + 1]` with alpha last.
    HardUnlitShader: Hard;
    /// Shows textures as [`HardUnlitShader`] does, and blends by [`softmax_rgb_blend`].
    SoftUnlitShader: Soft;
}

shader! {
    /// Returns white `[N, H, W, 4]` images with the alpha of [`sigmoid_alpha_blend`](crate::sigmoid_alpha_blend). For
    /// the alpha alone, a [`SilhouetteRenderer`](crate::SilhouetteRenderer) is faster and needs far less memory.
    SoftSilhouetteShader { blend_params: BlendParams, with_blend_params; }
}

impl<A: Data> Shader<A> for SoftSilhouetteShader<A> {
    fn shade(&self, fragments: &Fragments<A>, _: &Meshes<A>, _: &Cameras<A>) -> Result<A> {
        let white =
            A::from_array(&Array::full(&fragments.shape_with(3), 1.0, fragments.pix_to_face.device())?)?;
        A::concat(&[&white, &soft_alpha(fragments, &self.blend_params)?], 3)
    }

    fn __needs(&self, _: Internal) -> Needs {
        Needs { depths: false, ..Needs::SOFT }
    }
}

/// Gives `[N, H, W, 1]` view-space depths. Pixels that no face covers get the camera's far plane,
/// or 100 if it has none.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct HardDepthShader;

impl<A: Data> Shader<A> for HardDepthShader {
    fn shade(&self, fragments: &Fragments<A>, _: &Meshes<A>, cameras: &Cameras<A>) -> Result<A> {
        hard_depth(fragments, cameras)
    }

    fn __needs(&self, _: Internal) -> Needs {
        Needs { depths: true, ..Needs::HARD }
    }
}

shader! {
    /// Returns `[N, H, W, 1]` expected depths. From the nearest on, each layer is weighted by its probability of
    /// covering the pixel, until the weights add up to 1. The far plane gets any weight that is left.
    SoftDepthShader { blend_params: BlendParams, with_blend_params; }
}

impl<A: Data> Shader<A> for SoftDepthShader<A> {
    fn shade(&self, fragments: &Fragments<A>, _: &Meshes<A>, cameras: &Cameras<A>) -> Result<A> {
        soft_depth(fragments, cameras, &self.blend_params)
    }
}
