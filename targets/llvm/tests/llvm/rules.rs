//! Results worked out from the specifications, without the interpreter.

use dissent_case::Case;
use dissent_llvm::{Error, Jit, Settings};

use crate::{LLVM_19, at_level, shader};

/// The buffer's words, which must not depend on the optimisation level.
fn words(case: &Case) -> Vec<u32> {
    let [plain, optimised] = [0, 2].map(|level| LLVM_19.run(case, &at_level(level)).unwrap());
    assert_eq!(plain, optimised);
    plain[0].as_chunks().0.iter().map(|&word| u32::from_le_bytes(word)).collect()
}

/// Each invocation loops `%x` times. In round n, it adds the number of those in the loop, and those with n = x − 1
/// then add 100 times their own number on the way out.
#[test]
fn invocations_meet_only_within_one_iteration() {
    let body = "OpBranch %head
        %head = OpLabel
        %n = OpPhi %uint %zero %entry %next %continue
        %sum = OpPhi %uint %zero %entry %more %continue
        OpLoopMerge %merge %continue None
        OpBranch %body
        %body = OpLabel
        %all = OpGroupNonUniformIAdd %uint %subgroup Reduce %one
        %more = OpIAdd %uint %sum %all
        %next = OpIAdd %uint %n %one
        %last = OpIEqual %bool %next %x
        OpSelectionMerge %stay None
        OpBranchConditional %last %leave %stay
        %leave = OpLabel
        %leaving = OpGroupNonUniformIAdd %uint %subgroup Reduce %hundred
        %total = OpIAdd %uint %more %leaving
        OpBranch %merge
        %stay = OpLabel
        OpBranch %continue
        %continue = OpLabel
        OpBranch %head
        %merge = OpLabel
        %after = OpGroupNonUniformIAdd %uint %subgroup Reduce %thousand
        %result = OpIAdd %uint %total %after";
    let case = shader(&[1, 3, 1, 2], "", "%hundred = OpConstant %uint 100\n%thousand = OpConstant %uint 1000", body);
    assert_eq!(words(&case), [4204, 4107, 4204, 4106]);
}

#[test]
fn the_last_subgroup_may_be_partial() {
    let case = shader(&[1; 10], "", "", "%result = OpGroupNonUniformIAdd %uint %subgroup ExclusiveScan %x");
    assert_eq!(words(&case), [0, 1, 2, 3, 4, 5, 6, 7, 0, 1]);
}

#[test]
fn a_barrier_waits_for_every_subgroup() {
    let globals = "%workgroup = OpConstant %uint 2\n%semantics = OpConstant %uint 264
        %shared_ptr = OpTypePointer Workgroup %uint\n%none = OpConstantNull %uint
        %total = OpVariable %shared_ptr Workgroup %none";
    let body = "%old = OpAtomicIAdd %uint %total %workgroup %zero %x
        OpControlBarrier %workgroup %workgroup %semantics
        %result = OpLoad %uint %total";
    assert_eq!(words(&shader(&[2; 20], "", globals, body)), [40; 20]);
}

#[test]
fn an_oversized_shift_spoils_only_its_own_result() {
    let body = "%shifted = OpShiftLeftLogical %uint %x %forty\n%result = OpBitwiseAnd %uint %shifted %zero";
    assert_eq!(words(&shader(&[7], "", "%forty = OpConstant %uint 40", body)), [0]);
}

#[test]
fn float_controls_decide_rounding_and_denormals() {
    let body = "%f = OpBitcast %float %x\n%sum = OpFAdd %float %f %small\n%result = OpBitcast %uint %sum";
    let run = |mode: &str, small: &str, x: f32| {
        let header = if mode.is_empty() { String::new() } else { format!("OpExecutionMode %main {mode} 32") };
        f32::from_bits(words(&shader(&[x.to_bits()], &header, &format!("%small = OpConstant %float {small}"), body))[0])
    };
    assert_eq!(run("", "-0x1p-100", 1.0), 1.0);
    assert_eq!(run("RoundingModeRTZ", "-0x1p-100", 1.0), 1f32.next_down());
    assert_eq!(run("RoundingModeRTZ", "0x1p+127", f32::MAX), f32::MAX);
    assert_eq!(run("", "-0x1p-126", 1.5 * f32::MIN_POSITIVE), 0.5 * f32::MIN_POSITIVE);
    assert_eq!(run("DenormFlushToZero", "-0x1p-126", 1.5 * f32::MIN_POSITIVE), 0.0);
}

#[test]
fn what_has_no_translation_is_named() {
    let case = shader(&[0], "", "", "%result = OpReadClockKHR %uint %subgroup");
    assert_eq!(LLVM_19.run(&case, &at_level(0)), Err(Error::Unsupported("OpReadClockKHR".into())));
    let case = shader(&[0], "", "", "%result = OpCopyObject %uint %x");
    assert!(matches!(LLVM_19.run(&case, &Settings { subgroup_size: 6, ..at_level(0) }), Err(Error::Unsupported(_))));
}

#[test]
fn an_ill_typed_module_is_refused_and_the_next_case_runs() {
    let case = shader(&[0], "", "", "%f = OpBitcast %float %x\n%result = OpIAdd %uint %x %f");
    assert!(LLVM_19.run(&case, &at_level(0)).is_err());
    assert_eq!(words(&shader(&[1], "", "", "%result = OpIAdd %uint %x %x")), [2]);
}

#[test]
fn another_library_is_not_taken_for_llvm() {
    for library in ["libm.so.6", "no-such-library.so"] {
        assert!(matches!(Jit::load(library.as_ref()), Err(Error::Load(_))));
    }
}
