//! The preconditioner of "Large Steps in Inverse Rendering of Geometry" (Nicolet, Jacobson and Jakob, 2021).
//!
//! The linear system is solved by Chebyshev iteration with a Jacobi preconditioner. Unlike conjugate gradients it needs
//! no sums over all vertices, so each iteration is one launch, and the host never waits for the device.

use std::sync::Arc;

use crate::array::{Array, Data, Mirrored, Op, axes, ensure_shape, forward_only};
use crate::device::host;
use crate::error::ensure;
use crate::formula::{Float, Int, Outputs, Table, element_index};
use crate::math::{Real, Vector3};
use crate::{Meshes, Result};

/// The neighbours that a vertex gathers by itself. Those of a vertex with more are summed by a launch of their own.
const GATHERED: usize = 8;
/// The solver shrinks its error by this factor.
const TOLERANCE: f64 = 1e-6;
/// The greatest `lambda`. Beyond it, floats lose the identity beside the Laplacian.
const MAX_LAMBDA: f32 = 1e4;

/// Lets an optimizer move a mesh in large, smooth steps, without a regularizer and without tangling it.
///
/// Optimize the differential coordinates `u = (I + lambda L) v` in place of the vertices `v`, where `L` is the graph
/// Laplacian. A gradient that touches a few vertices then moves their whole neighbourhood. It works best with
/// [`Adam::with_uniform_steps`](crate::Adam::with_uniform_steps).
///
/// ```
/// use ferro3d::prelude::*;
///
/// let sphere = ico_sphere(2, &Device::cpu())?;
/// let target = sphere.scale_verts(1.2)?;
/// let large_steps = LargeSteps::new(&sphere, 10.0)?;
///
/// let mut u = large_steps.to_differential(sphere.verts_packed())?.tracked();
/// let mut adam = Adam::new(0.05).with_uniform_steps(true);
/// for _ in 0..100 {
///     let loss = chamfer_distance(&large_steps.to_verts(&u)?, target.verts_packed())?;
///     adam.step(&mut [&mut u], &loss.backward()?)?;
/// }
/// assert!(l1_loss(&large_steps.to_verts(&u)?, target.verts_packed())?.item()? < 0.01);
/// # Ok::<(), ferro3d::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct LargeSteps(Arc<System>);

/// The matrix `I + lambda L`.
#[derive(Debug)]
struct System {
    lambda: f32,
    /// `[ΣV, GATHERED]`: each vertex's first neighbours, padded with the vertex itself.
    neighbors: Mirrored,
    /// `[E, 2]`: a vertex and one of its further neighbours.
    further: Mirrored,
    /// `[ΣV]`: the diagonal.
    diagonal: Mirrored,
    /// The most neighbours of any vertex.
    max_degree: usize,
}

/// Sums the differences between each vertex and its further neighbours.
#[apply(forward_only!)]
fn further_differences(out: &mut Outputs, #[mirrored] pairs: [Int; 2], values: Table<Float, 3>) {
    let [own, other] = pairs.map(|vertex| Vector3::from(values.row(vertex)));
    out.accumulate("sums", &[(pairs[0], (own - other).to_array())]);
}

/// This vertex's row of the matrix times `values`. `further` is its sum from [`further_differences`].
fn row_times(
    values: Table<Float, 3>,
    neighbors: [Int; GATHERED],
    further: [Float; 3],
    lambda: Float,
) -> Vector3<Float> {
    let own = Vector3::from(values.row(element_index()));
    let mut differences = Vector3::from(further);
    for neighbor in neighbors {
        differences = differences + (own - values.row(neighbor).into());
    }
    own + differences * lambda
}

#[apply(forward_only!)]
fn large_steps_product(
    out: &mut Outputs,
    values: Table<Float, 3>,
    #[mirrored] neighbors: [Int; GATHERED],
    #[optional] further: [Float; 3],
    #[uniform] lambda: Float,
) {
    out.store("product", row_times(values, neighbors, further, lambda).to_array());
}

/// One Chebyshev iteration, which adds to the solution some of its last step and some of the scaled residual.
#[apply(forward_only!)]
fn large_steps_iteration(
    out: &mut Outputs,
    solution: Table<Float, 3>,
    #[optional] last_step: [Float; 3],
    right_side: [Float; 3],
    #[mirrored] neighbors: [Int; GATHERED],
    #[optional] further: [Float; 3],
    #[mirrored] diagonal: Float,
    #[uniform] lambda: Float,
    #[uniform] momentum: Float,
    #[uniform] rate: Float,
) {
    let residual = Vector3::from(right_side) - row_times(solution, neighbors, further, lambda);
    let step = Vector3::from(last_step) * momentum + residual * (rate * diagonal.recip());
    out.store("next_solution", (Vector3::from(solution.row(element_index())) + step).to_array());
    out.store("next_step", step.to_array());
}

impl LargeSteps {
    /// Prepares for the connectivity of `meshes`. A larger `lambda` spreads each step farther, and takes longer to solve
    /// for. From 10 to 30 suits most meshes.
    ///
    /// # Errors
    ///
    /// Fails unless `lambda` is from 0 to 10,000.
    pub fn new<A: Data>(meshes: &Meshes<A>, lambda: f32) -> Result<Self> {
        ensure!(
            (0.0..=MAX_LAMBDA).contains(&lambda),
            "lambda",
            "must be from 0 to {MAX_LAMBDA}, got {lambda}"
        );
        let count = meshes.topology().verts.total();
        let mut neighbors = host::generated(count, |vertex| [vertex as u32; GATHERED])?;
        let mut degrees = host::zeros::<usize>(count)?;
        let mut further = Vec::new();

        let edges = meshes.topology().edges()?.ends.host::<[u32; 2]>();
        for [vertex, neighbor] in edges.iter().filter(|[a, b]| a != b).flat_map(|&[a, b]| [[a, b], [b, a]]) {
            match neighbors[vertex as usize].get_mut(degrees[vertex as usize]) {
                Some(slot) => *slot = neighbor,
                None => host::extend(&mut further, [[vertex, neighbor]])?,
            }
            degrees[vertex as usize] += 1;
        }

        let diagonal = host::generated(count, |vertex| 1.0 + lambda * degrees[vertex] as f32)?;
        Ok(Self(Arc::new(System {
            lambda,
            neighbors: Mirrored::rows(neighbors),
            further: Mirrored::rows(further),
            diagonal: Mirrored::new(diagonal, &[count]),
            max_degree: degrees.into_iter().max().unwrap_or(0),
        })))
    }

    /// The differential coordinates of `verts [ΣV, 3]`, with gradients.
    ///
    /// # Errors
    ///
    /// Fails if `verts` have another shape.
    pub fn to_differential<A: Data>(&self, verts: &A) -> Result<A> {
        self.apply("verts", verts, System::multiply)
    }

    /// The vertices that have these differential coordinates `[ΣV, 3]`, with gradients.
    ///
    /// # Errors
    ///
    /// Fails if `differential` has another shape.
    pub fn to_verts<A: Data>(&self, differential: &A) -> Result<A> {
        self.apply("differential", differential, System::solve)
    }

    fn apply<A: Data>(
        &self,
        argument: &str,
        values: &A,
        map: fn(&System, &Array) -> Result<Array>,
    ) -> Result<A> {
        ensure_shape(argument, values, axes![self.0.diagonal.shape()[0], 3])?;
        Ok(A::apply(Box::new(Symmetric { system: Arc::clone(&self.0), map }), &[values])?.remove(0))
    }
}

impl System {
    fn multiply(&self, values: &Array) -> Result<Array> {
        let further = self.further_sums(values)?;
        let args = LargeStepsProductArgs {
            values,
            neighbors: &self.neighbors,
            further: further.as_ref(),
            lambda: self.lambda,
        };
        args.call(values.device(), values.shape()[0]).run(values.shape())
    }

    fn solve(&self, right_side: &Array) -> Result<Array> {
        // By Gershgorin's theorem, the eigenvalues of the preconditioned matrix are within `radius` of 1.
        let radius = 1.0 - 1.0 / (1.0 + f64::from(self.lambda) * self.max_degree as f64);
        let iterations = ((2.0 / TOLERANCE).ln() / radius.recip().acosh()).ceil().max(1.0) as usize;

        let mut solution = Array::zeros(right_side.shape(), right_side.device())?;
        let mut last_step = None;
        let mut rate = 1.0;
        for iteration in 0..iterations {
            let further = self.further_sums(&solution)?;
            let args = LargeStepsIterationArgs {
                solution: &solution,
                last_step: last_step.as_ref(),
                right_side,
                neighbors: &self.neighbors,
                further: further.as_ref(),
                diagonal: &self.diagonal,
                lambda: self.lambda,
                momentum: (rate - 1.0) as f32,
                rate: rate as f32,
            };
            let [next, step] =
                args.call(solution.device(), solution.shape()[0]).run_all([right_side.shape(); 2])?;
            (solution, last_step) = (next, Some(step));

            // This is the recurrence of Golub and Varga (1961), whose second term is special.
            let previous = if iteration == 0 { 2.0 } else { rate };
            rate = 1.0 / (1.0 - radius * radius * previous / 4.0);
        }
        Ok(solution)
    }

    /// The sums of [`further_differences`], if any vertex has further neighbours.
    fn further_sums(&self, values: &Array) -> Result<Option<Array>> {
        let count = self.further.shape()[0];
        let sums = || {
            FurtherDifferencesArgs { pairs: &self.further, values }
                .call(values.device(), count)
                .run(values.shape())
        };
        (count > 0).then(sums).transpose()
    }
}

/// A linear map with a symmetric matrix, whose backward pass is therefore the same as its forward pass.
struct Symmetric {
    system: Arc<System>,
    map: fn(&System, &Array) -> Result<Array>,
}

impl Op for Symmetric {
    fn forward(&self, inputs: &[Array]) -> Result<Vec<Array>> {
        Ok(vec![(self.map)(&self.system, &inputs[0])?])
    }

    fn backward(&self, _: &[Array], grads: &[Option<Array>], _: &[bool]) -> Result<Vec<Option<Array>>> {
        Ok(vec![grads[0].as_ref().map(|grad| (self.map)(&self.system, grad)).transpose()?])
    }
}
