//! Tables of instructions that belong together.

use crate::x86::instructions::*;

/// By condition.
pub const SETS: [InstId; 16] = [
    Seto, Setno, Setb, Setnb, Setz, Setnz, Setbe, Setnbe, Sets, Setns, Setp, Setnp, Setl, Setnl,
    Setle, Setnle,
];
pub const MOVES: [InstId; 16] = [
    Cmovo, Cmovno, Cmovb, Cmovnb, Cmovz, Cmovnz, Cmovbe, Cmovnbe, Cmovs, Cmovns, Cmovp, Cmovnp,
    Cmovl, Cmovnl, Cmovle, Cmovnle,
];

/// For each sign of the product and the addend, and then each type, in the orders 132, 213 and 231.
#[rustfmt::skip]
pub const FMAS: [[InstId; 3]; 16] = [
    [Vfmadd132ps, Vfmadd213ps, Vfmadd231ps], [Vfmadd132pd, Vfmadd213pd, Vfmadd231pd],
    [Vfmadd132ss, Vfmadd213ss, Vfmadd231ss], [Vfmadd132sd, Vfmadd213sd, Vfmadd231sd],
    [Vfmsub132ps, Vfmsub213ps, Vfmsub231ps], [Vfmsub132pd, Vfmsub213pd, Vfmsub231pd],
    [Vfmsub132ss, Vfmsub213ss, Vfmsub231ss], [Vfmsub132sd, Vfmsub213sd, Vfmsub231sd],
    [Vfnmadd132ps, Vfnmadd213ps, Vfnmadd231ps], [Vfnmadd132pd, Vfnmadd213pd, Vfnmadd231pd],
    [Vfnmadd132ss, Vfnmadd213ss, Vfnmadd231ss], [Vfnmadd132sd, Vfnmadd213sd, Vfnmadd231sd],
    [Vfnmsub132ps, Vfnmsub213ps, Vfnmsub231ps], [Vfnmsub132pd, Vfnmsub213pd, Vfnmsub231pd],
    [Vfnmsub132ss, Vfnmsub213ss, Vfnmsub231ss], [Vfnmsub132sd, Vfnmsub213sd, Vfnmsub231sd],
];

pub fn mnemonic(id: InstId) -> String {
    format!("{id:?}").to_lowercase()
}

#[rustfmt::skip]
pub fn commutes(id: InstId) -> bool {
    matches!(
        id,
        Add | And | Or | Xor | Imul
        | Vaddps | Vaddpd | Vaddss | Vaddsd | Vmulps | Vmulpd | Vmulss | Vmulsd | Vandps | Vorps | Vxorps
        | Vpand | Vpor | Vpxor | Vpandd | Vpord | Vpxord | Vpandq | Vporq | Vpxorq
        | Vpaddb | Vpaddw | Vpaddd | Vpaddq | Vpaddsb | Vpaddsw | Vpaddusb | Vpaddusw
        | Vpmullw | Vpmulld | Vpmullq | Vpmuldq | Vpmuludq | Vpmulhw | Vpmulhuw | Vpmaddwd
        | Vpminsb | Vpminsw | Vpminsd | Vpminsq | Vpminub | Vpminuw | Vpminud | Vpminuq
        | Vpmaxsb | Vpmaxsw | Vpmaxsd | Vpmaxsq | Vpmaxub | Vpmaxuw | Vpmaxud | Vpmaxuq
        | Vpcmpeqb | Vpcmpeqw | Vpcmpeqd | Vpcmpeqq
    )
}

macro_rules! renaming {
    ($(#[$doc:meta])* $name:ident: $($from:ident $to:ident),* $(,)?) => {
        $(#[$doc])*
        pub fn $name(id: InstId) -> InstId {
            match id {
                $($from => $to,)*
                other => other,
            }
        }
    };
}

renaming! {
    /// The same operation on all 32 registers.
    evex:
    Vpand Vpandd, Vpandn Vpandnd, Vpor Vpord, Vpxor Vpxord,
    Vroundps Vrndscaleps, Vroundpd Vrndscalepd, Vroundss Vrndscaless, Vroundsd Vrndscalesd,
    Vextractf128 Vextractf32x4, Vinsertf128 Vinsertf32x4,
}

renaming! {
    /// The same operation in SSE.
    legacy:
    Vaddps Addps, Vaddpd Addpd, Vaddss Addss, Vaddsd Addsd, Vsubps Subps, Vsubpd Subpd, Vsubss Subss, Vsubsd Subsd,
    Vmulps Mulps, Vmulpd Mulpd, Vmulss Mulss, Vmulsd Mulsd, Vdivps Divps, Vdivpd Divpd, Vdivss Divss, Vdivsd Divsd,
    Vminps Minps, Vminpd Minpd, Vminss Minss, Vminsd Minsd, Vmaxps Maxps, Vmaxpd Maxpd, Vmaxss Maxss, Vmaxsd Maxsd,
    Vsqrtps Sqrtps, Vsqrtpd Sqrtpd, Vsqrtss Sqrtss, Vsqrtsd Sqrtsd,
    Vroundps Roundps, Vroundpd Roundpd, Vroundss Roundss, Vroundsd Roundsd,
    Vcmpps Cmpps, Vcmppd Cmppd, Vcmpss Cmpss, Vcmpsd Cmpsd, Vucomiss Ucomiss, Vucomisd Ucomisd,
    Vandps Andps, Vandnps Andnps, Vorps Orps, Vxorps Xorps, Vpand Pand, Vpandn Pandn, Vpor Por, Vpxor Pxor,
    Vblendps Blendps, Vpblendw Pblendw, Vblendvps Blendvps, Vblendvpd Blendvpd, Vpblendvb Pblendvb,
    Vcvtdq2ps Cvtdq2ps, Vcvtdq2pd Cvtdq2pd, Vcvttps2dq Cvttps2dq, Vcvttpd2dq Cvttpd2dq, Vcvtps2pd Cvtps2pd,
    Vcvtpd2ps Cvtpd2ps, Vcvtsi2ss Cvtsi2ss, Vcvtsi2sd Cvtsi2sd, Vcvttss2si Cvttss2si, Vcvttsd2si Cvttsd2si,
    Vcvtss2sd Cvtss2sd, Vcvtsd2ss Cvtsd2ss,
    Vmovaps Movaps, Vmovups Movups, Vmovntps Movntps, Vmovss Movss, Vmovsd Movsd, Vmovd Movd, Vmovq Movq,
    Vmovmskps Movmskps, Vmovmskpd Movmskpd, Vpmovmskb Pmovmskb,
    Vpaddb Paddb, Vpaddw Paddw, Vpaddd Paddd, Vpaddq Paddq, Vpsubb Psubb, Vpsubw Psubw, Vpsubd Psubd, Vpsubq Psubq,
    Vpaddsb Paddsb, Vpaddsw Paddsw, Vpaddusb Paddusb, Vpaddusw Paddusw,
    Vpsubsb Psubsb, Vpsubsw Psubsw, Vpsubusb Psubusb, Vpsubusw Psubusw,
    Vpmullw Pmullw, Vpmulld Pmulld, Vpmuldq Pmuldq, Vpmuludq Pmuludq, Vpmulhw Pmulhw, Vpmulhuw Pmulhuw,
    Vpmaddwd Pmaddwd, Vpmaddubsw Pmaddubsw, Vpsadbw Psadbw, Vpabsb Pabsb, Vpabsw Pabsw, Vpabsd Pabsd,
    Vpminsb Pminsb, Vpminsw Pminsw, Vpminsd Pminsd, Vpminub Pminub, Vpminuw Pminuw, Vpminud Pminud,
    Vpmaxsb Pmaxsb, Vpmaxsw Pmaxsw, Vpmaxsd Pmaxsd, Vpmaxub Pmaxub, Vpmaxuw Pmaxuw, Vpmaxud Pmaxud,
    Vpcmpeqb Pcmpeqb, Vpcmpeqw Pcmpeqw, Vpcmpeqd Pcmpeqd, Vpcmpeqq Pcmpeqq,
    Vpcmpgtb Pcmpgtb, Vpcmpgtw Pcmpgtw, Vpcmpgtd Pcmpgtd, Vpcmpgtq Pcmpgtq,
    Vpsllw Psllw, Vpslld Pslld, Vpsllq Psllq, Vpsrlw Psrlw, Vpsrld Psrld, Vpsrlq Psrlq, Vpsraw Psraw, Vpsrad Psrad,
    Vpmovsxbw Pmovsxbw, Vpmovsxbd Pmovsxbd, Vpmovsxbq Pmovsxbq, Vpmovsxwd Pmovsxwd, Vpmovsxwq Pmovsxwq,
    Vpmovsxdq Pmovsxdq, Vpmovzxbw Pmovzxbw, Vpmovzxbd Pmovzxbd, Vpmovzxbq Pmovzxbq, Vpmovzxwd Pmovzxwd,
    Vpmovzxwq Pmovzxwq, Vpmovzxdq Pmovzxdq,
    Vpacksswb Packsswb, Vpackssdw Packssdw, Vpackuswb Packuswb, Vpackusdw Packusdw,
    Vpunpcklbw Punpcklbw, Vpunpckhbw Punpckhbw, Vpunpcklwd Punpcklwd, Vpunpckhwd Punpckhwd,
    Vunpcklps Unpcklps, Vunpckhps Unpckhps, Vunpcklpd Unpcklpd, Vunpckhpd Unpckhpd,
    Vshufps Shufps, Vpshufd Pshufd, Vpshufb Pshufb, Vpalignr Palignr, Vinsertps Insertps,
    Vpinsrb Pinsrb, Vpinsrw Pinsrw, Vpinsrd Pinsrd, Vpinsrq Pinsrq,
    Vpextrb Pextrb, Vpextrw Pextrw, Vpextrd Pextrd, Vpextrq Pextrq,
}
