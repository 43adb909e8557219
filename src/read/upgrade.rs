//! Rewrites text from an older LLVM that today's parser refuses. LLVM upgrades bitcode itself, and
//! most text, but not these:
//!
//! - `inrange` on an index, which is in every C++ constructor up to LLVM 18, and is only a hint;
//! - `x86_mmx`, which became a vector;
//! - the constant expressions that were removed. In a function they become instructions at the
//!   start of its entry block, as they depend on nothing in it.
//!
//! Every line keeps its number.

use std::ops::Range;

use super::text::{bracket, tokens};

const REMOVED: &str = "icmp fcmp select and or mul shl lshr ashr udiv sdiv urem srem fneg fadd fsub fmul fdiv frem \
    zext sext fptrunc fpext fptoui fptosi uitofp sitofp";
/// The constant expressions that LLVM still has. Each must become an instruction too if one of its operands
/// does.
const KEPT: &str = "add sub xor trunc ptrtoint inttoptr bitcast addrspacecast getelementptr";
const FLAGS: &str =
    "nuw nsw exact inbounds eq ne ugt uge ult ule sgt sge slt sle oeq ogt oge olt ole one ord ueq une uno";

fn among(words: &str, token: &[u8]) -> bool {
    words.split(' ').any(|word| word.as_bytes() == token)
}

/// A bracket that is open.
struct Group {
    /// Where its opcode is in the output, and then the bracket, if it is a constant expression.
    expression: Option<(usize, usize)>,
    must_move: bool,
    /// Where its first comma is in the output, and its last operand's value.
    comma: Option<usize>,
    value: usize,
}

#[derive(Default)]
struct Rewriter {
    out: Vec<u8>,
    groups: Vec<Group>,
    /// Where the entry block of the current function starts in the output.
    entry: Option<usize>,
    moved: Vec<u8>,
    count: usize,
}

impl Rewriter {
    /// Ends the innermost group, whose closing bracket is not yet written. Returns true if the group was a
    /// constant expression that became an instruction.
    fn close(&mut self) -> bool {
        let Some(Group { expression, must_move, comma, value }) = self.groups.pop() else { return false };
        if let (Some(entry), true) = (self.entry, self.groups.is_empty()) {
            self.out.splice(entry..entry, self.moved.drain(..));
            self.entry = None;
        }
        let Some((start, open)) = expression.filter(|_| must_move && self.entry.is_some()) else {
            return false;
        };
        let (opcode, end) = (&self.out[start..open], self.out.len());
        let typed_throughout = opcode.starts_with(b"select") || opcode.starts_with(b"getelementptr");
        // A binary instruction names its type once.
        let (first, second) = match comma.filter(|&comma| !typed_throughout && value > comma) {
            Some(comma) => (&self.out[open + 1..=comma], &self.out[value..]),
            None => (&self.out[open + 1..], &self.out[end..]),
        };
        let name = format!(" %\"upgraded constant {}\"", self.count);
        self.count += 1;
        let instruction = [name.as_bytes(), b" = ", opcode, b" ", first, second, b" "].concat();
        self.moved.extend(instruction.iter().map(|&byte| if byte == b'\n' { b' ' } else { byte }));
        let lines = self.out.drain(start..).filter(|&byte| byte == b'\n').count();
        self.out.extend(name.bytes().chain(std::iter::repeat_n(b'\n', lines)));
        if let Some(outer) = self.groups.last_mut() {
            outer.must_move = true;
            outer.value = start;
        }
        true
    }
}

/// Returns the upgraded text, or `None` if there is nothing to rewrite.
pub(super) fn upgrade(text: &[u8]) -> Option<Vec<u8>> {
    let mut rewriter = Rewriter::default();
    let mut tokens = tokens(text).peekable();
    // The last opcode, while only flags have followed it: where it is, and whether it is removed.
    let mut opcode: Option<(usize, bool)> = None;
    let (mut copied, mut previous, mut in_header) = (0, &text[..0], false);
    while let Some(Range { start, end }) = tokens.next() {
        rewriter.out.extend(&text[copied..start]);
        copied = end;
        let (token, here) = (&text[start..end], rewriter.out.len());
        let next = tokens.peek().map_or(&text[..0], |next| &text[next.clone()]);
        let is_outermost = rewriter.groups.is_empty();
        if let Some(group) = rewriter.groups.last_mut() {
            match token {
                b"," => group.comma = group.comma.or(Some(here)),
                _ if bracket(token) < 0 => {}
                _ => group.value = opcode.map_or(here, |(start, _)| start),
            }
        }
        let mut written = token;
        match token {
            b"inrange" if next != b"(" => written = b"       ",
            b"x86_mmx" => written = b"<1 x i64>",
            b"define" => in_header = true,
            // A body's brace ends its line, which tells it from a struct's.
            b"{" if is_outermost && in_header && matches!(text.get(end), Some(b'\n' | b'\r')) => {
                (in_header, rewriter.entry) = (false, Some(here + 1));
            }
            b":" if rewriter.entry.is_some_and(|entry| rewriter.out[entry..].trim_ascii() == previous) => {
                rewriter.entry = Some(here + 1);
            }
            _ => {}
        }
        if bracket(token) > 0 {
            let opcode = opcode.filter(|_| token == b"(");
            rewriter.groups.push(Group {
                expression: opcode.map(|(start, _)| (start, here)),
                must_move: opcode.is_some_and(|(_, is_removed)| is_removed),
                comma: None,
                value: here,
            });
        } else if bracket(token) < 0 && rewriter.close() {
            written = b"";
        }
        opcode = match token {
            [b'a'..=b'z', ..] if among(FLAGS, token) => opcode,
            [b'a'..=b'z', ..] if among(REMOVED, token) => Some((here, true)),
            [b'a'..=b'z', ..] if among(KEPT, token) => Some((here, false)),
            _ => None,
        };
        rewriter.out.extend(written);
        previous = token;
    }
    rewriter.out.extend(&text[copied..]);
    (rewriter.out != text).then_some(rewriter.out)
}
