//! Reading atlas textures at points on faces.

use crate::array::{Array, Data, Mirrored, checked_len, forward_only, gather_rows};
use crate::device::host;
use crate::formula::{Float, Int, Outputs};
use crate::math::Real;
use crate::structures::{Ragged, split_in_four};
use crate::{Result, TexturesAtlas};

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

/// The textures at each of `faces`, whose indices the caller vouches for.
pub(super) fn sample_atlas<A: Data>(
    faces: &Array,
    bary_coords: &Array,
    textures: &TexturesAtlas<A>,
) -> Result<A> {
    let (atlas, side) = (textures.atlas_packed(), textures.resolution());
    let args = FindAtlasTexelsArgs { pix_to_face: faces, bary_coords, side };
    let texels: Array = args.call(faces.device(), faces.len()).run(faces.shape())?;
    gather_rows(&atlas.reshape(&[atlas.shape()[0] * side * side, atlas.shape()[3]])?, &texels)
}

/// The atlas of faces that are split in four. Each new texel lies within one old one, so nothing changes.
pub(crate) fn split_atlas<A: Data>(textures: &TexturesAtlas<A>, layout: &Ragged) -> Result<TexturesAtlas<A>> {
    const POINTS: [[f32; 3]; 6] = [
        [1.0, 0.0, 0.0],
        [0.0, 1.0, 0.0],
        [0.0, 0.0, 1.0],
        [0.0, 0.5, 0.5],
        [0.5, 0.0, 0.5],
        [0.5, 0.5, 0.0],
    ];
    let (side, device) = (textures.resolution(), &textures.atlas_packed().location()?);
    let shape = [4 * layout.total(), side, side];
    checked_len(&[&shape[..], &[3]].concat(), device)?;
    let center = |texel: usize, corners: [u32; 3]| {
        let cell = |index: usize| {
            if texel % side + texel / side < side {
                index as f32 + 1.0 / 3.0
            } else {
                (side - index) as f32 - 1.0 / 3.0
            }
        };
        let [first, second] = [texel % side, texel / side].map(|index| cell(index) / side as f32);
        let [a, b, c] = corners.map(|corner| glam::Vec3::from(POINTS[corner as usize]));
        (a * first + b * second + c * (1.0 - first - second)).to_array()
    };
    let (mut parents, mut points) = (Vec::new(), Vec::new());
    for faces in layout.ranges() {
        for corners in split_in_four(&[([0, 1, 2], [3, 4, 5])])? {
            host::extend(
                &mut parents,
                faces.clone().flat_map(|face| std::iter::repeat_n(face, side * side)),
            )?;
            host::extend(
                &mut points,
                faces.clone().flat_map(|_| (0..side * side).map(|texel| center(texel, corners))),
            )?;
        }
    }
    let parents = Mirrored::indices(parents)?.on(device)?.view(&shape);
    TexturesAtlas::new(&sample_atlas(&parents, &Array::from_rows(&points, device)?, textures)?)
}
