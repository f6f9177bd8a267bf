//! Reading atlas textures at points on faces.
//!
//! An atlas cuts each face into `side * side` small triangles, and stores them as a square of texels. The triangles
//! that point the same way as the face fill one half of the square. The inverted ones are mirrored into the other half.

use crate::array::{Array, Data, Mirrored, checked_len, forward_only, gather_rows};
use crate::device::host;
use crate::formula::{Float, Int, Outputs};
use crate::math::Real;
use crate::structures::{Ragged, split_in_four};
use crate::{Result, TexturesAtlas};

/// The index, among the texels of all faces, of the one that each point falls in. It is -1 where there is no face.
#[apply(forward_only!)]
fn find_atlas_texels(
    out: &mut Outputs,
    #[guard] pix_to_face: Int,
    bary_coords: [Float; 3],
    #[uniform] side: Int,
) {
    let [first, second, _] = bary_coords;
    let size = side.to_float();
    let last = size - 1.0;
    let [x, y] = [first, second].map(|weight| (weight * size).floor().max(0.0.into()).min(last));
    let is_upright = ((first + second) * size - (x + y)).at_most(1.0.into());
    let [x, y] = [x, y].map(|cell| is_upright.select(cell, last - cell).to_int());
    out.store_or("texels", [(pix_to_face * side + y) * side + x], -1);
}

/// Samples the atlas at a point on each of `faces`. The indices are not checked.
pub(super) fn sample_atlas<A: Data>(
    faces: &Array,
    bary_coords: &Array,
    textures: &TexturesAtlas<A>,
) -> Result<A> {
    let atlas = textures.atlas_packed();
    let side = textures.resolution();
    let args = FindAtlasTexelsArgs { pix_to_face: faces, bary_coords, side };
    let texels: Array = args.call(faces.device(), faces.len()).run(faces.shape())?;
    gather_rows(&atlas.reshape(&[atlas.shape()[0] * side * side, atlas.shape()[3]])?, &texels)
}

/// The barycentric coordinates of a face's three corners, and then of the midpoints opposite them.
const CORNERS_AND_MIDPOINTS: [[f32; 3]; 6] =
    [[1.0, 0.0, 0.0], [0.0, 1.0, 0.0], [0.0, 0.0, 1.0], [0.0, 0.5, 0.5], [0.5, 0.0, 0.5], [0.5, 0.5, 0.0]];

/// The centroid of one texel of a child face, in the barycentric coordinates of its parent. The child's `corners` are
/// indices into [`CORNERS_AND_MIDPOINTS`].
fn texel_centroid(texel: usize, side: usize, corners: [u32; 3]) -> [f32; 3] {
    let cell = [texel % side, texel / side];
    let is_upright = cell[0] + cell[1] < side;
    let [first, second] = cell.map(|index| {
        let in_texels = if is_upright { index as f32 + 1.0 / 3.0 } else { (side - index) as f32 - 1.0 / 3.0 };
        in_texels / side as f32
    });
    let [a, b, c] = corners.map(|corner| glam::Vec3::from(CORNERS_AND_MIDPOINTS[corner as usize]));
    (a * first + b * second + c * (1.0 - first - second)).to_array()
}

/// The atlas after each face is subdivided into four. Each new texel lies within one old texel and copies it, so the
/// mesh looks the same.
pub(crate) fn split_atlas<A: Data>(textures: &TexturesAtlas<A>, layout: &Ragged) -> Result<TexturesAtlas<A>> {
    let side = textures.resolution();
    let device = &textures.atlas_packed().location()?;
    let shape = [4 * layout.total(), side, side];
    checked_len(&[&shape[..], &[3]].concat(), device)?;

    // These list, for each new texel, the old face and the point on it to sample.
    let mut parents = Vec::new();
    let mut points = Vec::new();
    for faces in layout.ranges() {
        for corners in split_in_four(&[([0, 1, 2], [3, 4, 5])])? {
            host::extend(
                &mut parents,
                faces.clone().flat_map(|face| std::iter::repeat_n(face, side * side)),
            )?;
            host::extend(
                &mut points,
                faces
                    .clone()
                    .flat_map(|_| (0..side * side).map(|texel| texel_centroid(texel, side, corners))),
            )?;
        }
    }

    let parents = Mirrored::indices(parents)?.on(device)?.view(&shape);
    TexturesAtlas::new(&sample_atlas(&parents, &Array::from_rows(&points, device)?, textures)?)
}
