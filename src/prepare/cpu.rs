//! Gives each function its CPU and features.
//!
//! A function that names no CPU gets the target's. So does one that names a baseline, as clang and
//! rustc do by default, unless that would change how it exchanges wide vectors with code outside
//! the module, which may have been built for the same baseline.
//!
//! Features that the host lacks are taken away, unless the function's intrinsics or assembly may
//! need them: then it is compiled as asked, for a caller that checks the CPU first, and cannot be
//! looked up.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use super::vectors::{self, Definition, WideVectors, callees, named_function};
use crate::ffi::context::Module;
use crate::ffi::fatal::Failure;
use crate::ffi::survey::Survey;
use crate::ffi::values::{Function, Instruction, Value};
use crate::target::Target;
use crate::target::function::AttributeChoices;

/// A cache of the options for each pair of `target-cpu` and `target-features` that a worker has met.
#[derive(Default)]
pub(crate) struct KnownAttributes(HashMap<(Vec<u8>, Vec<u8>), Arc<AttributeChoices>>);

impl KnownAttributes {
    fn options(&mut self, target: &Target, function: Function<'_>) -> Result<Arc<AttributeChoices>, Failure> {
        const MOST: usize = 256;
        let [cpu, features] =
            ["target-cpu", "target-features"].map(|key| function.attribute(key).unwrap_or_default().to_vec());
        let key = (cpu, features);
        if let Some(options) = self.0.get(&key) {
            return Ok(Arc::clone(options));
        }
        let options =
            target.attribute_choices(&String::from_utf8_lossy(&key.0), &String::from_utf8_lossy(&key.1));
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

/// What one function asks of the CPU.
struct CpuUsage<'m> {
    function: Function<'m>,
    options: Arc<AttributeChoices>,
    vectors: WideVectors<'m>,
    /// Whether the function has assembly or intrinsics that the host may not be able to run.
    is_cpu_specific: bool,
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

/// Refuses a constructor, destructor or ifunc resolver that the host cannot run, since no caller can check
/// the CPU before those.
fn check_startup<'m>(module: &'m Module<'_>, unrunnable: &Unrunnable<'m>) -> Result<(), Failure> {
    let lists =
        module.variables().filter(|list| matches!(list.name(), b"llvm.global_ctors" | b"llvm.global_dtors"));
    let entries = lists.flat_map(|list| list.operands()).flat_map(Value::operands);
    let resolvers = module.ifuncs().flat_map(|ifunc| ifunc.operands());
    let mut functions = entries.flat_map(Value::operands).chain(resolvers).filter_map(named_function);
    let Some((function, needs)) = functions.find_map(|function| unrunnable.get_key_value(&function)) else {
        return Ok(());
    };
    let needs = needs.iter().map(String::as_str).collect::<Vec<_>>().join(", ");
    Err(Failure {
        reason: format!("it runs when the module starts or ends, and needs what this CPU lacks: {needs}"),
        function: Some(String::from_utf8_lossy(function.name()).into_owned()),
    })
}

fn find_usage<'m>(
    module: &Module<'_>,
    target: &Target,
    (function, unusual): (Function<'m>, &[Instruction<'m>]),
    options: Arc<AttributeChoices>,
) -> CpuUsage<'m> {
    let vectors = WideVectors::of_signature(module, function);
    let mut usage = CpuUsage { function, options, vectors, is_cpu_specific: false };
    for call in unusual.iter().filter_map(|instruction| instruction.as_call()) {
        let callee = call.callee();
        if callee.is_inline_assembly() {
            usage.is_cpu_specific |= !is_baseline_assembly(callee.assembly());
        } else if callee.name().starts_with(b"llvm.") {
            let is_specific =
                callee.name().starts_with(b"llvm.x86.") || callee.name().starts_with(b"llvm.aarch64.");
            usage.is_cpu_specific |=
                is_specific && !target.has_intrinsic(&String::from_utf8_lossy(callee.name()));
        } else {
            usage.vectors.add_call(module, call);
        }
    }
    usage
}

/// Calls `spread(caller, callee, always)` up the call graph from `start`, on through the callers
/// for which it returns true.
fn spread_to_callers(
    usages: &[CpuUsage<'_>],
    mut start: Vec<usize>,
    mut spread: impl FnMut(usize, usize, bool) -> bool,
) {
    if start.is_empty() {
        return;
    }
    let mut callers: HashMap<Function<'_>, Vec<(usize, bool)>> = HashMap::new();
    for (caller, usage) in usages.iter().enumerate() {
        callees(usage.function)
            .into_iter()
            .for_each(|(callee, always)| callers.entry(callee).or_default().push((caller, always)));
    }
    while let Some(callee) = start.pop() {
        let callers = callers.get(&usages[callee].function).into_iter().flatten();
        start.extend(
            callers.filter(|&&(caller, always)| spread(caller, callee, always)).map(|&(caller, _)| caller),
        );
    }
}

impl CpuUsage<'_> {
    /// Whether the target's CPU, in place of the baseline that it names, passes its vectors otherwise.
    fn raising_changes_convention(&self) -> bool {
        self.vectors.differ_between(self.options.preferred.vector_width, self.options.unraised.vector_width)
    }
}

/// The features that each function needs and the host lacks. A caller inherits its callee's if it always
/// makes the call, or if it asks for the same features, since it may then call without a check.
fn needs(usages: &[CpuUsage<'_>]) -> Vec<BTreeSet<String>> {
    let own = |usage: &CpuUsage<'_>| {
        if usage.is_cpu_specific { usage.options.lacking.clone() } else { BTreeSet::new() }
    };
    let mut needs: Vec<BTreeSet<String>> = usages.iter().map(own).collect();
    let start = (0..needs.len()).filter(|&index| !needs[index].is_empty()).collect();
    spread_to_callers(usages, start, |caller, callee, always| {
        let unchecked = always || needs[callee].is_subset(&usages[caller].options.lacking);
        if unchecked && needs[caller].is_empty() {
            needs[caller] = needs[callee].clone();
            return true;
        }
        false
    });
    needs
}

/// This may delete calls, so it uses up the survey.
pub(crate) fn assign<'m>(
    module: &'m Module<'_>,
    survey: Survey<'m>,
    target: &Target,
    known: &mut KnownAttributes,
) -> Result<Unrunnable<'m>, Failure> {
    let mut usages = Vec::new();
    for (function, unusual) in survey.functions(module) {
        if function.is_declaration() {
            // The optimiser asks for a callee's subtarget too, and would warn of an unknown name.
            ["target-cpu", "tune-cpu", "target-features"]
                .into_iter()
                .for_each(|key| function.remove_attribute(key));
        } else {
            usages.push(find_usage(module, target, (function, unusual), known.options(target, function)?));
        }
    }
    let mut unrunnable = Unrunnable::new();
    // Functions that only pass vectors within the module can all change together. If one must keep
    // its baseline, so do the others, since calls between them would otherwise need bridges.
    let keep_baselines =
        usages.iter().any(|usage| usage.vectors.crosses && usage.raising_changes_convention());
    let mut definitions = Vec::with_capacity(usages.len());
    for (needs, usage) in needs(&usages).into_iter().zip(usages) {
        let keeps_baseline = keep_baselines && usage.raising_changes_convention();
        let CpuUsage { function, options, vectors, .. } = usage;
        let attributes = match () {
            () if !needs.is_empty() && !options.lacking.is_empty() => &options.as_asked,
            () if keeps_baseline => &options.unraised,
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
            unrunnable.insert(function, needs);
        }
        definitions.push(Definition { function, width: attributes.vector_width, vectors });
    }
    vectors::reconcile(definitions)?;
    if !unrunnable.is_empty() {
        check_startup(module, &unrunnable)?;
    }
    Ok(unrunnable)
}
