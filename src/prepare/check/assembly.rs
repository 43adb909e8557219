//! Directives that make LLVM's assembler print, or turn a line into gigabytes.
//!
//! This finds mistakes, and is no assembler: a count that comes from a macro's argument or from
//! labels is let through.

use std::collections::HashMap;
use std::fs;

use super::{Verdict, require, text};
use crate::read::limits;

/// What the assembly of one module has asked for so far.
#[derive(Default)]
pub(super) struct Budget {
    filled: u64,
    repeated: u64,
    symbols: HashMap<String, i64>,
}

impl Budget {
    pub fn spend(&mut self, assembly: &[u8]) -> Verdict {
        // How often the current line is assembled, for each block that it is in.
        let mut repeats: Vec<u64> = Vec::new();
        for statement in statements(&text(assembly)) {
            let times = repeats.last().copied().unwrap_or(1);
            if times > 1 {
                self.repeated =
                    self.repeated.saturating_add(times.saturating_mul(statement.len() as u64 + 1));
                limits::REPEATED.check(self.repeated)?;
            }
            // The assembler recurses over an expression.
            for operand in statement.split('"').next().unwrap_or_default().split(',') {
                limits::OPERATORS
                    .check(operand.bytes().filter(|byte| b"([+-*/%&|^~!<>".contains(byte)).count() as u64)?;
            }
            let (word, rest) = statement.split_at(statement.find(|c| !is_word(c)).unwrap_or(statement.len()));
            if let Some(value) = rest.trim_start().strip_prefix('=') {
                self.assign(word, value);
            }
            if !word.starts_with('.') {
                continue;
            }
            let number = |index| rest.split(',').nth(index).and_then(|operand| self.evaluate(operand));
            let count = |index| number(index).and_then(|count| u64::try_from(count).ok());
            let first = count(0).unwrap_or(0);
            let mut bytes = 0;
            match word.to_ascii_lowercase().as_str() {
                ".print" => {
                    return Err("`.print` in assembly would write to the host's standard output".into());
                }
                ".pseudoprobe" => return Err("`.pseudoprobe` is not supported in assembly".into()),
                ".set" | ".equ" | ".equiv" => {
                    rest.split_once(',')
                        .into_iter()
                        .for_each(|(name, value)| self.assign(name.trim(), value));
                }
                ".rept" | ".rep" => repeats.push(times.saturating_mul(count(0).unwrap_or(1))),
                ".irp" => repeats.push(times.saturating_mul(rest.split(',').count() as u64)),
                ".irpc" => repeats.push(times.saturating_mul(rest.len() as u64)),
                ".endr" => drop(repeats.pop()),
                ".zero" | ".space" | ".skip" | ".org" | ".nops" | ".balign" | ".balignw" | ".balignl" => {
                    bytes = first
                }
                ".fill" => bytes = first.saturating_mul(count(1).unwrap_or(1).min(8)),
                // `.align` takes bytes or a power, depending on the target.
                ".align" if first.is_power_of_two() || first > 63 => bytes = first,
                ".align" | ".p2align" | ".p2alignw" | ".p2alignl" => bytes = 1 << first.min(63),
                ".file" | ".cv_file" | ".cv_func_id" => {
                    let number = rest.split_whitespace().next().and_then(|number| number.parse().ok());
                    limits::FILE_NUMBER.check(number.unwrap_or(0))?;
                }
                ".incbin" | ".include" => bytes = file_size(rest)?.min(count(2).unwrap_or(u64::MAX)),
                other if matches!(other.split('.').nth(1), Some("ds" | "dcb")) => {
                    bytes = first.saturating_mul(2)
                }
                _ => {}
            }
            self.filled = self.filled.saturating_add(bytes.saturating_mul(times));
            limits::ASSEMBLED.check(self.filled)?;
            limits::REPEATED.check(repeats.last().copied().unwrap_or(0))?;
        }
        Ok(())
    }

    fn assign(&mut self, name: &str, expression: &str) {
        match self.evaluate(expression) {
            Some(value) => self.symbols.insert(name.to_owned(), value),
            None => self.symbols.remove(name),
        };
    }

    /// Evaluates a constant expression, with the GNU assembler's precedence. `LEVELS` starts with the
    /// lowest.
    fn evaluate(&self, expression: &str) -> Option<i64> {
        const LEVELS: [&[&str]; 3] = [&["+", "-"], &["|", "&"], &["*", "/", "<<", ">>"]];
        const LONGEST: usize = 200;
        let expression = Some(expression.trim()).filter(|expression| expression.len() <= LONGEST)?;
        for operators in LEVELS {
            let mut depth = 0;
            for (at, c) in expression.char_indices().rev() {
                depth += i32::from(c == ')') - i32::from(c == '(');
                let (left, right) = expression.split_at(at);
                let is_binary = depth == 0 && left.trim_end().ends_with(|c| is_word(c) || c == ')');
                if let Some(&operator) =
                    operators.iter().find(|&operator| is_binary && right.starts_with(operator))
                {
                    let (left, right) = (self.evaluate(left)?, self.evaluate(&right[operator.len()..])?);
                    return match operator {
                        "+" => Some(left.wrapping_add(right)),
                        "-" => Some(left.wrapping_sub(right)),
                        "|" => Some(left | right),
                        "&" => Some(left & right),
                        "*" => Some(left.wrapping_mul(right)),
                        "/" => left.checked_div(right),
                        "<<" => left.checked_shl(right.try_into().ok()?),
                        _ => left.checked_shr(right.try_into().ok()?),
                    };
                }
            }
        }
        match expression.as_bytes() {
            [b'(', .., b')'] => self.evaluate(&expression[1..expression.len() - 1]),
            [b'-', ..] => self.evaluate(&expression[1..]).map(i64::wrapping_neg),
            [b'0', b'x' | b'X', ..] => i64::from_str_radix(&expression[2..], 16).ok(),
            [b'0', b'b' | b'B', ..] => i64::from_str_radix(&expression[2..], 2).ok(),
            [b'0', ..] => i64::from_str_radix(expression, 8).ok(),
            _ => expression.parse().ok().or_else(|| self.symbols.get(expression).copied()),
        }
    }
}

fn is_word(c: char) -> bool {
    c.is_ascii_alphanumeric() || matches!(c, '_' | '.' | '$')
}

/// Splits assembly into statements, without their labels and comments.
fn statements(assembly: &str) -> Vec<String> {
    let mut statements = Vec::new();
    let mut current = String::new();
    let (mut rest, mut in_string) = (assembly, false);
    while let Some(c) = rest.chars().next() {
        rest = &rest[c.len_utf8()..];
        match c {
            '\\' if in_string => rest = rest.strip_prefix(['"', '\\']).unwrap_or(rest),
            '\n' | '\r' | ';' if c != ';' || !in_string => {
                statements.push(current.trim().to_owned());
                current.clear();
                in_string = false;
            }
            '/' if !in_string && rest.starts_with('*') => {
                rest = rest[1..].split_once("*/").map_or("", |(_, after)| after)
            }
            // On AArch64, a `#` before a digit marks a number.
            '#' if !in_string && rest.starts_with(|c: char| c.is_ascii_digit()) => {}
            '#' | '/' if !in_string && (c == '#' || rest.starts_with('/')) => {
                rest = &rest[rest.find(['\n', '\r']).unwrap_or(rest.len())..];
            }
            ':' if current.trim().chars().all(is_word) => current.clear(),
            _ => {
                in_string ^= c == '"';
                current.push(c);
            }
        }
    }
    statements.extend((!current.is_empty()).then(|| current.trim().to_owned()));
    statements
}

/// The size of the file that a directive includes. A missing file is left for the assembler to report.
fn file_size(operands: &str) -> Verdict<u64> {
    let path = operands.split('"').nth(1).unwrap_or_default();
    let Ok(file) = fs::metadata(path) else { return Ok(0) };
    require(file.is_file(), || format!("assembly includes `{path}`, which is not a regular file"))?;
    Ok(file.len())
}
