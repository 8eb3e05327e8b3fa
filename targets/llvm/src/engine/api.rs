//! The functions of LLVM's C API that we call, looked up at run time. They are the same from release 15 on.

use std::{
    ffi::{CStr, c_char, c_int, c_uint, c_void},
    path::Path,
};

use libloading::Library;

use crate::Error;

pub type Ref = *mut c_void;
pub type Text = *const c_char;

macro_rules! api {
    ($($name:ident($($param:ty),*) $(-> $result:ty)?;)*) => {
        #[allow(non_snake_case)]
        pub struct Api {
            $(pub $name: unsafe extern "C" fn($($param),*) $(-> $result)?,)*
        }

        impl Api {
            /// # Safety
            /// `library` is libLLVM.
            unsafe fn bind(library: &Library) -> Result<Self, libloading::Error> {
                // SAFETY: the types are those of LLVM's headers.
                Ok(Self { $($name: *unsafe { library.get(stringify!($name).as_bytes()) }?,)* })
            }
        }
    };
}

api! {
    LLVMDisposeMessage(Text);
    LLVMGetErrorMessage(Ref) -> Text;
    LLVMDisposeErrorMessage(Text);
    LLVMParseCommandLineOptions(c_int, *const Text, Text);
    LLVMContextCreate() -> Ref;
    LLVMContextDispose(Ref);
    LLVMCreateMemoryBufferWithMemoryRangeCopy(Text, usize, Text) -> Ref;
    LLVMDisposeMemoryBuffer(Ref);
    LLVMParseIRInContext(Ref, Ref, *mut Ref, *mut Text) -> c_int;
    LLVMVerifyModule(Ref, c_int, *mut Text) -> c_int;
    LLVMSetTarget(Ref, Text);
    LLVMSetDataLayout(Ref, Text);
    LLVMGetHostCPUName() -> Text;
    LLVMGetHostCPUFeatures() -> Text;
    LLVMGetTargetFromTriple(Text, *mut Ref, *mut Text) -> c_int;
    LLVMCreateTargetMachine(Ref, Text, Text, Text, c_int, c_int, c_int) -> Ref;
    LLVMDisposeTargetMachine(Ref);
    LLVMTargetMachineEmitToMemoryBuffer(Ref, Ref, c_int, *mut Text, *mut Ref) -> c_int;
    LLVMCreatePassBuilderOptions() -> Ref;
    LLVMPassBuilderOptionsSetLoopVectorization(Ref, c_int);
    LLVMPassBuilderOptionsSetSLPVectorization(Ref, c_int);
    LLVMDisposePassBuilderOptions(Ref);
    LLVMRunPasses(Ref, Text, Ref, Ref) -> Ref;
    LLVMOrcCreateLLJIT(*mut Ref, Ref) -> Ref;
    LLVMOrcDisposeLLJIT(Ref) -> Ref;
    LLVMOrcLLJITGetTripleString(Ref) -> Text;
    LLVMOrcLLJITGetDataLayoutStr(Ref) -> Text;
    LLVMOrcLLJITGetMainJITDylib(Ref) -> Ref;
    LLVMOrcLLJITAddObjectFileWithRT(Ref, Ref, Ref) -> Ref;
    LLVMOrcLLJITLookup(Ref, *mut u64, Text) -> Ref;
    LLVMOrcCreateDynamicLibrarySearchGeneratorForPath(*mut Ref, Text, c_char, Ref, Ref) -> Ref;
    LLVMOrcJITDylibAddGenerator(Ref, Ref);
    LLVMOrcJITDylibCreateResourceTracker(Ref) -> Ref;
    LLVMOrcResourceTrackerRemove(Ref) -> Ref;
    LLVMOrcReleaseResourceTracker(Ref);
}

const BACK_END: &str = if cfg!(target_arch = "aarch64") { "AArch64" } else { "X86" };

impl Api {
    /// Loads the library for good, as LLVM cannot be unloaded, and gives its version where it tells.
    pub fn load(path: &Path) -> Result<(Self, Option<String>), Error> {
        let failed = |error: libloading::Error| Error::Load(error.to_string());
        // SAFETY: the user names a libLLVM; the types are those of its headers.
        unsafe {
            let library: &Library = Box::leak(Box::new(Library::new(path).map_err(failed)?));
            let api = Self::bind(library).map_err(failed)?;
            for part in ["TargetInfo", "Target", "TargetMC", "AsmPrinter"] {
                let name = format!("LLVMInitialize{BACK_END}{part}");
                library.get::<unsafe extern "C" fn()>(name.as_bytes()).map_err(failed)?();
            }
            let get_version =
                library.get::<unsafe extern "C" fn(*mut c_uint, *mut c_uint, *mut c_uint)>(b"LLVMGetVersion");
            let version = get_version.ok().map(|get_version| {
                let (mut major, mut minor, mut patch) = (0, 0, 0);
                get_version(&mut major, &mut minor, &mut patch);
                format!("{major}.{minor}.{patch}")
            });
            Ok((api, version))
        }
    }

    /// Turns a status and its message into a result, and frees the message.
    ///
    /// # Safety
    /// `message` is null, or a message that LLVM made.
    pub unsafe fn status(&self, failed: c_int, message: Text) -> Result<(), String> {
        let mut text = String::new();
        if !message.is_null() {
            // SAFETY: as the caller promises.
            unsafe {
                text = CStr::from_ptr(message).to_string_lossy().trim().to_owned();
                (self.LLVMDisposeMessage)(message);
            }
        }
        if failed == 0 { Ok(()) } else { Err(text) }
    }

    /// Consumes an `LLVMErrorRef`.
    ///
    /// # Safety
    /// `error` is null, or an error that LLVM made.
    pub unsafe fn check(&self, error: Ref) -> Result<(), String> {
        if error.is_null() {
            return Ok(());
        }
        // SAFETY: as the caller promises.
        unsafe {
            let message = (self.LLVMGetErrorMessage)(error);
            let text = CStr::from_ptr(message).to_string_lossy().into_owned();
            (self.LLVMDisposeErrorMessage)(message);
            Err(text)
        }
    }
}
