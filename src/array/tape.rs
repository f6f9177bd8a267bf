//! First-order reverse-mode differentiation for [`Array`].

use std::collections::{HashMap, HashSet};
use std::fmt;
use std::sync::Arc;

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

        let mut leaves = HashMap::new();
        for node in consumers_first(&root.node) {
            let Some(mut grads) = pending.0.remove(&key(&node)) else { continue };
            let Some(op) = &node.op else {
                leaves.extend(grads.remove(0).map(|grad| (key(&node), (node, grad))));
                continue;
            };
            let wanted: Vec<bool> = node.inputs.iter().map(Array::is_tracked).collect();
            let inputs = node.inputs.iter().map(Array::widened).collect::<Result<Vec<_>>>()?;
            for (input, grad) in node.inputs.iter().zip(op.backward(&inputs, &grads, &wanted)?) {
                if let (Some(origin), Some(grad)) = (&input.origin, grad) {
                    pending.add(origin, grad)?;
                }
            }
        }
        Ok(Gradients(leaves))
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
fn consumers_first(root: &Arc<Node>) -> impl Iterator<Item = Arc<Node>> {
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
    order.into_iter().rev()
}

/// The result of [`Array::backward`].
pub struct Gradients(HashMap<usize, (Arc<Node>, Array)>);

impl Gradients {
    /// The gradient of an array made by [`Array::tracked`], unless the loss does not depend on it.
    pub fn get(&self, variable: &Array) -> Option<&Array> {
        self.0.get(&key(&variable.origin.as_ref()?.node)).map(|(_, grad)| grad)
    }

    /// As [`get`](Self::get), with an error in place of `None`.
    pub fn of(&self, variable: &Array) -> Result<&Array> {
        let problem = "has no gradient: it was not made by `tracked`, or the loss does not depend on it";
        self.get(variable).ok_or_else(|| Error::invalid("variable", problem))
    }
}

impl fmt::Debug for Gradients {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.0.values().map(|(_, grad)| grad)).finish()
    }
}
