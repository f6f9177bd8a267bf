//! Convolution over the edges of a graph.

use crate::Result;
use crate::array::{Array, Data, axes, checked_len, differentiable, ensure_shape, transposed};
use crate::formula::{Bool, Float, Int, Outputs, Table, element_index};
use crate::math::Real;

/// One element for each channel of each edge.
#[apply(differentiable!)]
fn sum_neighbors(
    out: &mut Outputs,
    edges: Table<Int, 2>,
    values: Table<Float, 1>,
    #[uniform] width: Int,
    #[uniform] directed: Bool,
) {
    let (edge, channel) = element_index().div_rem(width);
    let ends = edges.row(edge);
    let is_real = !ends[0].less(0) & !ends[1].less(0);
    let [first, second] = ends.map(|end| end * width + channel);
    let to_first = values.at(second).keep_if(is_real, 0.0);
    let to_second = values.at(first).keep_if(is_real & !directed, 0.0);
    out.accumulate("sums", &[(first, [to_first]), (second, [to_second])]);
}

/// Gives each vertex an affine map of its own features, plus the sum of another of its neighbours'.
#[derive(Clone, Debug)]
pub struct GraphConv<A: Data = Array> {
    own: (A, A),
    neighbors: (A, A),
    is_directed: bool,
}

impl<A: Data> GraphConv<A> {
    /// From each map's weights `[out, in]` and bias `[out]`.
    pub fn new(own: (&A, &A), neighbors: (&A, &A)) -> Result<Self> {
        let [outputs, inputs] = ensure_shape("own weights", own.0, axes!["out", "in"])?;
        ensure_shape("neighbors' weights", neighbors.0, axes![outputs, inputs])?;
        ensure_shape("own bias", own.1, axes![outputs])?;
        ensure_shape("neighbors' bias", neighbors.1, axes![outputs])?;
        let [own, neighbors] = [own, neighbors].map(|(weights, bias)| (weights.share(), bias.share()));
        Ok(Self { own, neighbors, is_directed: false })
    }

    /// With it, an edge `(i, j)` brings `j` to `i` only. The default is both ways.
    pub fn with_directed(self, is_directed: bool) -> Self {
        Self { is_directed, ..self }
    }

    /// `[V, out]` from `verts [V, in]` and integer `edges [E, 2]`. An edge with a -1 is left out.
    /// Checking the indices makes the host wait for the device.
    pub fn forward(&self, verts: &A, edges: &A) -> Result<A> {
        let ([outputs, inputs], device) = ([0, 1].map(|axis| self.own.0.shape()[axis]), verts.location()?);
        let ([len, _], [count, _]) =
            (ensure_shape("verts", verts, axes!["V", inputs])?, ensure_shape("edges", edges, axes!["E", 2])?);
        // A copy, as the backward pass reads it later.
        let edges = edges.to_array()?;
        edges.ensure_indices("edges", len)?;
        let affine = |(weights, bias): &(A, A)| verts.matmul(&transposed(weights)?)?.add(bias);
        let terms = checked_len(&[count, outputs], &device)?;
        let values = affine(&self.neighbors)?;
        let args =
            SumNeighborsArgs { edges: &edges, values: &values, width: outputs, directed: self.is_directed };
        let sums = args.call(&device, terms).run(&[len, outputs])?;
        affine(&self.own)?.add(&sums)
    }
}

#[cfg(feature = "torch")]
impl GraphConv<tch::Tensor> {
    /// Makes variables with PyTorch3D's names under `path`. Weights start small, and biases at 0.
    pub fn trainable<'a>(
        path: impl std::borrow::Borrow<tch::nn::Path<'a>>,
        input_dim: usize,
        output_dim: usize,
    ) -> Result<Self> {
        let (shape, init) =
            ([output_dim as i64, input_dim as i64], tch::nn::Init::Randn { mean: 0.0, stdev: 0.01 });
        let affine = |path: tch::nn::Path<'_>| {
            Ok((path.f_var("weight", &shape, init)?, path.f_zeros("bias", &shape[..1])?))
        };
        let [own, neighbors] = ["w0", "w1"].map(|name| {
            affine(path.borrow() / name).map_err(|error: tch::TchError| crate::torch::failure(error))
        });
        Ok(Self { own: own?, neighbors: neighbors?, is_directed: false })
    }
}
