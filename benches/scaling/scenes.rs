//! Inputs that are ordinary, and inputs that are awkward in an ordinary way.

use ferro3d::glam::Vec3;
use ferro3d::*;

#[derive(Clone, Copy, Debug)]
pub enum Distribution {
    /// A torus.
    Ordinary,
    /// A torus, and a tiny mesh for each hundred of its faces.
    Uneven,
    /// A torus shrunk to a thousandth inside a sphere, as a network's first output is.
    Collapsed,
    /// A tilted cylinder whose faces are as long as it is.
    Thin,
    /// A hundred copies of one torus in one place.
    Duplicated,
}

use Distribution::*;

pub const DISTRIBUTIONS: [Distribution; 5] = [Ordinary, Uneven, Collapsed, Thin, Duplicated];

pub struct Scene {
    pub meshes: Meshes,
    /// On the meshes.
    pub points: Pointclouds,
    /// What the meshes are fitted to.
    pub targets: Pointclouds,
    /// Of a picture with a pixel for each point, so that both grow alike.
    pub side: usize,
}

impl Scene {
    /// With about `count` faces, and as many points and targets.
    pub fn new(distribution: Distribution, count: usize, device: &Device) -> Result<Self> {
        let rng = &mut Rng::new(0);
        let mut sample = |mesh: &Meshes, count: usize| sample_points_from_meshes(mesh, count, rng);
        let copies = if matches!(distribution, Duplicated) { 100 } else { 1 };
        let mut meshes = match distribution {
            Collapsed => ring(count, device)?.scale_verts(1e-3)?,
            Thin => cylinder(count, device)?,
            _ => ring(count / copies, device)?,
        };
        let target = if matches!(distribution, Collapsed) { ico_sphere(6, device)? } else { meshes.clone() };
        let mut clouds = [sample(&meshes, count / copies)?, sample(&target, count / copies)?];

        meshes = join_meshes_as_scene(&[meshes.extend(copies)?])?;
        for cloud in &mut clouds {
            *cloud = join_pointclouds_as_scene(&[cloud.extend(copies)?])?;
        }
        if matches!(distribution, Uneven) {
            let tiny = ico_sphere(0, device)?.extend(count / 100)?;
            for cloud in &mut clouds {
                *cloud = join_pointclouds_as_batch(&[cloud.clone(), sample(&tiny, 20)?])?;
            }
            meshes = join_meshes_as_batch(&[meshes, tiny])?;
        }
        let [points, targets] = clouds;
        Ok(Self {
            meshes: meshes.with_verts(&meshes.verts_packed().tracked())?,
            points: points.with_points(&points.points_packed().tracked())?,
            targets,
            side: count.isqrt().max(1),
        })
    }
}

fn ring(faces: usize, device: &Device) -> Result<Meshes> {
    let sides = (faces / 6).isqrt().max(3);
    torus(0.3, 0.9, sides, 3 * sides, device)
}

fn cylinder(faces: usize, device: &Device) -> Result<Meshes> {
    let (axis, sides) = (Vec3::ONE.normalize(), faces as u32 / 2);
    let (u, v) = axis.any_orthonormal_pair();
    let verts = (0..sides).flat_map(|side| {
        let (sin, cos) = (std::f32::consts::TAU * side as f32 / sides as f32).sin_cos();
        [-axis, axis].map(|end| end + (u * cos + v * sin) * 0.3)
    });
    let faces = (0..sides).flat_map(|side| {
        let (own, next) = (2 * side, 2 * ((side + 1) % sides));
        [[own, next, own + 1], [next, next + 1, own + 1]]
    });
    Meshes::from_triangles(verts, &Vec::from_iter(faces), device)
}
