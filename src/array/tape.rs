//! First-order reverse-mode differentiation for [`Array`].

use std::collections::{HashMap, HashSet};
use std::fmt;
use std::sync::{Arc, Weak};

use super::{Array, DType, Data, Op};
use crate::error::ensure;
use crate::{Error, Result};

/// The op that made an array, and which of its outputs the array is.
#[derive(Clone)]
pub(super) struct Origin {
    node: Arc<Node>,
    output: usize,
}

struct Node {
    /// `None` for an array that was marked with [`Array::tracked`].
    op: Option<Box<dyn Op>>,
    inputs: Vec<Array>,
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

/// Runs an op, and records it if any input is tracked.
pub(super) fn apply(op: Box<dyn Op>, inputs: &[&Array]) -> Result<Vec<Array>> {
    let mut outputs = op.forward(&inputs.iter().map(|input| input.widened()).collect::<Result<Vec<_>>>()?)?;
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
    /// The same values as a fresh variable, to which [`backward`](Self::backward) gives a gradient.
    /// Integers have none, and stay untracked.
    pub fn tracked(&self) -> Self {
        let node = Arc::new(Node { op: None, inputs: Vec::new(), outputs: 1 });
        Self { origin: (self.dtype != DType::I32).then_some(Origin { node, output: 0 }), ..self.detach() }
    }

    /// Whether this array is a [`tracked`](Self::tracked) one, or was computed from one.
    pub fn is_tracked(&self) -> bool {
        self.origin.is_some()
    }

    /// The gradients of this one value with respect to the tracked arrays it was computed from.
    pub fn backward(&self) -> Result<Gradients> {
        ensure!(self.len() == 1, "loss", "expected one value, got shape {:?}; sum it first", self.shape);
        let root =
            self.origin.as_ref().ok_or_else(|| Error::invalid("loss", "depends on no tracked array"))?;
        let mut pending = Pending::default();
        pending.add(root, Array::from_slice(&[1.0], &self.shape, self.device())?)?;

        let history = consumers_first(&root.node);
        let (held, variable_shapes) = (held_elsewhere(&history), variable_shapes(&history));
        let mut found = Gradients { of_variables: HashMap::new(), of_results: HashMap::new() };
        for node in history {
            let Some(mut grads) = pending.0.remove(&key(&node)) else { continue };
            let Some(op) = &node.op else {
                found.of_variables.extend(grads.remove(0).map(|grad| (key(&node), (node, grad))));
                continue;
            };
            if held.contains(&key(&node)) {
                let outcomes = grads.iter().map(|grad| match grad {
                    None => ResultGradient::Unused,
                    Some(grad) if variable_shapes.contains(grad.shape()) => {
                        ResultGradient::Kept(grad.clone())
                    }
                    Some(_) => ResultGradient::Dropped,
                });
                found.of_results.insert(key(&node), (Arc::downgrade(&node), outcomes.collect()));
            }
            let wanted: Vec<bool> = node.inputs.iter().map(Array::is_tracked).collect();
            let inputs = node.inputs.iter().map(Array::widened).collect::<Result<Vec<_>>>()?;
            for (input, grad) in node.inputs.iter().zip(op.backward(&inputs, &grads, &wanted)?) {
                if let (Some(origin), Some(grad)) = (&input.origin, grad) {
                    pending.add(origin, grad)?;
                }
            }
        }
        Ok(found)
    }
}

/// The gradients found so far for the outputs of each node.
#[derive(Default)]
struct Pending(HashMap<usize, Vec<Option<Array>>>);

impl Pending {
    fn add(&mut self, origin: &Origin, grad: Array) -> Result<()> {
        let grads = self.0.entry(key(&origin.node)).or_insert_with(|| vec![None; origin.node.outputs]);
        grads[origin.output] = Some(match &grads[origin.output] {
            Some(earlier) => earlier.add(&grad)?,
            None => grad,
        });
        Ok(())
    }
}

/// The history of `root`, with each node before those that made its inputs.
fn consumers_first(root: &Arc<Node>) -> Vec<Arc<Node>> {
    let (mut order, mut seen) = (Vec::new(), HashSet::new());
    let mut stack = vec![(root, false)];
    while let Some((node, expanded)) = stack.pop() {
        if expanded {
            order.push(Arc::clone(node));
        } else if seen.insert(key(node)) {
            stack.push((node, true));
            stack.extend(node.inputs.iter().filter_map(|input| Some((&input.origin.as_ref()?.node, false))));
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
    // The list itself is one more holder.
    let is_held = |node: &&Arc<Node>| Arc::strong_count(node) > 1 + uses.get(&key(node)).unwrap_or(&0);
    history.iter().filter(is_held).map(key).collect()
}

fn variable_shapes(history: &[Arc<Node>]) -> HashSet<Vec<usize>> {
    let is_variable = |input: &&Array| input.origin.as_ref().is_some_and(|origin| origin.node.op.is_none());
    history
        .iter()
        .flat_map(|node| &node.inputs)
        .filter(is_variable)
        .map(|input| input.shape.clone())
        .collect()
}

/// The result of [`Array::backward`].
pub struct Gradients {
    of_variables: HashMap<usize, (Arc<Node>, Array)>,
    /// For each output of the ops that the caller holds. The weak reference keeps a node's key its own.
    of_results: HashMap<usize, (Weak<Node>, Vec<ResultGradient>)>,
}

enum ResultGradient {
    /// The loss does not depend on this result.
    Unused,
    /// The result has the shape of a variable, and so may be that variable after an edit.
    Kept(Array),
    Dropped,
}

impl Gradients {
    /// The gradient of an array made by [`Array::tracked`], unless the loss does not depend on it.
    pub fn get(&self, variable: &Array) -> Option<&Array> {
        self.of_variables.get(&key(&variable.origin.as_ref()?.node)).map(|(_, grad)| grad)
    }

    /// As [`get`](Self::get), with an error in place of `None`.
    pub fn of(&self, variable: &Array) -> Result<&Array> {
        let problem = "has no gradient: it was not made by `tracked`, or the loss does not depend on it";
        self.get(variable).ok_or_else(|| Error::invalid("variable", problem))
    }

    /// As [`get`](Self::get), for an optimizer's variable at `index`, which may have been edited since it was made.
    pub(super) fn to_train(&self, index: usize, variable: &Array) -> Result<Option<&Array>> {
        let of_result = |origin: &Origin| Some(&self.of_results.get(&key(&origin.node))?.1[origin.output]);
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
