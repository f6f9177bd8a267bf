//! The rasterizer's settings as the per-pixel arithmetic reads them: in SIMD lanes, as plain numbers or in a
//! formula.

use pulp::Simd;

use super::settings::Resolved;
use crate::Array;
use crate::formula::{Bool, Float, Int, Params, Recorder, Uniform, element_index, uniform_group};
use crate::math::{Lanes, Real, Vector2};

/// Declares [`Rules`] and its three constructors from one list of fields and values, so that they always agree.
macro_rules! rules {
    (
        |$settings:ident|
        switches { $($(#[$switch_doc:meta])* $switch:ident: $on:expr,)+ }
        numbers { $($(#[$number_doc:meta])* $number:ident: $value:expr,)+ }
    ) => {
        /// The settings as masks and numbers of the scalar type `S`.
        #[derive(Clone, Copy, Default)]
        pub(super) struct Rules<S: Real> {
            $($(#[$switch_doc])* pub(super) $switch: S::Mask,)+
            $($(#[$number_doc])* pub(super) $number: S,)+
        }

        impl<S: Simd> Rules<Lanes<S>> {
            /// The settings in every SIMD lane.
            #[inline(always)]
            pub(super) fn splat(simd: S, $settings: &Resolved) -> Self {
                Self { $($switch: Lanes::mask(simd, $on),)+ $($number: Lanes::splat(simd, $value),)+ }
            }
        }

        impl Rules<f32> {
            /// The settings as plain numbers, for scalar code and for the uniforms of a launch.
            pub(super) fn plain($settings: &Resolved) -> Self {
                Self { $($switch: $on,)+ $($number: $value,)+ }
            }
        }

        impl Uniform for Rules<Float> {
            type Given = Rules<f32>;

            fn declare(recorder: &mut Recorder, _: &str) -> Self {
                Self {
                    $($switch: Bool::declare(recorder, stringify!($switch)),)+
                    $($number: Float::declare(recorder, stringify!($number)),)+
                }
            }

            fn supply(given: Rules<f32>, params: &mut Params) {
                $(Bool::supply(given.$switch, params);)+
                $(Float::supply(given.$number, params);)+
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
        clips_near: settings.z_clip.is_some(),
        blurs: settings.blur_radius > 0.0,
    }
    numbers {
        z_clip: settings.z_clip.unwrap_or(0.0),
        blur_radius: settings.blur_radius,
        /// How far outside a shape a pixel can be and still keep it, in NDC. The margin covers rounding in its
        /// bounds.
        reach: settings.blur_radius.sqrt() + 2e-6 * long_side(settings) / short_side(settings),
        near: settings.near,
        far: settings.far,
        last_column: settings.width as f32 - 1.0,
        last_row: settings.height as f32 - 1.0,
        /// The shorter side of the image in pixels. It spans 2 in NDC.
        short_side: short_side(settings),
        /// Half the side of a pixel, in NDC.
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
    /// The rules for setting up faces, of which those that `is_single_sided` marks are culled from behind.
    #[inline(always)]
    pub(super) fn culling_where(&self, is_single_sided: S::Mask) -> Self {
        Self { culls_backfaces: self.culls_backfaces | is_single_sided, ..*self }
    }

    /// The centre of a pixel in NDC.
    #[inline(always)]
    pub(super) fn pixel_center(&self, column: S, row: S) -> Vector2<S> {
        Vector2::new(self.last_column - column * 2.0, self.last_row - row * 2.0) * self.half_pixel
    }

    #[inline(always)]
    pub(super) fn is_in_range(&self, depth: S) -> S::Mask {
        self.near.at_most(depth) & depth.at_most(self.far)
    }

    /// The pixels whose centres are within [`Self::reach`] of a box in NDC. They are none unless `is_drawn`.
    #[inline(always)]
    pub(super) fn bounds(&self, low: Vector2<S>, high: Vector2<S>, is_drawn: S::Mask) -> Bounds<S> {
        let reach = Vector2::new(self.reach, self.reach);
        let zero = self.reach.constant(0.0);

        // NDC grows to the left and upward, so the high corner gives the first pixel.
        let first = self.in_pixels(high + reach);
        let last = self.in_pixels(low - reach);

        // Round inward, with `-floor(-x)` as the ceiling, and clamp to the image.
        let first = Vector2::new(zero.max(-(-first.x).floor()), zero.max(-(-first.y).floor()));
        let last = Vector2::new(self.last_column.min(last.x.floor()), self.last_row.min(last.y.floor()));

        let is_seen = is_drawn & first.x.at_most(last.x) & first.y.at_most(last.y);
        Bounds {
            first: Vector2::new(first.x.keep_if(is_seen, 0.0), first.y.keep_if(is_seen, 0.0)),
            last: Vector2::new(last.x.keep_if(is_seen, -1.0), last.y.keep_if(is_seen, -1.0)),
        }
    }

    /// The column and row, not rounded, of a point in NDC.
    #[inline(always)]
    fn in_pixels(&self, point: Vector2<S>) -> Vector2<S> {
        (Vector2::new(self.last_column, self.last_row) - point * self.short_side) * point.x.constant(0.5)
    }
}

/// The first and last column and row that a shape may touch. The bounds are empty if `first` is beyond `last`.
pub(super) struct Bounds<S> {
    pub(super) first: Vector2<S>,
    pub(super) last: Vector2<S>,
}

/// The shape `[N, H, W, K]` of the fragments, for a formula that has one element for each of them.
#[apply(uniform_group!)]
pub(super) struct FragmentGrid {
    height: Int,
    width: Int,
    layers: Int,
    /// Whether K is above 1. If it is not, a division is saved.
    is_layered: Bool,
}

impl FragmentGrid {
    /// This fragment's image, and the centre of its pixel.
    pub(super) fn locate(self, rules: &Rules<Float>) -> (Int, Vector2<Float>) {
        self.locate_pixel(self.pixel(), rules)
    }

    /// This fragment's pixel, counted over all images.
    pub(super) fn pixel(self) -> Int {
        self.is_layered.select(element_index() / self.layers, element_index())
    }

    /// The image and the centre of a pixel that is counted over all images.
    pub(super) fn locate_pixel(self, pixel: Int, rules: &Rules<Float>) -> (Int, Vector2<Float>) {
        let (line, column) = pixel.div_rem(self.width);
        let (image, row) = line.div_rem(self.height);
        (image, rules.pixel_center(column.to_float(), row.to_float()))
    }
}

impl FragmentGridArgs {
    pub(super) fn of(fragments: &Array) -> Self {
        let shape = fragments.shape();
        Self { height: shape[1], width: shape[2], layers: shape[3], is_layered: shape[3] > 1 }
    }
}
