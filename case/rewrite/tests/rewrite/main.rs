mod harness;
mod lanes;
mod lower;
mod trim;

use dissent_case::{Allow, Allowed, Capability, Case, Device, Module, assemble};
use dissent_interpreter::Options;

/// A compute shader of eight invocations. `body` has `%i`, its index, and `%out`, a pointer to its word of a buffer.
fn shader(header: &str, declarations: &str, body: &str) -> Module {
    let text = format!(
        r#"; SPIR-V
; Version: 1.3
OpCapability Shader
{header}
OpMemoryModel Logical GLSL450
OpEntryPoint GLCompute %main "main" %index
OpExecutionMode %main LocalSize 8 1 1
OpName %data "data"
OpDecorate %index BuiltIn LocalInvocationIndex
OpDecorate %words ArrayStride 4
OpDecorate %Data Block
OpMemberDecorate %Data 0 Offset 0
OpDecorate %data DescriptorSet 0
OpDecorate %data Binding 0
{declarations_head}
%void = OpTypeVoid
%procedure = OpTypeFunction %void
%uint = OpTypeInt 32 0
%float = OpTypeFloat 32
%uvec4 = OpTypeVector %uint 4
%words = OpTypeRuntimeArray %uint
%Data = OpTypeStruct %words
%data_pointer = OpTypePointer StorageBuffer %Data
%word_pointer = OpTypePointer StorageBuffer %uint
%input_pointer = OpTypePointer Input %uint
%zero = OpConstant %uint 0
%one = OpConstant %uint 1
%three = OpConstant %uint 3
%data = OpVariable %data_pointer StorageBuffer
%index = OpVariable %input_pointer Input
{declarations_tail}
%main = OpFunction %void None %procedure
%entry = OpLabel
{variables}
%i = OpLoad %uint %index
%out = OpAccessChain %word_pointer %data %zero %i
{code}
OpReturn
OpFunctionEnd
"#,
        declarations_head = lines_where(declarations, |line| line.contains("OpDecorate")),
        declarations_tail = lines_where(declarations, |line| !line.contains("OpDecorate")),
        variables = lines_where(body, |line| line.contains("OpVariable")),
        code = lines_where(body, |line| !line.contains("OpVariable")),
    );
    assemble(&text).unwrap()
}

fn lines_where(text: &str, keep: impl Fn(&str) -> bool) -> String {
    text.lines().filter(|line| keep(line)).collect::<Vec<_>>().join("\n")
}

fn reference(case: &Case) -> Allowed {
    dissent_interpreter::run(case, &Device::universal(case.api), &Options::default()).unwrap()
}

/// What the case writes to the resource called `name`, which must be exact.
fn written(case: &Case, name: &str) -> Vec<u64> {
    let position = case.resources.iter().position(|resource| resource.name == name).unwrap();
    let exact = |allow| if let Allow::Exact(bits) = allow { bits } else { panic!("{name} holds {allow:?}") };
    reference(case).resources[position].iter().map(|cell| exact(cell.allow)).collect()
}

fn capabilities(module: &Module) -> Vec<Capability> {
    module.declared_capabilities().collect()
}
