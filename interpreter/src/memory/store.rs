//! Bytes, with what is known of each.

use dissent_case::Scalar;

use crate::{Result, stop::Fault, value::Value};

/// The state of a byte that holds no value.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Blank {
    Unsettled = 1,
    Poison = 2,
    /// Outside its variable's lifetime.
    Dead = 3,
}

const EXACT: u8 = 0;
/// A byte of a value that is kept aside. Its mark also has the value's size, and the byte's position in it.
const BOXED: u8 = 0x80;
const EACH_BYTE: u64 = 0x0101_0101_0101_0101;
/// Every access moves a whole word, so the arrays go on past the last byte.
const SLACK: usize = 8;
const BOX_PAGE: usize = 256;

#[derive(Clone, Default)]
pub struct Store {
    bytes: Vec<u8>,
    marks: Vec<u8>,
    /// For each offset where a value was ever kept aside, one more than its position in `boxes`.
    box_pages: Vec<Option<Box<[u32; BOX_PAGE]>>>,
    boxes: Vec<(Scalar, Value)>,
    has_addresses: bool,
}

impl Store {
    pub fn holding(content: &[u8]) -> Self {
        let bytes = [content, &[0; SLACK]].concat();
        Self { marks: vec![EXACT; bytes.len()], bytes, ..Self::default() }
    }

    pub fn uninitialised(size: usize) -> Self {
        Self { bytes: vec![0; size + SLACK], marks: vec![Blank::Poison as u8; size + SLACK], ..Self::default() }
    }

    pub fn size(&self) -> usize {
        self.bytes.len().saturating_sub(SLACK)
    }

    pub fn blank(&mut self, offset: usize, size: usize, state: Blank) {
        self.marks[offset..offset + size].fill(state as u8);
    }

    #[inline(always)]
    pub fn exact(&self, offset: usize, scalar: Scalar) -> Option<u64> {
        (word(&self.marks, offset) & byte_mask(scalar) == 0).then(|| word(&self.bytes, offset) & scalar.mask())
    }

    #[inline(always)]
    pub fn get(&self, offset: usize, scalar: Scalar) -> Result<Value> {
        match self.exact(offset, scalar) {
            Some(bits) => Ok(Value::Exact(bits)),
            None => self.get_inexact(offset, scalar),
        }
    }

    fn get_inexact(&self, offset: usize, scalar: Scalar) -> Result<Value> {
        if let Some(&(held, value)) = self.boxed(offset)
            && held.bytes() == scalar.bytes()
            && held.is_float() == scalar.is_float()
            && (held == scalar || !matches!(value, Value::Between(..)))
        {
            return Ok(value);
        }
        let marks = &self.marks[offset..offset + scalar.bytes()];
        if marks.contains(&(Blank::Dead as u8)) {
            return Err(outside_lifetime());
        }
        if marks.contains(&(Blank::Poison as u8)) {
            return Ok(Value::Poison);
        }
        let mut bytes = (offset..offset + scalar.bytes()).rev().map(|at| self.byte(at));
        let bits = bytes.try_fold(0, |bits, byte| Some(bits << 8 | u64::from(byte?)));
        Ok(bits.map_or(Value::Unsettled, |bits| Value::Exact(bits & scalar.mask())))
    }

    fn byte(&self, offset: usize) -> Option<u8> {
        let mark = self.marks[offset];
        if mark & BOXED == 0 {
            return (mark == EXACT).then(|| self.bytes[offset]);
        }
        let position = usize::from(mark & 7);
        let &(scalar, value) = self.boxed(offset - position).filter(|(scalar, _)| position < scalar.bytes())?;
        Some(value.bits(scalar)?.to_le_bytes()[position])
    }

    /// The value that is kept aside for `offset`, if none of its bytes has been overwritten.
    #[inline]
    fn boxed(&self, offset: usize) -> Option<&(Scalar, Value)> {
        let slot = self.box_pages.get(offset / BOX_PAGE)?.as_ref()?[offset % BOX_PAGE].checked_sub(1)?;
        let held = &self.boxes[slot as usize];
        ((word(&self.marks, offset) ^ box_marks(held.0)) & byte_mask(held.0) == 0).then_some(held)
    }

    /// The widest type, of at most `limit` bytes, in which the content at `offset` can be moved without loss.
    pub fn piece(&self, offset: usize, limit: usize) -> Scalar {
        if let Some(&(scalar, _)) = self.boxed(offset).filter(|(scalar, _)| scalar.bytes() <= limit) {
            return scalar;
        }
        let exact = limit >= 4 && offset.is_multiple_of(4) && word(&self.marks, offset) as u32 == 0;
        if exact { Scalar::U32 } else { Scalar::U8 }
    }

    #[inline(always)]
    pub fn require_alive(&self, offset: usize) -> Result<()> {
        if self.marks[offset] == Blank::Dead as u8 { Err(outside_lifetime()) } else { Ok(()) }
    }

    #[inline(always)]
    pub fn set_exact(&mut self, offset: usize, scalar: Scalar, bits: u64) {
        put(&mut self.bytes, offset, scalar, bits);
        put(&mut self.marks, offset, scalar, 0);
    }

    #[inline(always)]
    pub fn set(&mut self, offset: usize, scalar: Scalar, value: Value) {
        let marks = match value {
            Value::Exact(bits) => return self.set_exact(offset, scalar, bits),
            Value::Unsettled => EACH_BYTE * Blank::Unsettled as u64,
            Value::Poison => EACH_BYTE * Blank::Poison as u64,
            _ => {
                self.keep_aside(offset, scalar, value);
                box_marks(scalar)
            }
        };
        put(&mut self.marks, offset, scalar, marks);
    }

    /// Makes each stored pointer unsettled, unless it is into a region that `lasts`.
    pub fn forget_addresses(&mut self, lasts: impl Fn(u32) -> bool) {
        if std::mem::take(&mut self.has_addresses) {
            for (_, value) in &mut self.boxes {
                match *value {
                    Value::Address(address) if lasts(address.region) => self.has_addresses = true,
                    Value::Address(_) => *value = Value::Unsettled,
                    _ => {}
                }
            }
        }
    }

    fn keep_aside(&mut self, offset: usize, scalar: Scalar, value: Value) {
        self.has_addresses |= matches!(value, Value::Address(_));
        if self.box_pages.is_empty() {
            self.box_pages.resize(self.bytes.len().div_ceil(BOX_PAGE), None);
        }
        let page = self.box_pages[offset / BOX_PAGE].get_or_insert_with(|| Box::new([0; BOX_PAGE]));
        match page[offset % BOX_PAGE].checked_sub(1) {
            Some(slot) => self.boxes[slot as usize] = (scalar, value),
            None => {
                self.boxes.push((scalar, value));
                page[offset % BOX_PAGE] = self.boxes.len() as u32;
            }
        }
    }
}

#[cold]
fn outside_lifetime() -> Fault {
    Fault::undefined("a variable is accessed outside its lifetime")
}

#[inline(always)]
fn byte_mask(scalar: Scalar) -> u64 {
    scalar.mask() | 0xff
}

#[inline(always)]
fn box_marks(scalar: Scalar) -> u64 {
    (EACH_BYTE * u64::from(BOXED | (scalar.bytes() as u8 - 1) << 3)) | 0x0706_0504_0302_0100
}

#[inline(always)]
fn word(bytes: &[u8], offset: usize) -> u64 {
    u64::from_le_bytes(*bytes[offset..].first_chunk().expect("a store has slack after its last byte"))
}

#[inline(always)]
fn put(bytes: &mut [u8], offset: usize, scalar: Scalar, bits: u64) {
    let new = bits.to_le_bytes();
    match scalar.bytes() {
        4 => bytes[offset..offset + 4].copy_from_slice(&new[..4]),
        8 => bytes[offset..offset + 8].copy_from_slice(&new),
        2 => bytes[offset..offset + 2].copy_from_slice(&new[..2]),
        _ => bytes[offset] = new[0],
    }
}
