//! Lists the fragments that exist, so that the cost of shading follows their number and not that of the layers.

use crate::Result;
use crate::array::{Array, DType, Data, argument_group};
use crate::device::{Buffer, parallel};
use crate::formula::{Bool, Int};

const PIXELS_PER_TASK: usize = 1 << 11;

/// Where packed fragments are in their images.
///
/// Packed fragments have the shape `[N, L, 1, 1]`. Each image lists its fragments pixel by pixel, nearest first, and is
/// padded with empty ones to the length L of the longest list.
#[derive(Clone, Debug)]
pub(in crate::render) struct Packing {
    /// `[N, L, 1, 1]`: each fragment's pixel, counted over all images.
    pixels: Array,
    /// `[N, H, W, 1]`: each pixel's nearest fragment, counted over all images, or -1 if it has none.
    pub(in crate::render) firsts: Array,
}

/// The arguments by which a formula with one element for each fragment finds its pixel.
#[apply(argument_group!)]
pub(in crate::render) struct PackedPixels {
    /// See [`Packing::pixels`].
    #[optional]
    pixels: Int,
    #[uniform]
    is_packed: Bool,
}

impl PackedPixels {
    /// This fragment's pixel, which is `in_grid` unless the fragments are packed.
    pub(in crate::render) fn pixel(self, in_grid: Int) -> Int {
        self.select(self.pixels, in_grid)
    }

    /// `packed` if the fragments are packed, and otherwise `in_grid`.
    pub(in crate::render) fn select(self, packed: Int, in_grid: Int) -> Int {
        self.is_packed.select(packed, in_grid)
    }
}

impl<'a, A: Data> PackedPixelsArgs<'a, A> {
    pub(in crate::render) fn of(packing: Option<&'a Packing>) -> Self {
        Self { pixels: packing.map(|packing| &packing.pixels), is_packed: packing.is_some() }
    }
}

/// One task: some consecutive pixels of one image.
struct Piece<'a> {
    first_pixel: usize,
    /// The layers of each pixel, of which the empty ones come last.
    layers: &'a [i32],
}

impl Packing {
    /// Packs `pix_to_face [N, H, W, K]`, which must be on the CPU and not be empty. Returns the packed faces too.
    pub(super) fn of(pix_to_face: &Array) -> Result<(Self, Array)> {
        let device = pix_to_face.device();
        let [images, height, width, layers] = [0, 1, 2, 3].map(|axis| pix_to_face.shape()[axis]);
        let image_pixels = height * width;
        let pieces_of = |image: usize| {
            let own = &pix_to_face.host::<i32>()[image * image_pixels * layers..][..image_pixels * layers];
            let first_pixels = (image * image_pixels..).step_by(PIXELS_PER_TASK);
            own.chunks(PIXELS_PER_TASK * layers)
                .zip(first_pixels)
                .map(|(layers, first_pixel)| Piece { first_pixel, layers })
        };
        let count_filled =
            |layers: &[i32]| layers.iter().map(|&face| u32::from(face >= 0)).sum::<u32>() as usize;

        let counts = parallel::map((0..images).flat_map(pieces_of), |piece| count_filled(piece.layers));
        let counts_by_image = counts.chunks(image_pixels.div_ceil(PIXELS_PER_TASK));
        let len = counts_by_image.clone().map(|counts| counts.iter().sum()).max().unwrap_or(0).max(1);

        let mut faces = Buffer::new(device, images * len)?;
        let mut pixels = Buffer::new(device, images * len)?;
        let mut firsts = Buffer::new(device, images * image_pixels)?;

        // Each piece gets its part of the three outputs, and what is left of an image's list is padding.
        let mut tasks = Vec::new();
        let lists = faces.host_mut().chunks_mut(len).zip(pixels.host_mut().chunks_mut(len));
        let outputs = lists.zip(firsts.host_mut().chunks_mut(image_pixels));
        for (image, (((mut faces, mut pixels), firsts), counts)) in outputs.zip(counts_by_image).enumerate() {
            for ((piece, &count), firsts) in
                pieces_of(image).zip(counts).zip(firsts.chunks_mut(PIXELS_PER_TASK))
            {
                let first_fragment = (image + 1) * len - faces.len();
                let [own_faces, own_pixels] =
                    [&mut faces, &mut pixels].map(|list| list.split_off_mut(..count).unwrap_or_default());
                tasks.push((piece, first_fragment, own_faces, own_pixels, firsts));
            }
            faces.fill(u32::MAX);
            pixels.fill(0);
        }

        parallel::map(tasks, |(piece, first_fragment, faces, pixels, firsts)| {
            let mut start = 0;
            for ((own, first), pixel) in piece.layers.chunks(layers).zip(firsts).zip(piece.first_pixel..) {
                let count = if own[0] < 0 { 0 } else { count_filled(own) };
                *first = if count == 0 { u32::MAX } else { (first_fragment + start) as u32 };
                faces[start..][..count].copy_from_slice(bytemuck::cast_slice(&own[..count]));
                pixels[start..][..count].fill(pixel as u32);
                start += count;
            }
        });

        let [faces, pixels] = [faces, pixels].map(|list| Array::new(list, &[images, len, 1, 1], DType::I32));
        let firsts = Array::new(firsts, &[images, height, width, 1], DType::I32);
        Ok((Self { pixels, firsts }, faces))
    }
}
