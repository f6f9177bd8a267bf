//! First-order reverse-mode differentiation for [`Array`].
//!
//! Each tracked array points to the node of the op that made it, and each node holds that op's inputs. These links
//! are the array's *history*, which [`Array::backward`] walks from the loss back to the variables.

use std::collections::{HashMap, HashSet};
use std::fmt;
use std::sync::{Arc, Weak};

use super::{Array, DType, Op};
use crate::error::ensure;
use crate::{Error, Result};

/// The op that made an array, and which of its outputs the array is.
#[derive(Clone)]
pub(super) struct Origin {
    node: Arc<Node>,
    output: usize,
}

/// One application of an op, or one variable.
struct Node {
    /// `None` for an array that was marked with [`Array::tracked`].
    op: Option<Box<dyn Op>>,
    inputs: Vec<Array>,
    /// The number of outputs.
    outputs: usize,
}

/// A node's identity. It is unique while the node is alive.
fn key(node: &Arc<Node>) -> usize {
    Arc::as_ptr(node).addr()
}

/// Unlinks a history step by step, since dropping a long one recursively would overflow the stack.
impl Drop for Node {
    fn drop(&mut self) {
        let mut arrays = std::mem::take(&mut self.inputs);
        while let Some(array) = arrays.pop() {
            if let Some(mut node) = array.origin.and_then(|origin| Arc::into_inner(origin.node)) {
                arrays.append(&mut node.inputs);
            }
        }
    }
}

/// The inputs of an op without their history, and widened unless it reads 16 bits.
fn as_read_by<'a>(op: &dyn Op, inputs: impl IntoIterator<Item = &'a Array>) -> Result<Vec<Array>> {
    let prepare = |(index, input): (usize, &Array)| {
        if op.reads_halves(index) { Ok(input.detach()) } else { input.widened() }
    };
    inputs.into_iter().enumerate().map(prepare).collect()
}

/// Runs an op, and records it if any input is tracked.
pub(super) fn apply(op: Box<dyn Op>, inputs: &[&Array]) -> Result<Vec<Array>> {
    let widened = as_read_by(&*op, inputs.iter().copied())?;
    let mut outputs = op.forward(&widened)?;

    // The node keeps the inputs as they were given, so the wide copies of 16-bit inputs can go.
    drop(widened);

    if inputs.iter().any(|input| input.is_tracked()) {
        let inputs = inputs.iter().copied().cloned().collect();
        let node = Arc::new(Node { op: Some(op), inputs, outputs: outputs.len() });
        for (output, array) in outputs.iter_mut().enumerate().filter(|(_, array)| array.dtype == DType::F32) {
            array.origin = Some(Origin { node: Arc::clone(&node), output });
        }
    }
    Ok(outputs)
}

impl Array {
    /// The same values as a new variable, for which [`backward`](Self::backward) computes a gradient. Any earlier
    /// history is dropped. Integers have no gradient, and stay untracked.
    pub fn tracked(&self) -> Self {
        let node = Arc::new(Node { op: None, inputs: Vec::new(), outputs: 1 });
        Self { origin: (self.dtype != DType::I32).then_some(Origin { node, output: 0 }), ..self.detach() }
    }

    /// Whether this array is a [`tracked`](Self::tracked) one, or was computed from one.
    pub fn is_tracked(&self) -> bool {
        self.origin.is_some()
    }

    /// Computes the gradients of this single value with respect to the tracked arrays that it was computed from.
    ///
    /// ```
    /// use ferro3d::prelude::*;
    ///
    /// let x = Array::from_slice(&[1.0, -2.0], &[2], &Device::cpu())?.tracked();
    /// let loss = x.square()?.sum()?;
    /// let gradients = loss.backward()?;
    /// assert_eq!(gradients.of(&x)?.to_vec::<f32>()?, [2.0, -4.0]);
    /// # Ok::<(), ferro3d::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// Fails if this array does not have exactly one value, if it depends on no tracked array, or if the backward
    /// pass of an op fails.
    pub fn backward(&self) -> Result<Gradients> {
        ensure!(self.len() == 1, "loss", "expected one value, got shape {:?}; sum it first", self.shape);
        let root =
            self.origin.as_ref().ok_or_else(|| Error::invalid("loss", "depends on no tracked array"))?;
        backward_from(vec![(root, Array::from_slice(&[1.0], &self.shape, self.device())?)])
    }
}

/// Runs the backward pass from some arrays, given the origin and the gradient of each.
pub(super) fn backward_from(seeds: Vec<(&Origin, Array)>) -> Result<Gradients> {
    let mut pending = Pending::default();
    let history = consumers_first(seeds.iter().map(|(origin, _)| &origin.node));
    for (origin, grad) in seeds {
        pending.add(origin, grad)?;
    }

    let held = held_elsewhere(&history);
    let variable_shapes = variable_shapes(&history);
    let mut found = Gradients { of_variables: HashMap::new(), of_results: HashMap::new() };
    for node in history {
        let Some(mut grads) = pending.0.remove(&key(&node)) else { continue };
        let Some(op) = &node.op else {
            // A node without an op is a variable.
            if let Some(grad) = grads.remove(0) {
                found.of_variables.insert(key(&node), (node, grad));
            }
            continue;
        };

        // The caller still has a result of this op, and may pass it to an optimizer as an edited variable.
        if held.contains(&key(&node)) {
            let outcomes = grads.iter().map(|grad| ResultGradient::new(grad.as_ref(), &variable_shapes));
            found.of_results.insert(key(&node), (Arc::downgrade(&node), outcomes.collect()));
        }

        let wanted: Vec<bool> = node.inputs.iter().map(Array::is_tracked).collect();
        let inputs = as_read_by(&**op, &node.inputs)?;
        let mut earlier = Vec::from_iter(node.inputs.iter().map(|input| pending.take(input)));
        let own = op.backward_onto(&inputs, &grads, &wanted, &mut earlier)?;
        for (input, grad) in node.inputs.iter().zip(earlier).chain(node.inputs.iter().zip(own)) {
            if let (Some(origin), Some(grad)) = (&input.origin, grad) {
                pending.add(origin, grad)?;
            }
        }
    }
    Ok(found)
}

/// The gradients found so far for the outputs of each node.
#[derive(Default)]
struct Pending(HashMap<usize, Vec<Option<Array>>>);

impl Pending {
    fn take(&mut self, array: &Array) -> Option<Array> {
        let origin = array.origin.as_ref()?;
        self.0.get_mut(&key(&origin.node))?[origin.output].take()
    }

    fn add(&mut self, origin: &Origin, grad: Array) -> Result<()> {
        let grads = self.0.entry(key(&origin.node)).or_insert_with(|| vec![None; origin.node.outputs]);
        grads[origin.output] = Some(match &grads[origin.output] {
            Some(earlier) => earlier.add(&grad)?,
            None => grad,
        });
        Ok(())
    }
}

/// The history of `roots` in topological order, with each node before those that made its inputs. It is a reversed
/// depth-first post-order, on an explicit stack because histories can be very deep.
fn consumers_first<'a>(roots: impl Iterator<Item = &'a Arc<Node>>) -> Vec<Arc<Node>> {
    let mut order = Vec::new();
    let mut seen = HashSet::new();
    let mut stack = Vec::from_iter(roots.map(|root| (root, false)));
    while let Some((node, expanded)) = stack.pop() {
        if expanded {
            order.push(Arc::clone(node));
        } else if seen.insert(key(node)) {
            stack.push((node, true));
            let origins = node.inputs.iter().filter_map(|input| input.origin.as_ref());
            stack.extend(origins.map(|origin| (&origin.node, false)));
        }
    }
    order.reverse();
    order
}

/// The nodes of a history that something outside it still refers to, such as an array of the caller's.
fn held_elsewhere(history: &[Arc<Node>]) -> HashSet<usize> {
    let mut uses = HashMap::<usize, usize>::new();
    for origin in history.iter().flat_map(|node| &node.inputs).filter_map(|input| input.origin.as_ref()) {
        *uses.entry(key(&origin.node)).or_default() += 1;
    }
    // `history` itself holds one more reference to each node.
    let is_held = |node: &&Arc<Node>| Arc::strong_count(node) > 1 + uses.get(&key(node)).unwrap_or(&0);
    history.iter().filter(is_held).map(key).collect()
}

/// The shapes of the variables that a history starts from.
fn variable_shapes(history: &[Arc<Node>]) -> HashSet<Vec<usize>> {
    let is_variable = |input: &&Array| input.origin.as_ref().is_some_and(|origin| origin.node.op.is_none());
    let inputs = history.iter().flat_map(|node| &node.inputs);
    inputs.filter(is_variable).map(|input| input.shape.clone()).collect()
}

/// The gradients that [`Array::backward`] found. Look one up with [`of`](Self::of), or pass them all to
/// [`Adam::step`](crate::Adam::step).
pub struct Gradients {
    of_variables: HashMap<usize, (Arc<Node>, Array)>,
    /// An entry for each op of which the caller holds a result. The weak reference keeps the node's address, which is
    /// its key, from being reused.
    of_results: HashMap<usize, (Weak<Node>, Vec<ResultGradient>)>,
}

/// What became of the gradient of an op's result. Keeping every such gradient would take too much memory.
enum ResultGradient {
    /// The loss does not depend on this result.
    Unused,
    /// The result has the shape of a variable, and so may be that variable after an edit.
    Kept(Array),
    /// The result has another shape, so its gradient was not kept.
    Dropped,
}

impl ResultGradient {
    fn new(grad: Option<&Array>, variable_shapes: &HashSet<Vec<usize>>) -> Self {
        match grad {
            None => Self::Unused,
            Some(grad) if variable_shapes.contains(grad.shape()) => Self::Kept(grad.clone()),
            Some(_) => Self::Dropped,
        }
    }
}

impl Gradients {
    /// The gradient of an array made by [`Array::tracked`]. It is `None` for any other array, and if the loss does
    /// not depend on this one.
    pub fn get(&self, variable: &Array) -> Option<&Array> {
        let origin = variable.origin.as_ref()?;
        let (_, grad) = self.of_variables.get(&key(&origin.node))?;
        Some(grad)
    }

    /// As [`get`](Self::get), with an error in place of `None`.
    ///
    /// # Errors
    ///
    /// Fails if `variable` was not made by [`Array::tracked`], or if the loss does not depend on it.
    pub fn of(&self, variable: &Array) -> Result<&Array> {
        let problem = "has no gradient: it was not made by `tracked`, or the loss does not depend on it";
        self.get(variable).ok_or_else(|| Error::invalid("variable", problem))
    }

    /// As [`get`](Self::get), for an optimizer's variable at `index`, which may have been edited since it was made.
    pub(super) fn to_train(&self, index: usize, variable: &Array) -> Result<Option<&Array>> {
        let of_result = |origin: &Origin| {
            let (_, outcomes) = self.of_results.get(&key(&origin.node))?;
            Some(&outcomes[origin.output])
        };
        match variable.origin.as_ref().and_then(of_result) {
            None => Ok(self.get(variable)),
            Some(ResultGradient::Unused) => Ok(None),
            Some(ResultGradient::Kept(grad)) => Ok(Some(grad)),
            Some(ResultGradient::Dropped) => Err(Error::invalid(
                "variables",
                format_args!(
                    "variable {index} was computed from others; call `tracked` on it before the loss is made"
                ),
            )),
        }
    }
}

impl fmt::Debug for Gradients {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.of_variables.values().map(|(_, grad)| grad)).finish()
    }
}
