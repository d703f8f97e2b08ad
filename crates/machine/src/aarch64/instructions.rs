//! The instructions that selection uses, with their fixed bits from Arm's reference manual.

/// Which fields an instruction has. Registers go to `Rd`, `Rn`, `Rm` and `Ra` in turn, unless it says otherwise.
#[derive(Clone, Copy)]
pub enum Format {
    Fixed,
    General,
    /// `Rd, Rm`
    Move,
    /// `Rn, Rm`
    Compare,
    /// `Rn`
    Jump,
    /// `Rd` and 16 bits.
    Wide,
    /// `Rd, Rn`, where a field goes to, and its length. It comes from bit 0.
    Field,
    Access,
    /// `Rt, Rt2`, at a register and a small multiple of their size.
    Pair,
    /// At an address that is one register.
    Ordered,
    /// It has the size of its narrowest lanes.
    Lanes,
    LeftShift,
    RightShift,
    /// The bits of the scalar form. Those in the table are of the vector form.
    Float(u32),
    /// It names a lane.
    Element,
    /// One lane of `Rt`, at the address in `Rn`.
    LaneAccess,
}

macro_rules! instructions {
    ($($format:expr => $($name:ident $bits:literal),*;)*) => {
        /// One for vectors or floats ends in `V`.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum Id { $($($name,)*)* }

        impl Id {
            pub fn encoding(self) -> (u32, Format) {
                use Format::*;
                match self { $($(Self::$name => ($bits, $format),)*)* }
            }
        }
    };
}

instructions! {
    Fixed => Nop 0xd503_201f, Dmb 0xd503_3bbf, Mrs 0xd53b_e040;
    General => Add 0x0b00_0000, Sub 0x4b00_0000, Subs 0x6b00_0000, And 0x0a00_0000, Orr 0x2a00_0000, Eor 0x4a00_0000, Mul 0x1b00_7c00,
        Madd 0x1b00_0000, Msub 0x1b00_8000, Sdiv 0x1ac0_0c00, Udiv 0x1ac0_0800, Umulh 0x9bc0_7c00, Smulh 0x9b40_7c00,
        Lsl 0x1ac0_2000, Lsr 0x1ac0_2400, Asr 0x1ac0_2800, Ror 0x1ac0_2c00, Extr 0x1380_0000,
        Clz 0x5ac0_1000, Rbit 0x5ac0_0000, Rev 0x5ac0_0800,
        Csel 0x1a80_0000, Csinc 0x1a80_0400, Cset 0x1a9f_07e0, Csetm 0x5a9f_03e0;
    Move => Mov 0x2a00_03e0, Mvn 0x2a20_03e0, Neg 0x4b00_03e0;
    Compare => Cmp 0x6b00_001f, Cmn 0x2b00_001f, Tst 0x6a00_001f, FcmpV 0x1e20_2000;
    Jump => Br 0xd61f_0000, Ret 0xd65f_0000;
    Wide => Movz 0x5280_0000, Movn 0x1280_0000, Movk 0x7280_0000;
    Field => Sbfx 0x1300_0000, Ubfx 0x5300_0000, Sbfiz 0x1300_0000;
    Access => Str 0x3800_0000, Ldr 0x3840_0000, Ldrs 0x3880_0000, Prfm 0x3880_0000;
    Pair => Stp 0x2900_0000, Ldp 0x2940_0000;
    Ordered => Ldxr 0x085f_7c00, Ldaxr 0x085f_fc00, Ldar 0x08df_fc00, Stxr 0x0800_7c00, Stlxr 0x0800_fc00, Stlr 0x089f_fc00;
    Lanes => AddV 0x4e20_8400, SubV 0x6e20_8400, MulV 0x4e20_9c00, MlaV 0x4e20_9400,
        SminV 0x4e20_6c00, SmaxV 0x4e20_6400, UminV 0x6e20_6c00, UmaxV 0x6e20_6400, UmaxpV 0x6e20_a400,
        SshlV 0x4e20_4400, UshlV 0x6e20_4400, SqaddV 0x4e20_0c00, UqaddV 0x6e20_0c00, SqsubV 0x4e20_2c00, UqsubV 0x6e20_2c00,
        CmeqV 0x6e20_8c00, CmgtV 0x4e20_3400, CmgeV 0x4e20_3c00, CmhiV 0x6e20_3400, CmhsV 0x6e20_3c00,
        SmullV 0x0e20_c000, Smull2V 0x4e20_c000, UmullV 0x2e20_c000, Umull2V 0x6e20_c000, UmlalV 0x2e20_8000,
        AbsV 0x4e20_b800, NegV 0x6e20_b800, ClzV 0x6e20_4800, CntV 0x4e20_5800, XtnV 0x0e21_2800,
        UaddlpV 0x6e20_2800, AddvV 0x4e31_b800, AddpV 0x5e31_b800,
        AndV 0x4e20_1c00, BicV 0x4e60_1c00, OrrV 0x4ea0_1c00, OrnV 0x4ee0_1c00, EorV 0x6e20_1c00, MvnV 0x6e20_5800,
        BslV 0x6e60_1c00, BitV 0x6ea0_1c00, BifV 0x6ee0_1c00, MoviV 0x4f00_e400,
        Zip1V 0x4e00_3800, Zip2V 0x4e00_7800, Uzp1V 0x4e00_1800, Uzp2V 0x4e00_5800, Trn1V 0x4e00_2800, Trn2V 0x4e00_6800,
        Rev16V 0x4e20_1800, Rev32V 0x6e20_0800, Rev64V 0x4e20_0800, ExtV 0x6e00_0000, TblV 0x4e00_0000, TbxV 0x4e00_1000;
    LeftShift => ShlV 0x4f00_5400, SshllV 0x0f00_a400, UshllV 0x2f00_a400, Sshll2V 0x4f00_a400, Ushll2V 0x6f00_a400;
    RightShift => SshrV 0x4f00_0400, UshrV 0x6f00_0400, SsraV 0x4f00_1400, UsraV 0x6f00_1400;
    Element => DupV 0x4e00_0400, InsV 0x6e00_0400, UmovV 0x0e00_3c00;
    LaneAccess => Ld1V 0x0d40_0000;
    Float(0) => FcmeqV 0x4e20_e400, FcmgeV 0x6e20_e400, FcmgtV 0x6ea0_e400,
        FcvtlV 0x0e21_7800, Fcvtl2V 0x4e21_7800, FcvtnV 0x0e21_6800, Fcvtn2V 0x4e21_6800;
    // The other form takes one lane of the last register.
    Float(0x4f80_1000) => FmlaV 0x4e20_cc00; Float(0x4f80_5000) => FmlsV 0x4ea0_cc00;
    Float(0x1e20_2800) => FaddV 0x4e20_d400; Float(0x1e20_3800) => FsubV 0x4ea0_d400;
    Float(0x1e20_0800) => FmulV 0x6e20_dc00; Float(0x1e20_1800) => FdivV 0x6e20_fc00;
    Float(0x1e20_7800) => FminnmV 0x4ea0_c400; Float(0x1e20_6800) => FmaxnmV 0x4e20_c400;
    Float(0x1e21_4000) => FnegV 0x6ea0_f800; Float(0x1e20_c000) => FabsV 0x4ea0_f800;
    Float(0x1e21_c000) => FsqrtV 0x6ea1_f800; Float(0x1e24_4000) => FrintnV 0x4e21_8800;
    Float(0x1e25_4000) => FrintmV 0x4e21_9800; Float(0x1e24_c000) => FrintpV 0x4ea1_8800;
    Float(0x1e25_c000) => FrintzV 0x4ea1_9800;
    Float(0x1e22_0000) => ScvtfV 0x4e21_d800; Float(0x1e23_0000) => UcvtfV 0x6e21_d800;
    Float(0x1e38_0000) => FcvtzsV 0x4ea1_b800; Float(0x1e39_0000) => FcvtzuV 0x6ea1_b800;
    Float(0x1f00_0000) => FmaddV 0; Float(0x1f00_8000) => FmsubV 0; Float(0x1e20_0c00) => FcselV 0;
    Float(0x1e22_4000) => FcvtV 0; Float(0x1e26_0000) => FmovV 0;
}

pub use Id::*;
