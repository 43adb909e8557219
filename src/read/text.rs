//! Refuses text that would crash LLVM's parser, above all by overflowing its stack: the parser recurses as
//! deeply as the text nests.

use std::collections::HashMap;
use std::iter;
use std::ops::Range;

use super::limits::{self, Limit};

fn is_word(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'.' | b'$' | b'-')
}

/// Splits text into the ranges of its words, names, strings and punctuation. A name includes its `%`, `@`
/// or `!`.
pub(super) fn tokens(text: &[u8]) -> impl Iterator<Item = Range<usize>> {
    let until = |from: usize, stop: fn(u8) -> bool| {
        text[from..].iter().position(|&byte| stop(byte)).map_or(text.len(), |length| from + length)
    };
    let string_end = move |quote: usize| text.len().min(until(quote + 1, |byte| byte == b'"') + 1);
    let mut next = 0;
    iter::from_fn(move || {
        loop {
            let start = next;
            let (end, is_token) = match text[start..] {
                [] => return None,
                [b' ' | b'\t' | b'\r' | b'\n' | 0, ..] => (start + 1, false),
                [b';', ..] => (until(start, |byte| matches!(byte, b'\n' | b'\r')), false),
                [b'/', b'*', ref rest @ ..] => (
                    rest.windows(2).position(|pair| pair == b"*/").map_or(text.len(), |at| start + at + 4),
                    false,
                ),
                [b'"', ..] => (string_end(start), true),
                [b'%' | b'@', b'"', ..] => (string_end(start + 1), true),
                [first, ..] if is_word(first) || matches!(first, b'%' | b'@' | b'!') => {
                    (until(start + 1, |byte| !is_word(byte)), true)
                }
                _ => (start + 1, true),
            };
            next = end;
            if is_token {
                return Some(start..end);
            }
        }
    })
}

/// 1 for a bracket that opens, and -1 for one that closes.
pub(super) fn bracket(token: &[u8]) -> isize {
    match token {
        b"(" | b"[" | b"{" | b"<" => 1,
        b")" | b"]" | b"}" | b">" => -1,
        _ => 0,
    }
}

/// Whether the text ends inside brackets or a string.
pub(super) fn is_cut_short(text: &[u8]) -> bool {
    let (depth, last) = tokens(text)
        .fold((0, &text[..0]), |(depth, _), token| (depth + bracket(&text[token.clone()]), &text[token]));
    depth > 0 || last.iter().filter(|&&byte| byte == b'"').count() == 1
}

fn is_upgraded_by_parser(callee: &[u8]) -> bool {
    callee.starts_with(b"@llvm.dbg.") || callee.starts_with(b"@llvm.lifetime.")
}

pub(super) fn check(text: &[u8]) -> Result<(), String> {
    let (mut depth, mut prefixes, mut types, mut nodes) = (0_u64, 0, 0, 0);
    // The last three tokens, oldest first.
    let mut before: [&[u8]; 3] = [&[]; 3];
    for token in tokens(text).map(|token| &text[token]) {
        depth = depth.saturating_add_signed(bracket(token) as i64);
        // These keywords nest a constant without putting brackets around it.
        prefixes = if matches!(token, b"no_cfi" | b"dso_local_equivalent") { prefixes + 1 } else { 0 };
        limits::BRACKET_DEPTH.check(depth + prefixes)?;
        match (depth, before, token) {
            // The parser would try to make this constant.
            (_, [.., b"x86_amx"] | [b"x86_amx", _, b","], b"zeroinitializer") => {
                return Err("`x86_amx` has no constants".into());
            }
            // The parser upgrades calls of these intrinsics without checking their types.
            _ if is_upgraded_by_parser(token) && !matches!(before[2], b"void" | b")") => {
                return Err(format!("`{}` gives no result", String::from_utf8_lossy(token)));
            }
            (_, [_, callee, b"("], _) if callee.starts_with(b"@llvm.dbg.") && token != b"metadata" => {
                return Err(format!("`{}` takes metadata", String::from_utf8_lossy(callee)));
            }
            // The parser stores every element of a `splat` or of a shuffle's mask.
            (_, [.., b"<"], [b'0'..=b'9', ..]) => {
                limits::LANES.check(String::from_utf8_lossy(token).parse().unwrap_or(0))?;
            }
            (0, [.., [b'%', ..]], b"=") => types += 1,
            (0, [.., [b'!', ..]], b"=") => nodes += 1,
            _ => {}
        }
        before = [before[1], before[2], token];
    }
    for (sigil, count, limit) in [(b'%', types, limits::TYPE_DEPTH), (b'!', nodes, limits::METADATA_DEPTH)] {
        if count > limit.most {
            check_chains(&references(text, sigil), limit)?;
        }
    }
    Ok(())
}

/// For each name with this sigil, the indices of those that the parser follows from it.
fn references(text: &[u8], sigil: u8) -> Vec<Vec<usize>> {
    let mut indices = HashMap::new();
    let mut edges: Vec<Vec<usize>> = Vec::new();
    let (mut depth, mut defining) = (0, None);
    let mut tokens = tokens(text).map(|token| &text[token]).peekable();
    while let Some(token) = tokens.next() {
        depth += bracket(token);
        let next = tokens.peek().copied().unwrap_or_default();
        if token == b"distinct" || token == b"opaque" || depth == 0 && bracket(token) < 0 {
            defining = None;
        } else if token[0] == sigil && token.len() > 1 && !matches!(next, b"*" | b"(" | b"addrspace") {
            // The condition leaves out old typed pointers and kinds of metadata, which the parser does not
            // follow.
            let index = *indices.entry(token).or_insert(edges.len());
            edges.resize_with(indices.len(), Vec::new);
            match defining {
                _ if depth == 0 && next == b"=" => defining = Some(index),
                Some(owner) => edges[owner].push(index),
                None => {}
            }
        }
    }
    edges
}

/// Checks the length of the longest path in a graph, by a depth-first search. Back edges are ignored.
fn check_chains(edges: &[Vec<usize>], limit: Limit) -> Result<(), String> {
    let mut depths: Vec<Option<u64>> = vec![None; edges.len()];
    let mut pending: Vec<(usize, bool)> = (0..edges.len()).map(|node| (node, false)).collect();
    while let Some((node, is_expanded)) = pending.pop() {
        if is_expanded {
            let depth = 1 + edges[node].iter().filter_map(|&child| depths[child]).max().unwrap_or(0);
            limit.check(depth)?;
            depths[node] = Some(depth);
        } else if depths[node].is_none() {
            depths[node] = Some(0);
            pending.push((node, true));
            pending.extend(edges[node].iter().map(|&child| (child, false)));
        }
    }
    Ok(())
}
