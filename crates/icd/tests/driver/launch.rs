//! Ranges, arguments and their errors.

use crate::harness::*;

#[test]
fn a_kernel_sees_its_offset_and_its_group() {
    let source = "kernel void k(global int *out) {
        out[get_global_id(0) - 100] = get_global_id(0) * 10 + get_group_id(0);
    }";
    let range = NdRange { offset: vec![100], ..range(&[6], &[3]) };
    assert_eq!(run(source, "", range, &[0; 6]), [1000, 1010, 1020, 1031, 1041, 1051]);
}
