//! A bounded record of what a process prints.

use std::collections::VecDeque;

const HEAD_BYTES: usize = 16 << 10;
const TAIL_BYTES: usize = 48 << 10;

/// Keeps the start, where the first error is, and the end, where the crash is.
#[derive(Default)]
pub struct Log {
    head: Vec<u8>,
    tail: VecDeque<u8>,
    dropped: usize,
}

impl Log {
    pub fn push(&mut self, bytes: &[u8]) {
        let (early, late) = bytes.split_at(bytes.len().min(HEAD_BYTES - self.head.len()));
        self.head.extend_from_slice(early);
        self.tail.extend(late);
        let excess = self.tail.len().saturating_sub(TAIL_BYTES);
        self.tail.drain(..excess);
        self.dropped += excess;
    }

    pub fn take(&mut self) -> String {
        let Self { head: mut bytes, tail, dropped } = std::mem::take(self);
        if dropped > 0 {
            bytes.extend(format!("\n[{dropped} bytes left out]\n").bytes());
        }
        bytes.extend(tail);
        String::from_utf8_lossy(&bytes).into_owned()
    }
}

/// At most the last `count` lines, and no more than fits a message.
pub fn last_lines(text: &str, count: usize) -> &str {
    let text = text.trim();
    let start = text.rmatch_indices('\n').nth(count - 1).map_or(0, |(at, _)| at + 1);
    &text[text.ceil_char_boundary(start.max(text.len().saturating_sub(count * 300)))..]
}
