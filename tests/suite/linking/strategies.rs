//! Runs a scenario under each way of compiling a module.

use orcjit::{Jit, JitModule};

use crate::support::modules::{quick, spread_out};

/// `prepare` gets each JIT before `ir` is added, and its result is kept until `check` has run. A tiered
/// module is checked again once it is optimised.
pub fn each_strategy_after<T>(
    prepare: impl Fn(&Jit) -> T,
    ir: impl AsRef<[u8]>,
    check: impl Fn(&Jit, &JitModule),
) {
    let cache = tempfile::tempdir().unwrap();
    let cached = || Jit::builder().cache_dir(cache.path().join("cache"));
    let strategies = [
        ("level 0", quick()),
        ("baseline", Jit::builder().baseline(true)),
        ("an empty cache", cached()),
        ("a full cache", cached()),
        ("lazy", Jit::builder().lazy(true)),
        ("tiered", Jit::builder().tiered(true)),
        ("threads", Jit::builder().threads(2)),
    ];
    for (strategy, builder) in strategies {
        eprintln!("with {strategy}");
        let jit = builder.build().unwrap();
        let _prepared = prepare(&jit);
        let spread = str::from_utf8(ir.as_ref()).ok().filter(|_| strategy == "threads");
        let spread = spread
            .map(|text| spread_out(&String::from_iter(text.lines().flat_map(|line| ["\n", line.trim()]))));
        let module = jit.add_ir("m.ll", spread.as_ref().map_or(ir.as_ref(), String::as_bytes)).unwrap();
        check(&jit, &module);
        if strategy == "tiered" {
            module.optimize_all().unwrap();
            check(&jit, &module);
        }
    }
}

pub fn each_strategy(ir: impl AsRef<[u8]>, check: impl Fn(&Jit, &JitModule)) {
    each_strategy_after(|_| (), ir, check);
}
