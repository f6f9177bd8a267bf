//! The tch bridge.

use ferro3d::torch::cuda_is_available;
use ferro3d::{Array, Cameras, Data, Device, MeshRasterizer, Meshes, chamfer_distance, ico_sphere, io};
use tch::nn::{Module, OptimizerConfig};
use tch::{Kind, Reduction, Tensor, nn};

use crate::Outcome;
use crate::checks::{assert_close, assert_fails};

fn on_each_place(test: impl Fn(tch::Device, Meshes<Tensor>) -> Outcome) -> Outcome {
    let gpu = cuda_is_available().then_some(tch::Device::Cuda(0));
    [tch::Device::Cpu]
        .into_iter()
        .chain(gpu)
        .try_for_each(|place| test(place, ico_sphere(2, &Device::from_tch(place)?)?.convert()?))
}

fn depths(mesh: &Meshes<Tensor>) -> ferro3d::Result<Tensor> {
    let fragments =
        MeshRasterizer::new(24).rasterize(mesh, &Cameras::orbit(2.0, 10.0, 20.0, mesh.device())?)?;
    // The middle of the image, which these spheres always cover.
    Ok(fragments.zbuf().narrow(1, 8, 8).narrow(2, 8, 8))
}

fn variable(mesh: &Meshes<Tensor>) -> Tensor {
    mesh.verts_packed().copy().set_requires_grad(true)
}

#[apply(host_test!)]
fn one_backward_call_trains_a_layer_through_the_rasterizer() -> Outcome {
    on_each_place(|place, sphere| {
        let store = nn::VarStore::new(place);
        let zeros = nn::LinearConfig {
            ws_init: nn::Init::Const(0.0),
            bs_init: Some(nn::Init::Const(0.0)),
            bias: true,
        };
        let layer = nn::linear(store.root(), 3, 3, zeros);
        let mut optimizer = nn::Adam::default().build(&store, 0.01)?;
        let target = depths(&sphere.scale_verts(0.8)?)?;
        let mut losses = Vec::new();
        for _ in 0..60 {
            let mesh = sphere.offset_verts(&layer.forward(sphere.verts_packed()))?;
            let loss = depths(&mesh)?.mse_loss(&target, Reduction::Mean);
            optimizer.backward_step(&loss);
            losses.push(loss.double_value(&[]));
        }
        assert!(layer.ws.abs().max().double_value(&[]) > 0.01 && losses[59] < losses[0] / 50.0, "{losses:?}");
        Ok(())
    })
}

#[apply(host_test!)]
fn other_types_and_layouts_get_gradients_of_their_own_kind() -> Outcome {
    on_each_place(|_, sphere| {
        let gradient = |verts: Tensor| -> Outcome<Tensor> {
            let verts = verts.set_requires_grad(true);
            let areas = sphere.with_verts(&verts)?.faces_areas_packed()?;
            assert_eq!(areas.kind(), Kind::Float);
            areas.sum(Kind::Float).f_backward()?;
            assert_eq!(verts.grad().kind(), verts.kind());
            Ok(verts.grad().to_kind(Kind::Float))
        };
        let verts = sphere.verts_packed();
        let plain = gradient(verts.copy())?;
        assert!(gradient(verts.tr().contiguous().tr())?.allclose(&plain, 1e-5, 1e-6, false));
        for (kind, tolerance) in [(Kind::Double, 1e-6), (Kind::Half, 3e-3), (Kind::BFloat16, 3e-2)] {
            assert!(gradient(verts.to_kind(kind))?.allclose(&plain, 0.0, tolerance, false), "{kind:?}");
        }

        let faces = sphere.faces_packed()?;
        assert_eq!(faces.kind(), Kind::Int64);
        assert!(Meshes::new(verts, &faces.to_kind(Kind::Int))?.faces_packed()?.equal(&faces));
        assert_fails(Meshes::new(verts, &(&faces + (1i64 << 32))), "out of range");
        assert_fails(Meshes::new(verts, &faces.to_kind(Kind::Bool)), "expected floats or integers");
        Ok(())
    })
}

#[apply(host_test!)]
fn no_grad_is_respected_and_results_can_be_edited() -> Outcome {
    on_each_place(|_, sphere| {
        let verts = variable(&sphere);
        let mesh = sphere.with_verts(&verts)?;
        assert!(!tch::no_grad(|| mesh.faces_areas_packed())?.requires_grad());
        let mut areas = mesh.faces_areas_packed()?;
        areas.f_mul_scalar_(0.0)?.sum(Kind::Float).f_backward()?;
        assert_eq!(verts.grad().abs().max().double_value(&[]), 0.0);
        Ok(())
    })
}

#[apply(host_test!)]
fn zeros_and_signs_that_libtorch_keeps_as_flags_are_read() -> Outcome {
    on_each_place(|_, sphere| {
        let verts = variable(&sphere);
        let shifted = sphere.verts_packed() + 2.0;
        assert_eq!(chamfer_distance(&shifted.internal_neg_view(), &-&shifted)?.double_value(&[]), 0.0);
        // The gradient of `sgn` has no memory.
        sphere.with_verts(&verts)?.faces_areas_packed()?.sgn().sum(Kind::Float).f_backward()?;
        assert!(!verts.grad().defined() || verts.grad().abs().max().double_value(&[]) == 0.0);
        Ok(())
    })
}

#[apply(host_test!)]
fn misuse_of_autograd_is_an_error() -> Outcome {
    on_each_place(|_, sphere| {
        let area = |verts: &Tensor| -> Outcome<Tensor> {
            Ok(sphere.with_verts(verts)?.faces_areas_packed()?.sum(Kind::Float))
        };
        let mut edited = variable(&sphere) * 1.0;
        let loss = area(&edited)?;
        edited += 1.0;
        assert!(
            loss.f_backward()
                .is_err_and(|error| error.to_string().contains("modified by an inplace operation"))
        );

        let verts = variable(&sphere);
        let twice = Tensor::f_run_backward(&[area(&verts)?], &[&verts], true, true);
        assert!(twice.is_err_and(|error| error.to_string().contains("no double backward")));
        Ok(())
    })
}

#[apply(host_test!)]
fn a_converted_mesh_does_not_follow_later_edits() -> Outcome {
    on_each_place(|_, sphere| {
        let snapshot: Meshes = sphere.convert()?;
        let back: Meshes<Tensor> = snapshot.convert()?;
        let before = snapshot.verts_packed().to_vec::<f32>()?;
        for mesh in [&sphere, &back] {
            let _ = mesh.verts_packed().shallow_clone().f_zero_()?;
        }
        assert_eq!(snapshot.verts_packed().to_vec::<f32>()?, before);
        Ok(())
    })
}

#[apply(host_test!)]
fn adam_and_the_vocabulary_match_libtorch() -> Outcome {
    fn loss<A: Data>(x: &A) -> ferro3d::Result<A> {
        let waves = x.sin()?.add(&x.cos()?.mul(&x.tanh()?)?)?.matmul(&x.sigmoid()?.reshape(&[3, 2])?)?;
        let twos = A::from_array(&Array::full(&[2, 2], 2.0, &x.device()?)?)?;
        let waves = waves.sub(&waves.detach().mul(&twos)?)?;
        ferro3d::mse_loss(&waves, &x.abs()?.sqrt()?.exp()?.log()?.relu()?.clamp(0.0, 0.9)?.narrow(1, 1, 2)?)
    }
    let mut array = Array::from_rows(&[[0.3, -1.2, 0.7], [2.0, 0.1, -0.4]], &Device::cpu())?.tracked();
    let store = nn::VarStore::new(tch::Device::Cpu);
    let tensor = store.root().var_copy("x", &Tensor::from_array(&array)?);
    let (mut ours, mut theirs) = (ferro3d::Adam::new(0.02), nn::Adam::default().build(&store, 0.02)?);
    for _ in 0..10 {
        let gradients = loss(&array)?.backward()?;
        ours.step(&mut [&mut array], &gradients)?;
        theirs.backward_step(&loss(&tensor)?);
    }
    assert_close(&array, &tensor.to_array()?.to_vec()?, 1e-5);
    Ok(())
}

#[apply(device_test!)]
fn tensors_train_through_a_copy_on_any_device(device: &Device) -> Outcome {
    let points = |seed| ferro3d::Rng::new(seed).uniform::<Tensor>(&[2, 90, 3], &Device::cpu());
    let (direct, copied, target) =
        (points(1)?.set_requires_grad(true), points(1)?.set_requires_grad(true), points(2)?);
    let [loss] =
        ferro3d::torch::on_device(device, [&copied, &target], |[x, y]| Ok([chamfer_distance(x, y)?]))?;
    (loss * 3.0).f_backward()?;
    (chamfer_distance(&direct, &target)? * 3.0).f_backward()?;
    assert!(copied.grad().allclose(&direct.grad(), 1e-5, 1e-7, false));
    Ok(())
}

#[apply(host_test!)]
fn a_device_that_we_cannot_use_is_an_error() -> Outcome {
    assert_fails(Device::from_tch(tch::Device::Vulkan), "must be on the CPU or on CUDA");
    assert_fails(Device::from_tch(tch::Device::Cuda(99)), "cuda:99 is not available");
    Ok(())
}

/// The renderers that no recorded case runs on tensors.
fn unrecorded_images<A: Data>(mesh: &Meshes<A>) -> ferro3d::Result<A> {
    use ferro3d::*;
    let (verts, cameras) =
        (mesh.verts_packed(), Cameras::<A>::orbit(3.0, 10.0, vec![20.0, 90.0], mesh.device())?);
    let map = Rng::new(0).uniform::<A>(&[1, 60, 50, 3], mesh.device())?;
    let maps = TexturesUv::new(&map, &[verts.narrow(1, 0, 2)?], &[mesh.faces_packed()?])?
        .with_sampling(SamplingMode::Trilinear);
    let cloud = Pointclouds::new(verts)?.with_features(verts)?;
    let spheres = SphereRenderer::new(12).with_radius(&verts.narrow(1, 0, 1)?.affine(0.05, 0.2)?);
    let images = [
        SilhouetteRenderer::new(12).with_sigma(1e-2).render(mesh, &cameras)?.reshape(&[2, 12, 12, 1])?,
        MeshRenderer::new(12, HardUnlitShader::default())
            .with_antialiasing(true)
            .render(&mesh.with_textures(maps)?, &cameras)?,
        spheres
            .with_blend_params(BlendParams::default().with_gamma(0.5))
            .render(&cloud, &cameras.select(&[1, 0])?)?,
    ];
    A::concat(&images.each_ref(), 3)
}

#[apply(host_test!)]
fn silhouettes_antialiasing_mipmaps_and_spheres_agree_with_arrays() -> Outcome {
    let sphere = ico_sphere(2, &Device::cpu())?;
    let tracked = sphere.verts_packed().tracked();
    let want = unrecorded_images(&sphere.with_verts(&tracked)?)?;
    let gradient = Data::sum(&Data::square(&want)?)?.backward()?.of(&tracked)?.to_vec()?;
    on_each_place(|_, sphere| {
        let verts = variable(&sphere);
        let got = unrecorded_images(&sphere.with_verts(&verts)?)?;
        got.square().sum(Kind::Float).backward();
        assert_close(&got.to_array()?, &want.to_vec()?, 1e-4);
        assert_close(&verts.grad().to_array()?, &gradient, 1e-4);
        Ok(())
    })
}

#[apply(host_test!)]
fn a_graph_convolution_trains_variables_with_pytorch3ds_names() -> Outcome {
    on_each_place(|place, sphere| {
        let store = nn::VarStore::new(place);
        let layer = ferro3d::GraphConv::trainable(store.root(), 3, 2)?;
        layer.forward(sphere.verts_packed(), &sphere.edges_packed()?)?.sum(Kind::Float).f_backward()?;
        let bias_slope = |name: &str| store.variables()[name].grad().double_value(&[0]);
        assert_eq!((store.len(), bias_slope("w0.bias"), bias_slope("w1.bias")), (4, 162.0, 960.0));
        Ok(())
    })
}

#[apply(host_test!)]
fn an_index_outlives_the_memory_of_its_tensor() -> Outcome {
    on_each_place(|_, sphere| {
        let (points, queries) = (sphere.verts_packed().copy(), sphere.verts_packed() * 1.1);
        let index = ferro3d::PointIndex::new(&points)?;
        let want = ferro3d::knn_points(&queries, &index, 2)?;
        // The storage moves, and the old one is freed.
        let _ = points.shallow_clone().f_resize_([1 << 22, 3])?;
        let got = ferro3d::knn_points(&queries, &index, 2)?;
        assert!(got.idx.equal(&want.idx) && got.dists.equal(&want.dists));
        Ok(())
    })
}

#[apply(host_test!)]
fn a_tensor_that_is_replaced_under_its_container_is_an_error() -> Outcome {
    use ferro3d::*;
    on_each_place(|_, sphere| {
        let cameras = Cameras::<Tensor>::orbit(3.0, 0.0, 0.0, sphere.device())?;
        for (shrinks_verts, rows) in [(true, 2), (true, 0), (false, 2)] {
            let (mut verts, mut colors) = (sphere.verts_packed().copy(), sphere.verts_packed().copy());
            let mesh = sphere.with_verts(&verts)?.with_textures(TexturesVertex::new(&colors)?)?;
            let cloud = Pointclouds::new(&verts)?.with_features(&colors)?;
            let replaced = if shrinks_verts { &mut verts } else { &mut colors };
            replaced.f_set_data(&sphere.verts_packed().narrow(0, 0, rows).copy())?;
            let outcomes = [
                MeshRenderer::new(8, HardPhongShader::default()).render(&mesh, &cameras).map(drop),
                PointsRenderer::new(8, Compositor::Alpha).render(&cloud, &cameras).map(drop),
                sample_points_from_meshes(&mesh, 5, &mut Rng::new(0)).map(drop),
                point_face_distance(&mesh, &cloud).map(drop),
                chamfer_distance(&cloud, &cloud).map(drop),
                mesh_normal_consistency(&mesh).map(drop),
                mesh.verts_list().map(drop),
                mesh.extend(2).map(drop),
                io::write(Vec::new(), &mesh, io::Format::Ply).map(drop),
            ];
            assert!(
                outcomes.iter().all(|outcome| matches!(outcome, Err(Error::InvalidArgument { .. }))),
                "{outcomes:?}"
            );
        }
        Ok(())
    })
}

#[apply(host_test!)]
fn edits_between_the_two_passes_are_ignored_or_refused() -> Outcome {
    on_each_place(|_, sphere| {
        let mut verts = variable(&sphere);
        // Kernels read 32-bit indices where they lie.
        let mut indices = sphere.faces_packed()?.narrow(0, 0, 1).to_kind(Kind::Int);
        let (first, loss) = (indices.int64_value(&[0, 0]), Data::gather(&verts, &indices)?.sum(Kind::Float));
        let _ = indices.f_resize_([1 << 20, 3])?.f_fill_(1 << 30)?;
        loss.f_backward()?;
        assert_eq!(
            [verts.grad().sum(Kind::Float).double_value(&[]), verts.grad().double_value(&[first, 0])],
            [9.0, 1.0]
        );

        let loss = sphere.with_verts(&verts)?.faces_areas_packed()?.sum(Kind::Float);
        verts.f_set_data(&sphere.verts_packed().narrow(0, 0, 2).copy())?;
        assert!(loss.f_backward().is_err_and(|error| error.to_string().contains("in the forward pass")));

        let labels = sphere.faces_packed()? + (1i64 << 40);
        let rows = Tensor::from_slice(&[7i64, 0]).to_device(labels.device());
        assert!(Data::gather(&labels, &rows)?.equal(&labels.index_select(0, &rows)));
        Ok(())
    })
}

#[apply(host_test!)]
fn tch_reads_the_arrays_that_are_saved() -> Outcome {
    let folder = tempfile::tempdir()?;
    let path = folder.path().join("array.npy");
    for shape in [&[][..], &[7], &[2, 3, 4]] {
        let floats = Tensor::rand(shape, (Kind::Float, tch::Device::Cpu)) * 100.0;
        for saved in [floats.to_kind(Kind::Int), floats] {
            io::save_npy(&path, &saved)?;
            assert!(Tensor::read_npy(&path)?.equal(&saved), "{saved:?}");
        }
    }
    Ok(())
}
