//! These tests need libLLVM 15 and 19, and `lli-19`.

mod agreement;
mod passes;
mod rules;
mod standalone;

use std::sync::LazyLock;

use dissent_case::{Allowed, Case, Device};
use dissent_llvm::{Jit, Settings};

static LLVM_15: LazyLock<Jit> = LazyLock::new(|| Jit::load("libLLVM-15.so.1".as_ref()).unwrap());
static LLVM_19: LazyLock<Jit> = LazyLock::new(|| Jit::load("libLLVM.so.19.1".as_ref()).unwrap());

fn at_level(opt_level: u8) -> Settings {
    Settings { opt_level, subgroup_size: 8, pass_limit: None }
}

/// What the reference allows, and the subgroup size at which it does.
fn reference(case: &Case) -> (Allowed, u32) {
    let device = Device::universal(case.api);
    let device = device.for_case(case);
    (dissent_interpreter::run(case, &device, &Default::default()).unwrap(), device.subgroup_size)
}

/// A compute shader whose `body` starts with `%i`, its local index, and `%x`, its word of the one buffer. It ends
/// by storing `%result` there.
fn shader(words: &[u32], header: &str, globals: &str, body: &str) -> Case {
    let data: Vec<String> = words.iter().map(u32::to_string).collect();
    let (count, data) = (words.len(), data.join(" "));
    let text = format!(
        r#"dissent-case 1
module m
OpCapability Shader
OpMemoryModel Logical GLSL450
OpEntryPoint GLCompute %main "main" %index %data
OpExecutionMode %main LocalSize {count} 1 1
{header}
OpDecorate %index BuiltIn LocalInvocationIndex
OpDecorate %array ArrayStride 4
OpDecorate %Block Block
OpMemberDecorate %Block 0 Offset 0
OpDecorate %data DescriptorSet 0
OpDecorate %data Binding 0
%void = OpTypeVoid
%voidfn = OpTypeFunction %void
%bool = OpTypeBool
%uint = OpTypeInt 32 0
%float = OpTypeFloat 32
%array = OpTypeRuntimeArray %uint
%Block = OpTypeStruct %array
%block_ptr = OpTypePointer StorageBuffer %Block
%item_ptr = OpTypePointer StorageBuffer %uint
%input_ptr = OpTypePointer Input %uint
%zero = OpConstant %uint 0
%one = OpConstant %uint 1
%subgroup = OpConstant %uint 3
%data = OpVariable %block_ptr StorageBuffer
%index = OpVariable %input_ptr Input
{globals}
%main = OpFunction %void None %voidfn
%entry = OpLabel
%i = OpLoad %uint %index
%item = OpAccessChain %item_ptr %data %zero %i
%x = OpLoad %uint %item
{body}
OpStore %item %result
OpReturn
OpFunctionEnd
end
buffer data u32 {data}
pipeline p m main
dispatch p 1
  bind 0 0 storage data
"#
    );
    text.parse().unwrap()
}
