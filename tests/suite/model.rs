//! Adds, links, calls and drops in any order, beside a model that is too simple to be wrong.

use std::rc::{Rc, Weak};

use orcjit::{Error, Function, Jit, JitModule};

struct Model {
    name: String,
    value: i64,
    _links_to: Vec<Rc<Model>>,
}

enum Handle {
    Module(JitModule),
    Function(Function<unsafe extern "C" fn() -> i64>),
}

fn ir(name: &str, own: i64, callees: &[String]) -> String {
    let declarations: String = callees.iter().map(|callee| format!("declare i64 @{callee}()\n")).collect();
    let calls = callees
        .iter()
        .enumerate()
        .map(|(n, callee)| format!("%c{n} = call i64 @{callee}()  %s{} = xor i64 %s{n}, %c{n}\n", n + 1));
    let calls: String = calls.collect();
    format!(
        "{declarations} @own = internal global i64 {own}
        define i64 @{name}() {{ %s0 = load volatile i64, ptr @own\n{calls} ret i64 %s{} }}",
        callees.len()
    )
}

fn run(seed: u64, jit: Jit) {
    let mut random = fastrand::Rng::with_seed(seed);
    let (mut added, mut handles) = (Vec::<Weak<Model>>::new(), Vec::<(Handle, Rc<Model>)>::new());
    for step in 0..crate::support::scaled(400) {
        let chosen = random.usize(..handles.len().max(1));
        match random.u8(..10) {
            action if action < 4 || handles.is_empty() => {
                let mut names: Vec<String> = (0..5).map(|number| format!("f{number}")).collect();
                random.shuffle(&mut names);
                let (name, callees, own) = (names[0].clone(), &names[1..=random.usize(..3)], random.i64(..));
                let newest = |callee: &String| {
                    added.iter().rev().filter_map(Weak::upgrade).find(|model| model.name == *callee)
                };
                match (
                    jit.add_ir("m", ir(&name, own, callees)),
                    callees.iter().map(newest).collect::<Option<Vec<_>>>(),
                ) {
                    (Ok(module), Some(links)) => {
                        let model = Rc::new(Model {
                            name,
                            value: links.iter().fold(own, |value, link| value ^ link.value),
                            _links_to: links,
                        });
                        added.push(Rc::downgrade(&model));
                        handles.push((Handle::Module(module), model));
                    }
                    (Err(Error::MissingSymbols { .. }), None) => {}
                    (result, _) => panic!("seed {seed}, step {step}: {result:?}"),
                }
            }
            4 | 5 => {
                let (handle, model) = &handles[chosen];
                let function = match handle {
                    Handle::Module(module) => module.function(&model.name).unwrap(),
                    Handle::Function(function) => function.clone(),
                };
                // SAFETY: the function only computes.
                assert_eq!(unsafe { function.call() }, model.value, "seed {seed}, step {step}");
                handles.push((Handle::Function(function), Rc::clone(model)));
            }
            _ => drop(handles.swap_remove(chosen)),
        }
        assert_eq!(
            jit.stats().modules,
            added.iter().filter(|model| model.strong_count() > 0).count(),
            "seed {seed}, step {step}"
        );
    }
    handles.clear();
    assert_eq!(jit.stats().committed, 0, "seed {seed}");
}

#[test]
fn the_jit_agrees_with_the_model() {
    for (seed, slab_size) in (0..6).zip([1, 64 << 10, 64 << 20].into_iter().cycle()) {
        run(seed, Jit::builder().passes("").slab_size(slab_size).lazy(seed >= 3).build().unwrap());
    }
}
