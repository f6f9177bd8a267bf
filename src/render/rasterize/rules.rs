//! The settings as the per-face arithmetic sees them, on SIMD lanes or in a formula.

use pulp::Simd;

use super::settings::Resolved;
use crate::formula::{Float, Params, Recorder};
use crate::math::{Lanes, Real, Vector2};

/// Declares each field once, with its value, so that the three ways of making `Rules` cannot drift apart.
macro_rules! rules {
    (
        |$settings:ident|
        switches { $($(#[$switch_doc:meta])* $switch:ident: $on:expr,)+ }
        numbers { $($(#[$number_doc:meta])* $number:ident: $value:expr,)+ }
    ) => {
        #[derive(Clone, Copy)]
        pub(super) struct Rules<S: Real> {
            $($(#[$switch_doc])* pub(super) $switch: S::Mask,)+
            $($(#[$number_doc])* pub(super) $number: S,)+
        }

        impl<S: Simd> Rules<Lanes<S>> {
            #[inline(always)]
            pub(super) fn splat(simd: S, $settings: &Resolved) -> Self {
                Self { $($switch: Lanes::mask(simd, $on),)+ $($number: Lanes::splat(simd, $value),)+ }
            }
        }

        impl Rules<Float> {
            pub(super) fn read(f: &mut Recorder) -> Self {
                Self { $($switch: f.flag(stringify!($switch)),)+ $($number: f.uniform(stringify!($number)),)+ }
            }

            /// Supplies what [`Self::read`] reads.
            pub(super) fn bind(params: Params, $settings: &Resolved) -> Params {
                params $(.flag(stringify!($switch), $on))+ $(.float(stringify!($number), $value))+
            }
        }
    };
}

rules! {
    |settings|
    switches {
        perspective: settings.perspective,
        clips_barycentrics: settings.clip_barycentrics,
        culls_backfaces: settings.cull_backfaces,
        cuts: settings.z_clip.is_some(),
        blurs: settings.blur_radius > 0.0,
    }
    numbers {
        z_clip: settings.z_clip.unwrap_or(0.0),
        blur_radius: settings.blur_radius,
        /// How far beyond a face it can be kept, in NDC. The extra covers rounding in its bounds.
        reach: settings.blur_radius.sqrt() + 2e-6 * long_side(settings) / short_side(settings),
        near: settings.near,
        far: settings.far,
        last_column: settings.width as f32 - 1.0,
        last_row: settings.height as f32 - 1.0,
        short_side: short_side(settings),
        half_pixel: 1.0 / short_side(settings),
    }
}

fn short_side(settings: &Resolved) -> f32 {
    settings.width.min(settings.height) as f32
}

fn long_side(settings: &Resolved) -> f32 {
    settings.width.max(settings.height) as f32
}

impl<S: Real> Rules<S> {
    /// The centre of a pixel in NDC.
    #[inline(always)]
    pub(super) fn pixel_center(&self, column: S, row: S) -> Vector2<S> {
        Vector2::new(self.last_column - column * 2.0, self.last_row - row * 2.0) * self.half_pixel
    }

    /// The column and row, not rounded, of a point in NDC.
    #[inline(always)]
    pub(super) fn in_pixels(&self, point: Vector2<S>) -> Vector2<S> {
        (Vector2::new(self.last_column, self.last_row) - point * self.short_side) * point.x.constant(0.5)
    }
}
