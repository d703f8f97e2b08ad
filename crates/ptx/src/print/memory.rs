//! Addresses, accesses, fences and barriers.

use oxcl_analysis::addresses::split_constant;
use oxcl_analysis::alias::Root;
use oxcl_ir::*;

use super::code::{Class, Operand};
use super::function::{Lanes, Printer, slot_name};
use super::variable_name;

/// A state space whose addresses have 32 bits, and an address in it.
pub type Window = (&'static str, Operand);

/// Of a lane. A narrow integer is loaded with zeros above it.
pub fn memory_type(ty: Type) -> &'static str {
    match ty.scalar {
        Scalar::Bool | Scalar::I8 => "u8",
        Scalar::I16 => "u16",
        _ => Class::of(ty).name(),
    }
}

/// No memory is shared with the host while a kernel runs, so the device is the widest scope.
fn scope_name(scope: Scope) -> &'static str {
    if scope <= Scope::WorkGroup { "cta" } else { "gpu" }
}

impl Printer<'_> {
    /// The name of a slot, a variable or a kernel's struct argument, and its state space.
    fn object(&self, value: Value) -> Option<(&'static str, String)> {
        let function = self.function;
        match function.as_const(value) {
            Some(&Const::Slot(slot)) => Some(("local", slot_name(slot))),
            Some(&Const::Global(id)) => {
                let space = match self.module.globals[id].space {
                    AddressSpace::Local => "shared",
                    _ if self.options.banked.contains(&id) => "const",
                    _ => "global",
                };
                Some((space, variable_name(self.module, id)))
            }
            _ if function.kernel.is_some() && function[value].op == Op::Param => {
                let index = function.arguments().iter().position(|&it| it == value)?;
                function.params[index].aggregate.map(|_| ("param", self.param_name(index)))
            }
            _ => None,
        }
    }

    /// Of a slot or a variable.
    pub fn address_of(&mut self, value: Value) -> Operand {
        let Some((space, name)) = self.object(value) else { return Operand::Integer(0) };
        let mnemonic = if space == "local" { "cvta.local.u64" } else { "mov.u64" };
        self.code.compute(Class::Double, mnemonic, [Operand::name(name)])
    }

    /// Gives a pointer that has just been defined its 32-bit form, if it surely has one.
    pub fn find_window(&mut self, pointer: Value) {
        let node = &self.function[pointer];
        if node.ty.is_vector() || self.windows[pointer].is_some() || self.object(pointer).is_some()
        {
            return;
        }
        let root = || match self.analyses.roots().get(self.function, pointer) {
            Root::Object(object) => self.object(object).map(|it| it.0),
            _ => None,
        };
        let space = match node.ty.space() {
            Some(AddressSpace::Local) => Some("shared"),
            Some(AddressSpace::Private) => root().filter(|&it| it == "local" || it == "param"),
            Some(AddressSpace::Constant) => root().filter(|&it| it == "const"),
            _ => None,
        };
        let Some(space) = space else { return };
        let base = if node.op == Op::PtrAdd { self.window(node.args[0]) } else { None };
        let address = if let Some((_, base)) = base {
            let operands = [self.code.in_register(Class::Word, base), self.low_word(node.args[1])];
            self.code.compute(Class::Word, "add.s32", operands)
        } else {
            let mut whole = self.register(pointer);
            if space == "local" {
                whole = self.code.compute(Class::Double, "cvta.to.local.u64", [whole]);
            }
            self.reclass(whole, Class::Word)
        };
        self.windows[pointer] = Some((space, address));
    }

    fn window(&self, pointer: Value) -> Option<Window> {
        let named = self.object(pointer).filter(|it| it.0 != "global");
        named
            .map(|(space, name)| (space, Operand::name(name)))
            .or_else(|| self.windows[pointer].clone())
    }

    /// The state space, which is empty for a generic address, and the operand of an access.
    pub fn address(&mut self, pointer: Value) -> (&'static str, Operand) {
        let (base, offset) = split_constant(self.function, pointer);
        let (base, offset) = i32::try_from(offset).map_or((pointer, 0), |offset| (base, offset));
        let (space, base) = self.window(base).unwrap_or_else(|| {
            let space = match self.ty(pointer).space() {
                Some(AddressSpace::Global | AddressSpace::Constant) => "global",
                Some(AddressSpace::Local) => "shared",
                _ => "",
            };
            (space, self.register(base))
        });
        (space, base.at(offset))
    }

    /// The mnemonic of a load or store, in which `order` is for memory that other threads can reach.
    fn access_name(name: &str, order: &str, space: &str, ty: Type) -> String {
        let order = if matches!(space, "local" | "param" | "const") { "" } else { order };
        let vector = if ty.is_vector() { format!("v{}", ty.lanes) } else { String::new() };
        let parts = [name, order, space, &vector, memory_type(ty)];
        parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join(".")
    }

    fn load_as(&mut self, node: &Node, order: &str) -> Lanes {
        let (mut space, address) = self.address(node.args[0]);
        let is_invariant = node.flags.contains(Flags::INVARIANT)
            || self.ty(node.args[0]).space() == Some(AddressSpace::Constant);
        if space == "global" && order.is_empty() && is_invariant {
            space = "global.nc";
        }
        let lanes: Lanes =
            (0..node.ty.lanes).map(|_| self.code.register(Class::of(node.ty))).collect();
        self.code.effect(
            Self::access_name("ld", order, space, node.ty),
            [Operand::vector(&lanes), address],
        );
        lanes
    }

    fn store_as(&mut self, node: &Node, order: &str) -> Lanes {
        let ((space, address), ty) = (self.address(node.args[0]), self.ty(node.args[1]));
        let lanes = self.lanes(node.args[1]).into_iter();
        let lanes: Lanes = lanes.map(|lane| self.code.in_register(Class::of(ty), lane)).collect();
        self.code
            .effect(Self::access_name("st", order, space, ty), [address, Operand::vector(&lanes)]);
        Lanes::new()
    }

    pub fn load(&mut self, node: &Node) -> Lanes {
        self.load_as(node, if node.flags.contains(Flags::VOLATILE) { "volatile" } else { "" })
    }

    pub fn store(&mut self, node: &Node) -> Lanes {
        self.store_as(node, if node.flags.contains(Flags::VOLATILE) { "volatile" } else { "" })
    }

    /// A relaxed one.
    pub fn atomic(&mut self, node: &Node, op: AtomicOp, scope: Scope) -> Lanes {
        let scope = scope_name(scope);
        let order = if self.options.sm.number >= 70 {
            format!("relaxed.{scope}")
        } else {
            "volatile".into()
        };
        let name = match op {
            AtomicOp::Load => return self.load_as(node, &order),
            AtomicOp::Store => return self.store_as(node, &order),
            AtomicOp::Exchange => "exch.b",
            AtomicOp::CompareExchange => "cas.b",
            AtomicOp::And => "and.b",
            AtomicOp::Or => "or.b",
            AtomicOp::Xor => "xor.b",
            AtomicOp::SMin => "min.s",
            AtomicOp::SMax => "max.s",
            AtomicOp::UMin => "min.u",
            AtomicOp::UMax => "max.u",
            AtomicOp::FAdd if node.ty == Type::F16 => "add.noftz.f",
            AtomicOp::FAdd => "add.f",
            _ => "add.u",
        };
        let ((space, address), class) = (self.address(node.args[0]), Class::of(node.ty));
        let (old, dot) = (self.code.register(class), if space.is_empty() { "" } else { "." });
        let values: Lanes = node.args[1..].iter().map(|&arg| self.register(arg)).collect();
        let mnemonic = format_args!("atom.{scope}{dot}{space}.{name}{}", &class.name()[1..]);
        self.code.effect(mnemonic, [old.clone(), address].into_iter().chain(values));
        Lanes::from_elem(old, 1)
    }

    pub fn fence(&mut self, ordering: Ordering, scope: Scope) -> Lanes {
        let scope = scope_name(scope);
        match ordering {
            Ordering::Relaxed => {}
            _ if self.options.sm.number < 70 => {
                self.code.effect(if scope == "cta" { "membar.cta" } else { "membar.gl" }, [])
            }
            Ordering::SeqCst => self.code.effect(format_args!("fence.sc.{scope}"), []),
            _ => self.code.effect(format_args!("fence.acq_rel.{scope}"), []),
        }
        Lanes::new()
    }

    pub fn barrier(&mut self, among: Scope, visible: Scope) -> Lanes {
        if visible > among {
            self.fence(Ordering::AcqRel, visible);
        }
        self.code
            .effect(if among >= Scope::WorkGroup { "bar.sync 0" } else { "bar.warp.sync -1" }, []);
        Lanes::new()
    }
}
