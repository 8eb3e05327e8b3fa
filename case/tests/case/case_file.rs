use dissent_case::*;
#[test]
fn smoke() {
    for t in [include_str!("version-1.case"), include_str!("add-one.case")] {
        let c: Case = t.parse().unwrap();
        println!("{c}");
        assert_eq!(c.to_string().parse::<Case>().unwrap(), c);
    }
}
