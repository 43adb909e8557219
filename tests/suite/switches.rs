//! At level 0, small switches become branches before instructions are selected.

use crate::support::modules::quick;

/// Every way to send up to four cases and the default to three blocks, two of which begin with a `phi`.
#[test]
fn each_value_takes_its_edge_and_each_phi_its_value() {
    const TARGETS: [&str; 3] = ["direct", "detour", "top"];
    let shapes: Vec<Vec<usize>> = (1..=5)
        .flat_map(|edges| {
            (0..3_usize.pow(edges)).map(move |n| (0..edges).map(|edge| n / 3_usize.pow(edge) % 3).collect())
        })
        .collect();
    let function = |(index, shape): (usize, &Vec<usize>)| {
        let cases: String =
            (0..).zip(&shape[1..]).map(|(case, &to)| format!("i8 {case}, label %{} ", TARGETS[to])).collect();
        let entries = |to, entry: &str| entry.repeat(shape.iter().filter(|&&edge| edge == to).count());
        format!(
            "define i32 @f{index}(i32 %x) {{
             entry: %key = trunc i32 %x to i8  br label %check
             top: %again = phi i1 [true, %never] {}  br label %check
             check: %done = phi i1 [false, %entry], [%again, %top]  br i1 %done, label %looped, label %switch
             switch: switch i8 %key, label %{} [{cases}]
             never: br label %top
             detour: br label %direct
             direct: %result = phi i32 [1, %detour] {}  ret i32 %result
             looped: ret i32 2 }}\n",
            entries(2, ", [true, %switch]"),
            TARGETS[shape[0]],
            entries(0, ", [0, %switch]"),
        )
    };
    let ir: String = shapes.iter().enumerate().map(function).collect();
    let module = quick().build().unwrap().add_ir("switches", ir).unwrap();
    for (index, shape) in shapes.iter().enumerate() {
        let function = module.function::<unsafe extern "C" fn(u32) -> u32>(&format!("f{index}")).unwrap();
        for key in 0..6 {
            let expected = *shape.get(key as usize + 1).unwrap_or(&shape[0]);
            // SAFETY: the function only computes, and its type was checked.
            assert_eq!(unsafe { function.call(0x100 + key) } as usize, expected, "{shape:?} on {key}");
        }
    }
}
