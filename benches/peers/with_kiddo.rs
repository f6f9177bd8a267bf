//! The searches of kiddo's k-d tree.

use std::hint::black_box;
use std::num::NonZero;

use ferro3d::Device;
use kiddo::{ImmutableKdTree, SquaredEuclidean};
use rayon::prelude::*;

use crate::workloads::NEIGHBORS;
use crate::{Inputs, Outcome, Run, Workload};

pub(crate) const ALL: [Workload; 5] = [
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
