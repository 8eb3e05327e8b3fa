//! An HTTP server whose answers a test decides.

use std::{
    io::{self, BufRead, BufReader, Read, Write},
    net::{TcpListener, TcpStream},
    sync::Arc,
    thread,
};

use super::server::agent;

pub struct Request {
    pub path: String,
    /// Empty for a GET.
    pub body: String,
}

/// A status and a body; `None` hangs up.
pub type Answer = Option<(u16, String)>;

/// Gives its address.
pub fn start(answer: impl Fn(&Request) -> Answer + Send + Sync + 'static) -> String {
    let (listener, answer) = (TcpListener::bind("127.0.0.1:0").unwrap(), Arc::new(answer));
    let url = format!("http://{}", listener.local_addr().unwrap());
    thread::spawn(move || {
        for stream in listener.incoming().flatten() {
            let answer = Arc::clone(&answer);
            thread::spawn(move || serve(&stream, &*answer));
        }
    });
    url
}

fn serve(mut stream: &TcpStream, answer: &dyn Fn(&Request) -> Answer) -> io::Result<()> {
    let mut reader = BufReader::new(stream);
    let head: Vec<String> = reader.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
    let path = head.first().and_then(|line| line.split(' ').nth(1)).ok_or(io::ErrorKind::UnexpectedEof)?.to_owned();
    let length = head.iter().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
    let mut body = vec![0; length.unwrap_or(0)];
    reader.read_exact(&mut body)?;
    let Some((status, text)) = answer(&Request { path, body: String::from_utf8(body).unwrap() }) else { return Ok(()) };
    write!(stream, "HTTP/1.1 {status} Mock\r\nconnection: close\r\ncontent-length: {}\r\n\r\n{text}", text.len())
}

impl Request {
    /// What the server at `url` says to it.
    pub fn pass_to(&self, url: &str) -> Answer {
        let url = format!("{url}{}", self.path);
        let response = if self.body.is_empty() { agent().get(url).call() } else { agent().post(url).send(&self.body) };
        let mut response = response.ok()?;
        Some((response.status().as_u16(), response.body_mut().read_to_string().ok()?))
    }
}
