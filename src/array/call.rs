//! Applies a formula to arrays or tensors, as an op.

use super::{Array, DType, Data, Engine, Mirrored, Op, checked_len};
use crate::Result;
use crate::device::{Buffer, Device};
use crate::error::ensure;
use crate::formula::{Formula, Launch, Params, Pass, Rows, Slot, Type};

/// What a caller supplies for one array that a formula reads.
pub(crate) enum Binding<'a, A> {
    /// An optional input that is left out.
    Absent,
    Constant(&'a Array),
    Mirrored(&'a Mirrored),
    /// An input that may need a gradient.
    Data(&'a A),
}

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

    pub(super) fn push(&mut self, array: Binding<'a, A>) {
        if self.formula.interface().reads[self.arrays.len()].rows != Rows::PerElement {
            self.params.skip_last_row();
        }
        self.arrays.push(array);
    }
}

/// A formula with all its arguments, which only lacks the shapes of its outputs.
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

    /// Runs the formula, with these shapes for its outputs.
    pub(crate) fn run_all<const N: usize>(self, shapes: [&[usize]; N]) -> Result<[A; N]> {
        let (op, data) = self.into_op(&shapes)?;
        Ok(op.apply(&data)?.try_into().expect("a shape is given for each output"))
    }

    /// Gives the formula's gradient to an output that was computed some other way, and runs nothing.
    pub(crate) fn attach(self, output: &Array) -> Result<A> {
        let (op, data) = self.into_op(&[output.shape()])?;
        Ok(FormulaOp { known: Some(output.clone()), ..op }.apply(&data)?.remove(0))
    }

    /// The op, and the inputs to apply it to.
    fn into_op(self, shapes: &[&[usize]]) -> Result<(FormulaOp, Vec<&'a A>)> {
        let Self { bindings: Bindings { formula, arrays, params }, device, count } = self;
        let mut inputs = Vec::new();
        let mut origins = Vec::with_capacity(arrays.len());
        for array in arrays {
            origins.push(match array {
                Binding::Absent => Origin::Absent,
                Binding::Constant(array) => Origin::Constant(array.detach()),
                Binding::Mirrored(values) => Origin::Constant(values.on(&device)?),
                Binding::Data(data) if !formula.differentiable => Origin::Constant(data.as_array()?),
                Binding::Data(data) => {
                    inputs.push(data);
                    Origin::Input(inputs.len() - 1)
                }
            });
        }
        let shapes = shapes.iter().map(|shape| shape.to_vec()).collect();
        Ok((FormulaOp { formula, device, count, params, origins, shapes, known: None }, inputs))
    }
}

impl Call<'_, Array> {
    /// The gradient of the one input given as data, from that of the one output, which is not computed.
    pub(crate) fn pull_back(self, grad: &Array) -> Result<Option<Array>> {
        let (op, data) = self.into_op(&[grad.shape()])?;
        Ok(op.backward(&[data[0].detach()], &[Some(grad.clone())], &[true])?.remove(0))
    }
}

struct FormulaOp {
    formula: &'static Formula,
    device: Device,
    count: usize,
    params: Params,
    origins: Vec<Origin>,
    shapes: Vec<Vec<usize>>,
    /// The output, if a search has computed it already.
    known: Option<Array>,
}

/// Where an op finds one array that its formula reads.
enum Origin {
    Absent,
    Constant(Array),
    /// Among the op's inputs, at this index.
    Input(usize),
}

impl FormulaOp {
    fn apply<A: Data>(self, inputs: &[&A]) -> Result<Vec<A>> {
        if inputs.is_empty() {
            return self.forward(&[])?.iter().map(A::from_array).collect();
        }
        A::apply(Box::new(self.with_kept_constants()?), inputs)
    }

    /// The backward pass reads the constants again, by when the caller may have edited a tensor of indices.
    fn with_kept_constants(mut self) -> Result<Self> {
        for origin in &mut self.origins {
            if let Origin::Constant(array) = origin {
                *array = array.kept()?;
            }
        }
        Ok(self)
    }

    /// The array for each input slot, and the parameters with every table's size filled in.
    fn resolve(&self, inputs: &[Array]) -> Result<(Vec<Option<Array>>, Params)> {
        let interface = self.formula.interface();
        let (mut arrays, mut params) = (Vec::new(), self.params.clone());
        for (slot, origin) in interface.reads.iter().zip(&self.origins) {
            let array = match origin {
                Origin::Absent => None,
                Origin::Constant(array) => Some(array),
                Origin::Input(index) => Some(&inputs[*index]),
            };
            if let Some(array) = array {
                let (name, device) = (&slot.name, &self.device);
                ensure!(
                    array.dtype == dtype(slot),
                    name,
                    "expected {:?}, got {:?}",
                    dtype(slot),
                    array.dtype
                );
                array.ensure_on(name, device)?;
                self.ensure_fits(slot, array.len())?;
                params.bound(slot, array.len());
            }
            arrays.push(array.filter(|array| !array.is_empty()).cloned());
        }
        for (slot, shape) in interface.writes.iter().zip(&self.shapes) {
            params.bound(slot, checked_len(shape, &self.device)?);
        }
        Ok((arrays, params))
    }

    /// A buffer for `len` results, or `None` if there is nothing to write.
    fn writable(&self, slot: &Slot, len: usize) -> Result<Option<Buffer>> {
        self.ensure_fits(slot, len)?;
        (len > 0).then(|| Buffer::new(&self.device, len)).transpose()
    }

    /// Kernels rely on this to stay inside their arrays. It fails if a tensor was resized under its container.
    fn ensure_fits(&self, slot: &Slot, len: usize) -> Result<()> {
        let rows = if slot.rows == Rows::PerElement { self.count } else { len / slot.width };
        let expected = rows * slot.width;
        ensure!(len == expected, &slot.name, "has {len} values, and not {expected}; was a tensor resized?");
        Ok(())
    }

    fn launch(
        &self,
        pass: Pass,
        params: &Params,
        reads: &[Option<Array>],
        writes: &mut [Option<Buffer>],
    ) -> Result<()> {
        if writes.iter().all(Option::is_none) {
            return Ok(());
        }
        let reads = &reads.iter().map(|array| array.as_ref().map(Array::buffer)).collect::<Vec<_>>();
        self.formula.run(pass, Launch { device: &self.device, count: self.count, params, reads, writes })
    }
}

impl Op for FormulaOp {
    fn forward(&self, inputs: &[Array]) -> Result<Vec<Array>> {
        let (reads, params) = self.resolve(inputs)?;
        if let Some(output) = &self.known {
            return Ok(vec![output.clone()]);
        }
        let outputs = || self.formula.interface().writes.iter().zip(&self.shapes);
        let writes = outputs().map(|(slot, shape)| self.writable(slot, shape.iter().product()));
        let mut writes = writes.collect::<Result<Vec<_>>>()?;
        self.launch(Pass::Forward, &params, &reads, &mut writes)?;
        let finish = |(buffer, (slot, shape)): (Option<Buffer>, (&Slot, &Vec<usize>))| {
            Ok(Array::new(buffer.map_or_else(|| Buffer::new(&self.device, 0), Ok)?, shape, dtype(slot)))
        };
        writes.into_iter().zip(outputs()).map(finish).collect()
    }

    fn backward(
        &self,
        inputs: &[Array],
        grads: &[Option<Array>],
        wanted: &[bool],
    ) -> Result<Vec<Option<Array>>> {
        let (reads, params) = self.resolve(inputs)?;
        let given = grads.iter().map(|grad| grad.clone().filter(|grad| !grad.is_empty()));
        let reads: Vec<_> = reads.into_iter().chain(given).collect();
        let writes =
            self.formula.interface().reads.iter().zip(&self.origins).map(|(slot, origin)| match *origin {
                Origin::Input(index) if wanted[index] => self.writable(slot, inputs[index].len()),
                _ => Ok(None),
            });
        let mut writes = writes.collect::<Result<Vec<_>>>()?;
        self.launch(Pass::Backward, &params, &reads, &mut writes)?;

        let mut results = vec![None; inputs.len()];
        for (origin, buffer) in self.origins.iter().zip(writes) {
            if let Origin::Input(index) = *origin
                && wanted[index]
            {
                let buffer = buffer.map_or_else(|| Buffer::new(&self.device, 0), Ok)?;
                results[index] = Some(Array::new(buffer, inputs[index].shape(), DType::F32));
            }
        }
        Ok(results)
    }
}

fn dtype(slot: &Slot) -> DType {
    if slot.kind == Type::Float { DType::F32 } else { DType::I32 }
}
