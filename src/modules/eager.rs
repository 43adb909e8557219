//! A module that is compiled and linked whole when it is added.

use std::cell::LazyCell;
use std::collections::{HashMap, HashSet};
use std::iter;

use super::engine::{Engine, NamedInput, Recipe};
use super::export::Export;
use super::imports::{self, Binding, Importer, Origin};
use super::inputs::{Compiled, Inputs};
use super::lazy;
use super::loaded::{Code, Contents};
use super::operators;
use super::tiers::{EarlyScope, QuickCode};
use super::warnings::Warning;
use super::work::Work;
use crate::base::error::Result;
use crate::base::names;
use crate::compile::{Assumption, Inlining, Interface, LocalNames, Phase, Stopwatch};
use crate::link::{self, Image, LinkUnit, Linked};
use crate::runtime::tls;

/// The weak definitions that gave way, each with what took its place.
type Shared = Vec<(Box<[u8]>, Binding)>;

/// The inputs that are IR, each with its name.
fn named_interfaces<'a>(compiled: &'a [Compiled<'_>]) -> Vec<(&'a str, &'a Interface)> {
    compiled.iter().filter_map(|compiled| Some((&*compiled.name, compiled.interface.as_ref()?))).collect()
}

/// The internal names of all inputs. Those of an object are known only if they are functions.
fn local_names(compiled: &[Compiled<'_>], image: &Image) -> LocalNames {
    let interfaces = compiled.iter().filter_map(|compiled| compiled.interface.as_ref());
    let has_object = compiled.iter().any(|compiled| compiled.interface.is_none());
    // The exported functions are among these too, but a search finds them as exports first.
    let functions =
        image.functions.iter().filter(|_| has_object).map(|function| LocalNames::hash(&function.name));
    interfaces.flat_map(|interface| interface.locals.hashes()).chain(functions).collect()
}

/// Binds a unit's imports, and links it.
fn link(
    name: &str,
    unit: LinkUnit<'_>,
    inputs: &[(&str, &Interface)],
    origin: impl Fn(&[u8]) -> Origin,
    importer: &mut Importer<'_>,
) -> Result<Linked> {
    let bindings: Vec<_> = unit
        .imports()
        .iter()
        .map(|import| importer.bind(&import.name, origin(&import.name)))
        .collect::<Result<_>>()?;
    link::require_all(name, unit.imports(), &bindings)
        .map_err(|error| importer.scope(inputs).explain(error))?;
    lazy::compile_all(lazy::uncompiled(&bindings))?;
    unit.link(lazy::addresses(&bindings)?)
}

pub(super) fn link_thunk(
    engine: &Engine,
    name: &str,
    object: &[u8],
    importer: &mut Importer<'_>,
) -> Result<Linked> {
    link(name, engine.toolchain.linker.open(name, &[(name, object)])?, &[], |_| Origin::Generated, importer)
}

pub(super) fn load_thunk(
    engine: &Engine,
    name: &str,
    object: &[u8],
    importer: &mut Importer<'_>,
) -> Result<Contents> {
    let Linked { image, symbols, startup } = link_thunk(engine, name, object, importer)?;
    let exports = symbols.into_iter().map(|symbol| Export::linked(symbol, None)).collect();
    Ok(Contents {
        code: Code::Linked(image, Work::default()),
        exports,
        startup,
        locals: LocalNames::default(),
        was_empty: false,
        quick: None,
        noted: Vec::new(),
    })
}

/// Makes the unit's weak definitions give way to those that the JIT can see already, and gives those.
fn share_weak(
    unit: &mut LinkUnit<'_>,
    compiled: &[Compiled<'_>],
    importer: &mut Importer<'_>,
) -> Result<Shared> {
    let mut shared = Vec::new();
    let inline_variables =
        Vec::from_iter(compiled.iter().flat_map(|input| input.requests.inline_variables.clone()));
    for name in unit.weak_definitions() {
        shared.extend(importer.bind_weak(&name, &inline_variables)?.map(|binding| (name, binding)));
    }
    unit.undefine(|name| importer.bindings.get(name).is_some_and(Option::is_some))?;
    Ok(shared)
}

pub(super) fn load(
    engine: &Engine,
    name: &str,
    inputs: &[NamedInput<'_>],
    recipe: &Recipe,
    importer: &mut Importer<'_>,
) -> Result<Contents> {
    let (libraries, mut refuted, mut work) =
        (recipe.inline_libraries(), Vec::<Assumption>::new(), Work::default());
    let sources = Inputs::new(engine, inputs, recipe)?;
    loop {
        let inlining = Inlining { libraries: &libraries, refuted: &refuted };
        let compiled = sources.compile(name, inlining, importer)?;
        compiled.iter().for_each(|input| work.add(input.work));
        let interfaces = || compiled.iter().filter_map(|compiled| compiled.interface.as_ref());
        let assumptions: Vec<Assumption> =
            interfaces().flat_map(|interface| interface.assumptions.clone()).collect();
        let mut wrong = importer.refuted(&assumptions)?;
        if wrong.is_empty() {
            let mut stopwatch = Stopwatch::new(name);
            stopwatch.begin(Phase::Link);
            let (Linked { image, symbols, startup }, shared) =
                link_inputs(engine, name, &compiled, recipe, importer).map_err(|error| {
                    engine.blame_libraries(error, || {
                        compiled.iter().flat_map(|input| input.requests.libraries.clone()).collect()
                    })
                })?;
            work.timings += stopwatch.finish();
            // One input may define what another has inlined from a library.
            if compiled.len() > 1 && !assumptions.is_empty() {
                let defined: HashSet<&[u8]> = symbols.iter().map(|symbol| &*symbol.name).collect();
                wrong.extend(
                    assumptions.into_iter().filter(|assumption| defined.contains(&*assumption.symbol)),
                );
            }
            if wrong.is_empty() {
                let (made_up, symbols): (Vec<_>, _) =
                    symbols.into_iter().partition(|symbol| names::is_made_up(&symbol.name));
                let exports = exports(engine, &compiled, symbols, shared)?;
                for (input, interface) in named_interfaces(&compiled) {
                    importer.check_calls(input, &interface.imports)?;
                }
                let locals = local_names(&compiled, &image);
                let was_empty = interfaces().filter(|interface| interface.is_empty).count() == compiled.len();
                work.size = image.size();
                let nested = compiled.iter().filter(|input| input.requests.executable_stack);
                let unenforced = named_interfaces(&compiled)
                    .into_iter()
                    .filter_map(|(input, interface)| Warning::unenforced_type_checks(input, interface));
                let noted =
                    nested.map(|input| Warning::executable_stack(&input.name)).chain(unenforced).collect();
                let quick = recipe.tier_threshold().map(|threshold| QuickCode {
                    inputs: sources.keep(compiled, inlining),
                    scope: EarlyScope::new(
                        importer,
                        made_up.into_iter().map(|symbol| (symbol.name, symbol.address)),
                    ),
                    options: recipe.options.clone(),
                    threshold,
                });
                return Ok(Contents {
                    code: Code::Linked(image, work),
                    exports,
                    startup,
                    locals,
                    was_empty,
                    quick,
                    noted,
                });
            }
        }
        refuted.extend(wrong);
        work.forget_code();
    }
}

/// Gives the weak definitions that gave way too.
fn link_inputs(
    engine: &Engine,
    name: &str,
    compiled: &[Compiled<'_>],
    recipe: &Recipe,
    importer: &mut Importer<'_>,
) -> Result<(Linked, Shared)> {
    let objects: Vec<(&str, &[u8])> = compiled
        .iter()
        .flat_map(|compiled| compiled.objects.iter().map(|object| (&*compiled.name, &**object)))
        .collect();
    let mut unit = engine.toolchain.linker.open(name, &objects)?;
    let shared =
        if recipe.options.share_weak { share_weak(&mut unit, compiled, importer)? } else { Vec::new() };
    let replaced = LazyCell::new(|| operators::defined_in(&objects));
    let unit = unit.add_members(|name| importer.companion(name, &|form| replaced.contains(&form)))?;
    let interfaces: Option<Vec<&Interface>> =
        compiled.iter().map(|compiled| compiled.interface.as_ref()).collect();
    let declared = interfaces.and_then(|interfaces| Interface::declared_names(&interfaces));
    let origin = |name: &[u8]| match &declared {
        Some(declared) if !declared.contains(name.strip_prefix(tls::PREFIX).unwrap_or(name)) => {
            Origin::Generated
        }
        _ => Origin::Declared,
    };
    Ok((link(name, unit, &named_interfaces(compiled), origin, importer)?, shared))
}

/// The module's exports, each with the contract from the input that defines it. Fails if one input
/// calls another's in a way that can only give garbage.
fn exports(
    engine: &Engine,
    compiled: &[Compiled<'_>],
    symbols: Vec<link::DefinedSymbol>,
    shared: Shared,
) -> Result<Vec<Export>> {
    let interfaces = || {
        compiled
            .iter()
            .enumerate()
            .filter_map(|(index, compiled)| Some((index, compiled.interface.as_ref()?)))
    };
    let contracts: HashMap<(&[u8], usize), _> = interfaces()
        .flat_map(|(index, interface)| {
            interface.exports.iter().map(move |entry| ((&*entry.name, index), &entry.contract))
        })
        .collect();
    let mut exports = Vec::with_capacity(symbols.len() + shared.len());
    let input_of_object = Vec::from_iter(
        (0..).zip(compiled).flat_map(|(input, compiled)| iter::repeat_n(input, compiled.objects.len())),
    );
    for symbol in symbols {
        let contract = input_of_object
            .get(symbol.object)
            .and_then(|&input| contracts.get(&(&*symbol.name, input)))
            .copied()
            .cloned();
        exports.push(Export::linked(symbol, contract));
    }
    if compiled.len() > 1 {
        let by_name: HashMap<&[u8], &Export> = exports.iter().map(|export| (&*export.name, export)).collect();
        for (input, interface) in named_interfaces(compiled) {
            for import in &interface.imports {
                let callee = by_name.get(&*import.name).and_then(|export| export.callee_type());
                imports::check_call(engine, input, import, callee)?;
            }
        }
    }
    for (name, binding) in shared {
        let own = interfaces().find_map(|(index, _)| contracts.get(&(&*name, index))).copied().cloned();
        exports.push(Export::shared(name, &binding, own)?);
    }
    Ok(exports)
}
