//! Removes what IR that was made for link-time optimisation leaves for the linker's passes to do.

use crate::ffi::context::Module;

/// Listed among the [declared imports](super::calls::declared_imports) of a module that checks
/// control-flow integrity. It is never bound.
pub(crate) const TYPE_CHECKS: &[u8] = b"llvm.type.test";

/// Only the whole program can show that a pointer is not of a type, and a later module may derive from any
/// class. So every type test passes.
pub(super) fn lower(module: &mut Module<'_>) {
    module.lower_type_tests();
    // With this flag, GlobalDCE removes each virtual function that no checked load names.
    module.erase_flag("Virtual Function Elim");
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ffi::context::Context;
    use crate::ffi::reader::read_text;
    use crate::prepare::calls::declared_imports;
    use crate::sys;

    #[test]
    fn only_a_test_that_code_acts_on_counts_as_a_check() {
        let start = r#"declare i1 @llvm.type.test(ptr, metadata)  declare void @llvm.assume(i1)
            declare { ptr, i1 } @llvm.type.checked.load(ptr, i32, metadata)
            define void @f(ptr %p) {
              %test = call i1 @llvm.type.test(ptr %p, metadata !"A")
              %pair = call { ptr, i1 } @llvm.type.checked.load(ptr %p, i32 0, metadata !"A")
              %callee = extractvalue { ptr, i1 } %pair, 0  %check = extractvalue { ptr, i1 } %pair, 1"#;
        for (rest, expected) in [
            ("call void @llvm.assume(i1 %test)  call void %callee()", false),
            ("store i1 %test, ptr %p", true),
            ("store i1 %check, ptr %p", true),
        ] {
            let (context, text) = (Context::new(), format!("{start}  {rest}  ret void }}"));
            let module = read_text(&context, text.as_bytes(), "e").ok().unwrap().module;
            let is_listed =
                declared_imports(&module, sys::HOST).iter().any(|import| *import.name == *TYPE_CHECKS);
            assert_eq!(is_listed, expected, "{rest}");
        }
    }
}
