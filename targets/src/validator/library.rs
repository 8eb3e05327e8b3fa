//! The validator as a library, in a worker: a module costs a message rather than a process, and a crash only the worker.

use std::{
    ffi::{CStr, c_char, c_int, c_void},
    path::Path,
    ptr::null_mut,
};

use libloading::{Error, Library, Symbol};

use super::rules::{RELAXATIONS, Rules};

type Handle = *mut c_void;

/// `spv_const_binary_t`.
#[repr(C)]
struct Binary {
    words: *const u32,
    count: usize,
}

/// `spv_diagnostic_t`.
#[repr(C)]
struct Diagnostic {
    line_and_column: [usize; 2],
    index: usize,
    message: *const c_char,
}

/// `spv_target_env`, by number. The library exports its parser for these names in some versions only.
#[rustfmt::skip]
const ENVIRONMENTS: &[(&str, c_int)] = &[
    ("spv1.0", 0), ("spv1.1", 2), ("spv1.2", 10), ("spv1.3", 17), ("spv1.4", 20), ("spv1.5", 22), ("spv1.6", 24),
    ("vulkan1.1", 18), ("vulkan1.2", 23), ("vulkan1.3", 25),
];

pub struct SpirvTools(Library);

impl SpirvTools {
    pub fn load(path: &Path) -> Result<Self, String> {
        // SAFETY: the library's initialisers are those of any C++ program.
        unsafe { Library::new(path) }.map(Self).map_err(|error| error.to_string())
    }

    /// What is wrong with the module, if anything.
    pub fn validate(&self, rules: &Rules, module: &[u8]) -> Result<Option<String>, String> {
        let environment = ENVIRONMENTS.iter().find(|(name, _)| *name == rules.environment);
        let (_, environment) = environment.ok_or_else(|| format!("no environment {}", rules.environment))?;
        let (words, []) = module.as_chunks() else { return Ok(Some("error: the size is not a multiple of 4".into())) };
        let words: Vec<u32> = words.iter().copied().map(u32::from_ne_bytes).collect();
        // SAFETY: the signatures are those of libspirv.h, and each object is destroyed once, after its last use.
        unsafe { self.call(*environment, rules, &words) }.map_err(|error| error.to_string())
    }

    unsafe fn function<F>(&self, name: &str) -> Result<Symbol<'_, F>, Error> {
        unsafe { self.0.get(format!("spv{name}").as_bytes()) }
    }

    unsafe fn call(&self, environment: c_int, rules: &Rules, words: &[u32]) -> Result<Option<String>, Error> {
        type Validate = unsafe extern "C" fn(Handle, Handle, *const Binary, *mut *mut Diagnostic) -> c_int;
        unsafe {
            let context = self.function::<unsafe extern "C" fn(c_int) -> Handle>("ContextCreate")?(environment);
            let options = self.function::<unsafe extern "C" fn() -> Handle>("ValidatorOptionsCreate")?();
            // Making up names for messages takes a pass of its own, even for a valid module.
            let relaxations = rules.relaxations.iter().map(|&at| (RELAXATIONS[at].2, true));
            for (option, value) in relaxations.chain([("FriendlyNames", false)]) {
                self.function::<unsafe extern "C" fn(Handle, bool)>(&format!("ValidatorOptionsSet{option}"))?(
                    options, value,
                );
            }
            let (binary, mut diagnostic) = (Binary { words: words.as_ptr(), count: words.len() }, null_mut());
            let status = self.function::<Validate>("ValidateWithOptions")?(context, options, &binary, &mut diagnostic);
            let problem = (status != 0).then(|| match diagnostic.as_ref() {
                Some(found) => {
                    format!("error: line {}: {}", found.index, CStr::from_ptr(found.message).to_string_lossy())
                }
                None => format!("error: status {status}"),
            });
            for (object, name) in
                [(diagnostic.cast(), "Diagnostic"), (options, "ValidatorOptions"), (context, "Context")]
            {
                self.function::<unsafe extern "C" fn(Handle)>(&format!("{name}Destroy"))?(object);
            }
            Ok(problem)
        }
    }
}
