//! A stack calculator whose words are compiled as they are defined. Redefining a word changes
//! the earlier words that use it.
//!
//! ```text
//! > : rate 3 ;
//! > : price dup * rate * ;
//! > 5 price
//! 75
//! > : rate 4 ;
//! > 5 price
//! 100
//! ```

use std::collections::HashMap;
use std::error::Error;
use std::fmt::Write as _;
use std::io::{self, IsTerminal, Write};

use orcjit::{Function, Jit, Replaceable};

/// A word sees the top of the stack, and pushes one number.
type Word = unsafe extern "C" fn(i64) -> i64;
type Outcome<T> = Result<T, Box<dyn Error>>;

struct Session {
    jit: Jit,
    words: HashMap<String, Replaceable<Word>>,
    /// The words that each word's body calls.
    uses: HashMap<String, Vec<String>>,
}

/// Gives IR, and the words that it calls. The stack exists only here: its entries are IR values.
fn translate(tokens: &[&str]) -> Outcome<(String, Vec<String>)> {
    let (mut stack, mut body, mut used) = (vec!["%argument".to_owned()], String::new(), Vec::new());
    for (index, &token) in tokens.iter().enumerate() {
        let top = stack[stack.len() - 1].clone();
        let mut binary = |operation| match stack.len().checked_sub(2) {
            Some(first) => Ok(format!("{operation} i64 {}", stack.split_off(first).join(", "))),
            None => Err(format!("`{token}` needs two numbers")),
        };
        let instruction = match token {
            "+" => binary("add")?,
            "-" => binary("sub")?,
            "*" => binary("mul")?,
            "dup" => format!("add i64 {top}, 0"),
            _ if token.parse::<i64>().is_ok() => format!("add i64 {token}, 0"),
            _ if token.chars().all(|c| c.is_ascii_alphanumeric()) => {
                used.push(token.to_owned());
                format!("call i64 @word.{token}(i64 {top})")
            }
            _ => return Err(format!("`{token}` is no number, operator or word").into()),
        };
        writeln!(body, "%v{index} = {instruction}")?;
        stack.push(format!("%v{index}"));
    }
    used.sort();
    used.dedup();
    let declarations: String = used.iter().map(|word| format!("declare i64 @word.{word}(i64)\n")).collect();
    let top = &stack[stack.len() - 1];
    Ok((format!("{declarations} define i64 @body(i64 %argument) {{\n{body} ret i64 {top} }}"), used))
}

impl Session {
    fn compile(&self, name: &str, ir: &str) -> Outcome<Function<Word>> {
        Ok(self.jit.add_ir(name, ir)?.function("body")?)
    }

    fn reaches(&self, words: &[String], wanted: &str) -> bool {
        words
            .iter()
            .any(|word| word == wanted || self.uses.get(word).is_some_and(|used| self.reaches(used, wanted)))
    }

    fn define(&mut self, name: &str, tokens: &[&str]) -> Outcome<()> {
        let (ir, used) = translate(tokens)?;
        // With no conditionals, recursion could never end.
        if self.reaches(&used, name) {
            return Err(format!("`{name}` would call itself").into());
        }
        let body = self.compile(name, &ir)?;
        match self.words.get(name) {
            // SAFETY: there is one thread, and it is here, so it is not in the old body.
            Some(word) => unsafe { word.replace(body).free() },
            None => drop(
                self.words.insert(name.into(), self.jit.define_replaceable(&format!("word.{name}"), body)?),
            ),
        }
        self.uses.insert(name.into(), used);
        Ok(())
    }

    fn enter(&mut self, line: &str) -> Outcome<Option<i64>> {
        match line.split_whitespace().collect::<Vec<_>>()[..] {
            [] => Ok(None),
            [":", name, ref tokens @ .., ";"] => self.define(name, tokens).map(|()| None),
            // SAFETY: words only compute, and none calls itself.
            ref tokens => Ok(Some(unsafe { self.compile("this line", &translate(tokens)?.0)?.call(0) })),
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
