//! Facts that are asked for by name, so that more can be added without a change to the ABI.

use std::ffi::{CString, c_char};

use orcjit::{Host, Target};

use crate::error::{Error, Result, to_c};

pub struct Description(Vec<(&'static str, CString)>);

impl Description {
    pub fn of_target(target: &Target) -> Self {
        Self(vec![
            ("triple", to_c(target.triple())),
            ("cpu", to_c(target.cpu())),
            ("features", to_c(target.features())),
            ("data_layout", to_c(target.data_layout())),
            ("reserve_x18", to_c(&target.reserves_x18().to_string())),
        ])
    }

    pub fn with_host(mut self, host: &Host) -> Self {
        self.0.extend([
            ("code_model", to_c(&host.code_model)),
            ("page_size", to_c(&host.page_size.to_string())),
            ("llvm_version", to_c(&host.llvm_version)),
            ("builtins", to_c(&host.builtins)),
        ]);
        self
    }

    pub fn get(&self, key: &str) -> Result<*const c_char> {
        Ok(find(&self.0, key)?.as_ptr())
    }
}

pub fn find<'a, T>(table: &'a [(&str, T)], key: &str) -> Result<&'a T> {
    table.iter().find(|(known, _)| *known == key).map(|(_, value)| value).ok_or_else(|| {
        let known: Vec<_> = table.iter().map(|(known, _)| *known).collect();
        Error::argument(format!("there is no key {key:?}; the keys are {}", known.join(", ")))
    })
}
