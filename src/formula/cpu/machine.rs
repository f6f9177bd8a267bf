//! Executes instructions. Its loops have a fixed length and no branches, so they compile to SIMD.

use std::ops::Range;

use pulp::{Arch, Simd, WithSimd};

use super::code::{Code, ELEMENT, Instruction};
use super::{BLOCK, Register, Sums, TASK};
use crate::formula::graph::Operator;
use crate::formula::program::Program;
use crate::math::{TINY, elementary};

/// A run of elements, with its piece of each output that has a row per element.
pub(super) struct Task<'a> {
    pub(super) elements: Range<usize>,
    pub(super) stores: Vec<&'a mut [u32]>,
}

pub(super) struct Machine<'a> {
    code: &'a Code,
    program: &'a Program,
    reads: &'a [&'a [u32]],
    uniforms: &'a [u32],
    /// Empty until the setup has run.
    registers: Vec<Register>,
}

struct Dispatch<'m, 'a, 't>(&'m mut Machine<'a>, &'m mut Task<'t>);

impl WithSimd for Dispatch<'_, '_, '_> {
    type Output = Vec<Sums>;

    #[inline(always)]
    fn with_simd<S: Simd>(self, _: S) -> Vec<Sums> {
        self.0.run_task(self.1)
    }
}

impl<'a> Machine<'a> {
    pub(super) fn new(
        code: &'a Code,
        program: &'a Program,
        reads: &'a [&'a [u32]],
        uniforms: &'a [u32],
    ) -> Self {
        Self { code, program, reads, uniforms, registers: Vec::new() }
    }

    /// Stores the task's rows, and returns what it adds to shared ones.
    pub(super) fn run(&mut self, task: &mut Task<'_>) -> Vec<Sums> {
        Arch::new().dispatch(Dispatch(self, task))
    }

    #[inline(always)]
    fn run_task(&mut self, task: &mut Task<'_>) -> Vec<Sums> {
        let (code, slots) = (self.code, &self.program.interface.writes);
        let mut live = [0; TASK + BLOCK];
        let count = self.find_live(task, &mut live);
        if count < task.elements.len() {
            for (rows, slot) in task.stores.iter_mut().zip(slots) {
                rows.fill(slot.skipped);
            }
        }
        if count == 0 {
            return Vec::new();
        }
        // Spare lanes of the last block repeat an element, so that they read valid rows.
        let last = live[count - 1];
        live[count..count.next_multiple_of(BLOCK)].fill(last);

        let added = code.writes.iter().filter(|write| write.row.is_some());
        let mut sums: Vec<Sums> = added.map(|write| Sums::new(write, count)).collect();
        for (index, block) in live.as_chunks().0[..count.div_ceil(BLOCK)].iter().enumerate() {
            let lanes = BLOCK.min(count - index * BLOCK);
            let setup = if self.registers.is_empty() { &code.setup[..] } else { &[] };
            self.registers.resize(code.registers, Register([0; BLOCK]));
            self.registers[ELEMENT].0 = *block;
            for instruction in setup.iter().chain(&code.body) {
                self.execute(instruction);
            }
            let mut sums = sums.iter_mut();
            for write in &code.writes {
                match write.row.and_then(|row| Some((row, sums.next()?))) {
                    Some((row, sums)) => sums.push(&self.registers, row, &write.values, lanes),
                    None => self.store(&write.values, task.elements.start, task.stores[write.slot]),
                }
            }
        }
        sums
    }

    /// Lists the elements that the guard lets through, and counts them.
    #[inline(always)]
    fn find_live(&self, task: &Task<'_>, live: &mut [u32; TASK + BLOCK]) -> usize {
        let first = task.elements.start as u32;
        let Some(guard) = self.program.guard else {
            live.iter_mut().zip(first..).for_each(|(lane, element)| *lane = element);
            return task.elements.len();
        };
        let mut count = 0;
        for (keys, first) in self.reads[guard][task.elements.clone()].chunks(16).zip((first..).step_by(16)) {
            if keys.iter().fold(u32::MAX, |all, key| all & key).cast_signed() < 0 {
                continue;
            }
            for (key, element) in keys.iter().zip(first..) {
                live[count % TASK] = element;
                count += usize::from(key.cast_signed() >= 0);
            }
        }
        count
    }

    #[inline(always)]
    fn execute(&mut self, instruction: &Instruction) {
        let registers = &mut self.registers[..];
        match *instruction {
            Instruction::Apply { operator, target, operands } => apply(registers, operator, target, operands),
            Instruction::Constant { target, bits } => registers[target].0 = [bits; BLOCK],
            Instruction::Uniform { target, index } => registers[target].0 = [self.uniforms[index]; BLOCK],
            Instruction::Load { slot, row, ref columns } => {
                let width = self.program.interface.reads[slot].width;
                load(registers, self.reads[slot], width, row.unwrap_or(ELEMENT), columns);
            }
        }
    }

    /// Writes the block's rows into `rows`, which starts at element `first`.
    #[inline(always)]
    fn store(&self, values: &[usize], first: usize, rows: &mut [u32]) {
        match *values {
            [x] => self.store_rows([x], first, rows),
            [x, y, z] => self.store_rows([x, y, z], first, rows),
            [x, y, z, w] => self.store_rows([x, y, z, w], first, rows),
            _ => {
                for (column, &value) in values.iter().enumerate() {
                    for (&element, &bits) in self.registers[ELEMENT].0.iter().zip(&self.registers[value].0) {
                        rows[(element as usize - first) * values.len() + column] = bits;
                    }
                }
            }
        }
    }

    #[inline(always)]
    fn store_rows<const W: usize>(&self, values: [usize; W], first: usize, rows: &mut [u32]) {
        let (elements, rows) = (&self.registers[ELEMENT].0, rows.as_chunks_mut::<W>().0);
        let columns = values.map(|value| &self.registers[value].0);
        if are_consecutive(elements) {
            let rows = &mut rows[elements[0] as usize - first..][..BLOCK];
            for lane in 0..BLOCK {
                rows[lane] = std::array::from_fn(|column| columns[column][lane]);
            }
        } else {
            for lane in 0..BLOCK {
                rows[elements[lane] as usize - first] = std::array::from_fn(|column| columns[column][lane]);
            }
        }
    }
}

#[inline(always)]
fn are_consecutive(rows: &[u32; BLOCK]) -> bool {
    rows.iter().zip(rows[0]..).fold(0, |differences, (row, next)| differences | (row ^ next)) == 0
}

#[inline(always)]
pub(super) fn are_equal(rows: &[u32; BLOCK]) -> bool {
    rows.iter().fold(0, |differences, row| differences | (row ^ rows[0])) == 0
}

#[inline(always)]
fn load(registers: &mut [Register], data: &[u32], width: usize, row: usize, columns: &[(usize, usize)]) {
    let rows = registers[row].0;
    if are_equal(&rows) {
        for &(column, target) in columns {
            registers[target].0 = [data[rows[0] as usize * width + column]; BLOCK];
        }
        return;
    }
    match (width, columns.len()) {
        (1, 1) => load_rows::<1>(registers, data, &rows, columns),
        (3, 3) => load_rows::<3>(registers, data, &rows, columns),
        _ => {
            for &(column, target) in columns {
                for (lane, &row) in registers[target].0.iter_mut().zip(&rows) {
                    *lane = data[row as usize * width + column];
                }
            }
        }
    }
}

#[inline(always)]
fn load_rows<const W: usize>(
    registers: &mut [Register],
    data: &[u32],
    rows: &[u32; BLOCK],
    columns: &[(usize, usize)],
) {
    let (data, mut loaded) = (data.as_chunks::<W>().0, [[0; BLOCK]; W]);
    if are_consecutive(rows) {
        for (lane, row) in data[rows[0] as usize..][..BLOCK].iter().enumerate() {
            (0..W).for_each(|column| loaded[column][lane] = row[column]);
        }
    } else {
        for (lane, &row) in rows.iter().enumerate() {
            (0..W).for_each(|column| loaded[column][lane] = data[row as usize][column]);
        }
    }
    for &(column, target) in columns {
        registers[target].0 = loaded[column];
    }
}

#[inline(always)]
fn apply(registers: &mut [Register], operator: Operator, target: u16, [a, b, c]: [u16; 3]) {
    // Binds the operands' lanes as the given type, and stores the bits of the expression.
    macro_rules! each {
        ($type:ty, |$($name:ident),+| $result:expr) => {{
            $(let $name = &registers[usize::from($name)].0;)+
            let mut results = [0; BLOCK];
            for lane in 0..BLOCK {
                $(let $name: $type = bytemuck::cast($name[lane]);)+
                results[lane] = bytemuck::cast($result);
            }
            registers[usize::from(target)].0 = results;
        }};
    }
    let mask = |condition: bool| -i32::from(condition);
    match operator {
        Operator::Add => each!(f32, |a, b| a + b),
        Operator::Sub => each!(f32, |a, b| a - b),
        Operator::Mul => each!(f32, |a, b| a * b),
        Operator::Div => each!(f32, |a, b| a / b),
        Operator::DivOrZero => each!(f32, |a, b| if b.abs() > TINY { a / b } else { 0.0 }),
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
        // SIMD has no integer division, and `f64` holds every quotient exactly enough.
        Operator::IntDiv => each!(i32, |a, b| elementary::floor_to_int(f64::from(a) / f64::from(b))),
        Operator::UnsignedMin => each!(u32, |a, b| a.min(b)),
        Operator::Xor => each!(u32, |a, b| a ^ b),
        Operator::ShiftRight => each!(u32, |a, b| a.wrapping_shr(b)),
        Operator::IntLess => each!(i32, |a, b| mask(a < b)),
        Operator::IntEqual => each!(i32, |a, b| mask(a == b)),
        Operator::ToInt => {
            each!(f32, |a| elementary::floor_to_int(f64::from(a).clamp(i32::MIN.into(), i32::MAX.into())))
        }
        Operator::ToFloat => each!(i32, |a| a as f32),
        Operator::And => each!(u32, |a, b| a & b),
        Operator::Or => each!(u32, |a, b| a | b),
        Operator::Not => each!(u32, |a| !a),
        Operator::Select => each!(u32, |a, b, c| (a & b) | (!a & c)),
    }
}
