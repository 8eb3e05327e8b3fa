//! Control and memory barriers.

use dissent_case::{
    Api, Id, Inst, Op,
    spirv::{MemorySemantics, Scope},
};

use super::order::Domain;
use crate::{
    Result,
    decode::Decoder,
    machine::{Action, Machine, action},
    stop::Fault,
};

pub fn decode(d: &mut Decoder, inst: &Inst) -> Result<Option<Action>> {
    // GLSL spells a barrier on buffers `memoryBarrierBuffer(); barrier();`. The Vulkan memory model asks for more.
    let earlier_fences = !d.has_vulkan_memory_model;
    let is_kernel = d.api == Api::OpenCl;
    match inst.op {
        Op::MemoryBarrier => {
            let narrowest = if is_kernel { Scope::Invocation } else { Scope::Workgroup };
            let domains = ordered_domains(d, [inst.arg(0), inst.arg(1)], narrowest)?;
            action(move |m| {
                for domain in Domain::ALL {
                    if domains[domain as usize] && m.all_active() && (!is_kernel || domain == Domain::Image) {
                        m.memory.clock.fence(domain);
                    }
                }
                Ok(())
            })
        }
        Op::ControlBarrier => {
            let execution = d.scope(inst.arg(0))?;
            let domains = ordered_domains(d, [inst.arg(1), inst.arg(2)], execution)?;
            let earlier_fences = earlier_fences && !is_kernel;
            match execution {
                Scope::Workgroup => action(move |m| {
                    if !m.all_active() {
                        return Err(divergent("workgroup", is_kernel));
                    }
                    m.convergence.reconverge();
                    m.memory.clock.synchronise(None, domains, earlier_fences);
                    Ok(())
                }),
                Scope::Subgroup => {
                    (d.needs_convergence, d.has_hidden_order) = (true, true);
                    action(move |m| subgroup_barrier(m, domains, earlier_fences, is_kernel))
                }
                _ => Err(Fault::unsupported(format!("a barrier of scope {execution:?}"))),
            }
        }
        _ => Ok(None),
    }
}

/// In Vulkan a subgroup barrier holds only the invocations that happen to be there.
fn subgroup_barrier(m: &mut Machine, domains: [bool; 3], earlier_fences: bool, needs_all: bool) -> Result<()> {
    m.depends_on_subgroups = true;
    for tangle in m.subgroup_tangles() {
        if tangle.is_whole && (tangle.is_known || needs_all) {
            m.memory.clock.synchronise(Some(tangle.group), domains, earlier_fences);
        } else if needs_all {
            return Err(divergent("subgroup", true));
        }
    }
    Ok(())
}

/// Without structured control flow, the other invocations may just be scheduled to come later.
fn divergent(scope: &str, is_kernel: bool) -> Fault {
    let fault = Fault::undefined(format!("a barrier is reached by only some invocations of the {scope}"));
    if is_kernel { fault.uncertain() } else { fault }
}

/// By domain, whether a barrier with this memory scope and semantics orders accesses within `needed`.
fn ordered_domains(d: &mut Decoder, [scope, semantics]: [Id; 2], needed: Scope) -> Result<[bool; 3]> {
    let breadth = |scope| [Scope::Invocation, Scope::Subgroup].iter().position(|&s| s == scope).unwrap_or(2);
    let is_wide = breadth(d.scope(scope)?) >= breadth(needed);
    let semantics = MemorySemantics::from_bits_retain(d.fixed(semantics, "memory semantics")? as u32);
    let orders = semantics.intersects(MemorySemantics::ACQUIRE_RELEASE | MemorySemantics::SEQUENTIALLY_CONSISTENT);
    let buffers =
        if d.api == Api::OpenCl { MemorySemantics::CROSS_WORKGROUP_MEMORY } else { MemorySemantics::UNIFORM_MEMORY };
    let classes = [MemorySemantics::WORKGROUP_MEMORY, buffers, MemorySemantics::IMAGE_MEMORY];
    // OpenCL's `barrier` has no order to name: its flags alone say what it fences.
    Ok(classes.map(|class| is_wide && (orders || d.api == Api::OpenCl) && semantics.contains(class)))
}
