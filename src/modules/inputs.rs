//! Compiles the inputs of one module to objects, side by side if the JIT has threads.

use std::borrow::Cow;
use std::iter;

use object::Object;

use super::engine::{Engine, NamedInput, Recipe};
use super::imports::Importer;
use super::members::{Archives, MemberId, PROFILE_COUNTERS, Selection};
use super::tiers::KeptSource;
use super::work::Work;
use crate::base::error::{Error, Result};
use crate::base::platform::Os;
use crate::base::remedy::Remedy;
use crate::compile::{
    Artifact, Company, Dispatcher, Generator, Inlining, Interface, IrBytes, Job, JobInput, Options, Stage,
    may_be_sharded,
};
use crate::link;
use crate::read::{Archive, Payload, Requests, Source};
use crate::sys::sync::ThreadBudget;

/// An input, or a member of an archive, as one or more objects. Only IR has an interface.
pub(super) struct Compiled<'a> {
    pub name: Cow<'a, str>,
    pub objects: Vec<Cow<'a, [u8]>>,
    pub interface: Option<Interface>,
    pub requests: Requests,
    pub work: Work,
    /// A member's position and IR, for a later tier.
    member_ir: Option<(u32, IrBytes<'static>)>,
}

impl<'a> Compiled<'a> {
    fn of_object(name: Cow<'a, str>, object: Cow<'a, [u8]>) -> Self {
        let (requests, work) = (Requests::of_object(&object), Work::default());
        Self { name, objects: vec![object], interface: None, requests, work, member_ir: None }
    }

    fn of_ir(name: Cow<'a, str>, artifact: Artifact) -> Self {
        let mut work = Work::default();
        work.add_compile(&artifact);
        let Artifact { code, more_objects, interface, .. } = artifact;
        let objects = iter::once(code).chain(more_objects).map(Cow::Owned).collect();
        Self {
            name,
            objects,
            requests: interface.requests.clone(),
            interface: Some(interface),
            work,
            member_ir: None,
        }
    }

    pub fn has_profile_counters(&self) -> bool {
        let mut files = self.objects.iter().filter_map(|object| object::File::parse(&**object).ok());
        files.any(|file| file.section_by_name(PROFILE_COUNTERS).is_some())
    }
}

/// All that compiling an input takes, in a form that threads can share.
#[derive(Clone, Copy)]
struct Compiler<'a> {
    dispatcher: &'a Dispatcher,
    options: &'a Options,
    is_tiered: bool,
    /// Whether the module has one input, and no archive to take members from.
    is_alone: bool,
    /// How many threads may share one input.
    threads: usize,
    inlining: Inlining<'a>,
    budget: &'a ThreadBudget,
}

impl Compiler<'_> {
    /// `input` is the IR's position among all that may be linked together.
    fn compile(self, name: &str, input: u32, source: Source<'_>) -> Result<Artifact> {
        let stage = match self.threads {
            _ if self.is_tiered => Stage::Quick { input },
            threads @ 2.. if self.options.allow_shards() && may_be_sharded(source) => {
                Stage::Sharded { input, threads }
            }
            _ => Stage::Only,
        };
        let company = match self.options.generator {
            // An input then has the same entry in the cache, wherever it stands.
            Generator::Llvm => Company::Unknown,
            Generator::Baseline if self.is_alone && input == 0 => Company::Alone,
            Generator::Baseline => Company::Among(input),
        };
        let options = &Options { stage, company, ..self.options.clone() };
        self.dispatcher
            .objects(Job { name, input: JobInput::Whole(source, self.inlining), options }, self.budget)
    }

    fn compile_member(self, archive: &Archive<'_>, number: usize, input: u32) -> Result<Compiled<'static>> {
        let (name, payload) = archive.member(number)?;
        if let Payload::Object(object) = payload {
            link::object::check(&name, &object, &self.dispatcher.target)?;
            return Ok(Compiled::of_object(name.into(), object));
        }
        let artifact = self.compile(&name, input, payload.source())?;
        let ir =
            self.is_tiered.then(|| IrBytes::new(self.dispatcher, &name, payload.source())).transpose()?;
        Ok(Compiled {
            member_ir: ir.map(|ir| (input, ir.into_owned())),
            ..Compiled::of_ir(name.into(), artifact)
        })
    }
}

pub(super) struct Inputs<'a> {
    engine: &'a Engine,
    recipe: &'a Recipe,
    named: &'a [NamedInput<'a>],
    /// Each input that is IR, by its position, if other threads or a later tier will need it.
    as_bytes: Vec<(usize, IrBytes<'a>)>,
    archives: Vec<Archive<'a>>,
}

impl<'a> Inputs<'a> {
    pub fn new(engine: &'a Engine, named: &'a [NamedInput<'a>], recipe: &'a Recipe) -> Result<Self> {
        let (compiler, mut as_bytes, mut archives) = (&engine.toolchain.compiler, Vec::new(), Vec::new());
        let is_shared = recipe.tier_threshold().is_some() || engine.threads > 1 && named.len() > 1;
        for (position, (name, payload)) in named.iter().enumerate() {
            match payload {
                Payload::Object(bytes) => link::object::check(name, bytes, &compiler.target)?,
                Payload::Archive(bytes, folder) => archives.push(Archive::parse(
                    name,
                    (&**bytes).into(),
                    folder.as_deref(),
                    compiler.target.platform,
                )?),
                ir if is_shared => as_bytes.push((position, IrBytes::new(compiler, name, ir.source())?)),
                _ => {}
            }
        }
        Ok(Self { engine, recipe, named, as_bytes, archives })
    }

    /// Compiles the inputs of the module `name`, and then the members of archives that they need.
    pub fn compile(
        &self,
        name: &str,
        inlining: Inlining<'_>,
        importer: &mut Importer<'_>,
    ) -> Result<Vec<Compiled<'a>>> {
        let (engine, budget) = (self.engine, ThreadBudget::new(self.engine.threads));
        // Shards have no COMDATs, which MSVC's C++ needs for two inputs to initialise a variable once.
        let may_be_divided = self.named.len() == 1 || engine.toolchain.linker.platform.os != Os::Windows;
        let compiler = Compiler {
            dispatcher: &engine.toolchain.compiler,
            options: &self.recipe.options,
            is_tiered: self.recipe.tier_threshold().is_some(),
            is_alone: self.named.len() == 1 && engine.namespace.archives().is_empty(),
            threads: if may_be_divided { engine.threads } else { 1 },
            inlining,
            budget: &budget,
        };
        let shared = Vec::from_iter(
            self.as_bytes.iter().map(|(position, ir)| (&*self.named[*position].0, *position, ir)),
        );
        let shared = budget
            .map(&shared, |(name, position, ir)| compiler.compile(name, *position as u32, ir.source()))?;
        let (mut shared, mut compiled) = (shared.into_iter(), Vec::new());
        for (position, (name, payload)) in (0..).zip(self.named) {
            compiled.push(match payload {
                Payload::Archive(..) => continue,
                Payload::Object(bytes) => Compiled::of_object(Cow::Borrowed(name), Cow::Borrowed(bytes)),
                ir => {
                    let artifact =
                        shared.next().map_or_else(|| compiler.compile(name, position, ir.source()), Ok)?;
                    Compiled::of_ir(Cow::Borrowed(name), artifact)
                }
            });
        }
        self.add_members(&mut compiled, compiler, importer)?;
        if compiled.is_empty() && !self.archives.is_empty() {
            let reason = "is a static library, and no other input needs any of its members";
            return Err(Error::format(name, reason).with_remedy(Remedy::LoadLibrary));
        }
        Ok(compiled)
    }

    /// A member may ask for a library in its turn, which may be another archive.
    fn add_members(
        &self,
        compiled: &mut Vec<Compiled<'a>>,
        compiler: Compiler<'_>,
        importer: &mut Importer<'_>,
    ) -> Result<()> {
        let (engine, mut searched, mut next_position) = (self.engine, 0, self.named.len() as u32);
        loop {
            compiled.iter().for_each(|input| engine.autolink(&input.requests.libraries));
            let archives = Archives { own: &self.archives, loaded: engine.namespace.archives() };
            let count = archives.own.len() + archives.loaded.len();
            if count == std::mem::replace(&mut searched, count) {
                return Ok(());
            }
            // A program's start-up code would need `main`. The JIT's own archives serve modules of any kind.
            let mut roots =
                engine.libraries.program.as_ref().map(|program| program.promised()).unwrap_or_default();
            if engine.libraries.program.is_some() || compiled.is_empty() {
                roots.push(b"main".as_slice().into());
            }
            let compile = |members: &[MemberId]| {
                let first = next_position;
                next_position += members.len() as u32;
                compiler.budget.map(
                    &Vec::from_iter((first..).zip(members)),
                    |&(input, &(archive, number))| {
                        Ok(compiler.compile_member(archives.get(archive), number, input))
                    },
                )
            };
            let selection = Selection::new(engine.toolchain.linker.platform, compiled, roots);
            compiled.extend(selection.run(&archives, importer, compile)?);
        }
    }

    /// The IR of each input and member, with its position and its name, for a later tier.
    pub fn keep(
        self,
        compiled: Vec<Compiled<'_>>,
        inlining: Inlining<'_>,
    ) -> Vec<(u32, Box<str>, KeptSource)> {
        let inputs = self
            .as_bytes
            .into_iter()
            .map(|(position, ir)| (position as u32, (*self.named[position].0).into(), ir.into_owned()));
        let members = compiled
            .into_iter()
            .filter_map(|member| member.member_ir.map(|(position, ir)| (position, member.name.into(), ir)));
        let keep = |(position, name, ir)| {
            let (libraries, refuted) = (inlining.libraries.to_vec(), inlining.refuted.to_vec());
            (position, name, KeptSource { ir, libraries, refuted })
        };
        inputs.chain(members).map(keep).collect()
    }
}
