//! Walks the stack of a stopped thread of another process, by the `.eh_frame` tables of its libraries.

use std::{collections::BTreeMap, fs::File, os::unix::fs::FileExt};

use gimli::{BaseAddresses, CfaRule, EhFrame, LittleEndian, Register, RegisterRule, UnwindContext, UnwindSection};

use super::{Frame, MAX_FRAMES, mappings};
use crate::elf::UnwindTables;

pub struct Registers {
    pc: u64,
    /// By DWARF number, those that unwinding needs.
    values: BTreeMap<u16, u64>,
}

#[cfg(target_arch = "x86_64")]
impl Registers {
    const STACK: Register = gimli::X86_64::RSP;
    const RETURN: Register = gimli::X86_64::RA;

    pub fn new(all: &libc::user_regs_struct) -> Self {
        Self { pc: all.rip, values: [(Self::STACK.0, all.rsp), (gimli::X86_64::RBP.0, all.rbp)].into() }
    }
}

#[cfg(target_arch = "aarch64")]
impl Registers {
    const STACK: Register = gimli::AArch64::SP;
    const RETURN: Register = gimli::AArch64::X30;

    pub fn new(all: &libc::user_regs_struct) -> Self {
        Self { pc: all.pc, values: (0..).zip(all.regs).chain([(Self::STACK.0, all.sp)]).collect() }
    }
}

/// Without the bits in which pointer authentication signs a return address.
const ADDRESS_BITS: u64 = (1 << 48) - 1;

pub fn stack(thread: libc::pid_t, mut registers: Registers) -> Vec<Frame> {
    let mappings = mappings(&thread.to_string());
    let memory = File::open(format!("/proc/{thread}/mem"));
    let mut tables = BTreeMap::new();
    let mut frames = Vec::new();
    while frames.len() < MAX_FRAMES
        && let Ok(memory) = &memory
        && let Some(mapping) = mappings.iter().find(|mapping| mapping.range.contains(&registers.pc))
        && let Some(tables) = tables.entry(&mapping.path).or_insert_with(|| UnwindTables::read(&mapping.path))
        && let Some(address) = tables.address_of(registers.pc - mapping.range.start + mapping.file_offset)
    {
        frames.push(Frame { library: mapping.path.clone(), address });
        if step(tables, address, &mut registers, memory).is_none() {
            break;
        }
    }
    frames
}

/// Turns `registers` into the caller's.
fn step(tables: &UnwindTables, address: u64, registers: &mut Registers, memory: &File) -> Option<()> {
    let bases = BaseAddresses::default().set_eh_frame(tables.eh_frame_address);
    let mut context = Box::new(UnwindContext::new());
    let section = EhFrame::new(&tables.eh_frame, LittleEndian);
    let row = section.unwind_info_for_address(&bases, &mut context, address, EhFrame::cie_from_offset).ok()?;
    let &CfaRule::RegisterAndOffset { register, offset } = row.cfa() else { return None };
    let frame_address = registers.values.get(&register.0)?.wrapping_add_signed(offset);
    for (register, rule) in row.registers() {
        if let RegisterRule::Offset(offset) = rule {
            let mut saved = [0; 8];
            memory.read_exact_at(&mut saved, frame_address.wrapping_add_signed(*offset)).ok()?;
            registers.values.insert(register.0, u64::from_le_bytes(saved));
        }
    }
    registers.values.insert(Registers::STACK.0, frame_address);
    // One byte back is inside the call, even where that is the last instruction of its function.
    registers.pc = (registers.values.remove(&Registers::RETURN.0)? & ADDRESS_BITS).checked_sub(1)?;
    Some(())
}
