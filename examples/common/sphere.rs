//! A closed sphere with a UV texture, for fits to start from.

use ferro3d::Result;
use ferro3d::glam::Vec3;
use ferro3d::prelude::*;

/// A cube that is blown up into a sphere. Each side of the cube has a grey map of its own.
pub struct TexturedSphere {
    pub mesh: Meshes,
    pub textures: TexturesUv,
}

impl TexturedSphere {
    /// Each side has `cells` by `cells` squares, and a map of `map_side` by `map_side` texels.
    pub fn new(cells: usize, map_side: usize, radius: f32, device: &Device) -> Result<Self> {
        let mut verts = Vec::new();
        let mut uvs = Vec::new();
        let mut faces = Vec::new();
        let axes = [Vec3::X, Vec3::Y, Vec3::Z];
        for side in 0..6 {
            let sign = if side < 3 { 1.0 } else { -1.0 };
            let [normal, right, up] =
                [axes[side % 3] * sign, axes[(side + 1) % 3] * sign, axes[(side + 2) % 3]];
            for row in 0..=cells {
                for column in 0..=cells {
                    if row < cells && column < cells {
                        let [first, above] =
                            [verts.len(), verts.len() + cells + 1].map(|vertex| vertex as u32);
                        faces.extend([[first, first + 1, above + 1], [first, above + 1, above]]);
                    }
                    // Equal angles make the squares about equally large on the sphere.
                    let uv = [column, row].map(|step| step as f32 / cells as f32);
                    let [x, y] = uv.map(|share| ((share - 0.5) * std::f32::consts::FRAC_PI_2).tan());
                    verts.push((normal + right * x + up * y).normalize() * radius);
                    uvs.push(uv);
                }
            }
        }

        let sides = Meshes::from_triangles(verts, &faces, device)?;
        let maps = vec![Array::full(&[map_side, map_side, 3], 0.6, device)?; 6];
        let face_maps = Vec::from_iter((0..faces.len()).map(|face| 6 * face / faces.len()));
        let textures = TexturesUv::from_maps(
            &maps,
            &Array::from_rows(&uvs, device)?,
            &sides.faces_packed()?,
            &face_maps,
        )?;

        // Welding joins the sides. It leaves the faces in their order, so the textures still fit them.
        let mesh = sides.weld(1e-4 * radius)?.meshes;
        Ok(Self { mesh, textures: textures.with_align_corners(false) })
    }
}
