//! The service and its pages, through HTTP, on SQLite and on Postgres.

/// Runs each test on a fresh server over each database.
macro_rules! on_both {
    ($(fn $name:ident($($parameter:tt)*) $body:block)*) => {
        $(fn $name($($parameter)*) $body)*

        mod sqlite {
            $(#[test] fn $name() { super::$name($crate::site::Database::sqlite().into()) })*
        }
        mod postgres {
            $(#[test] fn $name() { super::$name($crate::site::Database::postgres().into()) })*
        }
    };
}

mod access;
mod corpus;
mod intake;
mod life;
mod lists;
mod pages;
mod samples;
mod schema;
mod site;
