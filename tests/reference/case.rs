//! Reading a case, and comparing our results with it.

use std::collections::{BTreeMap, HashMap};
use std::path::Path;

use ferro3d::{Array, DType, Data, Device, ImageSize};
use safetensors::{Dtype, SafeTensors};
use serde_json::Value;

use crate::{Outcome, Subject};

pub type Outputs<A> = Vec<(&'static str, A)>;

pub struct Case {
    /// On the CPU, with booleans as integers.
    tensors: BTreeMap<String, Array>,
    metadata: HashMap<String, String>,
}

/// A case's inputs and arguments, ready for an op.
pub struct Inputs<'a, A> {
    tensors: BTreeMap<&'a str, A>,
    pub args: Value,
    pub device: &'a Device,
}

impl Case {
    pub fn read(path: &Path) -> Outcome<Self> {
        let (file, cpu) = (std::fs::read(path)?, Device::cpu());
        let mut tensors = BTreeMap::new();
        for (name, tensor) in SafeTensors::deserialize(&file)?.tensors() {
            let (bytes, shape) = (tensor.data(), tensor.shape());
            let array = match tensor.dtype() {
                Dtype::F32 => Array::from_slice::<f32>(&bytemuck::pod_collect_to_vec(bytes), shape, &cpu),
                Dtype::I32 => Array::from_slice::<i32>(&bytemuck::pod_collect_to_vec(bytes), shape, &cpu),
                Dtype::BOOL => {
                    Array::from_slice(&Vec::from_iter(bytes.iter().copied().map(i32::from)), shape, &cpu)
                }
                other => return Err(format!("{name} has type {other:?}").into()),
            };
            tensors.insert(name, array?);
        }
        let metadata = SafeTensors::read_metadata(&file)?.1.metadata().clone().ok_or("no metadata")?;
        Ok(Self { tensors, metadata })
    }

    pub fn check<A: Subject>(
        &self,
        device: &Device,
        run: fn(&str, &Inputs<'_, A>) -> Outcome<Outputs<A>>,
    ) -> Outcome {
        let upload = |array: &Array| A::from_array(&array.to_device(device)?);
        let mut inputs =
            Inputs { tensors: BTreeMap::new(), args: serde_json::from_str(&self.metadata["args"])?, device };
        for (name, array) in self.group("in.") {
            let (data, has_gradient) = (upload(array)?, self.tensors.contains_key(&format!("grad.{name}")));
            inputs.tensors.insert(name, if has_gradient { data.variable() } else { data });
        }
        let outputs: BTreeMap<_, _> = run(&self.metadata["op"], &inputs)?.into_iter().collect();

        for (name, want) in self.group("out.") {
            let got = outputs.get(name).ok_or_else(|| format!("no output is called {name}"))?;
            let rtol = self.number(&format!("rtol.{name}")).or_else(|_| self.number("rtol"))?;
            self.compare(&format!("out.{name}"), &got.to_array()?, want, self.number("atol")?, rtol)?;
        }
        let terms = self.group("cot.").map(|(name, cotangent)| outputs[name].mul(&upload(cotangent)?)?.sum());
        let Some(loss) = terms.reduce(|sum, term| sum?.add(&term?)) else { return Ok(()) };
        let variables: Vec<&A> = self.group("grad.").map(|(name, _)| &inputs.tensors[name]).collect();
        for ((name, want), got) in self.group("grad.").zip(A::gradients(&loss?, &variables)?) {
            let (got, rtol) =
                (got.ok_or_else(|| format!("{name} got no gradient"))?, self.number("grad_rtol")?);
            let mean = want.values::<f32>()?.iter().map(|value| f64::from(value.abs())).sum::<f64>()
                / want.len() as f64;
            self.compare(&format!("grad.{name}"), &got, want, rtol * mean, rtol)?;
        }
        Ok(())
    }

    fn group<'a>(&'a self, prefix: &'a str) -> impl Iterator<Item = (&'a str, &'a Array)> {
        self.tensors.iter().filter_map(move |(name, array)| Some((name.strip_prefix(prefix)?, array)))
    }

    fn number(&self, name: &str) -> Outcome<f64> {
        Ok(self.metadata.get(name).ok_or("missing tolerance")?.parse()?)
    }

    fn compare(&self, name: &str, got: &Array, want: &Array, atol: f64, rtol: f64) -> Outcome {
        if (got.shape(), got.dtype()) != (want.shape(), want.dtype()) {
            return Err(format!("{name}: got {got:?}, want {want:?}").into());
        }
        let (atol, rtol) = if want.dtype() == DType::I32 { (0.0, 0.0) } else { (atol, rtol) };
        let mask = self.tensors.get(&format!("mask.{name}")).map_or(Ok(vec![1]), Array::to_vec::<i32>)?;
        let (got, want) = (as_doubles(got)?, as_doubles(want)?);
        let is_close = |at: usize| (got[at] - want[at]).abs() <= atol + rtol * want[at].abs();
        let wrong: Vec<usize> = (0..want.len())
            .filter(|&at| mask[at / (want.len() / mask.len())] != 0 && !is_close(at))
            .collect();
        match wrong[..] {
            [] => Ok(()),
            [at, ..] => Err(format!(
                "{name}: {} of {} differ; value {at} is {}, not {}",
                wrong.len(),
                want.len(),
                got[at],
                want[at]
            )
            .into()),
        }
    }
}

fn as_doubles(array: &Array) -> Outcome<Vec<f64>> {
    Ok(match array.dtype() {
        DType::I32 => array.to_vec::<i32>()?.into_iter().map(f64::from).collect(),
        _ => array.to_vec::<f32>()?.into_iter().map(f64::from).collect(),
    })
}

impl<A: Data> Inputs<'_, A> {
    pub fn optional(&self, name: &str) -> Option<&A> {
        self.tensors.get(name)
    }

    pub fn get(&self, name: &str) -> Outcome<&A> {
        Ok(self.optional(name).ok_or_else(|| format!("no input is called {name}"))?)
    }

    pub fn counts(&self, name: &str) -> Outcome<Vec<usize>> {
        Ok(self.get(name)?.to_array()?.to_vec::<i32>()?.into_iter().map(|count| count as usize).collect())
    }

    pub fn export_counts(&self, counts: &[usize]) -> Outcome<A> {
        let counts: Vec<i32> = counts.iter().map(|&count| count as i32).collect();
        Ok(A::from_array(&Array::from_slice(&counts, &[counts.len()], self.device)?)?)
    }

    /// A packed input, cut at the sizes in another.
    pub fn split(&self, name: &str, counts: &str) -> Outcome<Vec<A>> {
        let (packed, mut start) = (self.get(name)?, 0);
        let next = |len| {
            start += len;
            Ok(packed.narrow(0, start - len, len)?)
        };
        self.counts(counts)?.into_iter().map(next).collect()
    }
}

/// Typed access to a case's JSON arguments. An absent one is an error.
pub trait Args {
    fn parse<T: serde::de::DeserializeOwned>(&self, name: &str) -> Outcome<T>;

    /// The choice that an argument names. Null names the empty string.
    fn choose<T: Copy>(&self, name: &str, choices: &[(&str, T)]) -> Outcome<T> {
        let given = self.parse::<Option<String>>(name)?.unwrap_or_default();
        Ok(choices
            .iter()
            .find(|choice| choice.0 == given)
            .ok_or_else(|| format!("unknown {name} {given:?}"))?
            .1)
    }

    fn image_size(&self) -> Outcome<ImageSize> {
        let [height, width] = self.parse("image_size")?;
        Ok(ImageSize { width, height })
    }
}

impl Args for Value {
    fn parse<T: serde::de::DeserializeOwned>(&self, name: &str) -> Outcome<T> {
        Ok(T::deserialize(&self[name]).map_err(|error| format!("argument {name}: {error}"))?)
    }
}
