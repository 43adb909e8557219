//! The forms of C++'s `operator new` and `operator delete`, and which calls which.
//!
//! The standard has each form call a plainer one unless it is replaced itself, so that a program need only
//! replace the plainest. The C++ library's own forms can only call what the dynamic loader knows.

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Form {
    /// Whether it is named as by MSVC, or else as in the Itanium ABI.
    pub is_msvc: bool,
    pub is_new: bool,
    pub is_array: bool,
    pub is_sized: bool,
    pub is_aligned: bool,
    pub is_nothrow: bool,
}

fn only(condition: bool, text: &str) -> &str {
    if condition { text } else { "" }
}

impl Form {
    pub fn of(name: &[u8]) -> Option<Self> {
        let (is_msvc, is_new, is_array) = match name.get(..4)? {
            b"_Znw" => (false, true, false),
            b"_Zna" => (false, true, true),
            b"_Zdl" => (false, false, false),
            b"_Zda" => (false, false, true),
            b"??2@" => (true, true, false),
            b"??_U" => (true, true, true),
            b"??3@" => (true, false, false),
            b"??_V" => (true, false, true),
            _ => return None,
        };
        let variant = |bits: u8| {
            let [is_aligned, is_nothrow, is_sized] = [1, 2, 4].map(|bit| bits & bit != 0);
            Self { is_msvc, is_new, is_array, is_sized, is_aligned, is_nothrow }
        };
        // Only `delete` can be sized, and then it has no `nothrow` form.
        (0..if is_new { 4 } else { 6 }).map(variant).find(|form| form.name().as_bytes() == name)
    }

    pub fn name(self) -> String {
        let Self { is_msvc, is_new, is_array, is_sized, is_aligned, is_nothrow } = self;
        let (stems, size, alignment, tag, end) = if is_msvc {
            // A second mention of `std` refers back to the first.
            let tag = if is_aligned { "AEBUnothrow_t@1@" } else { "AEBUnothrow_t@std@@" };
            let stems = ["??3@YAXPEAX", "??_V@YAXPEAX", "??2@YAPEAX_K", "??_U@YAPEAX_K"];
            (stems, "_K", "W4align_val_t@std@@", tag, "@Z")
        } else {
            (["_ZdlPv", "_ZdaPv", "_Znwm", "_Znam"], "m", "St11align_val_t", "RKSt9nothrow_t", "")
        };
        let stem = stems[2 * usize::from(is_new) + usize::from(is_array)];
        [stem, only(is_sized, size), only(is_aligned, alignment), only(is_nothrow, tag), end].concat()
    }

    /// The form that this one calls. `None` if it calls the allocator.
    pub fn plainer(self) -> Option<Self> {
        if self.is_sized || self.is_nothrow {
            Some(Self { is_sized: false, is_nothrow: false, ..self })
        } else {
            self.is_array.then_some(Self { is_array: false, ..self })
        }
    }

    /// The form's result, name and parameters in IR. With those as its arguments, this is also a call of it.
    pub(super) fn prototype(self) -> String {
        let (result, first) = if self.is_new { ("ptr", "i64") } else { ("void", "ptr") };
        format!(
            "{result} @\"{}\"({first} %x{}{}{})",
            self.name(),
            only(self.is_sized, ", i64 %size"),
            only(self.is_aligned, ", i64 %alignment"),
            only(self.is_nothrow, ", ptr %tag")
        )
    }

    /// The IR of a companion that calls the [plainer](Self::plainer) form.
    pub fn forwarder(self) -> Option<String> {
        let call = self.plainer()?.prototype();
        let body = match self {
            Self { is_new: false, .. } => format!("{{ call {call}  ret void }}"),
            Self { is_nothrow: false, .. } => format!("{{ %block = call {call}  ret ptr %block }}"),
            Self { is_msvc: true, .. } => format!(
                "personality ptr @__CxxFrameHandler3 {{
                   %block = invoke {call} to label %done unwind label %dispatch
                 done: ret ptr %block
                 dispatch: %switch = catchswitch within none [label %any] unwind to caller
                 any: %pad = catchpad within %switch [ptr null, i32 64, ptr null]
                   catchret from %pad to label %failed
                 failed: ret ptr null
                 }}
                 declare i32 @__CxxFrameHandler3(...)"
            ),
            Self { is_msvc: false, .. } => format!(
                "personality ptr @__gxx_personality_v0 {{
                   %block = invoke {call} to label %done unwind label %failed
                 done: ret ptr %block
                 failed: %pad = landingpad {{ ptr, i32 }} catch ptr null
                   %exception = extractvalue {{ ptr, i32 }} %pad, 0
                   call ptr @__cxa_begin_catch(ptr %exception)
                   call void @__cxa_end_catch()
                   ret ptr null
                 }}
                 declare i32 @__gxx_personality_v0(...)
                 declare ptr @__cxa_begin_catch(ptr)
                 declare void @__cxa_end_catch()"
            ),
        };
        Some(format!("declare {call}\ndefine weak hidden {} {body}", self.prototype()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_form_leads_to_the_plainest_as_the_standard_says() {
        let chains: [&[&str]; 6] = [
            &["_ZdaPvm", "_ZdaPv", "_ZdlPv"],
            &["_ZdlPvmSt11align_val_t", "_ZdlPvSt11align_val_t"],
            &["_ZnamSt11align_val_tRKSt9nothrow_t", "_ZnamSt11align_val_t", "_ZnwmSt11align_val_t"],
            &["??_V@YAXPEAX_K@Z", "??_V@YAXPEAX@Z", "??3@YAXPEAX@Z"],
            &["??_U@YAPEAX_KAEBUnothrow_t@std@@@Z", "??_U@YAPEAX_K@Z", "??2@YAPEAX_K@Z"],
            &["??2@YAPEAX_KW4align_val_t@std@@AEBUnothrow_t@1@@Z", "??2@YAPEAX_KW4align_val_t@std@@@Z"],
        ];
        for chain in chains {
            let forms = std::iter::successors(Form::of(chain[0].as_bytes()), |form| form.plainer());
            assert_eq!(Vec::from_iter(forms.map(Form::name)), chain);
        }
        for other in ["_ZnwmPv", "_ZdlPvS_", "_Znwmm", "_Zn", "??2@YAPEAX_KPEAX@Z", "??2Pool@@SAPEAX_K@Z"] {
            assert_eq!(Form::of(other.as_bytes()), None, "{other}");
        }
    }
}
