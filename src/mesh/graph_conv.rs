//! Convolution over the edges of a graph.

use crate::Result;
use crate::array::{Array, Data, checked_len, ensure_shape, transposed};
use crate::formula::{Float, Int, formula};
use crate::math::Real;

formula! {
    static SUM_NEIGHBORS = differentiable("sum_neighbors", |f| {
        let width = f.uniform("width");
        let (edge, channel) = f.element().div_rem(width);
        let [first, second] = f.table::<Int, 2>("edges").row(edge);
        let (is_real, values) = (!first.less(0) & !second.less(0), f.table::<Float, 1>("values"));
        let (first, second, goes_back) = (first * width + channel, second * width + channel, is_real & !f.flag("directed"));
        f.accumulate("sums", &[(first, [values.at(second).keep_if(is_real, 0.0)]), (second, [values.at(first).keep_if(goes_back, 0.0)])]);
    });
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
        let [outputs, inputs] = ensure_shape("own weights", own.0, ["out", "in"])?.map(|len| len.to_string());
        ensure_shape("neighbors' weights", neighbors.0, [&outputs, &inputs])?;
        ensure_shape("own bias", own.1, [&outputs])?;
        ensure_shape("neighbors' bias", neighbors.1, [&outputs])?;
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
        let ([len, _], [count, _]) = (
            ensure_shape("verts", verts, ["V", &inputs.to_string()])?,
            ensure_shape("edges", edges, ["E", "2"])?,
        );
        // A copy, as the backward pass reads it later.
        let edges = edges.to_array()?;
        edges.ensure_indices("edges", len)?;
        let affine = |(weights, bias): &(A, A)| verts.matmul(&transposed(weights)?)?.add(bias);
        let call =
            SUM_NEIGHBORS.call(&device, checked_len(&[count, outputs], &device)?).int("width", outputs);
        let sums = call
            .flag("directed", self.is_directed)
            .constant("edges", &edges)
            .data("values", &affine(&self.neighbors)?)
            .run(&[len, outputs])?;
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
