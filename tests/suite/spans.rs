//! The `tracing` feature. Each test has a process of its own, since `tracing` caches for the whole process
//! whether a span is wanted.

use std::fmt::Debug;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use orcjit::Jit;
use tracing::field::Field;
use tracing::span::{Attributes, Id, Record};
use tracing::subscriber::with_default;
use tracing::{Event, Metadata, Subscriber};

use crate::support::passes_in_child;
use crate::{call, constant};

const PHASES: [&str; 5] = ["read", "prepare", "optimize", "generate", "link"];

#[derive(Default)]
struct Log {
    /// Each span as `parent/name module`, with its name, in the order of their IDs.
    spans: Vec<(String, &'static str)>,
    entered: Vec<usize>,
    closed: usize,
}

/// A subscriber that logs spans, and calls its hook with a span's name after each entry and each exit.
struct Recorder<F>(Arc<Mutex<Log>>, F);

impl<F: Fn(&str, &str) + 'static> Subscriber for Recorder<F> {
    fn new_span(&self, attributes: &Attributes<'_>) -> Id {
        let (mut log, mut module) = (self.0.lock().unwrap(), String::new());
        attributes.record(&mut |field: &Field, value: &dyn Debug| module = format!("{field}={value:?}"));
        let parent = log.entered.last().filter(|_| attributes.is_contextual());
        let (parent, name) = (parent.map_or("", |&index| log.spans[index].1), attributes.metadata().name());
        log.spans.push((format!("{parent}/{name} {module}"), name));
        Id::from_u64(log.spans.len() as u64)
    }

    fn enter(&self, id: &Id) {
        let (mut log, index) = (self.0.lock().unwrap(), id.into_u64() as usize - 1);
        log.entered.push(index);
        let name = log.spans[index].1;
        drop(log);
        self.1("enter", name);
    }

    fn exit(&self, id: &Id) {
        let (mut log, index) = (self.0.lock().unwrap(), id.into_u64() as usize - 1);
        assert_eq!(log.entered.pop(), Some(index));
        let name = log.spans[index].1;
        drop(log);
        self.1("exit", name);
    }

    fn try_close(&self, _: Id) -> bool {
        self.0.lock().unwrap().closed += 1;
        true
    }

    fn enabled(&self, _: &Metadata<'_>) -> bool {
        true
    }

    fn record(&self, _: &Id, _: &Record<'_>) {}
    fn record_follows_from(&self, _: &Id, _: &Id) {}
    fn event(&self, _: &Event<'_>) {}
}

/// The spans of `work`, all of which must have been closed.
fn spans_of(work: impl FnOnce()) -> Vec<String> {
    let log = Arc::default();
    with_default(Recorder(Arc::clone(&log), |_: &str, _: &str| {}), work);
    let log = log.lock().unwrap();
    assert_eq!((log.entered.len(), log.closed), (0, log.spans.len()));
    log.spans.iter().map(|(line, _)| line.clone()).collect()
}

#[test]
fn each_phase_is_a_span_under_the_callers() {
    passes_in_child("phases", || {
        let jit = Jit::new().unwrap();
        let spans = spans_of(|| {
            let _query = tracing::info_span!("query").entered();
            drop(jit.add_ir("m.ll", constant("f", 1)).unwrap());
        });
        assert_eq!(spans[1..], PHASES.map(|phase| format!("query/{phase} module=\"m.ll\"")));
    });
}

#[test]
fn a_failed_add_closes_its_spans() {
    passes_in_child("failures", || {
        let jit = Jit::new().unwrap();
        let fatal = r#"declare i64 @llvm.read_register.i64(metadata)
            define i64 @f() { %r = call i64 @llvm.read_register.i64(metadata !{!"none"})  ret i64 %r }"#;
        let missing = "declare void @absent()  @p = global ptr @absent";
        for (ir, phase) in [("define", "read"), (fatal, "generate"), (missing, "link")] {
            let spans = spans_of(|| drop(jit.add_ir("bad", ir).unwrap_err()));
            assert_eq!(spans.last().unwrap(), &format!("/{phase} module=\"bad\""));
        }
    });
}

#[test]
fn a_subscriber_may_use_the_jit() {
    passes_in_child("reentry", || {
        let jit = Jit::builder().lazy(true).build().unwrap();
        for (event, phase) in
            ["enter", "exit"].into_iter().flat_map(|event| PHASES.map(|phase| (event, phase)))
        {
            let module = jit.add_ir("outer", constant("f", 1)).unwrap();
            let has_run = Arc::new(AtomicBool::new(false));
            let (inner_jit, outer, inner_has_run) = (jit.clone(), module.clone(), Arc::clone(&has_run));
            let hook = move |now: &str, name: &str| {
                if (now, name) == (event, phase) && !inner_has_run.swap(true, Relaxed) {
                    assert_eq!(call(&inner_jit.add_ir("inner", constant("g", 2)).unwrap(), "g"), 2);
                    // This thread is in the middle of compiling that very function.
                    assert_eq!(call(&outer, "f"), 1);
                }
            };
            assert_eq!(with_default(Recorder(Arc::default(), hook), || call(&module, "f")), 1);
            assert!(has_run.load(Relaxed), "{event} {phase}");
        }
    });
}

#[test]
fn a_subscribers_panic_reaches_the_caller_and_leaves_the_jit_usable() {
    passes_in_child("panics", || {
        let (eager, lazy) = (Jit::new().unwrap(), Jit::builder().lazy(true).build().unwrap());
        for (event, phase) in
            ["enter", "exit"].into_iter().flat_map(|event| PHASES.map(|phase| (event, phase)))
        {
            let panics = |work: &dyn Fn() -> i64| {
                let hook = move |now: &str, name: &str| assert_ne!((now, name), (event, phase));
                let traced = || with_default(Recorder(Arc::default(), hook), work);
                assert!(catch_unwind(AssertUnwindSafe(traced)).is_err(), "{event} {phase}");
                assert_eq!(work(), 1);
            };
            panics(&|| call(&eager.add_ir("m", constant("f", 1)).unwrap(), "f"));
            let module = lazy.add_ir("m", constant("f", 1)).unwrap();
            panics(&|| call(&module, "f"));
        }
        assert_eq!((eager.stats().modules, lazy.stats().modules), (0, 0));
    });
}
