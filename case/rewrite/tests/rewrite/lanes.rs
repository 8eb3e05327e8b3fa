use dissent_case::{Api, Case, Device, LaneMap, Outputs, PipelineId};
use dissent_interpreter::Options;
use dissent_rewrite::{Recording, harness, record_lanes};

use crate::shader;

fn recording() -> Recording {
    record_lanes(&harness(shader("", "", "OpStore %out %i"), 0).unwrap()).unwrap()
}

/// The outputs of a device that places invocations as `lanes` says.
fn outputs(case: &Case, lanes: &[(PipelineId, LaneMap)]) -> Outputs {
    let device = Device { subgroup_size: 4, ..Device::universal(Api::Vulkan) };
    let allowed = dissent_interpreter::run(case, &device, &Options { lanes, ..Options::default() }).unwrap();
    let mut outputs: Outputs = case.resources.iter().map(|resource| resource.bytes.clone()).collect();
    for (resource, cell) in allowed.cells() {
        let dissent_case::Allow::Exact(bits) = cell.allow else { panic!("{cell:?} is not exact") };
        outputs[resource.0][cell.bytes()].copy_from_slice(&bits.to_le_bytes()[..cell.scalar.bytes()]);
    }
    outputs
}

#[test]
fn an_interleaved_mapping_is_read_back() {
    let (recording, interleaved) =
        (recording(), [(PipelineId(0), LaneMap((0..8).map(|at| (at % 2, at / 2)).collect()))]);
    assert_eq!(recording.lanes(&outputs(&recording.case, &interleaved)).unwrap(), interleaved);
}

#[test]
fn a_record_with_a_gap_or_a_clash_is_no_mapping() {
    let recording = recording();
    for first_word in [u32::MAX, 1] {
        let mut outputs = outputs(&recording.case, &[]);
        outputs.last_mut().unwrap()[..4].copy_from_slice(&first_word.to_le_bytes());
        assert_eq!(recording.lanes(&outputs), None);
    }
}
