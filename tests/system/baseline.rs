//! The baseline code generator against the objects that clang builds ahead of time.

use std::fmt::Write;

use fastrand::Rng;
use orcjit::Jit;

use crate::Test;
use crate::support::clang;
use crate::support::modules::call;
use crate::support::seeds::seeds;

pub const TESTS: &[Test] =
    &[test!(random_c_signatures_work_both_ways), test!(exceptions_cross_between_ir_and_objects)];

/// Compiles a source with `SIDE` as 0 and as 1, and gives what its `entry` returns when both are objects. That
/// must not change when either is IR, of whose functions the baseline generator must compile `percent`.
fn both_ways(language: &str, source: &str, level: &str, percent: usize) -> i64 {
    let compile = |flags: &[&str]| {
        ["-DSIDE=0", "-DSIDE=1"]
            .map(|side| clang(&[&[language, side, "-c", "-fPIC", "-w"], flags].concat(), source))
    };
    let (objects, modules) = (compile(&["-O1"]), compile(&["-emit-llvm", level, "-fno-slp-vectorize"]));
    let jit = Jit::builder().baseline(true).build().unwrap();
    let results = [[false, false], [true, false], [false, true], [true, true]].map(|is_ir| {
        let [_first, second] = [0, 1].map(|side| {
            if !is_ir[side] {
                return jit.add_object("object", &objects[side]).unwrap();
            }
            let module = jit.add_ir("module", &modules[side]).unwrap();
            let report = module.report();
            assert!(
                100 * report.baseline_functions
                    >= percent * (report.baseline_functions + report.llvm_functions),
                "{report:?}"
            );
            module
        });
        call(&second, "entry")
    });
    assert_eq!(results, [results[0]; 4], "at {level}:\n{source}");
    results[0]
}

const SCALARS: [&str; 12] = [
    "_Bool",
    "signed char",
    "unsigned char",
    "short",
    "unsigned short",
    "int",
    "unsigned",
    "long",
    "long",
    "float",
    "double",
    "double",
];

/// A C type, and how each of its scalars is named after a variable.
#[derive(Clone)]
struct Type {
    name: String,
    scalars: Vec<String>,
}

impl Type {
    fn scalar(name: &str) -> Self {
        Self { name: name.into(), scalars: vec![String::new()] }
    }

    fn declare(&self, variable: &str) -> String {
        let fill = self.scalars.iter().map(|path| format!("FILL({variable}{path}); "));
        format!("{} {variable}; {}\n", self.name, String::from_iter(fill))
    }

    fn record(&self, variable: &str) -> String {
        self.scalars.iter().map(|path| format!("RECORD({variable}{path}); ")).collect()
    }
}

/// Side 0 has the callees. Both sides fold all that they receive into `hash`, from which all that they send is made.
fn random_program(seed: u64) -> String {
    let mut rng = Rng::with_seed(seed);
    let mut shared = String::from(
        "#include <stdarg.h>
         extern unsigned long hash;  unsigned long next(void);  void mix(unsigned long);
         #define FILL(x) x = _Generic(x, _Bool: next() & 1, __int128: (__int128)next() << 40, default: (long)next())
         #define RECORD(x) mix(_Generic(x, float: (long)(x / 4), double: (long)(x / 4), __int128: (long)x ^ (__int128)x >> 64, default: (int)x + (long)x / 3))\n",
    );
    let mut types = Vec::from_iter(SCALARS.iter().chain(&SCALARS).map(|name| Type::scalar(name)));
    for number in 0..12 {
        let (mut fields, mut scalars) = (String::new(), Vec::new());
        // A struct of one kind of float has rules of its own on AArch64.
        let uniform = (number % 4 == 0).then(|| ["double", "float"][number / 8]);
        for field in 0..rng.usize(1..=4) {
            let (ty, count) =
                (uniform.unwrap_or(SCALARS[rng.usize(..SCALARS.len())]), [1, 1, 1, 3][rng.usize(..4)]);
            write!(fields, "{ty} f{field}[{count}]; ").unwrap();
            scalars.extend((0..count).map(|index| format!(".f{field}[{index}]")));
        }
        let attribute =
            ["", "", "", "", "__attribute__((packed))", "__attribute__((aligned(16)))"][number % 6];
        writeln!(shared, "struct {attribute} S{number} {{ {fields}}};").unwrap();
        types.push(Type { name: format!("struct S{number}"), scalars });
    }
    types.push(Type::scalar("__int128"));

    let (mut callees, mut callers, mut calls) = (String::new(), String::new(), String::new());
    for number in 0..30 {
        let (named, is_variadic) = (rng.usize(1..14), rng.u8(..3) == 0);
        let count = named + if is_variadic { rng.usize(..12) } else { 0 };
        // C promotes a narrow anonymous argument, and does not define `va_start` after a narrow parameter.
        let is_promoted = |ty: &Type| SCALARS[..5].contains(&&*ty.name) || ty.name == "float";
        let arguments = Vec::from_iter((0..count).map(|n| {
            loop {
                let ty = &types[rng.usize(..types.len())];
                if !is_variadic || n + 1 < named || !is_promoted(ty) && ty.name != "__int128" {
                    break ty;
                }
            }
        }));
        let result = &types[rng.usize(..types.len())];
        let parameters = Vec::from_iter((0..named).map(|n| format!("{} a{n}", arguments[n].name))).join(", ");
        let signature =
            format!("{} callee{number}({parameters}{})", result.name, if is_variadic { ", ..." } else { "" });
        writeln!(shared, "{signature};").unwrap();

        writeln!(callees, "{signature} {{").unwrap();
        writeln!(callers, "void caller{number}(void) {{").unwrap();
        if is_variadic {
            writeln!(callees, "va_list list; va_start(list, a{});", named - 1).unwrap();
        }
        for (n, ty) in arguments.iter().enumerate() {
            if n >= named {
                writeln!(callees, "{0} a{n} = va_arg(list, {0});", ty.name).unwrap();
            }
            callees += &ty.record(&format!("a{n}"));
            callers += &ty.declare(&format!("a{n}"));
        }
        writeln!(callees, "{} return r; }}", result.declare("r")).unwrap();
        let list = Vec::from_iter((0..count).map(|n| format!("a{n}"))).join(", ");
        writeln!(callers, "{} r = callee{number}({list}); {} }}", result.name, result.record("r")).unwrap();
        write!(calls, "caller{number}(); ").unwrap();
    }
    format!(
        "{shared}#if SIDE == 0
         unsigned long hash;
         __attribute__((noinline)) void mix(unsigned long value) {{ hash = (hash ^ hash >> 31 ^ value) * 0x9e3779b97f4a7c15; }}
         __attribute__((noinline)) unsigned long next(void) {{ mix(1); return hash ^ hash >> 32; }}
         {callees}#else
         {callers}long entry(void) {{ {calls}return hash; }}
         #endif\n"
    )
}

/// The generator leaves a few corners of each convention to LLVM, such as a wide integer on the stack.
fn random_c_signatures_work_both_ways() {
    for seed in seeds(1) {
        assert_ne!(both_ways("-xc", &random_program(seed), ["-O0", "-O1"][seed as usize % 2], 30), 0);
    }
}

/// Each side throws, catches, rethrows and cleans up. `step` takes its orders from the digits of `plan`.
const EXCEPTIONS: &str = r#"
    extern unsigned long hash;
    struct Base { long value; virtual ~Base(); };
    struct Derived : Base { ~Derived() override; };
    using Step = long(unsigned long, void *const *);
    static void mix(long value) { hash = hash * 1000003 + value; }
    namespace { struct Guard { long value; ~Guard() { mix(value); } }; }

    static long step(unsigned long plan, void *const *sides) {
        long a = plan * 3, b = plan ^ hash, c = hash >> 7;
        double d = plan * 0.5;
        auto next = [&] { return ((Step *)sides[plan / 8 % 2])(plan / 16, sides); };
        if (plan < 16) {
            Derived derived;
            derived.value = b;
            switch (plan % 4) { case 0: throw int(a); case 1: throw derived; case 2: throw d; default: return c; }
        }
        switch (plan % 8) {
        case 0: { Guard first{a}, second{b}; return next() + c; }
        case 1: try { return next(); } catch (int value) { return value + a + b + c; }
        case 2: try { Guard guard{c}; return next(); } catch (const Base &base) { return base.value + long(d); }
        case 3: try { return next(); } catch (...) { mix(b); throw; }
        case 4: try { return next(); } catch (double value) { Guard guard{a}; throw int(value + d); } catch (Derived &) { return c; }
        case 5: { char *room = (char *)__builtin_alloca(plan % 5000 + 1); room[0] = a; Guard guard{c}; return next() + room[0]; }
        case 6: for (long turn = 0;; ++turn) try { a += turn; return next() + a; } catch (int) { if (turn) return a - b; }
        default: return next() - b;
        }
    }
    #if SIDE == 0
    unsigned long hash;
    Base::~Base() { mix(1); }
    Derived::~Derived() { mix(2); }
    void *other = (void *)step;
    #else
    extern void *other;
    extern "C" long entry() {
        void *sides[] = {other, (void *)step};
        for (unsigned long turn = 0; turn < 300; ++turn)
            try { mix(step(turn * 2654435761 % (1 << 24), sides)); } catch (...) { mix(3); }
        return hash;
    }
    #endif"#;

fn exceptions_cross_between_ir_and_objects() {
    let results = ["-O0", "-O2"].map(|level| both_ways("-xc++", EXCEPTIONS, level, 100));
    assert_eq!(results[0], results[1]);
}
