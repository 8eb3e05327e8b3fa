//! The OpenCL back end.

mod memory;
mod profile;

use std::{
    collections::{BTreeMap, BTreeSet, btree_map::Entry},
    env, fs,
    path::Path,
};

use dissent_case::{Argument, Case, NdRange, Need, Pipeline, Step, feature};
use memory::Memory;
use opencl3::{
    command_queue::CommandQueue,
    context::Context,
    device::{CL_DEVICE_TYPE_ALL, Device, get_all_devices},
    error_codes::{self as code, ClError},
    kernel::{self, Kernel},
    program::Program,
};

use crate::{
    Outcome, crash,
    driver::{self, Run, Stop, need},
    worker::protocol::Offer,
};

/// A cache would hide the compiler, and a campaign already has a worker on each core.
const DEFAULTS: &[(&str, &str)] = &[
    ("POCL_KERNEL_CACHE", "0"),
    ("POCL_DEBUG", "err"),
    ("POCL_CPU_MAX_CU_COUNT", "1"),
    ("CL_CONFIG_CPU_TBB_NUM_WORKERS", "1"),
    ("MESA_SHADER_CACHE_DISABLE", "true"),
    ("CUDA_CACHE_DISABLE", "1"),
    ("NEO_CACHE_PERSISTENT", "0"),
];

/// The devices of one driver.
fn devices(icd: &Path) -> Result<Vec<Device>, String> {
    // Every loader takes a folder of vendors; only some take a file. The worker's temporary folder is its own.
    let vendors = env::temp_dir().join("vendors/");
    fs::create_dir_all(&vendors)
        .and_then(|()| fs::copy(icd, vendors.join("driver.icd")))
        .map_err(|error| format!("cannot copy {}: {error}", icd.display()))?;
    driver::set_variable("OCL_ICD_VENDORS", vendors);
    driver::set_variable("OCL_ICD_FILENAMES", "");
    driver::set_defaults(DEFAULTS);
    driver::set_defaults(&[("POCL_CACHE_DIR", &env::temp_dir().join("pocl").to_string_lossy())]);
    match get_all_devices(CL_DEVICE_TYPE_ALL) {
        Ok(found) => Ok(found.into_iter().map(Device::new).collect()),
        Err(ClError(code::DLOPEN_RUNTIME_LOAD_FAILED)) => {
            Err("there is no OpenCL loader; install ocl-icd-libopencl1".into())
        }
        Err(error) => Err(format!("the loader cannot load it ({error}); OCL_ICD_DEBUG=7 shows why")),
    }
}

pub fn offers(icd: &Path) -> Result<Vec<Offer>, String> {
    devices(icd)?
        .iter()
        .map(|device| profile::offer(device).map_err(|error| format!("a query fails with {error}")))
        .collect()
}

/// An open device.
pub struct Runtime {
    device: Device,
    queue: CommandQueue,
    context: Context,
    options: String,
}

impl Runtime {
    pub fn open(icd: &Path, position: usize, options: String) -> Result<Self, String> {
        let device = *devices(icd)?.get(position).ok_or("the driver no longer finds the device")?;
        let context = Context::from_device(&device).map_err(|error| format!("cannot create a context: {error}"))?;
        let queue =
            CommandQueue::create_default(&context, 0).map_err(|error| format!("cannot create a queue: {error}"))?;
        Ok(Self { device, queue, context, options })
    }

    pub fn run(&self, case: &Case) -> Run<Outcome> {
        let mut memory = Memory::create(self, case)?;
        let (mut kernels, mut sizes) = (BTreeMap::new(), BTreeSet::new());
        let has_subgroups = case.needs().iter().any(is_of_subgroups) || !case.requires.subgroup_sizes.is_empty();
        for step in &case.steps {
            match step {
                Step::Kernel { pipeline, args, range } => {
                    let kernel = match kernels.entry(pipeline) {
                        Entry::Occupied(known) => known.into_mut(),
                        Entry::Vacant(new) => new.insert(self.build(case, &case[*pipeline])?),
                    };
                    set_arguments(kernel, args, &memory)?;
                    if has_subgroups {
                        sizes.insert(self.subgroup_size(kernel, range)?);
                    }
                    self.launch(kernel, range)?;
                }
                Step::Copy { from, to } => memory.write(*to, memory.read(*from)?)?,
                Step::Dispatch { .. } | Step::Draw { .. } => unreachable!("a checked OpenCL case has no Vulkan step"),
            }
        }
        need(sizes.len() <= 1, || format!("one subgroup size, and the driver chose {sizes:?}"))?;
        let (subgroup_size, required) = (sizes.first().copied(), &case.requires.subgroup_sizes);
        if let Some(size) = subgroup_size.filter(|_| !required.is_empty()) {
            need(required.contains(&size), || format!("a subgroup size in {required:?}, and the driver chose {size}"))?;
        }
        Ok(Outcome::Ran { outputs: memory.outputs()?, subgroup_size })
    }

    fn build(&self, case: &Case, pipeline: &Pipeline) -> Run<Kernel> {
        let refused = |call: &'static str| move |error| Stop::Rejected(format!("{call} gives {error}"));
        let mut program = Program::create_from_il(&self.context, &case[pipeline.module].to_bytes())
            .map_err(refused("clCreateProgramWithIL"))?;
        for constant in &pipeline.specialization {
            let bytes = constant.bits.to_le_bytes();
            // SAFETY: no scalar has more than these eight bytes.
            match unsafe {
                program.set_specialization_constant(constant.spec_id, constant.scalar.bytes(), bytes.as_ptr().cast())
            } {
                // As in Vulkan, a value that the module does not ask for is ignored.
                Ok(()) | Err(ClError(code::CL_INVALID_SPEC_ID)) => {}
                Err(error) => need(false, || format!("specialization constants ({error})"))?,
            }
        }
        if let Err(error) = program.build(&[self.device.id()], &self.options) {
            if error.0 == code::CL_INVALID_BUILD_OPTIONS {
                return Err(Stop::Failed(format!("the driver does not take the `options` {:?}", self.options)));
            }
            let log = program.get_build_log(self.device.id()).unwrap_or_default();
            return Err(Stop::Rejected(refusal(error, &log)));
        }
        Kernel::create(&program, &pipeline.entry).map_err(refused("clCreateKernel"))
    }

    fn subgroup_size(&self, kernel: &Kernel, range: &NdRange) -> Run<u32> {
        let local = range.local.map(|size| size as usize);
        let (query, bytes) =
            (kernel::CL_KERNEL_MAX_SUB_GROUP_SIZE_FOR_NDRANGE, size_of_val(&local[..range.dimensions as usize]));
        match kernel::get_kernel_sub_group_info(kernel.get(), self.device.id(), query, bytes, local.as_ptr().cast()) {
            Ok(size) => Ok(size.to_size() as u32),
            Err(error) => Err(Stop::Unsupported(format!("needs to know the subgroup size ({})", ClError(error)))),
        }
    }

    fn launch(&self, kernel: &Kernel, range: &NdRange) -> Run<()> {
        let [offset, global, local] =
            [range.offset, range.global, range.local].map(|axes| axes.map(|size| size as usize));
        let (invocations, most) = (local.iter().product::<usize>(), kernel.get_work_group_size(self.device.id())?);
        need(invocations <= most, || format!("workgroups of {invocations} invocations for this kernel"))?;
        // SAFETY: each array has a size for every dimension. What the kernel does is the worker's risk.
        let launched = unsafe {
            self.queue.enqueue_nd_range_kernel(
                kernel.get(),
                range.dimensions,
                offset.as_ptr(),
                global.as_ptr(),
                local.as_ptr(),
                &[],
            )
        };
        Ok(launched?.wait()?)
    }
}

/// A failed build's message. A missing function comes first, and without its types: it is one bug for all of them.
fn refusal(error: ClError, log: &str) -> String {
    let after = ["Cannot find symbol ", "Symbols not found: [ ", "undefined reference to `"]
        .map(|words| log.split(words).skip(1));
    let symbols = after.into_iter().flatten().filter_map(|rest| rest.split([' ', ',', '\'', '(', '\n']).next());
    let missing = symbols
        .map(crash::demangle)
        .min()
        .map(|name| format!("cannot link {name}, which the driver does not define\n"));
    format!("{}clBuildProgram gives {error}\n{log}", missing.unwrap_or_default()).trim_end().to_owned()
}

fn is_of_subgroups(need: &Need) -> bool {
    match need {
        Need::Feature(name) => name == feature::CL_SUBGROUPS,
        Need::Capability(capability) => capability.is_of_subgroups(),
        _ => false,
    }
}

fn set_arguments(kernel: &Kernel, args: &[Argument], memory: &Memory) -> Run<()> {
    for (position, arg) in (0..).zip(args) {
        // SAFETY: each pointer is to as many bytes as are stated.
        let set = unsafe {
            match arg {
                Argument::Resource(id) => kernel.set_arg(position, &memory.handle(*id)),
                Argument::Local(bytes) => kernel.set_arg_local_buffer(position, *bytes as usize),
                Argument::Value(bytes) => {
                    kernel::set_kernel_arg(kernel.get(), position, bytes.len(), bytes.as_ptr().cast()).map_err(ClError)
                }
            }
        };
        set.map_err(|error| Stop::Rejected(format!("clSetKernelArg gives {error} for argument {position}")))?;
    }
    Ok(())
}

impl From<ClError> for Stop {
    fn from(error: ClError) -> Self {
        match error.0 {
            code::CL_OUT_OF_RESOURCES
            | code::CL_OUT_OF_HOST_MEMORY
            | code::CL_MEM_OBJECT_ALLOCATION_FAILURE
            | code::CL_INVALID_BUFFER_SIZE
            | code::CL_INVALID_IMAGE_SIZE
            | code::CL_INVALID_WORK_GROUP_SIZE => {
                Self::Unsupported(format!("needs more than the device has ({error})"))
            }
            code::CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST => {
                Self::DeviceLost("the kernel ended abnormally".into())
            }
            _ => Self::Rejected(error.to_string()),
        }
    }
}
