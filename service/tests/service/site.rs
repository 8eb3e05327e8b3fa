//! A database of one's own, a server on it, and a client.

use std::net::TcpListener;

use dissent_case::report::Report;
use dissent_service::{
    Role, Store,
    http::{Access, Server},
    random_key,
};
use serde_json::Value;
use sqlx::{AnyConnection, AssertSqlSafe, Connection, Executor, Row};
use tempfile::TempDir;
use ureq::{Agent, http};

pub struct Database {
    pub url: String,
    place: Place,
}

enum Place {
    Folder(#[expect(dead_code, reason = "kept until the test ends")] TempDir),
    Schema(String),
}

impl Database {
    pub fn sqlite() -> Self {
        let folder = tempfile::tempdir().unwrap();
        Self { url: format!("sqlite:{}/bugs.db", folder.path().display()), place: Place::Folder(folder) }
    }

    pub fn postgres() -> Self {
        let server = std::env::var("DISSENT_TEST_POSTGRES").expect("DISSENT_TEST_POSTGRES is set, as by scripts/test");
        let schema = format!("test_{}", random_key());
        let url = format!("{server}{}options[search_path]={schema}", if server.contains('?') { '&' } else { '?' });
        let database = Self { url, place: Place::Schema(schema.clone()) };
        database.sql(&format!("CREATE SCHEMA {schema}"));
        database
    }

    /// Runs a statement behind the store's back, and gives the first column of its rows.
    pub fn sql(&self, sql: &str) -> Vec<i64> {
        sqlx::any::install_default_drivers();
        tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(async {
            let mut connection = AnyConnection::connect(&self.url).await.unwrap();
            let rows = connection.fetch_all(AssertSqlSafe(sql)).await.unwrap();
            connection.close().await.unwrap();
            rows.iter().map(|row| row.get(0)).collect()
        })
    }

    pub fn rows(&self, table: &str) -> i64 {
        self.sql(&format!("SELECT COUNT(*) FROM {table}"))[0]
    }
}

impl Drop for Database {
    fn drop(&mut self) {
        if let Place::Schema(schema) = &self.place {
            self.sql(&format!("DROP SCHEMA {schema} CASCADE"));
        }
    }
}

pub struct Site {
    pub address: String,
    _server: Server,
    pub store: Store,
    pub database: Database,
    /// Sent with every request.
    pub token: Option<String>,
}

pub struct Answer {
    pub status: u16,
    pub headers: http::HeaderMap,
    pub body: Vec<u8>,
}

impl From<Database> for Site {
    fn from(database: Database) -> Self {
        Self::start(database, Access::Local)
    }
}

impl Site {
    pub fn start(database: Database, access: Access) -> Self {
        let (store, listener) = (Store::open(&database.url).unwrap(), TcpListener::bind("127.0.0.1:0").unwrap());
        let address = format!("http://{}", listener.local_addr().unwrap());
        let token = (access == Access::Tokens).then(|| store.create_token("owner", Role::Triage).unwrap());
        let server = Server::start(listener, store.clone(), access, dissent_dashboards::pages()).unwrap();
        Self { address, _server: server, store, database, token }
    }

    /// Sends no header but those given.
    pub fn raw(&self, method: &str, path: &str, headers: &[(&str, &str)], body: &str) -> Answer {
        let agent: Agent =
            Agent::config_builder().http_status_as_error(false).max_redirects(0).proxy(None).build().into();
        let request = http::Request::builder().method(method).uri(format!("{}{path}", self.address));
        let request = headers.iter().fold(request, |request, (name, value)| request.header(*name, *value));
        let response = match method {
            "GET" => agent.run(request.body(()).unwrap()),
            _ => agent.run(request.body(body).unwrap()),
        };
        let (head, mut body) = response.unwrap().into_parts();
        Answer { status: head.status.as_u16(), headers: head.headers, body: body.read_to_vec().unwrap() }
    }

    pub fn call(&self, method: &str, path: &str, body: &str) -> Answer {
        let bearer = self.token.as_ref().map(|token| format!("Bearer {token}"));
        let kind = if path.starts_with("/api/") { "application/json" } else { FORM.1 };
        let mut headers = vec![("content-type", kind)];
        headers.extend(bearer.as_deref().map(|bearer| ("authorization", bearer)));
        self.raw(method, path, &headers, body)
    }

    pub fn get(&self, path: &str) -> Answer {
        self.call("GET", path, "").ok()
    }

    pub fn send(&self, method: &str, path: &str, body: impl serde::Serialize) -> Answer {
        self.call(method, path, &serde_json::to_string(&body).unwrap())
    }

    /// Gives the bug that each report was counted for.
    pub fn report(&self, reports: &[Report]) -> Vec<Option<i64>> {
        let receipts = self.send("POST", "/api/reports", reports).ok().json();
        receipts.as_array().unwrap().iter().map(|receipt| receipt["bug"].as_i64()).collect()
    }

    pub fn bug(&self, id: i64) -> Value {
        self.get(&format!("/api/bugs/{id}")).json()
    }

    pub fn change(&self, id: i64, change: Value) -> Answer {
        self.send("PATCH", &format!("/api/bugs/{id}"), change)
    }

    /// The ids of the bugs that a query lists.
    pub fn list(&self, query: &str) -> Vec<i64> {
        let page = self.get(&format!("/api/bugs?{query}")).json();
        page["items"].as_array().unwrap().iter().map(|bug| bug["id"].as_i64().unwrap()).collect()
    }
}

pub const FORM: (&str, &str) = ("content-type", "application/x-www-form-urlencoded");

impl Answer {
    #[track_caller]
    pub fn ok(self) -> Self {
        assert!(self.status < 400, "{}: {}", self.status, self.text());
        self
    }

    #[track_caller]
    pub fn refused(self, status: u16, reason: &str) {
        assert!(self.status == status && self.text().contains(reason), "{}: {}", self.status, self.text());
    }

    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.body).into_owned()
    }

    pub fn json(&self) -> Value {
        serde_json::from_slice(&self.body).unwrap()
    }

    pub fn header(&self, name: &str) -> &str {
        self.headers[name].to_str().unwrap()
    }
}
