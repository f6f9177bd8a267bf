//! Whole training steps, from the variables to their update.

use ferro3d::*;

use crate::workloads::run_of;
use crate::{Inputs, Outcome, Run, Workload};

const LEARNING_RATE: f32 = 1e-3;

pub(crate) const ON_ARRAYS: [Workload; 2] = [
    ("deform_step", |inputs, device| train(deform(inputs, device)?)),
    ("fit_step", |inputs, device| train(fit(inputs, device)?)),
];

/// A loss, and the first values of its variables.
struct Problem<A> {
    variables: Vec<Array>,
    loss: Loss<A>,
}

type Loss<A> = Box<dyn FnMut(&[A]) -> Result<A>>;

fn train(Problem { variables, mut loss }: Problem<Array>) -> Outcome<Run> {
    let (mut variables, mut adam) =
        (Vec::from_iter(variables.iter().map(Array::tracked)), Adam::new(LEARNING_RATE));
    run_of(move || {
        let gradients = loss(&variables)?.backward()?;
        adam.step(&mut Vec::from_iter(&mut variables), &gradients)
    })
}

/// The step of the example `deform_mesh`.
fn deform<A: Data>(inputs: &Inputs, device: &Device) -> Outcome<Problem<A>> {
    let (sphere, mut rng) = (ico_sphere(4, device)?, Rng::new(0));
    let target = A::from_array(&inputs.array("chamfer_y", device)?.narrow(0, 0, 1)?)?;
    let (samples, target) = (target.shape()[1], PointIndex::new(&target)?);
    let (variables, sphere) = (vec![sphere.verts_packed().clone()], sphere.convert::<A>()?);
    let loss = move |variables: &[A]| {
        let mesh = sphere.with_verts(&variables[0])?;
        regularized(&chamfer_distance(&sample_points_from_meshes(&mesh, samples, &mut rng)?, &target)?, &mesh)
    };
    Ok(Problem { variables, loss: Box::new(loss) })
}

/// Shape and vertex colours from two pictures, by soft Phong over the nearest 50 faces.
fn fit<A: Data>(inputs: &Inputs, device: &Device) -> Outcome<Problem<A>> {
    let (sphere, blur) = (ico_sphere(4, device)?, BlendParams::<A>::default().blur_radius());
    let settings =
        RasterizationSettings::new(inputs.side(128)).with_blur_radius(blur).with_faces_per_pixel(50);
    let renderer = MeshRenderer::new(settings, SoftPhongShader::<A>::default());
    let cameras = Cameras::orbit(2.7, 0.0, vec![0.0, 90.0], device)?;
    let pictures = renderer.render(&inputs.mesh("cow", device)?.convert()?, &cameras)?;
    let verts = sphere.verts_packed();
    let (variables, sphere) =
        (vec![verts.clone(), Array::full(verts.shape(), 0.5, device)?], sphere.convert::<A>()?);
    let loss = move |variables: &[A]| {
        let mesh = sphere.with_verts(&variables[0])?.with_textures(TexturesVertex::new(&variables[1])?)?;
        regularized(&renderer.render(&mesh, &cameras)?.sub(&pictures)?.square()?.mean()?, &mesh)
    };
    Ok(Problem { variables, loss: Box::new(loss) })
}

fn regularized<A: Data>(loss: &A, mesh: &Meshes<A>) -> Result<A> {
    loss.add_scaled(&mesh_edge_loss(mesh)?, 0.5)?
        .add_scaled(&mesh_laplacian_smoothing(mesh, LaplacianMethod::Uniform)?, 0.05)?
        .add_scaled(&mesh_normal_consistency(mesh)?, 0.01)
}

/// The same steps inside a tch loop, and that of a sparse network.
#[cfg(feature = "torch")]
pub(crate) mod tensors {
    use ferro3d::sparse::nn::{Layer, MinkUNet, MinkUNetConfig};
    use tch::Tensor;
    use tch::nn::{self, OptimizerConfig, VarStore};

    use super::*;

    const CLASSES: usize = 20;

    pub(crate) const ALL: [Workload; 3] = [
        ("deform_step", |inputs, device| train(deform(inputs, device)?)),
        ("fit_step", |inputs, device| train(fit(inputs, device)?)),
        ("minkunet_step", minkunet),
    ];

    fn train(Problem { variables, mut loss }: Problem<Tensor>) -> Outcome<Run> {
        let values = variables.iter().map(Tensor::from_array).collect::<Result<Vec<_>>>()?;
        let store = VarStore::new(values[0].device());
        let variables = Vec::from_iter(values.iter().map(|values| store.root().var_copy("values", values)));
        let mut adam = nn::Adam::default().build(&store, LEARNING_RATE.into())?;
        run_of(move || loss(&variables).map(|loss| adam.backward_step(&loss)))
    }

    /// `MinkUNet14A`, from unsorted coordinates.
    fn minkunet(inputs: &Inputs, device: &Device) -> Outcome<Run> {
        let cells = Tensor::from_array(&sparse::batched_coordinates(&[inputs.array("scan", device)?])?)?;
        let features = Rng::new(0).normal::<Tensor>(&[cells.shape()[0], 3], device)?;
        let (labels, store) = (cells.select(1, 1).remainder(CLASSES as i64), VarStore::new(cells.device()));
        let config = MinkUNetConfig::new(&[32, 64, 128, 256, 128, 128, 96, 96], &[1; 8]);
        let net = MinkUNet::new(store.root(), 3, CLASSES, &config)?;
        let mut adam = nn::Adam::default().build(&store, LEARNING_RATE.into())?;
        run_of(move || {
            let scores = net.forward_t(&sparse::SparseTensor::new(&cells, &features)?, true)?;
            adam.backward_step(&scores.features().cross_entropy_for_logits(&labels));
            Ok(())
        })
    }
}
