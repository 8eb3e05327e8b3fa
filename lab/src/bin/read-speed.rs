//! Times the reading of large assembly files against `spirv-as`, at three sizes to show how time and memory grow.

use std::{
    env, fs,
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::{Context, Result, bail, ensure};
use clap::Parser;
use dissent_case::Module;
use dissent_formats::Input;

#[derive(Parser)]
struct Args {
    /// The size of the largest file, in millions of bytes
    #[arg(long, default_value_t = 50)]
    megabytes: usize,
    /// The assembler to compare with
    #[arg(long, default_value = "spirv-as")]
    spirv_as: PathBuf,
    /// Runs of each, of which the fastest counts
    #[arg(long, default_value_t = 3)]
    runs: u32,
    /// Be the process that is timed: read the first file, write the second, and print the peak memory
    #[arg(long, hide = true, num_args = 2)]
    convert: Vec<PathBuf>,
}

fn main() -> Result<()> {
    let args = Args::parse();
    if let [from, to] = &args.convert[..] {
        return convert(from, to);
    }
    let folder = tempfile::tempdir()?;
    let [text, ours, theirs] = ["module.spvasm", "ours.spv", "theirs.spv"].map(|name| folder.path().join(name));
    println!(
        "| MB | dissent, CPU s | spirv-as, CPU s | ratio | dissent, ns a byte | dissent, peak MB |\n|---|---|---|---|---|---|"
    );
    for share in [4, 2, 1] {
        let source = assembly(args.megabytes * 1_000_000 / share);
        fs::write(&text, &source)?;
        let (mut our_time, mut their_time, mut peak) = (f64::INFINITY, f64::INFINITY, String::new());
        for _ in 0..args.runs {
            let seconds;
            (seconds, peak) = timed(Command::new(env::current_exe()?).arg("--convert").args([&text, &ours]))?;
            our_time = our_time.min(seconds);
            their_time = their_time.min(timed(Command::new(&args.spirv_as).arg(&text).arg("-o").arg(&theirs))?.0);
        }
        let count = |path: &Path| anyhow::Ok(Module::from_bytes(&fs::read(path)?)?.instruction_count());
        ensure!(count(&ours)? == count(&theirs)?, "the two binaries differ in their number of instructions");
        let (megabytes, ratio) = (source.len() as f64 / 1e6, their_time / our_time);
        println!(
            "| {megabytes:.1} | {our_time:.2} | {their_time:.2} | {ratio:.1} | {:.1} | {} |",
            our_time * 1e3 / megabytes,
            peak.trim()
        );
    }
    Ok(())
}

fn convert(from: &Path, to: &Path) -> Result<()> {
    let Input::Module(module) = dissent_formats::read_file(from)? else { bail!("the file holds no bare module") };
    fs::write(to, module.to_bytes())?;
    let status = fs::read_to_string("/proc/self/status")?;
    let peak =
        status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.split_whitespace().next()?.parse::<u64>().ok());
    println!("{}", peak.context("the kernel does not tell the peak memory")? * 1024 / 1_000_000);
    Ok(())
}

/// The CPU seconds and the output of a command. Wall time would count a busy machine's other work.
fn timed(command: &mut Command) -> Result<(f64, String)> {
    let children = || -> Result<u64> {
        let stat = fs::read_to_string("/proc/self/stat")?;
        let fields = stat.rsplit(')').next().unwrap_or_default().split_whitespace();
        fields.skip(13).take(2).map(|ticks| Ok(ticks.parse::<u64>()?)).sum()
    };
    let before = children()?;
    let output = command.output().with_context(|| format!("cannot run {command:?}"))?;
    ensure!(output.status.success(), "{command:?} failed: {}", String::from_utf8_lossy(&output.stderr));
    // The kernel counts hundredths of a second (proc_pid_stat(5)).
    Ok(((children()? - before) as f64 / 100.0, String::from_utf8(output.stdout)?))
}

/// A module in the style of `spirv-dis`: names for types, constants and variables, and numbers for the rest.
fn assembly(bytes: usize) -> String {
    let mut text = GLOBALS.to_owned();
    let mut functions = (0..).map(function);
    while text.len() < bytes {
        text.extend(functions.next());
    }
    text
}

const GLOBALS: &str = r#"               OpCapability Shader
       %glsl = OpExtInstImport "GLSL.std.450"
               OpMemoryModel Logical GLSL450
               OpEntryPoint GLCompute %f0 "main"
               OpExecutionMode %f0 LocalSize 1 1 1
       %void = OpTypeVoid
     %voidfn = OpTypeFunction %void
       %bool = OpTypeBool
      %float = OpTypeFloat 32
    %v4float = OpTypeVector %float 4
%_ptr_Function_v4float = OpTypePointer Function %v4float
  %float_0_5 = OpConstant %float 0.5
"#;

fn function(number: usize) -> String {
    let [entry, a, b, c, d, e, f, then, merge] = std::array::from_fn(|id| 9 * number + id + 1);
    format!(
        "      %f{number} = OpFunction %void None %voidfn
      %{entry} = OpLabel
  %value{number} = OpVariable %_ptr_Function_v4float Function
      %{a} = OpLoad %v4float %value{number}
      %{b} = OpVectorShuffle %v4float %{a} %{a} 3 2 5 4
      %{c} = OpFMul %v4float %{a} %{b}
      %{d} = OpExtInst %v4float %glsl FMax %{c} %{a}
      %{e} = OpCompositeExtract %float %{d} 1
      %{f} = OpFOrdLessThan %bool %{e} %float_0_5
               OpSelectionMerge %{merge} None
               OpBranchConditional %{f} %{then} %{merge}
      %{then} = OpLabel
               OpStore %value{number} %{d}
               OpBranch %{merge}
      %{merge} = OpLabel
               OpReturn
               OpFunctionEnd
"
    )
}
