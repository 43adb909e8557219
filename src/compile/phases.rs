//! Times the phases from IR to an image, and with the `tracing` feature puts each in a span.

use std::ops::AddAssign;
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy)]
pub(crate) enum Phase {
    Read,
    Prepare,
    Optimize,
    Generate,
    Link,
}

/// The time that each [`Phase`] has taken.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Timings([Duration; 5]);

impl Timings {
    pub fn of(&self, phase: Phase) -> Duration {
        self.0[phase as usize]
    }
}

impl AddAssign for Timings {
    fn add_assign(&mut self, other: Self) {
        self.0.iter_mut().zip(other.0).for_each(|(ours, theirs)| *ours += theirs);
    }
}

/// A job's stopwatch lives outside the worker's stack, so that a fatal error still ends its span.
pub(crate) struct Stopwatch<'a> {
    #[cfg_attr(not(feature = "tracing"), allow(dead_code, reason = "only spans name the module"))]
    module: &'a str,
    timings: Timings,
    running: Option<(Phase, Instant)>,
    #[cfg(feature = "tracing")]
    span: Option<tracing::span::EnteredSpan>,
}

impl<'a> Stopwatch<'a> {
    pub fn new(module: &'a str) -> Self {
        Self {
            module,
            timings: Timings::default(),
            running: None,
            #[cfg(feature = "tracing")]
            span: None,
        }
    }

    fn stop(&mut self) {
        if let Some((phase, start)) = self.running.take() {
            self.timings.0[phase as usize] += start.elapsed();
        }
    }

    /// Ends the phase that is under way, and begins another. No call into LLVM may be in progress.
    pub fn begin(&mut self, phase: Phase) {
        self.stop();
        // A subscriber is the user's code, which never runs under a guard.
        #[cfg(feature = "tracing")]
        crate::sys::sync::outside_llvm(|| {
            use tracing::info_span;
            let module = self.module;
            drop(self.span.take());
            let span = match phase {
                Phase::Read => info_span!(target: "orcjit", "read", module),
                Phase::Prepare => info_span!(target: "orcjit", "prepare", module),
                Phase::Optimize => info_span!(target: "orcjit", "optimize", module),
                Phase::Generate => info_span!(target: "orcjit", "generate", module),
                Phase::Link => info_span!(target: "orcjit", "link", module),
            };
            self.span = Some(span.entered());
        });
        self.running = Some((phase, Instant::now()));
    }

    pub fn finish(mut self) -> Timings {
        self.stop();
        self.timings
    }
}
