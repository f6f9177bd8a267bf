//! The SIMD interpreter, which applies one operator to a block. Its loops have a fixed length and no branches, so the
//! compiler vectorizes them.

use super::{BLOCK, Register};
use crate::formula::graph::Operator;
use crate::math::{TINY, elementary};

/// One operator, with the numbers of the registers that it reads and writes.
#[derive(Clone, Copy)]
pub(super) struct Step {
    pub(super) operator: Operator,
    pub(super) target: usize,
    /// An operator with fewer than three operands repeats them. None of them is the target.
    pub(super) operands: [usize; 3],
}

impl Step {
    /// Whether the operator takes only a few machine instructions, and so can be compiled to machine code.
    pub(super) fn is_simple_operator(operator: Operator) -> bool {
        !matches!(operator, Operator::Exp | Operator::Ln | Operator::IntDiv)
    }

    pub(super) fn is_simple(&self) -> bool {
        Self::is_simple_operator(self.operator)
    }

    #[inline(always)]
    pub(super) fn interpret(&self, registers: &mut [Register]) {
        let Self { operator, target, operands: [a, b, c] } = *self;

        // Evaluates an expression in each lane, with the operands read as the given type, and stores its bits.
        macro_rules! each {
        ($type:ty, |$($name:ident),+| $result:expr) => {{
            $(let $name = &registers[$name].0;)+
            let mut results = [0; BLOCK];
            for lane in 0..BLOCK {
                $(let $name: $type = bytemuck::cast($name[lane]);)+
                results[lane] = bytemuck::cast($result);
            }
            registers[target].0 = results;
        }};
    }

        let mask = |condition: bool| -i32::from(condition);
        match operator {
            Operator::Add => each!(f32, |a, b| a + b),
            Operator::Sub => each!(f32, |a, b| a - b),
            Operator::Mul => each!(f32, |a, b| a * b),
            Operator::Div => each!(f32, |a, b| a / b),
            Operator::DivOrZero => each!(f32, |a, b| if b.abs() <= TINY { 0.0 } else { a / b }),
            Operator::Neg => each!(f32, |a| -a),
            Operator::Abs => each!(f32, |a| a.abs()),
            Operator::Min => each!(f32, |a, b| if b < a { b } else { a }),
            Operator::Max => each!(f32, |a, b| if a < b { b } else { a }),
            Operator::Sqrt => each!(f32, |a| a.sqrt()),
            Operator::Exp => each!(f32, |a| elementary::exp(a)),
            Operator::Ln => each!(f32, |a| elementary::ln(a)),
            Operator::Floor => each!(f32, |a| a.floor()),
            Operator::Round => each!(f32, |a| a.round_ties_even()),
            Operator::Detach => each!(u32, |a| a),
            Operator::Less => each!(f32, |a, b| mask(a < b)),
            Operator::AtMost => each!(f32, |a, b| mask(a <= b)),
            Operator::Equal => each!(f32, |a, b| mask(a == b)),
            Operator::IntAdd => each!(i32, |a, b| a.wrapping_add(b)),
            Operator::IntSub => each!(i32, |a, b| a.wrapping_sub(b)),
            Operator::IntMul | Operator::WrappingMul => each!(i32, |a, b| a.wrapping_mul(b)),
            // SIMD has no integer division, so this divides doubles. Adding a half keeps the rounding of the
            // reciprocal from taking an exact multiple below its quotient.
            Operator::IntDiv if registers[b].is_all_equal() => {
                let inverse = f64::from(registers[b].0[0].cast_signed()).recip();
                each!(i32, |a| elementary::floor_to_int((f64::from(a) + 0.5) * inverse))
            }
            Operator::IntDiv => each!(i32, |a, b| elementary::floor_to_int(f64::from(a) / f64::from(b))),
            Operator::UnsignedMin => each!(u32, |a, b| a.min(b)),
            Operator::Xor => each!(u32, |a, b| a ^ b),
            Operator::ShiftRight => each!(u32, |a, b| a.wrapping_shr(b)),
            Operator::IntLess => each!(i32, |a, b| mask(a < b)),
            Operator::IntEqual => each!(i32, |a, b| mask(a == b)),
            Operator::ToInt => {
                let to_int =
                    |value: f64| elementary::floor_to_int(value.clamp(i32::MIN.into(), i32::MAX.into()));
                each!(f32, |a| to_int(if a.is_nan() { 0.0 } else { a.into() }))
            }
            Operator::ToFloat => each!(i32, |a| a as f32),
            Operator::And => each!(u32, |a, b| a & b),
            Operator::Or => each!(u32, |a, b| a | b),
            Operator::Not => each!(u32, |a| !a),
            Operator::Select => each!(u32, |a, b, c| (a & b) | (!a & c)),
        }
    }
}
