//! The bytes of a cache entry. `docs/cache.md` describes them.

use super::CacheKey;
use crate::compile::Artifact;
use crate::prepare::interface::{Contract, ExportedFunction};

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

pub(super) fn encode(key: &CacheKey, artifact: &Artifact) -> Vec<u8> {
    let mut body = Vec::new();
    put(&mut body, &artifact.code);
    for ExportedFunction { name, contract } in &artifact.entries {
        [name, contract.signature.as_bytes(), contract.lacking.as_bytes()]
            .into_iter()
            .for_each(|field| put(&mut body, field));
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
    let mut artifact = Artifact { code: take(&mut body)?.to_vec(), entries: Vec::new(), reads_files: false };
    while !body.is_empty() {
        let name = take(&mut body)?.into();
        let mut text = || Some(str::from_utf8(take(&mut body)?).ok()?.into());
        artifact
            .entries
            .push(ExportedFunction { name, contract: Contract { signature: text()?, lacking: text()? } });
    }
    Some(artifact)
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
            (&artifact.code[..], &artifact.entries[..]),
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
