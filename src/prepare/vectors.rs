//! Keeps callers and callees in agreement on how wide vectors are passed.
//!
//! On x86-64, LLVM passes a vector in the widest registers of the function that it is compiling: a
//! `<4 x double>` is one `ymm` with AVX, and two `xmm` without. So a call between functions with
//! different CPUs silently loses lanes. Each function keeps the convention of its own CPU, since
//! code outside the module relies on that. A call within the module that would disagree goes
//! through a bridge: a function with the callee's CPU, which takes the vectors in memory.

use std::collections::{BTreeMap, HashMap};
use std::iter;

use crate::ffi::context::Module;
use crate::ffi::fatal::Failure;
use crate::ffi::values::{AttributeIndex, AttributeKind, Call, Function, Type, TypeKind, Value};

/// Every CPU passes vectors of up to this many bytes alike.
const NARROW: u64 = 16;

/// The size in bytes of the widest vector in a type, as a call passes it.
fn widest_vector(module: &Module<'_>, ty: Type<'_>) -> u64 {
    match ty.kind() {
        // Each element of a mask such as `<32 x i1>` is passed as a byte.
        TypeKind::Vector => module.size_of(ty).max(ty.length()),
        TypeKind::Struct | TypeKind::Array | TypeKind::Function => {
            ty.parts().into_iter().map(|part| widest_vector(module, part)).max().unwrap_or(0)
        }
        _ => 0,
    }
}

/// The function that a value names, through any aliases.
pub(super) fn named_function(value: Value<'_>) -> Option<Function<'_>> {
    iter::successors(Some(value), |value| value.aliasee()).last()?.as_function()
}

/// The functions other than intrinsics that `function` calls by name, each with whether every call of
/// `function` makes that call. This walks its body, so it is kept for the few modules that need a call graph.
pub(super) fn callees(function: Function<'_>) -> Vec<(Function<'_>, bool)> {
    let mut callees = Vec::new();
    // The next of the blocks that every call of the function runs.
    let mut certain = function.blocks().next();
    for block in function.blocks() {
        let always = certain == Some(block);
        if always {
            certain = block.sole_successor();
        }
        let called = block.instructions().filter_map(|instruction| Some(instruction.as_call()?.callee()));
        let named = called.filter(|callee| !callee.name().starts_with(b"llvm.")).filter_map(named_function);
        callees.extend(named.map(|callee| (callee, always)));
    }
    callees
}

/// The types of a call's result and arguments, in the order of a function type's parts.
fn types(call: Call<'_>) -> impl Iterator<Item = Type<'_>> {
    iter::once(call.ty()).chain(call.arguments().map(|argument| argument.ty()))
}

/// The wide vectors that one function takes, returns and passes on.
pub(super) struct WideVectors<'m> {
    /// The widest vector in its signature or its calls, in bytes.
    widest: u64,
    /// Whether a wide vector may pass to or from code outside the module.
    pub crosses: bool,
    /// Its calls that pass wide vectors, each with the size of the widest.
    calls: Vec<(Call<'m>, u64)>,
}

impl<'m> WideVectors<'m> {
    pub fn of_signature(module: &Module<'_>, function: Function<'m>) -> Self {
        let widest = widest_vector(module, function.value_type());
        let crosses = widest > NARROW && (!function.is_local() || function.is_address_taken());
        Self { widest, crosses, calls: Vec::new() }
    }

    /// Records a call of anything but an intrinsic or inline assembly. Each is recorded only once.
    pub fn add_call(&mut self, module: &Module<'_>, call: Call<'m>) {
        let size = types(call).map(|ty| widest_vector(module, ty)).max().unwrap_or(0);
        if size > NARROW {
            self.widest = self.widest.max(size);
            self.crosses |= named_function(call.callee()).is_none_or(|callee| callee.is_import());
            self.calls.push((call, size));
        }
    }

    /// Whether CPUs with vector registers of these two sizes pass these vectors differently.
    pub fn differ_between(&self, width: u64, other_width: u64) -> bool {
        differ(self.widest, width, other_width)
    }
}

fn differ(size: u64, width: u64, other_width: u64) -> bool {
    width.min(size) != other_width.min(size)
}

/// A function that has been given its CPU.
pub(super) struct Definition<'m> {
    pub function: Function<'m>,
    /// The size of that CPU's vector registers, in bytes.
    pub width: u64,
    pub vectors: WideVectors<'m>,
}

/// Makes every call among `definitions` pass its vectors where the callee expects them. This
/// deletes calls, so the caller keeps no handle to an instruction.
pub(super) fn reconcile(definitions: Vec<Definition<'_>>) -> Result<(), Failure> {
    for definition in definitions.iter().filter(|definition| definition.vectors.differ_between(32, 64)) {
        // On a CPU that is tuned for 256 bits, a low value here splits a `zmm` argument in two.
        definition.function.remove_attribute("min-legal-vector-width");
    }
    if definitions.iter().all(|definition| definition.vectors.calls.is_empty()) {
        return Ok(());
    }
    let by_function: HashMap<_, _> =
        definitions.iter().map(|definition| (definition.function, definition)).collect();
    restrict_inlining(&definitions, &by_function);

    // The functions that a call through a pointer may reach, by their types and then their widths.
    let mut targets: HashMap<_, BTreeMap<u64, Vec<Function<'_>>>> = HashMap::new();
    for Definition { function, width, .. } in &definitions {
        if function.is_address_taken() {
            targets
                .entry(function.value_type().parts())
                .or_default()
                .entry(*width)
                .or_default()
                .push(*function);
        }
    }
    for caller in &definitions {
        for &(call, size) in &caller.vectors.calls {
            let disagrees = |width| differ(size, caller.width, width);
            if let Some(callee) = named_function(call.callee()) {
                if by_function.get(&callee).is_some_and(|callee| disagrees(callee.width)) {
                    refuse_must_tail(caller.function, call, callee)?;
                    // SAFETY: the call is direct and not `musttail`. It is listed once, and the
                    // list is dropped without being read again.
                    unsafe { call.bridge(callee) };
                }
            } else if let Some(by_width) = targets.get(&types(call).collect::<Vec<_>>()) {
                for &callee in
                    by_width.iter().filter(|(width, _)| disagrees(**width)).flat_map(|(_, all)| all)
                {
                    refuse_must_tail(caller.function, call, callee)?;
                    // SAFETY: the call names no function, and is not `musttail`.
                    unsafe { call.bridge_if_target_is(callee) };
                }
            }
        }
    }
    Ok(())
}

/// Refuses a `musttail` call that needs a bridge. The vectors would be stored in the caller's frame, which
/// such a call gives up.
fn refuse_must_tail(caller: Function<'_>, call: Call<'_>, callee: Function<'_>) -> Result<(), Failure> {
    if !call.is_must_tail_call() {
        return Ok(());
    }
    let reason = format!(
        "its `musttail` call can reach `{}`, whose CPU passes wide vectors in other registers; \
         give both the same \"target-cpu\" and \"target-features\"",
        String::from_utf8_lossy(callee.name())
    );
    Err(Failure { reason, function: Some(String::from_utf8_lossy(caller.name()).into_owned()) })
}

/// A call that is inlined into another function takes on that function's convention. LLVM's
/// inliner misses this when the call is of a declaration with no CPU, and `alwaysinline` skips its
/// checks altogether. So calls with wide vectors are kept out of functions of another width.
fn restrict_inlining<'m>(
    definitions: &[Definition<'m>],
    by_function: &HashMap<Function<'m>, &Definition<'m>>,
) {
    let widest_cpu = definitions.iter().map(|definition| definition.width).max().unwrap_or(NARROW);
    let call_graph: HashMap<_, _> =
        by_function.keys().map(|&function| (function, callees(function))).collect();
    for Definition { function, width, vectors } in definitions {
        if vectors.calls.iter().any(|&(_, size)| differ(size, *width, widest_cpu)) {
            make_inlining_optional(*function);
            function.add_attribute(AttributeIndex::Function, AttributeKind::named(c"noinline"));
        }
        // Only `alwaysinline` moves code into a function with fewer features.
        for callee in call_graph[function].iter().filter_map(|(callee, _)| by_function.get(callee)) {
            if callee.width > *width
                && !(call_graph[&callee.function].is_empty() && callee.vectors.calls.is_empty())
            {
                make_inlining_optional(callee.function);
            }
        }
    }
}

fn make_inlining_optional(function: Function<'_>) {
    if function.has_attribute(AttributeIndex::Function, AttributeKind::named(c"alwaysinline")) {
        function.remove_enum_attribute(AttributeIndex::Function, AttributeKind::named(c"alwaysinline"));
        // A function that was always to be inlined may have no definition elsewhere.
        if function.is_import() {
            function.set_dll_import(false);
            function.make_internal();
        }
    }
}
