//! Links objects into a slab, and registers their unwind tables.

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};
use std::io;
use std::sync::Arc;

use super::startup::Startup;
use super::tools::{MARK, Tools};
use super::x18::X18Check;
use crate::error::{Error, Result};
use crate::ffi::debugger::Shown;
use crate::ffi::session::{Client, Graph, Import, Link, RangeManager, Session};
use crate::memory::{self, Allocation, Lane, Need, Section, Slabs};
use crate::runtime::tls;
use crate::sync;
use crate::sys::{self, Registration};
use crate::target::Target;
use crate::target::platform::{Os, Platform};

pub(crate) struct Linker {
    session: Arc<Session>,
    pub platform: Platform,
    pub slabs: Slabs,
    pub tools: Tools,
    x18: X18Check,
}

/// Finds what objects use and do not define. Names are as users know them.
pub(crate) trait Resolver {
    /// An object that defines `name` and must be linked into its user.
    fn companion(&mut self, name: &[u8]) -> Result<Option<Cow<'static, [u8]>>>;
    /// `None` if there is no definition.
    fn find(&mut self, name: &[u8]) -> Result<Option<usize>>;
}

pub(crate) struct Symbol {
    pub name: Box<[u8]>,
    pub address: usize,
    /// Which of the objects defines it.
    pub object: usize,
    pub hidden: bool,
    pub is_code: bool,
}

pub(crate) struct Linked {
    pub image: Image,
    pub symbols: Vec<Symbol>,
    pub startup: Startup,
}

/// Code and data in memory. Dropping this unloads them, and runs none of their code.
pub(crate) struct Image(Option<Parts>);

struct Parts {
    // Dropped in this order: nothing may read the pages once they are discarded, and they must be
    // discarded before another module can be given them.
    shown: Box<[Shown]>,
    unwind: Option<Registration>,
    pages: Option<Allocation>,
    _link: Link,
}

impl Drop for Image {
    fn drop(&mut self) {
        let _section = sync::Section::enter();
        if let Some(Parts { pages: Some(pages), .. }) = &self.0 {
            tls::release(pages.segment(Lane::Data));
        }
        self.0 = None;
    }
}

impl Linker {
    pub fn new(target: &Target, slab_size: usize) -> Result<Self> {
        let _section = sync::Section::enter();
        let session = Session::new(target.triple(), target.data_layout())
            .map_err(|reason| Error::option("target", target.triple(), reason))?;
        Ok(Self {
            session: Arc::new(session),
            platform: target.platform,
            slabs: Slabs::new(slab_size),
            tools: Tools::default(),
            x18: X18Check::new(target),
        })
    }

    /// Links one or more named objects as the module `name`.
    pub fn link(
        &self,
        name: &str,
        objects: &[(&str, &[u8])],
        resolver: &mut impl Resolver,
    ) -> Result<Linked> {
        let _section = sync::Section::enter();
        let mut companions = Vec::new();
        let (mut graph, mut imports) = self.gather(name, objects, &mut companions, resolver)?;
        let found = imports.iter().map(|import| resolver.find(&import.name)).collect::<Result<Vec<_>>>()?;
        require_all(name, &imports, &found)?;
        // Only a weak use is left without an address, and its code tests for null.
        let mut addresses: Vec<usize> = found.into_iter().map(Option::unwrap_or_default).collect();

        // Images that the unwinder cannot fully see. They hold their addresses, so the next try differs.
        let (mut rejected, mut wasted) = (Vec::new(), 0);
        loop {
            let linked = self.place(name, objects, graph, &addresses)?;
            let unwind = linked.image.0.as_ref().and_then(|parts| parts.unwind.as_ref());
            if unwind.is_none_or(Registration::is_complete) {
                return Ok(linked);
            }
            wasted += objects.iter().map(|(_, object)| object.len()).sum::<usize>().max(sys::page_size());
            if rejected.len() > 8 && wasted > 64 << 20 {
                return Err(Error::link(name, "the unwinder cannot find all of its code at any address"));
            }
            rejected.push(linked.image);
            graph = companions.iter().try_fold(self.join(name, objects)?, |graph, object| {
                graph.with("orcjit", object).map_err(|reason| Error::link(name, reason))
            })?;
            // The same objects have the same imports, but JITLink lists them in any order.
            let known: HashMap<_, _> = imports.into_iter().map(|import| import.name).zip(addresses).collect();
            imports = self.imports(&mut graph);
            addresses = imports.iter().map(|import| known[&import.name]).collect();
        }
    }

    /// Writes a graph into a slab, with one address for each of its imports.
    fn place(
        &self,
        name: &str,
        objects: &[(&str, &[u8])],
        mut graph: Graph<'_>,
        addresses: &[usize],
    ) -> Result<Linked> {
        if self.tools.any() {
            graph.mark_blocks(MARK);
        }
        let mut placement = Placement {
            linker: self,
            pages: None,
            code_padding: 0,
            refusal: None,
            symbols: Vec::new(),
            sections: Vec::new(),
            ifuncs: Vec::new(),
        };
        let (link, outcome) = graph.link(addresses, &mut placement);
        let Placement { pages, code_padding, refusal, mut symbols, sections, ifuncs, .. } = placement;
        let mut parts = Parts { shown: Box::default(), unwind: None, pages, _link: link };
        if let Some(source) = refusal {
            return Err(Error::Memory { purpose: format!("memory for {}", name.escape_debug()), source });
        }
        outcome.map_err(|reason| Error::link(name, explain(reason)))?;
        if let Some(pages) = &parts.pages {
            // SAFETY: the link wrote the sections, and `Parts` drops `unwind` first.
            parts.unwind = unsafe { pages.register_unwind_tables(&sections, code_padding) }
                .map_err(|reason| Error::link(name, reason))?;
        }
        if self.tools.any() {
            parts.shown = self.tools.announce(objects, &mut symbols, &sections).into();
        }
        // SAFETY: the link wrote the sections, and `parts` keeps them mapped.
        let startup = unsafe { Startup::read(&sections, ifuncs) };
        Ok(Linked { image: Image(Some(parts)), symbols, startup })
    }

    fn join(&self, name: &str, objects: &[(&str, &[u8])]) -> Result<Graph<'_>> {
        let ((first_name, first), rest) =
            objects.split_first().ok_or_else(|| Error::link(name, "there is no input"))?;
        let mut graph = Graph::new(&self.session, &label(first_name), first)
            .map_err(|reason| Error::link(first_name, explain(reason)))?;
        for (name, object) in rest {
            graph = graph.with(&label(name), object).map_err(|reason| Error::link(name, explain(reason)))?;
        }
        Ok(graph)
    }

    /// What a graph uses and does not define, by the names that users know.
    fn imports(&self, graph: &mut Graph<'_>) -> Vec<Import> {
        let mut imports = graph.imports();
        imports.iter_mut().for_each(|import| import.name = self.platform.source_name(&import.name).into());
        imports
    }

    /// Joins the objects and their companions, which it also adds to `companions`.
    fn gather(
        &self,
        name: &str,
        objects: &[(&str, &[u8])],
        companions: &mut Vec<Cow<'static, [u8]>>,
        resolver: &mut impl Resolver,
    ) -> Result<(Graph<'_>, Vec<Import>)> {
        objects.iter().try_for_each(|(name, object)| self.x18.check(name, object))?;
        let (mut graph, mut asked) = (self.join(name, objects)?, HashSet::new());
        loop {
            let (imports, known) = (self.imports(&mut graph), companions.len());
            for import in &imports {
                if !asked.contains(&import.name)
                    && let Some(object) = resolver.companion(&import.name)?
                {
                    self.x18.check(name, &object)?;
                    asked.insert(import.name.clone());
                    graph = graph.with("orcjit", &object).map_err(|reason| Error::link(name, reason))?;
                    companions.push(object);
                }
            }
            if companions.len() == known {
                return Ok((graph, imports));
            }
        }
    }
}

/// JITLink quotes this in its messages.
fn label(name: &str) -> String {
    name.escape_debug().collect()
}

/// Fails with every name that is used strongly and has no address.
pub(crate) fn require_all<T>(module: &str, imports: &[Import], found: &[Option<T>]) -> Result<()> {
    let missing = imports.iter().zip(found).filter(|(import, address)| address.is_none() && !import.weak);
    let user_name =
        |name: &[u8]| String::from_utf8_lossy(name.strip_prefix(tls::PREFIX).unwrap_or(name)).into_owned();
    let mut symbols: Vec<String> = missing.map(|(import, _)| user_name(&import.name)).collect();
    symbols.sort();
    if symbols.is_empty() {
        Ok(())
    } else {
        Err(Error::MissingSymbols { module: module.to_owned(), symbols })
    }
}

fn explain(reason: String) -> String {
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

struct Placement<'a> {
    linker: &'a Linker,
    pages: Option<Allocation>,
    code_padding: usize,
    refusal: Option<io::Error>,
    symbols: Vec<Symbol>,
    sections: Vec<Section>,
    ifuncs: Vec<(usize, usize)>,
}

impl Client for Placement<'_> {
    fn constants_join_code(&self, need: &Need) -> bool {
        memory::constants_join_code(need, sys::page_size())
    }

    fn code_padding(&mut self, need: &Need, fdes: usize) -> usize {
        let (code, span) = (need.sizes[Lane::Code as usize], sys::code_span(fdes));
        self.code_padding = if span > code.next_multiple_of(sys::page_size()) { span - code } else { 0 };
        self.code_padding
    }

    fn next_slab(&mut self, need: &Need) -> Option<Arc<RangeManager>> {
        match self.linker.slabs.offer(need, self.pages.take()) {
            Ok(pages) => self.pages = Some(pages),
            Err(error) => self.refusal = Some(error),
        }
        self.pages.as_ref().map(Allocation::ranges)
    }

    fn write(&mut self, lane: Lane, address: usize, size: usize, content: &[u8]) -> bool {
        let Some(pages) = &mut self.pages else { return false };
        let size = if lane == Lane::Code { size - self.code_padding } else { size };
        if size == 0 {
            return true;
        }
        // SAFETY: the segment comes from this slab's manager, and `Parts` drops the link last.
        self.refusal = unsafe { pages.write(lane, address..address + size, content) }.err();
        self.refusal.is_none()
    }

    fn on_symbol(&mut self, name: &[u8], address: usize, object: usize, hidden: bool, is_code: bool) {
        self.symbols.push(Symbol {
            name: self.linker.platform.source_name(name).into(),
            address,
            object,
            hidden,
            is_code,
        });
    }

    fn on_section(&mut self, name: &[u8], address: usize, size: usize) {
        self.sections.push(Section { name: name.into(), range: address..address + size });
    }

    fn on_ifunc(&mut self, slot: usize, resolver: usize) {
        self.ifuncs.push((slot, resolver));
    }
}
