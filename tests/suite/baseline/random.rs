//! Writes random programs that have exactly one right result.
//!
//! A function keeps its variables in `alloca`s, so its blocks may be joined in any way. It folds much of what
//! it computes into a hash, and every backward edge uses up fuel.

use std::mem::take;

use fastrand::Rng;

const INTEGERS: [&str; 14] =
    ["i1", "i7", "i8", "i16", "i24", "i32", "i32", "i32", "i33", "i64", "i64", "i64", "i100", "i128"];
const FLOATS: [&str; 2] = ["float", "double"];
/// These have no padding in memory.
const STORED: [&str; 9] = ["i8", "i16", "i24", "i32", "i64", "i64", "i128", "float", "double"];
/// Every platform can pass any number of these.
const PASSED: [&str; 8] = ["i1", "i8", "i16", "i32", "i64", "i64", "float", "double"];
/// Each has the paths and types of its scalars.
const AGGREGATES: [(&str, &[(&str, &str)]); 3] = [
    ("{i32, double}", &[("0", "i32"), ("1", "double")]),
    ("[3 x i64]", &[("0", "i64"), ("1", "i64"), ("2", "i64")]),
    ("{i1, {i128, float}, [2 x i8]}", &[("0", "i1"), ("1, 0", "i128"), ("1, 1", "float"), ("2, 1", "i8")]),
];

/// Accesses reach this far either way from the middle of a region.
const REACH: usize = 128;

const GLOBALS: &str = "
    @input = global i64 1
    @shared = global [256 x i8] zeroinitializer, align 8
    @own = internal global {i64, [40 x i64]} {i64 -3, [40 x i64] zeroinitializer}, align 64
    @local = thread_local global [64 x i32] zeroinitializer, align 8
    @pointers = constant [2 x ptr] [ptr getelementptr (i8, ptr @shared, i64 128), ptr getelementptr (i64, ptr @own, i64 17)]
    declare void @scramble()
    declare i64 @digest(ptr, i64)
";

type Type = &'static str;

#[derive(Clone)]
struct Signature {
    name: String,
    parameters: Vec<Type>,
    result: Type,
}

#[derive(Default)]
struct Writer {
    rng: Rng,
    text: String,
    names: usize,
    variables: Vec<(Type, String)>,
    /// The values that the current instruction may use.
    values: Vec<(Type, String)>,
    /// The middles of the regions that it may access.
    regions: Vec<String>,
    callees: Vec<Signature>,
}

/// Adds an instruction, and gives the name of its result.
macro_rules! compute {
    ($writer:expr, $($format:tt)*) => {{
        let instruction = format!($($format)*);
        $writer.names += 1;
        $writer.text += &format!("  %v{} = {instruction}\n", $writer.names);
        format!("%v{}", $writer.names)
    }};
}

/// Adds an instruction that has no result.
macro_rules! emit {
    ($writer:expr, $($format:tt)*) => {{
        let instruction = format!($($format)*);
        $writer.text += &format!("  {instruction}\n");
    }};
}

fn width(ty: Type) -> Option<u32> {
    ty.strip_prefix('i')?.parse().ok()
}

fn scalars(ty: Type) -> Option<&'static [(&'static str, Type)]> {
    AGGREGATES.iter().find(|(name, _)| *name == ty).map(|(_, scalars)| *scalars)
}

/// The values.
impl Writer {
    fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.rng.usize(..choices.len())].clone()
    }

    fn one_in(&mut self, count: u32) -> bool {
        self.rng.u32(..count) == 0
    }

    fn any_type(&mut self) -> Type {
        match self.rng.u8(..10) {
            0 => self.pick(&AGGREGATES).0,
            1..=3 => self.pick(&FLOATS),
            _ => self.pick(&INTEGERS),
        }
    }

    fn constant(&mut self, ty: Type) -> String {
        match (width(ty), ty) {
            (Some(bits), _) => {
                let magnitude = self.rng.i128(..) >> self.pick(&[0, 64, 96, 112, 120, 125, 127]);
                (magnitude as u128 & u128::MAX >> (128 - bits)).to_string()
            }
            (_, "float" | "double") => format!("{:?}", f64::from(self.rng.i16(..)) / 8.0),
            (_, "{i32, double}") => format!("{{i32 {}, double -2.5}}", self.rng.i32(..)),
            (_, "[3 x i64]") => format!("[i64 1, i64 {}, i64 -1]", self.rng.i64(..)),
            _ => "zeroinitializer".into(),
        }
    }

    /// An operand, which is mostly one that has been computed already.
    fn value(&mut self, ty: Type) -> String {
        let of_type = |all: &[(Type, String)]| {
            Vec::from_iter(all.iter().filter(|it| it.0 == ty).map(|it| it.1.clone()))
        };
        let (values, variables) = (of_type(&self.values), of_type(&self.variables));
        let value = match self.rng.u8(..10) {
            0 => return self.constant(ty),
            1..=5 if !values.is_empty() => return self.pick(&values),
            1..=8 if !variables.is_empty() => compute!(self, "load {ty}, ptr {}", self.pick(&variables)),
            _ if scalars(ty).is_some() => return self.constant(ty),
            _ => {
                let hash = compute!(self, "load i64, ptr %hash");
                self.convert(&hash, "i64", ty)
            }
        };
        self.values.push((ty, value.clone()));
        value
    }

    fn convert(&mut self, value: &str, from: Type, to: Type) -> String {
        let cast = match (width(from), width(to)) {
            _ if from == to => return value.into(),
            (Some(from), Some(to)) if from > to => "trunc",
            (Some(_), Some(_)) => self.pick(&["zext", "sext"]),
            (None, None) => ["fpext", "fptrunc"][usize::from(to == "float")],
            (Some(..=64), None) => self.pick(&["sitofp", "uitofp"]),
            (None, Some(..=64)) => {
                let name = format!("fptosi.sat.{to}.{}", if from == "float" { "f32" } else { "f64" });
                return compute!(self, "call {to} @llvm.{name}({from} {value})");
            }
            _ => {
                let word = self.convert(value, from, "i64");
                return self.convert(&word, "i64", to);
            }
        };
        compute!(self, "{cast} {from} {value} to {to}")
    }

    /// IR does not say which NaN arithmetic gives, so none may be seen as bits.
    fn without_nan(&mut self, ty: Type, value: String) -> String {
        if !FLOATS.contains(&ty) {
            return value;
        }
        let is_number = compute!(self, "fcmp ord {ty} {value}, 0.0");
        compute!(self, "select i1 {is_number}, {ty} {value}, {ty} 7.0")
    }

    /// Makes the function's result depend on a value.
    fn observe(&mut self, ty: Type, value: &str) {
        if let Some(scalars) = scalars(ty) {
            for (path, scalar) in scalars {
                let part = compute!(self, "extractvalue {ty} {value}, {path}");
                self.observe(scalar, &part);
            }
        } else if let Some(bits) = width(ty) {
            let mut word = self.convert(value, ty, "i64");
            if bits > 64 {
                let high = compute!(self, "lshr {ty} {value}, 64");
                let high = self.convert(&high, ty, "i64");
                word = compute!(self, "sub i64 {word}, {high}");
            }
            let hash = compute!(self, "load i64, ptr %hash");
            let hash = compute!(self, "mul i64 {hash}, 1000003");
            let hash = compute!(self, "add i64 {hash}, {word}");
            emit!(self, "store i64 {hash}, ptr %hash");
        } else {
            let (number, integer) =
                (self.without_nan(ty, value.into()), if ty == "float" { "i32" } else { "i64" });
            let bits = compute!(self, "bitcast {ty} {number} to {integer}");
            self.observe(integer, &bits);
        }
    }

    fn condition(&mut self) -> String {
        match self.rng.u8(..6) {
            0 => self.value("i1"),
            1 => {
                let (ty, relation) =
                    (self.pick(&FLOATS), self.pick(&["olt", "uge", "one", "ueq", "ogt", "une"]));
                compute!(self, "fcmp {relation} {ty} {}, {}", self.value(ty), self.value(ty))
            }
            _ => {
                let (ty, relation) =
                    (self.pick(&INTEGERS), self.pick(&["ne", "ult", "uge", "slt", "sgt", "sle"]));
                compute!(self, "icmp {relation} {ty} {}, {}", self.value(ty), self.value(ty))
            }
        }
    }

    /// An integer from 0 to `mask`.
    fn bounded(&mut self, ty: Type, mask: usize) -> String {
        if self.one_in(3) {
            self.rng.usize(..=mask).to_string()
        } else {
            compute!(self, "and {ty} {}, {mask}", self.value(ty))
        }
    }

    fn operation(&mut self, ty: Type) -> String {
        let (left, mut right) = (self.value(ty), self.value(ty));
        if self.one_in(6) {
            return compute!(self, "select i1 {}, {ty} {left}, {ty} {right}", self.condition());
        }
        if let Some(scalars) = scalars(ty) {
            let (path, scalar) = self.pick(scalars);
            return compute!(self, "insertvalue {ty} {left}, {scalar} {}, {path}", self.value(scalar));
        }
        let name = match (self.rng.u8(..12), width(ty)) {
            (0 | 1, _) => {
                let from = self.any_type();
                let value = self.value(from);
                let Some(scalars) = scalars(from) else { return self.convert(&value, from, ty) };
                let (path, scalar) = self.pick(scalars);
                let part = compute!(self, "extractvalue {from} {value}, {path}");
                return self.convert(&part, scalar, ty);
            }
            (2, None) => return compute!(self, "fneg {ty} {left}"),
            (_, None) => self.pick(&["fadd", "fsub", "fmul", "fdiv"]),
            (_, Some(1)) if self.rng.bool() => return self.condition(),
            (2 | 3, Some(bits)) => {
                right = self.bounded(ty, (1 << bits.ilog2()) - 1);
                self.pick(&["shl", "lshr", "ashr"])
            }
            (4, Some(bits @ 7..)) if bits <= 64 || !cfg!(windows) => {
                let positive = compute!(self, "lshr {ty} {right}, {}", self.rng.u32(1..bits));
                right = compute!(self, "or {ty} {positive}, 1");
                self.pick(&["udiv", "sdiv", "urem", "srem"])
            }
            (5, Some(7..)) => {
                let name = self.pick(&["smin", "umax", "uadd.sat", "ssub.sat"]);
                return compute!(self, "call {ty} @llvm.{name}.{ty}({ty} {left}, {ty} {right})");
            }
            (6 | 7, _) => {
                right = self.constant(ty);
                "add"
            }
            _ => self.pick(&["add", "sub", "mul", "and", "or", "xor"]),
        };
        compute!(self, "{name} {ty} {left}, {right}")
    }

    /// An address that is aligned to 8 bytes if `is_aligned`, and has 96 bytes of a region after it.
    fn address(&mut self, is_aligned: bool) -> String {
        let middle = match self.rng.u8(..8) {
            0 => "getelementptr (i8, ptr @shared, i64 128)".into(),
            1 => "getelementptr ({i64, [40 x i64]}, ptr @own, i32 0, i32 1, i32 16)".into(),
            2 => {
                let start = compute!(self, "call ptr @llvm.threadlocal.address.p0(ptr @local)");
                compute!(self, "getelementptr i32, ptr {start}, i16 32")
            }
            3 => {
                let entry = compute!(self, "getelementptr ptr, ptr @pointers, i8 {}", self.bounded("i8", 1));
                compute!(self, "load ptr, ptr {entry}")
            }
            _ => self.pick(&self.regions.clone()),
        };
        let element = if is_aligned { "i64" } else { self.pick(&["i8", "i16", "[3 x i8]", "{i8, i32}"]) };
        let ty = self.pick(&["i7", "i8", "i16", "i24", "i32", "i64"]);
        let index = compute!(self, "sub {ty} {}, 12", self.bounded(ty, 15));
        compute!(self, "getelementptr {element}, ptr {middle}, {ty} {index}")
    }
}

/// The statements.
impl Writer {
    fn statements(&mut self, most: usize) {
        (0..self.rng.usize(..=most)).for_each(|_| self.statement());
    }

    fn statement(&mut self) {
        let (ty, value) = match self.rng.u8(..40) {
            0..=7 => {
                let (ty, variable) = self.pick(&self.variables.clone());
                let value = self.operation(ty);
                emit!(self, "store {ty} {value}, ptr {variable}");
                (ty, value)
            }
            8..=10 => return self.rotate(),
            11..=13 => {
                let ty = self.pick(&STORED);
                (ty, compute!(self, "load {ty}, ptr {}, align 1", self.address(false)))
            }
            14..=16 => {
                let ty = self.pick(&STORED);
                let value = self.value(ty);
                return emit!(
                    self,
                    "store {ty} {}, ptr {}, align 1",
                    self.without_nan(ty, value),
                    self.address(false)
                );
            }
            17 | 18 => return self.copy(),
            19 => {
                let (ty, name) =
                    (self.pick(&["i8", "i32", "i64"]), self.pick(&["add", "xchg", "xor", "umax"]));
                (
                    ty,
                    compute!(
                        self,
                        "atomicrmw {name} ptr {}, {ty} {} seq_cst",
                        self.address(true),
                        self.value(ty)
                    ),
                )
            }
            20..=22 => return emit!(self, "call void @scramble()"),
            23..=25 if !self.callees.is_empty() => {
                let callee = self.pick(&self.callees.clone());
                (callee.result, self.call(&callee))
            }
            26 if self.one_in(2) => return self.crowd(),
            27 if self.one_in(2) => return self.on_the_stack(),
            _ => {
                let ty = self.any_type();
                (ty, self.operation(ty))
            }
        };
        if self.one_in(2) {
            self.observe(ty, &value);
        }
        self.values.push((ty, value));
    }

    fn call(&mut self, Signature { name, parameters, result }: &Signature) -> String {
        let arguments = Vec::from_iter(parameters.iter().map(|ty| format!("{ty} {}", self.value(ty))));
        let callee = match self.one_in(3) {
            true => compute!(self, "load volatile ptr, ptr @{name}.pointer"),
            false => format!("@{name}"),
        };
        compute!(self, "call {result} {callee}({})", arguments.join(", "))
    }

    /// Permutes the variables of one type. In a loop, that makes cycles of phis.
    fn rotate(&mut self) {
        let (ty, _) = self.pick(&self.variables.clone());
        let mut variables =
            Vec::from_iter(self.variables.iter().filter(|it| it.0 == ty).map(|it| it.1.clone()));
        let values =
            Vec::from_iter(variables.iter().map(|variable| compute!(self, "load {ty}, ptr {variable}")));
        self.rng.shuffle(&mut variables);
        for (value, variable) in values.iter().zip(variables) {
            emit!(self, "store {ty} {value}, ptr {variable}");
        }
    }

    fn copy(&mut self) {
        let (to, ty) = (self.address(false), self.pick(&["i32", "i64"]));
        let size = if self.rng.bool() { self.rng.usize(..=96).to_string() } else { self.bounded(ty, 63) };
        match self.rng.u8(..3) {
            0 => emit!(
                self,
                "call void @llvm.memset.p0.{ty}(ptr {to}, i8 {}, {ty} {size}, i1 0)",
                self.value("i8")
            ),
            1 => emit!(
                self,
                "call void @llvm.memmove.p0.p0.{ty}(ptr {to}, ptr {}, {ty} {size}, i1 0)",
                self.address(false)
            ),
            _ => emit!(self, "call void @llvm.memcpy.p0.p0.{ty}(ptr {to}, ptr @text, {ty} {size}, i1 0)"),
        }
    }

    /// Keeps more values alive than there are registers.
    fn crowd(&mut self) {
        let ty = self.pick(&["i64", "i32", "i128", "double"]);
        let mut crowd = Vec::from_iter((0..self.rng.usize(6..36)).map(|_| self.operation(ty)));
        self.statements(3);
        self.rng.shuffle(&mut crowd);
        let name = if ty == "double" { "fsub" } else { "sub" };
        let total = crowd.into_iter().reduce(|total, value| compute!(self, "{name} {ty} {value}, {total}"));
        self.observe(ty, &total.unwrap());
    }

    /// Makes a region of the end of `size` bytes at `start`, and checks their alignment.
    fn add_region(&mut self, start: &str, size: &str, alignment: usize) {
        let address = compute!(self, "ptrtoint ptr {start} to i64");
        let misalignment = compute!(self, "and i64 {address}, {}", alignment - 1);
        self.observe("i64", &misalignment);
        let byte = self.rng.i8(..);
        emit!(self, "call void @llvm.memset.p0.i64(ptr {start}, i8 {byte}, i64 {size}, i1 0)");
        let end = compute!(self, "getelementptr i8, ptr {start}, i64 {size}");
        let middle = compute!(self, "getelementptr i8, ptr {end}, i64 -{REACH}");
        self.regions.push(middle);
    }

    fn observe_region(&mut self, middle: &str) {
        let start = compute!(self, "getelementptr i8, ptr {middle}, i64 -{REACH}");
        let digest = compute!(self, "call i64 @digest(ptr {start}, i64 {})", 2 * REACH);
        self.observe("i64", &digest);
    }

    /// Runs some statements with a region that is allocated as the function runs.
    fn on_the_stack(&mut self) {
        let (is_restored, alignment) = (!self.one_in(4), self.pick(&[8, 16, 32, 256]));
        let saved = compute!(self, "call ptr @llvm.stacksave.p0()");
        let (ty, most) = (self.pick(&["i16", "i32", "i64"]), if is_restored { 2047 } else { 7 });
        let count = compute!(self, "add {ty} {}, {}", self.bounded(ty, most), REACH / 4);
        let start = compute!(self, "alloca i64, {ty} {count}, align {alignment}");
        let size = compute!(self, "shl i64 {}, 3", self.convert(&count, ty, "i64"));
        self.add_region(&start, &size, alignment);
        self.statements(5);
        let middle = self.regions.pop().unwrap();
        self.observe_region(&middle);
        if is_restored {
            emit!(self, "call void @llvm.stackrestore.p0(ptr {saved})");
        }
    }
}

/// The control flow.
impl Writer {
    /// Uses up fuel, and gives whether any was left.
    fn has_fuel(&mut self) -> String {
        let fuel = compute!(self, "load i32, ptr %fuel");
        let less = compute!(self, "add i32 {fuel}, -1");
        emit!(self, "store i32 {less}, ptr %fuel");
        compute!(self, "icmp sgt i32 {fuel}, 0")
    }

    /// Ends the block `own`. The block `last` returns.
    fn terminate(&mut self, function: &str, own: usize, last: usize) {
        let forward =
            |writer: &mut Self| if writer.one_in(4) { writer.rng.usize(own + 1..=last) } else { own + 1 };
        let (next, other, back) = (forward(self), self.rng.usize(own + 1..=last), self.rng.usize(..=own));
        match self.rng.u8(..10) {
            0 => emit!(self, "br label %b{next}"),
            1..=3 => emit!(self, "br i1 {}, label %b{other}, label %b{next}", self.condition()),
            4..=6 => emit!(self, "br i1 {}, label %b{back}, label %b{next}", self.has_fuel()),
            7 | 8 => {
                let (ty, step) = (self.pick(&["i16", "i24", "i32", "i64"]), self.pick(&[1, 1, 3, 1000]));
                let scaled = compute!(self, "mul {ty} {}, {step}", self.bounded(ty, 15));
                let selector = compute!(self, "select i1 {}, {ty} {scaled}, {ty} -1", self.has_fuel());
                let arms = (0..self.rng.usize(..16))
                    .map(|n| format!("{ty} {}, label %b{} ", n * step, self.rng.usize(..last)));
                emit!(self, "switch {ty} {selector}, label %b{next} [{}]", String::from_iter(arms));
            }
            _ => {
                let [to_next, to_other, to_back] =
                    [next, other, back].map(|to| format!("blockaddress(@{function}, %b{to})"));
                let chosen = compute!(self, "select i1 {}, ptr {to_back}, ptr {to_other}", self.condition());
                let target = compute!(self, "select i1 {}, ptr {chosen}, ptr {to_next}", self.has_fuel());
                emit!(self, "indirectbr ptr {target}, [label %b{next}, label %b{other}, label %b{back}]");
            }
        }
    }

    fn enter(&mut self, parameters: &[Type]) {
        self.values = parameters.iter().enumerate().map(|(n, &ty)| (ty, format!("%a{n}"))).collect();
        let input = compute!(self, "load i64, ptr @input");
        emit!(
            self,
            "%hash = alloca i64  store i64 {input}, ptr %hash  %fuel = alloca i32  store i32 12, ptr %fuel"
        );
        self.values.clone().iter().for_each(|(ty, parameter)| self.observe(ty, parameter));
        self.variables.clear();
        for _ in 0..self.pick(&[2, 6, 12, 30]) {
            let ty = if self.one_in(3) { "i64" } else { self.any_type() };
            let variable = compute!(self, "alloca {ty}");
            emit!(self, "store {ty} {}, ptr {variable}", self.value(ty));
            self.variables.push((ty, variable));
        }
        self.regions.clear();
        for _ in 0..self.rng.usize(1..3) {
            let (size, alignment) =
                (self.pick(&[256, 256, 264, 4096, 40_000]), self.pick(&[8, 8, 16, 64, 4096]));
            let start = compute!(self, "alloca [{size} x i8], align {alignment}");
            self.add_region(&start, &size.to_string(), alignment);
        }
        self.statements(6);
        emit!(self, "br label %b0");
    }

    fn leave(&mut self, result: Type) {
        for (ty, variable) in self.variables.clone() {
            let value = compute!(self, "load {ty}, ptr {variable}");
            self.observe(ty, &value);
        }
        self.regions.clone().iter().for_each(|middle| self.observe_region(middle));
        let hash = compute!(self, "load i64, ptr %hash");
        let high = compute!(self, "lshr i64 {hash}, 29");
        let mixed = compute!(self, "xor i64 {hash}, {high}");
        emit!(self, "store i64 {mixed}, ptr @input");
        emit!(self, "ret {result} {}", self.convert(&mixed, "i64", result));
    }

    fn function(&mut self, Signature { name, parameters, result }: &Signature, blocks: usize) -> String {
        self.enter(parameters);
        let (entry, everywhere) = (take(&mut self.text), self.values.clone());
        let mut bodies = Vec::from_iter((0..=blocks).map(|block| {
            self.values.clone_from(&everywhere);
            self.statements(10);
            if block < blocks {
                self.terminate(name, block, blocks)
            } else {
                self.leave(result)
            }
            format!("b{block}:\n{}", take(&mut self.text))
        }));
        if self.one_in(2) {
            self.rng.shuffle(&mut bodies);
        }
        let list =
            Vec::from_iter(parameters.iter().enumerate().map(|(n, ty)| format!("{ty} %a{n}"))).join(", ");
        format!(
            "@{name}.pointer = global ptr @{name}\ndefine {result} @{name}({list}) {{\n{entry}{}}}\n",
            bodies.concat()
        )
    }
}

/// A module whose function `i64 @entry()` gives a new result at each call. It imports `scramble` and `digest`.
pub fn program(seed: u64) -> String {
    let mut writer = Writer { rng: Rng::with_seed(seed), ..Writer::default() };
    let text = String::from_iter((0..96).map(|_| writer.rng.alphanumeric()));
    let mut ir = format!("{GLOBALS}@text = private constant [96 x i8] c\"{text}\"\n");
    let callees = ["first", "second"].map(|name| {
        let parameters = (0..writer.rng.usize(..20)).map(|_| writer.pick(&PASSED)).collect();
        let signature = Signature { name: name.into(), parameters, result: writer.pick(&PASSED) };
        ir += &writer.function(&signature, 3);
        signature
    });
    writer.callees = callees.into();
    let blocks = writer.rng.usize(2..14);
    ir + &writer.function(&Signature { name: "entry".into(), parameters: Vec::new(), result: "i64" }, blocks)
}
