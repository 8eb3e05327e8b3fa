//! The `.case` file, and the checks that a case must pass.

use dissent_case::*;

const VERSION_1: &str = include_str!("version-1.case");
const ADD_ONE: &str = include_str!("add-one.case");

fn cells(expectation: &Expectation) -> Vec<(u32, Allow)> {
    let (Expectation::Holds { cells, .. } | Expectation::Avoids { cells, .. }) = expectation else { return Vec::new() };
    cells.iter().map(|cell| (cell.offset, cell.allow)).collect()
}

#[test]
fn format_1_keeps_its_meaning() {
    let case: Case = VERSION_1.parse().unwrap();
    assert_eq!(case.notes, ["Plain text, # and all.", "Quoted: \"two\"\nlines "]);
    assert_eq!((case.requires.features.len(), Vec::from_iter(&case.requires.subgroup_sizes)), (2, vec![&4, &8]));
    let module = &case.modules[0];
    assert_eq!(
        (module.version, module.generator, module.bound, module.globals[0].id),
        (Version(1, 3), 0x8000b, 40, Id(20))
    );
    assert_eq!(module.debug[0].string(0).0, "a string may hold\nend\non a line");

    let words =
        |position: usize| Vec::from_iter(case.resources[position].bytes.chunks(4).map(|word| Scalar::U32.read(word)));
    assert_eq!(words(0), [1, 0xffff_ffff, 0, 0, 0, 0, 7, 8]);
    assert_eq!(
        words(1),
        [0x3fc0_0000, 0x8000_0000, 0x7f80_0000, 0xff80_0000, 0x7fc0_0000, 0x7fc0_0001, 0x4040_0000, 1]
    );
    assert_eq!(
        (case.resources[2].bytes.len(), &case.resources[2].bytes[..6]),
        (41, &[255, 255, 0, 128, 0x66, 0x2e][..])
    );
    let image = case.resources[6].image().unwrap();
    assert_eq!(
        (image.dimension, image.format.to_string(), image.layers),
        (Dimension::D2, "rg-float16".into(), Some(2))
    );
    let sampler = case.resources[9].sampler().unwrap();
    assert_eq!(sampler.addressing, [Addressing::Repeat, Addressing::MirroredRepeat, Addressing::ClampToBorder]);
    assert_eq!((sampler.normalized, sampler.compare, sampler.max_lod), (false, Some(Comparison::LessOrEqual), 2.0));

    assert_eq!(
        case.pipelines[0].specialization[0],
        Specialization { spec_id: 3, scalar: Scalar::F32, bits: 0x4020_0000 }
    );
    assert_eq!(case.pipelines[1].varyings[0].slopes, Some([vec![1.0, 0.0], vec![0.0, -1.0]]));
    let Step::Dispatch { inputs, groups: [2, 1, 1], .. } = &case.steps[0] else { panic!("{:?}", case.steps[0]) };
    assert_eq!(
        inputs.bindings[1].descriptor,
        Descriptor::Uniform(BufferView { buffer: ResourceId(0), offset: 16, size: Some(8) })
    );
    assert_eq!((inputs.bindings[6].element, &inputs.push_constants[..]), (1, &[1, 0, 0, 0, 0, 0, 0, 0x40][..]));
    assert!(matches!(case.steps[2], Step::Draw { rect: Rect { x: 0, y: 1, width: 2, height: 1 }, .. }));

    let between = Allow::Between { low: 3, high: 5 };
    assert_eq!(
        cells(&case.expectations[0])[..4],
        [(0, Allow::Exact(1)), (8, between), (12, Allow::Unsettled), (16, Allow::Poison)]
    );
    let floats = cells(&case.expectations[1]);
    assert_eq!((floats[1], floats[4]), ((4, Allow::Range { low: -1.0, high: 1.0, nan: true }), (29, Allow::Exact(9))));
    assert_eq!(case.expectations[3], Expectation::Same(ResourceId(0), ResourceId(1)));
}

#[test]
fn what_is_written_reads_to_the_same_case() {
    for text in [VERSION_1, ADD_ONE] {
        let case: Case = text.parse().unwrap();
        assert_eq!(case.to_string().parse(), Ok(case.clone()));
        assert_eq!(case.to_string().replace('\n', "\r\n").parse(), Ok(case));
    }
}

#[test]
fn a_mistake_is_named_with_its_line() {
    for (right, wrong, line, problem) in [
        ("dissent-case 1", "dissent-case 2", 1, "update dissent"),
        ("%x %uint_1", "%x %uint_2", 32, "`%uint_2` is never defined"),
        ("3 0xffffffff", "3 0x100000000", 38, "expected a value of type u32"),
        ("p m main", "p m other", 39, "no compute or fragment entry point named `other`"),
        ("storage data", "storage other", 41, "no resource named `other`"),
        ("storage data", "storage data offset 16", 40, "lies outside `data`"),
        ("storage data", "storage-image data", 40, "`data` is not an image"),
        ("dispatch p 1", "draw p 0 0 1 1", 40, "needs a Fragment entry point"),
        ("2 3 4 0", "2 3 4 0 0", 42, "past the resource's 16 bytes"),
    ] {
        let error = ADD_ONE.replace(right, wrong).parse::<Case>().unwrap_err();
        assert!(error.line == line && error.message.contains(problem), "{wrong}: {error}");
    }
}

#[test]
fn a_handle_out_of_range_fails_the_check() {
    let case: Case = ADD_ONE.parse().unwrap();
    assert_eq!(Case { resources: Vec::new(), ..case.clone() }.check().unwrap_err().part, Part::Step(0));
    assert_eq!(Case { pipelines: Vec::new(), ..case.clone() }.check().unwrap_err().part, Part::Step(0));
    assert_eq!(Case { modules: Vec::new(), ..case }.check().unwrap_err().part, Part::Pipeline(0));
}
