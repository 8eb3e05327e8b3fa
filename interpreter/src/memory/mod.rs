//! Memory, and the instructions that reach it.
//!
//! Bytes live in [`Store`]s. A pointer names a [`Region`], which is the part of a store that one variable, descriptor
//! or argument may touch.

mod access;
mod atomic;
mod barrier;
mod contention;
mod history;
mod order;
mod pointer;
mod promoted;
mod store;

pub use access::{Transfer, copy_argument, end_lifetimes};
pub use contention::Contention;
use dissent_case::{Id, Image, Inst, ResourceId, Sampler, Scalar, Writer, spirv::StorageClass};
use history::History;
use order::{Access, Clock, Domain};
pub use pointer::{Pointee, compare_addresses};
pub use store::{Blank, Store};

use crate::{
    Result,
    decode::Decoder,
    float::Rules,
    machine::Action,
    stop::Fault,
    value::{Address, Value},
};

pub fn decode(d: &mut Decoder, inst: &Inst) -> Result<Option<Action>> {
    d.first_of(&[promoted::decode, access::decode, pointer::decode, atomic::decode, barrier::decode], inst)
}

/// A position in [`Memory::stores`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct StoreId(pub u32);

impl StoreId {
    /// Function, private, input and output variables, lane after lane.
    pub const PRIVATE: Self = Self(0);
    pub const WORKGROUP: Self = Self(1);
    /// Push constants and kernel arguments.
    pub const ARGUMENTS: Self = Self(2);
    /// The program-scope variables of the running pipeline.
    pub const PROGRAM: Self = Self(3);
    pub const FIXED: usize = 4;

    pub fn of(resource: ResourceId) -> Self {
        Self((Self::FIXED + resource.0) as u32)
    }

    pub fn is_resource(self) -> bool {
        self.0 as usize >= Self::FIXED
    }
}

#[derive(Clone, Debug)]
pub struct Region {
    pub store: StoreId,
    pub class: StorageClass,
    pub start: u32,
    pub size: u32,
    /// What the address of its first byte is known to be a multiple of.
    pub alignment: u32,
    /// Why it may not be written, if so.
    pub read_only: Option<&'static str>,
    /// Whether barriers order its accesses between invocations.
    pub coherent: bool,
    /// The variable or parameter, if a compiler may assume that no other one reaches the same bytes.
    pub exclusive_to: Option<Id>,
    pub image: Option<Image>,
    pub sampler: Option<Sampler>,
}

impl Region {
    /// The alignment of a buffer: that of OpenCL's largest type.
    pub const BUFFER_ALIGNMENT: u32 = 128;

    pub fn new(store: StoreId, class: StorageClass, start: u32, size: u32) -> Self {
        let alignment = Self::BUFFER_ALIGNMENT;
        Self {
            store,
            class,
            start,
            size,
            alignment,
            read_only: None,
            coherent: true,
            exclusive_to: None,
            image: None,
            sampler: None,
        }
    }

    /// A region that holds nothing.
    pub fn empty(class: StorageClass) -> Self {
        Self::new(StoreId::ARGUMENTS, class, 0, 0)
    }

    fn contains(&self, offset: i32, bytes: u32) -> bool {
        offset >= 0 && offset as u64 + u64::from(bytes) <= self.size.into()
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Invocation {
    /// As in [`Writer`].
    pub number: u32,
    /// A fragment that has no effect on memory.
    pub is_helper: bool,
}

/// A checked position in a store.
#[derive(Clone, Copy)]
struct Place {
    store: StoreId,
    offset: usize,
    domain: Domain,
    coherent: bool,
}

impl Place {
    #[inline]
    fn plus(self, bytes: u32) -> Self {
        Self { offset: self.offset + bytes as usize, ..self }
    }
}

#[derive(Default)]
pub struct Memory {
    pub stores: Vec<Store>,
    /// Who touched each store, by the same positions.
    pub histories: Vec<History>,
    pub regions: Vec<Region>,
    /// The bytes of [`StoreId::PRIVATE`] that each lane has.
    pub private_size: usize,
    /// By lane.
    pub invocations: Vec<Invocation>,
    pub step: u32,
    pub floats: Option<Rules>,
    pub clock: Clock,
    pub contention: Contention,
}

impl Memory {
    pub fn add_store(&mut self, store: Store) {
        self.stores.push(store);
        self.histories.push(History::default());
    }

    pub fn store_mut(&mut self, store: StoreId) -> &mut Store {
        &mut self.stores[store.0 as usize]
    }

    pub fn add_region(&mut self, region: Region) -> u32 {
        self.regions.push(region);
        self.regions.len() as u32 - 1
    }

    /// Starts a step, once its regions are in place.
    pub fn begin_step(&mut self, step: u32) {
        self.step = step;
        self.clock.begin_step();
        self.contention.begin_step();
        self.histories.iter_mut().for_each(|history| history.is_watched = false);
        let shared = self.regions.iter().filter(|region| region.store != StoreId::PRIVATE);
        for region in shared.filter(|region| region.read_only.is_none()) {
            self.histories[region.store.0 as usize].is_watched = true;
        }
    }

    /// Region numbers mean nothing to the next step, but for a program's own variables.
    pub fn end_step(&mut self) {
        let regions = &self.regions;
        for (position, store) in self.stores.iter_mut().enumerate() {
            let is_program = position == StoreId::PROGRAM.0 as usize;
            store.forget_addresses(|region| is_program && regions[region as usize].store == StoreId::PROGRAM);
        }
    }

    #[inline]
    fn region(&self, address: Address) -> &Region {
        &self.regions[address.region as usize]
    }

    fn target(&self, pointer: Value) -> Result<(Address, &Region)> {
        match pointer {
            Value::Address(address) => Ok((address, self.region(address))),
            Value::Exact(_) => Err(Fault::undefined("a pointer or handle that points to no object is used")),
            _ => Err(pointer.undecided("an address")),
        }
    }

    pub fn image(&self, handle: Value) -> Result<Image> {
        self.target(handle)?.1.image.ok_or_else(|| Fault::undefined("no image is bound where one is used"))
    }

    pub fn sampler(&self, handle: Value) -> Result<Sampler> {
        self.target(handle)?.1.sampler.ok_or_else(|| Fault::undefined("no sampler is bound where one is used"))
    }

    pub fn check_alignment(&self, pointer: Value, bytes: u32) -> Result<()> {
        self.check_address(self.target(pointer)?.0, bytes)
    }

    /// `bytes` is a power of two.
    #[inline(always)]
    fn check_address(&self, address: Address, bytes: u32) -> Result<()> {
        if self.region(address).alignment >= bytes && address.offset as u32 & bytes.saturating_sub(1) == 0 {
            return Ok(());
        }
        Err(misaligned(bytes))
    }

    #[inline(always)]
    fn locate(&self, address: Address, bytes: u32, lane: usize, writing: bool) -> Result<Place> {
        let region = self.region(address);
        if !region.contains(address.offset, bytes) {
            return Err(out_of_bounds(address.offset, bytes, region.size));
        }
        if let (true, Some(rule)) = (writing, region.read_only) {
            return Err(Fault::undefined(rule));
        }
        let lane_start = if region.store == StoreId::PRIVATE { lane * self.private_size } else { 0 };
        let offset = lane_start + region.start as usize + address.offset as usize;
        Ok(Place { store: region.store, offset, domain: Domain::of(region), coherent: region.coherent })
    }

    fn locate_scalar(&self, pointer: Value, scalar: Scalar, lane: usize, writing: bool) -> Result<Place> {
        self.check_alignment(pointer, scalar.bytes() as u32)?;
        self.locate(self.target(pointer)?.0, scalar.bytes() as u32, lane, writing)
    }

    pub fn load(&mut self, pointer: Value, scalar: Scalar, lane: usize) -> Result<Value> {
        self.read(self.locate_scalar(pointer, scalar, lane, false)?, scalar, lane)
    }

    /// `stored` is the id that reports name as the value's source.
    pub fn store(&mut self, pointer: Value, scalar: Scalar, lane: usize, value: Value, stored: Id) -> Result<()> {
        self.write(self.locate_scalar(pointer, scalar, lane, true)?, scalar, lane, value, stored)
    }

    /// Sets part of a variable as the system does, outside any invocation.
    pub fn preset(&mut self, address: Address, scalar: Scalar, lane: usize, value: Value) -> Result<()> {
        let place = self.locate(address, scalar.bytes() as u32, lane, false)?;
        self.store_mut(place.store).set(place.offset, scalar, value);
        Ok(())
    }

    /// Reads part of a variable as the system does.
    pub fn peek(&self, address: Address, scalar: Scalar, lane: usize) -> Result<Value> {
        let place = self.locate(address, scalar.bytes() as u32, lane, false)?;
        self.stores[place.store.0 as usize].get(place.offset, scalar)
    }

    /// The bits at `place`, if they are exact and the read needs no record.
    #[inline(always)]
    fn read_plainly(&self, place: Place, scalar: Scalar) -> Option<u64> {
        let store = place.store.0 as usize;
        self.stores[store].exact(place.offset, scalar).filter(|_| !self.histories[store].is_watched)
    }

    /// Like [`Self::write`], without the cost of a [`Value`] where the bits stay as they are.
    #[inline(always)]
    fn write_bits(&mut self, place: Place, scalar: Scalar, lane: usize, bits: u64, stored: Id) -> Result<()> {
        if scalar.is_float() && place.store.is_resource() {
            return self.write(place, scalar, lane, Value::Exact(bits), stored);
        }
        if place.store == StoreId::PRIVATE {
            self.stores[0].require_alive(place.offset)?;
        } else if !self.note_write(place, scalar, lane, stored, Access::Write)? {
            return Ok(());
        }
        self.store_mut(place.store).set_exact(place.offset, scalar, bits);
        Ok(())
    }

    /// Whether the write takes effect. A helper's does not.
    #[inline(always)]
    fn note_write(&mut self, place: Place, scalar: Scalar, lane: usize, stored: Id, access: Access) -> Result<bool> {
        let Invocation { number, is_helper } = self.invocations[lane];
        if !is_helper {
            let writer = Writer { step: self.step, invocation: number, value: stored };
            self.histories[place.store.0 as usize].note(&self.clock, place, scalar, lane, access, Some(writer))?;
        }
        Ok(!is_helper)
    }

    #[inline(always)]
    fn read(&mut self, place: Place, scalar: Scalar, lane: usize) -> Result<Value> {
        let store = place.store.0 as usize;
        if self.histories[store].is_watched && !self.note_read(place, scalar, lane)? {
            return Ok(Value::Poison);
        }
        self.stores[store].get(place.offset, scalar)
    }

    /// Whether the value may be trusted. A helper's read races with nothing, but may see anything.
    #[inline]
    fn note_read(&mut self, place: Place, scalar: Scalar, lane: usize) -> Result<bool> {
        let is_helper = self.invocations[lane].is_helper;
        let access = if is_helper { Access::HelperRead } else { Access::Read };
        match self.histories[place.store.0 as usize].note(&self.clock, place, scalar, lane, access, None) {
            Err(_) if is_helper => Ok(false),
            noted => noted.map(|()| true),
        }
    }

    #[inline(always)]
    fn write(&mut self, place: Place, scalar: Scalar, lane: usize, value: Value, stored: Id) -> Result<()> {
        if place.store == StoreId::PRIVATE {
            self.stores[0].require_alive(place.offset)?;
            self.stores[0].set(place.offset, scalar, value);
            return Ok(());
        }
        self.write_shared(place, scalar, lane, value, stored, Access::Write)
    }

    fn write_shared(
        &mut self,
        place: Place,
        scalar: Scalar,
        lane: usize,
        mut value: Value,
        stored: Id,
        access: Access,
    ) -> Result<()> {
        if !self.note_write(place, scalar, lane, stored, access)? {
            return Ok(());
        }
        if let Some(floats) = self.floats.as_ref().filter(|_| scalar.is_float() && place.store.is_resource()) {
            value = floats.observed(scalar, value);
        }
        self.store_mut(place.store).set(place.offset, scalar, value);
        Ok(())
    }
}

#[cold]
fn misaligned(bytes: u32) -> Fault {
    Fault::undecided(format!("an address is not known to be aligned to {bytes} bytes"))
}

#[cold]
fn out_of_bounds(offset: i32, bytes: u32, size: u32) -> Fault {
    Fault::undefined(format!("an access of {bytes} bytes at offset {offset} is out of the bounds of {size} bytes"))
}
