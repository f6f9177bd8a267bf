//! The built-in shaders. Hard ones show the nearest face at each pixel, and soft ones blend every layer.

use super::blend::{hard_depth, soft_alpha, soft_depth};
use super::lighting::{Shading, shade};
use super::{BlendParams, Fragments, Shader, hard_rgb_blend, softmax_rgb_blend};
use crate::array::{Array, Data};
use crate::{Cameras, Lights, Materials, Meshes, Result};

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

macro_rules! lit_shaders {
    ($($(#[$doc:meta])+ $name:ident: $blend:ident, $shading:ident;)+) => {$(
        shader! {
            $(#[$doc])+
            ///
            /// It gives `[N, H, W, C + 1]` with alpha last, which for colours is RGBA. Meshes without textures are white.
            $name {
                lights: Lights, with_lights;
                materials: Materials, with_materials;
                blend_params: BlendParams, with_blend_params;
            }
        }

        impl<A: Data> Shader<A> for $name<A> {
            fn shade(&self, fragments: &Fragments<A>, meshes: &Meshes<A>, cameras: &Cameras<A>) -> Result<A> {
                $blend(fragments, cameras, &self.blend_params, |fragments| {
                    shade(fragments, meshes, cameras, (&self.lights, &self.materials), Shading::$shading)
                })
            }
        }
    )+};
}

/// `[N, H, W, K, C]`: each fragment, lit as by [`HardPhongShader`], for a shader with a blend of its own.
pub fn phong_shading<A: Data>(
    fragments: &Fragments<A>,
    meshes: &Meshes<A>,
    cameras: &Cameras<A>,
    lights: &Lights<A>,
    materials: &Materials<A>,
) -> Result<A> {
    shade(fragments, meshes, cameras, (lights, materials), Shading::Phong)
}

/// As [`phong_shading`], lit as by [`HardGouraudShader`].
pub fn gouraud_shading<A: Data>(
    fragments: &Fragments<A>,
    meshes: &Meshes<A>,
    cameras: &Cameras<A>,
    lights: &Lights<A>,
    materials: &Materials<A>,
) -> Result<A> {
    shade(fragments, meshes, cameras, (lights, materials), Shading::Gouraud)
}

/// Colours only the nearest layer.
fn hard<A: Data>(
    fragments: &Fragments<A>,
    _: &Cameras<A>,
    params: &BlendParams<A>,
    color: impl Fn(&Fragments<A>) -> Result<A>,
) -> Result<A> {
    let nearest = fragments.nearest()?;
    hard_rgb_blend(&color(&nearest)?, &nearest, params)
}

fn soft<A: Data>(
    fragments: &Fragments<A>,
    cameras: &Cameras<A>,
    params: &BlendParams<A>,
    color: impl Fn(&Fragments<A>) -> Result<A>,
) -> Result<A> {
    softmax_rgb_blend(&color(fragments)?, fragments, cameras, params)
}

lit_shaders! {
    /// Lights each pixel, with normals interpolated from the vertices.
    HardPhongShader: hard, Phong;
    /// Lights each vertex, and interpolates the result.
    HardGouraudShader: hard, Gouraud;
    /// Lights each face as a whole.
    HardFlatShader: hard, Flat;
    /// Lights as [`HardPhongShader`] does, and blends by [`softmax_rgb_blend`].
    SoftPhongShader: soft, Phong;
    /// Lights as [`HardGouraudShader`] does, and blends by [`softmax_rgb_blend`].
    SoftGouraudShader: soft, Gouraud;
}

shader! {
    /// Shows textures of any number of channels as they are, and gives `[N, H, W, C + 1]` with alpha last.
    HardUnlitShader { blend_params: BlendParams, with_blend_params; }
}

impl<A: Data> Shader<A> for HardUnlitShader<A> {
    fn shade(&self, fragments: &Fragments<A>, meshes: &Meshes<A>, cameras: &Cameras<A>) -> Result<A> {
        hard(fragments, cameras, &self.blend_params, |fragments| fragments.sample_textures(meshes))
    }
}

shader! {
    /// As [`HardUnlitShader`], and blends by [`softmax_rgb_blend`].
    SoftUnlitShader { blend_params: BlendParams, with_blend_params; }
}

impl<A: Data> Shader<A> for SoftUnlitShader<A> {
    fn shade(&self, fragments: &Fragments<A>, meshes: &Meshes<A>, cameras: &Cameras<A>) -> Result<A> {
        soft(fragments, cameras, &self.blend_params, |fragments| fragments.sample_textures(meshes))
    }
}

shader! {
    /// Gives `[N, H, W, 4]`: white, with the alpha of [`sigmoid_alpha_blend`](crate::sigmoid_alpha_blend).
    /// For that alone, a [`SilhouetteRenderer`](crate::SilhouetteRenderer) is faster and needs far less memory.
    SoftSilhouetteShader { blend_params: BlendParams, with_blend_params; }
}

impl<A: Data> Shader<A> for SoftSilhouetteShader<A> {
    fn shade(&self, fragments: &Fragments<A>, _: &Meshes<A>, _: &Cameras<A>) -> Result<A> {
        let white =
            A::from_array(&Array::full(&fragments.shape_with(3), 1.0, fragments.pix_to_face.device())?)?;
        A::concat(&[&white, &soft_alpha(fragments, &self.blend_params)?], 3)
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
}

shader! {
    /// Gives `[N, H, W, 1]` expected depths. From the nearest on, each layer counts by its chance of
    /// covering the pixel until those add up to 1, and the far plane gets the rest.
    SoftDepthShader { blend_params: BlendParams, with_blend_params; }
}

impl<A: Data> Shader<A> for SoftDepthShader<A> {
    fn shade(&self, fragments: &Fragments<A>, _: &Meshes<A>, cameras: &Cameras<A>) -> Result<A> {
        soft_depth(fragments, cameras, &self.blend_params)
    }
}
