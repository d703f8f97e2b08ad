//! Gives a kernel its arguments and variables, and runs its groups.

use oxcl_abi::{Group, HANDLE, SCRATCH_ALIGN, argument_offsets};
use oxcl_ir::*;

use crate::arithmetic::width;
use crate::code::{Code, function_pointer};
use crate::execute::{Item, Machine};
use crate::memory::{Memory, Use};
use crate::{Bits, Fault};

#[derive(Clone, Debug)]
pub struct Launch {
    /// Some or all of a range.
    pub groups: Vec<Group>,
    pub arguments: Vec<Argument>,
    pub memory: Memory,
    pub sub_group_size: u32,
    /// Whether the target rounds a `MulAdd` once.
    pub fuses: bool,
}

#[derive(Clone, Debug)]
pub enum Argument {
    /// A number, a vector, a struct, or the bits of a pointer or handle.
    Bytes(Vec<u8>),
    /// So many bytes of local memory.
    Local(u64),
}

/// What one call of a function runs.
#[derive(Clone, Debug)]
pub enum Form {
    WorkItem,
    /// It is an [`oxcl_abi::Entry`], made from a kernel with these parameters.
    WorkGroup {
        params: Vec<Param>,
        scratch_bytes: u64,
    },
}

impl Launch {
    /// Gives the memory that the kernel leaves. Under seed 0, work-items take turns in the order of their ids.
    pub fn run(
        &self,
        module: &Module,
        kernel: FunctionId,
        form: &Form,
        seed: u64,
    ) -> Result<Memory, Fault> {
        if module.layout != DataLayout::default() {
            return Err(Fault::Unsupported("a pointer of 32 bits".into()));
        }
        let (mut memory, mut rng) = (self.memory.clone(), fastrand::Rng::with_seed(seed));
        let globals = place_globals(module, &mut memory, &mut rng)?;
        let code = module
            .functions
            .values()
            .map(|it| it.is_defined().then(|| Code::new(it, &globals, &mut rng)));
        let code = &code.collect();
        let reads_pages = matches!(form, Form::WorkGroup { .. });
        let mut machine = Machine {
            launch: self,
            code,
            memory,
            rng,
            reads_pages,
            group: Group::default(),
            steps: 0,
        };
        let mut groups = self.groups.clone();
        if seed != 0 {
            machine.rng.shuffle(&mut groups);
        }
        for group in groups {
            machine.group = group;
            for (id, _) in module.globals.iter().filter(|it| it.1.space == AddressSpace::Local) {
                machine.memory.renew(globals[id], &mut machine.rng);
            }
            let mut items = match form {
                Form::WorkItem => machine.start_items(kernel, &module.functions[kernel].params)?,
                Form::WorkGroup { params, scratch_bytes } => {
                    vec![machine.start_entry(kernel, params, *scratch_bytes)?]
                }
            };
            machine.run_group(&mut items, seed != 0)?;
        }
        Ok(machine.memory)
    }
}

fn place_globals(
    module: &Module,
    memory: &mut Memory,
    rng: &mut fastrand::Rng,
) -> Result<SecondaryMap<GlobalId, u64>, Fault> {
    let mut addresses = SecondaryMap::new();
    for (id, global) in module.globals.iter() {
        addresses[id] = memory.allocate(global.space, global.extent, rng);
    }
    for (id, global) in module.globals.iter().filter(|it| it.1.space != AddressSpace::Local) {
        let Some(Initializer { bytes, pointers }) = &global.initializer else { continue };
        let object =
            memory.access(global.space, addresses[id], global.extent.size, Use::Initialize)?;
        object.fill(0);
        object[..bytes.len()].copy_from_slice(bytes);
        for pointer in pointers {
            let target = match pointer.target {
                Symbol::Global(id) => addresses[id],
                Symbol::Function(id) => function_pointer(id),
            };
            let address = target.wrapping_add_signed(pointer.addend).to_le_bytes();
            object[pointer.offset as usize..][..address.len()].copy_from_slice(&address);
        }
    }
    Ok(addresses)
}

impl<'c> Machine<'c> {
    fn object(&mut self, space: AddressSpace, bytes: &[u8], align: u32) -> Result<Bits, Fault> {
        let size = bytes.len() as u64;
        let start = self.memory.allocate(space, Extent { size, align }, &mut self.rng);
        self.memory.access(space, start, size, Use::Initialize)?.copy_from_slice(bytes);
        Ok(start.into())
    }

    fn start_items(
        &mut self,
        kernel: FunctionId,
        params: &[Param],
    ) -> Result<Vec<Item<'c>>, Fault> {
        let arguments = &self.launch.arguments;
        let allocate = |argument: &Argument| {
            let &Argument::Local(size) = argument else { return 0 };
            let extent = Extent { size, align: SCRATCH_ALIGN as u32 };
            self.memory.allocate(AddressSpace::Local, extent, &mut self.rng)
        };
        let locals: Vec<u64> = arguments.iter().map(allocate).collect();
        let [columns, rows, planes] = self.group.local_size;
        let start = |linear_id: u64| {
            let mut lanes = Vec::new();
            for ((param, argument), &local) in params.iter().zip(arguments).zip(&locals) {
                match (argument, param.aggregate) {
                    (Argument::Local(_), _) => lanes.push(local.into()),
                    (Argument::Bytes(bytes), Some(extent)) => {
                        lanes.push(self.object(AddressSpace::Private, bytes, extent.align)?)
                    }
                    (Argument::Bytes(bytes), None) => {
                        let own =
                            bytes.chunks(width(param.ty) as usize / 8).take(param.ty.lanes.into());
                        lanes.extend(own.map(crate::arithmetic::from_bytes));
                    }
                }
            }
            let local_id =
                [linear_id % columns, linear_id / columns % rows, linear_id / columns / rows];
            Ok(Item {
                local_id,
                linear_id,
                frames: vec![self.frame(kernel, &lanes, None)?],
                is_waiting: false,
            })
        };
        (0..columns * rows * planes).map(start).collect()
    }

    fn start_entry(
        &mut self,
        entry: FunctionId,
        params: &[Param],
        mut scratch_bytes: u64,
    ) -> Result<Item<'c>, Fault> {
        let extent = |param: &Param| match param.aggregate {
            None if param.ty.bits() == 0 => HANDLE,
            aggregate => {
                let Extent { size, align } =
                    aggregate.unwrap_or(DataLayout::default().extent_of(param.ty));
                (size, align.into())
            }
        };
        let layout = argument_offsets(params.iter().map(extent));
        let mut block = vec![0; layout.size as usize];
        for (argument, offset) in self.launch.arguments.iter().zip(layout.offsets) {
            let start = scratch_bytes.next_multiple_of(SCRATCH_ALIGN as u64);
            let bytes = match argument {
                Argument::Bytes(bytes) => &bytes[..],
                Argument::Local(size) => {
                    scratch_bytes = start + size;
                    &start.to_le_bytes()
                }
            };
            block[offset as usize..][..bytes.len()].copy_from_slice(bytes);
        }
        let align = SCRATCH_ALIGN as u32;
        let arguments = [
            self.object(AddressSpace::Private, &block, align)?,
            self.object(AddressSpace::Constant, &record(Group { scratch_bytes, ..self.group }), 8)?,
            self.memory
                .allocate(
                    AddressSpace::Generic,
                    Extent { size: scratch_bytes, align },
                    &mut self.rng,
                )
                .into(),
        ];
        let frames = vec![self.frame(entry, &arguments, None)?];
        Ok(Item { local_id: [0; 3], linear_id: 0, frames, is_waiting: false })
    }
}

/// A group as it lies in memory.
fn record(group: Group) -> Vec<u8> {
    let Group {
        work_dim,
        global_offset,
        global_size,
        local_size,
        enqueued_local_size,
        num_groups,
        group_id,
        printf_buffer,
        globals,
        device_queue,
        scratch_bytes,
    } = group;
    let sizes = [global_offset, global_size, local_size, enqueued_local_size, num_groups, group_id];
    let words =
        [&[work_dim], sizes.as_flattened(), &[printf_buffer, globals, device_queue, scratch_bytes]];
    words.concat().into_iter().flat_map(u64::to_le_bytes).collect()
}
