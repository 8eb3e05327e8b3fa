//! Opening a database.

use std::{fs, thread};

use dissent_service::{Error, Store};

use crate::{samples::report, site::Database};

on_both! {
    fn stores_that_open_a_new_database_together_all_get_it(database: Database) {
        thread::scope(|scope| {
            for _ in 0..4 {
                scope.spawn(|| Store::open(&database.url).unwrap().report(vec![report("a")]).unwrap());
            }
        });
        assert_eq!(database.sql("SELECT hits FROM bugs"), [4]);
    }

    fn a_newer_database_is_refused_untouched(database: Database) {
        Store::open(&database.url).unwrap().report(vec![report("a")]).unwrap();
        database.sql("INSERT INTO dissent_schema VALUES (99)");
        let state = || (database.url.strip_prefix("sqlite:").map(|path| fs::read(path).unwrap()), database.rows("bugs"));
        let before = state();
        assert!(matches!(Store::open(&database.url), Err(Error::Newer { found: 99, .. })));
        assert_eq!(state(), before);
    }
}

#[test]
fn what_is_not_ours_is_refused_untouched() {
    let refusal = |url: &str| Store::open(url).err().unwrap().to_string();
    let (file, schema) = (Database::sqlite(), Database::postgres());
    let (path, text) = (&file.url["sqlite:".len()..], "My notes, which are no database.\n".repeat(10));
    fs::write(path, &text).unwrap();
    assert!(refusal(&file.url).contains("not a database"));
    assert_eq!(fs::read_to_string(path).unwrap(), text);
    schema.sql("CREATE TABLE invoices (id BIGINT)");
    assert!(refusal(&schema.url).contains("another program's table `invoices`"));
    assert!(refusal("bugs.db").contains("`sqlite:PATH`"));
}
