//! Writes random signatures, with a caller and a callee for each. The integration tests use this file too.
//!
//! Each side copies the scalars that it receives to `@received`, which must come out the same whichever code
//! generator compiled it. Only signatures that the baseline generator accepts are written.

use std::fmt::Write;

use fastrand::Rng;

#[derive(Clone, Copy, PartialEq)]
#[allow(dead_code, reason = "each user names a part")]
pub enum Convention {
    SystemV,
    Windows,
    Aapcs,
    Apple,
}

/// How many words `@received` has.
pub const WORDS: usize = 128;

/// IR for three modules. The callers' has `i64 @call0()` and so on.
pub struct Modules {
    pub data: String,
    pub callers: String,
    pub callees: String,
    pub signatures: Vec<String>,
}

const SCALARS: [&str; 9] = ["i8", "i16", "i32", "i32", "i64", "i64", "ptr", "float", "double"];

/// A type with its attributes.
#[derive(Clone, PartialEq)]
struct Passed {
    ty: String,
    attributes: String,
    /// The types of the elements of an aggregate.
    elements: Vec<&'static str>,
    /// The size of what a `byval` or `sret` pointer points to.
    copied: usize,
}

impl Passed {
    fn scalar(ty: &str, attributes: &str) -> Self {
        Self { ty: ty.into(), attributes: attributes.into(), elements: Vec::new(), copied: 0 }
    }

    fn structure(elements: &[&'static str]) -> Self {
        Self { elements: elements.into(), ..Self::scalar(&format!("{{{}}}", elements.join(", ")), "") }
    }

    fn array(count: usize, element: &'static str) -> Self {
        Self { elements: vec![element; count], ..Self::scalar(&format!("[{count} x {element}]"), "") }
    }

    fn pointer(kind: &str, copied: usize, alignment: usize) -> Self {
        Self { copied, ..Self::scalar("ptr", &format!("{kind}([{copied} x i8]) align {alignment}")) }
    }

    /// How many registers it may take for integers, and how many for floats.
    fn registers(&self) -> [usize; 2] {
        let is_float = |ty: &str| ty == "float" || ty == "double";
        let floats = self.elements.iter().filter(|ty| is_float(ty)).count() + usize::from(is_float(&self.ty));
        [if self.ty == "i128" { 3 } else { self.elements.len().max(1) - floats }, floats]
    }
}

struct Writer {
    rng: Rng,
    convention: Convention,
    text: String,
    names: usize,
    /// The next word of `@received`.
    word: usize,
}

impl Writer {
    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.rng.usize(..choices.len())]
    }

    fn is_arm(&self) -> bool {
        matches!(self.convention, Convention::Aapcs | Convention::Apple)
    }

    fn narrow(&mut self, types: &[&str]) -> Passed {
        let ty = self.pick(types);
        Passed::scalar(ty, self.pick(&["", "zeroext", if ty == "i1" { "zeroext" } else { "signext" }]))
    }

    /// `used` is at least how many registers of each kind the earlier parameters have taken.
    fn parameter(&mut self, used: [usize; 2], prefers_floats: bool) -> Passed {
        // The generator leaves some types to LLVM once they would be on the stack.
        let has_room = !self.is_arm() || used[0] <= 6 && used[1] <= 4;
        match self.rng.u8(..16) {
            0..=2 => self.narrow(&["i1", "i8", "i16", "i32"]),
            3 if has_room => self.narrow(&["i3", "i24", "i33", "i48"]),
            4 if used[0] <= 4 && self.convention != Convention::Windows => Passed::scalar("i128", ""),
            5 if has_room => Passed::structure(&[self.pick(&SCALARS), self.pick(&SCALARS)]),
            6 if has_room => Passed::array(self.rng.usize(1..=4), "float"),
            7 => Passed::array(self.rng.usize(1..=3), self.pick(&["i64", "double"])),
            8 => Passed::pointer("byval", self.pick(&[1, 8, 12, 24, 33, 64, 200]), self.pick(&[8, 8, 16])),
            9..=13 if prefers_floats => Passed::scalar(self.pick(&["float", "double"]), ""),
            _ => Passed::scalar(self.pick(&SCALARS), ""),
        }
    }

    fn result(&mut self) -> Passed {
        match self.rng.u8(..10) {
            0 | 1 => self.narrow(&["i1", "i8", "i16", "i24", "i32"]),
            2 if self.convention != Convention::Windows => Passed::scalar("i128", ""),
            3 | 4 => Passed::structure(&[self.pick(&SCALARS), self.pick(&SCALARS)]),
            5 => Passed::structure(&["i64", "double", "i8", "float", "i32"]),
            6 => Passed::array(if self.is_arm() { 4 } else { 2 }, self.pick(&["i64", "float", "double"])),
            7 => Passed::pointer("sret", self.pick(&[17, 24, 100]), 8),
            _ => Passed::scalar(self.pick(&SCALARS), ""),
        }
    }

    fn compute(&mut self, instruction: &str) -> String {
        self.names += 1;
        writeln!(self.text, "  %v{} = {instruction}", self.names).unwrap();
        format!("%v{}", self.names)
    }

    fn source(&mut self) -> String {
        format!("getelementptr (i128, ptr @sent, i64 {})", self.rng.usize(..48))
    }

    fn make_scalar(&mut self, ty: &str) -> String {
        let source = self.source();
        match ty.strip_prefix('i').map(|bits| bits.parse::<u32>().unwrap()) {
            Some(bits) if self.rng.u8(..5) == 0 => (self.rng.u128(..) >> (128 - bits)).to_string(),
            // The upper bits of its register are not clean.
            Some(..64) => {
                let word = self.compute(&format!("load i64, ptr {source}"));
                self.compute(&format!("trunc i64 {word} to {ty}"))
            }
            _ => self.compute(&format!("load {ty}, ptr {source}")),
        }
    }

    fn make(&mut self, passed: &Passed) -> String {
        if passed.copied > 0 {
            return self.source();
        } else if passed.elements.is_empty() {
            return self.make_scalar(&passed.ty);
        }
        passed.elements.iter().enumerate().fold("poison".into(), |whole, (n, ty)| {
            let element = self.make_scalar(ty);
            self.compute(&format!("insertvalue {} {whole}, {ty} {element}, {n}", passed.ty))
        })
    }

    fn record_scalar(&mut self, mut ty: &str, mut value: String, is_signed: bool) {
        // Optimised code skips this extension if the convention says that the other side has made it.
        if let Some(bits) =
            ty.strip_prefix('i').map(|bits| bits.parse::<u32>().unwrap()).filter(|bits| bits % 32 != 0)
        {
            let (cast, whole) =
                (if is_signed { "sext" } else { "zext" }, if bits < 32 { "i32" } else { "i64" });
            (value, ty) = (self.compute(&format!("{cast} {ty} {value} to {whole}")), whole);
        }
        let place = format!("getelementptr (i64, ptr @received, i64 {})", self.word);
        writeln!(self.text, "  store {ty} {value}, ptr {place}, align 8").unwrap();
        self.word += if ty == "i128" { 2 } else { 1 };
        assert!(self.word <= WORDS);
    }

    fn record(&mut self, passed: &Passed, value: &str) {
        if passed.copied > 0 {
            for offset in [0, passed.copied / 2, passed.copied - 1] {
                let place = self.compute(&format!("getelementptr i8, ptr {value}, i64 {offset}"));
                let byte = self.compute(&format!("load i8, ptr {place}"));
                self.record_scalar("i8", byte, false);
            }
        } else if passed.elements.is_empty() {
            self.record_scalar(&passed.ty, value.into(), passed.attributes == "signext");
        }
        for (n, ty) in passed.elements.iter().enumerate() {
            let element = self.compute(&format!("extractvalue {} {value}, {n}", passed.ty));
            self.record_scalar(ty, element, false);
        }
    }

    /// Reads the next anonymous argument. LLVM has no `va_arg` for AArch64 Linux.
    fn anonymous(&mut self, ty: &str) -> String {
        let whole = if ty == "i32" { "i64" } else { ty };
        let value = if self.convention == Convention::Aapcs {
            let fields = if ty == "double" { "i64 16, i64 28, i32 16" } else { "i64 8, i64 24, i32 8" };
            let place = self.compute(&format!("call ptr @next(ptr %list, {fields})"));
            self.compute(&format!("load {whole}, ptr {place}"))
        } else {
            self.compute(&format!("va_arg ptr %list, {whole}"))
        };
        if ty == whole { value } else { self.compute(&format!("trunc i64 {value} to i32")) }
    }

    fn add(&mut self, number: usize, modules: &mut Modules) {
        let (result, prefers_floats) = (self.result(), self.rng.bool());
        let mut parameters = Vec::from_iter((result.copied > 0).then(|| result.clone()));
        let mut used = [parameters.len(), 0];
        for _ in 0..self.pick(&[1, 3, 5, 8, 12, 20]) {
            let parameter = self.parameter(used, prefers_floats);
            used = [0, 1].map(|kind| used[kind] + parameter.registers()[kind]);
            parameters.push(parameter);
        }
        let is_variadic = self.rng.u8(..4) == 0;
        let count = if is_variadic { self.rng.usize(..20) } else { 0 };
        let anonymous =
            Vec::from_iter((0..count).map(|_| self.pick(&["i32", "i64", "ptr", "double", "double"])));

        let returned = if result.copied > 0 { Passed::scalar("void", "") } else { result.clone() };
        let fast = if !is_variadic && self.rng.u8(..5) == 0 { "fastcc" } else { "" };
        let (head, dots) = (
            format!("{fast} {} {}", returned.attributes, returned.ty),
            if is_variadic { ", ..." } else { "" },
        );
        let list = |values: &[String]| {
            let each = parameters
                .iter()
                .zip(values)
                .map(|(it, value)| format!("{} {} {value}", it.ty, it.attributes));
            Vec::from_iter(each).join(", ")
        };
        let names = Vec::from_iter((0..parameters.len()).map(|n| format!("%a{n}")));
        let signature = format!("{head} @callee{number}({}{dots})", list(&names));
        let assigned = if result.copied > 0 { "" } else { "%r =" };

        self.word = 0;
        if is_variadic {
            self.text +=
                "%first = alloca [4 x i64]  %list = alloca [4 x i64]  call void @llvm.va_start.p0(ptr %first)
                call void @llvm.va_copy.p0(ptr %list, ptr %first)\n";
        }
        for (parameter, name) in parameters.iter().zip(&names).skip(usize::from(result.copied > 0)) {
            self.record(parameter, name);
            if parameter.copied > 0 {
                // The caller's own must not change.
                writeln!(self.text, "  store volatile i8 0, ptr {name}").unwrap();
            }
        }
        for ty in &anonymous {
            let value = self.anonymous(ty);
            self.record_scalar(ty, value, false);
        }
        let value = self.make(&result);
        let end = match result.copied {
            0 => format!("ret {} {value}", result.ty),
            size => {
                format!("call void @llvm.memcpy.p0.p0.i64(ptr %a0, ptr {value}, i64 {size}, i1 0)  ret void")
            }
        };
        writeln!(modules.callees, "define {signature} {{\n{}  {end}\n}}", std::mem::take(&mut self.text))
            .unwrap();

        // A relay passes its parameters on in another order, which makes cycles of moves.
        let mut callee = format!("@callee{number}");
        if !is_variadic && self.rng.bool() {
            let mut permuted = names.clone();
            for n in 0..names.len() {
                let alike =
                    Vec::from_iter((0..names.len()).filter(|&other| parameters[other] == parameters[n]));
                permuted.swap(n, self.pick(&alike));
            }
            let tail =
                if parameters.iter().all(|it| it.copied == 0) && self.rng.bool() { "tail" } else { "" };
            let end = if result.copied > 0 { "void".into() } else { format!("{} %r", result.ty) };
            let body = format!("{assigned} {tail} call {head} {callee}({})  ret {end}", list(&permuted));
            callee = format!("@relay{number}");
            writeln!(modules.callers, "define {head} {callee}({}) {{ {body} }}", list(&names)).unwrap();
        }
        if self.rng.bool() {
            writeln!(modules.callers, "@pointer{number} = global ptr {callee}").unwrap();
            callee = self.compute(&format!("load volatile ptr, ptr @pointer{number}"));
        }
        let mut values = Vec::from_iter(parameters.iter().map(|parameter| self.make(parameter)));
        if result.copied > 0 {
            values[0] = self.compute(&format!("alloca [{} x i8], align 8", result.copied));
        }
        let rest = String::from_iter(anonymous.iter().map(|ty| format!(", {ty} {}", self.make_scalar(ty))));
        let types = Vec::from_iter(parameters.iter().map(|parameter| &*parameter.ty)).join(", ");
        writeln!(self.text, "  {assigned} call {head} ({types}{dots}) {callee}({}{rest})", list(&values))
            .unwrap();
        self.record(&result, if result.copied > 0 { &values[0] } else { "%r" });
        for (_, original) in parameters.iter().zip(&values).filter(|(it, _)| it.copied > 0) {
            let byte = self.compute(&format!("load volatile i8, ptr {original}"));
            self.record_scalar("i8", byte, false);
        }
        let body = std::mem::take(&mut self.text);
        writeln!(
            modules.callers,
            "declare {signature}\ndefine i64 @call{number}() {{\n{body}  ret i64 0\n}}"
        )
        .unwrap();
        modules.signatures.push(format!("{signature} with {anonymous:?}"));
    }
}

/// Gives the address of the next anonymous argument, from the fields of the list for its kind of register.
const NEXT: &str = "define internal ptr @next(ptr %list, i64 %top_field, i64 %offset_field, i32 %step) {
      %offset_place = getelementptr i8, ptr %list, i64 %offset_field  %offset = load i32, ptr %offset_place
      %is_saved = icmp slt i32 %offset, 0  br i1 %is_saved, label %saved, label %stacked
    saved:
      %later = add i32 %offset, %step  store i32 %later, ptr %offset_place
      %top_place = getelementptr i8, ptr %list, i64 %top_field  %top = load ptr, ptr %top_place
      %place = getelementptr i8, ptr %top, i32 %offset  ret ptr %place
    stacked:
      %stack = load ptr, ptr %list  %above = getelementptr i8, ptr %stack, i64 8  store ptr %above, ptr %list
      ret ptr %stack
    }\n";

pub fn modules(convention: Convention, seed: u64, count: usize) -> Modules {
    let mut writer = Writer { rng: Rng::with_seed(seed), convention, text: String::new(), names: 0, word: 0 };
    // With one bit of each exponent clear, no float is a NaN.
    let words =
        Vec::from_iter((0..128).map(|_| format!("i64 {}", writer.rng.i64(..) & !(1 << 55 | 1 << 25))));
    let imports = "@sent = external global [128 x i64], align 16  @received = external global i64\n";
    let mut modules = Modules {
        data: format!(
            "@sent = global [128 x i64] [{}], align 16  @received = global [{WORDS} x i64] zeroinitializer",
            words.join(", ")
        ),
        callers: imports.into(),
        callees: [imports, if convention == Convention::Aapcs { NEXT } else { "" }].concat(),
        signatures: Vec::new(),
    };
    (0..count).for_each(|number| writer.add(number, &mut modules));
    modules
}
