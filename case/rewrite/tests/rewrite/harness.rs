use dissent_case::{Api, Argument, Case, Module, Op, Step, assemble};
use dissent_rewrite::{Error, harness};

use crate::{reference, shader, written};

const DOUBLING: &str = "%x = OpLoad %uint %out\n%twice = OpIAdd %uint %x %x\nOpStore %out %twice";

fn says(case: &Case, words: &str) -> bool {
    case.notes.iter().any(|note| note.contains(words))
}

#[test]
fn a_module_with_outputs_runs_as_it_is() {
    let module = shader("", "", DOUBLING);
    let case = harness(module.clone(), 0).unwrap();
    assert_eq!(case.modules, [module]);
    let inputs = case.resources[0].bytes.as_chunks().0.iter().map(|&word| u64::from(u32::from_le_bytes(word)));
    assert_eq!(written(&case, "data"), inputs.take(8).map(|x| 2 * x).collect::<Vec<_>>());
}

#[test]
fn the_seed_alone_decides_the_inputs() {
    let [first, again, other] = [1, 1, 2].map(|seed| harness(shader("", "", DOUBLING), seed).unwrap());
    assert_eq!(first, again);
    assert_ne!(first.resources, other.resources);
}

#[test]
fn a_stored_value_is_shown_before_poison_can_reach_it() {
    let body = "%variable = OpVariable %variable_pointer Function
        %unset = OpLoad %uint %variable
        %edge_is_poison = OpGroupNonUniformShuffleUp %uint %three %unset %one
        OpStore %variable %edge_is_poison
        %again = OpLoad %uint %variable
        %sum = OpGroupNonUniformIAdd %uint %three Reduce %again
        OpStore %variable %sum";
    let header = "OpCapability GroupNonUniformShuffleRelative\nOpCapability GroupNonUniformArithmetic";
    let case = harness(shader(header, "%variable_pointer = OpTypePointer Function %uint", body), 0).unwrap();
    assert!(says(&case, "Filled the variables") && says(&case, "writes out 2 values"), "{:?}", case.notes);
    let allowed = reference(&case);
    let invocations = allowed.cells().count() / 2;
    assert_eq!(allowed.checked(), 2 * invocations - invocations / 8, "only the first lane's shuffle is poison");
}

#[test]
fn a_store_that_all_invocations_share_is_written_out_for_each() {
    let case = harness(shader("", "", "%shared = OpAccessChain %word_pointer %data %zero %one\nOpStore %shared %i"), 0)
        .unwrap();
    assert!(says(&case, "would race"), "{:?}", case.notes);
    assert_eq!(written(&case, "integers"), [0, 1, 2, 3, 4, 5, 6, 7]);
}

#[test]
fn many_values_are_spread_over_small_pipelines() {
    let step = |at| {
        format!(
            "%x{at} = OpLoad %uint %variable\n%y{at} = OpShiftRightLogical %uint %x{at} %one\nOpStore %variable %y{at}\n"
        )
    };
    let body =
        "%variable = OpVariable %variable_pointer Function\n".to_owned() + &(0..200).map(step).collect::<String>();
    let case = harness(shader("", "%variable_pointer = OpTypePointer Function %uint", &body), 0).unwrap();
    let shifts = |module: &Module| module.body().filter(|inst| inst.op == Op::ShiftRightLogical).count();
    assert_eq!(case.modules.iter().map(shifts).collect::<Vec<_>>(), [50; 4]);
    assert_eq!(reference(&case).checked(), 200 * 16);
}

const LIBRARY: &str = r#"OpCapability Addresses
OpCapability Kernel
OpCapability Linkage
OpCapability Int64
OpMemoryModel Physical64 OpenCL
OpName %square "square"
%uint = OpTypeInt 32 0
%signature = OpTypeFunction %uint %uint
%square = OpFunction %uint None %signature
%x = OpFunctionParameter %uint
%entry = OpLabel
%product = OpIMul %uint %x %x
OpReturnValue %product
OpFunctionEnd"#;

#[test]
fn a_library_gets_an_entry_point_that_calls_its_functions() {
    let case = harness(assemble(LIBRARY).unwrap(), 0).unwrap();
    assert_eq!(case.api, Api::OpenCl);
    assert!(says(&case, "Added an entry point") && says(&case, "nothing calls: square"), "{:?}", case.notes);
    let results = written(&case, "integers");
    assert!(results.iter().any(|&result| result != results[0]), "{results:?}");
}

#[test]
fn a_kernel_gets_each_kind_of_argument() {
    let text = r#"OpCapability Addresses
        OpCapability Kernel
        OpCapability Int64
        OpMemoryModel Physical64 OpenCL
        OpEntryPoint Kernel %kernel "scale"
        OpName %output "output"
        %void = OpTypeVoid
        %uint = OpTypeInt 32 0
        %global = OpTypePointer CrossWorkgroup %uint
        %local = OpTypePointer Workgroup %uint
        %signature = OpTypeFunction %void %global %local %uint
        %kernel = OpFunction %void None %signature
        %output = OpFunctionParameter %global
        %scratch = OpFunctionParameter %local
        %given = OpFunctionParameter %uint
        %entry = OpLabel
        OpStore %scratch %given
        %kept = OpLoad %uint %scratch
        OpStore %output %kept
        OpReturn
        OpFunctionEnd"#;
    let case = harness(assemble(text).unwrap(), 0).unwrap();
    let Step::Kernel { args, range, .. } = &case.steps[0] else { panic!("no kernel runs") };
    let [Argument::Resource(_), Argument::Local(4..), Argument::Value(given)] = &args[..] else { panic!("{args:?}") };
    assert_eq!(range.global, [1; 3], "work-items that cannot tell themselves apart would race");
    assert_eq!(written(&case, "output"), [dissent_case::Scalar::U32.read(given)]);
}

#[test]
fn a_module_of_another_stage_is_refused() {
    let mut module = shader("", "", "");
    module.entry_points[0].args[0] = dissent_case::spirv::ExecutionModel::Vertex as u32;
    assert!(matches!(harness(module, 0), Err(Error::NoEntryPoint)));
}

#[test]
fn no_changed_word_makes_it_panic() {
    let bytes = shader(
        "",
        "%variable_pointer = OpTypePointer Function %uvec4",
        &format!("%variable = OpVariable %variable_pointer Function\n%unset = OpLoad %uvec4 %variable\n{DOUBLING}"),
    )
    .to_bytes();
    let mut made = 0;
    for (at, word) in (20..bytes.len()).step_by(4).flat_map(|at| (0..26).chain([u32::MAX]).map(move |word| (at, word)))
    {
        let mut damaged = bytes.clone();
        damaged[at..at + 4].copy_from_slice(&word.to_le_bytes());
        made += usize::from(dissent_case::Module::from_bytes(&damaged).is_ok_and(|module| harness(module, 0).is_ok()));
    }
    assert!(made > 100, "only {made} damaged modules got as far as a case");
}
