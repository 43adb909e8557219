//! Metadata whose form LLVM relies on and does not verify.

use std::ffi::CStr;

use super::{Verdict, require, text};
use crate::ffi::context::Module;
use crate::ffi::metadata::Metadata::{self, Integer, Node, Text};

const INTEGER_FLAGS: &str = "CodeView,Dwarf Version,DWARF64,PIC Level,uwtable,frame-pointer,RtLibUseGOT,cfguard,\
    kcfi-offset,override-stack-alignment,stack-protector-guard-offset,MaxTLSAlign,winx64-eh-unwindv2,\
    branch-target-enforcement,sign-return-address,Objective-C Image Info Version,Objective-C Garbage Collection,\
    Objective-C GC Only,Objective-C Is Simulated,Objective-C Class Properties,Objective-C Image Swift Version,\
    Swift ABI Version,Swift Major Version,Swift Minor Version";
const TEXT_FLAGS: &str = "Objective-C Image Info Section,darwin.target_variant.triple,target-abi";

pub(super) fn check_module(module: &Module<'_>) -> Verdict {
    for flag in module.named_metadata(c"llvm.module.flags") {
        let [_, Text(key), value] = flag.operands()[..] else { continue };
        let among = |keys: &str| keys.split(',').any(|known| known.as_bytes() == key);
        let is_well_formed = match value {
            Integer(_) => !among(TEXT_FLAGS) && key != b"CG Profile",
            Text(_) => !among(INTEGER_FLAGS) && key != b"CG Profile",
            _ => !among(INTEGER_FLAGS) && !among(TEXT_FLAGS),
        };
        require(is_well_formed, || format!("the module flag `{}` has a value of the wrong kind", text(key)))?;
    }
    type Form = fn(&[Metadata<'_>]) -> bool;
    let lists: [(&CStr, Form); 4] = [
        (c"llvm.dependent-libraries", |entry| matches!(entry, [Text(_), ..])),
        (c"llvm.linker.options", |entry| {
            !entry.is_empty() && entry.iter().all(|option| matches!(option, Text(_)))
        }),
        (c"llvm.pseudo_probe_desc", |entry| matches!(entry, [Integer(_), Integer(_), Text(_)])),
        (c"llvm.stats", |entry| {
            !entry.is_empty() && entry.chunks(2).all(|pair| matches!(pair, [Text(_), Integer(_)]))
        }),
    ];
    lists.into_iter().try_for_each(|(name, form)| {
        require(module.named_metadata(name).into_iter().all(|entry| form(&entry.operands())), || {
            format!("an entry of `!{}` is malformed", name.to_string_lossy())
        })
    })
}

pub(super) fn check_loop(hints: Metadata<'_>) -> Verdict {
    let is_hint = |hint: &Metadata<'_>| match (hint, &hint.operands()[..]) {
        (_, [Text(name), values @ ..]) if name.starts_with(b"llvm.loop.") && name.ends_with(b".count") => {
            matches!(values, [Integer(_)])
        }
        (Node(_), operands) => !matches!(operands, [] | [Metadata::Null, ..]),
        (other, _) => *other != Metadata::Null,
    };
    let operands = hints.operands();
    require(!operands.is_empty() && operands[1..].iter().all(is_hint), || {
        "its `!llvm.loop` metadata is malformed".into()
    })
}
