//! Compiles IR to objects, and links and runs them in an ORC LLJIT.
#![allow(unsafe_code)]

mod api;
mod bisect;

use std::{
    ffi::{CStr, CString},
    path::Path,
    ptr::{null, null_mut},
    sync::{PoisonError, RwLock},
};

use api::{Api, Ref};
use dissent_case::Outputs;

use crate::{
    Error, Settings,
    ir::Ir,
    program::{ALIGNMENT, Program, RUN},
    runtime::Library,
};

/// LLVM's options belong to the process, so whoever sets a pass limit compiles alone.
static OPTIONS: RwLock<()> = RwLock::new(());

/// What compiled code calls: the C library, and the compiler's own routines for halves and wide integers.
const LIBRARIES: [&CStr; 3] = [c"libc.so.6", c"libm.so.6", c"libgcc_s.so.1"];
const RELOCATION_PIC: i32 = 2;
const CODE_MODEL_SMALL: i32 = 3;
const OBJECT_FILE: i32 = 1;
const RETURN_STATUS: i32 = 2;

pub struct Engine {
    api: Api,
    pub version: Option<String>,
    jit: Ref,
    /// By optimisation level.
    machines: Vec<Ref>,
    /// Those that are linked already.
    libraries: Vec<Library>,
}

// SAFETY: LLVM's objects may move between threads, and `Jit` lends the engine to one at a time.
unsafe impl Send for Engine {}

/// One of LLVM's objects, with the function that frees it.
struct Owned(Ref, unsafe extern "C" fn(Ref));

impl Drop for Owned {
    fn drop(&mut self) {
        // SAFETY: the object is ours, and goes with that function.
        unsafe { self.1(self.0) }
    }
}

impl Engine {
    pub fn new(library: &Path) -> Result<Self, Error> {
        let _alone = OPTIONS.write().unwrap_or_else(PoisonError::into_inner);
        let (api, version) = Api::load(library)?;
        let mut jit = null_mut();
        // SAFETY: a null builder asks for the defaults.
        unsafe { api.check((api.LLVMOrcCreateLLJIT)(&mut jit, null_mut())) }.map_err(Error::Load)?;
        let mut engine = Self { api, version, jit, machines: Vec::new(), libraries: Vec::new() };
        engine.prepare().map_err(Error::Load)?;
        Ok(engine)
    }

    fn prepare(&mut self) -> Result<(), String> {
        let api = &self.api;
        // SAFETY: each object comes from LLVM, and the JIT takes over the generators.
        unsafe {
            for library in LIBRARIES {
                let (mut generator, search) = (null_mut(), api.LLVMOrcCreateDynamicLibrarySearchGeneratorForPath);
                api.check(search(&mut generator, library.as_ptr(), 0, null_mut(), null_mut()))?;
                (api.LLVMOrcJITDylibAddGenerator)((api.LLVMOrcLLJITGetMainJITDylib)(self.jit), generator);
            }
            let (triple, mut target, mut message) = ((api.LLVMOrcLLJITGetTripleString)(self.jit), null_mut(), null());
            let failed = (api.LLVMGetTargetFromTriple)(triple, &mut target, &mut message);
            api.status(failed, message)?;
            let (cpu, features) = ((api.LLVMGetHostCPUName)(), (api.LLVMGetHostCPUFeatures)());
            let create = api.LLVMCreateTargetMachine;
            self.machines.extend(
                (0..4).map(|level| create(target, triple, cpu, features, level, RELOCATION_PIC, CODE_MODEL_SMALL)),
            );
            (api.LLVMDisposeMessage)(cpu);
            (api.LLVMDisposeMessage)(features);
        }
        Ok(())
    }

    /// Runs `passes` and then the back end at `level`.
    fn compile(&self, text: &str, passes: Option<&CStr>, level: u8) -> Result<Owned, String> {
        let (api, machine) = (&self.api, self.machines[usize::from(level.min(3))]);
        let (mut module, mut object, mut message) = (null_mut(), null_mut(), null());
        // SAFETY: the parser takes over the buffer, and the context frees the module.
        unsafe {
            let context = Owned((api.LLVMContextCreate)(), api.LLVMContextDispose);
            let source =
                (api.LLVMCreateMemoryBufferWithMemoryRangeCopy)(text.as_ptr().cast(), text.len(), c"case".as_ptr());
            let failed = (api.LLVMParseIRInContext)(context.0, source, &mut module, &mut message);
            api.status(failed, std::mem::replace(&mut message, null()))?;
            (api.LLVMSetTarget)(module, (api.LLVMOrcLLJITGetTripleString)(self.jit));
            (api.LLVMSetDataLayout)(module, (api.LLVMOrcLLJITGetDataLayoutStr)(self.jit));
            let failed = (api.LLVMVerifyModule)(module, RETURN_STATUS, &mut message);
            api.status(failed, std::mem::replace(&mut message, null()))?;
            if let Some(passes) = passes {
                let options = Owned((api.LLVMCreatePassBuilderOptions)(), api.LLVMDisposePassBuilderOptions);
                (api.LLVMPassBuilderOptionsSetLoopVectorization)(options.0, (level > 1).into());
                (api.LLVMPassBuilderOptionsSetSLPVectorization)(options.0, (level > 1).into());
                api.check((api.LLVMRunPasses)(module, passes.as_ptr(), machine, options.0))?;
            }
            let failed =
                (api.LLVMTargetMachineEmitToMemoryBuffer)(machine, module, OBJECT_FILE, &mut message, &mut object);
            api.status(failed, message)?;
        }
        Ok(Owned(object, api.LLVMDisposeMemoryBuffer))
    }

    /// The object of a case, and the first pass that the limit held back.
    fn compile_case(&self, text: &str, settings: &Settings) -> Result<(Owned, Option<String>), String> {
        let passes = [None, Some(c"default<O1>"), Some(c"default<O2>"), Some(c"default<O3>")];
        let compile = || self.compile(text, passes[usize::from(settings.opt_level.min(3))], settings.opt_level);
        let Some(limit) = settings.pass_limit else {
            let _shared = OPTIONS.read().unwrap_or_else(PoisonError::into_inner);
            return Ok((compile()?, None));
        };
        let _alone = OPTIONS.write().unwrap_or_else(PoisonError::into_inner);
        let (object, skipped) = bisect::limited(&self.api, limit, compile).map_err(|error| error.to_string())?;
        Ok((object?, skipped))
    }

    pub fn first_skipped_pass(&self, text: &str, settings: &Settings) -> Result<Option<String>, String> {
        Ok(self.compile_case(text, settings)?.1)
    }

    /// Adds an object to the JIT. Its code stays when the tracker that this gives is merely dropped.
    fn link(&self, object: Owned) -> Result<Owned, String> {
        let (api, object) = (&self.api, std::mem::ManuallyDrop::new(object));
        // SAFETY: the JIT takes over the object.
        unsafe {
            let tracker = (api.LLVMOrcJITDylibCreateResourceTracker)((api.LLVMOrcLLJITGetMainJITDylib)(self.jit));
            let tracker = Owned(tracker, api.LLVMOrcReleaseResourceTracker);
            api.check((api.LLVMOrcLLJITAddObjectFileWithRT)(self.jit, tracker.0, object.0))?;
            Ok(tracker)
        }
    }

    fn add_library(&mut self, library: Library) -> Result<(), String> {
        if !self.libraries.contains(&library) {
            let (ir, _shared) = (Ir::default(), OPTIONS.read().unwrap_or_else(PoisonError::into_inner));
            library.define(&ir);
            self.link(self.compile(&ir.finish(), Some(c"sroa"), 1)?)?;
            self.libraries.push(library);
        }
        Ok(())
    }

    /// Runs the program whose functions are in `text`.
    pub fn run(&mut self, text: &str, program: &Program, settings: &Settings) -> Result<Outputs, String> {
        program.libraries.iter().try_for_each(|&library| self.add_library(library))?;
        let memory = &program.memory.bytes;
        let tracker = self.link(self.compile_case(text, settings)?.0)?;
        let mut storage = vec![0u8; memory.len() + ALIGNMENT];
        let start = storage.as_ptr().align_offset(ALIGNMENT);
        let aligned = &mut storage[start..start + memory.len()];
        aligned.copy_from_slice(memory);
        let (api, mut address, name) = (&self.api, 0, CString::new(RUN).expect("the name has no NUL"));
        // SAFETY: the function has this type, and a case without undefined behaviour stays inside its memory. Other
        // cases may not, which is why a target runs in a worker process.
        unsafe {
            let found = api.check((api.LLVMOrcLLJITLookup)(self.jit, &mut address, name.as_ptr()));
            if found.is_ok() {
                std::mem::transmute::<usize, unsafe extern "C" fn(*mut u8)>(address as usize)(aligned.as_mut_ptr());
            }
            found.and(api.check((api.LLVMOrcResourceTrackerRemove)(tracker.0)))?;
        }
        Ok(program.outputs(aligned))
    }
}

impl Drop for Engine {
    fn drop(&mut self) {
        // SAFETY: the objects are ours, and nothing runs.
        unsafe {
            self.machines.iter().for_each(|&machine| (self.api.LLVMDisposeTargetMachine)(machine));
            _ = self.api.check((self.api.LLVMOrcDisposeLLJIT)(self.jit));
        }
    }
}
