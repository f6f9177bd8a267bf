//! Implements [`Data`] for tensors, with libtorch's own ops.

use tch::{Kind, Tensor};

use super::{autograd, failure, memory};
use crate::array::{Arithmetic, Array, DType, Data, Engine, Op, Unary};
use crate::error::ensure;
use crate::{Device, Result};

impl Engine for Tensor {
    fn location(&self) -> Result<Device> {
        ensure!(self.defined(), "tensor", "is undefined");
        Device::from_tch(self.device())
    }

    fn as_array(&self) -> Result<Array> {
        memory::view(self)
    }

    fn as_mask(&self) -> Result<Array> {
        let is_bool = self.f_kind().map_err(failure)? == Kind::Bool;
        if is_bool { self.f_to_kind(Kind::Int).map_err(failure)?.as_array() } else { self.as_array() }
    }

    fn element_type(&self) -> DType {
        match self.f_kind() {
            Ok(Kind::Half) => DType::F16,
            Ok(Kind::BFloat16) => DType::BF16,
            Ok(Kind::Float | Kind::Double) => DType::F32,
            _ => DType::I32,
        }
    }

    fn gradient_type(&self) -> DType {
        self.element_type()
    }

    fn needs_gradient(&self) -> bool {
        self.defined() && self.requires_grad()
    }

    fn recast(&self, dtype: DType) -> Result<Self> {
        let kind = match dtype {
            DType::F16 => Kind::Half,
            DType::BF16 => Kind::BFloat16,
            _ => Kind::Float,
        };
        self.f_to_kind(kind).map_err(failure)
    }

    fn apply(op: Box<dyn Op>, inputs: &[&Self]) -> Result<Vec<Self>> {
        autograd::apply(op, inputs)
    }

    fn combined(&self, arithmetic: Arithmetic, other: &Self) -> Result<Self> {
        match arithmetic {
            Arithmetic::Add => self.f_add(other),
            Arithmetic::Sub => self.f_sub(other),
            Arithmetic::Mul => self.f_mul(other),
            Arithmetic::Div => self.f_div(other),
        }
        .map_err(failure)
    }

    fn mapped(&self, function: Unary) -> Result<Self> {
        match function {
            Unary::Abs => self.f_abs(),
            Unary::Square => self.f_square(),
            Unary::Sqrt => self.f_sqrt(),
            Unary::Exp => self.f_exp(),
            Unary::Log => self.f_log(),
            Unary::Sin => self.f_sin(),
            Unary::Cos => self.f_cos(),
            Unary::Sigmoid => self.f_sigmoid(),
            Unary::Tanh => self.f_tanh(),
            Unary::Relu => self.f_relu(),
            Unary::Clamp(low, high) => self.f_clamp(f64::from(low), f64::from(high)),
        }
        .map_err(failure)
    }

    fn multiplied(&self, other: &Self) -> Result<Self> {
        self.f_matmul(other).map_err(failure)
    }

    /// Gathers with libtorch, because this crate's kernels would clamp 64-bit integers to 32 bits.
    fn picked(&self, indices: &Array) -> Result<Self> {
        let indices = Self::from_array(&indices.view(&[indices.len()]))?;
        let pick = || {
            // Prepend a row of zeros, which the index -1 selects once every index is raised by 1.
            let blank = Self::f_zeros([&[1], &self.size()[1..]].concat(), (self.f_kind()?, self.device()))?;
            Self::f_cat(&[&blank, self], 0)?.f_index_select(0, &indices.f_add_scalar(1)?)
        };
        pick().map_err(failure)
    }

    fn reshaped(&self, shape: &[usize]) -> Result<Self> {
        self.f_reshape(shape.iter().map(|&len| len as i64).collect::<Vec<_>>()).map_err(failure)
    }

    fn narrowed(&self, axis: usize, start: usize, len: usize) -> Result<Self> {
        self.f_narrow(axis as i64, start as i64, len as i64).map_err(failure)
    }

    fn parted(&self, lens: &[usize]) -> Result<Vec<Self>> {
        match lens {
            [] => Ok(Vec::new()),
            [_] => Ok(vec![self.shallow_clone()]),
            _ => self
                .f_split_with_sizes(Vec::from_iter(lens.iter().map(|&len| len as i64)), 0)
                .map_err(failure),
        }
    }

    fn joined(parts: &[&Self], axis: usize) -> Result<Self> {
        Self::f_cat(parts, axis as i64).map_err(failure)
    }

    fn summed(&self, axis: usize, scale: f32) -> Result<Self> {
        let sums = self.f_sum_dim_intlist(axis as i64, false, None).map_err(failure)?;
        if scale == 1.0 { Ok(sums) } else { sums.affine(scale, 0.0) }
    }
}

impl Data for Tensor {
    fn shape(&self) -> Vec<usize> {
        self.size().into_iter().map(|len| len as usize).collect()
    }

    fn share(&self) -> Self {
        self.shallow_clone()
    }

    fn detach(&self) -> Self {
        // Only an undefined tensor fails, and it has no history.
        self.f_detach().unwrap_or_else(|_| self.shallow_clone())
    }

    fn to_array(&self) -> Result<Array> {
        memory::view(self)?.kept()
    }

    fn from_array(array: &Array) -> Result<Self> {
        memory::copy(&array.as_array()?)?.cast(array.dtype())
    }

    fn affine(&self, scale: f32, offset: f32) -> Result<Self> {
        let scaled = self.f_mul_scalar(f64::from(scale)).map_err(failure)?;
        if offset == 0.0 { Ok(scaled) } else { scaled.f_add_scalar(f64::from(offset)).map_err(failure) }
    }
}
