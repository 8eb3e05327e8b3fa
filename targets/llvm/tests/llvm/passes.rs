use dissent_llvm::Settings;

use crate::{LLVM_15, LLVM_19, at_level, shader};

#[test]
fn a_pass_limit_counts_from_the_start_each_time() {
    let case = shader(&[1, 2], "", "", "%result = OpIMul %uint %x %subgroup");
    for jit in [&*LLVM_15, &*LLVM_19] {
        let limited = |limit| Settings { pass_limit: Some(limit), ..at_level(2) };
        let skipped = |limit| jit.first_skipped_pass(&case, &limited(limit)).unwrap();
        let first: Vec<Option<String>> = (0..10).map(skipped).collect();
        assert!(first.contains(&Some("SROAPass".into())), "{first:?}");
        assert_eq!(skipped(0), first[0]);
        assert_eq!(skipped(1_000_000), None);
        assert_eq!(jit.first_skipped_pass(&case, &at_level(2)).unwrap(), None);
        for limit in [0, 30] {
            assert_eq!(jit.run(&case, &limited(limit)).unwrap(), [[3, 0, 0, 0, 6, 0, 0, 0]]);
        }
    }
}
