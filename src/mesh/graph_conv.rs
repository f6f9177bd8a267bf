//! Convolution over the edges of a graph.

use crate::Result;
use crate::array::{Array, Data, axes, checked_len, differentiable, ensure_shape, transposed};
use crate::formula::{Bool, Float, Int, Outputs, Table, element_index};
use crate::math::Real;

/// Sums the `values` of each vertex's neighbours, with one element for each channel of each edge.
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

/// A graph convolution. Each vertex gets an affine map of its own features, plus the sum of a second affine map over
/// its neighbours' features.
///
/// ```
/// use ferro3d::prelude::*;
///
/// let device = Device::cpu();
/// let weights = Array::full(&[1, 1], 1.0, &device)?;
/// let bias = Array::zeros(&[1], &device)?;
/// let layer = ferro3d::GraphConv::new((&weights, &bias), (&weights, &bias))?;
///
/// let features = Array::from_rows(&[[1.0], [2.0], [4.0]], &device)?;
/// let edges = Array::from_rows(&[[0, 1], [1, 2]], &device)?;
/// assert_eq!(layer.forward(&features, &edges)?.to_vec::<f32>()?, [3.0, 7.0, 6.0]);
/// # Ok::<(), ferro3d::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct GraphConv<A: Data = Array> {
    /// The weights and the bias of the map of a vertex's own features.
    own: (A, A),
    /// The weights and the bias of the map of its neighbours' features.
    neighbors: (A, A),
    is_directed: bool,
}

impl<A: Data> GraphConv<A> {
    /// Makes the layer from each map's weights `[out, in]` and bias `[out]`.
    ///
    /// # Errors
    ///
    /// Fails if the shapes disagree.
    pub fn new(own: (&A, &A), neighbors: (&A, &A)) -> Result<Self> {
        let [outputs, inputs] = ensure_shape("own weights", own.0, axes!["out", "in"])?;
        ensure_shape("neighbors' weights", neighbors.0, axes![outputs, inputs])?;
        ensure_shape("own bias", own.1, axes![outputs])?;
        ensure_shape("neighbors' bias", neighbors.1, axes![outputs])?;
        let [own, neighbors] = [own, neighbors].map(|(weights, bias)| (weights.share(), bias.share()));
        Ok(Self { own, neighbors, is_directed: false })
    }

    /// Sets whether an edge `(i, j)` only brings the features of `j` to `i`. By default, features flow both ways.
    pub fn with_directed(self, is_directed: bool) -> Self {
        Self { is_directed, ..self }
    }

    /// Returns `[V, out]` from features `verts [V, in]` and integer `edges [E, 2]`. An edge with a -1 is left out.
    /// Checking the indices makes the host wait for the device.
    ///
    /// # Errors
    ///
    /// Fails if a shape or a device does not match the layer's, or if an edge names a vertex that does not exist.
    pub fn forward(&self, verts: &A, edges: &A) -> Result<A> {
        let device = verts.location()?;
        let [outputs, inputs] = [0, 1].map(|axis| self.own.0.shape()[axis]);
        let [len, _] = ensure_shape("verts", verts, axes!["V", inputs])?;
        let [count, _] = ensure_shape("edges", edges, axes!["E", 2])?;
        // The backward pass reads the edges later, so it needs a copy of its own.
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
        let shape = [output_dim as i64, input_dim as i64];
        let init = tch::nn::Init::Randn { mean: 0.0, stdev: 0.01 };
        let affine = |name: &str| -> Result<_> {
            let path = path.borrow() / name;
            let weights = path.f_var("weight", &shape, init).map_err(crate::torch::failure)?;
            let bias = path.f_zeros("bias", &shape[..1]).map_err(crate::torch::failure)?;
            Ok((weights, bias))
        };
        Ok(Self { own: affine("w0")?, neighbors: affine("w1")?, is_directed: false })
    }
}
