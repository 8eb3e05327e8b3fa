//! Who last touched each byte of a store: finds data races, and tells which cells a case has written.

use dissent_case::{Cell, Resource, Scalar, Writer};

use super::{
    Memory, Place, Store, StoreId,
    order::{Access, Clock, Domain, Touch},
};
use crate::{Result, stop::Fault};

const PAGE: usize = 256;
/// Keeps the history of one store under a gigabyte.
const GRANULE_LIMIT: usize = 1 << 24;

#[derive(Default)]
pub struct History {
    /// Whether the running step can write the store. If not, reads need no record.
    pub(super) is_watched: bool,
    pages: Vec<Page>,
    granules: usize,
}

/// Its granules are as wide as the narrowest access to it so far. An untouched page has none.
#[derive(Clone, Default)]
struct Page {
    shift: u32,
    granules: Vec<Granule>,
}

#[derive(Clone, Copy, Default)]
struct Granule {
    read: Touch,
    write: Touch,
    atomic_read: Touch,
    atomic_write: Touch,
    written: Option<Written>,
}

#[derive(Clone, Copy)]
struct Written {
    scalar: Scalar,
    /// Of the granule's first byte within the scalar.
    position: u8,
    writer: Writer,
}

impl History {
    /// Records an access, unless it races with an earlier one.
    #[inline]
    pub(super) fn note(
        &mut self,
        clock: &Clock,
        place: Place,
        scalar: Scalar,
        lane: usize,
        access: Access,
        writer: Option<Writer>,
    ) -> Result<()> {
        let mut position = 0;
        while position < scalar.bytes() {
            let (granule, size) = self.granule(place.offset, position, scalar)?;
            granule.note(clock, place, lane, access)?;
            if let Some(writer) = writer {
                granule.written = Some(Written { scalar, position: position as u8, writer });
            }
            position += size;
        }
        Ok(())
    }

    /// The granule at `position` within a scalar at `offset`, and its size.
    #[inline(always)]
    fn granule(&mut self, offset: usize, position: usize, scalar: Scalar) -> Result<(&mut Granule, usize)> {
        let (at, shift) = (offset + position, (offset | scalar.bytes()).trailing_zeros());
        if self.pages.get(at / PAGE).is_none_or(|page| page.granules.is_empty() || page.shift > shift) {
            self.refine(at / PAGE, shift)?;
        }
        let page = &mut self.pages[at / PAGE];
        Ok((&mut page.granules[(at % PAGE) >> page.shift], 1 << page.shift))
    }

    #[cold]
    fn refine(&mut self, page: usize, shift: u32) -> Result<()> {
        self.granules += PAGE >> shift;
        if self.granules > GRANULE_LIMIT {
            return Err(Fault::unsupported("more than 16 million accessed values in one resource"));
        }
        if page >= self.pages.len() {
            self.pages.resize(page + 1, Page::default());
        }
        let old = &self.pages[page];
        let granules = if old.granules.is_empty() {
            vec![Granule::default(); PAGE >> shift]
        } else {
            let part = |at: usize| Granule { written: old.written(at), ..old.granules[at >> old.shift] };
            (0..PAGE).step_by(1 << shift).map(part).collect()
        };
        self.pages[page] = Page { shift, granules };
        Ok(())
    }

    fn written(&self, offset: usize) -> Option<Written> {
        self.pages.get(offset / PAGE)?.written(offset % PAGE)
    }

    /// The written scalars, in order. One that was partly overwritten falls apart into bytes.
    fn scalars(&self) -> Vec<(usize, Scalar, Writer)> {
        let mut found = Vec::new();
        let mut offset = 0;
        while let Some(page) = self.pages.get(offset / PAGE) {
            let Some(Written { scalar, writer, .. }) = page.written(offset % PAGE) else {
                offset += if page.granules.is_empty() { PAGE - offset % PAGE } else { 1 << page.shift };
                continue;
            };
            let is_whole = (0..scalar.bytes()).step_by(1 << page.shift).all(|position| {
                let part = self.written(offset + position);
                part.is_some_and(|part| part.scalar == scalar && usize::from(part.position) == position)
            });
            let scalar = if is_whole { scalar } else { Scalar::U8 };
            found.push((offset, scalar, writer));
            offset += scalar.bytes();
        }
        found
    }
}

impl Page {
    #[inline]
    fn written(&self, at: usize) -> Option<Written> {
        let written = self.granules.get(at >> self.shift)?.written?;
        Some(Written { position: written.position + (at & ((1 << self.shift) - 1)) as u8, ..written })
    }
}

impl Granule {
    #[inline(always)]
    fn note(&mut self, clock: &Clock, place: Place, lane: usize, access: Access) -> Result<()> {
        let after = |touch| clock.is_ordered(touch, place, lane);
        let (is_ordered, own) = match access {
            Access::Read | Access::HelperRead => (after(self.atomic_write), &mut self.read),
            Access::Write => (after(self.read) && after(self.atomic_read) && after(self.atomic_write), &mut self.write),
            Access::AtomicRead => (true, &mut self.atomic_read),
            Access::AtomicWrite => (after(self.read), &mut self.atomic_write),
        };
        let earlier = *own;
        if access != Access::HelperRead {
            *own = clock.join(earlier, place, lane);
        }
        if !is_ordered || !after(if access == Access::Write { earlier } else { self.write }) {
            return Err(if clock.has_hidden_order { race(place).uncertain() } else { race(place) });
        }
        if place.domain == Domain::Image
            && clock.images_need_fences
            && access == Access::Read
            && clock.is_unfenced(self.write)
        {
            return Err(Fault::undefined("a texel is read after it was written, with no image fence between"));
        }
        Ok(())
    }
}

#[cold]
fn race(place: Place) -> Fault {
    let memory = match place.domain {
        Domain::Workgroup => "workgroup memory",
        Domain::Buffer => "a buffer",
        Domain::Image => "an image",
    };
    let hint = if place.coherent { "" } else { ", which is not coherent" };
    Fault::undefined(format!("a data race on byte {} of {memory}{hint}", place.offset))
}

impl Memory {
    /// What the case has written to a resource.
    pub fn cells(&self, store: StoreId) -> Result<Vec<Cell>> {
        let content = &self.stores[store.0 as usize];
        let cell = |(offset, scalar, writer): (usize, Scalar, Writer)| {
            let allow = content.get(offset, scalar)?.allow(scalar);
            Ok(Cell { offset: offset as u32, scalar, allow, writer: Some(writer).filter(|w| w.step != COPIED.step) })
        };
        self.histories[store.0 as usize].scalars().into_iter().map(cell).collect()
    }

    /// Copies a whole resource. The cells keep their writers.
    pub fn copy_resource(&mut self, from: StoreId, to: StoreId, target: &Resource) -> Result<()> {
        let content: Store = self.stores[from.0 as usize].clone();
        let size = content.size();
        if size != target.bytes.len() {
            return Err(Fault::malformed("a copy between resources of different sizes"));
        }
        let mut written = self.histories[from.0 as usize].scalars().into_iter().peekable();
        let mut history = History::default();
        let (mut offset, element) = (0, target.element());
        while offset < size {
            let next = written.peek().map_or(size, |&(start, ..)| start);
            let fits = offset.is_multiple_of(element.bytes()) && offset + element.bytes() <= next;
            let untouched = (offset, if fits { element } else { Scalar::U8 }, COPIED);
            let (_, scalar, writer) = written.next_if(|_| next == offset).unwrap_or(untouched);
            let place = Place { store: to, offset, domain: Domain::Buffer, coherent: true };
            history.note(&self.clock, place, scalar, 0, Access::Write, Some(writer))?;
            offset += scalar.bytes();
        }
        (self.stores[to.0 as usize], self.histories[to.0 as usize]) = (content, history);
        Ok(())
    }
}

/// Stands for the writer of initial content that a copy has moved.
const COPIED: Writer = Writer { step: u32::MAX, invocation: 0, value: dissent_case::Id::NONE };
