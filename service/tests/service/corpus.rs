//! The archive.

use std::{
    io::{Read, Write},
    process::Command,
};

use dissent_case::report::Report;
use dissent_service::corpus;
use flate2::{Compression, read::GzDecoder, write::GzEncoder};
use serde_json::json;

use crate::{
    samples::*,
    site::{Database, Site},
};

fn filled(site: Site) -> Site {
    let other = Report { target: target("beta", "1"), ..with_case("b", case("b", "OpIMul", 0)) };
    site.report(&[report("a"), other, report("c"), repeat("no repro")]);
    site.change(3, json!({ "state": "invalid" })).ok();
    site
}

fn archive(site: &Site, query: &str) -> Vec<u8> {
    site.get(&format!("/api/corpus.tar.gz?{query}")).body
}

on_both! {
    fn it_is_filtered_by_target_feature_and_state(site: Site) {
        let site = filled(site);
        for (query, ids) in [("", &[1, 2][..]), ("target=al*", &[1]), ("feature=IMul", &[2]), ("state=invalid", &[3])] {
            let names: Vec<_> = corpus::read(&mut &archive(&site, query)[..]).unwrap().into_iter().map(|file| file.0).collect();
            assert_eq!(names, ids.iter().map(|id| format!("bug-{id}.case")).collect::<Vec<_>>(), "{query}");
        }
    }
}

#[test]
fn the_same_bugs_give_the_same_bytes_on_either_database() {
    let [first, second] = [Database::sqlite(), Database::postgres()].map(|database| filled(database.into()));
    second.report(&[repeat("a")]);
    assert_eq!(archive(&first, ""), archive(&second, ""));
}

#[test]
fn tar_unpacks_it_and_sha256sum_checks_it() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("corpus.tar.gz"), archive(&filled(Database::sqlite().into()), "")).unwrap();
    let script = "tar xzf corpus.tar.gz && cd dissent-corpus && sha256sum -c SHA256SUMS";
    let output = Command::new("sh").args(["-c", script]).current_dir(&folder).output().unwrap();
    let checked = String::from_utf8(output.stdout).unwrap();
    assert_eq!(checked, "bug-1.amber: OK\nbug-1.case: OK\nbug-2.amber: OK\nbug-2.case: OK\n");
}

#[test]
fn a_damaged_archive_is_refused() {
    let whole = archive(&filled(Database::sqlite().into()), "");
    let refusal = |bytes: &[u8]| corpus::read(&mut { bytes }).unwrap_err().to_string();
    assert!(refusal(&whole[..whole.len() / 2]).contains("no whole .tar.gz"));

    let mut unpacked = Vec::new();
    GzDecoder::new(&whole[..]).read_to_end(&mut unpacked).unwrap();
    let at = unpacked.windows(6).position(|word| word == b"OpIAdd").unwrap();
    unpacked[at..at + 6].copy_from_slice(b"OpISub");
    let mut changed = GzEncoder::new(Vec::new(), Compression::fast());
    changed.write_all(&unpacked).unwrap();
    assert_eq!(refusal(&changed.finish().unwrap()), "bug-1.case does not match its checksum");
}
