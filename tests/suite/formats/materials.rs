//! The materials of OBJ files, as they show in a picture.

use ferro3d::*;

use crate::Outcome;
use crate::checks::*;

/// The unlit image, 4 pixels wide and 1 high, of a model that spans x from -4 to 4.
fn strip(obj: &str, mtl: &str, device: &Device) -> Outcome<Array> {
    let folder = tempfile::tempdir()?;
    for (name, texels) in
        [("red_green.png", [1.0, 0.0, 0.0, 0.0, 1.0, 0.0]), ("blue.png", [0.0, 0.0, 1.0, 0.0, 0.0, 1.0])]
    {
        io::save_image(folder.path().join(name), &Array::from_slice(&texels, &[1, 2, 3], device)?)?;
    }
    let verts = "v -4 -1 0\nv 0 -1 0\nv 4 -1 0\nv 4 1 0\nv 0 1 0\nv -4 1 0\n";
    std::fs::write(folder.path().join("model.obj"), format!("mtllib model.mtl\n{verts}{obj}"))?;
    std::fs::write(folder.path().join("model.mtl"), mtl)?;
    let cameras = Cameras::orbit(3.0, 0.0, 0.0, device)?.with_lens(FovOrthographic::default())?;
    let renderer = MeshRenderer::new(
        ImageSize { width: 4, height: 1 },
        HardPhongShader::default().with_lights(Lights::ambient()),
    );
    Ok(renderer
        .render(&io::load_mesh(folder.path().join("model.obj"), device)?, &cameras)?
        .narrow(3, 0, 3)?)
}

#[apply(device_test!)]
fn two_materials_show_their_own_images(device: &Device) -> Outcome {
    let obj = "vt 0.25 0.5\nusemtl a\nf 1/1 2/1 5/1 6/1\nusemtl b\nf 2/1 3/1 4/1 5/1\n";
    let image = strip(obj, "newmtl b\nmap_Kd blue.png\nnewmtl a\nmap_Kd red_green.png\n", device)?;
    assert_close(&image, &[1.0, 0.0, 0.0, 1.0, 0.0, 0.0, 0.0, 0.0, 1.0, 0.0, 0.0, 1.0], 1e-6);
    Ok(())
}

#[apply(device_test!)]
fn a_lone_material_needs_no_usemtl_and_its_map_repeats(device: &Device) -> Outcome {
    // The pixels are at u = -0.25, 0.25, 0.75 and 1.25, and the centres of the two texels at 0.25 and 0.75.
    let obj = "vt -0.5 0\nvt 1.5 0\nf 1/1 3/2 4/2 6/1\n";
    let green = |options: &str| -> Outcome<Array> {
        Ok(strip(obj, &format!("newmtl a\nmap_Kd {options} red_green.png\n"), device)?.narrow(3, 1, 1)?)
    };
    assert_close(&green("")?, &[1.0, 0.0, 1.0, 0.0], 1e-6);
    assert_close(&green("-clamp on")?, &[0.0, 0.0, 1.0, 1.0], 1e-6);
    assert_close(&green("-s 0.4 1 -o 0.3")?, &[0.1, 0.3, 0.7, 0.9], 1e-6);
    Ok(())
}
