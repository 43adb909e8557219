//! Compiles the inputs of one module to objects, side by side if the JIT has threads.

use std::borrow::Cow;
use std::iter;

use super::engine::{Engine, NamedInput, Recipe};
use super::tiers::KeptSource;
use super::work::Work;
use crate::base::error::Result;
use crate::base::platform::Os;
use crate::compile::{Artifact, Inlining, Interface, IrBytes, Job, JobInput, Options, Stage, may_be_sharded};
use crate::link;
use crate::read::{Payload, Source};
use crate::sys::sync::ThreadBudget;

/// An input as one or more objects. Only IR has an interface.
pub(super) struct Compiled<'a> {
    pub objects: Vec<Cow<'a, [u8]>>,
    pub interface: Option<Interface>,
}

pub(super) struct Inputs<'a> {
    engine: &'a Engine,
    recipe: &'a Recipe,
    pub named: &'a [NamedInput<'a>],
    /// Each input that is IR, by its position, if other threads or a later tier will need it.
    as_bytes: Vec<(usize, IrBytes<'a>)>,
}

impl<'a> Inputs<'a> {
    pub fn new(engine: &'a Engine, named: &'a [NamedInput<'a>], recipe: &'a Recipe) -> Result<Self> {
        let (compiler, mut as_bytes) = (&engine.toolchain.compiler, Vec::new());
        let is_shared = recipe.tier_threshold().is_some() || engine.threads > 1 && named.len() > 1;
        for (position, (name, payload)) in named.iter().enumerate() {
            match payload {
                Payload::Object(bytes) => link::object::check(name, bytes, &compiler.target)?,
                ir if is_shared => as_bytes.push((position, IrBytes::new(compiler, name, ir.source())?)),
                _ => {}
            }
        }
        Ok(Self { engine, recipe, named, as_bytes })
    }

    fn options(&self, position: usize, source: Source<'_>) -> Options {
        let (options, threads, input) = (&self.recipe.options, self.engine.threads, position as u32);
        let may_be_divided = threads > 1
            && options.allow_shards()
            // Shards have no COMDATs, which MSVC's C++ needs for two inputs to initialise a variable once.
            && (self.named.len() == 1 || self.engine.toolchain.linker.platform.os != Os::Windows);
        let stage = match self.recipe.tier_threshold() {
            Some(_) => Stage::Quick { input },
            None if may_be_divided && may_be_sharded(source) => Stage::Sharded { input, threads },
            None => Stage::Only,
        };
        Options { stage, ..options.clone() }
    }

    pub fn compile(&self, inlining: Inlining<'_>, work: &mut Work) -> Result<Vec<Compiled<'a>>> {
        let (compiler, budget) = (&*self.engine.toolchain.compiler, ThreadBudget::new(self.engine.threads));
        let compile = |name: &str, source: Source<'_>, options: &Options| {
            compiler.objects(Job { name, input: JobInput::Whole(source, inlining), options }, &budget)
        };
        let shared = Vec::from_iter(
            self.as_bytes
                .iter()
                .map(|(position, ir)| (&*self.named[*position].0, ir, self.options(*position, ir.source()))),
        );
        let mut shared =
            budget.map(&shared, |(name, ir, options)| compile(name, ir.source(), options))?.into_iter();
        let each = |(position, (name, payload)): (usize, &'a NamedInput<'_>)| {
            if let Payload::Object(bytes) = payload {
                return Ok(Compiled { objects: vec![Cow::Borrowed(&**bytes)], interface: None });
            }
            let source = payload.source();
            let artifact =
                shared.next().map_or_else(|| compile(name, source, &self.options(position, source)), Ok)?;
            work.add_compile(&artifact);
            let Artifact { code, more_objects, interface, .. } = artifact;
            let objects = iter::once(code).chain(more_objects).map(Cow::Owned).collect();
            Ok(Compiled { objects, interface: Some(interface) })
        };
        self.named.iter().enumerate().map(each).collect()
    }

    /// The IR of each input, with its position and its name, for a later tier.
    pub fn keep(self, inlining: Inlining<'_>) -> Vec<(u32, Box<str>, KeptSource)> {
        let keep = |(position, ir): (usize, IrBytes<'_>)| {
            let (libraries, refuted) = (inlining.libraries.to_vec(), inlining.refuted.to_vec());
            (
                position as u32,
                (*self.named[position].0).into(),
                KeptSource { ir: ir.into_owned(), libraries, refuted },
            )
        };
        self.as_bytes.into_iter().map(keep).collect()
    }
}
