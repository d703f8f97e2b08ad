//! The typedefs and enumerators that every program starts with, each made when its name is met.

use oxcl_ir::{Access, ImageKind, Opaque};
use oxcl_ops::Element;
use oxcl_target::Capability::{self, *};

use super::{Binding, Checker, Member, Packing};
use crate::arith::Arith;
use crate::session::Result;
use crate::source::Loc;
use crate::token::Symbol;
use crate::types::{Kind, Type};

pub(super) const SIZE_TYPES: [&str; 4] = ["size_t", "ptrdiff_t", "intptr_t", "uintptr_t"];

/// What a name needs of the dialect.
#[derive(Clone, Copy)]
enum Need {
    Nothing,
    Version2,
    Has(Capability),
    /// OpenCL C 2.0 or later as well.
    Version2With(&'static [Capability]),
    /// The same, but `cl_ext_float_atomics` does for the version: programs that find it listed
    /// use it with no `-cl-std`.
    FloatAtomicsWith(&'static [Capability]),
}

const ORDERS_AND_SCOPES: Need = Need::FloatAtomicsWith(&[]);

impl<'a> Checker<'_, 'a> {
    pub(super) fn predeclared(&mut self, symbol: Symbol) -> Option<Binding<'a>> {
        let name = self.name(symbol);
        if let Some((value, need)) = enumerator(name) {
            let value = self.integer(value, Arith::Int, Loc::default());
            return self.unmet(need).is_none().then_some(Binding::Enumerator(value));
        }
        let (kind, need) = self.predeclared_type(name)?;
        if self.unmet(need).is_some() {
            return None;
        }
        let mut ty = if name == "ndrange_t" { self.ndrange_type().ok()? } else { Type::of(kind) };
        if name.ends_with("_t") && matches!(kind, Kind::Number(..) | Kind::Atomic(_)) {
            ty.alias = symbol;
        }
        Some(Binding::Typedef(self.alloc(ty)))
    }

    /// What the dialect lacks, if the language declares `name` in another.
    pub fn missing_for(&self, name: &str) -> Option<String> {
        let need = enumerator(name).map(|found| found.1);
        self.unmet(need.or(self.predeclared_type(name).map(|found| found.1))?)
    }

    fn unmet(&self, need: Need) -> Option<String> {
        let lacks = |capability| (!self.has(capability)).then(|| self.describe_need(capability));
        match need {
            Need::Nothing => None,
            Need::Has(capability) => lacks(capability),
            Need::FloatAtomicsWith(capabilities) if self.has(FloatAtomics) => {
                let offered = self.session.dialect.target.capabilities;
                capabilities.iter().copied().filter(|&it| !offered.has(it)).find_map(lacks)
            }
            _ if !self.session.dialect.is_at_least(200) => Some("OpenCL C 2.0 or later".into()),
            Need::Version2 => None,
            Need::Version2With(capabilities) | Need::FloatAtomicsWith(capabilities) => {
                capabilities.iter().copied().find_map(lacks)
            }
        }
    }

    /// The number type that `name` spells, as in `uchar` or `float4`.
    pub fn number_type_named(&self, name: &str) -> Option<Type<'a>> {
        let (kind, need) = self.predeclared_type(name)?;
        let is_number = matches!(kind, Kind::Number(arith, _) if arith != Arith::Bool);
        (is_number && self.unmet(need).is_none()).then_some(Type::of(kind))
    }

    fn predeclared_type(&self, name: &str) -> Option<(Kind<'a>, Need)> {
        let (int, uint) = (Type::INT.kind, Type::UINT.kind);
        Some(match name {
            "size_t" | "uintptr_t" => (Kind::Number(self.size_arith(false), 1), Need::Nothing),
            "ptrdiff_t" | "intptr_t" => (Kind::Number(self.size_arith(true), 1), Need::Nothing),
            "cl_mem_fence_flags" => (uint, Need::Nothing),
            "__builtin_va_list" => (self.va_list().kind, Need::Nothing),
            "sampler_t" => (Kind::Opaque(Opaque::Sampler), self.image_need(None)),
            "event_t" => (Kind::Opaque(Opaque::Event), Need::Nothing),
            "queue_t" => (Kind::Opaque(Opaque::Queue), Need::Has(CDeviceEnqueue)),
            "clk_event_t" => (Kind::Opaque(Opaque::ClkEvent), Need::Has(CDeviceEnqueue)),
            "ndrange_t" => (Kind::Void, Need::Has(CDeviceEnqueue)),
            "reserve_id_t" => (Kind::Opaque(Opaque::ReserveId), Need::Has(CPipes)),
            "memory_order" | "memory_scope" => (int, ORDERS_AND_SCOPES),
            "kernel_enqueue_flags_t" | "clk_profiling_info" => (int, Need::Version2),
            "atomic_flag" => (Kind::AtomicFlag, Need::Version2),
            _ if name.starts_with("atomic_") => self.atomic_type(&name["atomic_".len()..])?,
            _ if name.starts_with("image") => {
                let kind = name.parse().ok()?;
                (Kind::Opaque(Opaque::Image(kind, Access::ReadOnly)), self.image_need(Some(kind)))
            }
            _ => {
                let stem = name.trim_end_matches(|c: char| c.is_ascii_digit());
                let arith = Arith::from(stem.parse::<Element>().ok()?);
                let lanes = match &name[stem.len()..] {
                    "" => 1,
                    _ if arith == Arith::Bool => return None,
                    digits @ ("2" | "3" | "4" | "8" | "16") => digits.parse().ok()?,
                    _ => return None,
                };
                let need = match arith {
                    Arith::Half => Need::Has(Fp16),
                    Arith::Double => Need::Has(Fp64),
                    _ => Need::Nothing,
                };
                (Kind::Number(arith, lanes), need)
            }
        })
    }

    /// The type of `__builtin_va_list`, which points to the next argument.
    pub(super) fn va_list(&self) -> Type<'a> {
        self.pointer_to_object(Type::scalar(Arith::Char))
    }

    fn image_need(&self, kind: Option<ImageKind>) -> Need {
        let version = self.session.dialect.version;
        match kind {
            Some(kind) if kind.is_multisampled() => Need::Has(GlMsaaSharing),
            _ if version >= 300 => Need::Has(CImages),
            _ => Need::Nothing,
        }
    }

    fn atomic_type(&self, of: &str) -> Option<(Kind<'a>, Need)> {
        let (Kind::Number(arith, 1), _) = self.predeclared_type(of)? else { return None };
        let is_spelled_out = SIZE_TYPES.contains(&of) || of == arith.to_string();
        let needs: &[Capability] = match arith {
            Arith::Int | Arith::UInt | Arith::Float => &[],
            Arith::Long | Arith::ULong => &[Int64BaseAtomics, Int64ExtendedAtomics],
            Arith::Double => &[Int64BaseAtomics, Int64ExtendedAtomics, Fp64],
            Arith::Half => &[Fp16],
            _ => return None,
        };
        let need = if arith.is_float() { Need::FloatAtomicsWith } else { Need::Version2With };
        is_spelled_out.then_some((Kind::Atomic(arith), need(needs)))
    }

    pub(super) fn ndrange_type(&mut self) -> Result<Type<'a>> {
        if let Some(ty) = self.ndrange {
            return Ok(ty);
        }
        let loc = Loc::default();
        let sizes = self.array_of(Type::scalar(self.size_arith(false)), Some(3), loc)?;
        let fields = [
            ("workDimension", Type::UINT),
            ("globalWorkOffset", sizes),
            ("globalWorkSize", sizes),
            ("localWorkSize", sizes),
        ];
        let members = fields.map(|(name, ty)| {
            let name = self.session.symbols.intern(name.as_bytes());
            Member { name, loc, ty, width: None, packing: Packing::default() }
        });
        let record = self.new_record(Symbol::EMPTY, false);
        self.define_record(record, &members, Packing::default(), None)?;
        let alias = self.session.symbols.intern(b"ndrange_t");
        Ok(*self.ndrange.insert(Type { alias, ..Type::of(Kind::Record(record)) }))
    }
}

fn enumerator(name: &str) -> Option<(i128, Need)> {
    Some(match name.strip_prefix("memory_")? {
        "order_relaxed" | "scope_work_item" => (0, ORDERS_AND_SCOPES),
        "order_acquire" => (2, ORDERS_AND_SCOPES),
        "order_release" => (3, ORDERS_AND_SCOPES),
        "order_acq_rel" => (4, ORDERS_AND_SCOPES),
        "order_seq_cst" => (5, Need::FloatAtomicsWith(&[CAtomicOrderSeqCst])),
        "scope_work_group" => (1, ORDERS_AND_SCOPES),
        "scope_device" => (2, ORDERS_AND_SCOPES),
        "scope_all_svm_devices" | "scope_all_devices" => (3, Need::Has(CAtomicScopeAllDevices)),
        "scope_sub_group" => (4, ORDERS_AND_SCOPES),
        _ => return None,
    })
}
