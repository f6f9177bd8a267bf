//! The tch bridge.

use ferro3d::torch::cuda_is_available;
use ferro3d::{Cameras, Device, MeshRasterizer, Meshes, ico_sphere};
use tch::nn::{Module, OptimizerConfig};
use tch::{Kind, Reduction, Tensor, nn};

use crate::Outcome;
use crate::checks::assert_fails;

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

#[test]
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

#[test]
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

#[test]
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

#[test]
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

#[test]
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
