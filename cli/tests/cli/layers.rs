//! Generated cases are valid usage of Vulkan.

use crate::sandbox::Sandbox;

#[test]
fn conda_validation_layers_say_nothing_about_generated_cases() {
    let sandbox = Sandbox::new();
    let fuzz = "fuzz --seed 1 --cases 16 --size 80 --no-reduce --target lavapipe-26 --target lavapipe-26-sg4 --json";
    let output = sandbox.command(fuzz).env("DISSENT_VALIDATION", "1").output().unwrap();
    let stderr = String::from_utf8_lossy(&output.stderr);
    // Status 1 is a bug of the driver's.
    assert!(matches!(output.status.code(), Some(0 | 1)) && !stderr.contains("validation layers"), "{stderr}");
    let summary: serde_json::Value = serde_json::from_slice(&output.stdout).unwrap();
    assert!(summary["runs"].as_u64().unwrap() >= 16, "{summary}");
}
