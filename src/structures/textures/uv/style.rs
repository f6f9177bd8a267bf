//! How a map is filtered, what lies beyond its edges, and what its alpha means.

/// How a map is read between its texels.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum SamplingMode {
    /// The four texels around the sample, blended.
    #[default]
    Bilinear,
    /// The nearest texel. It gives no gradient to the UV coordinates.
    Nearest,
    /// Bilinear samples of the two mipmaps whose texels are nearest a pixel's size, blended. Distant
    /// maps then do not shimmer, and every texel under a pixel gets a gradient. Where there is no pixel,
    /// as when sampling points, it is bilinear.
    Trilinear,
}

/// What a map holds outside UV coordinates 0 to 1. It applies to each sample, not to each vertex.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum PaddingMode {
    /// The texels at its edge.
    #[default]
    Border,
    /// Zeros.
    Zeros,
    /// Mirror images of itself.
    Reflection,
    /// Copies of itself.
    Repeat,
}

/// What the opacities of a map do, as glTF's `alphaMode` has it.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub enum AlphaMode {
    /// They are ignored.
    #[default]
    Opaque,
    /// The surface is cut away where its opacity is below the cutoff, and is opaque elsewhere.
    Mask {
        /// The least opacity that is drawn.
        cutoff: f32,
    },
    /// The surface lets through some of what is behind it.
    Blend,
}

impl AlphaMode {
    /// The mode as one number for formulas: the least opacity that is drawn, or -1 for blending.
    pub(crate) fn code(self) -> f32 {
        match self {
            Self::Opaque => 0.0,
            Self::Mask { cutoff } => cutoff.max(0.0),
            Self::Blend => -1.0,
        }
    }
}

/// The settings that each map has for itself.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct MapStyle {
    /// The padding along u and along v.
    pub(crate) padding: [PaddingMode; 2],
    /// Whether magnified texels stay sharp squares, as palettes and pixel art need.
    pub(crate) is_nearest: bool,
    pub(crate) alpha: AlphaMode,
}

impl MapStyle {
    /// The number of bits that each field of [`Self::sampler_code`] takes.
    pub(crate) const FIELD_BITS: i32 = 2;

    /// An opaque and filtered map, with this padding along both axes.
    pub(crate) fn padded(padding: PaddingMode) -> Self {
        Self { padding: [padding; 2], ..Self::default() }
    }

    /// Packs the fields for formulas. From the lowest bits up, they are the two paddings and the filter.
    pub(super) fn sampler_code(self) -> u32 {
        let [along_u, along_v] = self.padding.map(|padding| padding as u32);
        along_u | along_v << Self::FIELD_BITS | u32::from(self.is_nearest) << (2 * Self::FIELD_BITS)
    }
}
