use crate::support::*;
use ggshape_models::vision::{ImageFile, Images, Normalization, read_image};
use std::fs;

#[test]
fn every_form_of_a_picture_reads_as_its_clean_form() {
    for form in ["palette.png", "rgba.png", "rotated.png"] {
        assert_eq!(picture(form), picture("clean.png"), "{form}");
    }
    for form in ["grey.png", "grey-16.png"] {
        assert_eq!(picture(form), picture("grey-clean.png"), "{form}");
    }
}

#[test]
fn a_file_is_read_by_its_contents() {
    let folder = tempfile::tempdir().unwrap();
    let (path, bytes) = (folder.path().join("x.jpg"), fs::read(fixture("clean.png")).unwrap());
    fs::write(&path, &bytes).unwrap();
    assert_eq!(read_image(&path).unwrap(), picture("clean.png"));
    for damaged in [&bytes[..bytes.len() / 2], b"words", b""] {
        fs::write(&path, damaged).unwrap();
        assert_refused(read_image(&path), "x.jpg");
    }
}

#[test]
fn a_huge_image_is_refused_from_its_header() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("huge.bmp");
    ImageFile::new(&path, (70, 45), &[]).unwrap().write(&picture("clean.png")).unwrap();
    let mut bytes = fs::read(&path).unwrap();
    bytes[18..26].copy_from_slice([20_000u32.to_le_bytes(); 2].as_flattened());
    fs::write(&path, bytes).unwrap();
    assert_refused(read_image(&path), "20000x20000, and the limit is 100000000 pixels");
}

#[test]
fn values_are_rounded_and_clamped_on_the_way_out() {
    let clean = picture("clean.png");
    let array = Normalization::SIGNED.to_array(&clean).unwrap();
    assert_eq!(Normalization::SIGNED.to_images(&array).unwrap(), [clean]);

    let levels = [-40.0, 7.4, 7.6, 300.0, 254.6, 0.4].map(|level| level / 255.0);
    let mut array = Images::new([2, 3, 1, 1], levels.into()).unwrap();
    let images = Normalization::UNIT.to_images(&array).unwrap();
    assert_eq!([images[0][(0, 0)].0, images[1][(0, 0)].0], [[0, 7, 8], [255, 255, 0]]);
    array[[0, 0, 0, 0]] = f32::NAN;
    assert_refused(Normalization::UNIT.to_images(&array), "not finite");
}

#[test]
fn an_output_is_checked_first_and_appears_only_when_written() {
    let (folder, clean) = (tempfile::tempdir().unwrap(), picture("clean.png"));
    let file = |name: &str, size| ImageFile::new(folder.path().join(name), size, &[]);
    assert_refused(file("out.tiff", (8, 8)), "must end in .png");
    assert_refused(file("absent/out.png", (8, 8)), "cannot write");
    assert_refused(file("out.jpg", (70_000, 8)), "cannot write");

    let names = ["a.png", "a.bmp", "a.webp", "a.gif", "a.JPG"];
    let files = names.map(|name| file(name, clean.dimensions()).unwrap());
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 0);
    for (name, file) in names.into_iter().zip(files) {
        file.write(&clean).unwrap();
        let back = read_image(folder.path().join(name)).unwrap();
        let error: usize = back.iter().zip(&*clean).map(|(a, b)| usize::from(a.abs_diff(*b))).sum();
        assert!(error <= if name == "a.JPG" { 5 * clean.len() } else { 0 }, "{name}: {error}");
    }
}
