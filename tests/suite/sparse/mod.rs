//! Sparse tensors, against loops over maps of voxels.

mod convolution;
mod errors;
#[cfg(feature = "torch")]
mod layers;
mod maps;
mod precision;
mod voxels;

use std::collections::{BTreeMap, BTreeSet};

use fastrand::Rng;
use ferro3d::sparse::{Pooling, SparseTensor, Voxelization};
use ferro3d::{Array, Device, Result};

use crate::checks::{assert_close, random};

/// A batch index, and then coordinates.
type Cell = Vec<i32>;
/// Its order is the documented one.
type Voxels = BTreeMap<Cell, Vec<f32>>;

/// Cells of three batch elements, within `reach` of the origin, with repeats.
fn random_cells(rng: &mut Rng, count: usize, dims: usize, reach: i32) -> Vec<Cell> {
    let cell =
        |_| (0..=dims).map(|axis| if axis == 0 { rng.i32(0..3) } else { rng.i32(-reach..=reach) }).collect();
    (0..count).map(cell).collect()
}

fn upload(cells: &[Cell], device: &Device) -> Result<Array> {
    Array::from_slice(&cells.concat(), &[cells.len(), cells[0].len()], device)
}

fn random_tensor(
    rng: &mut Rng,
    cells: &[Cell],
    channels: usize,
    stride: usize,
    device: &Device,
) -> Result<SparseTensor> {
    let scaled = |cell: &Cell| {
        cell.iter()
            .enumerate()
            .map(|(axis, value)| if axis == 0 { *value } else { value * stride as i32 })
            .collect()
    };
    let cells = Vec::from_iter(BTreeSet::from_iter(cells.iter().map(scaled)));
    let features = random(rng, &[cells.len(), channels], -1.0, 1.0, device)?;
    Voxelization::from_coordinates(&upload(&cells, device)?, stride)?.merge(&features, Pooling::Sum)
}

fn voxels_of(tensor: &SparseTensor) -> Result<Voxels> {
    let (cells, features) =
        (tensor.coordinates().rows().to_vec::<i32>()?, tensor.features().to_vec::<f32>()?);
    let cells = cells.chunks(1 + tensor.coordinates().dims()).map(<[i32]>::to_vec);
    Ok(cells.zip(features.chunks(tensor.channels()).map(<[f32]>::to_vec)).collect())
}

#[track_caller]
fn assert_voxels(got: &SparseTensor, want: &Voxels) {
    let cells = got.coordinates().rows().to_vec::<i32>().expect("integers");
    assert_eq!(cells, Vec::from_iter(want.keys().flatten().copied()));
    assert_close(got.features(), &Vec::from_iter(want.values().flatten().copied()), 1e-4);
}

fn pooled<'a>(rows: impl IntoIterator<Item = &'a Vec<f32>>, channels: usize, pooling: Pooling) -> Vec<f32> {
    let rows = Vec::from_iter(rows);
    let pool = |channel: usize| {
        let values = rows.iter().map(|row| row[channel]);
        match pooling {
            Pooling::Max => values.reduce(f32::max).unwrap_or(0.0),
            Pooling::Average => values.sum::<f32>() / rows.len().max(1) as f32,
            _ => values.sum(),
        }
    };
    (0..channels).map(pool).collect()
}

const POOLINGS: [Pooling; 3] = [Pooling::Sum, Pooling::Average, Pooling::Max];
