//! The three JITs behind one interface.

use std::error::Error;
use std::mem::ManuallyDrop;

use orcjit::inkwell::OptimizationLevel;
use orcjit::inkwell::context::Context;
use orcjit::inkwell::execution_engine::ExecutionEngine;
use orcjit::{Jit, JitBuilder};

use crate::distance::host_symbols;
use crate::peers::{self, Lljit};

pub type Outcome<T> = Result<T, Box<dyn Error>>;

/// The address of a function, and how to unload its module. Dropping this leaves it loaded.
pub struct Added {
    pub address: usize,
    pub unload: Box<dyn FnOnce()>,
}

impl Added {
    fn held_by(address: usize, holder: impl Sized + 'static) -> Self {
        let holder = ManuallyDrop::new(holder);
        Self { address, unload: Box::new(|| drop(ManuallyDrop::into_inner(holder))) }
    }
}

/// Links IR, and looks up a function.
pub type Engine = Box<dyn FnMut(&str, &str) -> Outcome<Added>>;

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Orcjit,
    ExecutionEngine,
    Lljit,
}

pub const KINDS: [(Kind, &str); 3] =
    [(Kind::Orcjit, "orcjit"), (Kind::ExecutionEngine, "`ExecutionEngine`"), (Kind::Lljit, "stock LLJIT")];

pub fn builder() -> JitBuilder {
    Jit::builder().opt_level(OptimizationLevel::None)
}

pub fn orcjit(builder: JitBuilder) -> Outcome<Engine> {
    let jit = builder.build()?;
    host_symbols().into_iter().try_for_each(|(name, address)| jit.define_data(name, address as *const u8))?;
    Ok(Box::new(move |ir, name| {
        let module = jit.add_ir("m", ir)?;
        Ok(Added::held_by(module.address(name)?, module))
    }))
}

pub fn lljit() -> Engine {
    let jit: &Lljit = Box::leak(Box::new(Lljit::new(OptimizationLevel::None)));
    host_symbols().into_iter().for_each(|(name, address)| jit.define(name, address));
    Box::new(move |ir, name| {
        let (address, tracker) = jit.add_ir(ir, name)?;
        Ok(Added { address, unload: Box::new(move || jit.remove(tracker)) })
    })
}

/// An engine for each module, which is the only way to free one.
pub fn execution_engines() -> Engine {
    let context: &Context = Box::leak(Box::new(Context::create()));
    Box::new(move |ir, name| {
        let engine = peers::mcjit(context, ir);
        Ok(Added::held_by(engine.get_function_address(name)?, engine))
    })
}

/// One engine for all modules, which is the only way for them to link to each other.
pub fn linking_execution_engine() -> Engine {
    let context: &Context = Box::leak(Box::new(Context::create()));
    let engine: &ExecutionEngine<'_> = Box::leak(Box::new(peers::mcjit(context, "; empty")));
    Box::new(move |ir, name| {
        let module = Box::leak(Box::new(peers::parse(context, ir)));
        engine.add_module(module).map_err(|()| "the module is in an engine already")?;
        for (name, address) in host_symbols() {
            module.get_function(name).inspect(|function| engine.add_global_mapping(function, address));
            module.get_global(name).inspect(|global| engine.add_global_mapping(global, address));
        }
        Ok(Added::held_by(engine.get_function_address(name)?, ()))
    })
}
