// Reads and writes of images in linear memory. `src/image.rs` unpacks the descriptor into:
//
//   encoding  channel order, channel type, texel size, and whether offsets need 64 bits
//   texels    the first byte of the mip level
//   size      the level's width, height and depth; the layers of an array count as its depth
//   pitch     the bytes between rows and between slices
//   axes      how many of x, y and z the sampler applies to
//
// Colours travel as bits. Every branch but a bounds check is on the encoding or the sampler, so it
// is uniform, and folds away in code that is specialised on them.

#define IMAGE_ADDRESSING_BITS 0xe

static uint image_channel_bits(uint type) {
    bool is_byte = (type == CLK_SNORM_INT8) | (type == CLK_UNORM_INT8) | (type == CLK_SIGNED_INT8) |
                   (type == CLK_UNSIGNED_INT8);
    bool is_word = (type == CLK_FLOAT) | (type == CLK_SIGNED_INT32) | (type == CLK_UNSIGNED_INT32);
    return is_byte ? 8 : is_word ? 32 : 16;
}

static bool image_is_snorm(uint type) { return (type == CLK_SNORM_INT8) | (type == CLK_SNORM_INT16); }

static bool image_is_unorm(uint type) { return (type == CLK_UNORM_INT8) | (type == CLK_UNORM_INT16); }

static bool image_is_signed(uint type) {
    return (type >= CLK_SIGNED_INT8) & (type <= CLK_SIGNED_INT32);
}

static bool image_is_srgb(uint order) { return (order == CLK_sRGBA) | (order == CLK_sBGRA); }

// The greatest value that a channel stores.
static uint image_channel_max(uint type) {
    return UINT_MAX >> (32 - image_channel_bits(type) + (image_is_snorm(type) | image_is_signed(type)));
}

static bool image_contains(int4 size, int4 at) {
    return ((uint)at.x < (uint)size.x) & ((uint)at.y < (uint)size.y) & ((uint)at.z < (uint)size.z);
}

static int4 image_clamp(int4 size, int4 at) { return min(max(at, 0), size - 1); }

static global uchar *image_address(uint4 encoding, global uchar *texels, ulong2 pitch, int4 at) {
    if (encoding.w) return texels + (at.x * (long)encoding.z + at.y * (long)pitch.x + at.z * (long)pitch.y);
    return texels + (at.x * (int)encoding.z + at.y * (int)pitch.x + at.z * (int)pitch.y);
}

static uint4 image_load(uint texel_size, global uchar *texel) {
    switch (texel_size) {
    case 1: return (uint4)(*texel, 0, 0, 0);
    case 2: return (uint4)(*(global ushort *)texel, 0, 0, 0);
    case 4: return (uint4)(*(global uint *)texel, 0, 0, 0);
    case 8: return (uint4)(*(global uint2 *)texel, 0, 0);
    default: return *(global uint4 *)texel;
    }
}

static void image_store(uint texel_size, global uchar *texel, uint4 words) {
    switch (texel_size) {
    case 1: *texel = words.x; break;
    case 2: *(global ushort *)texel = words.x; break;
    case 4: *(global uint *)texel = words.x; break;
    case 8: *(global uint2 *)texel = words.xy; break;
    default: *(global uint4 *)texel = words;
    }
}

// A texel's channels in memory order, each extended to 32 bits.
static uint4 image_unpack(uint type, uint4 words) {
    uint bits = image_channel_bits(type);
    if (bits == 32) return words;
    uint4 channels = bits == 8 ? (words.xxxx >> (uint4)(0, 8, 16, 24)) & 0xff
                               : (words.xxyy >> (uint4)(0, 16, 0, 16)) & 0xffff;
    if (image_is_snorm(type) | image_is_signed(type))
        return as_uint4(as_int4(channels << (32 - bits)) >> (int)(32 - bits));
    return channels;
}

static uint4 image_pack(uint type, uint4 channels) {
    uint bits = image_channel_bits(type);
    if (bits == 32) return channels;
    uint4 c = channels & (UINT_MAX >> (32 - bits));
    if (bits == 16) return (uint4)(c.x | c.y << 16, c.z | c.w << 16, 0, 0);
    return (uint4)(c.x | c.y << 8 | c.z << 16 | c.w << 24, 0, 0, 0);
}

// Channels that are all zero give the border colour of their order.
static uint4 image_to_rgba(uint order, uint4 c, uint one) {
    switch (order) {
    case CLK_R: case CLK_DEPTH: return (uint4)(c.x, 0, 0, one);
    case CLK_A: return (uint4)(0, 0, 0, c.x);
    case CLK_RG: return (uint4)(c.xy, 0, one);
    case CLK_RA: return (uint4)(c.x, 0, 0, c.y);
    case CLK_BGRA: case CLK_sBGRA: return c.zyxw;
    case CLK_ARGB: return c.yzwx;
    case CLK_ABGR: return c.wzyx;
    case CLK_INTENSITY: return c.xxxx;
    case CLK_LUMINANCE: return (uint4)(c.xxx, one);
    default: return c;
    }
}

static uint4 image_from_rgba(uint order, uint4 color) {
    switch (order) {
    case CLK_A: case CLK_ABGR: return color.wzyx;
    case CLK_RA: return color.xwzy;
    case CLK_BGRA: case CLK_sBGRA: return color.zyxw;
    case CLK_ARGB: return color.wxyz;
    default: return color;
    }
}

// The start of Newton's iteration for both of sRGB's roots, x^(2/5) and x^(5/12).
static float4 image_three_eighths_power(float4 x) {
    float4 root = sqrt(x);
    return sqrt(root * sqrt(root));
}

static float4 image_srgb_to_linear(float4 encoded) {
    float4 x = (encoded + 0.055f) / 1.055f, square = x * x, y = image_three_eighths_power(x);
    for (int step = 0; step < 3; step++) y += 0.2f * (square / ((y * y) * (y * y)) - y);
    return encoded <= 0.04045f ? encoded / 12.92f : square * y;
}

static float4 image_linear_to_srgb(float4 x) {
    float4 cube = x * sqrt(sqrt(x)), y = image_three_eighths_power(x);
    for (int step = 0; step < 4; step++) y += (1.0f / 3) * (cube / (y * y) - y);
    return x < 0.0031308f ? 12.92f * x : 1.055f * y - 0.055f;
}

// Normalized channels keep their integer scale until `image_color`, so a filter scales only once.
static float4 image_to_float(uint4 encoding, uint4 words) {
    uint type = encoding.y;
    uint4 channels = image_unpack(type, words);
    if (type == CLK_FLOAT) return as_float4(channels);
    if (type == CLK_HALF_FLOAT) return convert_float4(as_half4(convert_ushort4(channels)));
    int4 levels = as_int4(channels);
    if (image_is_snorm(type)) levels = max(levels, -(int)image_channel_max(type));
    float4 values = convert_float4(levels);
    if (image_is_srgb(encoding.x)) values.xyz = 255 * image_srgb_to_linear(values / 255).xyz;
    return values;
}

static uint4 image_color(uint4 encoding, float4 values) {
    uint type = encoding.y;
    if (image_is_snorm(type) | image_is_unorm(type)) {
        // The reciprocal in two parts rounds as a division does. Programs scale a level back and truncate it.
        float greatest = image_channel_max(type), high = 1.0f / (greatest + 1);
        values = mad(values, high, values * (high / greatest));
    }
    return image_to_rgba(encoding.x, as_uint4(values), as_uint(1.0f));
}

static uint4 image_decode(uint4 encoding, uint4 words, int as_floats) {
    if (as_floats) return image_color(encoding, image_to_float(encoding, words));
    return image_to_rgba(encoding.x, image_unpack(encoding.y, words), 1);
}

// A read at integer coordinates. Outside the image it touches no memory, whatever the sampler says.
uint4 __oxcl_image_read(uint4 encoding, global uchar *texels, int4 size, ulong2 pitch, int axes,
                        uint sampler, int4 at, int as_floats) {
    uint addressing = sampler & IMAGE_ADDRESSING_BITS;
    bool has_border = (addressing == CLK_ADDRESS_NONE) | (addressing == CLK_ADDRESS_CLAMP);
    int4 clamped = image_clamp(size, at);
    if (axes < 3) at.z = clamped.z;
    if (!has_border) at = clamped;
    uint4 words = 0;
    if (!has_border | image_contains(size, at))
        words = image_load(encoding.z, image_address(encoding, texels, pitch, at));
    return image_decode(encoding, words, as_floats);
}

// A read at floating-point coordinates.
uint4 __oxcl_image_sample(uint4 encoding, global uchar *texels, int4 size, ulong2 pitch, int axes,
                          uint sampler, float4 at, int as_floats) {
    uint addressing = sampler & IMAGE_ADDRESSING_BITS;
    bool is_linear = (as_floats != 0) & ((sampler & CLK_FILTER_LINEAR) != 0);
    float4 u = at;
    if (addressing == CLK_ADDRESS_REPEAT) u -= floor(u);
    if (addressing == CLK_ADDRESS_MIRRORED_REPEAT) u = fabs(u - 2 * rint(0.5f * u));
    if (sampler & CLK_NORMALIZED_COORDS_TRUE) u *= convert_float4(size);
    if (is_linear) u -= 0.5f;
    if (axes < 3) u.z = rint(at.z);
    if (axes < 2) u.y = 0;

    float4 whole = floor(u), fraction = u - whole;
    whole = whole < 0x1p30f ? whole : 0x1p30f;
    int4 low = convert_int4(whole > -2.0f ? whole : -2.0f);
    if (axes < 3) low.z = image_clamp(size, low).z;
    int4 high = low + 1;
    if (addressing == CLK_ADDRESS_REPEAT) {
        low = low < 0 ? low + size : low >= size ? low - size : low;
        high = high >= size ? high - size : high;
    }

    float4 sum = 0;
    int corners = is_linear ? 1 << axes : 1;
#pragma unroll
    for (int corner = 0; corner < corners; corner++) {
        int4 is_high = (corner & (int4)(1, 2, 4, 8)) != 0;
        int4 index = is_high ? high : low;
        uint4 words = image_load(encoding.z, image_address(encoding, texels, pitch, image_clamp(size, index)));
        if (addressing == CLK_ADDRESS_CLAMP) words &= -(uint)image_contains(size, index);
        if (!as_floats) {
            sum = as_float4(words);
            continue;
        }
        float4 values = image_to_float(encoding, words), weights = is_high ? fraction : 1 - fraction;
        float weight = axes == 1 ? weights.x : weights.x * (axes == 2 ? weights.y : weights.y * weights.z);
        sum = !is_linear ? values : corner == 0 ? weight * values : mad((float4)weight, values, sum);
    }
    return as_floats ? image_color(encoding, sum) : image_decode(encoding, as_uint4(sum), 0);
}

static uint4 image_from_float(uint4 encoding, float4 values) {
    uint type = encoding.y;
    if (type == CLK_FLOAT) return as_uint4(values);
    if (type == CLK_HALF_FLOAT) return convert_uint4(as_ushort4(convert_half4(values)));
    float greatest = image_channel_max(type), least = 0;
    if (image_is_snorm(type)) {
        values = isnan(values) ? 0.0f : values;
        least = -greatest - 1;
    }
    if (image_is_srgb(encoding.x)) values.xyz = image_linear_to_srgb(fmin(fmax(values, 0.0f), 1.0f)).xyz;
    values *= greatest;
    values = values > least ? values : least;
    return as_uint4(convert_int4(rint(values < greatest ? values : greatest)));
}

// A write outside the image is dropped.
void __oxcl_image_write(uint4 encoding, global uchar *texels, int4 size, ulong2 pitch, int axes,
                        int4 at, uint4 color, int from_floats) {
    if (axes < 3) at.z = image_clamp(size, at).z;
    uint4 channels = image_from_rgba(encoding.x, color);
    uint greatest = image_channel_max(encoding.y);
    if (from_floats)
        channels = image_from_float(encoding, as_float4(channels));
    else if (image_is_signed(encoding.y))
        channels = as_uint4(clamp(as_int4(channels), (int)~greatest, (int)greatest));
    else
        channels = min(channels, greatest);
    uint4 words = image_pack(encoding.y, channels);
    if (image_contains(size, at)) image_store(encoding.z, image_address(encoding, texels, pitch, at), words);
}

// The level of detail for these derivatives of normalized coordinates.
float __oxcl_image_gradient_level(int4 size, float4 along_x, float4 along_y) {
    float4 x = along_x * convert_float4(size), y = along_y * convert_float4(size);
    return 0.5f * log2(fmax(dot(x, x), dot(y, y)));
}
