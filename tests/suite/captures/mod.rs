//! Captures in each format, from files that the tests write as other programs do.

mod colmap;
mod damage;
mod pictures;
mod saving;
mod transforms;

use std::path::Path;

use ferro3d::io::{self, Capture};
use ferro3d::{Array, Data, Device, Result};

use crate::Outcome;

fn write(root: &Path, name: &str, content: impl AsRef<[u8]>) -> Outcome {
    std::fs::create_dir_all(root.join(name).parent().ok_or("no folder")?)?;
    Ok(std::fs::write(root.join(name), content)?)
}

fn write_picture(root: &Path, name: &str, width: usize, height: usize) -> Outcome {
    write(root, name, "")?;
    Ok(io::save_image(root.join(name), &Array::full(&[height, width, 3], 0.5, &Device::cpu())?)?)
}

fn load(path: impl AsRef<Path>) -> Result<Capture> {
    io::load_capture(path, &Device::cpu())
}

/// The pixel at which each view sees `point`.
fn pixels_of(capture: &Capture, point: [f32; 3]) -> Result<Array> {
    let cpu = &Device::cpu();
    let sizes = Vec::from_iter(capture.views.iter().map(|view| view.size));
    capture.cameras(cpu)?.transform_points_screen(&Array::from_rows(&[point], cpu)?, &sizes)?.narrow(2, 0, 2)
}

/// Writes a text model with one camera and two images. The first image is turned a quarter about z, and sees the point
/// (1, 2, 3) at (-1, 2, 5) in its own axes.
fn write_colmap(folder: &Path, camera: &str) -> Outcome {
    write(folder, "cameras.txt", format!("# Camera list\n7 {camera}\n"))?;
    let images = "# Number of images: 2, mean observations per image: 1\n\
        9 1 0 0 0 0 0 1 7 b.png\n\n\
        4 0.7071067811865476 0 0 0.7071067811865476 1 1 2 7 a.png\n10.5 20.5 1 3 4 -1\n";
    write(folder, "images.txt", images)?;
    write(folder, "points3D.txt", "1 1 2 3 255 0 51 0.5 4 0\n5 -1 0 2 0 255 0 0.5 4 1\n")
}
