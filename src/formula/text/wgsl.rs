//! WGSL, made at run time for one variant of a formula.

use super::{Language, index, name, names, skipped_stores, statements, stores};
use crate::device::GpuFeatures;
use crate::formula::gpu::{Access, Binding, Layout, Sums};
use crate::formula::graph::{Id, Operator, Type};
use crate::formula::module::{Constant, Function, Shared};
use crate::formula::program::{Program, Rows, Write};

/// The fields that follow a formula's uniforms, if its layout has packs or pages.
pub(in crate::formula) struct LayoutParams {
    /// The number of elements in all bands together.
    pub(in crate::formula) total_count: usize,
    /// The index of the first value in the bound page.
    pub(in crate::formula) page_start: usize,
    pub(in crate::formula) page_len: usize,
    /// Whether this launch only fetches values from the page, and writes no result.
    pub(in crate::formula) is_fetching: bool,
}

impl LayoutParams {
    const FIELDS: [&str; 4] = ["total_count", "page_start", "page_len", "is_fetching"];

    pub(in crate::formula) fn words(&self) -> [u32; 4] {
        [self.total_count as u32, self.page_start as u32, self.page_len as u32, self.is_fetching.into()]
    }
}

/// WGSL for one layout. The generated functions of a hand-written kernel load nothing, so they use the default.
#[derive(Default)]
struct Wgsl<'a> {
    layout: Option<&'a Layout>,
    /// The loads from paged bindings, in the order of their places in the scratch array.
    paged_loads: Vec<Id>,
}

impl Language for Wgsl<'_> {
    fn declare(kind: Type, name: &str, value: &str) -> String {
        format!("let {name}: {} = {value};", type_name(kind))
    }

    fn select(condition: &str, yes: &str, no: &str) -> String {
        format!("select({no}, {yes}, {condition})")
    }

    /// Flips the sign bit. The FXC compiler fuses two selects into a swap, and fails if it has folded an ordinary
    /// negation into that swap.
    fn negated_choice(value: &str, _: &str) -> String {
        format!("bitcast<f32>(bitcast<u32>({value}) ^ 0x80000000u)")
    }

    fn is_number(value: &str) -> String {
        format!("!is_nan({value})")
    }

    fn call(operator: Operator, a: &str, b: &str) -> String {
        match operator {
            Operator::Min => format!("min_or_nan({a}, {b})"),
            Operator::Max => format!("max_or_nan({a}, {b})"),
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

    fn load(&self, program: &Program, id: Id, slot: usize, index: &str) -> String {
        let binding = self.layout.and_then(|layout| layout.binding_of(slot)).expect("a loaded slot is bound");
        let buffer = buffer_name(program, binding);
        let index = index_in(program, binding, slot, index);
        let kind = type_name(program.slot(slot).kind);
        match self.paged_loads.iter().position(|&load| load == id) {
            Some(place) => {
                format!("bitcast<{kind}>(fetch_from_{buffer}({index}, {place} * params.count + item, live))")
            }
            None if binding.is_pack() => format!("bitcast<{kind}>({buffer}[{index}])"),
            None => format!("{buffer}[{index}]"),
        }
    }
}

fn type_name(kind: Type) -> &'static str {
    match kind {
        Type::Float => "f32",
        Type::Int => "i32",
        Type::Bool => "bool",
    }
}

/// The text that precedes a hand-written kernel: its `Params`, its constants and its generated functions.
pub(in crate::formula) fn header(program: &Program, shared: &Shared) -> String {
    let mut text = params_struct(program, &[]);
    for Constant { name, value, is_unsigned } in &shared.constants {
        text += &format!("const {name} = {value}{};\n", if *is_unsigned { "u" } else { "" });
    }
    for Function { name, arguments, results } in &shared.functions {
        let arguments: Vec<_> =
            arguments.iter().map(|(name, len)| format!("{name}: array<f32, {len}>")).collect();
        let body = statements(&Wgsl::default(), program, &program.graph.needed_for(results.iter().copied()));
        let arguments = arguments.join(", ");
        let len = results.len();
        let results = names(program, results);
        text += &format!(
            "fn {name}({arguments}) -> array<f32, {len}> {{\n{body}    return array<f32, {len}>({results});\n}}\n"
        );
    }
    text
}

/// Declares the uniforms as push constants, followed by integer fields with the names in `more_integers`.
fn params_struct(program: &Program, more_integers: &[&str]) -> String {
    let uniforms = program.interface.uniforms.iter().map(|(name, kind)| (name.as_str(), *kind));
    let fields = uniforms.chain(more_integers.iter().map(|&name| (name, Type::Int)));
    let fields: String = fields.map(|(name, kind)| format!("    {name}: {},\n", type_name(kind))).collect();
    format!("struct Params {{\n{fields}}}\nvar<immediate> params: Params;\n")
}

/// The kernel of a formula, with its arrays bound as `layout` says.
pub(in crate::formula) fn kernel(program: &Program, layout: &Layout, features: GpuFeatures) -> String {
    declarations(program, layout, features) + &entry_point(program, layout)
}

/// The uniforms, the buffers and the helper functions of a formula's kernel.
fn declarations(program: &Program, layout: &Layout, features: GpuFeatures) -> String {
    let mut text = params_struct(program, if layout.is_plain() { &[] } else { &LayoutParams::FIELDS });
    for binding in &layout.bindings {
        text += &declare_binding(program, layout, binding, features);
    }
    if layout.fetches() {
        let number = program.interface.reads.len() + program.interface.writes.len();
        text += &format!("@group(0) @binding({number}) var<storage, read_write> fetched: array<u32>;\n");
    }
    if program.accumulates() {
        text += include_str!("../../../shaders/vote.wgsl");
        text += include_str!("../../../shaders/formula/accumulate.wgsl");
    }
    text
}

/// The main function, which runs one thread for each element. An element is `live` unless the guard skips it.
fn entry_point(program: &Program, layout: &Layout) -> String {
    let Program { interface, entry, .. } = program;
    let guard =
        program.guard.map_or("true".to_owned(), |slot| format!("{}[item] >= 0", interface.reads[slot].name));
    let stored = program.writes.iter().filter(|write| write.row.is_none());
    let skip: String = stored.map(|write| skipped_stores(program, &interface.writes[write.slot])).collect();

    // Threads that sum with their neighbours must all reach the barriers, so only a whole workgroup may return.
    let idle = if program.accumulates() { "!any_in_group(lane, live)" } else { "!live" };

    let starts: String = layout.bindings.iter().map(|binding| starts_in_pack(program, binding)).collect();
    let lot = if layout.sums == Sums::Tiered { "    draw_lot(u32(params.first) + thread);\n" } else { "" };
    let body = body(program, layout);
    let writes: String = program.writes.iter().map(|write| self::write(program, layout, write)).collect();
    format!(
        "@compute @workgroup_size(GROUP_SIZE)
fn {entry}(@builtin(workgroup_id) group: vec3<u32>, @builtin(local_invocation_index) lane: u32) {{
    let thread = group_index(group) * GROUP_SIZE + lane;
    let in_range = thread < u32(params.count);
    let item = select(0, i32(thread), in_range);
    let live = in_range && {guard};
    if in_range && !live {{ {skip} }}
    if {idle} {{ return; }}
{starts}{lot}{body}{writes}}}\n"
    )
}

/// The loads and the arithmetic. Paged loads come first, so that a launch which only fetches can stop after them.
fn body(program: &Program, layout: &Layout) -> String {
    let language = Wgsl { layout: Some(layout), paged_loads: layout.paged_loads(program) };
    let fetching = program.graph.needed_for(language.paged_loads.iter().copied());
    let mut rest = program.schedule();
    rest.retain(|id| fetching.binary_search(id).is_err());
    let stop = if layout.fetches() { "    if params.is_fetching != 0 { return; }\n" } else { "" };
    statements(&language, program, &fetching) + stop + &statements(&language, program, &rest)
}

fn buffer_name<'a>(program: &'a Program, binding: &Binding) -> &'a str {
    match binding.access {
        _ if !binding.is_pack() => &program.slot(binding.slots[0]).name,
        Access::Read => "packed_inputs",
        Access::Store | Access::Add => "packed_sums",
    }
}

/// Declares the variable of a binding, and the functions that access it. WGSL cannot pass a storage pointer as an
/// argument, so each binding gets its own copy of the functions, with its name in place of `ARRAY`.
fn declare_binding(program: &Program, layout: &Layout, binding: &Binding, features: GpuFeatures) -> String {
    let own_type = type_name(program.slot(binding.slots[0]).kind);
    let (cell, functions) = match binding.access {
        Access::Read if binding.is_paged => ("u32", include_str!("../../../shaders/formula/fetch.wgsl")),
        Access::Read if binding.is_pack() => ("u32", ""),
        Access::Read | Access::Store => (own_type, ""),
        Access::Add => add_function(layout.sums, features),
    };
    let number = binding.slots[0];
    let name = buffer_name(program, binding);
    let mode = if binding.access == Access::Read { "read" } else { "read_write" };
    let variable = format!("@group(0) @binding({number}) var<storage, {mode}> {name}: array<{cell}>;\n");
    variable + &functions.replace("ARRAY", name)
}

/// The element type of an array of sums, and the source of its function `add_to_ARRAY`.
fn add_function(sums: Sums, features: GpuFeatures) -> (&'static str, &'static str) {
    match (sums, features.float_atomics) {
        (Sums::Floats, true) => ("atomic<f32>", include_str!("../../../shaders/formula/add_floats.wgsl")),
        (Sums::Floats, false) => {
            ("atomic<u32>", include_str!("../../../shaders/formula/add_by_swapping.wgsl"))
        }
        (Sums::Tiered, true) => ("atomic<f32>", include_str!("../../../shaders/formula/add_in_tiers.wgsl")),
        (Sums::Tiered, false) => {
            ("atomic<u32>", include_str!("../../../shaders/formula/add_in_tiers_by_swapping.wgsl"))
        }
        (Sums::Exact, _) => ("atomic<u32>", include_str!("../../../shaders/formula/add_exactly.wgsl")),
    }
}

/// Declares where each member of a pack starts. Their lengths follow from the uniforms.
fn starts_in_pack(program: &Program, binding: &Binding) -> String {
    let mut text = String::new();
    if !binding.is_pack() {
        return text;
    }
    let mut start = "0".to_owned();
    for slot in binding.slots.iter().map(|&slot| program.slot(slot)) {
        text += &format!("    let start_of_{}: i32 = {start};\n", slot.name);
        let rows = match slot.rows {
            Rows::PerElement => "params.total_count".to_owned(),
            Rows::Indexed { last_row } => format!("(params.{} + 1)", program.interface.uniforms[last_row].0),
        };
        start = format!("start_of_{} + {rows} * {}", slot.name, slot.width);
    }
    text
}

/// Turns an index into a slot's array into one into its binding.
fn index_in(program: &Program, binding: &Binding, slot: usize, index: &str) -> String {
    let slot = program.slot(slot);
    match slot.rows {
        _ if !binding.is_pack() => index.to_owned(),
        Rows::PerElement => format!("start_of_{} + params.first * {} + {index}", slot.name, slot.width),
        Rows::Indexed { .. } => format!("start_of_{} + {index}", slot.name),
    }
}

/// The statements that store a row of results, or add it to a shared row.
fn write(program: &Program, layout: &Layout, write: &Write) -> String {
    let number = program.interface.reads.len() + write.slot;
    let slot = program.slot(number);
    let Some(row) = write.row else {
        let values = write.values.iter().map(|&id| name(program, id));
        return format!("    if live {{ {} }}\n", stores(program, slot, values));
    };

    // Neighbouring threads first sum their terms among themselves, four columns at a time.
    let binding = layout.binding_of(number).expect("a written slot is bound");
    let row_name = name(program, row);
    let mut text = String::new();
    for (chunk, values) in write.values.chunks(4).enumerate() {
        let vector = names(program, values) + &", 0.0f".repeat(4 - values.len());
        text += &format!(
            "    {{\n        let sum = sum_run(lane, select(-1, {row_name}, live), vec4({vector}));\n"
        );
        for part in 0..values.len() {
            let in_slot = index(program, slot, write.row, chunk * 4 + part);
            let in_binding = index_in(program, binding, number, &in_slot);
            let statement = addition(program, layout, binding, &in_binding, &format!("sum[{part}]"));
            text += &format!("        {statement}\n");
        }
        text += "    }\n";
    }
    text
}

/// The statement that adds `value` to a sum. The kernel runs once for each page of sums, and each term must be added
/// in exactly one of those runs.
fn addition(program: &Program, layout: &Layout, binding: &Binding, index: &str, value: &str) -> String {
    let buffer = buffer_name(program, binding);
    if binding.is_paged {
        let in_page = format!("{index} - params.page_start");
        format!("if u32({in_page}) < u32(params.page_len) {{ add_to_{buffer}({in_page}, {value}); }}")
    } else if layout.pages(Access::Add) > 1 {
        format!("if params.page_start == 0 {{ add_to_{buffer}({index}, {value}); }}")
    } else {
        format!("add_to_{buffer}({index}, {value});")
    }
}
