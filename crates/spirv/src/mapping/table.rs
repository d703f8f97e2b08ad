//! The builtins that are one instruction each.

use spirv::{Capability, GroupOperation, ImageOperands, Op, OpenclStd100Op, Scope, StorageClass};

use super::Class::{self, *};
use super::ROUNDINGS;
use super::forms::Operand::{self, *};
use super::forms::{Code, Form, Gives};

const WORK_GROUP: Operand = Fixed(Scope::Workgroup as u32);
const SUB_GROUP: Operand = Fixed(Scope::Subgroup as u32);
const GROUPS: [(&str, Operand); 2] = [("work_group", WORK_GROUP), ("sub_group", SUB_GROUP)];
/// Every argument, as it is.
const ALL: &[Operand] = &[Rest(0)];

#[derive(Default)]
struct Table(Vec<Form>);

impl Table {
    fn add(&mut self, name: impl Into<String>, code: Code, operands: &[Operand]) -> &mut Form {
        let (name, operands) = (name.into(), operands.into());
        self.0.push_mut(Form {
            name,
            code,
            operands,
            classes: Vec::new(),
            gives: Gives::Same,
            needs: Vec::new(),
        })
    }

    fn core(&mut self, name: impl Into<String>, op: Op, operands: &[Operand]) -> &mut Form {
        self.add(name, Code::Core(op), operands)
    }

    fn extended(
        &mut self,
        name: impl Into<String>,
        op: OpenclStd100Op,
        operands: &[Operand],
    ) -> &mut Form {
        self.add(name, Code::Extended(op), operands)
    }
}

pub fn forms() -> Vec<Form> {
    let mut table = Table::default();
    for add_family in [
        named_alike,
        vector_data,
        arithmetic,
        dot_products,
        memory,
        images,
        groups,
        non_uniform,
        uniform_arithmetic,
        intel_sub_groups,
        pipes,
        enqueue,
    ] {
        add_family(&mut table);
    }
    table.0
}

/// Most of `OpenCL.std` has the builtin's name, with a prefix for the sign.
fn named_alike(table: &mut Table) {
    use OpenclStd100Op::*;
    for op in (0..=u_mad_hi as u32).filter_map(OpenclStd100Op::from_u32) {
        let spelt = format!("{op:?}");
        let (name, classes): (&str, &[Class]) = match (op, spelt.split_at(2)) {
            (_, ("vl" | "vs", _)) => continue,
            (_, ("s_", name)) => (name, &[Signed]),
            (_, ("u_", name)) => (name, &[Unsigned]),
            (fclamp, _) => ("clamp", &[Float]),
            (fmax_common, _) => ("max", &[Float]),
            (fmin_common, _) => ("min", &[Float]),
            _ => (&spelt, &[]),
        };
        table.extended(name, op, ALL).on(classes);
    }
}

fn vector_data(table: &mut Table) {
    use OpenclStd100Op::*;
    table.extended("vload_half", vload_half, ALL);
    table.extended("vloada_half", vload_half, ALL);
    let mut half_stores = vec![
        ("vstore_half".to_owned(), vstore_half, vstore_half_r),
        ("vstorea_half".to_owned(), vstore_half, vstore_half_r),
    ];
    for lanes in [2, 3, 4, 8, 16] {
        for (stem, op) in
            [("vload", vloadn), ("vload_half", vload_halfn), ("vloada_half", vloada_halfn)]
        {
            table.extended(format!("{stem}{lanes}"), op, &[Arg(0), Arg(1), Literal(lanes)]);
        }
        table.extended(format!("vstore{lanes}"), vstoren, ALL);
        half_stores.push((format!("vstore_half{lanes}"), vstore_halfn, vstore_halfn_r));
        half_stores.push((format!("vstorea_half{lanes}"), vstorea_halfn, vstorea_halfn_r));
    }
    for (name, plain, rounded) in half_stores {
        for &(suffix, mode) in ROUNDINGS.0 {
            table.extended(
                format!("{name}{suffix}"),
                rounded,
                &[Arg(0), Arg(1), Arg(2), Literal(mode as u32)],
            );
        }
        table.extended(name, plain, ALL);
    }
}

fn arithmetic(table: &mut Table) {
    table.core("dot", Op::Dot, ALL).on(&[Float]);
    table.core("fmod", Op::FRem, ALL);
    for (name, op) in [
        ("isnan", Op::IsNan),
        ("isinf", Op::IsInf),
        ("isfinite", Op::IsFinite),
        ("isnormal", Op::IsNormal),
        ("signbit", Op::SignBitSet),
    ] {
        table.core(name, op, ALL).gives(Gives::Bool);
    }
    for (name, op, operands) in [
        ("bitfield_insert", Op::BitFieldInsert, &[Arg(0), Arg(1), Count(2), Count(3)][..]),
        ("bitfield_extract_signed", Op::BitFieldSExtract, &[Arg(0), Count(1), Count(2)]),
        ("bitfield_extract_unsigned", Op::BitFieldUExtract, &[Arg(0), Count(1), Count(2)]),
        ("bit_reverse", Op::BitReverse, ALL),
    ] {
        table.core(name, op, operands).needs(Capability::BitInstructions);
    }
    for (name, scope) in [("device", Fixed(Scope::Device as u32))].into_iter().chain(GROUPS) {
        for stem in ["clock_read", "clock_read_hilo"] {
            table
                .core(format!("{stem}_{name}"), Op::ReadClockKHR, &[scope])
                .needs(Capability::ShaderClockKHR);
        }
    }
}

fn dot_products(table: &mut Table) {
    const PACKED: Operand = Literal(spirv::PackedVectorFormat::PackedVectorFormat4x8Bit as u32);
    for (suffix, classes, [plain, saturating], [a, b]) in [
        ("uu_uint", [Unsigned, Unsigned], [Op::UDot, Op::UDotAccSat], [Arg(0), Arg(1)]),
        ("ss_int", [Signed, Signed], [Op::SDot, Op::SDotAccSat], [Arg(0), Arg(1)]),
        ("su_int", [Signed, Unsigned], [Op::SUDot, Op::SUDotAccSat], [Arg(0), Arg(1)]),
        ("us_int", [Unsigned, Signed], [Op::SUDot, Op::SUDotAccSat], [Arg(1), Arg(0)]),
    ] {
        for (name, op, operands) in
            [("dot", plain, &[a, b][..]), ("dot_acc_sat", saturating, &[a, b, Arg(2)])]
        {
            table
                .core(name, op, operands)
                .on(&classes)
                .needs(Capability::DotProductInput4x8Bit)
                .needs(Capability::DotProduct);
            let packed = table.core(
                format!("{name}_4x8packed_{suffix}"),
                op,
                &[operands, &[PACKED]].concat(),
            );
            packed.needs(Capability::DotProductInput4x8BitPacked).needs(Capability::DotProduct);
        }
    }
}

fn memory(table: &mut Table) {
    table.core(
        "async_work_group_copy",
        Op::GroupAsyncCopy,
        &[WORK_GROUP, Arg(0), Arg(1), Arg(2), UnitStride, Arg(3)],
    );
    table.core("async_work_group_strided_copy", Op::GroupAsyncCopy, &[WORK_GROUP, Rest(0)]);
    table.core("wait_group_events", Op::GroupWaitEvents, &[WORK_GROUP, Rest(0)]);
    table.core("get_fence", Op::GenericPtrMemSemantics, ALL).gives(Gives::Shifted(8));
    for (name, class) in [
        ("to_global", StorageClass::CrossWorkgroup),
        ("to_local", StorageClass::Workgroup),
        ("to_private", StorageClass::Function),
    ] {
        table.core(name, Op::GenericCastToPtrExplicit, &[Arg(0), Literal(class as u32)]);
    }
}

fn images(table: &mut Table) {
    const NONE: ImageOperands = ImageOperands::NONE;
    /// The values of `CL_R` and `CL_SNORM_INT8`, from which the host API counts.
    const FIRST_ORDER: u32 = 0x10b0;
    const FIRST_DATA_TYPE: u32 = 0x10d0;
    for (suffix, sign) in [
        ("f", NONE),
        ("h", NONE),
        ("i", ImageOperands::SIGN_EXTEND),
        ("ui", ImageOperands::ZERO_EXTEND),
    ] {
        let [plain, level, gradients, sample] =
            [NONE, ImageOperands::LOD, ImageOperands::GRAD, ImageOperands::SAMPLE]
                .map(|mask| Mask(mask, sign));
        let (read, write) = (format!("read_image{suffix}"), format!("write_image{suffix}"));
        table.core(
            &read,
            Op::ImageSampleExplicitLod,
            &[Sampled(0), Coordinate(2), level, BaseLevel],
        );
        table
            .core(&read, Op::ImageSampleExplicitLod, &[Sampled(0), Coordinate(2), level, Arg(3)])
            .needs(Capability::ImageMipmap);
        let with_gradients = [Sampled(0), Coordinate(2), gradients, Gradient(3), Gradient(4)];
        table
            .core(&read, Op::ImageSampleExplicitLod, &with_gradients)
            .needs(Capability::ImageMipmap);
        table.core(&read, Op::ImageRead, &[Arg(0), Coordinate(1), plain]);
        table.core(&read, Op::ImageRead, &[Arg(0), Coordinate(1), level, Fixed(0)]);
        table.core(&read, Op::ImageRead, &[Arg(0), Coordinate(1), sample, Arg(2)]);
        table.core(&write, Op::ImageWrite, &[Arg(0), Coordinate(1), Arg(2), plain]);
        table.core(&write, Op::ImageWrite, &[Arg(0), Coordinate(1), Arg(2), level, Fixed(0)]);
        table
            .core(&write, Op::ImageWrite, &[Arg(0), Coordinate(1), Arg(3), level, Count(2)])
            .needs(Capability::ImageMipmap);
    }
    table.core("get_image_channel_order", Op::ImageQueryOrder, ALL).gives(Gives::Less(FIRST_ORDER));
    table
        .core("get_image_channel_data_type", Op::ImageQueryFormat, ALL)
        .gives(Gives::Less(FIRST_DATA_TYPE));
    table
        .core("get_image_num_mip_levels", Op::ImageQueryLevels, ALL)
        .needs(Capability::ImageMipmap);
    table.core("get_image_num_samples", Op::ImageQuerySamples, ALL);
}

const SCANS: [(&str, Operand); 3] = [
    ("reduce", Literal(GroupOperation::Reduce as u32)),
    ("scan_inclusive", Literal(GroupOperation::InclusiveScan as u32)),
    ("scan_exclusive", Literal(GroupOperation::ExclusiveScan as u32)),
];

fn groups(table: &mut Table) {
    let first = table.0.len();
    table.core("work_group_broadcast", Op::GroupBroadcast, &[WORK_GROUP, Arg(0), Position(1)]);
    table.core("sub_group_broadcast", Op::GroupBroadcast, &[SUB_GROUP, Arg(0), Count(1)]);
    for (group, scope) in GROUPS {
        for (vote, op) in [("all", Op::GroupAll), ("any", Op::GroupAny)] {
            table.core(format!("{group}_{vote}"), op, &[scope, Predicate(0)]).gives(Gives::Bool);
        }
        for (name, class, op) in [
            ("add", Integer, Op::GroupIAdd),
            ("add", Float, Op::GroupFAdd),
            ("min", Signed, Op::GroupSMin),
            ("min", Unsigned, Op::GroupUMin),
            ("min", Float, Op::GroupFMin),
            ("max", Signed, Op::GroupSMax),
            ("max", Unsigned, Op::GroupUMax),
            ("max", Float, Op::GroupFMax),
        ] {
            for (scan, operation) in SCANS {
                table
                    .core(format!("{group}_{scan}_{name}"), op, &[scope, operation, Arg(0)])
                    .on(&[class]);
            }
        }
    }
    for form in &mut table.0[first..] {
        form.needs(Capability::Groups);
    }
}

fn non_uniform(table: &mut Table) {
    use Capability::{GroupNonUniformBallot as Ballot, GroupNonUniformVote as Vote, *};
    use Gives::{Bool, Same};
    const ALONE: &[Operand] = &[Arg(0)];
    const WITH_LANE: &[Operand] = &[Arg(0), Count(1)];
    let [(_, reduce), (_, inclusive), (_, exclusive)] = SCANS;
    for (name, op, operands, gives, capability) in [
        ("elect", Op::GroupNonUniformElect, &[][..], Bool, GroupNonUniform),
        ("non_uniform_all", Op::GroupNonUniformAll, &[Predicate(0)], Bool, Vote),
        ("non_uniform_any", Op::GroupNonUniformAny, &[Predicate(0)], Bool, Vote),
        ("non_uniform_all_equal", Op::GroupNonUniformAllEqual, ALONE, Bool, Vote),
        ("non_uniform_broadcast", Op::GroupNonUniformBroadcast, WITH_LANE, Same, Ballot),
        ("broadcast_first", Op::GroupNonUniformBroadcastFirst, ALONE, Same, Ballot),
        ("ballot", Op::GroupNonUniformBallot, &[Predicate(0)], Same, Ballot),
        ("inverse_ballot", Op::GroupNonUniformInverseBallot, ALONE, Bool, Ballot),
        ("ballot_bit_extract", Op::GroupNonUniformBallotBitExtract, WITH_LANE, Bool, Ballot),
        ("ballot_bit_count", Op::GroupNonUniformBallotBitCount, &[reduce, Arg(0)], Same, Ballot),
        (
            "ballot_inclusive_scan",
            Op::GroupNonUniformBallotBitCount,
            &[inclusive, Arg(0)],
            Same,
            Ballot,
        ),
        (
            "ballot_exclusive_scan",
            Op::GroupNonUniformBallotBitCount,
            &[exclusive, Arg(0)],
            Same,
            Ballot,
        ),
        ("ballot_find_lsb", Op::GroupNonUniformBallotFindLSB, ALONE, Same, Ballot),
        ("ballot_find_msb", Op::GroupNonUniformBallotFindMSB, ALONE, Same, Ballot),
        ("shuffle", Op::GroupNonUniformShuffle, WITH_LANE, Same, GroupNonUniformShuffle),
        ("shuffle_xor", Op::GroupNonUniformShuffleXor, WITH_LANE, Same, GroupNonUniformShuffle),
        (
            "shuffle_up",
            Op::GroupNonUniformShuffleUp,
            WITH_LANE,
            Same,
            GroupNonUniformShuffleRelative,
        ),
        (
            "shuffle_down",
            Op::GroupNonUniformShuffleDown,
            WITH_LANE,
            Same,
            GroupNonUniformShuffleRelative,
        ),
        ("rotate", Op::GroupNonUniformRotateKHR, WITH_LANE, Same, GroupNonUniformRotateKHR),
        (
            "clustered_rotate",
            Op::GroupNonUniformRotateKHR,
            &[Arg(0), Count(1), Count(2)],
            Same,
            GroupNonUniformRotateKHR,
        ),
    ] {
        table
            .core(format!("sub_group_{name}"), op, &[&[SUB_GROUP], operands].concat())
            .gives(gives)
            .needs(capability);
    }
    for (name, class, op) in [
        ("add", Integer, Op::GroupNonUniformIAdd),
        ("add", Float, Op::GroupNonUniformFAdd),
        ("mul", Integer, Op::GroupNonUniformIMul),
        ("mul", Float, Op::GroupNonUniformFMul),
        ("min", Signed, Op::GroupNonUniformSMin),
        ("min", Unsigned, Op::GroupNonUniformUMin),
        ("min", Float, Op::GroupNonUniformFMin),
        ("max", Signed, Op::GroupNonUniformSMax),
        ("max", Unsigned, Op::GroupNonUniformUMax),
        ("max", Float, Op::GroupNonUniformFMax),
        ("and", Integer, Op::GroupNonUniformBitwiseAnd),
        ("or", Integer, Op::GroupNonUniformBitwiseOr),
        ("xor", Integer, Op::GroupNonUniformBitwiseXor),
        ("logical_and", Integer, Op::GroupNonUniformLogicalAnd),
        ("logical_or", Integer, Op::GroupNonUniformLogicalOr),
        ("logical_xor", Integer, Op::GroupNonUniformLogicalXor),
    ] {
        let (value, gives) = combined(name);
        for (scan, operation) in SCANS {
            let form = table.core(
                format!("sub_group_non_uniform_{scan}_{name}"),
                op,
                &[SUB_GROUP, operation, value],
            );
            form.on(&[class]).gives(gives).needs(GroupNonUniformArithmetic);
        }
        let clustered =
            [SUB_GROUP, Literal(GroupOperation::ClusteredReduce as u32), value, Count(1)];
        let form = table.core(format!("sub_group_clustered_reduce_{name}"), op, &clustered);
        form.on(&[class]).gives(gives).needs(GroupNonUniformClustered);
    }
}

/// The operand and the result of a reduction or scan by this operation.
fn combined(operation: &str) -> (Operand, Gives) {
    if operation.starts_with("logical") {
        (Predicate(0), Gives::Bool)
    } else {
        (Arg(0), Gives::Same)
    }
}

/// OpenCL C has these for sub-groups only in their non-uniform form, whose own rows are written.
fn uniform_arithmetic(table: &mut Table) {
    for (name, class, op) in [
        ("mul", Integer, Op::GroupIMulKHR),
        ("mul", Float, Op::GroupFMulKHR),
        ("and", Integer, Op::GroupBitwiseAndKHR),
        ("or", Integer, Op::GroupBitwiseOrKHR),
        ("xor", Integer, Op::GroupBitwiseXorKHR),
        ("logical_and", Integer, Op::GroupLogicalAndKHR),
        ("logical_or", Integer, Op::GroupLogicalOrKHR),
        ("logical_xor", Integer, Op::GroupLogicalXorKHR),
    ] {
        let (value, gives) = combined(name);
        for (group, scope) in [("work_group", WORK_GROUP), ("sub_group_non_uniform", SUB_GROUP)] {
            for (scan, operation) in SCANS {
                let form =
                    table.core(format!("{group}_{scan}_{name}"), op, &[scope, operation, value]);
                form.on(&[class]).gives(gives).needs(Capability::GroupUniformArithmeticKHR);
            }
        }
    }
}

fn intel_sub_groups(table: &mut Table) {
    const TWO: &[Operand] = &[Arg(0), Count(1)];
    const THREE: &[Operand] = &[Arg(0), Arg(1), Count(2)];
    for (name, op, operands) in [
        ("", Op::SubgroupShuffleINTEL, TWO),
        ("_xor", Op::SubgroupShuffleXorINTEL, TWO),
        ("_down", Op::SubgroupShuffleDownINTEL, THREE),
        ("_up", Op::SubgroupShuffleUpINTEL, THREE),
    ] {
        table
            .core(format!("intel_sub_group_shuffle{name}"), op, operands)
            .needs(Capability::SubgroupShuffleINTEL);
    }
    for suffix in ["", "_ui", "_uc", "_us", "_ul"] {
        for lanes in ["", "2", "4", "8", "16"] {
            for (verb, op, count, capability) in [
                ("read", Op::SubgroupBlockReadINTEL, 1, Capability::SubgroupBufferBlockIOINTEL),
                ("write", Op::SubgroupBlockWriteINTEL, 2, Capability::SubgroupBufferBlockIOINTEL),
                ("read", Op::SubgroupImageBlockReadINTEL, 2, Capability::SubgroupImageBlockIOINTEL),
                (
                    "write",
                    Op::SubgroupImageBlockWriteINTEL,
                    3,
                    Capability::SubgroupImageBlockIOINTEL,
                ),
            ] {
                let name = format!("intel_sub_group_block_{verb}{suffix}{lanes}");
                if oxcl_ops::lookup(&name).is_some() {
                    table.core(name, op, &[Arg(0), Arg(1), Arg(2)][..count]).needs(capability);
                }
            }
        }
    }
}

/// Both sides end with the size and the alignment of a packet.
fn pipes(table: &mut Table) {
    const PLAIN: &[Operand] = &[Arg(0), Arg(1), Arg(2), Arg(3)];
    for (name, op, operands) in [
        ("read_pipe", Op::ReadPipe, PLAIN),
        ("write_pipe", Op::WritePipe, PLAIN),
        ("read_pipe", Op::ReservedReadPipe, ALL),
        ("write_pipe", Op::ReservedWritePipe, ALL),
        ("is_valid_reserve_id", Op::IsValidReserveId, ALL),
        ("get_pipe_num_packets", Op::GetNumPipePackets, ALL),
        ("get_pipe_max_packets", Op::GetMaxPipePackets, ALL),
    ] {
        table.core(name, op, operands);
    }
    for (name, alone, together) in [
        ("reserve_read_pipe", Op::ReserveReadPipePackets, Op::GroupReserveReadPipePackets),
        ("reserve_write_pipe", Op::ReserveWritePipePackets, Op::GroupReserveWritePipePackets),
        ("commit_read_pipe", Op::CommitReadPipe, Op::GroupCommitReadPipe),
        ("commit_write_pipe", Op::CommitWritePipe, Op::GroupCommitWritePipe),
    ] {
        table.core(name, alone, ALL);
        for (group, scope) in GROUPS {
            table.core(format!("{group}_{name}"), together, &[scope, Rest(0)]);
        }
    }
}

fn enqueue(table: &mut Table) {
    const OF_BLOCK: &[Operand] = &[Invoke(0), Rest(1)];
    const OF_RANGE: &[Operand] = &[Arg(0), Invoke(1), Rest(2)];
    const LAUNCH: &[Operand] = &[
        Arg(0),
        Arg(1),
        Arg(2),
        Arg(3),
        Arg(4),
        Arg(5),
        Invoke(6),
        Arg(7),
        Arg(8),
        Arg(9),
        Sizes(10),
    ];
    for (name, op, operands) in [
        ("enqueue_kernel", Op::EnqueueKernel, LAUNCH),
        ("enqueue_marker", Op::EnqueueMarker, ALL),
        ("get_kernel_work_group_size", Op::GetKernelWorkGroupSize, OF_BLOCK),
        (
            "get_kernel_preferred_work_group_size_multiple",
            Op::GetKernelPreferredWorkGroupSizeMultiple,
            OF_BLOCK,
        ),
        ("get_kernel_sub_group_count_for_ndrange", Op::GetKernelNDrangeSubGroupCount, OF_RANGE),
        (
            "get_kernel_max_sub_group_size_for_ndrange",
            Op::GetKernelNDrangeMaxSubGroupSize,
            OF_RANGE,
        ),
        ("retain_event", Op::RetainEvent, ALL),
        ("release_event", Op::ReleaseEvent, ALL),
        ("create_user_event", Op::CreateUserEvent, ALL),
        ("is_valid_event", Op::IsValidEvent, ALL),
        ("set_user_event_status", Op::SetUserEventStatus, ALL),
        ("capture_event_profiling_info", Op::CaptureEventProfilingInfo, ALL),
        ("get_default_queue", Op::GetDefaultQueue, ALL),
    ] {
        table.core(name, op, operands).needs(Capability::DeviceEnqueue);
    }
}
