//! Numbers that are huge, or are no numbers.

use ferro3d::transforms::*;
use ferro3d::*;

use crate::checks::*;
use crate::{Outcome, harness};

#[apply(device_test!)]
fn sines_are_accurate_far_out_and_always_in_range(device: &Device) -> Outcome {
    let rng = &mut seeded(0);
    let mut angles = vec![1e6, -1e6, 1e10, 1023.9, 1024.1];
    angles.extend((0..2000).map(|at| 10f32.powf(between(rng, 0.0, 17.0)) * [1.0, -1.0][at % 2]));
    let array = Array::from_slice(&angles, &[angles.len()], device)?.tracked();
    // The system's own sine would not do as the judge, since MinGW's is inaccurate for large angles.
    let exact =
        |function: fn(f64) -> f64| Vec::from_iter(angles.iter().map(|&angle| function(angle.into()) as f32));
    assert_close(&array.sin()?, &exact(libm::sin), 3e-6);
    assert_close(&array.cos()?, &exact(libm::cos), 3e-6);
    assert_close(array.sin()?.sum()?.backward()?.of(&array)?, &exact(libm::cos), 1e-5);

    let huge = Array::from_slice(&[1e19, -3e25, 1e32, f32::MAX, f32::MIN], &[5], device)?;
    let harmonics = HarmonicEmbedding::new(24).with_append_input(false);
    for waves in
        [huge.sin()?, huge.cos()?, harmonics.forward(&random(rng, &[50, 3], -100.0, 100.0, device)?)?]
    {
        assert!(waves.to_vec::<f32>()?.iter().all(|wave| wave.abs() <= 1.0), "{:?}", waves.to_vec::<f32>());
    }
    Ok(())
}

/// A name, the shape of an input, and an op.
type Case = (&'static str, &'static [usize], fn(&Array) -> Result<Array>);

const OPS: &[Case] = &[
    ("abs", &[1], Array::abs),
    ("sqrt", &[1], Array::sqrt),
    ("exp", &[1], Array::exp),
    ("log", &[1], Array::log),
    ("sin", &[1], Array::sin),
    ("cos", &[1], Array::cos),
    ("sigmoid", &[1], Array::sigmoid),
    ("tanh", &[1], Array::tanh),
    ("relu", &[1], Array::relu),
    ("clamp", &[1], |x| x.clamp(0.0, 1.0)),
    ("l1_loss", &[1], |x| l1_loss(x, &Array::zeros(&[1], x.device())?)),
    ("matrix_to_euler_angles", &[1, 3, 3], |x| matrix_to_euler_angles(x, "XYZ")),
    ("matrix_to_euler_angles, proper", &[1, 3, 3], |x| matrix_to_euler_angles(x, "ZXZ")),
    ("matrix_to_quaternion", &[1, 3, 3], matrix_to_quaternion),
    ("matrix_to_axis_angle", &[1, 3, 3], matrix_to_axis_angle),
    ("so3_rotation_angle", &[1, 3, 3], so3_rotation_angle),
    ("so3_relative_angle", &[1, 3, 3], |x| so3_relative_angle(x, x)),
    ("so3_log_map", &[1, 3, 3], so3_log_map),
    ("so3_exp_map", &[1, 3], so3_exp_map),
    ("se3_exp_map", &[1, 6], |x| se3_exp_map(x)?.narrow(2, 0, 3)),
    ("axis_angle_to_quaternion", &[1, 3], axis_angle_to_quaternion),
    ("quaternion_to_axis_angle", &[1, 4], quaternion_to_axis_angle),
    ("quaternion_to_matrix", &[1, 4], quaternion_to_matrix),
    ("standardize_quaternion", &[1, 4], standardize_quaternion),
    ("rotation_6d_to_matrix", &[1, 6], rotation_6d_to_matrix),
    ("projection", &[1, 3], |x| Cameras::orbit(3.0, 0.0, 0.0, x.device())?.transform_points(x)),
    ("a fisheye's projection", &[1, 3], |x| {
        fisheye(x.device())?.transform_points(x)?.reshape(&[3])?.narrow(0, 0, 2)
    }),
    ("a fisheye's inverse", &[1, 3], |x| fisheye(x.device())?.unproject_points(x)),
    ("bounding_boxes", &[2, 3], |x| {
        Pointclouds::new(&Array::zeros(&[2, 3], x.device())?)?.with_points(x)?.bounding_boxes()
    }),
    ("areas", &[3, 3], |x| triangle(x)?.faces_areas_packed()),
    ("face normals", &[3, 3], |x| triangle(x)?.faces_normals_packed()),
    ("vertex normals", &[3, 3], |x| triangle(x)?.verts_normals_packed()),
    ("mesh_edge_loss", &[3, 3], |x| mesh_edge_loss(&triangle(x)?)),
    ("smoothing", &[3, 3], |x| mesh_laplacian_smoothing(&triangle(x)?, LaplacianMethod::Cot)),
    ("a shared row's gradient", &[4, 2], |x| {
        let row = Array::zeros(&[2], x.device())?.tracked();
        x.mul(&row)?.sum()?.backward()?.of(&row).cloned()
    }),
    ("marching a ray", &[1, 2, 1], |x| Raymarcher::absorption_only().march(x, None)),
];

fn fisheye(device: &Device) -> Result<Cameras> {
    Cameras::orbit(3.0, 0.0, 0.0, device)?.with_lens(Fisheye::new(1.0, [0.0; 2]))
}

fn triangle(verts: &Array) -> Result<Meshes> {
    Meshes::from_triangles([[0.0; 3]; 3], &[[0, 1, 2]], verts.device())?.with_verts(verts)
}

#[apply(device_test!)]
fn nan_stays_nan(device: &Device) -> Outcome {
    let mut hiding = Vec::new();
    for (name, shape, op) in OPS {
        harness::at_case(name);
        let results = op(&Array::full(shape, f32::NAN, device)?)?.to_vec::<f32>()?;
        if !results.iter().all(|result| result.is_nan()) {
            hiding.push((name, results));
        }
    }
    assert!(hiding.is_empty(), "{hiding:?}");
    Ok(())
}

#[apply(device_test!)]
fn a_volume_that_is_denser_than_one_renders_in_range(device: &Device) -> Outcome {
    let rng = &mut seeded(1);
    let cloud = Pointclouds::new(&random(rng, &[4000, 3], -0.5, 0.5, device)?)?;
    let cloud = cloud.with_features(&random(rng, &[4000, 3], 0.0, 1.0, device)?)?;
    let empty = Volumes::new(&Array::zeros(&[1, 1, 8, 8, 8], device)?)?.with_voxel_size(0.2)?;
    let volumes = add_pointclouds_to_volumes(&cloud, &empty)?;
    let rays = Raysampler::ndc_grid(8).with_steps(96, 2.0, 4.0);
    let renderer = VolumeRenderer::new(rays, Raymarcher::emission_absorption());
    let (image, _) =
        renderer.render(&volumes, &Cameras::orbit(3.0, 10.0, 20.0, device)?, &mut Rng::new(0))?;
    let image = image.to_vec::<f32>()?;
    assert!(image.iter().all(|value| (0.0..=1.0).contains(value)) && image.contains(&1.0), "{image:?}");
    Ok(())
}
