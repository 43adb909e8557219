//! The tools that turn IR into an image. None of them knows of any module.

use std::collections::HashMap;
use std::sync::Arc;

use crate::base::error::Result;
use crate::compile::{Dispatcher, Inlining, Job, JobInput, Options};
use crate::link::{Builtins, Linker, Tools};
use crate::read::Source;
use crate::sys::sync::Lock;

pub(crate) struct Toolchain {
    pub(super) compiler: Arc<Dispatcher>,
    pub(super) builtins: Builtins,
    pub linker: Linker,
    /// For IR that we write. It needs no passes, and the JIT's own level spares a target machine.
    own_options: Options,
    /// The objects of the runtime's companions that have been needed so far, by their symbol.
    companions: Lock<HashMap<Box<[u8]>, Vec<u8>>>,
}

impl Toolchain {
    pub fn new(compiler: Arc<Dispatcher>, options: &Options, slab_size: usize, tools: Tools) -> Result<Self> {
        Ok(Self {
            linker: Linker::new(&compiler.target, slab_size, tools)?,
            compiler,
            builtins: Builtins::default(),
            own_options: Options {
                passes: Some(String::new()),
                debug_info: false,
                share_weak: false,
                ..options.clone()
            },
            companions: Lock::default(),
        })
    }

    /// Compiles IR that we wrote to an object.
    pub(super) fn compile_own(&self, ir: &str) -> Result<Vec<u8>> {
        let input = JobInput::Whole(Source::Bytes(ir.as_bytes()), Inlining::default());
        let job = Job { name: "orcjit's own IR", input, options: &self.own_options };
        self.compiler.own_object(job)
    }

    /// The object of the companion `name`, whose IR is `ir`.
    pub(super) fn companion(&self, name: &[u8], ir: &str) -> Result<Vec<u8>> {
        if let Some(object) = self.companions.lock().get(name) {
            return Ok(object.clone());
        }
        let object = self.compile_own(ir)?;
        self.companions.lock().insert(name.into(), object.clone());
        Ok(object)
    }
}
