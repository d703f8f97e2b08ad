//! The keywords, types and macros of the language that are worth offering to someone who types.
//!
//! The compiler makes these only when they are named, so it has no list. Each is looked up like any
//! other name, and those that the dialect lacks come to nothing.

/// Each word of the first list is joined to each of the second, in which `-` stands for nothing.
const WORDS: [(&str, &str); 15] = [
    (
        "bool break case const continue default do else enum extern false for goto if inline restrict \
         return signed sizeof static struct switch true typedef union unsigned vec_step void volatile \
         while size_t ptrdiff_t intptr_t uintptr_t sampler_t event_t queue_t clk_event_t ndrange_t \
         reserve_id_t cl_mem_fence_flags memory_order memory_scope NULL INFINITY NAN MAXFLOAT CHAR_BIT \
         UCHAR_MAX USHRT_MAX UINT_MAX ULONG_MAX __OPENCL_C_VERSION__ __attribute__",
        "-",
    ),
    ("- __", "kernel global local constant private read_only write_only read_write"),
    ("char uchar short ushort int uint long ulong half float double", "- 2 3 4 8 16"),
    ("image", "1d_t 1d_array_t 1d_buffer_t 2d_t 2d_array_t 2d_depth_t 2d_array_depth_t 3d_t"),
    ("atomic_", "int uint long ulong float double flag"),
    ("memory_order_", "relaxed acquire release acq_rel seq_cst"),
    ("memory_scope_", "work_item sub_group work_group device all_devices"),
    ("CLK_LOCAL CLK_GLOBAL CLK_IMAGE", "_MEM_FENCE"),
    ("CLK_NORMALIZED_COORDS_", "TRUE FALSE"),
    ("CLK_ADDRESS_", "NONE CLAMP CLAMP_TO_EDGE REPEAT MIRRORED_REPEAT"),
    ("CLK_FILTER_", "NEAREST LINEAR"),
    ("CHAR SHRT INT LONG", "_MIN _MAX"),
    ("HALF FLT DBL", "_MIN _MAX _EPSILON"),
    ("M_E M_LOG2E M_LOG10E M_LN2 M_LN10 M_SQRT2 M_SQRT1_2", "- _F"),
    ("M_PI M_PI_2 M_PI_4 M_1_PI M_2_PI M_2_SQRTPI", "- _F"),
];

/// With `also`, so that the word under the cursor is known even if it is not listed.
pub fn words(also: &str) -> Vec<String> {
    let joined = WORDS.iter().flat_map(|(starts, ends)| {
        starts.split(' ').flat_map(|start| ends.split(' ').map(move |end| [start, end].concat()))
    });
    let mut words: Vec<_> = joined.map(|word| word.replace('-', "")).collect();
    if !also.is_empty() && !words.iter().any(|word| word == also) {
        words.push(also.into());
    }
    words
}
