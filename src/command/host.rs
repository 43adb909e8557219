//! `orcjit host`.

use orcjit::Host;
use serde_json::json;

use crate::command::Outcome;
use crate::command::options::Options;

pub fn print(options: &Options, as_json: bool) -> Outcome<()> {
    let host = options.builder().build()?.host();
    crate::command::print(if as_json { format!("{:#}\n", to_json(&host)) } else { table(&host) }.as_bytes())
}

fn to_json(host: &Host) -> serde_json::Value {
    json!({
        "triple": host.triple,
        "cpu": host.cpu,
        "features": host.features,
        "code_model": host.code_model,
        "reserve_x18": host.reserve_x18,
        "page_size": host.page_size,
        "llvm_version": host.llvm_version,
        "builtins": host.builtins,
    })
}

pub fn table(host: &Host) -> String {
    let rows = [
        ("triple", &*host.triple),
        ("cpu", &host.cpu),
        ("features", &host.features),
        ("code model", &host.code_model),
        ("x18", if host.reserve_x18 { "reserved" } else { "not reserved" }),
        ("page size", &host.page_size.to_string()),
        ("LLVM", &host.llvm_version),
        ("builtins", &host.builtins),
    ];
    rows.map(|(name, value)| format!("{name:<12}{value}\n")).concat()
}
