//! The attributes and metadata from which LLVM writes a kernel's descriptor and its entry in the note.

use std::fmt::Display;

use oxcl_ir::{AddressSpace, Function, Kernel, Opaque, Param, Qualifiers, Scalar};
use oxcl_ops::Element;

use super::CONSTANT;
use crate::text::List;
use crate::{Header, Kind, Quoted, Ty};

/// What ROCm's OpenCL allows a kernel that requires no size.
const DEFAULT_MOST_WORK_ITEMS: u32 = 256;
/// That of `long16`.
const GREATEST_ALIGNMENT: u32 = 128;

pub fn declare_kernel(function: &Function, kernel: &Kernel, header: &mut Header) {
    header.convention = "protected amdgpu_kernel";
    for (param, (ty, attributes)) in function.params.iter().zip(&mut header.params) {
        if let Some(extent) = param.aggregate {
            (*ty, *attributes) = (
                Ty::ptr(CONSTANT),
                format!("byref([{} x i8]) align {}", extent.size, extent.align),
            );
        } else if param.ty.space() == Some(AddressSpace::Local) {
            *attributes += &format!(" align {}", pointee_alignment(param));
        }
    }
    let required = kernel.required_size.map(|size| size.into_iter().fold(1, u32::saturating_mul));
    let (least, most) = (
        required.filter(|_| kernel.uniform_groups).unwrap_or(1),
        required.unwrap_or(DEFAULT_MOST_WORK_ITEMS),
    );
    let out = &mut header.attributes;
    *out += &format!(
        r#""amdgpu-flat-work-group-size"="{least},{most}" "uniform-work-group-size"="{}""#,
        kernel.uniform_groups
    );

    let mut describe = |name, field: fn(&Param) -> String| {
        attach(out, name, function.params.iter().map(|param| format!("!{}", Quoted(field(param)))));
    };
    describe("kernel_arg_name", |param| param.name.clone());
    describe("kernel_arg_type", |param| param.type_name.clone());
    describe("kernel_arg_base_type", base_type);
    describe("kernel_arg_access_qual", access);
    describe("kernel_arg_type_qual", qualifiers);
    for (name, size) in
        [("reqd_work_group_size", kernel.required_size), ("work_group_size_hint", kernel.size_hint)]
    {
        if let Some(size) = size {
            attach(out, name, size.iter().map(|&items| Ty::I32.constant(items.into())));
        }
    }
    if let Some((element, ty)) = kernel.vector_hint.as_deref().and_then(number_named) {
        attach(
            out,
            "vec_type_hint",
            [ty.undef(), Ty::I32.constant(element.is_signed().into())].iter(),
        );
    }
}

fn attach(out: &mut String, name: &str, items: impl Iterator<Item: Display> + Clone) {
    *out += &format!(" !{name} !{{{}}}", List(items));
}

/// A scalar or vector type of OpenCL C.
fn number_named(name: &str) -> Option<(Element, Ty)> {
    let oxcl_ops::Type::Number(element, lanes) = name.parse().ok()? else { return None };
    let kind = match element {
        Element::Half => Kind::Half,
        Element::Float => Kind::Float,
        Element::Double => Kind::Double,
        _ => Kind::Int(element.bits()),
    };
    Some((element, Ty { kind, lanes: lanes.into() }))
}

/// The runtime aligns a local argument to this. The IR knows the pointee by name only.
fn pointee_alignment(param: &Param) -> u32 {
    let pointee = param.type_name.strip_suffix('*').and_then(number_named);
    pointee.map_or(GREATEST_ALIGNMENT, |(_, ty)| {
        ty.bits() / 8 * u32::from(ty.lanes).next_power_of_two()
    })
}

/// LLVM tells images and samplers by this name.
fn base_type(param: &Param) -> String {
    match param.ty.scalar {
        Scalar::Opaque(Opaque::Image(kind, _)) => kind.to_string(),
        Scalar::Opaque(Opaque::Sampler) => "sampler_t".into(),
        _ => String::new(),
    }
}

fn access(param: &Param) -> String {
    match param.ty.scalar {
        Scalar::Opaque(Opaque::Image(_, access)) => access.to_string(),
        _ => "none".into(),
    }
}

fn qualifiers(param: &Param) -> String {
    let words = [
        (Qualifiers::CONST, "const"),
        (Qualifiers::RESTRICT, "restrict"),
        (Qualifiers::VOLATILE, "volatile"),
    ];
    let present = words.into_iter().filter(|word| param.qualifiers.contains(word.0));
    present.map(|word| word.1).collect::<Vec<_>>().join(" ")
}
