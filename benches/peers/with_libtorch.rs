//! What people write in plain PyTorch.

use ferro3d::{Data, Device, GaussianRenderer, ImageSize, PixelCenter, Rng};
use tch::{Kind, Tensor};

use crate::workloads::{CHANNELS, NEIGHBORS, SMALL_SAMPLES};
use crate::{Inputs, Outcome, Run, Workload};

/// Queries are taken this many at a time, so that their distances fit in memory.
const ROWS: i64 = 4096;
/// Splats are blended in tiles of this side, each with a matrix of all its pixels and splats.
const TILE: usize = 32;

/// The large ones would take minutes on a CPU.
pub(crate) fn workloads(with_large: bool) -> Vec<Workload> {
    let small: [Workload; 3] = [
        ("fps_small", farthest_points),
        ("knn_features", |inputs, device| knn(inputs, device, ["features"; 2])),
        ("chamfer_small", |inputs, device| chamfer(inputs, device, ["small_x", "small_y"])),
    ];
    let large: [Workload; 5] = [
        ("knn", |inputs, device| knn(inputs, device, ["queries", "cloud"])),
        ("chamfer", |inputs, device| chamfer(inputs, device, ["chamfer_x", "chamfer_y"])),
        ("sparse_conv", |inputs, device| dense_convolution(inputs, device, Kind::Float)),
        ("sparse_conv_bf16", |inputs, device| dense_convolution(inputs, device, Kind::BFloat16)),
        ("gaussians", splats),
    ];
    small.into_iter().chain(large.into_iter().filter(|_| with_large)).collect()
}

fn tensor(inputs: &Inputs, name: &str, device: &Device) -> Outcome<Tensor> {
    Ok(Tensor::from_array(&inputs.array(name, device)?)?)
}

/// By `cdist` and `topk`.
fn knn(inputs: &Inputs, device: &Device, [queries, cloud]: [&str; 2]) -> Outcome<Run> {
    let (queries, cloud) = (tensor(inputs, queries, device)?, tensor(inputs, cloud, device)?);
    Ok(Box::new(move || {
        for rows in queries.f_split(ROWS, 0)? {
            let _ = Tensor::f_cdist(&rows, &cloud, 2.0, None)?.f_topk(NEIGHBORS as i64, 1, false, true)?;
        }
        Ok(())
    }))
}

/// By `cdist` and `min`, forward and backward, a pair of clouds at a time if they are large.
fn chamfer(inputs: &Inputs, device: &Device, [x, y]: [&str; 2]) -> Outcome<Run> {
    let (x, y) = (tensor(inputs, x, device)?.set_requires_grad(true), tensor(inputs, y, device)?);
    let clouds = (ROWS * ROWS / x.size()[1].pow(2)).max(1);
    Ok(Box::new(move || {
        for (x, y) in x.f_split(clouds, 0)?.iter().zip(y.f_split(clouds, 0)?) {
            let distances = Tensor::f_cdist(x, &y, 2.0, None)?;
            let [rows, columns] = [1, 2].map(|axis| distances.min_dim(axis, false).0.square().mean(None));
            (rows + columns).f_backward()?;
        }
        Ok(())
    }))
}

/// Over the voxels' whole bounding box, forward and backward.
fn dense_convolution(inputs: &Inputs, device: &Device, kind: Kind) -> Outcome<Run> {
    let cells = tensor(inputs, "voxels", device)?;
    let sides = Vec::<i64>::try_from(cells.amax(0, false) - cells.amin(0, false) + 1)?;
    let grid = Tensor::f_randn([&[1, CHANNELS as i64], &sides[..]].concat(), (Kind::Float, cells.device()))?;
    let weights = Rng::new(0).normal::<Tensor>(&[CHANNELS, CHANNELS, 3, 3, 3], device)?;
    let [grid, weights] = [grid, weights].map(|tensor| tensor.to_kind(kind).set_requires_grad(true));
    Ok(Box::new(move || {
        Ok(grid.f_conv3d::<Tensor>(&weights, None, 1, 1, 1, 1)?.f_square()?.f_mean(None)?.f_backward()?)
    }))
}

/// The loop of PointNet++, which updates every distance for each sample.
fn farthest_points(inputs: &Inputs, device: &Device) -> Outcome<Run> {
    let (clouds, count) = (tensor(inputs, "small_x", device)?, inputs.count(SMALL_SAMPLES));
    Ok(Box::new(move || {
        let mut nearest = clouds.f_select(2, 0)?.f_full_like(f64::INFINITY)?;
        let mut sample = clouds.f_narrow(1, 0, 1)?;
        for _ in 1..count {
            nearest = nearest.f_minimum(&(&clouds - &sample).square().sum_dim_intlist(2, false, None))?;
            sample = clouds.f_take_along_dim(&nearest.argmax(1, true).unsqueeze(2), 1)?;
        }
        Ok(())
    }))
}

/// Projects the splats, sorts them by depth and blends each tile by a cumulative product, forward and backward. The colours
/// are given, and so cost nothing.
fn splats(inputs: &Inputs, device: &Device) -> Outcome<Run> {
    let (scene, cameras) = inputs.splats(device)?;
    let side = inputs.side(512);
    let renderer = GaussianRenderer::new(side);
    let colors = renderer.colors(&scene, &cameras)?.reshape(&[scene.means_packed().shape()[0], 3])?;
    let parts = [
        scene.means_packed(),
        scene.quaternions_packed(),
        scene.scales_packed(),
        scene.opacities_packed(),
        &colors,
    ];
    let parts = parts.map(|part| Tensor::from_array(part).map(|part| part.set_requires_grad(true)));
    let parts = parts.into_iter().collect::<Result<Vec<_>, _>>()?;
    let camera = cameras.convert::<Tensor>()?.to_opencv(&[ImageSize::from(side)], PixelCenter::Half)?;
    let camera = [camera.rotation, camera.tvec, camera.camera_matrix].map(|batch| batch.get(0));

    let mean_color = move || {
        let [centers, covariances, order] = project(&parts[..3], &camera);
        let sorted =
            [&centers, &covariances, &parts[3], &parts[4]].map(|values| values.index_select(0, &order));
        let tiles =
            (0..side).step_by(TILE).flat_map(|top| (0..side).step_by(TILE).map(move |left| [left, top]));
        let sums = Vec::from_iter(tiles.map(|corner| blend_tile(&sorted, corner).sum(None)));
        Tensor::stack(&sums, 0).sum(None) / (3 * side * side) as f64
    };

    // A baseline that drew something else would not be one.
    let (got, want) = (
        mean_color().double_value(&[]),
        f64::from(renderer.render(&scene, &cameras)?.colors.mean()?.item()?),
    );
    if (got - want).abs() > 0.02 * want {
        return Err(format!("the picture has a mean of {got}, and ferro3d's of {want}").into());
    }
    Ok(Box::new(move || Ok(mean_color().f_backward()?)))
}

/// From means, quaternions and scales to each splat's centre and covariance in pixels. Also returns the splats that are in
/// front of the camera, nearest first.
fn project(parts: &[Tensor], [rotation, translation, intrinsics]: &[Tensor; 3]) -> [Tensor; 3] {
    let points = parts[0].matmul(&rotation.tr()) + translation;
    let depths = points.select(1, 2);
    let image_plane = points.narrow(1, 0, 2) / depths.unsqueeze(1);
    let focal = intrinsics.narrow(0, 0, 2).narrow(1, 0, 2);
    let centers = image_plane.matmul(&focal.tr()) + intrinsics.select(1, 2).narrow(0, 0, 2);

    // Each row of `axes` is a coordinate axis, turned by the splat's quaternion and then scaled.
    let unit = &parts[1] / parts[1].norm_scalaropt_dim(2.0, 1, true);
    let (real, imaginary) = (unit.narrow(1, 0, 1).unsqueeze(1), unit.narrow(1, 1, 3).unsqueeze(1));
    let identity = Tensor::eye(3, (Kind::Float, points.device())).unsqueeze(0);
    let twice_cross = imaginary.linalg_cross(&identity, 2) * 2.0;
    let axes =
        (&identity + real * &twice_cross + imaginary.linalg_cross(&twice_cross, 2)) * parts[2].unsqueeze(2);

    let in_view = axes.matmul(&rotation.tr());
    let slopes = (in_view.narrow(2, 0, 2) - in_view.narrow(2, 2, 1) * image_plane.unsqueeze(1))
        / depths.view([-1, 1, 1]);
    let in_pixels = slopes.matmul(&focal.tr());
    let blur = identity.narrow(1, 0, 2).narrow(2, 0, 2) * 0.3;
    let order = depths.argsort(0, false);
    let order = order.masked_select(&depths.index_select(0, &order).gt(0.01));
    [centers, in_pixels.transpose(1, 2).matmul(&in_pixels) + blur, order]
}

/// The colours of one tile's pixels, from the centres, covariances, opacities and colours of sorted splats.
fn blend_tile(splats: &[Tensor; 4], corner: [usize; 2]) -> Tensor {
    let device = splats[0].device();
    let corner = Tensor::from_slice(&corner.map(|start| start as f32)).to_device(device);
    let reach = splats[1].diagonal(0, 1, 2).sqrt() * 3.3 + TILE as f64 / 2.0;
    let touching = (&splats[0] - &corner - TILE as f64 / 2.0)
        .abs()
        .lt_tensor(&reach)
        .all_dim(1, false)
        .nonzero()
        .squeeze_dim(1);
    let [centers, covariances, opacities, colors] =
        splats.each_ref().map(|values| values.index_select(0, &touching));

    let steps = Tensor::arange(TILE as i64, (Kind::Float, device)) + 0.5;
    let offsets = (Tensor::cartesian_prod(&[&steps, &steps]) + corner).unsqueeze(1) - centers;
    let [x, y] = [0, 1].map(|axis| offsets.select(2, axis));
    let [xx, xy, yy] =
        [[0, 0], [0, 1], [1, 1]].map(|[row, column]| covariances.select(1, row).select(1, column));
    let squared_distances =
        (x.square() * &yy - &x * &y * &xy * 2.0 + y.square() * &xx) / (&xx * &yy - xy.square());
    let alphas = ((squared_distances * -0.5).exp() * opacities).clamp_max(0.999).threshold(1.0 / 255.0, 0.0);
    let passed: Tensor = 1.0 - &alphas;
    (passed.cumprod(1, None) / passed * alphas).matmul(&colors)
}
