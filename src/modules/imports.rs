//! Binds the names that one module uses and does not define.

use std::borrow::Cow;
use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use super::explain::Scope;
use super::inlinable::Inlinable;
use super::namespace::StaticLibrary;
use super::operators::{self, Provider};
use super::{Engine, LoadedModule};
use crate::base::error::{Error, Result};
use crate::compile::{Assumption, Interface, split_library_symbol};
use crate::link::Builtins;
use crate::prepare::calls::{self, DeclaredImport};
use crate::runtime::handlers::Owner;
use crate::runtime::operators::Form;
use crate::runtime::{companions, tls};
use crate::sys::sync;

/// The user's function that is asked first for each of a module's imports.
pub(crate) type Resolver = dyn Fn(&str) -> Option<*const ()> + Send + Sync;

/// Where one module's imports may come from, besides the JIT's namespace.
#[derive(Clone, Default)]
pub(crate) struct ImportSources {
    pub resolver: Option<Arc<Resolver>>,
    /// The runtime libraries that the JIT had when the module was added, oldest first.
    pub inlinables: Vec<Arc<Inlinable>>,
}

// A resolver that panics leaves nothing of ours half-changed.
impl std::panic::RefUnwindSafe for ImportSources {}
impl std::panic::UnwindSafe for ImportSources {}

/// What a name was bound to.
#[derive(Clone)]
pub(super) enum Binding {
    /// With the signature of a host's function, if that is known.
    Address(usize, Option<Arc<str>>),
    /// A module's export, by its index. A lazy module may have yet to compile it.
    Export(Arc<LoadedModule>, usize),
}

impl Binding {
    pub fn at(address: usize) -> Self {
        Self::Address(address, None)
    }

    fn is_same_as(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Address(ours, _), Self::Address(theirs, _)) => ours == theirs,
            (Self::Export(ours, index), Self::Export(theirs, other)) => {
                Arc::ptr_eq(ours, theirs) && index == other
            }
            _ => false,
        }
    }

    /// Compiles a lazy module's export, if that has not been done.
    pub fn address(&self) -> Result<usize> {
        match self {
            Self::Address(address, _) => Ok(*address),
            Self::Export(module, index) => Ok(module.range_of(&module.exports()[*index])?.start),
        }
    }
}

/// What each name was bound to. `None` if nothing defines it.
pub(super) type Bindings = HashMap<Box<[u8]>, Option<Binding>>;

/// Modules that must stay loaded, by their number.
pub(super) type Dependencies = BTreeMap<u64, Arc<LoadedModule>>;

/// Who asked for a name.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Origin {
    /// The IR declares it, or it comes from an object, of which that is not known.
    Declared,
    /// LLVM calls it on its own, as it calls `log` for `llvm.log`. That means the C library's function,
    /// even if some module has one of the same name.
    Generated,
}

/// Looks up one module's imports, and collects what the module must keep alive because of them.
pub(super) struct Importer<'e> {
    engine: &'e Engine,
    pub sources: &'e ImportSources,
    /// Each name is bound once, so the resolver is asked once and the answers agree.
    pub bindings: Bindings,
    resolver_answers: HashMap<Box<[u8]>, Option<usize>>,
    pub dependencies: Dependencies,
    /// What the module's exit handlers and their kin will belong to, once something needs that.
    pub owner: Option<Arc<Owner>>,
    /// The number of the module, if it is loaded already and this is a further part of it.
    loaded_as: Option<u64>,
}

impl<'e> Importer<'e> {
    pub fn new(engine: &'e Engine, sources: &'e ImportSources) -> Self {
        let (bindings, resolver_answers, dependencies) = Default::default();
        Self { engine, sources, bindings, resolver_answers, dependencies, owner: None, loaded_as: None }
    }

    /// An importer for a further part of the lazy or tiered module `number`. It sees only older modules, so that no two keep
    /// each other loaded, and only those that have no constructors left to run.
    pub fn for_later_part(
        engine: &'e Engine,
        sources: &'e ImportSources,
        number: u64,
        owner: Arc<Owner>,
    ) -> Self {
        Self { owner: Some(owner), loaded_as: Some(number), ..Self::new(engine, sources) }
    }

    /// The resolver is not asked for names that only our own runtime can define.
    fn ask_resolver(&mut self, name: &[u8]) -> Result<Option<usize>> {
        let is_ours = name.starts_with(b"__orcjit_")
            || name.starts_with(tls::PREFIX)
            || name == b"__emutls_get_address";
        let (Some(resolver), Ok(text), false) = (&self.sources.resolver, str::from_utf8(name), is_ours)
        else {
            return Ok(None);
        };
        sync::assert_nothing_held();
        match *self
            .resolver_answers
            .entry(name.into())
            .or_insert_with(|| resolver(text).map(|address| address as usize))
        {
            Some(0) => Err(Error::Define {
                symbol: text.to_owned(),
                reason: "the resolver gave a null address".into(),
            }),
            answer => Ok(answer),
        }
    }

    /// An object that defines `name` and must be linked into this module, unless the user defines it.
    /// `is_replaced` is as for [`operators::needs_companion`].
    pub fn companion(
        &mut self,
        name: &[u8],
        is_replaced: &dyn Fn(Form) -> bool,
    ) -> Result<Option<Cow<'static, [u8]>>> {
        let ir = match operators::form_of(name) {
            Some(form) if !operators::needs_companion(form, is_replaced, self)? => None,
            Some(form) => operators::source(form),
            None => match companions::source(name) {
                Some(_) if self.user_defines(name)? => None,
                ir => ir,
            },
        };
        let Some(ir) = ir else { return Ok(None) };
        if companions::looks_names_up(name) {
            let libraries = ImportSources { resolver: None, ..self.sources.clone() };
            self.owner.get_or_insert_default().keep_libraries(Box::new(libraries));
        }
        Ok(Some(Cow::Owned(self.engine.toolchain.companion(name, &ir)?)))
    }

    /// Who would supply `name`. It is not bound, and so keeps nothing loaded.
    pub fn provider(&mut self, name: &[u8]) -> Result<Provider> {
        Ok(if self.ask_resolver(name)?.is_some() {
            Provider::Resolver
        } else if self.user_defines(name)? {
            Provider::Host
        } else {
            Provider::of(name, self.search(name, Origin::Declared)?.as_ref(), &self.engine.namespace)
        })
    }

    /// Whether the resolver or the host defines a name.
    pub fn user_defines(&mut self, name: &[u8]) -> Result<bool> {
        Ok(self.ask_resolver(name)?.is_some() || self.engine.namespace.host_definition(name).is_some())
    }

    /// Whether a name is found before the search reaches a static library that the JIT has loaded.
    pub fn has_before(&self, name: &[u8], library: &StaticLibrary) -> bool {
        let namespace = &self.engine.namespace;
        let is_in_module = |name: &[u8]| {
            namespace.has(name, u64::MAX)
                || self
                    .sources
                    .inlinables
                    .iter()
                    .any(|library| library.module.visible_names().any(|own| own == name))
        };
        is_in_module(name)
            || is_in_module(&[tls::PREFIX, name].concat())
            || namespace.find_in_own_libraries(name, library.position).is_some()
    }

    /// What a weak definition gives way to, if anything.
    pub fn bind_weak(&mut self, name: &[u8], inline_variables: &[String]) -> Result<Option<Binding>> {
        let gives_way =
            self.engine.libraries.program.is_none() || self.engine.program_gives_way(name, inline_variables);
        if gives_way { self.bind(name, Origin::Declared) } else { Ok(None) }
    }

    /// `None` if nothing defines the name.
    pub fn bind(&mut self, name: &[u8], origin: Origin) -> Result<Option<Binding>> {
        if let Some(known) = self.bindings.get(name) {
            return Ok(known.clone());
        }
        let binding = self.search(name, origin)?;
        if let Some(Binding::Export(module, _)) = &binding {
            self.depend_on(Arc::clone(module));
        }
        self.bindings.insert(name.into(), binding.clone());
        Ok(binding)
    }

    fn depend_on(&mut self, module: Arc<LoadedModule>) {
        module.note_import();
        self.dependencies.insert(module.number, module);
    }

    /// Searches in the order that [`Jit`](crate::Jit) documents.
    fn search(&mut self, name: &[u8], origin: Origin) -> Result<Option<Binding>> {
        let (Engine { namespace, toolchain, .. }, inlinables) = (self.engine, &self.sources.inlinables);
        if let Some((index, symbol)) = split_library_symbol(name) {
            let Some(library) = inlinables.get(index) else { return Ok(None) };
            self.depend_on(Arc::clone(&library.module));
            return library.binding(&symbol).map_or_else(|| self.search(&symbol, origin), Ok);
        }
        if let Some(address) = self.ask_resolver(name)? {
            return Ok(Some(Binding::at(address)));
        }
        if let Some((binding, module)) = namespace.host_definition(name) {
            module.into_iter().for_each(|module| self.depend_on(module));
            return Ok(Some(binding));
        }
        if name == companions::OWNER {
            return Ok(Some(Binding::at(Arc::as_ptr(self.owner.get_or_insert_default()) as usize)));
        }
        if Builtins::has(name) {
            return Ok(toolchain.builtins.find(&toolchain.linker, name)?.map(Binding::at));
        }
        let in_modules = || {
            let before = self.loaded_as.unwrap_or(u64::MAX);
            let newest = namespace.exports.as_ref().and_then(|exports| exports.newest(name, before));
            let inlinables = inlinables.iter().rev().map(|library| Arc::clone(&library.module));
            let usable = newest.into_iter().filter(|module| self.loaded_as.is_none() || module.is_ready());
            usable.chain(inlinables).find_map(|module| {
                let index = module.export_index(name).filter(|&index| !module.exports()[index].hidden)?;
                Some(Binding::Export(module, index))
            })
        };
        let native = || namespace.find_native(name).map(Binding::at);
        Ok(if origin == Origin::Declared {
            in_modules().or_else(native)
        } else {
            native().or_else(in_modules)
        })
    }

    /// Finds the assumptions about inlined code that are wrong for this module.
    pub fn refuted(&mut self, assumptions: &[Assumption]) -> Result<Vec<Assumption>> {
        let mut refuted = Vec::new();
        for assumption in assumptions {
            let Some(library) = self.sources.inlinables.get(assumption.library) else { continue };
            self.depend_on(Arc::clone(&library.module));
            // A name that the library leaves unbound is a companion's, which each module has a copy of.
            let Some(theirs) = library.binding(&assumption.symbol) else { continue };
            let holds = match (self.bind(&assumption.symbol, Origin::Declared)?, theirs) {
                (Some(ours), Some(theirs)) => ours.is_same_as(&theirs),
                (ours, theirs) => ours.is_none() && theirs.is_none(),
            };
            refuted.extend((!holds).then(|| assumption.clone()));
        }
        Ok(refuted)
    }

    /// What the module could have linked to. `inputs` are its own, each with its name.
    pub fn scope<'a>(&'a self, inputs: &'a [(&'a str, &'a Interface)]) -> Scope<'a> {
        Scope {
            engine: self.engine,
            sources: self.sources,
            number: self.loaded_as.unwrap_or(u64::MAX),
            inputs,
        }
    }

    /// Fails if the input `caller` calls one of the names that have been bound in a way that can only give garbage.
    pub fn check_calls(&self, caller: &str, imports: &[DeclaredImport]) -> Result<()> {
        imports.iter().try_for_each(|import| {
            let callee = match self.bindings.get(&import.name) {
                Some(Some(Binding::Address(_, signature))) => signature.as_deref(),
                Some(Some(Binding::Export(module, index))) => module.exports()[*index].callee_type(),
                _ => None,
            };
            check_call(self.engine, caller, import, callee)
        })
    }
}

/// The type of a callee that is not code.
pub(super) const DATA: &str = "data";

/// `callee` is a signature or [`DATA`], if its type is known.
pub(super) fn check_call(
    engine: &Engine,
    caller: &str,
    import: &DeclaredImport,
    callee: Option<&str>,
) -> Result<()> {
    let Some(callee) = callee else { return Ok(()) };
    let platform = engine.toolchain.linker.platform;
    match import.calls.iter().find(|call| callee == DATA || calls::gives_garbage(platform, call, callee)) {
        Some(call) => Err(Error::Signature {
            symbol: String::from_utf8_lossy(&import.name).into_owned(),
            defined: callee.to_owned(),
            requested: call.clone(),
            called_in: Some(caller.into()),
        }),
        None => Ok(()),
    }
}
