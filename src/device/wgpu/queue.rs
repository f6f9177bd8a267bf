//! Memory, pipelines and command submission on an open wgpu device.

use std::collections::HashMap;
use std::ops::Range;
use std::path::Path;
use std::sync::{Arc, Mutex, mpsc};

use crate::device::gpu::GROUPS_PER_ROW;
use crate::device::memory::{mebibytes, refused};
use crate::device::{Arg, Gpu, GpuFeatures, Kernel, Memory, WORD, lock};
use crate::{Error, Result};

/// Names a folder in which to save each shader that is compiled.
const SHADER_FOLDER: &str = "FERRO3D_SHADERS";
/// Commands are submitted in batches of this size. A submission costs more than a small kernel, but the GPU is idle
/// until one is made.
const COMMANDS_PER_SUBMISSION: usize = 16;
/// Transfers go in pieces, so that a large array needs no staging buffer of its own size.
const STAGING_WORDS: usize = 16 << 20;

/// A kernel's module, entry point and variant.
type PipelineKey = (&'static str, String, [u64; 4]);

pub(super) struct WgpuGpu {
    name: String,
    device: wgpu::Device,
    queue: wgpu::Queue,
    features: GpuFeatures,
    /// The most words that the adapter binds. Tests make the features' window smaller than this.
    max_binding: usize,
    pipelines: Mutex<HashMap<PipelineKey, wgpu::ComputePipeline>>,
    pending: Mutex<Pending>,
    /// An error that wgpu reported through a callback, for the next call to return.
    failure: Arc<Mutex<Option<Failure>>>,
}

/// Commands that have been recorded and not yet submitted.
#[derive(Default)]
struct Pending {
    /// Consecutive launches share one pass, since starting a pass costs about as much as a small kernel. wgpu still puts
    /// barriers between them. The pass is declared first, so that it ends before its encoder is dropped.
    pass: Option<wgpu::ComputePass<'static>>,
    encoder: Option<wgpu::CommandEncoder>,
    commands: usize,
}

impl Pending {
    /// The encoder, for a command that cannot be inside a pass.
    fn encoder(&mut self, device: &wgpu::Device) -> &mut wgpu::CommandEncoder {
        self.pass = None;
        self.encoder.get_or_insert_with(|| device.create_command_encoder(&Default::default()))
    }

    fn pass(&mut self, device: &wgpu::Device) -> &mut wgpu::ComputePass<'static> {
        let pass = match self.pass.take() {
            Some(open) => open,
            None => self.encoder(device).begin_compute_pass(&Default::default()).forget_lifetime(),
        };
        self.pass.insert(pass)
    }
}

enum Failure {
    /// An error that is reported once, after which the device can go on.
    Error(wgpu::Error),
    /// The device is gone, and every later call reports that.
    Lost(String),
}

impl WgpuGpu {
    pub(super) fn new(name: String, device: wgpu::Device, queue: wgpu::Queue, features: GpuFeatures) -> Self {
        let failure = Arc::new(Mutex::new(None));
        // Without a handler, wgpu panics on any error.
        let slot = Arc::clone(&failure);
        device.on_uncaptured_error(Arc::new(move |error| {
            lock(&slot).get_or_insert(Failure::Error(error));
        }));
        let slot = Arc::clone(&failure);
        device.set_device_lost_callback(move |_, message| *lock(&slot) = Some(Failure::Lost(message)));

        let max_binding = super::limits::max_binding(&device.limits());
        Self {
            name,
            device,
            queue,
            features,
            max_binding,
            pipelines: Mutex::default(),
            pending: Mutex::default(),
            failure,
        }
    }

    /// Returns the failure that wgpu has reported since the last check, if any.
    fn check(&self) -> Result<()> {
        let mut failure = lock(&self.failure);
        if let Some(Failure::Lost(message)) = &*failure {
            return Err(Error::backend(&self.name, format_args!("the device was lost: {message}")));
        }
        match failure.take() {
            Some(Failure::Error(wgpu::Error::OutOfMemory { source })) => {
                Err(Error::out_of_memory(&self.name, source))
            }
            Some(Failure::Error(error)) => Err(Error::backend(&self.name, error)),
            _ => Ok(()),
        }
    }

    fn create_buffer(&self, words: usize, usage: wgpu::BufferUsages) -> Result<wgpu::Buffer> {
        if bytes(words) > self.device.limits().max_buffer_size {
            return Err(refused(&self.name, words));
        }
        let scope = self.device.push_error_scope(wgpu::ErrorFilter::OutOfMemory);
        let mapped_at_creation = usage.contains(wgpu::BufferUsages::MAP_WRITE);
        let descriptor =
            wgpu::BufferDescriptor { label: None, size: bytes(words), usage, mapped_at_creation };
        let buffer = self.device.create_buffer(&descriptor);
        match pollster::block_on(scope.pop()) {
            Some(_) => Err(refused(&self.name, words)),
            None => self.check().map(|()| buffer),
        }
    }

    /// Records a command that is not a launch.
    fn record(&self, command: impl FnOnce(&mut wgpu::CommandEncoder)) -> Result<()> {
        self.add_to_batch(|pending| command(pending.encoder(&self.device)))
    }

    /// Records one command, and submits the batch if it is full.
    fn add_to_batch(&self, command: impl FnOnce(&mut Pending)) -> Result<()> {
        let mut pending = lock(&self.pending);
        command(&mut pending);
        pending.commands += 1;
        if pending.commands >= COMMANDS_PER_SUBMISSION {
            self.submit(&mut pending);
        }
        self.check()
    }

    fn submit(&self, pending: &mut Pending) {
        pending.pass = None;
        self.queue.submit(std::mem::take(pending).encoder.map(wgpu::CommandEncoder::finish));
    }

    /// Waits for all submitted work.
    fn wait(&self) -> Result<()> {
        let polled = self.device.poll(wgpu::PollType::wait_indefinitely());
        self.check()?;
        polled.map(drop).map_err(|error| Error::backend(&self.name, error))
    }

    /// The pipeline of a kernel, which is compiled at its first use.
    fn pipeline(
        &self,
        kernel: &Kernel<'_>,
        args: &[Arg<'_>],
        params: &[u32],
    ) -> Result<wgpu::ComputePipeline> {
        let key = (kernel.module, kernel.entry.to_owned(), kernel.variant);
        if let Some(pipeline) = lock(&self.pipelines).get(&key) {
            return Ok(pipeline.clone());
        }

        if let Some(folder) = std::env::var_os(SHADER_FOLDER) {
            kernel.save_shaders(self.features, Path::new(&folder))?;
        }
        let scope = self.device.push_error_scope(wgpu::ErrorFilter::Validation);
        let pipeline = self.compile(kernel, args, params);
        if let Some(error) = pollster::block_on(scope.pop()) {
            return Err(Error::backend(&self.name, format_args!("compiling {}: {error}", kernel.entry)));
        }
        self.check()?;
        lock(&self.pipelines).insert(key, pipeline.clone());
        Ok(pipeline)
    }

    /// By default wgpu gives every loop a 64-bit counter that ends it at last, which also keeps drivers from unrolling it.
    /// That is left on only for shaders that retry an atomic operation.
    fn shader_module(&self, label: Option<&str>, text: String) -> wgpu::ShaderModule {
        let checks = wgpu::ShaderRuntimeChecks {
            force_loop_bounding: text.contains("loop {"),
            ..wgpu::ShaderRuntimeChecks::checked()
        };
        let source = wgpu::ShaderSource::Wgsl(text.into());
        // SAFETY: the other checks stay on, so this only promises that every `for` and `while` ends. In our shaders each
        // one moves an integer toward a fixed limit, halves a range or descends a tree, whatever the floats are.
        unsafe {
            self.device.create_shader_module_trusted(wgpu::ShaderModuleDescriptor { label, source }, checks)
        }
    }

    fn compile(&self, kernel: &Kernel<'_>, args: &[Arg<'_>], params: &[u32]) -> wgpu::ComputePipeline {
        let label = Some(kernel.entry);
        let module = self.shader_module(label, kernel.shader(self.features));

        let entries = bound(args).map(|(binding, arg, _)| wgpu::BindGroupLayoutEntry {
            binding,
            visibility: wgpu::ShaderStages::COMPUTE,
            ty: wgpu::BindingType::Buffer {
                ty: wgpu::BufferBindingType::Storage { read_only: !arg.writable },
                has_dynamic_offset: false,
                min_binding_size: None,
            },
            count: None,
        });
        let entries = &entries.collect::<Vec<_>>();
        let bindings =
            self.device.create_bind_group_layout(&wgpu::BindGroupLayoutDescriptor { label, entries });
        let layout = self.device.create_pipeline_layout(&wgpu::PipelineLayoutDescriptor {
            label,
            bind_group_layouts: &[Some(&bindings)],
            immediate_size: size_of_val(params) as u32,
        });

        self.device.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
            label,
            layout: Some(&layout),
            module: &module,
            entry_point: label,
            compilation_options: wgpu::PipelineCompilationOptions {
                zero_initialize_workgroup_memory: false,
                ..Default::default()
            },
            cache: None,
        })
    }
}

impl Gpu for WgpuGpu {
    fn features(&self) -> GpuFeatures {
        self.features
    }

    fn allocate(&self, words: usize) -> Result<Memory> {
        use wgpu::BufferUsages as Usage;
        let buffer = self.create_buffer(words, Usage::STORAGE | Usage::COPY_SRC | Usage::COPY_DST)?;
        Ok(Memory::Handle(Box::new(buffer)))
    }

    fn clear(&self, memory: &Memory, words: usize) -> Result<()> {
        self.record(|encoder| encoder.clear_buffer(handle(memory), 0, Some(bytes(words))))
    }

    fn upload(&self, data: &[u32], memory: &Memory) -> Result<()> {
        for (index, piece) in data.chunks(STAGING_WORDS).enumerate() {
            // Waiting frees the previous piece's staging buffer.
            if index > 0 {
                self.synchronize()?;
            }

            // `Queue::write_buffer` is avoided, because wgpu loses the device if it cannot allocate that call's
            // staging buffer.
            let usage = wgpu::BufferUsages::MAP_WRITE | wgpu::BufferUsages::COPY_SRC;
            let staging = self.create_buffer(piece.len(), usage)?;
            staging
                .get_mapped_range_mut(..)
                .map_err(|error| Error::backend(&self.name, error))?
                .copy_from_slice(bytemuck::cast_slice(piece));
            staging.unmap();
            let offset = bytes(index * STAGING_WORDS);
            self.record(|encoder| encoder.copy_buffer_to_buffer(&staging, 0, handle(memory), offset, None))?;
        }
        Ok(())
    }

    fn download(&self, memory: &Memory, data: &mut [u32]) -> Result<()> {
        let usage = wgpu::BufferUsages::MAP_READ | wgpu::BufferUsages::COPY_DST;
        let staging = self.create_buffer(data.len().min(STAGING_WORDS), usage)?;
        let failed = |error: &dyn std::fmt::Display| Error::backend(&self.name, error);
        for (index, piece) in data.chunks_mut(STAGING_WORDS).enumerate() {
            let offset = bytes(index * STAGING_WORDS);
            let size = bytes(piece.len());
            self.record(|encoder| encoder.copy_buffer_to_buffer(handle(memory), offset, &staging, 0, size))?;
            self.submit(&mut lock(&self.pending));

            let (sender, receiver) = mpsc::channel();
            staging.map_async(wgpu::MapMode::Read, ..size, move |result| drop(sender.send(result)));
            self.wait()?;
            receiver.recv().map_err(|error| failed(&error))?.map_err(|error| failed(&error))?;

            let mapped = staging.get_mapped_range(..size).map_err(|error| failed(&error))?;
            bytemuck::cast_slice_mut(piece).copy_from_slice(&mapped);
            drop(mapped);
            staging.unmap();
        }
        Ok(())
    }

    fn copy(&self, source: &Memory, words: Range<usize>, target: &Memory, start: usize) -> Result<()> {
        let from = bytes(words.start);
        let to = bytes(start);
        let size = bytes(words.len());
        self.record(|encoder| encoder.copy_buffer_to_buffer(handle(source), from, handle(target), to, size))
    }

    fn launch(&self, kernel: &Kernel<'_>, groups: usize, args: &[Arg<'_>], params: &[u32]) -> Result<()> {
        if groups == 0 {
            return Ok(());
        }
        if let Some(arg) = args.iter().find(|arg| arg.window.len() > self.max_binding) {
            let needed = mebibytes(arg.window.len());
            let limit = mebibytes(self.max_binding);
            let detail = format!(
                "{} needs an array of {needed} MiB, and the adapter's limit is {limit} MiB",
                kernel.entry
            );
            return Err(Error::out_of_memory(&self.name, detail));
        }

        let pipeline = self.pipeline(kernel, args, params)?;
        let entries = bound(args).map(|(binding, arg, buffer)| wgpu::BindGroupEntry {
            binding,
            resource: wgpu::BindingResource::Buffer(wgpu::BufferBinding {
                buffer,
                offset: bytes(arg.window.start),
                size: wgpu::BufferSize::new(bytes(arg.window.len())),
            }),
        });
        let bindings = self.device.create_bind_group(&wgpu::BindGroupDescriptor {
            label: None,
            layout: &pipeline.get_bind_group_layout(0),
            entries: &entries.collect::<Vec<_>>(),
        });
        self.add_to_batch(|pending| {
            let pass = pending.pass(&self.device);
            pass.set_pipeline(&pipeline);
            pass.set_bind_group(0, &bindings, &[]);
            pass.set_immediates(0, bytemuck::cast_slice(params));
            let columns = groups.min(GROUPS_PER_ROW);
            let rows = groups.div_ceil(GROUPS_PER_ROW);
            pass.dispatch_workgroups(columns as u32, rows as u32, 1);
        })
    }

    fn synchronize(&self) -> Result<()> {
        self.submit(&mut lock(&self.pending));
        self.wait()
    }
}

/// The arguments that are present, with their binding numbers.
fn bound<'a>(args: &'a [Arg<'a>]) -> impl Iterator<Item = (u32, &'a Arg<'a>, &'a wgpu::Buffer)> {
    (0..).zip(args).filter_map(|(binding, arg)| Some((binding, arg, handle(arg.memory?))))
}

fn handle(memory: &Memory) -> &wgpu::Buffer {
    match memory {
        Memory::Handle(handle) => handle.downcast_ref(),
        _ => None,
    }
    .expect("ops check that their arrays are on one device")
}

fn bytes(words: usize) -> u64 {
    words as u64 * WORD as u64
}
