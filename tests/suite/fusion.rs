//! Depth images as clouds and in a TSDF, and marching cubes with a mask.

use ferro3d::glam::{DVec3, Vec3};
use ferro3d::*;

use crate::Outcome;
use crate::checks::*;
use crate::mesh_index::{corners, vectors};

const SIZE: ImageSize = ImageSize { width: 28, height: 20 };

fn two_cameras(lens: impl Into<Lens>, device: &Device) -> Result<Cameras> {
    Cameras::orbit(3.0, vec![20.0, -35.0], vec![10.0, 130.0], device)?.with_lens(lens)
}

#[apply(device_test!)]
fn depths_become_the_points_that_were_drawn(device: &Device) -> Outcome {
    let mesh = torus(0.3, 0.7, 8, 12, device)?;
    for lens in [Lens::from(FovPerspective::default()), FovOrthographic::default().into()] {
        let cameras = two_cameras(lens, device)?;
        let fragments = MeshRasterizer::new(SIZE).rasterize(&mesh, &cameras)?;
        let positions = mesh.extend(2)?.verts_packed().gather(&mesh.extend(2)?.faces_packed()?)?;
        let positions =
            interpolate_face_attributes(&fragments.pix_to_face()?, fragments.bary_coords(), &positions)?;

        let clouds =
            Pointclouds::from_depths(fragments.zbuf(), Some(&positions.reshape(&[2, 20, 28, 3])?), &cameras)?;
        assert_close(clouds.points_packed(), &clouds.features_packed().expect("given").to_vec()?, 1e-4);
        let covered = fragments.zbuf().greater(0.0)?.reshape(&[2, 560])?.sum_axis(1)?.to_vec::<f32>()?;
        assert_eq!(
            Vec::from_iter(clouds.num_points_per_cloud().into_iter().map(|count| count as f32)),
            covered
        );
    }

    let cameras = two_cameras(FovPerspective::default(), device)?;
    let holes =
        Array::from_slice(&[2.0, 0.0, -1.0, 3.0, f32::NAN, f32::INFINITY], &[2, 1, 3], device)?.tracked();
    let shift = cameras.translation().tracked();
    let clouds = Pointclouds::from_depths(&holes, None, &cameras.with_pose(cameras.rotation(), &shift)?)?;
    assert_eq!(clouds.num_points_per_cloud(), [1, 1]);
    let gradients = clouds.points_packed().sum()?.backward()?;
    [&holes, &shift].into_iter().try_for_each(|variable| gradients.of(variable).map(assert_finite))?;
    assert_fails(
        Pointclouds::from_depths(&holes.reshape(&[3, 1, 2])?, None, &cameras),
        "cameras: are 2 for 3 images",
    );

    let depths = random(&mut seeded(270), &[2, 3, 4], 1.0, 3.0, device)?;
    check_gradient(&depths, 1e-2, |depths| {
        Ok(Pointclouds::from_depths(depths, None, &cameras)?.points_packed().clone())
    })
}

#[apply(device_test!)]
fn fusion_matches_a_loop_over_voxels(device: &Device) -> Outcome {
    let cameras = two_cameras(FovPerspective::default(), device)?;
    let depths = MeshRasterizer::new(SIZE).rasterize(&ico_sphere(2, device)?, &cameras)?.zbuf().clone();
    let mut tsdf = Tsdf::new([-1.5, -1.0, -2.0], [1.0, 1.0, 4.0], 0.25, device)?.with_truncation(0.4)?;
    tsdf.integrate(&depths, None, &cameras)?;
    assert_eq!(tsdf.distances().shape(), [1, 25, 9, 11]);

    let count = tsdf.distances().len();
    let center = |at: usize| {
        Vec3::new(-1.5, -1.0, -2.0)
            + Vec3::from([at % 11, at / 11 % 9, at / 99].map(|step| step as f32)) * 0.25
    };
    let centers = Array::from_points((0..count).map(center), device)?;
    let (views, pixels) = (
        vectors(&cameras.transform_points_view(&centers)?)?,
        vectors(&cameras.transform_points_screen(&centers, &[SIZE])?)?,
    );
    let depths = depths.to_vec::<f32>()?;
    let (distances, weights) = (tsdf.distances().to_vec::<f32>()?, tsdf.weights().to_vec::<f32>()?);

    let mut compared = 0;
    for voxel in 0..count {
        let is_on_a_border = |pixel: DVec3| (pixel - pixel.round()).truncate().abs().min_element() < 1e-3;
        if is_on_a_border(pixels[voxel]) || is_on_a_border(pixels[count + voxel]) {
            continue;
        }
        let sample = |image: usize| {
            let (view, pixel) = (views[image * count + voxel], pixels[image * count + voxel]);
            let is_in_image =
                view.z > 0.0 && (0.0..28.0).contains(&pixel.x) && (0.0..20.0).contains(&pixel.y);
            let depth = is_in_image
                .then(|| f64::from(depths[(image * 20 + pixel.y as usize) * 28 + pixel.x as usize]))?;
            let distance = (depth - view.z) * view.length() / view.z;
            (depth > 0.0 && distance > -0.4).then_some(distance.min(0.4))
        };
        let samples = Vec::from_iter((0..2).filter_map(sample));
        let weight = |distance: &f64| (2.0 + distance / 0.2).min(1.0);
        let weighted: f64 = samples.iter().map(|distance| distance * weight(distance)).sum();
        assert!(
            (f64::from(weights[voxel]) - samples.iter().map(weight).sum::<f64>()).abs() < 1e-4,
            "voxel {voxel}"
        );
        assert!((f64::from(distances[voxel] * weights[voxel]) - weighted).abs() < 1e-4, "voxel {voxel}");
        compared += samples.len();
    }
    assert!(compared > 100);
    Ok(())
}

#[apply(device_test!)]
fn a_fused_ring_is_closed_and_has_its_colours(device: &Device) -> Outcome {
    let ring = torus(0.3, 0.7, 16, 32, device)?;
    let ring = ring.with_textures(TexturesVertex::new(&ring.verts_packed().affine(0.5, 0.5)?)?)?;
    // The surface is closed only if every part is seen, and the inside of the ring takes many views.
    let views = (0..24).map(|view| view as f32);
    let elevations =
        Vec::from_iter(views.clone().map(|view| (1.0 - (view + 0.5) / 12.0).asin().to_degrees()));
    let cameras = Cameras::orbit(2.5, elevations, Vec::from_iter(views.map(|view| 137.5 * view)), device)?;
    let depths = MeshRasterizer::new(96).rasterize(&ring, &cameras)?.zbuf().clone();
    let images = MeshRenderer::new(96, HardUnlitShader::default()).render(&ring, &cameras)?;

    let mut tsdf = Tsdf::new([-1.2; 3], [1.2; 3], 0.07, device)?;
    assert_eq!(tsdf.mesh()?.num_faces_per_mesh(), [0]);
    assert_fails(tsdf.integrate(&depths, Some(&images), &cameras), "expected 3 channels");
    tsdf.integrate(&depths, Some(&images.narrow(3, 0, 3)?), &cameras)?;
    let fused = tsdf.mesh()?;
    assert!(fused.report()?[0].is_watertight);
    assert!(
        MeshIndex::new(&ring)?.signed_distances(fused.verts_packed())?.abs()?.mean()?.item()? < 0.2 * 0.07
    );
    assert!(
        MeshIndex::new(&fused)?.winding_numbers(&(ring.verts_packed() * 0.9)?.narrow(0, 0, 1)?)?.item()?
            > 0.9
    );
    let Some(Textures::Vertex(colors)) = fused.textures() else { panic!("it has no colours") };
    assert!(
        l1_loss(colors.verts_features_packed(), &fused.verts_packed().affine(0.5, 0.5)?)?.item()? < 0.015
    );

    assert_fails(Tsdf::new([0.0; 3], [1.0, 0.0, 1.0], 0.1, device), "below high");
    assert_fails(Tsdf::new([0.0; 3], [1.0; 3], 1e-30, device), "out of memory");
    Ok(())
}

#[apply(device_test!)]
fn a_mask_leaves_out_whole_cells(device: &Device) -> Outcome {
    let rng = &mut seeded(271);
    let values = random(rng, &[2, 5, 6, 7], -1.0, 1.0, device)?;
    let mask = random(rng, values.shape(), 0.0, 1.0, device)?.greater(0.06)?;
    let options = MarchingCubesOptions::from(0.1).with_local_coords(false);
    let (whole, observed) = (marching_cubes(&values, options)?, mask.to_vec::<f32>()?);
    let masked = marching_cubes_masked(&mask.select(&values, f32::NAN)?, &mask, options)?;

    for grid in 0..2 {
        let is_observed = |face: &[DVec3; 3]| {
            let [x, y, z] = (face.iter().sum::<DVec3>() / 3.0).to_array().map(|place| place as usize);
            (0..8).all(|corner| {
                observed[((grid * 5 + z + corner / 4) * 6 + y + corner / 2 % 2) * 7 + x + corner % 2] == 1.0
            })
        };
        let want = Vec::from_iter(corners(&whole.get(grid)?)?.into_iter().filter(is_observed));
        assert!(want.len() > 50 && want.len() < whole.num_faces_per_mesh()[grid]);
        assert_eq!(corners(&masked.get(grid)?)?, want);
        assert!(masked.report()?[grid].unused_verts.is_empty());
    }

    // The default level is halfway between the observed values, 0 and 2.
    let ramp = Array::from_slice(&[0.0, 2.0, 90.0].repeat(4), &[1, 2, 2, 3], device)?;
    let halfway = marching_cubes_masked(
        &ramp,
        &ramp.less(50.0)?,
        MarchingCubesOptions::default().with_local_coords(false),
    )?;
    assert_close(&halfway.verts_packed().narrow(1, 0, 1)?, &[0.5; 4], 1e-6);
    assert_fails(marching_cubes_masked(&ramp, &mask, 0.0), "mask: expected shape");

    let signs = values.affine(1e4, 0.0)?.clamp(-1.0, 1.0)?;
    check_gradient(&signs, 1e-2, |values| {
        Ok(marching_cubes_masked(values, &mask, 0.0)?.verts_packed().clone())
    })
}
