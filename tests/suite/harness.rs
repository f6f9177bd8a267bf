//! Collects the tests and runs them. Rust's own harness cannot skip a test that has started, so it would
//! report a back end that is absent as passed.

use std::cell::RefCell;
use std::process::ExitCode;
use std::sync::{Mutex, PoisonError};

use ferro3d::{Backend, Device};
use libtest_mimic::{Arguments, Completion, Trial};

use crate::{Outcome, support};

pub struct Test {
    /// Its path, from the name of this crate on.
    pub path: &'static str,
    pub run: fn() -> Outcome,
}

inventory::collect!(Test);

/// Makes a test of a function without arguments.
macro_rules! host_test {
    ($(#[$meta:meta])* fn $name:ident $($rest:tt)+) => {
        $(#[$meta])*
        fn $name $($rest)+

        inventory::submit!($crate::harness::Test { path: concat!(module_path!(), "::", stringify!($name)), run: $name });
    };
}

/// Makes a test for each back end of a function that takes a device.
macro_rules! device_test {
    ($($function:tt)+) => { backend_tests!([cpu Cpu, wgpu Wgpu, cuda Cuda] $($function)+); };
}

/// As `device_test`, without the CPU.
macro_rules! gpu_test {
    ($($function:tt)+) => { backend_tests!([wgpu Wgpu, cuda Cuda] $($function)+); };
}

/// As `device_test`, for wgpu alone.
macro_rules! wgpu_test {
    ($($function:tt)+) => { backend_tests!([wgpu Wgpu] $($function)+); };
}

macro_rules! backend_tests {
    ([$($suffix:ident $backend:ident),+] $(#[$meta:meta])* fn $name:ident $($rest:tt)+) => {
        $(#[$meta])*
        fn $name $($rest)+

        $(inventory::submit!($crate::harness::Test {
            path: concat!(module_path!(), "::", stringify!($name), "::", stringify!($suffix)),
            run: || $name(&$crate::harness::device_or_skip(ferro3d::Backend::$backend)?),
        });)+
    };
}

/// The error with which a test says that it cannot run on this machine.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Skipped(String);

/// Skips a test that needs `what`. That is a failure if `FERRO3D_REQUIRE` names it.
pub fn skip<T>(what: &str, reason: &str) -> Outcome<T> {
    support::assert_not_required(what, reason);
    Err(Box::new(Skipped(format!("no {what}"))))
}

/// The outcome of opening each back end, once a test has asked for it.
static OPENED: [Mutex<Option<Result<Device, String>>>; 3] = [const { Mutex::new(None) }; 3];

/// As [`support::open`], but each back end is opened once for all tests.
pub fn shared_device(backend: Backend) -> Result<Device, String> {
    let slot = support::BACKENDS.iter().position(|known| *known == backend).expect("a known back end");
    let mut opened = OPENED[slot].lock().unwrap_or_else(PoisonError::into_inner);
    opened.get_or_insert_with(|| support::open(backend)).clone()
}

pub fn device_or_skip(backend: Backend) -> Outcome<Device> {
    shared_device(backend).or_else(|reason| skip(&backend.to_string(), &reason))
}

thread_local! {
    static RUNNING: RefCell<&'static str> = const { RefCell::new("") };
    static CASE: RefCell<String> = const { RefCell::new(String::new()) };
}

/// Names the input that a test has come to, for the report of its failure.
pub fn at_case(case: impl std::fmt::Display) {
    CASE.set(format!("\nin the case {case}"));
}

/// The name of the test on this thread, by which it can start itself again.
pub fn current_test() -> &'static str {
    RUNNING.with_borrow(|name| *name)
}

pub fn run() -> ExitCode {
    let mut trials: Vec<Trial> = inventory::iter::<Test>().map(trial).collect();
    trials.sort_by(|a, b| a.name().cmp(b.name()));
    let conclusion = libtest_mimic::run(&Arguments::from_args(), trials);

    // Khronos's GPU-assisted validation aborts a process that exits with a device still open.
    for opened in &OPENED {
        opened.lock().unwrap_or_else(PoisonError::into_inner).take();
    }
    conclusion.exit_code()
}

fn trial(test: &'static Test) -> Trial {
    let name = test.path.split_once("::").map_or(test.path, |(_crate, name)| name);
    Trial::ignorable_test(name, move || {
        RUNNING.set(name);
        CASE.take();
        // The panic's own message has been printed by then.
        match std::panic::catch_unwind(test.run).unwrap_or_else(|_| Err("it panicked".into())) {
            Ok(()) => Ok(Completion::Completed),
            Err(error) if error.is::<Skipped>() => Ok(Completion::ignored_with(error)),
            Err(error) => Err(format!("{error}{}", CASE.take()).into()),
        }
    })
}
