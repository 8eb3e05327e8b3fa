//! `dissent nightly` and `dissent retest`.

use std::{fs, sync::mpsc};

use serde_json::Value;

use super::{
    mock,
    server::Server,
    tool::{self, CAMPAIGN, FAULT},
};

#[test]
fn a_mended_tool_makes_the_bug_fixed_and_the_old_one_makes_it_regressed() {
    let sandbox = tool::faulty();
    let (sender, posts) = mpsc::channel();
    let hook = mock::start(move |request| sender.send(request.body.clone()).ok().map(|()| (200, String::new())));
    let nights = [
        ("1.0", FAULT, 1, "1 new", "new"),
        ("1.0", FAULT, 0, "nothing new", "new"),
        ("1.1", "", 0, "1 fixed", "fixed"),
        ("1.0", FAULT, 1, "1 regressed", "regressed"),
    ];
    for (version, fault, status, headline, state) in nights {
        tool::install(&sandbox, version, fault);
        let ran = sandbox.expect(status, &format!("nightly {CAMPAIGN} --summary night.md --webhook {hook}"));
        assert!(ran.stdout.starts_with(&format!("# dissent nightly: {headline}\n")), "{}", ran.stdout);
        let post: Value = serde_json::from_str(&posts.try_recv().unwrap()).unwrap();
        assert_eq!(post["text"], sandbox.read("night.md"));
        let bugs = sandbox.expect(0, "bugs --json").lines();
        assert_eq!((bugs.len(), &bugs[0]["state"]), (1, &state.into()));
    }
    let matrix = Server::start(&sandbox, "").json("/api/matrix");
    assert_eq!(matrix["rows"]["items"][0]["verdicts"], serde_json::json!(["wrong-result", "agree"]));
}

#[test]
fn a_campaign_on_a_new_build_retests_first_and_so_does_retest() {
    let sandbox = tool::with_bug();
    tool::install(&sandbox, "1.1", "");
    assert!(sandbox.expect(0, "fuzz --target tool --cases 1 --profile compute").stderr.contains("Bug 1 is now fixed"));
    tool::install(&sandbox, "1.2", FAULT);
    assert!(sandbox.expect(1, "retest --target tool").stdout.contains("fixed -> regressed"));
}

#[test]
fn a_stored_repro_that_starts_to_fail_on_another_driver_is_news_once() {
    let sandbox = tool::with_bug();
    for (faults, status) in [(&[][..], 0), (&["xor-as-or"], 1), (&["xor-as-or"], 0)] {
        sandbox.plant(&[("other", faults)]);
        // One tiny case, which does not meet the fault by itself.
        let ran = sandbox.expect(status, "nightly --target other --cases 1 --seed 1 --size 1 --profile compute");
        assert_eq!(ran.stdout.contains("## Failing on replay"), status == 1, "{}", ran.stdout);
    }
}

#[test]
fn a_night_that_goes_wrong_says_so_and_is_not_green() {
    let sandbox = tool::faulty();
    fs::create_dir(sandbox.path("empty")).unwrap();
    let ran = sandbox.expect(2, "nightly --target tool --cases 1 --corpus empty");
    assert!(ran.stdout.contains("not finished") && ran.stdout.contains("empty holds no repro"));

    tool::install(&sandbox, "1.1", "");
    let hook = mock::start(|_| Some((500, String::new())));
    let ran = sandbox.expect(2, &format!("nightly --target tool --cases 2 --profile compute --webhook {hook}/secret"));
    assert!(ran.stderr.contains("the webhook answers 500") && !ran.stderr.contains("secret"));
}
