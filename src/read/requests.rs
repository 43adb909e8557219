//! What an input asks of its linker, apart from symbols.

use object::read::macho::LoadCommandVariant;
use object::{File, Object, ObjectComdat, ObjectSection, SectionFlags, elf};
use serde::{Deserialize, Serialize};

use crate::ffi::context::Module;
use crate::ffi::metadata::Metadata;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Requests {
    /// Libraries to link, each as `-l` takes it, or by its file's name. A framework is `NAME.framework/NAME`.
    pub libraries: Vec<String>,
    /// C++'s inline variables whose names are not mangled. Any copy of one is as good as another.
    pub inline_variables: Vec<String>,
    /// GCC puts the trampolines of nested functions on the stack.
    pub executable_stack: bool,
}

fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into_owned()
}

impl Requests {
    pub fn of_module(module: &Module<'_>) -> Self {
        let texts = |name| {
            let operands = module.named_metadata(name).into_iter().flat_map(Metadata::operands);
            Vec::from_iter(operands.filter_map(|operand| match operand {
                Metadata::Text(bytes) => Some(text(bytes)),
                _ => None,
            }))
        };
        let inline = module.variables().filter(|variable| {
            variable.has_comdat() && variable.is_shareable() && !variable.name().starts_with(b"_Z")
        });
        let mut requests = Self {
            libraries: texts(c"llvm.dependent-libraries"),
            inline_variables: inline.map(|variable| text(variable.name())).collect(),
            executable_stack: false,
        };
        requests.add_options(texts(c"llvm.linker.options"));
        requests
    }

    pub fn of_object(object: &[u8]) -> Self {
        let mut requests = Self::default();
        let Ok(file) = File::parse(object) else { return requests };
        let strings = |bytes: &[u8]| {
            Vec::from_iter(bytes.split(|&byte| byte == 0).filter(|string| !string.is_empty()).map(text))
        };
        for section in file.sections() {
            let data = section.data().unwrap_or_default();
            match (section.name_bytes().unwrap_or_default(), section.flags()) {
                (b".deplibs", _) => requests.libraries.extend(strings(data)),
                (b".swift1_autolink_entries", _) => requests.add_options(strings(data)),
                (b".drectve", _) => requests.add_options(directives(&text(data))),
                (b".note.GNU-stack", SectionFlags::Elf { sh_flags, .. }) => {
                    requests.executable_stack |= sh_flags.contains(elf::SHF_EXECINSTR);
                }
                _ => {}
            }
        }
        if let File::MachO64(file) = &file
            && let Ok(mut commands) = file.macho_load_commands()
        {
            while let Ok(Some(command)) = commands.next() {
                if let Ok(LoadCommandVariant::LinkerOption(header)) = command.variant() {
                    requests.add_options(strings(&command.raw_data()[size_of_val(header)..]));
                }
            }
        }
        let signatures = file.comdats().filter_map(|comdat| comdat.name_bytes().ok());
        requests.inline_variables.extend(signatures.filter(|name| !name.starts_with(b"_Z")).map(text));
        requests
    }

    /// Takes the libraries from a linker's options, in Apple's, GNU's or Microsoft's spelling.
    fn add_options(&mut self, options: Vec<String>) {
        let mut options = options.iter().map(|option| option.trim());
        while let Some(option) = options.next() {
            let default_library = option.split_at_checked("/defaultlib:".len()).filter(|(flag, _)| {
                flag.eq_ignore_ascii_case("/defaultlib:") || flag.eq_ignore_ascii_case("-defaultlib:")
            });
            self.libraries.extend(match (option, default_library) {
                (_, Some((_, name))) => Some(name.trim_matches('"').to_owned()),
                ("-framework", _) => options.next().map(|name| format!("{name}.framework/{name}")),
                _ => option.strip_prefix("-l").map(Into::into),
            });
        }
    }
}

/// Splits COFF's directives at the spaces that are outside quotes.
fn directives(line: &str) -> Vec<String> {
    let mut is_quoted = false;
    let is_break = |c: char| {
        is_quoted ^= c == '"';
        !is_quoted && matches!(c, ' ' | '\0')
    };
    line.split(is_break).map(Into::into).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_linkers_spelling_names_a_library() {
        let mut requests = Requests::default();
        requests.add_options(["-lz", "-framework", "Metal", "-dead_strip"].map(Into::into).into());
        requests.add_options(directives(r#" /DEFAULTLIB:"my lib.lib" -defaultlib:ws2_32 /include:f"#));
        assert_eq!(requests.libraries, ["z", "Metal.framework/Metal", "my lib.lib", "ws2_32"]);
    }
}
