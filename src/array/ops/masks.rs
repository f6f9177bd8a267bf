//! Comparisons, which make masks of 0 and 1, and the choice between two arrays by a mask.

use super::{broadcast_shape, broadcast_to};
use crate::Result;
use crate::array::{Array, DType, Data, checked_len, differentiable, forward_only};
use crate::device::host;
use crate::formula::{Bool, Float, Int, Outputs, Table, element_index, uniform_group};
use crate::math::Real;

/// A comparison, as the outcomes for which it is true.
#[apply(uniform_group!)]
pub(in crate::array) struct Comparison {
    if_less: Bool,
    if_equal: Bool,
    if_greater: Bool,
}

impl ComparisonArgs {
    pub(in crate::array) const LESS: Self = Self { if_less: true, if_equal: false, if_greater: false };
    pub(in crate::array) const EQUAL: Self = Self { if_less: false, if_equal: true, if_greater: false };
    pub(in crate::array) const GREATER: Self = Self { if_less: false, if_equal: false, if_greater: true };

    pub(in crate::array) fn or_equal(self) -> Self {
        Self { if_equal: true, ..self }
    }
}

/// Compares two operands, each of which is given either as floats or as integers. An operand has a value for each
/// element, or one for all.
#[apply(forward_only!)]
fn compare_values(
    out: &mut Outputs,
    #[optional] left_floats: Table<Float, 1>,
    #[optional] left_integers: Table<Int, 1>,
    #[optional] right_floats: Table<Float, 1>,
    #[optional] right_integers: Table<Int, 1>,
    #[uniform] are_integers: Bool,
    #[uniform] comparison: Comparison,
) {
    let at = element_index();
    let [left_whole, right_whole] = [left_integers, right_integers].map(|integers| integers.at(at));
    let left = left_floats.at(at) + left_whole.to_float();
    let right = right_floats.at(at) + right_whole.to_float();

    // Two integers are compared as such, since floats cannot tell large ones apart.
    let by_type =
        |of_integers: Bool, of_floats: Bool| (are_integers & of_integers) | (!are_integers & of_floats);
    let is_less = by_type(left_whole.less(right_whole), left.less(right));
    let is_equal = by_type(left_whole.equals(right_whole), left.equals(right));
    let is_greater = by_type(right_whole.less(left_whole), right.less(left));

    let Comparison { if_less, if_equal, if_greater } = comparison;
    let holds = (if_less & is_less) | (if_equal & is_equal) | (if_greater & is_greater);
    let are_numbers = left.equals(left) & right.equals(right);
    out.store("mask", [Float::from(1.0).keep_if(holds & are_numbers, 0.0)]);
}

/// Chooses by a mask that is given either as floats or as integers.
#[apply(differentiable!)]
fn select_values(
    out: &mut Outputs,
    #[optional]
    #[constant]
    mask_floats: Table<Float, 1>,
    #[optional] mask_integers: Table<Int, 1>,
    yes: Table<Float, 1>,
    no: Table<Float, 1>,
) {
    let at = element_index();
    let is_zero = mask_floats.at(at).equals(0.0.into()) & mask_integers.at(at).equals(0);
    out.store("chosen", [is_zero.select(no.at(at), yes.at(at))]);
}

/// A mask of floats that is 1 where the comparison holds, with broadcasting.
pub(in crate::array) fn compare<A: Data>(left: &A, comparison: ComparisonArgs, right: &A) -> Result<A> {
    let device = left.location()?;
    right.ensure_on("other", &device)?;
    let shape = broadcast_shape(&left.shape(), &right.shape())?;
    let left = operand(&left.as_mask()?, &shape)?;
    let right = operand(&right.as_mask()?, &shape)?;

    let (left_floats, left_integers) = by_type(&left);
    let (right_floats, right_integers) = by_type(&right);
    let are_integers = left_integers.is_some() && right_integers.is_some();
    let args = CompareValuesArgs {
        left_floats,
        left_integers,
        right_floats,
        right_integers,
        are_integers,
        comparison,
    };
    A::from_array(&args.call(&device, checked_len(&shape, &device)?).run(&shape)?)
}

/// `yes` where `mask` is not 0, and `no` elsewhere, with broadcasting.
pub(in crate::array) fn select<A: Data>(mask: &A, yes: &A, no: &A) -> Result<A> {
    let device = mask.location()?;
    let shape = broadcast_shape(&broadcast_shape(&mask.shape(), &yes.shape())?, &no.shape())?;
    let mask = operand(&mask.as_mask()?, &shape)?;

    let (mask_floats, mask_integers) = by_type(&mask);
    let args = SelectValuesArgs {
        mask_floats,
        mask_integers,
        yes: &operand(yes, &shape)?,
        no: &operand(no, &shape)?,
    };
    args.call(&device, checked_len(&shape, &device)?).run(&shape)
}

/// Broadcasts `data` to `shape`. A single value is left as it is, because a table of one row serves every element.
fn operand<A: Data>(data: &A, shape: &[usize]) -> Result<A> {
    let is_single = data.shape().iter().all(|&len| len == 1);
    if is_single { Ok(data.share()) } else { broadcast_to(data, shape) }
}

/// The array as the first of the pair if it holds floats, and as the second if it holds integers.
fn by_type(array: &Array) -> (Option<&Array>, Option<&Array>) {
    if array.dtype() == DType::I32 { (None, Some(array)) } else { (Some(array), None) }
}

impl Array {
    /// Reads a mask of floats or integers to the host, as the positions of its values that are not 0.
    pub(crate) fn nonzero_places(&self) -> Result<Vec<usize>> {
        let is_zero = self.equal(0.0)?;
        let is_zero = is_zero.values::<f32>()?;
        host::all_of((0..is_zero.len()).filter(|&place| is_zero[place] == 0.0))
    }
}
