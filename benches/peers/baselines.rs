//! The peers that Rust can call: kiddo's k-d tree, and what people write in plain PyTorch.

use std::hint::black_box;
use std::num::NonZero;

use ferro3d::Device;
use kiddo::{ImmutableKdTree, SquaredEuclidean};
use rayon::prelude::*;

use crate::workloads::NEIGHBORS;
use crate::{Inputs, Outcome, Run, Workload};

pub(crate) const KIDDO: [Workload; 5] = [
    ("knn", |inputs, cpu| knn(inputs, cpu, ["queries", "cloud"])),
    ("knn_uniform", |inputs, cpu| knn(inputs, cpu, ["uniform"; 2])),
    ("knn_clustered", |inputs, cpu| knn(inputs, cpu, ["clustered"; 2])),
    ("chamfer", |inputs, cpu| chamfer(inputs, cpu, ["chamfer_x", "chamfer_y"])),
    ("chamfer_small", |inputs, cpu| chamfer(inputs, cpu, ["small_x", "small_y"])),
];

type Tree = ImmutableKdTree<f32, 3>;

fn knn(inputs: &Inputs, cpu: &Device, names: [&str; 2]) -> Outcome<Run> {
    let [queries, cloud] = [inputs.array(names[0], cpu)?.to_rows()?, inputs.array(names[1], cpu)?.to_rows()?];
    let count = const { NonZero::new(NEIGHBORS).unwrap() };
    Ok(Box::new(move || {
        let tree = Tree::new_from_slice_parallel(&cloud).map_err(|error| format!("{error:?}"))?;
        queries.par_iter().for_each(|query| {
            black_box(tree.query(query).nearest_n::<SquaredEuclidean<f32>>(count).execute());
        });
        Ok(())
    }))
}

/// Forward only, with the batch spread over the threads.
fn chamfer(inputs: &Inputs, cpu: &Device, names: [&str; 2]) -> Outcome<Run> {
    let [x, y] = [inputs.array(names[0], cpu)?, inputs.array(names[1], cpu)?];
    let (len, x, y) = (x.shape()[1], x.to_rows()?, y.to_rows()?);
    let one_way = |from: &[[f32; 3]], to: &[[f32; 3]]| {
        let tree = Tree::new_from_slice(to).map_err(|error| format!("{error:?}"))?;
        let nearest =
            from.iter().map(|point| tree.query(point).nearest_one::<SquaredEuclidean<f32>>().execute());
        Ok::<f32, String>(nearest.map(|nearest| nearest.distance).sum())
    };
    Ok(Box::new(move || {
        let losses =
            x.par_chunks(len).zip(y.par_chunks(len)).map(|(x, y)| Ok(one_way(x, y)? + one_way(y, x)?));
        black_box(losses.sum::<Result<f32, String>>()?);
        Ok(())
    }))
}

#[cfg(feature = "torch")]
pub(crate) mod libtorch {
    use ferro3d::{Data, Rng};
    use tch::{Kind, Tensor};

    use super::*;
    use crate::workloads::CHANNELS;

    /// Queries are taken this many at a time, so that their distances fit in memory.
    const ROWS: i64 = 4096;

    /// The large ones would take minutes on a CPU.
    pub(crate) fn workloads(with_large: bool) -> Vec<Workload> {
        let small: [Workload; 2] = [
            ("knn_features", |inputs, device| knn(inputs, device, ["features"; 2])),
            ("chamfer_small", |inputs, device| chamfer(inputs, device, ["small_x", "small_y"])),
        ];
        let large: [Workload; 3] = [
            ("knn", |inputs, device| knn(inputs, device, ["queries", "cloud"])),
            ("chamfer", |inputs, device| chamfer(inputs, device, ["chamfer_x", "chamfer_y"])),
            ("sparse_conv", dense_convolution),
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
                let _ =
                    Tensor::f_cdist(&rows, &cloud, 2.0, None)?.f_topk(NEIGHBORS as i64, 1, false, true)?;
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
    fn dense_convolution(inputs: &Inputs, device: &Device) -> Outcome<Run> {
        let cells = tensor(inputs, "voxels", device)?;
        let sides = Vec::<i64>::try_from(cells.amax(0, false) - cells.amin(0, false) + 1)?;
        let grid =
            Tensor::f_randn([&[1, CHANNELS as i64], &sides[..]].concat(), (Kind::Float, cells.device()))?;
        let weights = Rng::new(0).normal::<Tensor>(&[CHANNELS, CHANNELS, 3, 3, 3], device)?;
        let [grid, weights] = [grid, weights].map(|tensor| tensor.set_requires_grad(true));
        Ok(Box::new(move || {
            Ok(grid.f_conv3d::<Tensor>(&weights, None, 1, 1, 1, 1)?.f_square()?.f_mean(None)?.f_backward()?)
        }))
    }
}
