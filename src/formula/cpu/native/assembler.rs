//! The AVX2 instructions of each operator, in the VEX encoding of Intel's manual (volume 2, section 2.3).

use crate::formula::graph::Operator;
use crate::math::TINY;

/// The 32-bit lanes of one AVX2 register.
const LANES: usize = 8;
/// The number of AVX2 registers that hold values. The other two of the sixteen are scratch within one operator.
pub(super) const CPU_REGISTERS: usize = 14;
const SCRATCH: [usize; 2] = [14, 15];

/// A compiled loop. Its arguments are, in the order of the System V ABI:
///
/// `rdi`, a cursor that starts at the first lane of the block's first register; `rsi`, the constants; `rdx`, the
/// first lane again, which stays put; and `rcx`, the address at which the cursor stops.
pub(super) type Entry = unsafe extern "sysv64" fn(*mut u32, &Constants, *mut u32, *mut u32);
pub(super) type Constants = [[u32; LANES]; 6];

/// The rows of [`CONSTANTS`], in order.
#[derive(Clone, Copy)]
enum Constant {
    Ones,
    Sign,
    Magnitude,
    ShiftMask,
    Tiny,
    /// 2³¹, the least float that is too large for an `i32`.
    IntLimit,
}

pub(super) static CONSTANTS: Constants = [
    [u32::MAX; LANES],
    [1 << 31; LANES],
    [u32::MAX >> 1; LANES],
    [31; LANES],
    [TINY.to_bits(); LANES],
    [2_147_483_648f32.to_bits(); LANES],
];

/// Where an operand is. Offsets are in bytes.
#[derive(Clone, Copy)]
pub(super) enum Place {
    /// One of the AVX2 registers.
    Cpu(usize),
    /// An offset from the cursor: the lanes of a block's register that this iteration computes.
    CurrentLanes(usize),
    /// An offset from the start of the block's first register, the same in every iteration.
    FirstLanes(usize),
    /// An offset into [`CONSTANTS`].
    Constants(usize),
}

impl From<usize> for Place {
    fn from(register: usize) -> Self {
        Self::Cpu(register)
    }
}

impl From<Constant> for Place {
    fn from(constant: Constant) -> Self {
        Self::Constants(constant as usize * size_of::<[u32; LANES]>())
    }
}

/// An instruction's implied prefix (VEX.pp), opcode map (VEX.mmmmm), opcode and optional immediate byte.
#[derive(Clone, Copy)]
struct Opcode(u8, u8, u8, Option<u8>);

const LOAD: Opcode = Opcode(0, 1, 0x10, None);
const STORE: Opcode = Opcode(0, 1, 0x11, None);
const SQRT: Opcode = Opcode(0, 1, 0x51, None);
const AND: Opcode = Opcode(0, 1, 0x54, None);
const OR: Opcode = Opcode(0, 1, 0x56, None);
const XOR: Opcode = Opcode(0, 1, 0x57, None);
const ADD: Opcode = Opcode(0, 1, 0x58, None);
const MUL: Opcode = Opcode(0, 1, 0x59, None);
const SUB: Opcode = Opcode(0, 1, 0x5c, None);
const MIN: Opcode = Opcode(0, 1, 0x5d, None);
const DIV: Opcode = Opcode(0, 1, 0x5e, None);
const MAX: Opcode = Opcode(0, 1, 0x5f, None);
const EQUAL: Opcode = Opcode(0, 1, 0xc2, Some(0x00));
const LESS: Opcode = Opcode(0, 1, 0xc2, Some(0x11));
const AT_MOST: Opcode = Opcode(0, 1, 0xc2, Some(0x12));
const AT_LEAST: Opcode = Opcode(0, 1, 0xc2, Some(0x1d));
const GREATER_OR_NAN: Opcode = Opcode(0, 1, 0xc2, Some(0x16));
const ROUND: Opcode = Opcode(1, 3, 0x08, Some(8));
const FLOOR: Opcode = Opcode(1, 3, 0x08, Some(9));
const TO_FLOAT: Opcode = Opcode(0, 1, 0x5b, None);
const TRUNCATE: Opcode = Opcode(2, 1, 0x5b, None);
const INT_GREATER: Opcode = Opcode(1, 1, 0x66, None);
const INT_EQUAL: Opcode = Opcode(1, 1, 0x76, None);
const INT_SUB: Opcode = Opcode(1, 1, 0xfa, None);
const INT_ADD: Opcode = Opcode(1, 1, 0xfe, None);
const UNSIGNED_MIN: Opcode = Opcode(1, 2, 0x3b, None);
const INT_MUL: Opcode = Opcode(1, 2, 0x40, None);
const SHIFT_RIGHT: Opcode = Opcode(1, 2, 0x45, None);

/// `vblendvps`, which names its mask register in the high half of the immediate byte.
const fn blend_by(mask: usize) -> Opcode {
    Opcode(1, 3, 0x4a, Some((mask as u8) << 4))
}

/// The machine code of a loop over the lanes of a block, while it is being written.
#[derive(Default)]
pub(super) struct Assembler(Vec<u8>);

impl Assembler {
    pub(super) fn load(&mut self, target: usize, source: Place) {
        self.unary(LOAD, target, source);
    }

    pub(super) fn store(&mut self, target: Place, source: usize) {
        self.unary(STORE, source, target);
    }

    /// Emits an operator on CPU registers. The target may be one of the operands.
    pub(super) fn apply(&mut self, operator: Operator, target: usize, [a, b, c]: [usize; 3]) {
        let [first, second] = SCRATCH;
        match operator {
            Operator::Add => self.binary(ADD, target, a, b),
            Operator::Sub => self.binary(SUB, target, a, b),
            Operator::Mul => self.binary(MUL, target, a, b),
            Operator::Div => self.binary(DIV, target, a, b),
            Operator::DivOrZero => {
                self.binary(AND, first, b, Constant::Magnitude);
                self.binary(GREATER_OR_NAN, first, first, Constant::Tiny);
                self.binary(DIV, second, a, b);
                self.binary(AND, target, first, second);
            }
            Operator::Neg => self.binary(XOR, target, a, Constant::Sign),
            Operator::Abs => self.binary(AND, target, a, Constant::Magnitude),
            // On a tie or a NaN, `vminps` and `vmaxps` give their last operand, which must be `a`.
            Operator::Min => self.binary(MIN, target, b, a),
            Operator::Max => self.binary(MAX, target, b, a),
            Operator::Sqrt => self.unary(SQRT, target, a),
            Operator::Floor => self.unary(FLOOR, target, a),
            Operator::Round => self.unary(ROUND, target, a),
            Operator::Detach => self.unary(LOAD, target, a),
            Operator::Less => self.binary(LESS, target, a, b),
            Operator::AtMost => self.binary(AT_MOST, target, a, b),
            Operator::Equal => self.binary(EQUAL, target, a, b),
            Operator::IntAdd => self.binary(INT_ADD, target, a, b),
            Operator::IntSub => self.binary(INT_SUB, target, a, b),
            Operator::IntMul | Operator::WrappingMul => self.binary(INT_MUL, target, a, b),
            Operator::UnsignedMin => self.binary(UNSIGNED_MIN, target, a, b),
            Operator::Xor => self.binary(XOR, target, a, b),
            Operator::ShiftRight => {
                self.binary(AND, first, b, Constant::ShiftMask);
                self.binary(SHIFT_RIGHT, target, a, first);
            }
            Operator::IntLess => self.binary(INT_GREATER, target, b, a),
            Operator::IntEqual => self.binary(INT_EQUAL, target, a, b),
            // For a value that is out of range, truncation gives `i32::MIN`. Its bits are then inverted to `i32::MAX`
            // if the value is too large, and cleared if it is NaN.
            Operator::ToInt => {
                self.unary(FLOOR, first, a);
                self.unary(TRUNCATE, first, first);
                self.binary(AT_LEAST, second, a, Constant::IntLimit);
                self.binary(XOR, first, first, second);
                self.binary(EQUAL, second, a, a);
                self.binary(AND, target, first, second);
            }
            Operator::ToFloat => self.unary(TO_FLOAT, target, a),
            Operator::And => self.binary(AND, target, a, b),
            Operator::Or => self.binary(OR, target, a, b),
            Operator::Not => self.binary(XOR, target, a, Constant::Ones),
            Operator::Select => self.binary(blend_by(a), target, c, b),
            Operator::Exp | Operator::Ln | Operator::IntDiv => unreachable!("{operator:?} is not simple"),
        }
    }

    /// Appends the loop's branch and the return, and gives the code of a whole [`Entry`].
    pub(super) fn finish(mut self) -> Vec<u8> {
        self.0.extend([0x48, 0x83, 0xc7, size_of::<[u32; LANES]>() as u8]); // add rdi, 32
        self.0.extend([0x48, 0x39, 0xcf, 0x0f, 0x82]); // cmp rdi, rcx; jb
        self.0.extend((-(self.0.len() as i32 + 4)).to_le_bytes()); // to the start
        self.0.extend([0xc5, 0xf8, 0x77, 0xc3]); // vzeroupper; ret
        self.0
    }

    /// An instruction with one operand leaves VEX.vvvv as all ones, which is how register 0 is encoded.
    fn unary(&mut self, opcode: Opcode, target: usize, operand: impl Into<Place>) {
        self.binary(opcode, target, 0, operand);
    }

    /// Encodes `target = opcode(left, right)` with the three-byte VEX prefix. Only `right` may be in memory.
    fn binary(&mut self, opcode: Opcode, target: usize, left: usize, right: impl Into<Place>) {
        const RDX: usize = 2;
        const RSI: usize = 6;
        const RDI: usize = 7;
        const THREE_BYTE_VEX: u8 = 0xc4;
        /// VEX.X, which is inverted, for an address without an index register.
        const NO_INDEX: u8 = 0x40;
        /// VEX.L, which selects 256-bit vectors.
        const FULL_WIDTH: u8 = 0b100;
        const BASE_AND_OFFSET: u8 = 0x80;
        const REGISTER_DIRECT: u8 = 0xc0;

        let (right, offset) = match right.into() {
            Place::Cpu(register) => (register, None),
            Place::CurrentLanes(offset) => (RDI, Some(offset)),
            Place::Constants(offset) => (RSI, Some(offset)),
            Place::FirstLanes(offset) => (RDX, Some(offset)),
        };
        let Opcode(prefix, map, opcode, immediate) = opcode;
        let [target, left, right] = [target, left, right].map(|register| register as u8);

        // The prefix stores the high bits of `target` and `right` inverted, and all of `left` inverted.
        let high_bits = (!target & 8) << 4 | NO_INDEX | (!right & 8) << 2;
        self.0.extend([THREE_BYTE_VEX, high_bits | map, (!left & 15) << 3 | FULL_WIDTH | prefix, opcode]);

        // The ModR/M byte has the addressing mode, and the low bits of `target` and `right`.
        let mode = if offset.is_some() { BASE_AND_OFFSET } else { REGISTER_DIRECT };
        self.0.push(mode | (target & 7) << 3 | right & 7);
        if let Some(offset) = offset {
            self.0.extend((offset as u32).to_le_bytes());
        }
        self.0.extend(immediate);
    }
}
