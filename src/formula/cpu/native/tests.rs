use super::*;
use crate::formula::graph::Operator::{self, *};

const OPERATORS: [Operator; 30] = [
    Add,
    Sub,
    Mul,
    Div,
    DivOrZero,
    Neg,
    Abs,
    Min,
    Max,
    Sqrt,
    Floor,
    Round,
    Detach,
    Less,
    AtMost,
    Equal,
    IntAdd,
    IntSub,
    IntMul,
    WrappingMul,
    UnsignedMin,
    Xor,
    ShiftRight,
    IntLess,
    IntEqual,
    ToInt,
    ToFloat,
    And,
    Or,
    Not,
];
/// More than the CPU has, so that some are spilled.
const REGISTERS: usize = 40;
const UNIFORMS: Range<usize> = 1..4;
const MASK: usize = 0;

fn random_registers(rng: &mut fastrand::Rng) -> Vec<Register> {
    let specials = [0.0, -0.0, 0.5, -2.5, 1e-33, 1e-31, 2_147_483_648.0, -3e9, f32::INFINITY, f32::NAN];
    let mut value = || match rng.u8(..3) {
        0 => specials[rng.usize(..specials.len())].to_bits(),
        1 => (rng.f32() * 20.0 - 10.0).to_bits(),
        _ => rng.u32(..40),
    };
    let mut registers = Vec::from_iter((0..REGISTERS).map(|_| Register(std::array::from_fn(|_| value()))));
    registers[UNIFORMS].iter_mut().for_each(|register| register.0 = [register.0[0]; BLOCK]);
    registers[MASK].0 = std::array::from_fn(|_| u32::from(rng.bool()).wrapping_neg());
    registers
}

fn random_step(operator: Operator, rng: &mut fastrand::Rng) -> Step {
    let target = rng.usize(UNIFORMS.end..REGISTERS);
    let mut operands = [(); 3].map(|()| (target + rng.usize(1..REGISTERS)) % REGISTERS);
    if operator == Select {
        operands[0] = MASK;
    }
    Step { operator, target, operands }
}

fn assert_same_bits(steps: &[(Step, bool)], rng: &mut fastrand::Rng) {
    let Some(native) = Native::compile(steps, &UNIFORMS) else {
        return assert!(!is_x86_feature_detected!("avx2"), "the CPU has AVX2, and nothing was compiled");
    };
    let mut got = random_registers(rng);
    let mut want = got.clone();
    native.run(&mut got);
    steps.iter().for_each(|(step, _)| step.interpret(&mut want));
    for register in 0..REGISTERS {
        let last_write = steps.iter().rfind(|(step, _)| step.target == register);
        if last_write.is_none_or(|&(_, is_read_afterwards)| is_read_afterwards) {
            assert_eq!(
                got[register].0,
                want[register].0,
                "after {:?}",
                last_write.map(|(step, _)| step.operator)
            );
        }
    }
}

#[test]
fn each_operator_gives_the_bits_of_the_interpreter() {
    let rng = &mut fastrand::Rng::with_seed(0);
    for operator in OPERATORS.into_iter().chain([Select]).cycle().take(1000) {
        assert_same_bits(&[(random_step(operator, rng), true)], rng);
    }
}

#[test]
fn long_runs_spill_and_reload_correctly() {
    // Only integers, as the bits of a NaN that is made from two others depend on the operands' order.
    let (rng, operators) =
        (&mut fastrand::Rng::with_seed(0), [IntAdd, IntSub, WrappingMul, Xor, Not, Select]);
    for len in 1..200 {
        let steps = (0..len).map(|_| (random_step(operators[rng.usize(..operators.len())], rng), rng.bool()));
        assert_same_bits(&Vec::from_iter(steps), rng);
    }
}
