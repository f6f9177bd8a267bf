//! What one training step asks of a GPU. These counts bound its speed whatever the hardware.

use ferro3d::sparse::{Kernel, SparseTensor};
use ferro3d::*;

use crate::Outcome;

/// The most that a step may take, once earlier steps have filled the caches. It may allocate nothing.
struct Budget {
    launches: u64,
    /// On wgpu, which packs small arrays, and on CUDA.
    copies: [u64; 2],
    uploads: u64,
    uploaded_bytes: u64,
    read_backs: u64,
}

/// Two numbers. More than this in one read-back would be data.
const FEW_BYTES: u64 = 8;

type Loss = Box<dyn FnMut(&[Array]) -> Result<Array>>;
/// The first values of the variables, and their loss.
type Problem = (Vec<Array>, Loss);

fn assert_within(shared: &Device, budget: Budget, problem: fn(&Device) -> Result<Problem>) -> Outcome {
    // Other tests are using the shared one.
    let device: Device = shared.to_string().parse()?;
    let ((values, mut loss), mut adam) = (problem(&device)?, Adam::new(1e-3));
    let mut variables = Vec::from_iter(values.iter().map(Array::tracked));
    let mut step = || {
        let (before, gradients) = (device.activity(), loss(&variables)?.backward()?);
        adam.step(&mut Vec::from_iter(&mut variables), &gradients)?;
        Ok(device.activity() - before)
    };
    let [first, .., used] = &(0..4).map(|_| step()).collect::<Result<Vec<_>>>()?[..] else { unreachable!() };
    assert!(first.allocations > 0 && used.launches > 0, "nothing was counted: {first:?}");
    let [wgpu_copies, cuda_copies] = budget.copies;
    assert!(
        used.launches <= budget.launches
            && used.copies <= if device.backend() == Backend::Wgpu { wgpu_copies } else { cuda_copies }
            && used.uploads <= budget.uploads
            && used.read_backs <= budget.read_backs
            && used.allocations == 0
            && used.uploaded_bytes <= budget.uploaded_bytes
            && used.read_back_bytes <= FEW_BYTES * used.read_backs,
        "on {device}: {used:?}"
    );
    Ok(())
}

fn views(device: &Device) -> Result<Cameras> {
    Cameras::orbit(2.7, 10.0, vec![0.0, 90.0], device)
}

/// Fits the positions and the colours of a sphere's vertices.
fn coloured_sphere(device: &Device, loss: impl Fn(&Meshes) -> Result<Array> + 'static) -> Result<Problem> {
    let sphere = ico_sphere(2, device)?;
    let values = vec![sphere.verts_packed().clone(); 2];
    let loss = move |variables: &[Array]| {
        loss(&sphere.with_verts(&variables[0])?.with_textures(TexturesVertex::new(&variables[1])?)?)
    };
    Ok((values, Box::new(loss)))
}

#[apply(gpu_test!)]
fn deforming_a_mesh(gpu: &Device) -> Outcome {
    assert_within(
        gpu,
        Budget { launches: 47, copies: [4, 4], uploads: 2, uploaded_bytes: 20, read_backs: 0 },
        |device| {
            let (sphere, mut rng) = (ico_sphere(4, device)?, Rng::new(0));
            let target = PointIndex::new(&sample_points_from_meshes(&sphere, 10_000, &mut rng)?)?;
            let values = vec![sphere.verts_packed().clone()];
            let loss = move |variables: &[Array]| {
                let mesh = sphere.with_verts(&variables[0])?;
                chamfer_distance(&sample_points_from_meshes(&mesh, 10_000, &mut rng)?, &target)?
                    .add_scaled(&mesh_edge_loss(&mesh)?, 0.5)?
                    .add_scaled(&mesh_laplacian_smoothing(&mesh, LaplacianMethod::Uniform)?, 0.05)?
                    .add_scaled(&mesh_normal_consistency(&mesh)?, 0.01)
            };
            Ok((values, Box::new(loss)))
        },
    )
}

#[apply(gpu_test!)]
fn fitting_by_soft_phong(gpu: &Device) -> Outcome {
    assert_within(
        gpu,
        Budget { launches: 39, copies: [15, 0], uploads: 2, uploaded_bytes: 16, read_backs: 0 },
        |device| {
            let settings = RasterizationSettings::new(16).with_blur_radius(1e-3).with_faces_per_pixel(8);
            let (renderer, cameras) =
                (MeshRenderer::new(settings, SoftPhongShader::default()), views(device)?);
            coloured_sphere(device, move |mesh| renderer.render(mesh, &cameras)?.square()?.mean())
        },
    )
}

/// A GPU with 64-bit atomics takes two launches fewer.
#[apply(gpu_test!)]
fn fitting_by_antialiasing(gpu: &Device) -> Outcome {
    assert_within(
        gpu,
        Budget { launches: 44, copies: [11, 0], uploads: 2, uploaded_bytes: 16, read_backs: 0 },
        |device| {
            let renderer = MeshRenderer::new(16, HardPhongShader::default()).with_antialiasing(true);
            let cameras = views(device)?;
            coloured_sphere(device, move |mesh| renderer.render(mesh, &cameras)?.square()?.mean())
        },
    )
}

#[apply(gpu_test!)]
fn fitting_silhouettes(gpu: &Device) -> Outcome {
    assert_within(
        gpu,
        Budget { launches: 24, copies: [0, 0], uploads: 1, uploaded_bytes: 4, read_backs: 0 },
        |device| {
            let cameras = views(device)?;
            coloured_sphere(device, move |mesh| {
                SilhouetteRenderer::new(16).render(mesh, &cameras)?.square()?.mean()
            })
        },
    )
}

#[apply(gpu_test!)]
fn fitting_splats(gpu: &Device) -> Outcome {
    assert_within(
        gpu,
        Budget { launches: 67, copies: [17, 1], uploads: 1, uploaded_bytes: 4, read_backs: 1 },
        |device| {
            let (cameras, rng) = (Cameras::orbit(2.7, 10.0, 0.0, device)?, &mut Rng::new(0));
            let shapes: [&[usize]; 5] = [&[200, 3], &[200, 4], &[200, 3], &[200], &[200, 4, 3]];
            let values = shapes.iter().map(|shape| rng.uniform::<Array>(shape, device)?.affine(0.1, 0.1));
            let loss = move |parts: &[Array]| {
                let scene = Gaussians::new(&parts[0], &parts[1], &parts[2], &parts[3], &parts[4])?;
                GaussianRenderer::new(16).render(&scene, &cameras)?.colors.square()?.mean()
            };
            Ok((values.collect::<Result<_>>()?, Box::new(loss)))
        },
    )
}

/// From raw coordinates, through a level of a U-Net.
#[apply(gpu_test!)]
fn training_sparse_convolutions(gpu: &Device) -> Outcome {
    assert_within(
        gpu,
        Budget { launches: 64, copies: [3, 3], uploads: 7, uploaded_bytes: 1188, read_backs: 4 },
        |device| {
            let cells = Vec::from_iter((0..300).map(|at| [at % 2, at % 7, at % 11, at % 13]));
            let (cells, mut rng) = (Array::from_rows(&cells, device)?, Rng::new(0));
            let features = rng.normal::<Array>(&[300, 4], device)?;
            let halve = Kernel::cube(2).with_stride(2);
            let kernels =
                [Kernel::cube(3), halve.clone(), Kernel::cube(3), halve.transposed(), Kernel::cube(3)];
            let weights = [27, 8, 27, 8, 27].into_iter().map(|volume| rng.normal(&[volume, 4, 4], device));
            let weights = weights.collect::<Result<_>>()?;
            let loss = move |weights: &[Array]| {
                let layer =
                    |x: SparseTensor, (kernel, weights)| x.convolve(kernel, weights, None)?.map(Data::relu);
                kernels
                    .iter()
                    .zip(weights)
                    .try_fold(SparseTensor::new(&cells, &features)?, layer)?
                    .features()
                    .mean()
            };
            Ok((weights, Box::new(loss)))
        },
    )
}
