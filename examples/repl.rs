//! A stack calculator whose words are compiled as they are defined. A word may use itself, and words
//! that come later. Redefining a word changes the earlier words that use it.
//!
//! ```text
//! > : rate 3 ;
//! > : price dup * rate * ;
//! > 5 price
//! 75
//! > : rate 4 ;
//! > 5 price
//! 100
//! > : factorial if dup 1 - factorial nip * else 1 then ;
//! > 10 factorial
//! 3628800
//! > : even if 1 - odd else 1 then ;
//! > : odd if 1 - even else 0 then ;
//! > 10 even
//! 1
//! ```
//!
//! `if .. else .. then` acts as a word: it sees the top of the stack, takes the first branch unless that
//! is 0, and pushes the top of what the branch leaves. `nip` removes the number under the top.

use std::collections::{BTreeSet, HashMap};
use std::error::Error;
use std::fmt::Write as _;
use std::io::{self, IsTerminal, Write};

use orcjit::{Function, Jit, Replaceable};

/// A word sees the top of the stack, and pushes one number.
type Word = unsafe extern "C" fn(i64) -> i64;
type Outcome<T> = Result<T, Box<dyn Error>>;

/// Turns tokens into the instructions of one function.
struct Translator<'a> {
    /// The tokens that are left. A token's position gives its values and labels their names.
    tokens: std::iter::Enumerate<std::slice::Iter<'a, &'a str>>,
    body: String,
    used: BTreeSet<String>,
}

impl Translator<'_> {
    /// Translates up to the token `end`, or else to the last, and gives the top of the stack. The stack
    /// exists only here: its entries are IR values.
    fn sequence(&mut self, mut stack: Vec<String>, end: Option<&str>) -> Outcome<String> {
        loop {
            let top = stack[stack.len() - 1].clone();
            let next = self.tokens.next();
            if next.map(|(_, &token)| token) == end {
                return Ok(top);
            }
            let (index, &token) = next.ok_or("`if` needs an `else` and a `then`")?;
            let mut operands = || match stack.len().checked_sub(2) {
                Some(first) => Ok(stack.split_off(first).join(", ")),
                None => Err(format!("`{token}` needs two numbers")),
            };
            let instruction = match token {
                "+" => format!("add i64 {}", operands()?),
                "-" => format!("sub i64 {}", operands()?),
                "*" => format!("mul i64 {}", operands()?),
                "nip" => operands().map(|_| format!("add i64 {top}, 0"))?,
                "dup" => format!("add i64 {top}, 0"),
                "if" => self.conditional(index, &stack, &top)?,
                "else" | "then" => return Err(format!("`{token}` is out of place").into()),
                _ if token.parse::<i64>().is_ok() => format!("add i64 {token}, 0"),
                _ if token.chars().all(|c| c.is_ascii_alphanumeric()) => {
                    self.used.insert(token.to_owned());
                    format!("call i64 @word.{token}(i64 {top})")
                }
                _ => return Err(format!("`{token}` is no number, operator or word").into()),
            };
            writeln!(self.body, "%v{index} = {instruction}")?;
            stack.push(format!("%v{index}"));
        }
    }

    /// Translates both branches, and gives the `phi` that joins their results.
    fn conditional(&mut self, index: usize, stack: &[String], top: &str) -> Outcome<String> {
        writeln!(self.body, "switch i64 {top}, label %else{index} [i64 0, label %then{index}]")?;
        let mut incoming = Vec::new();
        // A branch is named for the token that ends it.
        for end in ["else", "then"] {
            writeln!(self.body, "{end}{index}:")?;
            let result = self.sequence(stack.to_vec(), Some(end))?;
            writeln!(self.body, "br label %{end}{index}.end  {end}{index}.end: br label %join{index}")?;
            incoming.push(format!("[{result}, %{end}{index}.end]"));
        }
        writeln!(self.body, "join{index}:")?;
        Ok(format!("phi i64 {}", incoming.join(", ")))
    }
}

/// Gives IR, and the words that it calls.
fn translate(tokens: &[&str]) -> Outcome<(String, BTreeSet<String>)> {
    let mut translator =
        Translator { tokens: tokens.iter().enumerate(), body: String::new(), used: BTreeSet::new() };
    let top = translator.sequence(vec!["%argument".to_owned()], None)?;
    let Translator { body, used, .. } = translator;
    let declarations: String = used.iter().map(|word| format!("declare i64 @word.{word}(i64)\n")).collect();
    Ok((format!("{declarations} define i64 @body(i64 %argument) {{\n{body} ret i64 {top} }}"), used))
}

struct Session {
    jit: Jit,
    /// Every word that a definition has named, with a body or not.
    words: HashMap<String, Replaceable<Word>>,
    /// For each word that has a body, the words that the body calls.
    uses: HashMap<String, BTreeSet<String>>,
}

impl Session {
    fn compile(&self, name: &str, ir: &str) -> Outcome<Function<Word>> {
        Ok(self.jit.add_ir(name, ir)?.function("body")?)
    }

    fn define(&mut self, name: &str, tokens: &[&str]) -> Outcome<()> {
        let (ir, used) = translate(tokens)?;
        for word in used.iter().map(String::as_str).chain([name]) {
            if !self.words.contains_key(word) {
                self.words.insert(word.into(), self.jit.declare_replaceable(&format!("word.{word}"))?);
            }
        }
        let old = self.words[name].replace(self.compile(name, &ir)?);
        // SAFETY: there is one thread, and it is here, so it is not in the old body.
        unsafe { old.free() };
        self.uses.insert(name.into(), used);
        Ok(())
    }

    fn evaluate(&self, tokens: &[&str]) -> Outcome<i64> {
        let (ir, used) = translate(tokens)?;
        // A call of a word with no body would abort the process.
        let (mut pending, mut seen) = (Vec::from_iter(&used), BTreeSet::new());
        while let Some(word) = pending.pop() {
            if seen.insert(word) {
                pending.extend(self.uses.get(word).ok_or_else(|| format!("`{word}` is not defined yet"))?);
            }
        }
        // SAFETY: words only compute. Endless recursion loops, or ends at the stack's guard page.
        Ok(unsafe { self.compile("this line", &ir)?.call(0) })
    }

    fn enter(&mut self, line: &str) -> Outcome<Option<i64>> {
        match line.split_whitespace().collect::<Vec<_>>()[..] {
            [] => Ok(None),
            [":", name, ref tokens @ .., ";"] => self.define(name, tokens).map(|()| None),
            ref tokens => self.evaluate(tokens).map(Some),
        }
    }
}

fn main() -> Outcome<()> {
    let mut session = Session { jit: Jit::new()?, words: HashMap::new(), uses: HashMap::new() };
    let prompt = || if io::stdin().is_terminal() { write!(io::stderr(), "> ") } else { Ok(()) };
    prompt()?;
    for line in io::stdin().lines() {
        match session.enter(&line?) {
            Ok(result) => result.into_iter().for_each(|value| println!("{value}")),
            Err(error) => eprintln!("error: {error}"),
        }
        prompt()?;
    }
    Ok(())
}
