// cl_amd_media_ops and cl_amd_media_ops2, on their instructions. The back end finds the rest in the portable bodies.

__attribute__((const)) uint v_alignbit(uint, uint, uint) __asm("gcn.v_alignbit_b32");
__attribute__((const)) uint v_alignbyte(uint, uint, uint) __asm("gcn.v_alignbyte_b32");
__attribute__((const)) uint v_lerp(uint, uint, uint) __asm("gcn.v_lerp_u8");
__attribute__((const)) uint v_sad_u8(uint, uint, uint) __asm("gcn.v_sad_u8");
__attribute__((const)) uint v_sad_hi_u8(uint, uint, uint) __asm("gcn.v_sad_hi_u8");
__attribute__((const)) uint v_sad_u16(uint, uint, uint) __asm("gcn.v_sad_u16");
__attribute__((const)) uint v_msad_u8(uint, uint, uint) __asm("gcn.v_msad_u8");
__attribute__((const)) ulong v_mqsad(ulong, uint, ulong) __asm("gcn.v_mqsad_pk_u16_u8");
__attribute__((const)) uint v_bfe_u32(uint, uint, uint) __asm("gcn.v_bfe_u32");
__attribute__((const)) int v_bfe_i32(int, uint, uint) __asm("gcn.v_bfe_i32");
__attribute__((const)) float v_med3(float, float, float) __asm("gcn.v_med3_f32");

uint amd_bitalign(uint high, uint low, uint count) { return v_alignbit(high, low, count); }
uint amd_bytealign(uint high, uint low, uint count) { return v_alignbyte(high, low, count & 3); }
uint amd_lerp(uint a, uint b, uint round_up) { return v_lerp(a, b, round_up); }
uint amd_sad(uint a, uint b, uint sum) { return v_sad_u8(a, b, sum); }
uint amd_sadhi(uint a, uint b, uint sum) { return v_sad_hi_u8(a, b, sum); }
uint amd_sadw(uint a, uint b, uint sum) { return v_sad_u16(a, b, sum); }
uint amd_msad(uint a, uint reference, uint sum) { return v_msad_u8(a, reference, sum); }
ulong amd_mqsad(ulong a, uint reference, ulong sums) { return v_mqsad(a, reference, sums); }
uint amd_bfe(uint x, uint offset, uint width) { return v_bfe_u32(x, offset, width); }
int amd_bfe(int x, uint offset, uint width) { return v_bfe_i32(x, offset, width); }
float amd_median3(float a, float b, float c) { return v_med3(a, b, c); }
