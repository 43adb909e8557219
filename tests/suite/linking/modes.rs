//! Adds the same inputs in each way in which a JIT can compile them.

use orcjit::{Input, Jit, JitModule};

use crate::support::modules::{quick, spread_out, start};

/// Gives `check` the started module of `inputs` and then `objects`, and the name of the mode.
pub fn in_every_mode(inputs: &[&str], objects: &[&[u8]], check: impl Fn(&JitModule, &str)) {
    let cache = tempfile::tempdir().unwrap();
    let modes = [
        ("level 0", quick()),
        ("baseline", Jit::builder().baseline(true)),
        ("level 2", Jit::builder()),
        ("lazy", Jit::builder().lazy(true)),
        ("quick tier", Jit::builder().tiered(true)),
        ("optimised tier", Jit::builder().tiered(true)),
        ("threads", Jit::builder().threads(3)),
        ("debug info", Jit::builder().debug_info(true)),
        ("cold cache", Jit::builder().cache_dir(cache.path())),
        ("warm cache", Jit::builder().cache_dir(cache.path())),
    ];
    for (mode, builder) in modes {
        let is_divided = |ir: &str| mode == "threads" && ir.contains("\ndefine ");
        let texts = Vec::from_iter(inputs.iter().enumerate().map(|(number, &ir)| match is_divided(ir) {
            true => spread_out(ir).replace("@ballast.", &format!("@ballast{number}.")),
            false => ir.to_owned(),
        }));
        let all = texts.iter().map(|ir| Input::ir("ir", ir));
        let all = all.chain(objects.iter().map(|object| Input::object("object", object)));
        let module = builder.build().unwrap().add_all(all).unwrap_or_else(|error| panic!("{mode}: {error}"));
        if mode == "optimised tier" {
            module.optimize_all().unwrap();
        }
        start(&module);
        check(&module, mode);
    }
}

/// A variable's section in the list of this name.
pub fn in_list(name: &str) -> String {
    format!("section \"{name}{}\"", if cfg!(windows) { "$m" } else { "" })
}

/// IR for `@bounds`, which points to both ends of a list.
pub fn bounds_of(name: &str) -> String {
    if cfg!(windows) {
        format!(
            "@first = constant i64 0, section \"{name}$a\"  @last = constant i64 0, section \"{name}$z\"
             @bounds = constant [2 x ptr] [ptr getelementptr (i64, ptr @first, i64 1), ptr @last]\n"
        )
    } else {
        format!(
            "@__start_{name} = external global i64  @__stop_{name} = external global i64
             @bounds = constant [2 x ptr] [ptr @__start_{name}, ptr @__stop_{name}]\n"
        )
    }
}

/// The numbers between a module's `@bounds`.
pub fn listed(module: &JitModule) -> Vec<i64> {
    // SAFETY: `bounds_of` defines two pointers into one section of the module, which is loaded.
    unsafe {
        let [start, end] = *(module.address("bounds").unwrap() as *const [*const i64; 2]);
        std::slice::from_raw_parts(start, end.offset_from_unsigned(start)).to_vec()
    }
}
