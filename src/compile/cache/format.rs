//! The bytes of a cache entry. `docs/cache.md` describes them.

use super::CacheKey;
use crate::compile::{Artifact, Assumption, Coverage, Interface};
use crate::prepare::calls::DeclaredImport;
use crate::prepare::interface::{Contract, ExportedFunction};
use crate::read::Requests;

const MAGIC: &[u8; 8] = b"orcjit\0\0";
pub(super) const VERSION: u32 = 1;

fn put(out: &mut Vec<u8>, field: &[u8]) {
    out.extend((field.len() as u64).to_le_bytes());
    out.extend(field);
}

fn take<'a>(input: &mut &'a [u8]) -> Option<&'a [u8]> {
    let length = u64::from_le_bytes(input.split_off(..8)?.try_into().ok()?);
    input.split_off(..usize::try_from(length).ok()?)
}

fn header(key: &CacheKey, body: &[u8]) -> Vec<u8> {
    [MAGIC, &VERSION.to_le_bytes()[..], key.as_bytes(), blake3::hash(body).as_bytes()].concat()
}

/// What a record's first field starts with, unless it names an exported function. No name has a NUL.
const IMPORT: &[u8] = b"\0import ";
const ASSUMPTION: &[u8] = b"\0assumes ";
const MODULE: &[u8] = b"\0module";
const LOCALS: &[u8] = b"\0locals";
const EMPTY: &[u8] = b"\0empty";
const SHARD: &[u8] = b"\0shard ";
const REQUESTS: &[u8] = b"\0requests";
const COVERAGE: &[u8] = b"\0baseline";
const ALL_IMPORTS: &str = "all imports";

pub(super) fn encode(key: &CacheKey, artifact: &Artifact) -> Vec<u8> {
    let Interface { exports, imports, lists_all_imports, assumptions, locals, is_empty, requests } =
        &artifact.interface;
    let mut body = Vec::new();
    put(&mut body, &artifact.code);
    let mut record = |kind: &[u8], name: &[u8], second: &str, third: &str| {
        [&[kind, name].concat(), second.as_bytes(), third.as_bytes()]
            .into_iter()
            .for_each(|field| put(&mut body, field));
    };
    exports.iter().for_each(|ExportedFunction { name, contract }| {
        record(b"", name, &contract.signature, &contract.lacking)
    });
    imports.iter().for_each(|import| record(IMPORT, &import.name, &import.calls.join("\n"), ""));
    assumptions
        .iter()
        .for_each(|Assumption { library, symbol }| record(ASSUMPTION, symbol, &library.to_string(), ""));
    let hashes: Vec<String> = locals.hashes().map(|hash| format!("{hash:08x}")).collect();
    if !hashes.is_empty() {
        record(LOCALS, b"", &hashes.join("\n"), "");
    }
    artifact.more_objects.iter().for_each(|object| record(SHARD, object, "", ""));
    if artifact.coverage != Coverage::default() {
        let Coverage { compiled, left } = artifact.coverage;
        record(COVERAGE, b"", &compiled.to_string(), &left.map(|count| count.to_string()).join("\n"));
    }
    if *is_empty {
        record(EMPTY, b"", "", "");
    }
    if *requests != Requests::default() {
        record(REQUESTS, b"", &requests.libraries.join("\0"), &requests.inline_variables.join("\0"));
    }
    if artifact.functions > 0 || *lists_all_imports {
        record(
            MODULE,
            b"",
            &artifact.functions.to_string(),
            if *lists_all_imports { ALL_IMPORTS } else { "" },
        );
    }
    [header(key, &body), body].concat()
}

/// `None` unless `bytes` are a whole entry of this version for `key`.
pub(super) fn decode(key: &CacheKey, bytes: &[u8]) -> Option<Artifact> {
    let (found, mut body) =
        bytes.split_at_checked(MAGIC.len() + size_of_val(&VERSION) + 2 * blake3::OUT_LEN)?;
    if found != header(key, body) {
        return None;
    }
    let (code, mut interface, mut functions) = (take(&mut body)?.to_vec(), Interface::default(), 0);
    let (mut more_objects, mut coverage) = (Vec::new(), Coverage::default());
    while !body.is_empty() {
        let first = take(&mut body)?;
        let mut text = || str::from_utf8(take(&mut body)?).ok();
        let (second, third) = (text()?, text()?);
        if let Some(name) = first.strip_prefix(IMPORT) {
            interface
                .imports
                .push(DeclaredImport { name: name.into(), calls: second.lines().map(Into::into).collect() });
        } else if let Some(symbol) = first.strip_prefix(ASSUMPTION) {
            interface.assumptions.push(Assumption { library: second.parse().ok()?, symbol: symbol.into() });
        } else if let Some(object) = first.strip_prefix(SHARD) {
            more_objects.push(object.to_vec());
        } else if first == LOCALS {
            let hashes = second.lines().map(|hash| u32::from_str_radix(hash, 16).ok());
            interface.locals = hashes.collect::<Option<_>>()?;
        } else if first == REQUESTS {
            let list = |field: &str| field.split_terminator('\0').map(Into::into).collect();
            (interface.requests.libraries, interface.requests.inline_variables) = (list(second), list(third));
        } else if first == COVERAGE {
            let left: Option<Vec<u32>> = third.lines().map(|count| count.parse().ok()).collect();
            coverage = Coverage { compiled: second.parse().ok()?, left: left?.try_into().ok()? };
        } else if first == EMPTY {
            interface.is_empty = true;
        } else if first == MODULE {
            (functions, interface.lists_all_imports) = (second.parse().ok()?, third == ALL_IMPORTS);
        } else {
            let contract = Contract { signature: second.into(), lacking: third.into() };
            interface.exports.push(ExportedFunction { name: first.into(), contract });
        }
    }
    Some(Artifact { code, more_objects, interface, functions, coverage, timings: None, reads_files: false })
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Written by version 1, and never to be regenerated: every release must read it.
    const STORED: &[u8] = include_bytes!("version1.orcjit");

    #[test]
    fn an_entry_of_version_1_opens_whole() {
        let key = CacheKey::from_bytes([7; 32]);
        let artifact = decode(&key, STORED).unwrap();
        let contract = Contract { signature: "i32 (ptr)".into(), lacking: "xop".into() };
        assert_eq!(
            (&artifact.code[..], &artifact.interface.exports[..]),
            (&b"an object"[..], &[ExportedFunction { name: b"f".as_slice().into(), contract }][..])
        );
        assert_eq!(encode(&key, &artifact), STORED);
    }

    #[test]
    fn any_damage_is_a_miss() {
        let key = CacheKey::from_bytes([7; 32]);
        for index in 0..STORED.len() {
            let mut flipped = STORED.to_vec();
            flipped[index] ^= 1;
            assert!(
                decode(&key, &flipped).is_none() && decode(&key, &STORED[..index]).is_none(),
                "at byte {index}"
            );
        }
        assert!(
            decode(&key, &[STORED, b"\0"].concat()).is_none()
                && decode(&CacheKey::from_bytes([8; 32]), STORED).is_none()
        );
    }
}
