//! Gives each function its CPU and features.
//!
//! A function that names none, or only a baseline, gets the target's, unless that would change
//! how it passes vectors. Features that the host lacks are taken away, unless the function's
//! intrinsics or assembly may need them: then it is compiled as asked, for a caller that checks
//! the CPU first, and cannot be looked up.

use std::collections::{BTreeSet, HashMap};
use std::iter;
use std::sync::Arc;

use crate::ffi::context::Module;
use crate::ffi::fatal::Failure;
use crate::ffi::values::{Flag, Function, Kind, Place, Type, Value};
use crate::target::Target;
use crate::target::function::{Attributes, Options};

/// The options for each pair of attributes that a worker has met.
#[derive(Default)]
pub(crate) struct KnownAttributes(HashMap<(Vec<u8>, Vec<u8>), Arc<Options>>);

impl KnownAttributes {
    fn options(&mut self, target: &Target, function: Function<'_>) -> Result<Arc<Options>, Failure> {
        const MOST: usize = 256;
        let [cpu, features] =
            ["target-cpu", "target-features"].map(|key| function.attribute(key).unwrap_or_default().to_vec());
        let key = (cpu, features);
        if let Some(options) = self.0.get(&key) {
            return Ok(Arc::clone(options));
        }
        let options =
            target.function_options(&String::from_utf8_lossy(&key.0), &String::from_utf8_lossy(&key.1));
        let options = options.map_err(|error| Failure {
            reason: error.to_string(),
            function: Some(String::from_utf8_lossy(function.name()).into_owned()),
        })?;
        if self.0.len() == MOST {
            self.0.clear();
        }
        Ok(Arc::clone(self.0.entry(key).or_insert(Arc::new(options))))
    }
}

/// The functions that cannot run on the host, with the features that they lack.
pub(crate) type Unrunnable<'m> = HashMap<Function<'m>, BTreeSet<String>>;

struct Survey<'m> {
    function: Function<'m>,
    options: Arc<Options>,
    /// The widest vector in its signature or its calls, in bytes.
    widest: u64,
    /// Whether such a vector passes to or from code outside the module.
    crosses: bool,
    /// Whether it has assembly or intrinsics that the host may not have.
    specific: bool,
    /// With whether the call is made whenever the function is.
    callees: Vec<(Function<'m>, bool)>,
}

/// Every CPU passes vectors of up to this many bytes alike.
const NARROW: u64 = 16;

fn widest_vector(module: &Module<'_>, ty: Type<'_>) -> u64 {
    match ty.kind() {
        Kind::LLVMVectorTypeKind => module.size_of(ty),
        Kind::LLVMStructTypeKind | Kind::LLVMArrayTypeKind | Kind::LLVMFunctionTypeKind => {
            ty.parts().into_iter().map(|part| widest_vector(module, part)).max().unwrap_or(0)
        }
        _ => 0,
    }
}

fn defined_by(callee: Value<'_>) -> Option<Function<'_>> {
    iter::successors(Some(callee), |value| value.aliasee()).last()?.as_function()
}

/// Whether assembly has only what probes the CPU, waits or fences, which every CPU can run.
fn is_baseline_assembly(assembly: &[u8]) -> bool {
    const MNEMONICS: &str =
        "cpuid dmb dsb isb lfence mfence mov movl movq nop pause rdtsc sfence xchg xchgl xchgq xgetbv yield";
    let is_wide = assembly.windows(3).any(|name| matches!(name, b"xmm" | b"ymm" | b"zmm"));
    let mut mnemonics = assembly
        .split(|&byte| matches!(byte, b'\n' | b';'))
        .filter_map(|statement| statement.split(u8::is_ascii_whitespace).find(|word| !word.is_empty()));
    !is_wide && mnemonics.all(|word| MNEMONICS.split(' ').any(|known| known.as_bytes() == word))
}

/// Nothing can check the CPU before these run.
fn check_startup<'m>(module: &'m Module<'_>, unrunnable: &Unrunnable<'m>) -> Result<(), Failure> {
    let lists =
        module.variables().filter(|list| matches!(list.name(), b"llvm.global_ctors" | b"llvm.global_dtors"));
    let entries = lists.flat_map(|list| list.operands()).flat_map(Value::operands);
    let resolvers = module.ifuncs().flat_map(|ifunc| ifunc.operands());
    let mut functions = entries.flat_map(Value::operands).chain(resolvers).filter_map(defined_by);
    let Some((function, needs)) = functions.find_map(|function| unrunnable.get_key_value(&function)) else {
        return Ok(());
    };
    let needs = needs.iter().map(String::as_str).collect::<Vec<_>>().join(", ");
    Err(Failure {
        reason: format!("it runs when the module starts or ends, and needs what this CPU lacks: {needs}"),
        function: Some(String::from_utf8_lossy(function.name()).into_owned()),
    })
}

fn survey<'m>(
    module: &Module<'_>,
    target: &Target,
    function: Function<'m>,
    options: Arc<Options>,
) -> Survey<'m> {
    let is_private = |function: Function<'_>| function.is_local() && !function.is_address_taken();
    let widest = widest_vector(module, function.value_type());
    let crosses = widest > NARROW && !is_private(function);
    let mut survey = Survey { function, options, widest, crosses, specific: false, callees: Vec::new() };
    // The next of the blocks that every call of the function runs.
    let mut certain = function.blocks().next();
    for block in function.blocks() {
        let always = certain == Some(block);
        if always {
            certain = block.sole_successor();
        }
        for call in block.instructions().filter_map(|instruction| instruction.as_call()) {
            let callee = call.callee();
            if callee.is_inline_assembly() {
                survey.specific |= !is_baseline_assembly(callee.assembly());
            } else if callee.name().starts_with(b"llvm.") {
                let is_specific =
                    callee.name().starts_with(b"llvm.x86.") || callee.name().starts_with(b"llvm.aarch64.");
                survey.specific |=
                    is_specific && !target.has_intrinsic(&String::from_utf8_lossy(callee.name()));
            } else {
                let types = call.arguments().map(|argument| argument.ty()).chain([call.ty()]);
                let widest = types.map(|ty| widest_vector(module, ty)).max().unwrap_or(0);
                survey.widest = survey.widest.max(widest);
                survey.crosses |=
                    widest > NARROW && !callee.as_function().is_some_and(|callee| callee.is_local());
                survey.callees.extend(defined_by(callee).map(|callee| (callee, always)));
            }
        }
    }
    survey
}

/// Calls `spread(caller, callee, always)` up the call graph from `start`, on through the callers
/// for which it returns true.
fn spread_to_callers(
    surveys: &[Survey<'_>],
    mut start: Vec<usize>,
    mut spread: impl FnMut(usize, usize, bool) -> bool,
) {
    if start.is_empty() {
        return;
    }
    let mut callers: HashMap<Function<'_>, Vec<(usize, bool)>> = HashMap::new();
    for (caller, survey) in surveys.iter().enumerate() {
        survey
            .callees
            .iter()
            .for_each(|&(callee, always)| callers.entry(callee).or_default().push((caller, always)));
    }
    while let Some(callee) = start.pop() {
        let callers = callers.get(&surveys[callee].function).into_iter().flatten();
        start.extend(
            callers.filter(|&&(caller, always)| spread(caller, callee, always)).map(|&(caller, _)| caller),
        );
    }
}

fn indices(flags: &[bool]) -> Vec<usize> {
    (0..flags.len()).filter(|&index| flags[index]).collect()
}

/// Which functions must keep the way in which they pass vectors.
fn pinned(surveys: &[Survey<'_>]) -> Vec<bool> {
    let wide: Vec<&Survey<'_>> = surveys.iter().filter(|survey| survey.widest > NARROW).collect();
    // Functions that only pass vectors to each other can all change together.
    let together =
        wide.iter().all(|survey| !survey.crosses && Arc::ptr_eq(&survey.options, &wide[0].options));
    let would_change = |survey: &Survey<'_>| {
        let register = |attributes: &Attributes| attributes.vector_width.min(survey.widest);
        register(&survey.options.preferred) != register(&survey.options.unraised)
    };
    let mut pinned: Vec<bool> = surveys.iter().map(|survey| !together && would_change(survey)).collect();
    let always_inline = Flag::named(c"alwaysinline");
    spread_to_callers(surveys, indices(&pinned), |caller, callee, _| {
        surveys[callee].function.has_flag(Place::Function, always_inline)
            && !std::mem::replace(&mut pinned[caller], true)
    });
    pinned
}

/// What each function cannot run without. A caller that asks for the same features may call
/// without a check, and so may one that always makes the call.
fn needs(surveys: &[Survey<'_>]) -> Vec<BTreeSet<String>> {
    let own =
        |survey: &Survey<'_>| if survey.specific { survey.options.lacking.clone() } else { BTreeSet::new() };
    let mut needs: Vec<BTreeSet<String>> = surveys.iter().map(own).collect();
    let start = (0..needs.len()).filter(|&index| !needs[index].is_empty()).collect();
    spread_to_callers(surveys, start, |caller, callee, always| {
        let unchecked = always || needs[callee].is_subset(&surveys[caller].options.lacking);
        if unchecked && needs[caller].is_empty() {
            needs[caller] = needs[callee].clone();
            return true;
        }
        false
    });
    needs
}

pub(crate) fn assign<'m>(
    module: &'m Module<'_>,
    target: &Target,
    known: &mut KnownAttributes,
) -> Result<Unrunnable<'m>, Failure> {
    let mut surveys = Vec::new();
    for function in module.functions() {
        if function.is_declaration() {
            // The optimiser asks for a callee's subtarget too, and would warn of an unknown name.
            ["target-cpu", "tune-cpu", "target-features"]
                .into_iter()
                .for_each(|key| function.remove_attribute(key));
        } else {
            surveys.push(survey(module, target, function, known.options(target, function)?));
        }
    }
    let mut unrunnable = Unrunnable::new();
    for ((survey, pinned), needs) in surveys.iter().zip(pinned(&surveys)).zip(needs(&surveys)) {
        let Survey { function, options, .. } = survey;
        let attributes = match () {
            () if !needs.is_empty() && !options.lacking.is_empty() => &options.as_asked,
            () if pinned => &options.unraised,
            () => &options.preferred,
        };
        let tuning = function.attribute("tune-cpu").map(String::from_utf8_lossy);
        if tuning.is_some_and(|cpu| !target.is_specific_cpu(&cpu)) {
            function.remove_attribute("tune-cpu");
        }
        let has_none =
            function.attribute("target-cpu").is_none() && function.attribute("target-features").is_none();
        // With no attributes, a function gets the target machine's.
        if !(has_none && *attributes == options.preferred) {
            function.set_attribute("target-cpu", &attributes.cpu);
            function.set_attribute("target-features", &attributes.features);
        }
        if !needs.is_empty() {
            unrunnable.insert(*function, needs);
        }
    }
    if !unrunnable.is_empty() {
        check_startup(module, &unrunnable)?;
    }
    Ok(unrunnable)
}
