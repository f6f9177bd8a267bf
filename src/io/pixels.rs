//! Resampling images on the host.

use crate::device::host;
use crate::{Array, Device, ImageSize, Result};

/// The weight that is added to each pixel's alpha, so that a wholly transparent region keeps its colour.
const LEAST_WEIGHT: f32 = 1e-6;

/// An RGB or RGBA image, row by row from the top.
pub(super) struct Pixels {
    pub(super) values: Vec<f32>,
    pub(super) size: ImageSize,
    pub(super) channels: usize,
}

impl Pixels {
    /// Makes an image in parallel. `fill_row` gets the index of each row, and its values.
    pub(super) fn from_rows(
        size: ImageSize,
        channels: usize,
        fill_row: impl Fn(usize, &mut [f32]) -> Result<()> + Sync,
    ) -> Result<Self> {
        let row_len = size.width * channels;
        let (values, results) = host::filled(&vec![row_len; size.height], fill_row)
            .ok_or_else(|| host::refused(size.height * row_len * size_of::<f32>()))?;
        results.into_iter().collect::<Result<()>>()?;
        Ok(Self { values, size, channels })
    }

    pub(super) fn into_array(self, device: &Device) -> Result<Array> {
        Array::from_vec(self.values, &[self.size.height, self.size.width, self.channels]).to_device(device)
    }

    /// Shrinks the image until neither side is above `max_side`. Each new pixel is the mean of the area it covers.
    pub(super) fn shrunk_to(self, max_side: usize) -> Result<Self> {
        let ImageSize { width, height } = self.size;
        if width.max(height) <= max_side || self.values.is_empty() {
            return Ok(self);
        }
        let scale = max_side as f64 / width.max(height) as f64;
        let shrink = |side: usize| ((side as f64 * scale).round() as usize).max(1);
        let size = ImageSize { width: shrink(width), height: shrink(height) };

        let rows = overlaps(height, size.height);
        let columns = overlaps(width, size.width);
        Self::from_rows(size, self.channels, |row, values| {
            for (pixel, columns) in values.chunks_exact_mut(self.channels).zip(&columns) {
                self.blend(&rows[row], columns, pixel);
            }
            Ok(())
        })
    }

    /// Interpolates bilinearly at a place in pixels, where the first pixel's centre is (0.5, 0.5). Beyond the outermost
    /// centres, the edge is repeated.
    pub(super) fn sample(&self, x: f32, y: f32, pixel: &mut [f32]) {
        let neighbors = |place: f32, len: usize| {
            // Unlike `clamp`, this turns NaN into a place in the image.
            let place = (place - 0.5).min((len - 1) as f32).max(0.0);
            let before = (place as usize).min(len - 1);
            let share = place - before as f32;
            [(before, 1.0 - share), ((before + 1).min(len - 1), share)]
        };
        self.blend(&neighbors(y, self.size.height), &neighbors(x, self.size.width), pixel);
    }

    /// Sets `pixel` to the mean of these weighted rows and columns. Colours are also weighted by their alpha, so that
    /// the colour of transparent pixels does not bleed into an outline.
    fn blend(&self, rows: &[(usize, f32)], columns: &[(usize, f32)], pixel: &mut [f32]) {
        let mut color = [0.0; 3];
        let mut color_weight = 0.0;
        let mut alpha = 0.0;
        let mut area = 0.0;
        for &(row, row_weight) in rows {
            for &(column, column_weight) in columns {
                let source =
                    &self.values[(row * self.size.width + column) * self.channels..][..self.channels];
                let source_alpha = source.get(3).copied().unwrap_or(1.0);
                let source_area = row_weight * column_weight;
                let weight = source_area * (source_alpha + LEAST_WEIGHT);
                color = [0, 1, 2].map(|channel| color[channel] + source[channel] * weight);
                color_weight += weight;
                alpha += source_area * source_alpha;
                area += source_area;
            }
        }
        let [red, green, blue] = color.map(|sum| sum / color_weight);
        pixel.copy_from_slice(&[red, green, blue, alpha / area][..self.channels]);
    }
}

/// For each of `new_len` pixels along a side, the old pixels that it overlaps, each with the length of the overlap.
fn overlaps(old_len: usize, new_len: usize) -> Vec<Vec<(usize, f32)>> {
    let edge = |pixel: usize| (pixel * old_len) as f64 / new_len as f64;
    let of_pixel = |pixel: usize| {
        let [start, end] = [pixel, pixel + 1].map(edge);
        let overlap = |old: usize| (old, (end.min(old as f64 + 1.0) - start.max(old as f64)) as f32);
        (start as usize..end.ceil() as usize).map(overlap).collect()
    };
    (0..new_len).map(of_pixel).collect()
}
