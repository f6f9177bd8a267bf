//! Checks that a GPU reports at the next wait, and meshes that are made without one.

use ferro3d::*;

use crate::Outcome;
use crate::checks::{assert_fails, random, seeded};

/// A device whose counts no other test adds to.
fn own_device(shared: &Device) -> Result<Device> {
    shared.to_string().parse()
}

fn cloud_with(value: f32, device: &Device) -> Result<Array> {
    let mut values = random(&mut seeded(1), &[300, 3], -1.0, 1.0, &Device::cpu())?.to_vec::<f32>()?;
    values[400] = value;
    Array::from_slice(&values, &[300, 3], device)
}

#[apply(gpu_test!)]
fn points_that_are_not_finite_fail_the_next_wait_of_their_own_thread(gpu: &Device) -> Outcome {
    let good = cloud_with(0.5, gpu)?;
    for value in [f32::NAN, -f32::NAN, f32::INFINITY, f32::NEG_INFINITY] {
        let bad = cloud_with(value, gpu)?;
        assert_fails(chamfer_distance(&good, &bad), "row 133 of batch element 0 is NaN or infinite");

        assert_fails(f_score(&good.tracked(), &bad, 0.1), "row 133 of batch element 0 is NaN or infinite");

        let loss = chamfer_distance(&good.tracked(), &bad)?;
        loss.backward()?;
        std::thread::scope(|scope| scope.spawn(|| good.sum()?.item()).join().expect("no panic"))?;
        assert_fails(loss.item(), "y: some row was NaN or infinite");

        // Of two failures, the first is reported, and only once.
        knn_points(&bad.tracked(), &bad, 20)?;
        assert_fails(gpu.synchronize(), "p1: some row was NaN or infinite");
        assert_eq!(chamfer_distance(&good.tracked(), &good)?.item()?, 0.0);

        let sphere = ico_sphere(1, gpu)?;
        let sphere = sphere.with_verts(&sphere.verts_packed().affine(1.0, value)?.tracked())?;
        assert_fails(
            point_mesh_face_distance(&sphere, &Pointclouds::new(&good)?)?.item(),
            "meshes: some row",
        );
    }
    Ok(())
}

#[apply(gpu_test!)]
fn a_loop_that_never_waits_still_hears_of_a_failure(gpu: &Device) -> Outcome {
    let point = |value| Array::from_rows(&[[value]], gpu).map(|point| point.tracked());
    knn_points(&point(f32::NAN)?, &point(0.0)?, 1)?;
    let good = point(0.0)?;
    assert_fails((0..128).try_for_each(|_| knn_points(&good, &good, 1).map(drop)), "p1: some row");
    Ok(())
}

#[apply(gpu_test!)]
fn faces_stay_on_the_device_until_the_host_needs_them(gpu: &Device) -> Outcome {
    let device = &own_device(gpu)?;
    let want = join_meshes_as_batch(&[ico_sphere(1, device)?, torus(0.3, 0.7, 5, 6, device)?])?;
    let verts = Vec::from_iter(want.verts_list()?.iter().map(Array::tracked));
    let faces = want.faces_list()?;
    let made = || Meshes::from_lists(&verts, &faces);

    let before = device.activity();
    let areas = [made()?.faces_areas_packed()?, Meshes::new(&verts[1], &faces[1])?.faces_areas_packed()?];
    areas[0].sum()?.backward()?.of(&verts[1])?;
    let used = device.activity() - before;
    assert!(used.read_backs == 0 && used.uploaded_bytes <= 4, "{used:?}");
    assert_eq!(areas[0].to_vec::<f32>()?, want.faces_areas_packed()?.to_vec::<f32>()?);
    assert_eq!(areas[1].to_vec::<f32>()?, want.get(1)?.faces_areas_packed()?.to_vec::<f32>()?);

    assert_eq!(made()?.edges_packed()?.to_vec::<i32>()?, want.edges_packed()?.to_vec::<i32>()?);
    assert_eq!(made()?.faces_padded()?.to_vec::<i32>()?, want.faces_padded()?.to_vec::<i32>()?);
    let cpu = &Device::cpu();
    let shown = |meshes: &Meshes| {
        let cameras = Cameras::orbit(3.0, 20.0, 10.0, cpu)?;
        MeshRasterizer::new(16).rasterize(&meshes.to_device(cpu)?, &cameras)?.pix_to_face()?.to_vec::<i32>()
    };
    assert_eq!(shown(&made()?)?, shown(&want)?);
    Ok(())
}

#[apply(gpu_test!)]
fn an_index_out_of_range_fails_the_next_wait(gpu: &Device) -> Outcome {
    let verts = Array::from_rows(&[[0.0, 0.0, 1.0], [1.0, 0.0, 1.0], [0.0, 1.0, 1.0]], gpu)?.tracked();
    for index in [3, -1, i32::MAX, i32::MIN] {
        let faces = Array::from_rows(&[[0, 1, 2], [0, index, 2]], gpu)?;
        let fragments = rasterize_meshes(&Meshes::new(&verts, &faces)?, &RasterizationSettings::new(8))?;
        assert_fails(fragments.zbuf().to_vec::<f32>(), "mesh 0 had an index out of range for 3 vertices");
    }
    Ok(())
}
