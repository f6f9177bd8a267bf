//! Translates a shader with naga, under the options that wgpu uses for Vulkan, DirectX 12 and Metal.

use std::error::Error;
use std::path::Path;

use naga::back::pipeline_constants::process_overrides;
use naga::back::{hlsl, msl, spv};
use naga::proc::{BoundsCheckPolicies, BoundsCheckPolicy};
use naga::valid::{Capabilities, ModuleInfo, ValidationFlags, Validator};
use naga::{AddressSpace, GlobalVariable, Module, ShaderStage, StorageAccess};

type Outcome<T> = Result<T, Box<dyn Error>>;

/// WebGPU's default limits, and the push constants that every Vulkan driver has.
const STORAGE_BUFFERS: usize = 8;
const WORKGROUP_BYTES: u32 = 16384;
const WORKGROUP_THREADS: u32 = 256;
const IMMEDIATE_BYTES: u32 = 128;

const BOUNDS_CHECKS: BoundsCheckPolicies = BoundsCheckPolicies {
    index: BoundsCheckPolicy::Restrict,
    buffer: BoundsCheckPolicy::Restrict,
    image_load: BoundsCheckPolicy::Restrict,
    binding_array: BoundsCheckPolicy::Unchecked,
};

/// Writes `.spv`, `.metal` and `.hlsl` files beside `path`.
pub(super) fn write_beside(path: &Path, shader: &str, entry: &str) -> Outcome<()> {
    let module = naga::front::wgsl::parse_str(shader).map_err(|error| error.emit_to_string(shader))?;
    let optional = Capabilities::SHADER_FLOAT32_ATOMIC
        | Capabilities::SHADER_INT64
        | Capabilities::SHADER_INT64_ATOMIC_MIN_MAX;
    let info = Validator::new(ValidationFlags::all(), Capabilities::IMMEDIATES | optional)
        .validate(&module)
        .map_err(|error| error.emit_to_string(shader))?;
    // This drops what the entry point does not use, as wgpu does.
    let stage = (ShaderStage::Compute, entry);
    let (module, info) = process_overrides(&module, &info, Some(stage), &Default::default())?;
    check_limits(&module)?;

    std::fs::write(path.with_extension("spv"), bytemuck::cast_slice(&to_spirv(&module, &info)?))?;
    std::fs::write(path.with_extension("metal"), to_msl(&module, &info, entry)?)?;
    // DirectX has no float atomics, so wgpu never gives it such a shader.
    if !shader.contains("atomic<f32>") {
        std::fs::write(path.with_extension("hlsl"), to_hlsl(&module, &info)?)?;
    }
    Ok(())
}

fn variables(module: &Module) -> impl Iterator<Item = &GlobalVariable> {
    module.global_variables.iter().map(|(_, variable)| variable)
}

fn check_limits(module: &Module) -> Outcome<()> {
    let sizes_in = |space| {
        let chosen = variables(module).filter(move |variable| variable.space == space);
        chosen.map(|variable| module.types[variable.ty].inner.size(module.to_ctx()))
    };
    let buffers = variables(module).filter(|variable| variable.binding.is_some()).count();
    // WebGPU rounds each workgroup variable up to 16 bytes.
    let workgroup_bytes = sizes_in(AddressSpace::WorkGroup).map(|size| size.next_multiple_of(16)).sum();
    let uses = [
        ("storage buffers", buffers as u32, STORAGE_BUFFERS as u32),
        ("bytes of workgroup memory", workgroup_bytes, WORKGROUP_BYTES),
        ("threads in a workgroup", module.entry_points[0].workgroup_size.iter().product(), WORKGROUP_THREADS),
        ("bytes of push constants", sizes_in(AddressSpace::Immediate).sum(), IMMEDIATE_BYTES),
    ];
    match uses.into_iter().find(|(_, used, limit)| used > limit) {
        Some((what, used, limit)) => Err(format!("it has {used} {what}, and the limit is {limit}").into()),
        None => Ok(()),
    }
}

fn to_spirv(module: &Module, info: &ModuleInfo) -> Outcome<Vec<u32>> {
    let options = spv::Options {
        lang_version: (1, 6),
        bounds_check_policies: BOUNDS_CHECKS,
        zero_initialize_workgroup_memory: spv::ZeroInitializeWorkgroupMemoryMode::None,
        ..Default::default()
    };
    Ok(spv::write_vec(module, info, &options, None)?)
}

fn to_hlsl(module: &Module, info: &ModuleInfo) -> Outcome<String> {
    let has_wide_atomics = module.types.iter().any(|(_, kind)| kind.inner.scalar_width() == Some(8));
    let options = hlsl::Options {
        // Only DXC has the later model. FXC compiles the other.
        shader_model: if has_wide_atomics { hlsl::ShaderModel::V6_6 } else { hlsl::ShaderModel::V5_1 },
        immediates_target: Some(hlsl::BindTarget::default()),
        zero_initialize_workgroup_memory: false,
        ..Default::default()
    };
    let mut text = String::new();
    hlsl::Writer::new(&mut text, &options, &Default::default()).write(module, info, None)?;
    Ok(text)
}

fn to_msl(module: &Module, info: &ModuleInfo, entry: &str) -> Outcome<String> {
    let mut resources =
        msl::EntryPointResources { immediates_buffer: Some(0), sizes_buffer: Some(1), ..Default::default() };
    for (variable, slot) in variables(module).filter(|variable| variable.binding.is_some()).zip(2..) {
        let mutable = variable.space != AddressSpace::Storage { access: StorageAccess::LOAD };
        let target = msl::BindTarget { buffer: Some(slot), mutable, ..Default::default() };
        resources.resources.extend(variable.binding.map(|binding| (binding, target)));
    }
    let options = msl::Options {
        lang_version: (3, 1),
        per_entry_point_map: [(entry.to_owned(), resources)].into(),
        fake_missing_bindings: false,
        bounds_check_policies: BOUNDS_CHECKS,
        zero_initialize_workgroup_memory: false,
        ..Default::default()
    };
    Ok(msl::write_string(module, info, &options, &Default::default())?.0)
}
