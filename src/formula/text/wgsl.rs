//! WGSL, made at run time for one variant of a formula.

use super::{Language, index, name, names, skipped_stores, statements, stores};
use crate::device::GpuFeatures;
use crate::formula::graph::{Operator, Type};
use crate::formula::program::{Program, Rows, Slot, Write};
use crate::formula::recorder::Function;

struct Wgsl;

impl Language for Wgsl {
    fn declare(kind: Type, name: &str, value: &str) -> String {
        format!("let {name}: {} = {value};", type_name(kind))
    }

    fn select(condition: &str, yes: &str, no: &str) -> String {
        format!("select({no}, {yes}, {condition})")
    }

    fn call(operator: Operator, a: &str, b: &str) -> String {
        match operator {
            Operator::Min => format!("min({a}, {b})"),
            Operator::Max => format!("max({a}, {b})"),
            Operator::Ln => format!("log({a})"),
            Operator::IntDiv => format!("i32(u32({a}) / u32({b}))"),
            Operator::UnsignedMin => format!("i32(min(u32({a}), u32({b})))"),
            Operator::WrappingMul => format!("{a} * {b}"),
            Operator::ShiftRight => format!("i32(u32({a}) >> u32({b}))"),
            Operator::ToInt => format!("i32(floor({a}))"),
            Operator::ToFloat => format!("f32({a})"),
            _ => format!("{}({a})", format!("{operator:?}").to_lowercase()),
        }
    }

    fn load(slot: &Slot, index: &str) -> String {
        format!("{}[{index}]", slot.name)
    }
}

fn type_name(kind: Type) -> &'static str {
    match kind {
        Type::Float => "f32",
        Type::Int => "i32",
        Type::Bool => "bool",
    }
}

/// `Params` and the generated functions.
pub(in crate::formula) fn header(program: &Program, functions: &[Function]) -> String {
    let field = |(name, kind): &(String, Type)| format!("    {name}: {},\n", type_name(*kind));
    let fields: String = program.interface.uniforms.iter().map(field).collect();
    let mut text = format!("struct Params {{\n{fields}}}\nvar<immediate> params: Params;\n");
    for Function { name, arguments, results } in functions {
        let arguments: Vec<_> =
            arguments.iter().map(|(name, len)| format!("{name}: array<f32, {len}>")).collect();
        let body = statements::<Wgsl>(program, &program.graph.needed_for(results.iter().copied()));
        let (arguments, len, results) = (arguments.join(", "), results.len(), names(program, results));
        text += &format!(
            "fn {name}({arguments}) -> array<f32, {len}> {{\n{body}    return array<f32, {len}>({results});\n}}\n"
        );
    }
    text
}

/// The kernel of a formula, with a binding for each slot that has a bit in `present`. With
/// `exact`, its sums are the same in any order.
pub(in crate::formula) fn kernel(
    program: &Program,
    present: u64,
    exact: bool,
    features: GpuFeatures,
) -> String {
    let Program { interface, entry, .. } = program;
    let mut text = header(program, &[]);
    let slots = interface.reads.iter().chain(&interface.writes).enumerate();
    for (binding, slot) in slots.filter(|(binding, _)| present >> binding & 1 == 1) {
        let (name, plain) = (&slot.name, type_name(slot.kind));
        let (access, cell) = match (binding < interface.reads.len(), slot.rows) {
            (true, _) => ("read", plain),
            (false, Rows::PerElement) => ("read_write", plain),
            (false, Rows::Indexed { .. }) if exact => {
                text += &include_str!("../../../shaders/exact_sums.wgsl").replace("TARGET", name);
                ("read_write", "atomic<u32>")
            }
            (false, Rows::Indexed { .. }) => {
                text += &adder(name, features);
                ("read_write", if features.float_atomics { "atomic<f32>" } else { "atomic<u32>" })
            }
        };
        text += &format!("@group(0) @binding({binding}) var<storage, {access}> {name}: array<{cell}>;\n");
    }

    let guard =
        program.guard.map_or("true".to_owned(), |slot| format!("{}[item] >= 0", interface.reads[slot].name));
    let stored = program.writes.iter().filter(|write| write.row.is_none());
    let skip: String = stored.map(|write| skipped_stores(program, &interface.writes[write.slot])).collect();
    // Threads that sum with their neighbours must all reach the barriers.
    let idle = if program.accumulates() { "!any_in_group(lane, live)" } else { "!live" };
    if program.accumulates() {
        text += include_str!("../../../shaders/accumulate.wgsl");
    }
    let body = statements::<Wgsl>(program, &program.schedule());
    let writes: String = program.writes.iter().map(|write| self::write(program, write)).collect();
    text + &format!(
        "@compute @workgroup_size(GROUP_SIZE)
fn {entry}(@builtin(workgroup_id) group: vec3<u32>, @builtin(local_invocation_index) lane: u32) {{
    let thread = group_index(group) * GROUP_SIZE + lane;
    let in_range = thread < u32(params.count);
    let item = select(0, i32(thread), in_range);
    let live = in_range && {guard};
    if in_range && !live {{ {skip} }}
    if {idle} {{ return; }}
{body}{writes}}}\n"
    )
}

fn write(program: &Program, write: &Write) -> String {
    let slot = &program.interface.writes[write.slot];
    let Some(row) = write.row else {
        return format!(
            "    if live {{ {} }}\n",
            stores(program, slot, write.values.iter().map(|&id| name(program, id)))
        );
    };
    let mut text = String::new();
    for (chunk, values) in write.values.chunks(4).enumerate() {
        let (key, vector) = (name(program, row), names(program, values) + &", 0.0f".repeat(4 - values.len()));
        text +=
            &format!("    {{\n        let sum = sum_run(lane, select(-1, {key}, live), vec4({vector}));\n");
        for part in 0..values.len() {
            let index = index(program, slot, write.row, chunk * 4 + part);
            text += &format!("        add_to_{}({index}, sum[{part}]);\n", slot.name);
        }
        text += "    }\n";
    }
    text
}

/// A pointer to storage cannot be an argument, so each array gets a function of its own.
fn adder(name: &str, features: GpuFeatures) -> String {
    let add = match features.float_atomics {
        true => format!("atomicAdd(&{name}[index], value);"),
        false => format!(
            "var seen = atomicLoad(&{name}[index]);
    loop {{
        let swap = atomicCompareExchangeWeak(&{name}[index], seen, bitcast<u32>(bitcast<f32>(seen) + value));
        if swap.exchanged {{ break; }}
        seen = swap.old_value;
    }}"
        ),
    };
    format!("fn add_to_{name}(index: i32, value: f32) {{\n    if value == 0.0 {{ return; }}\n    {add}\n}}\n")
}
