use crate::support::*;
use ggshape::prelude::*;
use ggshape_models::vision::{Classifier, Preprocessing, ResNet, RgbImage, dims::*, read_image};
use serde_json::json;
use std::path::Path;

/// Gives the top class's label.
fn matches_timm(folder: &Path, image: &RgbImage) -> String {
    let pixels = Preprocessing::of(&open(folder)).unwrap().apply(image).unwrap();
    // One step of an 8-bit pixel would be over a thousand times this.
    assert_within(&pixels, &recorded(folder, "pixels"), 1e-6);
    let expected = recorded(folder, "logits");
    assert_within(&runner::<ResNet>(open(folder)).unwrap().run(&pixels).unwrap(), &expected, 1e-4);

    let best = Classifier::new(open(folder), Options::new()).unwrap().classify(image, 5).unwrap();
    let odds = expected.map(|logit| (logit - expected.max()).exp());
    assert_eq!((Some(best[0].index), best.len()), (expected.argmax(), odds.len().min(5)));
    assert!(best.is_sorted_by(|a, b| a.score >= b.score));
    assert!(best.iter().all(|class| (class.score - odds[class.index] / odds.sum()).abs() < 1e-4));
    best[0].label.clone()
}

#[test]
fn both_kinds_of_block_match_timm() {
    let [imagenet, own] =
        ["basic", "bottleneck"].map(|name| matches_timm(&fixture(name), &picture("clean.png")));
    assert!(include_str!("../../src/vision/imagenet.txt").lines().any(|name| name == imagenet));
    assert!(["ash", "birch", "cedar"].contains(&&*own));
}

#[test]
#[ignore = "needs real checkpoints"]
fn resnet18_and_resnet50_match_timm() {
    let [png, jpeg] = ["photo.png", "photo.jpg"].map(|name| read_image(real(name)).unwrap());
    for folder in ["resnet18.a1_in1k", "resnet50.a1_in1k"].map(real) {
        println!("{}", matches_timm(&folder, &png));
        // The PNG holds what PIL decodes the JPEG to, and JPEG decoders may round differently.
        let mut classifier = Classifier::new(open(&folder), Options::new()).unwrap();
        let [theirs, ours] = [&png, &jpeg].map(|image| classifier.classify(image, 5).unwrap());
        let gaps = theirs.iter().zip(&ours).map(|(a, b)| (a.score - b.score).abs());
        let gap = gaps.fold(0.0, f32::max);
        println!("decoding the JPEG here moves a probability by {gap:.1e}");
        assert!(theirs[0].index == ours[0].index && gap < 0.01);
    }
}

#[test]
fn a_batch_gives_what_each_image_gives() {
    let mut runner = runner::<ResNet>(open(&fixture("bottleneck"))).unwrap();
    let both = <Array![Batch, 3, Height, Width]>::randn([2, 3, 37, 50], 0).unwrap();
    let second = Array::new([1, 3, 37, 50], both[both.len() / 2..].to_vec()).unwrap();
    let row = Array::new([1, 3], runner.run(&both).unwrap()[3..].to_vec()).unwrap();
    assert_within(&row, &runner.run(&second).unwrap(), 1e-5);
}

#[test]
fn a_variant_that_computes_something_else_is_refused() {
    for (key, value) in [
        ("architecture", json!("resnet18d")),
        ("architecture", json!("resnext50_32x4d")),
        ("global_pool", json!("max")),
        ("model_args.act_layer", json!("silu")),
        ("model_args.output_stride", json!(8)),
        ("model_args.aa_layer", json!("avg")),
        ("model_args.avg_down", json!(true)),
        ("pretrained_cfg.crop_mode", json!("border")),
        ("pretrained_cfg.crop_pct", json!(0)),
        ("pretrained_cfg.interpolation", json!("random")),
        ("pretrained_cfg.input_size", json!([1, 28, 28])),
        ("label_names", json!(["too few"])),
    ] {
        let outcome = Classifier::new(altered("basic", key, value), Options::new());
        assert_refused(outcome, key.rsplit('.').next().unwrap());
    }
}

#[test]
fn a_damaged_block_is_blamed_for_what_it_lacks() {
    let outcome = runner::<ResNet>(without("bottleneck", "layer2.1.conv3"));
    let message = outcome.err().unwrap().to_string();
    assert!(message.contains("missing     layer2.1.conv3.weight") && message.lines().count() == 2);
}

#[test]
fn a_class_without_a_name_goes_by_its_index() {
    let checkpoint = altered("bottleneck", "label_names", json!({"1": "birch"}));
    let mut classifier = Classifier::new(checkpoint, Options::new()).unwrap();
    let mut all = classifier.classify(&RgbImage::new(1, 9000), 5).unwrap();
    all.sort_by_key(|class| class.index);
    assert_eq!(all.iter().map(|class| &class.label).collect::<Vec<_>>(), ["0", "birch", "2"]);
}
