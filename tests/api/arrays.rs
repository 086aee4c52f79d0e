//! Host arrays.

use crate::support::*;
use ggshape::{array, prelude::*, write_safetensors};

dims!(Rows, Columns);

type Matrix = Array![Rows, Columns];

#[test]
fn sizes_are_checked() {
    assert_fails_with(
        <Array![Rows, 3]>::new([2, 2], vec![0.0; 4]),
        "an array of [Rows, 3] cannot be [2, 2]",
    );
    assert_fails_with(Matrix::new([2, 2], vec![0.0; 3]), "3 values do not make");
    assert_fails_with(Matrix::full([usize::MAX, 2], 0.0), "cannot be");
    assert_fails_with(Matrix::full([1 << 30, 1 << 30], 0.0), "cannot allocate");
    assert_eq!(<Array![Rows, 2]>::try_from(&[1.0, 2.0, 3.0, 4.0][..]).unwrap().sizes(), [2, 2]);
}

#[test]
fn arithmetic_and_statistics() {
    let a: Matrix = array![[1.0, 5.0], [5.0, -3.0]];
    assert_eq!((&a + &a) * 0.5 - a.clone() / &a, array![[0.0, 4.0], [4.0, -4.0]]);
    assert_eq!(
        (a.sum(), a.mean(), a.std(), a.min(), a.max(), a.argmax()),
        (8.0, 2.0, 11f32.sqrt(), -3.0, 5.0, Some(1))
    );
    assert!(a.map(f32::sqrt).max().is_nan() && a.map(f32::sqrt).min().is_nan());
    assert_eq!((a[[1, 1]], a[1], &a[2..]), (-3.0, 5.0, &[5.0, -3.0][..]));
}

#[test]
fn noise_is_normal_and_seeded() {
    let noise = Matrix::randn([200, 500], 7).unwrap();
    assert!(noise.mean().abs() < 0.01 && (noise.std() - 1.0).abs() < 0.01);
    assert!((noise.map(|value| f32::from(value.abs() > 2.0)).mean() - 0.0455).abs() < 0.003);
    assert!(
        noise == Matrix::randn([200, 500], 7).unwrap()
            && noise != Matrix::randn([200, 500], 8).unwrap()
    );
}

#[test]
fn printing_aligns_and_leaves_out_the_middle() {
    let cube: Array![2, 1, 2] = array![[[1.0, -20.5]], [[f32::NAN, 0.25]]];
    assert_eq!(format!("{cube:.2}"), "[[[  1.00 -20.50]]\n\n [[   NaN   0.25]]]");
    let long = <Array![Rows; Below<Rows>]>::from_fn([2000], |[at]| at as u32).unwrap();
    assert_eq!(long.to_string(), "[   0    1    2 ... 1997 1998 1999]");
    assert_eq!(<Array![1]>::full([1], 2e-7).unwrap().to_string(), "[2.0000e-7]");
    assert_eq!(Matrix::full([0, 3], 0.0).unwrap().to_string(), "[]");
}

/// As NumPy writes it.
fn npy(descr: &str, is_fortran: &str, shape: &str, data: &[u8]) -> Vec<u8> {
    let header =
        format!("{{'descr': '{descr}', 'fortran_order': {is_fortran}, 'shape': {shape}, }}");
    [b"\x93NUMPY\x01\x00\x76\x00", format!("{header:117}\n").as_bytes(), data].concat()
}

#[test]
fn npy_files_in_any_order_and_type_are_read() {
    let expected: Matrix = array![[1.0, 2.0, 3.0], [4.0, 5.0, 6.0]];
    let columns_first =
        npy(">i8", "True", "(2, 3)", &[1i64, 4, 2, 5, 3, 6].map(i64::to_be_bytes).concat());
    assert_eq!(Matrix::from_npy(&columns_first).unwrap(), expected);
    (0..columns_first.len())
        .for_each(|len| assert!(Matrix::from_npy(&columns_first[..len]).is_err()));

    let halves = npy("<f8", "False", "(1,)", &0.5f64.to_le_bytes());
    assert_eq!(*<Array![1]>::from_npy(&halves).unwrap(), [0.5]);
    assert_fails_with(<Array![1; Below<9>]>::from_npy(&halves), "0.5 is no index");
    assert_fails_with(Matrix::from_npy(&halves), "cannot be [1]");
    assert_fails_with(
        Matrix::from_npy(&npy("<c8", "False", "(1, 1)", &[0; 8])),
        r#""<c8" is not supported"#,
    );
    assert!(
        Matrix::from_npy(&npy("<f4", "False", "(4000000000000, 4000000000000)", &[0; 4])).is_err()
    );
}

#[test]
fn what_is_written_reads_back() {
    let folder = tempfile::tempdir().unwrap();
    let [npy, safetensors] = ["a.npy", "a.safetensors"].map(|name| folder.path().join(name));
    let (floats, ids): (Matrix, Array![2; Below<9>]) =
        (Array::randn([3, 2], 0).unwrap(), array![8, 0]);
    floats.write_npy(&npy).unwrap();
    write_safetensors(&safetensors, &[("floats", &floats), ("ids", &ids)]).unwrap();
    assert_eq!(Matrix::read_npy(&npy).unwrap(), floats);
    assert_eq!(Matrix::read_safetensors(&safetensors, "floats").unwrap(), floats);
    assert_eq!(Array::read_safetensors(&safetensors, "ids").ok(), Some(ids));
    assert_fails_with(Matrix::read_safetensors(&safetensors, "absent"), "absent");
}
