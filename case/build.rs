//! Writes the `Op` and `Capability` enums: those of the `spirv` crate, plus the rows it does not have yet.

use std::{env, fmt::Debug, fmt::Write, fs, path::Path};

// Intel's are from preview extensions, which SPIRV-LLVM-Translator writes and Khronos's grammar leaves out.
const NEWER_OPS: &[(u32, &str)] = &[
    (4545, "ImageGatherQCOM"),
    (6113, "TypeTokenINTEL"),
    (6216, "ClampConvertFToFINTEL"),
    (6217, "StochasticRoundFToFINTEL"),
    (6218, "ClampStochasticRoundFToFINTEL"),
    (6219, "ClampStochasticRoundFToSINTEL"),
    (6415, "ComplexFMulINTEL"),
    (6416, "ComplexFDivINTEL"),
    (6424, "ClampConvertFToSINTEL"),
];
const NEWER_CAPABILITIES: &[(u32, &str)] = &[
    (4543, "ImageGatherLinearQCOM"),
    (4544, "ImageGatherExtendedModesQCOM"),
    (6112, "TokenTypeINTEL"),
    (6212, "Float4E2M1INTEL"),
    (6213, "Float4E2M1CooperativeMatrixINTEL"),
    (6215, "FloatConversionsFtoFINTEL"),
    (6216, "FloatConversionsFtoSINTEL"),
    (6414, "ComplexFloatMulDivINTEL"),
];

fn main() {
    let source = enumeration("Op", spirv::Op::from_u32, NEWER_OPS)
        + &enumeration("Capability", spirv::Capability::from_u32, NEWER_CAPABILITIES);
    let out = env::var_os("OUT_DIR").expect("cargo sets OUT_DIR");
    fs::write(Path::new(&out).join("enums.rs"), source).expect("OUT_DIR is writable");
    println!("cargo::rerun-if-changed=build.rs");
}

fn enumeration<T: Debug>(name: &str, known: fn(u32) -> Option<T>, newer: &[(u32, &str)]) -> String {
    let mut variants = String::new();
    for number in 0..=u32::from(u16::MAX) {
        let added = || newer.iter().find(|row| row.0 == number).map(|row| row.1.to_owned());
        if let Some(variant) = known(number).map(|value| format!("{value:?}")).or_else(added) {
            writeln!(variants, "{variant} = {number},").expect("writing to a string");
        }
    }
    format!(
        "#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
         #[derive(strum::FromRepr, strum::IntoStaticStr, strum::VariantArray)]
         #[allow(clippy::upper_case_acronyms)]
         #[repr(u16)]
         pub enum {name} {{ {variants} }}"
    )
}
