//! Applies a formula to arrays or tensors, as an op.
//!
//! A formula's `Args` struct fills in [`Bindings`] and makes a [`Call`]. Running that call turns it into a
//! [`FormulaOp`], which the tape or libtorch's autograd keeps for the backward pass.

use std::sync::Mutex;

use super::binding::Binding;
use super::{Array, DType, Data, Engine, Op, checked_len};
use crate::Result;
use crate::device::{Buffer, Device, lock};
use crate::error::ensure;
use crate::formula::{Formula, Launch, Params, Pass, Rows, Slot, Type};

/// The arguments of a formula, in the order of its parameters.
pub(crate) struct Bindings<'a, A> {
    formula: &'static Formula,
    arrays: Vec<Binding<'a, A>>,
    pub(super) params: Params,
}

impl<'a, A> Bindings<'a, A> {
    pub(crate) fn new(formula: &'static Formula) -> Self {
        let interface = formula.interface();
        Self { formula, arrays: Vec::with_capacity(interface.reads.len()), params: Params::new(interface) }
    }

    /// Supplies the next array. For a table, it also reserves the uniform that holds the index of the last row, which
    /// [`FormulaOp::resolve`] fills in.
    pub(super) fn push(&mut self, array: Binding<'a, A>) {
        if self.formula.interface().reads[self.arrays.len()].rows != Rows::PerElement {
            self.params.skip_last_row();
        }
        self.arrays.push(array);
    }
}

/// A formula with all its arguments and its number of elements. Running it takes only the shapes of its outputs.
pub(crate) struct Call<'a, A> {
    bindings: Bindings<'a, A>,
    device: Device,
    count: usize,
}

impl<'a, A: Data> Call<'a, A> {
    pub(crate) fn new(bindings: Bindings<'a, A>, device: &Device, count: usize) -> Self {
        Self { bindings, device: device.clone(), count }
    }

    /// Runs a formula with one output, of this shape.
    pub(crate) fn run(self, shape: &[usize]) -> Result<A> {
        self.run_all([shape]).map(|[output]| output)
    }

    /// Runs the formula, with these shapes for its outputs. An output with an axis of length 0 is not computed.
    pub(crate) fn run_all<const N: usize>(self, shapes: [&[usize]; N]) -> Result<[A; N]> {
        let (op, data) = self.into_op(&shapes)?;
        Ok(op.apply(&data)?.try_into().expect("a shape is given for each output"))
    }

    /// Returns `output`, which was computed some other way, with the formula's backward pass as its gradient. The
    /// forward pass is not run.
    pub(crate) fn attach(self, output: &Array) -> Result<A> {
        self.attach_all([output]).map(|[output]| output)
    }

    /// As [`Self::attach`], for every output.
    pub(crate) fn attach_all<const N: usize>(self, outputs: [&Array; N]) -> Result<[A; N]> {
        let (op, data) = self.into_op(&outputs.map(Array::shape))?;
        let op = FormulaOp { precomputed: Mutex::new(Some(outputs.map(Array::clone).to_vec())), ..op };
        Ok(op.apply(&data)?.try_into().expect("an array is given for each output"))
    }

    /// The op, and the inputs to apply it to.
    fn into_op(self, shapes: &[&[usize]]) -> Result<(FormulaOp, Vec<&'a A>)> {
        let Self { bindings: Bindings { formula, arrays, params }, device, count } = self;
        let mut inputs = Vec::new();
        let mut sources = Vec::with_capacity(arrays.len());
        for array in arrays {
            sources.push(match array {
                Binding::Absent => ArraySource::Absent,
                Binding::Constant(array) => ArraySource::Constant(array.detach()),
                Binding::Mirrored(values) => ArraySource::Constant(values.on(&device)?),
                Binding::Data(data) if !formula.differentiable => ArraySource::Constant(data.as_array()?),
                Binding::Data(data) => {
                    inputs.push(data);
                    ArraySource::Input(inputs.len() - 1)
                }
            });
        }
        let shapes = shapes.iter().map(|shape| shape.to_vec()).collect();
        let precomputed = Mutex::new(None);
        Ok((FormulaOp { formula, device, count, params, sources, shapes, precomputed }, inputs))
    }
}

impl Call<'_, Array> {
    /// Runs only the backward pass of a formula with one differentiable input and one output. Given the output's
    /// gradient, it returns the input's.
    pub(crate) fn pull_back(self, grad: &Array) -> Result<Option<Array>> {
        let (op, data) = self.into_op(&[grad.shape()])?;
        Ok(op.backward(&[data[0].detach()], &[Some(grad.clone())], &[true])?.remove(0))
    }
}

/// A formula as an [`Op`]. It owns its constants, so the op's inputs are only the arrays that may need gradients.
struct FormulaOp {
    formula: &'static Formula,
    device: Device,
    count: usize,
    params: Params,
    /// Where to find each array that the formula reads.
    sources: Vec<ArraySource>,
    /// The shape of each output.
    shapes: Vec<Vec<usize>>,
    /// The outputs, if a tuned kernel has computed them already. The forward pass takes them, so that the recorded op
    /// does not keep their memory alive.
    precomputed: Mutex<Option<Vec<Array>>>,
}

/// Where an op finds one array that its formula reads.
enum ArraySource {
    Absent,
    Constant(Array),
    /// Among the op's inputs, at this index.
    Input(usize),
}

impl FormulaOp {
    fn apply<A: Data>(self, inputs: &[&A]) -> Result<Vec<A>> {
        // Without inputs there is nothing to differentiate, so the op is not recorded.
        if inputs.is_empty() {
            return self.forward(&[])?.iter().map(A::from_array).collect();
        }
        let is_recorded = inputs.iter().any(|input| input.needs_gradient());
        let op = if is_recorded { self.with_kept_constants()? } else { self };
        A::apply(Box::new(op), inputs)
    }

    /// Copies the constants that borrow a tensor's memory. The backward pass reads them again, and by then the caller
    /// may have edited the tensor.
    fn with_kept_constants(mut self) -> Result<Self> {
        for source in &mut self.sources {
            if let ArraySource::Constant(array) = source {
                *array = array.kept()?;
            }
        }
        Ok(self)
    }

    /// Each array that the formula reads, and the uniforms with every table's last row filled in.
    fn resolve(&self, inputs: &[Array]) -> Result<(Vec<Option<Array>>, Params)> {
        let interface = self.formula.interface();
        let mut arrays = Vec::new();
        let mut params = self.params.clone();
        for (slot, source) in interface.reads.iter().zip(&self.sources) {
            let array = match source {
                ArraySource::Absent => None,
                ArraySource::Constant(array) => Some(array),
                ArraySource::Input(index) => Some(&inputs[*index]),
            };
            if let Some(array) = array {
                let expected = dtype(slot);
                ensure!(array.dtype == expected, &slot.name, "expected {expected:?}, got {:?}", array.dtype);
                array.ensure_on(&slot.name, &self.device)?;
                self.ensure_fits(slot, array.len())?;
                params.bound(slot, array.len());
            }

            // An empty table has no row to clamp an index to, so it is left out and reads as zeros.
            arrays.push(array.filter(|array| !array.is_empty()).cloned());
        }

        for (slot, shape) in interface.writes.iter().zip(&self.shapes) {
            params.bound(slot, checked_len(shape, &self.device)?);
        }
        Ok((arrays, params))
    }

    /// A buffer for `len` results, or `None` if there is nothing to write.
    fn writable(&self, slot: &Slot, len: usize) -> Result<Option<Buffer>> {
        if len == 0 {
            return Ok(None);
        }
        self.ensure_fits(slot, len)?;
        Buffer::new(&self.device, len).map(Some)
    }

    /// Checks that `len` values make whole rows, and one row for each element where the slot needs that. Kernels rely
    /// on this to stay inside their arrays. It fails if a tensor was resized while a container held it.
    fn ensure_fits(&self, slot: &Slot, len: usize) -> Result<()> {
        let rows = if slot.rows == Rows::PerElement { self.count } else { len / slot.width };
        let expected = rows * slot.width;
        ensure!(len == expected, &slot.name, "has {len} values, and not {expected}; was a tensor resized?");
        Ok(())
    }

    /// Wraps a result of [`Self::writable`] as an array.
    fn output_array(&self, buffer: Option<Buffer>, shape: &[usize], dtype: DType) -> Result<Array> {
        let buffer = match buffer {
            Some(buffer) => buffer,
            None => Buffer::new(&self.device, 0)?,
        };
        Ok(Array::new(buffer, shape, dtype))
    }

    fn launch(
        &self,
        pass: Pass,
        params: &Params,
        reads: &[Option<Array>],
        writes: &mut [Option<Buffer>],
        continued: u64,
    ) -> Result<()> {
        if writes.iter().all(Option::is_none) {
            return Ok(());
        }
        let reads = &reads.iter().map(|array| array.as_ref().map(Array::buffer)).collect::<Vec<_>>();
        self.formula
            .run(pass, Launch { device: &self.device, count: self.count, params, reads, writes, continued })
    }
}

impl Op for FormulaOp {
    fn forward(&self, inputs: &[Array]) -> Result<Vec<Array>> {
        let (reads, params) = self.resolve(inputs)?;
        if let Some(outputs) = lock(&self.precomputed).take() {
            return Ok(outputs);
        }

        let outputs = || self.formula.interface().writes.iter().zip(&self.shapes);
        let writes = outputs().map(|(slot, shape)| self.writable(slot, shape.iter().product()));
        let mut writes = writes.collect::<Result<Vec<_>>>()?;
        self.launch(Pass::Forward, &params, &reads, &mut writes, 0)?;

        let results = writes.into_iter().zip(outputs());
        results.map(|(buffer, (slot, shape))| self.output_array(buffer, shape, dtype(slot))).collect()
    }

    fn backward(
        &self,
        inputs: &[Array],
        grads: &[Option<Array>],
        wanted: &[bool],
    ) -> Result<Vec<Option<Array>>> {
        self.backward_onto(inputs, grads, wanted, &mut vec![None; inputs.len()])
    }

    fn backward_onto(
        &self,
        inputs: &[Array],
        grads: &[Option<Array>],
        wanted: &[bool],
        earlier: &mut [Option<Array>],
    ) -> Result<Vec<Option<Array>>> {
        let (reads, params) = self.resolve(inputs)?;

        // The backward pass reads the inputs and then the outputs' gradients, and writes a gradient for each input.
        let given = grads.iter().map(|grad| grad.clone().filter(|grad| !grad.is_empty()));
        let reads: Vec<_> = reads.into_iter().chain(given).collect();
        let mut writes = Vec::new();
        let mut continued = 0;
        for (slot, source) in self.formula.interface().reads.iter().zip(&self.sources) {
            let buffer = match *source {
                ArraySource::Input(index) if wanted[index] => {
                    // The gradient of a table is a sum, so it can go on from an earlier one that nothing else reads.
                    let is_table = slot.rows != Rows::PerElement;
                    match earlier[index].take_if(|grad| is_table && grad.is_unshared() && !grad.is_empty()) {
                        Some(grad) => {
                            continued |= 1 << writes.len();
                            grad.into_buffer()
                        }
                        None => self.writable(slot, inputs[index].len())?,
                    }
                }
                _ => None,
            };
            writes.push(buffer);
        }
        self.launch(Pass::Backward, &params, &reads, &mut writes, continued)?;

        let mut results = vec![None; inputs.len()];
        for (source, buffer) in self.sources.iter().zip(writes) {
            if let ArraySource::Input(index) = *source
                && wanted[index]
            {
                results[index] = Some(self.output_array(buffer, inputs[index].shape(), DType::F32)?);
            }
        }
        Ok(results)
    }
}

fn dtype(slot: &Slot) -> DType {
    if slot.kind == Type::Float { DType::F32 } else { DType::I32 }
}
