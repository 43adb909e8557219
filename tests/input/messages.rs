//! Wrong options, and users' text in messages.

use orcjit::Error;

use crate::*;

#[test]
fn an_unknown_cpu_or_feature_gets_the_nearest_name() {
    passes_quietly(|| {
        let (cpu, feature) =
            if cfg!(target_arch = "x86_64") { ("skylake", "sse4.2") } else { ("neoverse-n1", "dotprod") };
        let typo = |name: &str| format!("{}q{}", &name[..2], &name[2..]);
        let builders =
            [(Jit::builder().cpu(&typo(cpu)), cpu), (Jit::builder().features(&typo(feature)), feature)];
        for (builder, name) in builders {
            let error = builder.build().unwrap_err();
            assert!(
                matches!(&error, Error::Option { nearest: Some(nearest), .. } if nearest == name),
                "{error}"
            );
        }
        for builder in [
            Jit::builder().cpu("help"),
            Jit::builder().features("+help"),
            Jit::builder().features("+cpuhelp"),
        ] {
            assert!(matches!(builder.build(), Err(Error::Option { .. })));
        }
        let jit = Jit::new().unwrap();
        refused(&jit, function(&format!(r#""target-cpu"="{}""#, typo(cpu)), ""), &["`f`", cpu]);
        let _ = jit
            .add_ir("m", function(r#""target-features"="+help,+nosuch" "tune-cpu"="nosuch""#, ""))
            .unwrap();
    });
}

#[test]
fn names_cannot_forge_a_line_or_reach_the_terminal() {
    const NAME: &str = "a/\0\u{1b}[2J\u{202e}\r\nerror: forged";
    const SYMBOL: &str = r#"@"a/\1B[2J\0D\0Aerror: forged""#;
    let jit = Jit::new().unwrap();
    let inputs = [
        String::new(),
        "\u{1b}[2J".into(),
        format!("define void {SYMBOL}() {{ call void {SYMBOL}()\n %a = add i8 %a, 1\n ret void }}"),
        format!("declare void {SYMBOL}()\n@g = global ptr {SYMBOL}"),
        format!("{SYMBOL} = global [1099511627776 x i8] zeroinitializer"),
        format!(r#"define void {SYMBOL}() {{ call void asm "\1B[2J\0Aerror: forged", ""() ret void }}"#),
    ];
    let mut errors: Vec<Error> = inputs.iter().map(|ir| jit.add_ir(NAME, ir).unwrap_err()).collect();
    errors.push(jit.add_ir(NAME, GOOD).unwrap().address(NAME).unwrap_err());
    errors.push(jit.add_file(NAME).unwrap_err());
    errors.push(Jit::builder().cpu(NAME).build().unwrap_err());
    errors.push(Jit::builder().passes(NAME).build().unwrap_err());
    for message in errors.iter().map(Error::to_string) {
        assert!(!message.contains(|c: char| c.is_control() && c != '\n' || c == '\u{202e}'), "{message:?}");
        assert!(message.lines().skip(1).all(|line| line.starts_with("  ")), "{message:?}");
    }
    let assembly = jit.compiler().assembly(Input::ir(NAME, GOOD)).unwrap();
    assert!(!assembly.contains("forged"), "{assembly}");
}
