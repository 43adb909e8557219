//! The linker scripts that stand in for libraries, as glibc's `libm.so` does.

/// A file that a script names, or `-lNAME`.
#[derive(Debug, PartialEq)]
pub(crate) struct ScriptInput {
    pub name: String,
    /// Whether it is within `AS_NEEDED`.
    pub is_optional: bool,
}

fn tokens(mut text: &str) -> Option<Vec<&str>> {
    let (is_space, mut tokens) = (|c: char| c.is_whitespace() || c == ',' || c == ';', Vec::new());
    loop {
        text = text.trim_start_matches(is_space);
        let (token, rest) = match text.as_bytes() {
            [] => return Some(tokens),
            [b'/', b'*', ..] => ("", text.split_once("*/")?.1),
            [b'"', ..] => text[1..].split_once('"')?,
            [b'(' | b')', ..] => text.split_at(1),
            _ => text.split_at(text.find(|c| is_space(c) || c == '(' || c == ')').unwrap_or(text.len())),
        };
        tokens.extend(Some(token).filter(|token| !token.is_empty()));
        text = rest;
    }
}

/// The inputs of a script's `INPUT` and `GROUP` commands. `None` if the bytes are not such a script.
pub(crate) fn script_inputs(bytes: &[u8]) -> Option<Vec<ScriptInput>> {
    let (mut commands, mut inputs, mut has_list) = (Vec::new(), Vec::new(), false);
    let mut tokens = tokens(str::from_utf8(bytes).ok()?)?.into_iter().peekable();
    while let Some(token) = tokens.next() {
        if token == ")" {
            commands.pop()?;
        } else if tokens.next_if_eq(&"(").is_some() {
            has_list |= matches!(token, "INPUT" | "GROUP");
            commands.push(token);
        } else if matches!(*commands.first()?, "INPUT" | "GROUP") {
            // A leading `=` stands for the sysroot.
            let name = token.trim_start_matches('=').to_owned();
            inputs.push(ScriptInput { name, is_optional: commands.last() == Some(&"AS_NEEDED") });
        }
    }
    (has_list && commands.is_empty()).then_some(inputs)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_script_lists_its_inputs() {
        let script =
            br#"/* (a comment) */ OUTPUT_FORMAT(elf64) GROUP ( /a.so.6, "b c.a" AS_NEEDED(=/d) ) INPUT(-le)"#;
        let inputs = script_inputs(script).unwrap();
        let inputs = Vec::from_iter(inputs.iter().map(|input| (&*input.name, input.is_optional)));
        assert_eq!(inputs, [("/a.so.6", false), ("b c.a", false), ("/d", true), ("-le", false)]);
    }

    #[test]
    fn other_text_is_no_script() {
        for text in ["", "hello", "GROUP ( a", "INPUT(a))", "/* INPUT(a)", "f(x)", "INPUT(\"a)"] {
            assert_eq!(script_inputs(text.as_bytes()), None, "{text}");
        }
    }
}
