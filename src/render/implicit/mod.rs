//! Rendering along rays: sample them, ask a function what lies on them, and march through that.

mod embedding;
mod marcher;
mod pdf;
mod rays;
mod renderer;

pub use embedding::HarmonicEmbedding;
pub use marcher::Raymarcher;
pub use pdf::{PdfOptions, sample_pdf, sample_pdf_at};
pub use rays::{RayBundle, Raysampler};
pub use renderer::{ImplicitRenderer, VolumeRenderer};
