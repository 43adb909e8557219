//! Modules that call and read each other and the host, with all nearby address space taken.

use std::collections::VecDeque;
use std::error::Error;

use orcjit::JitBuilder;

use super::space::{GIB, Taken};

static HOST_VALUE: u64 = 1000;

extern "C" fn host_add(a: u64, b: u64) -> u64 {
    a + b
}

/// What [`chain`]'s modules need from the host.
pub fn host_symbols() -> [(&'static str, usize); 2] {
    [("host_value", &raw const HOST_VALUE as usize), ("host_add", host_add as *const () as usize)]
}

/// The IR of one module of the chain. It uses `hidden` and `dso_local`, which let a compiler assume a
/// short distance.
fn link(round: u64) -> String {
    let (before, earlier) = match round.checked_sub(1) {
        Some(last) => (
            format!("@value{last} = external hidden global i64  declare hidden i64 @step{last}()"),
            format!(
                "%called = call i64 @step{last}()  %read = load i64, ptr @value{last}  %earlier = add i64 %called, %read"
            ),
        ),
        None => (String::new(), "%earlier = add i64 0, 0".into()),
    };
    format!(
        "{before}
         @value{round} = global i64 {round}
         @host_value = external dso_local global i64
         declare dso_local i64 @host_add(i64, i64)
         define i64 @step{round}() {{
           {earlier}
           %host = load i64, ptr @host_value
           %sum = call i64 @host_add(i64 %earlier, i64 %host)
           ret i64 %sum
         }}"
    )
}

/// Links `rounds` modules that each use the one before, taking the address space around each. `add` links
/// IR, keeps it loaded, and gives the address of the named function.
pub fn chain(
    rounds: u64,
    mut add: impl FnMut(&str, &str) -> Result<usize, Box<dyn Error>>,
) -> Result<(), Box<dyn Error>> {
    // Only the newest few reservations are kept, since an emulator has little address space.
    let mut taken = VecDeque::from([Taken::around(host_symbols()[0].1, 8 * GIB)]);
    for round in 0..rounds {
        let address = add(&link(round), &format!("step{round}"))?;
        // SAFETY: the function is loaded, has this type, and only computes.
        let result = unsafe { std::mem::transmute::<usize, extern "C" fn() -> u64>(address) }();
        let expected = (round + 1) * HOST_VALUE + (0..round).sum::<u64>();
        if result != expected {
            return Err(format!("module {round} computed {result}, not {expected}").into());
        }
        taken.push_back(Taken::around(address, 8 * GIB));
        if taken.len() > 4 {
            taken.remove(1);
        }
    }
    Ok(())
}

/// Runs the chain, and gives how many of its modules lay over 4 GiB from the one before.
pub fn with_orcjit(builder: JitBuilder, rounds: u64) -> Result<usize, Box<dyn Error>> {
    let jit = builder.build()?;
    for (name, address) in host_symbols() {
        jit.define_data(name, address as *const u8)?;
    }
    let (mut modules, mut addresses) = (Vec::new(), Vec::new());
    chain(rounds, |ir, name| {
        let module = jit.add_ir(name, ir)?;
        addresses.push(module.address(name)?);
        modules.push(module);
        Ok(addresses[addresses.len() - 1])
    })?;
    Ok(addresses.windows(2).filter(|pair| pair[0].abs_diff(pair[1]) > 4 * GIB).count())
}

pub fn run(builder: JitBuilder) -> Result<String, Box<dyn Error>> {
    const ROUNDS: u64 = 10;
    with_orcjit(builder.clone(), ROUNDS)?;
    let far = with_orcjit(builder.slab_size(1), ROUNDS)?;
    Ok(format!("{} modules, {far} of them over 4 GiB from the last", 2 * ROUNDS))
}
