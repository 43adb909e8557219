//! The steps of a link: join objects, learn their imports, and place them once those have addresses.

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};

use super::image::{self, Linked};
use super::tools::Tools;
use super::x18::X18Check;
use super::{elf, layout_names};
use crate::base::error::{Error, Result};
use crate::base::platform::{Os, Platform};
use crate::ffi::session::{Graph, Import, Session};
use crate::place::Slabs;
use crate::runtime::tls;
use crate::sys;
use crate::sys::sync::LlvmGuard;
use crate::target::Target;

pub(crate) struct Linker {
    session: Session,
    pub platform: Platform,
    pub slabs: Slabs,
    pub(super) tools: Tools,
    x18: X18Check,
}

impl Linker {
    pub fn new(target: &Target, slab_size: usize, tools: Tools) -> Result<Self> {
        let _llvm = LlvmGuard::enter()?;
        let session = Session::new(target.triple(), target.data_layout())
            .map_err(|reason| Error::option("target", target.triple(), reason))?;
        let (slabs, x18) = (Slabs::new(slab_size), X18Check::new(target));
        Ok(Self { session, platform: target.platform, slabs, tools, x18 })
    }

    /// Starts to link one or more named objects as `name`.
    pub fn open<'a>(&'a self, name: &'a str, objects: &'a [(&'a str, &'a [u8])]) -> Result<LinkUnit<'a>> {
        let _llvm = LlvmGuard::enter()?;
        objects.iter().try_for_each(|(name, object)| self.x18.check(name, object))?;
        let mut graph = self.join(name, objects)?;
        let imports = self.imports(&mut graph);
        Ok(LinkUnit {
            linker: self,
            name,
            objects,
            members: Vec::new(),
            undefined: Vec::new(),
            graph,
            imports,
        })
    }

    fn join(&self, name: &str, objects: &[(&str, &[u8])]) -> Result<Graph<'_>> {
        let adapted = match self.platform.os {
            Os::Linux => elf::adapt(self.platform.arch, objects)?,
            _ => objects.iter().map(|&(_, object)| Cow::Borrowed(object)).collect(),
        };
        let mut rest = objects.iter().map(|&(name, _)| name).zip(&adapted);
        let (first_name, first) = rest.next().ok_or_else(|| Error::link(name, "there is no input"))?;
        // JITLink quotes an object's name in its messages.
        let label = |name: &str| name.escape_debug().to_string();
        let mut graph = Graph::new(&self.session, &label(first_name), first)
            .map_err(|reason| Error::link(first_name, explain(reason)))?;
        for (name, object) in rest {
            graph.add(&label(name), object).map_err(|reason| Error::link(name, explain(reason)))?;
        }
        Ok(graph)
    }

    /// What a graph uses and does not define, by the names that users know.
    fn imports(&self, graph: &mut Graph<'_>) -> Vec<Import> {
        let mut imports = graph.imports();
        imports.iter_mut().for_each(|import| import.name = self.platform.source_name(&import.name).into());
        imports
    }
}

/// Objects that will be linked as one image. Between its methods nothing is locked, so the caller can
/// take its time, and run any code, to find the imports.
pub(crate) struct LinkUnit<'a> {
    linker: &'a Linker,
    name: &'a str,
    objects: &'a [(&'a str, &'a [u8])],
    /// Objects that were added for the symbols that they define, as a linker adds an archive's members.
    members: Vec<Cow<'static, [u8]>>,
    /// The weak definitions that have become imports, as the object format spells them.
    undefined: Vec<Box<[u8]>>,
    graph: Graph<'a>,
    imports: Vec<Import>,
}

impl LinkUnit<'_> {
    pub fn imports(&self) -> &[Import] {
        &self.imports
    }

    /// The weak and common definitions that other modules can see.
    pub fn weak_definitions(&self) -> Vec<Box<[u8]>> {
        self.graph
            .weak_definitions()
            .iter()
            .map(|name| self.linker.platform.source_name(name).into())
            .collect()
    }

    /// Turns into imports those of the [`weak_definitions`](Self::weak_definitions) that `gives_way` names.
    pub fn undefine(&mut self, gives_way: impl Fn(&[u8]) -> bool) -> Result<()> {
        let platform = self.linker.platform;
        self.undefined.extend(
            self.graph.weak_definitions().into_iter().filter(|name| gives_way(platform.source_name(name))),
        );
        if !self.undefined.is_empty() {
            let _llvm = LlvmGuard::enter()?;
            self.graph.undefine(&self.undefined);
            self.imports = self.linker.imports(&mut self.graph);
        }
        Ok(())
    }

    /// Adds the member that `find` has for each import, and then those for the members' own imports.
    pub fn add_members(
        mut self,
        mut find: impl FnMut(&[u8]) -> Result<Option<Cow<'static, [u8]>>>,
    ) -> Result<Self> {
        let mut supplied = HashSet::new();
        loop {
            let known = self.members.len();
            for import in &self.imports {
                if !supplied.contains(&import.name)
                    && let Some(member) = find(&import.name)?
                {
                    supplied.insert(import.name.clone());
                    self.members.push(member);
                }
            }
            if self.members.len() == known {
                return Ok(self);
            }
            let _llvm = LlvmGuard::enter()?;
            self.join_members(known)?;
        }
    }

    fn join_members(&mut self, first: usize) -> Result<()> {
        for member in &self.members[first..] {
            self.linker.x18.check(self.name, member)?;
            self.graph.add("orcjit", member).map_err(|reason| Error::link(self.name, reason))?;
        }
        self.imports = self.linker.imports(&mut self.graph);
        Ok(())
    }

    /// Places the objects, given what was found for each of [`imports`](Self::imports).
    pub fn link(mut self, mut found: Vec<Option<usize>>) -> Result<Linked> {
        for (import, address) in self.imports.iter().zip(&mut found) {
            address.take_if(|address| layout_names::is_anothers(&import.name, *address));
        }
        require_all(self.name, &self.imports, &found)?;
        // Only a weak import is left without an address, and its users test it for null.
        let mut addresses: Vec<usize> = found.into_iter().map(Option::unwrap_or_default).collect();
        // Images that the unwinder cannot fully see. They hold their addresses, so the next try differs.
        let (mut rejected, mut wasted) = (Vec::new(), 0);
        loop {
            let linked = image::place(self.linker, self.name, self.objects, self.graph, &addresses)?;
            if linked.image.can_be_unwound() {
                return Ok(linked);
            }
            wasted +=
                self.objects.iter().map(|(_, object)| object.len()).sum::<usize>().max(sys::page_size());
            if rejected.len() > 8 && wasted > 64 << 20 {
                return Err(Error::link(
                    self.name,
                    "the unwinder cannot find all of its code at any address",
                ));
            }
            rejected.push(linked.image);
            // The same objects have the same imports, but JITLink lists them in any order.
            let known: HashMap<_, _> =
                self.imports.drain(..).map(|import| import.name).zip(addresses).collect();
            let _llvm = LlvmGuard::enter()?;
            self.graph = self.linker.join(self.name, self.objects)?;
            self.graph.undefine(&self.undefined);
            self.join_members(0)?;
            addresses = self.imports.iter().map(|import| known[&import.name]).collect();
        }
    }
}

/// Fails with every name that is used strongly and was not found.
pub(crate) fn require_all<T>(module: &str, imports: &[Import], found: &[Option<T>]) -> Result<()> {
    let missing = imports.iter().zip(found).filter(|(import, address)| address.is_none() && !import.weak);
    let user_name =
        |name: &[u8]| String::from_utf8_lossy(name.strip_prefix(tls::PREFIX).unwrap_or(name)).into_owned();
    let mut symbols: Vec<String> = missing.map(|(import, _)| user_name(&import.name)).collect();
    symbols.sort();
    symbols.iter().try_for_each(|symbol| layout_names::refuse(module, symbol))?;
    if symbols.is_empty() {
        Ok(())
    } else {
        Err(Error::MissingSymbols { module: module.to_owned(), symbols, hints: Box::default() })
    }
}

/// Adds advice to JITLink's message about a relocation that cannot reach its target.
pub(super) fn explain(reason: String) -> String {
    let help = match sys::HOST.os {
        Os::Windows => {
            "declare data that is defined elsewhere as __declspec(dllimport), or compile objects with -mcmodel=large"
        }
        _ => {
            "code must be position-independent: compile objects with -fPIC, and reach symbols through the GOT in assembly"
        }
    };
    let is_distance =
        reason.contains("out of range") || reason.contains("Unsupported") && reason.contains("relocation");
    if is_distance { format!("{reason}\nhelp: {help}") } else { reason }
}
