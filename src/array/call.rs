//! Applies a formula to arrays or tensors, as an op.

use super::{Array, DType, Data, Engine, Op, checked_len};
use crate::Result;
use crate::device::{Buffer, Device};
use crate::error::ensure;
use crate::formula::{Formula, Launch, Params, Pass, Rows, Slot, Type};

/// A formula whose inputs are being bound by name.
pub(crate) struct Call<'a, A> {
    op: FormulaOp,
    data: Vec<&'a A>,
}

struct FormulaOp {
    formula: &'static Formula,
    device: Device,
    count: usize,
    params: Params,
    sources: Vec<Source>,
    shapes: Vec<Vec<usize>>,
    /// The output, if a search has computed it already.
    known: Option<Array>,
}

#[derive(Clone)]
enum Source {
    /// An input that is left out.
    Unused,
    Constant(Array),
    Input(usize),
}

impl Formula {
    /// Starts a call over `count` elements on `device`.
    pub(crate) fn call<'a, A>(&'static self, device: &Device, count: usize) -> Call<'a, A> {
        let interface = self.interface();
        let op = FormulaOp {
            formula: self,
            device: device.clone(),
            count,
            params: Params::new(interface),
            sources: vec![Source::Unused; interface.reads.len()],
            shapes: Vec::new(),
            known: None,
        };
        Call { op, data: Vec::new() }
    }
}

impl<'a, A: Data> Call<'a, A> {
    /// Binds an input that may need a gradient.
    pub(crate) fn data(mut self, name: &str, data: &'a A) -> Self {
        self.data.push(data);
        let source = Source::Input(self.data.len() - 1);
        self.bind(name, source)
    }

    /// As [`Self::data`]. An input that is left out reads as zeros.
    pub(crate) fn optional(self, name: &str, data: Option<&'a A>) -> Self {
        data.into_iter().fold(self, |call, data| call.data(name, data))
    }

    /// Binds an input that has no gradient, such as indices.
    pub(crate) fn constant(self, name: &str, array: &Array) -> Self {
        self.bind(name, Source::Constant(array.detach()))
    }

    pub(crate) fn int(self, name: &str, value: usize) -> Self {
        self.params(|params| params.int(name, value))
    }

    pub(crate) fn float(self, name: &str, value: f32) -> Self {
        self.params(|params| params.float(name, value))
    }

    pub(crate) fn flag(self, name: &str, value: bool) -> Self {
        self.params(|params| params.flag(name, value))
    }

    pub(crate) fn params(mut self, set: impl FnOnce(Params) -> Params) -> Self {
        self.op.params = set(self.op.params);
        self
    }

    pub(crate) fn device(&self) -> &Device {
        &self.op.device
    }

    /// Runs a formula with one output, of this shape.
    pub(crate) fn run(self, shape: &[usize]) -> Result<A> {
        self.run_all([shape]).map(|[output]| output)
    }

    /// Gives the formula's gradient to an output that was computed some other way, and runs nothing.
    pub(crate) fn attach(mut self, output: &Array) -> Result<A> {
        self.op.known = Some(output.clone());
        self.run(output.shape())
    }

    /// Runs the formula, with these shapes for its outputs.
    pub(crate) fn run_all<const N: usize>(mut self, shapes: [&[usize]; N]) -> Result<[A; N]> {
        self.op.shapes = shapes.map(<[usize]>::to_vec).to_vec();
        let outputs = match &self.data[..] {
            [] => self.op.forward(&[])?.iter().map(A::from_array).collect::<Result<_>>()?,
            data => A::apply(Box::new(self.op.with_kept_constants()?), data)?,
        };
        Ok(outputs.try_into().expect("a shape is given for each output"))
    }

    fn bind(mut self, name: &str, source: Source) -> Self {
        let slot = self.op.formula.interface().reads.iter().position(|slot| slot.name == name);
        self.op.sources[slot.unwrap_or_else(|| panic!("no input is called {name}"))] = source;
        self
    }
}

impl Call<'_, Array> {
    /// The gradient of the one input given as data, from that of the one output, which is not computed.
    pub(crate) fn pull_back(mut self, grad: &Array) -> Result<Option<Array>> {
        self.op.shapes = vec![grad.shape().to_vec()];
        Ok(self.op.backward(&[self.data[0].detach()], &[Some(grad.clone())], &[true])?.remove(0))
    }
}

impl FormulaOp {
    /// The backward pass reads the constants again, by when the caller may have edited a tensor of indices.
    fn with_kept_constants(mut self) -> Result<Self> {
        for source in &mut self.sources {
            if let Source::Constant(array) = source {
                *array = array.kept()?;
            }
        }
        Ok(self)
    }

    /// The array for each input slot, and the parameters with every table's size filled in.
    fn resolve(&self, inputs: &[Array]) -> Result<(Vec<Option<Array>>, Params)> {
        let interface = self.formula.interface();
        let (mut arrays, mut params) = (Vec::new(), self.params.clone());
        for (slot, source) in interface.reads.iter().zip(&self.sources) {
            let array = match source {
                Source::Unused => None,
                Source::Constant(array) => Some(array),
                Source::Input(index) => Some(&inputs[*index]),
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
            self.formula.interface().reads.iter().zip(&self.sources).map(|(slot, source)| match *source {
                Source::Input(index) if wanted[index] => self.writable(slot, inputs[index].len()),
                _ => Ok(None),
            });
        let mut writes = writes.collect::<Result<Vec<_>>>()?;
        self.launch(Pass::Backward, &params, &reads, &mut writes)?;

        let mut results = vec![None; inputs.len()];
        for (source, buffer) in self.sources.iter().zip(writes) {
            if let Source::Input(index) = *source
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
