//! Loads one driver, with or without the validation layers.

use std::{
    env,
    ffi::{CStr, c_void},
    fs, io, mem,
    path::Path,
    sync::Mutex,
};

use ash::{ext, vk};

use crate::{discovery::places, driver};

/// What came later is used through its extensions.
pub const NEWEST_MINOR: u32 = 3;
const LAYER: &CStr = c"VK_LAYER_KHRONOS_validation";

/// A cache would hide the compiler, and a campaign already has a worker on each core.
const DEFAULTS: &[(&str, &str)] = &[
    ("MESA_SHADER_CACHE_DISABLE", "true"),
    ("__GL_SHADER_DISK_CACHE", "0"),
    ("LP_NUM_THREADS", "0"),
    ("VK_LOADER_LAYERS_DISABLE", "~implicit~"),
    ("NODEVICE_SELECT", "1"),
];

/// The first message of the layers since it was last taken.
static OBJECTION: Mutex<Option<String>> = Mutex::new(None);

pub struct Instance {
    pub raw: ash::Instance,
    _loader: ash::Entry,
}

impl Instance {
    pub fn create(icd: &Path, validation: bool) -> Result<Self, String> {
        driver::set_defaults(DEFAULTS);
        driver::set_variable("VK_DRIVER_FILES", icd);
        driver::set_variable("VK_ICD_FILENAMES", icd);
        if let Some(prefix) = places::layer_prefix().filter(|_| validation && env::var_os("VK_LAYER_PATH").is_none()) {
            select_layers(&prefix)
                .map_err(|error| format!("cannot use the layers of {}: {error}", prefix.display()))?;
        }
        let loader = unsafe { ash::Entry::load() }
            .map_err(|error| format!("there is no Vulkan loader ({error}); install libvulkan1"))?;

        let application = vk::ApplicationInfo::default()
            .application_name(c"dissent")
            .api_version(vk::make_api_version(0, 1, NEWEST_MINOR, 0));
        let mut info = vk::InstanceCreateInfo::default().application_info(&application);
        let (layers, extensions) = ([LAYER.as_ptr()], [ext::debug_utils::NAME.as_ptr()]);
        let mut checks = vk::ValidationFeaturesEXT::default()
            .enabled_validation_features(&[vk::ValidationFeatureEnableEXT::SYNCHRONIZATION_VALIDATION])
            .disabled_validation_features(&[vk::ValidationFeatureDisableEXT::SHADER_VALIDATION_CACHE]);
        if validation {
            info = info.enabled_layer_names(&layers).enabled_extension_names(&extensions).push_next(&mut checks);
        }
        let raw = unsafe { loader.create_instance(&info, None) }.map_err(|error| match error {
            vk::Result::ERROR_LAYER_NOT_PRESENT => {
                "there are no validation layers; install vulkan-validationlayers".into()
            }
            _ => format!("the loader cannot load it (VK_{error:?}); VK_LOADER_DEBUG=error,driver shows why"),
        })?;
        if validation {
            use vk::DebugUtilsMessageSeverityFlagsEXT as Severity;
            let listener = vk::DebugUtilsMessengerCreateInfoEXT::default()
                .message_severity(Severity::ERROR | Severity::WARNING)
                .message_type(vk::DebugUtilsMessageTypeFlagsEXT::VALIDATION)
                .pfn_user_callback(Some(on_message));
            unsafe { ext::debug_utils::Instance::new(&loader, &raw).create_debug_utils_messenger(&listener, None) }
                .map_err(|error| format!("cannot listen to the validation layers: {error:?}"))?;
        }
        Ok(Self { raw, _loader: loader })
    }

    /// A driver for hardware that the machine lacks fails here, which only means that it has no device.
    pub fn devices(&self) -> Vec<vk::PhysicalDevice> {
        unsafe { self.raw.enumerate_physical_devices() }.unwrap_or_default()
    }

    pub fn take_objection(&self) -> Option<String> {
        OBJECTION.lock().ok()?.take()
    }
}

/// An environment's manifest names its library without a folder, which would load the system's.
fn select_layers(prefix: &Path) -> io::Result<()> {
    let mut manifest: serde_json::Value = serde_json::from_slice(&fs::read(prefix.join(places::LAYER_MANIFEST))?)?;
    let library = manifest.pointer_mut("/layer/library_path").ok_or(io::ErrorKind::InvalidData)?;
    let path = prefix.join("lib").join(library.as_str().unwrap_or_default());
    *library = path.to_string_lossy().into();
    // Loaded before any driver, it brings its own C++ runtime rather than finding the system's older one.
    mem::forget(unsafe { libloading::Library::new(path) }.map_err(io::Error::other)?);
    // The worker's temporary folder is its own.
    fs::write(env::temp_dir().join("validation.json"), manifest.to_string())?;
    driver::set_variable("VK_LAYER_PATH", env::temp_dir());
    Ok(())
}

unsafe extern "system" fn on_message(
    _: vk::DebugUtilsMessageSeverityFlagsEXT,
    _: vk::DebugUtilsMessageTypeFlagsEXT,
    data: *const vk::DebugUtilsMessengerCallbackDataEXT,
    _: *mut c_void,
) -> vk::Bool32 {
    // SAFETY: the layers pass valid data, which lives for this call.
    let texts = unsafe { [(*data).message_id_name_as_c_str(), (*data).message_as_c_str()] };
    let [rule, message] = texts.map(|text| text.unwrap_or_default().to_string_lossy());
    if let Ok(mut objection) = OBJECTION.lock() {
        objection.get_or_insert_with(|| format!("{rule}: {message}"));
    }
    vk::FALSE
}
