//! The public tests use this CPU's best instruction set, and so cannot reach the others.

use super::*;
use crate::render::views::Views;
use crate::{Device, RasterizationSettings};

#[test]
fn every_instruction_set_finds_the_same_faces() -> Result<()> {
    let mesh = crate::torus(0.4, 0.7, 30, 20, &Device::cpu())?.offset_verts([0.1, 0.0, 0.5])?;
    let plain = RasterizationSettings::new(70).with_perspective_correct(true);
    let soft = plain.clone().with_blur_radius(1e-3).with_faces_per_pixel(4);
    for settings in [plain.clone(), soft.clone(), plain.with_z_clip_value(0.3), soft.with_z_clip_value(0.3)] {
        let settings = &settings.resolve()?;
        let views = &Views::new(&mesh.topology().verts, mesh.device());
        let scene = Scene {
            verts: mesh.verts_packed(),
            shapes: Shapes::Faces(mesh.topology(), None),
            views,
            settings,
        };
        let search = |arch| {
            let mut nearest = vec![0; 70 * 70 * settings.layers];
            search_with(arch, scene, &mut nearest).map(|()| nearest)
        };
        let scalar = search(Arch::Scalar)?;
        assert!(scalar.iter().any(|&face| face != u32::MAX));
        for arch in crate::simd::instruction_sets() {
            assert!(search(arch)? == scalar, "{arch:?}");
        }
    }
    Ok(())
}
