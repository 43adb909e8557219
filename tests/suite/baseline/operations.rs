//! Each operation at each width, on edge values.
//!
//! LLVM compiles a case once, with its operands in memory. The baseline generator compiles it several times,
//! with operands in the various [`Form`]s that it tells apart.

use std::fmt::{self, Write};

use fastrand::Rng;

use super::{add_baseline, baseline, quick};
use crate::support::is_emulated;
use crate::support::seeds::{rounds, seeds};

const WIDTHS: [u32; 14] = [1, 3, 7, 8, 16, 24, 32, 33, 48, 63, 64, 65, 100, 128];
const RELATIONS: [&str; 10] = ["eq", "ne", "ugt", "uge", "ult", "ule", "sgt", "sge", "slt", "sle"];
const FLOATS: [Type; 2] = [Float(32), Float(64)];

#[derive(Clone, Copy, PartialEq)]
enum Type {
    Int(u32),
    Float(u32),
}
use Type::{Float, Int};

impl fmt::Display for Type {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Int(bits) => write!(out, "i{bits}"),
            Float(bits) => out.write_str(if *bits == 32 { "float" } else { "double" }),
        }
    }
}

impl Type {
    fn bits(self) -> u32 {
        let (Int(bits) | Float(bits)) = self;
        bits
    }

    fn mask(self) -> u128 {
        u128::MAX >> (128 - self.bits())
    }

    /// The type in an intrinsic's name.
    fn suffix(self) -> String {
        format!("{}{}", if let Int(_) = self { 'i' } else { 'f' }, self.bits())
    }

    fn number(self, bits: u128) -> f64 {
        if self.bits() == 32 { f32::from_bits(bits as u32).into() } else { f64::from_bits(bits as u64) }
    }

    fn literal(self, bits: u128) -> String {
        match self {
            Int(_) => bits.to_string(),
            Float(width) => format!("bitcast (i{width} {bits} to {self})"),
        }
    }

    /// The values that are tried in every pair, and those that are drawn from.
    fn edges(self) -> [Vec<u128>; 2] {
        let (bits, top) = (i128::from(self.bits()), 1i128 << (self.bits() - 1));
        let lists: [Vec<u128>; 2] = if let Int(_) = self {
            let main =
                [0, 1, 2, -1, top, !top & self.mask() as i128, bits - 1, 1 << (bits / 2), i128::MAX / 3];
            // These are the limits of immediates, of shifts and of the precision of floats.
            let limits =
                [2, 3, 5, 6, 7, 8, 12, 15, 16, 24, 31, 32, 53, 63, 64, 100].map(|power| 1i128 << power);
            let around =
                limits.into_iter().flat_map(|limit| [limit - 1, limit, limit + 1, -limit, -limit - 1]);
            let ties = [0x8000_0080_0000_0001, 0x8000_0000_0000_0401, 0x4000_0040_0000_0001, 0xff_f000];
            let mixed = 0x0123_4567_89ab_cdef_fedc_ba98_7654_3219;
            let others = around.chain(ties).chain([mixed, !mixed, top | 1, bits / 2, 10]);
            [Vec::from_iter(main.map(|value| value as u128)), others.map(|value| value as u128).collect()]
        } else {
            let of = |value: f64| {
                if bits == 32 { (value as f32).to_bits().into() } else { value.to_bits().into() }
            };
            let infinity: u128 = of(f64::INFINITY);
            let main = [0.0, -0.0, 1.0, -1.5, 0.1, 2.5, f64::INFINITY, f64::NEG_INFINITY, f64::NAN].map(of);
            let powers = [-1, 0, 1, 7, 8, 15, 16, 23, 24, 31, 32, 52, 53, 62, 63, 64, 99, 127];
            let limits = powers.map(|power| of(2f64.powi(power))).into_iter();
            let normal = infinity & infinity.wrapping_neg();
            let positive =
                limits.chain([1, normal, infinity]).flat_map(|limit| [limit - 1, limit, limit + 1]);
            [main.to_vec(), positive.flat_map(|value| [value, value | top as u128]).collect()]
        };
        lists.map(|list| {
            let mut list = Vec::from_iter(list.into_iter().map(|value| value & self.mask()));
            list.sort_unstable();
            list.dedup();
            list
        })
    }
}

type Row = [u128; 3];

struct Case {
    /// Computes `%r` from `%A`, `%B` and `%C`. It may use the 64 bytes at `%memory`, which are compared too.
    body: String,
    operands: Vec<Type>,
    result: Type,
    /// Whether a row of operands has just one right result.
    is_defined: Box<dyn Fn(Row) -> bool>,
}

impl Case {
    fn new(operands: &[Type], result: Type, body: String) -> Self {
        Self { body, operands: operands.to_vec(), result, is_defined: Box::new(|_| true) }
    }

    fn only_if(self, is_defined: impl Fn(Row) -> bool + 'static) -> Self {
        Self { is_defined: Box::new(is_defined), ..self }
    }

    /// `rest` follows the operands.
    fn intrinsic(name: &str, operands: &[Type], result: Type, rest: &str) -> Self {
        let arguments = Vec::from_iter(operands.iter().zip(NAMES).map(|(ty, name)| format!("{ty} {name}")));
        Self::new(
            operands,
            result,
            format!("%r = call {result} @llvm.{name}({}{rest})", arguments.join(", ")),
        )
    }

    /// Compares all bits of a floating-point result, even those of a NaN.
    fn exact(self) -> Self {
        let (ty, result) = (self.result, Int(self.result.bits()));
        let body = self.body.replace("%r ", "%exact ") + &format!("\n%r = bitcast {ty} %exact to {result}");
        Self { body, result, ..self }
    }

    fn function(&self, name: &str, forms: &[Form]) -> String {
        let mut ir = format!("define void @{name}(ptr %in0, ptr %in1, ptr %in2, ptr %out, ptr %memory) {{\n");
        let mut body = self.body.clone();
        for (n, (&ty, &form)) in self.operands.iter().zip(forms).enumerate() {
            let (name, whole) = (NAMES[n], if ty.bits() > 64 { 128 } else { 64 });
            match (form, ty) {
                (Form::Constant(bits), _) => body = body.replace(name, &ty.literal(bits)),
                (Form::Dirty, Int(bits)) if bits < whole => {
                    ir += &format!("%w{n} = load i{whole}, ptr %in{n}  {name} = trunc i{whole} %w{n} to {ty}\n");
                }
                (Form::Offset, Int(_)) => {
                    let offset = OFFSET & ty.mask();
                    ir += &format!("%w{n} = load {ty}, ptr %in{n}  {name} = add {ty} %w{n}, {offset}\n");
                }
                (Form::Dirty, Float(32)) => writeln!(
                    ir,
                    "%w{n} = load i64, ptr %in{n}  %t{n} = trunc i64 %w{n} to i32  {name} = bitcast i32 %t{n} to float"
                )
                .unwrap(),
                _ => ir += &format!("{name} = load {ty}, ptr %in{n}\n"),
            }
        }
        let end = match self.result {
            Int(bits) if bits % 64 != 0 => {
                let whole = bits.next_multiple_of(64);
                format!("%whole = zext i{bits} %r to i{whole}  store i{whole} %whole")
            }
            ty => format!("store {ty} %r"),
        };
        format!("{ir}{body}\n{end}, ptr %out\nret void }}\n")
    }
}

const NAMES: [&str; 3] = ["%A", "%B", "%C"];
const OFFSET: u128 = -77i128 as u128;

/// Where an operand comes from.
#[derive(Clone, Copy, Debug)]
enum Form {
    Loaded,
    /// It is truncated from a value with other bits set.
    Dirty,
    /// It is a sum with [`OFFSET`], which the generator may put off adding.
    Offset,
    Constant(u128),
}

impl Form {
    /// What must be in memory for the operand to have this value.
    fn input(self, ty: Type, value: u128, noise: u128) -> u128 {
        match (self, ty) {
            (Self::Dirty, _) => value | noise & !ty.mask(),
            (Self::Offset, Int(_)) => value.wrapping_sub(OFFSET) & ty.mask(),
            _ => value,
        }
    }
}

/// One way to compile a case, and the operands to try it on.
struct Trial {
    case: usize,
    forms: Vec<Form>,
    rows: Vec<Row>,
}

fn trials(number: usize, case: &Case, rng: &mut Rng) -> Vec<Trial> {
    let edges = Vec::from_iter(case.operands.iter().map(|ty| ty.edges()));
    let count = edges.len();
    let draw = |rng: &mut Rng| {
        let mut row = [0; 3];
        for (value, lists) in row.iter_mut().zip(&edges) {
            let list = &lists[usize::from(rng.u8(..3) > 0)];
            *value = list[rng.usize(..list.len())];
        }
        row
    };
    let mut rows = Vec::from_iter((0..60).map(|_| draw(rng)));
    match &edges[..] {
        [only] => rows = only.concat().into_iter().map(|value| [value, 0, 0]).collect(),
        [first, second, ..] => {
            for &left in &first[0] {
                rows.extend(second[0].iter().map(|&right| [left, right, draw(rng)[2]]));
            }
        }
        [] => unreachable!(),
    }
    rows.retain(|&row| (case.is_defined)(row));
    assert!(!rows.is_empty(), "{}", case.body);

    let variable = |rng: &mut Rng| [Form::Loaded, Form::Dirty, Form::Offset][rng.usize(..3)];
    let mut trials = vec![Trial { case: number, forms: vec![Form::Dirty; count], rows: rows.clone() }];
    // Each bit makes an operand constant.
    let choices: &[u8] = [&[0, 1][..], &[0, 1, 2, 2, 3], &[0, 1, 2, 4, 7]][count - 1];
    for constants in choices {
        let fixed = rows[rng.usize(..rows.len())];
        let is_constant = |n: usize| constants >> n & 1 != 0;
        let forms = (0..count).map(|n| if is_constant(n) { Form::Constant(fixed[n]) } else { variable(rng) });
        let forms = forms.collect();
        let with_constants = |_| {
            let row = rows[rng.usize(..rows.len())];
            [0, 1, 2].map(|n| if is_constant(n) { fixed[n] } else { row[n] })
        };
        let tries = if constants.count_ones() as usize == count { 0 } else { 24 };
        let rows = (0..tries).map(with_constants).chain([fixed]).filter(|&row| (case.is_defined)(row));
        trials.push(Trial { case: number, forms, rows: rows.collect() });
    }
    trials
}

type Compiled = unsafe extern "C" fn(*const u128, *const u128, *const u128, *mut u128, *mut [u128; 4]);

fn run(function: Compiled, result: Type, inputs: Row) -> (u128, [u128; 4]) {
    let (mut out, mut memory) = (0, [0x8899_aabb_ccdd_eeff_7766_5544_3322_1101; 4]);
    // SAFETY: the function is a case's, which keeps within these buffers, and is defined for these operands.
    unsafe { function(&inputs[0], &inputs[1], &inputs[2], &mut out, &mut memory) };
    // IR does not say which NaN arithmetic gives.
    (if matches!(result, Float(_)) && result.number(out).is_nan() { u128::MAX } else { out }, memory)
}

fn compare(mut cases: Vec<Case>) {
    if is_emulated() && rounds().is_none() {
        Rng::with_seed(0).shuffle(&mut cases);
        cases.truncate(cases.len().div_ceil(5));
    }
    let ir = cases.iter().enumerate().map(|(n, case)| case.function(&format!("f{n}"), &[Form::Loaded; 3]));
    let reference = quick().build().unwrap().add_ir("reference", String::from_iter(ir)).unwrap();
    let (jit, mut wrong) = (baseline().build().unwrap(), Vec::new());
    for seed in seeds(1) {
        let mut rng = Rng::with_seed(seed);
        let trials = Vec::from_iter(cases.iter().enumerate().flat_map(|(n, case)| trials(n, case, &mut rng)));
        let function =
            |(n, trial): (usize, &Trial)| cases[trial.case].function(&format!("f{n}"), &trial.forms);
        let module = add_baseline(&jit, &String::from_iter(trials.iter().enumerate().map(function)));
        for (n, trial) in trials.iter().enumerate() {
            let [ours, theirs] = [(&module, n), (&reference, trial.case)]
                .map(|(module, n)| module.function_unchecked::<Compiled>(&format!("f{n}")).unwrap().as_raw());
            let case = &cases[trial.case];
            wrong.extend(trial.rows.iter().find_map(|&row| {
                let mut inputs = row;
                for n in 0..case.operands.len() {
                    inputs[n] = trial.forms[n].input(case.operands[n], row[n], rng.u128(..));
                }
                let (found, expected) = (run(ours, case.result, inputs), run(theirs, case.result, row));
                (found != expected).then(|| {
                    format!("{}on {row:x?} gives {found:x?}, not {expected:x?}", function((n, trial)))
                })
            }));
        }
        assert!(
            wrong.is_empty(),
            "{} are wrong:\n{}",
            wrong.len(),
            wrong[..wrong.len().min(12)].join("\n\n")
        );
    }
}

/// On Windows, the helpers for wide integers have a convention of their own, and are left to LLVM.
fn has_helpers(bits: u32) -> bool {
    bits <= 64 || !cfg!(windows)
}

#[test]
fn integer_arithmetic() {
    let mut cases = Vec::new();
    for bits in WIDTHS {
        let ty = Int(bits);
        let binary = |name: &str| Case::new(&[ty, ty], ty, format!("%r = {name} {ty} %A, %B"));
        let signed = move |value: u128| (value as i128) << (128 - bits) >> (128 - bits);
        let divides = move |[a, b, _]: Row| b != 0 && (a != 1 << (bits - 1) || b != ty.mask());
        cases.extend(["add", "sub", "mul", "and", "or", "xor"].map(binary));
        cases.extend(
            ["shl", "lshr", "ashr"].map(|name| binary(name).only_if(move |row| row[1] < bits.into())),
        );
        cases.extend(
            ["add", "sub", "mul"].map(|name| Case::new(&[ty], ty, format!("%r = {name} {ty} %A, %A"))),
        );
        cases.push(Case::new(&[ty], ty, format!("%r = freeze {ty} %A")));
        if has_helpers(bits) {
            cases.extend(["udiv", "urem"].map(|name| binary(name).only_if(|row| row[1] != 0)));
            cases.extend(["sdiv", "srem"].map(|name| binary(name).only_if(divides)));
            cases.push(
                binary("sdiv exact").only_if(move |row| divides(row) && signed(row[0]) % signed(row[1]) == 0),
            );
        }
    }
    compare(cases);
}

/// A comparison as a value, and in each place where it may be fused with its use.
fn uses_of(comparison: &str, ty: Type) -> [Case; 4] {
    let branch = "br i1 %c, label %yes, label %no";
    let join = "br label %end\nend: %r = phi i8 [5, %yes], [9, %no]";
    [
        Case::new(&[ty, ty], Int(1), format!("%r = {comparison}")),
        Case::new(&[ty, ty], ty, format!("%c = {comparison}  %r = select i1 %c, {ty} %B, {ty} %A")),
        Case::new(&[ty, ty], Int(8), format!("%c = {comparison}  {branch}\nyes: br label %end\nno: {join}")),
        Case::new(&[ty, ty], Int(8), format!("%c = {comparison}  {branch}\nno: br label %end\nyes: {join}")),
    ]
}

#[test]
fn integer_comparisons() {
    let mut cases = Vec::new();
    for ty in WIDTHS.map(Int) {
        for (n, relation) in RELATIONS.iter().enumerate() {
            let uses = uses_of(&format!("icmp {relation} {ty} %A, %B"), ty).into_iter().enumerate();
            // At the odd widths, the relations take turns at the uses.
            cases.extend(uses.filter(|(m, _)| ty.bits() % 32 == 0 || *m == n % 4).map(|(_, case)| case));
        }
        cases.push(Case::new(&[ty, ty, Int(1)], ty, format!("%r = select i1 %C, {ty} %A, {ty} %B")));
    }
    compare(cases);
}

#[test]
fn switches() {
    let mut cases = Vec::new();
    for ty in WIDTHS.map(Int).into_iter().filter(|ty| ty.bits() <= 64) {
        let (top, [main, others]) = (1u128 << (ty.bits() - 1), ty.edges());
        let around = |middle: u128, step: u128| {
            Vec::from_iter((0..12).map(|n| middle.wrapping_add(n * step).wrapping_sub(5)))
        };
        let sparse = others.into_iter().step_by(3).collect();
        for values in [vec![], vec![1, top], main, sparse, around(0, 1), around(top, 1), around(256, 5)] {
            let mut values = Vec::from_iter(values.into_iter().map(|value| value & ty.mask()));
            values.sort_unstable();
            values.dedup();
            let arms =
                values.iter().enumerate().map(|(n, value)| format!("{ty} {value}, label %arm{} ", n % 7));
            let blocks = (0..8).map(|n| format!("arm{n}: br label %end\n"));
            let incoming = Vec::from_iter((0..8).map(|n| format!("[{n}, %arm{n}]"))).join(", ");
            let (arms, blocks) = (String::from_iter(arms), String::from_iter(blocks));
            let body = format!("switch {ty} %A, label %arm7 [{arms}]\n{blocks}end: %r = phi i8 {incoming}");
            cases.push(Case::new(&[ty], Int(8), body));
        }
    }
    compare(cases);
}

#[test]
fn casts() {
    let cast =
        |name: &str, from: Type, to: Type| Case::new(&[from], to, format!("%r = {name} {from} %A to {to}"));
    let mut cases = vec![cast("fpext", Float(32), Float(64)), cast("fptrunc", Float(64), Float(32))];
    for (n, bits) in WIDTHS.into_iter().enumerate() {
        let ty = Int(bits);
        for &wider in &WIDTHS[n + 1..] {
            cases.extend([
                cast("zext", ty, Int(wider)),
                cast("sext", ty, Int(wider)),
                cast("trunc", Int(wider), ty),
            ]);
        }
        cases.push(Case::new(
            &[ty],
            Int(64),
            format!("%p = inttoptr {ty} %A to ptr  %r = ptrtoint ptr %p to i64"),
        ));
        cases.push(Case::new(
            &[Int(64)],
            ty,
            format!("%p = inttoptr i64 %A to ptr  %r = ptrtoint ptr %p to {ty}"),
        ));
        for float in FLOATS.into_iter().filter(|_| has_helpers(bits)) {
            let half = 2f64.powi(bits as i32 - 1);
            let within =
                |low: f64, high: f64| move |row: Row| (low..high).contains(&float.number(row[0]).trunc());
            cases.extend([cast("sitofp", ty, float), cast("uitofp", ty, float)]);
            cases.push(cast("fptosi", float, ty).only_if(within(-half, half)));
            cases.push(cast("fptoui", float, ty).only_if(within(0.0, 2.0 * half)));
            for name in ["fptosi", "fptoui"].into_iter().filter(|_| bits <= 64) {
                cases.push(Case::intrinsic(&format!("{name}.sat.{ty}.{}", float.suffix()), &[float], ty, ""));
            }
        }
    }
    for float in FLOATS {
        cases.extend([cast("bitcast", float, Int(float.bits())), cast("bitcast", Int(float.bits()), float)]);
    }
    compare(cases);
}

#[test]
fn integer_intrinsics() {
    let mut cases = Vec::new();
    for bits in WIDTHS {
        let ty = Int(bits);
        let call = |name: &str, count: usize, rest: &str| {
            Case::intrinsic(&format!("{name}.{ty}"), &[ty; 3][..count], ty, rest)
        };
        let binary = ["smin", "smax", "umin", "umax", "sadd.sat", "uadd.sat", "ssub.sat", "usub.sat"];
        cases.extend(binary.map(|name| call(name, 2, "")));
        cases.extend(["abs", "ctlz", "cttz"].map(|name| call(name, 1, ", i1 false")));
        cases.extend(["ctpop", "bitreverse"].map(|name| call(name, 1, "")));
        cases.push(call("expect", 1, &format!(", {ty} 0")));
        cases.extend((bits % 16 == 0).then(|| call("bswap", 1, "")));
        if bits.is_power_of_two() && bits > 1 {
            cases.extend(["fshl", "fshr"].map(|name| call(name, 3, "")));
        }
        for (name, result) in [("scmp", Int(bits.max(2))), ("ucmp", Int(8))] {
            cases.push(Case::intrinsic(&format!("{name}.{result}.{ty}"), &[ty, ty], result, ""));
        }
        for name in
            ["sadd", "uadd", "ssub", "usub", "smul", "umul"].into_iter().take(if bits > 64 { 4 } else { 6 })
        {
            let body = format!(
                "%both = call {{{ty}, i1}} @llvm.{name}.with.overflow.{ty}({ty} %A, {ty} %B)
                 %r = extractvalue {{{ty}, i1}} %both, 0  %over = extractvalue {{{ty}, i1}} %both, 1
                 %word = zext i1 %over to i64  store i64 %word, ptr %memory"
            );
            cases.push(Case::new(&[ty, ty], ty, body));
        }
    }
    compare(cases);
}

#[test]
fn floats() {
    let mut cases = Vec::new();
    for ty in FLOATS {
        let call = |name: &str, count: usize| {
            Case::intrinsic(&format!("{name}.{}", ty.suffix()), &[ty; 3][..count], ty, "")
        };
        for name in ["fadd", "fsub", "fmul", "fdiv", "frem"] {
            cases.push(Case::new(&[ty, ty], ty, format!("%r = {name} {ty} %A, %B")));
        }
        for relation in "false oeq ogt oge olt ole one ord ueq ugt uge ult ule une uno true".split(' ') {
            cases.extend(uses_of(&format!("fcmp {relation} {ty} %A, %B"), ty));
        }
        cases.push(Case::new(&[ty], ty, format!("%r = fneg {ty} %A")).exact());
        cases.push(Case::new(&[ty, ty, Int(1)], ty, format!("%r = select i1 %C, {ty} %A, {ty} %B")).exact());
        cases.extend([call("fabs", 1).exact(), call("copysign", 2).exact()]);
        let unary = "sqrt sin cos tan asin acos atan sinh cosh tanh exp exp2 log log2 log10 \
                     floor ceil trunc round rint nearbyint";
        cases.extend(unary.split(' ').map(|name| call(name, 1)));
        cases.extend([call("pow", 2), call("fma", 3), call("fmuladd", 3)]);
        cases.extend((orcjit::inkwell::support::get_llvm_version().0 >= 20).then(|| call("atan2", 2)));
        // Either of two zeroes may be chosen, and releases differ on signalling NaNs.
        let is_signalling =
            move |bits| ty.number(bits).is_nan() && bits >> if ty == Float(32) { 22 } else { 51 } & 1 == 0;
        let is_settled = move |[a, b, _]: Row| {
            !is_signalling(a) && !is_signalling(b) && (a == b || ty.number(a) != ty.number(b))
        };
        cases.extend(["minnum", "maxnum"].map(|name| call(name, 2).only_if(is_settled)));
        // Only exact powers are the same in whatever order the factors are multiplied.
        let powi = Case::intrinsic(&format!("powi.{}.i32", ty.suffix()), &[ty, Int(32)], ty, "");
        cases.push(powi.only_if(move |[a, b, _]| [1.0, -1.5, 2.5, 0.5].contains(&ty.number(a)) && b < 9));
        for classes in (0..10).map(|bit| 1 << bit).chain([0, 3, 0x1f8, 0x204, 0x2a5, 0x3ff]) {
            cases.push(Case::intrinsic(
                &format!("is.fpclass.{}", ty.suffix()),
                &[ty],
                Int(1),
                &format!(", i32 {classes}"),
            ));
        }
    }
    compare(cases);
}

#[test]
fn loads_stores_and_addresses() {
    let mut cases = Vec::new();
    for ty in WIDTHS.map(Int).into_iter().chain([40, 56, 72, 120].map(Int)).chain(FLOATS) {
        // The padding of a stored integer may be anything.
        let tidy = if ty.bits() % 8 == 0 {
            String::new()
        } else {
            format!("store i{} 0, ptr %p, align 1", ty.bits().next_multiple_of(8))
        };
        for (kind, offset) in [("", 16), ("", 3), ("volatile", 32)] {
            let body = format!(
                "%p = getelementptr i8, ptr %memory, i64 {offset}
                 store {kind} {ty} %A, ptr %p, align 1  %r = load {kind} {ty}, ptr %p, align 1  {tidy}"
            );
            cases.push(Case::new(&[ty], ty, body));
        }
        cases.push(Case::new(
            &[ty],
            ty,
            format!("%p = alloca {ty}  store {ty} %A, ptr %p  %r = load {ty}, ptr %p"),
        ));
    }
    for ty in WIDTHS.map(Int).into_iter().filter(|ty| ty.bits() <= 64) {
        for indices in [
            format!("i8, ptr %p, {ty} %B"),
            format!("{{i8, [5 x [3 x i16]]}}, ptr %p, {ty} %B, i32 1, {ty} %C, i8 -2"),
        ] {
            let body = format!(
                "%p = inttoptr i64 %A to ptr  %q = getelementptr {indices}  %r = ptrtoint ptr %q to i64"
            );
            cases.push(Case::new(&[Int(64), ty, ty], Int(64), body));
        }
    }
    // Each way of encoding a displacement has its limits.
    for distance in [
        -(1i64 << 31) - 8,
        -(1 << 30),
        -4097,
        -257,
        -256,
        -129,
        -128,
        127,
        128,
        255,
        257,
        4095,
        4096,
        32760,
        32768,
        1 << 24,
        1 << 31,
    ] {
        for ty in [Int(8), Int(32), Int(64), Float(64)] {
            let body = format!(
                "%far = getelementptr i8, ptr %memory, i64 {}  store ptr %far, ptr %out  %base = load volatile ptr, ptr %out
                 store i64 0, ptr %out  %p = getelementptr i8, ptr %base, i64 {distance}
                 %r = load {ty}, ptr %p  store {ty} %A, ptr %p",
                8 - distance
            );
            cases.push(Case::new(&[ty], ty, body));
        }
    }
    let mask = "%p = inttoptr i64 %A to ptr  %q = call ptr @llvm.ptrmask.p0.i64(ptr %p, i64 %B)  %r = ptrtoint ptr %q to i64";
    cases.push(Case::new(&[Int(64); 2], Int(64), mask.into()));
    let relative = "%entry = getelementptr i8, ptr %memory, i64 8  store i32 %A, ptr %entry
        %q = call ptr @llvm.load.relative.i32(ptr %memory, i32 8)
        %to = ptrtoint ptr %q to i64  %from = ptrtoint ptr %memory to i64  %r = sub i64 %to, %from";
    cases.push(Case::new(&[Int(32)], Int(64), relative.into()));
    compare(cases);
}

#[test]
fn atomics() {
    let mut cases = Vec::new();
    for ty in [8, 16, 32, 64].map(Int).into_iter().chain(FLOATS) {
        let (align, start) =
            (ty.bits() / 8, format!("%p = getelementptr i8, ptr %memory, i64 8  store {ty} %A, ptr %p"));
        let case = |count: usize, body: String| Case::new(&[ty; 3][..count], ty, format!("{start}\n{body}"));
        for (store, load) in [("unordered", "monotonic"), ("release", "acquire"), ("seq_cst", "seq_cst")] {
            let body = format!(
                "store atomic {ty} %B, ptr %p {store}, align {align}  fence {}
                 %r = load atomic {ty}, ptr %p {load}, align {align}",
                store.replace("unordered", "acq_rel")
            );
            cases.push(case(2, body));
        }
        let names =
            if let Int(_) = ty { "xchg add sub and nand or xor max min umax umin" } else { "xchg fadd fsub" };
        for (name, order) in names.split(' ').zip(["seq_cst", "monotonic", "acq_rel"].iter().cycle()) {
            let is_number = move |[a, b, _]: Row| ty.number(a).is_finite() && ty.number(b).is_finite();
            let modify = case(2, format!("%r = atomicrmw {name} ptr %p, {ty} %B {order}"));
            cases.push(if name.starts_with('f') { modify.only_if(is_number) } else { modify });
        }
        if let Int(_) = ty {
            let body = format!(
                "%both = cmpxchg ptr %p, {ty} %B, {ty} %C seq_cst acquire
                 %r = extractvalue {{{ty}, i1}} %both, 0  %done = extractvalue {{{ty}, i1}} %both, 1
                 %word = zext i1 %done to i64  store i64 %word, ptr %memory"
            );
            cases.push(case(3, body));
        }
    }
    compare(cases);
}

#[test]
fn atomics_lose_no_update_between_threads() {
    const STEPS: u64 = 20_000;
    let ir = format!(
        "@sum = global i64 0  @real = global double 0.0  @swapped = global i64 0
         define i64 @work() {{
         entry: br label %loop
         loop: %n = phi i64 [0, %entry], [%next, %loop]
           atomicrmw add ptr @sum, i64 1 monotonic  atomicrmw fadd ptr @real, double 1.0 monotonic
           %seen = load atomic i64, ptr @swapped monotonic, align 8  %more = add i64 %seen, 1
           %both = cmpxchg ptr @swapped, i64 %seen, i64 %more seq_cst seq_cst
           %done = extractvalue {{i64, i1}} %both, 1  %step = zext i1 %done to i64  %next = add i64 %n, %step
           %lost = xor i64 %step, 1  atomicrmw sub ptr @sum, i64 %lost monotonic
           %undo = uitofp i64 %lost to double  atomicrmw fsub ptr @real, double %undo monotonic
           %again = icmp ult i64 %next, {STEPS}  br i1 %again, label %loop, label %end
         end: ret i64 0 }}"
    );
    let module = add_baseline(&baseline().build().unwrap(), &ir);
    std::thread::scope(|scope| (0..3).for_each(|_| drop(scope.spawn(|| crate::call(&module, "work")))));
    // SAFETY: each variable has eight bytes, and the threads have ended.
    let totals =
        ["sum", "real", "swapped"].map(|name| unsafe { *(module.address(name).unwrap() as *const u64) });
    assert_eq!(totals, [3 * STEPS, (3.0 * STEPS as f64).to_bits(), 3 * STEPS]);
}
