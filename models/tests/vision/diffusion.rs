use crate::support::*;
use ggshape::prelude::*;
use ggshape_models::vision::{Autoencoder, RgbImage, UNet, Vae};
use serde_json::json;
use std::path::Path;

fn vae_matches_diffusers(folder: &Path, share: f32) {
    let mut runner = runner::<Vae>(open(folder)).unwrap();
    let (mean, log_variance) = runner.call(Vae::posterior, &recorded(folder, "pixels")).unwrap();
    assert_within(&mean, &recorded(folder, "mean"), share);
    assert_within(&log_variance, &recorded(folder, "log_variance"), share);
    assert_within(&runner.call(Vae::decode, &mean).unwrap(), &recorded(folder, "decoded"), share);
}

#[test]
fn vaes_with_old_and_new_names_match_diffusers() {
    vae_matches_diffusers(&fixture("vae"), 1e-4);
    vae_matches_diffusers(&fixture("vae-old-names"), 1e-4);
}

#[test]
#[ignore = "needs a real checkpoint"]
fn the_real_vae_matches_diffusers() {
    vae_matches_diffusers(&real("sd-vae-ft-mse"), 1e-3);
}

fn predict(checkpoint: Checkpoint, folder: &Path) -> ggshape::Result<()> {
    let (sample, steps) = (recorded(folder, "sample"), recorded(folder, "steps"));
    let noise = runner::<UNet>(checkpoint)?.run((&sample, &steps, &recorded(folder, "text")))?;
    assert_within(&noise, &recorded(folder, "noise"), 1e-4);
    Ok(())
}

#[test]
fn unets_match_diffusers() {
    for folder in ["unet-conv", "unet-linear"].map(fixture) {
        predict(open(&folder), &folder).unwrap();
    }
}

#[test]
fn a_config_that_changes_the_maths_is_refused() {
    for (key, value) in [
        ("act_fn", json!("mish")),
        ("down_block_types", json!(["CrossAttnDownBlock2D", "AttnDownBlock2D"])),
        ("only_cross_attention", json!([false, true])),
        ("center_input_sample", json!(true)),
        ("class_embed_type", json!("identity")),
        ("addition_embed_type", json!("text_time")),
        ("time_embedding_act_fn", json!("silu")),
        ("resnet_time_scale_shift", json!("scale_shift")),
        ("downsample_padding", json!(0)),
        ("attention_head_dim", json!("two")),
    ] {
        assert_refused(runner::<UNet>(altered("unet-conv", key, value)), key);
    }
    for heads in [json!(3), json!([2, 2, 2])] {
        let checkpoint = altered("unet-conv", "attention_head_dim", heads);
        assert_refused(predict(checkpoint, &fixture("unet-conv")), "`Heads`");
    }
    assert_refused(runner::<Vae>(altered("vae", "act_fn", json!("relu"))), "act_fn");
    assert_refused(runner::<Vae>(open(&fixture("unet-conv"))), "_class_name");
}

#[test]
fn a_checkpoint_that_lacks_a_part_is_refused() {
    let part = "up_blocks.1.resnets.2.time_emb_proj";
    assert_refused(runner::<UNet>(without("unet-conv", part)), part);
    let part = "decoder.up_blocks.2";
    assert_refused(runner::<Vae>(without("vae", part)), part);
    let load = |checkpoint| Autoencoder::new(checkpoint, Options::new());
    assert_refused(load(without("vae", "quant_conv")), "`use_quant_conv` is true");
    assert_refused(load(altered("vae", "mid_block_add_attention", json!(false))), "weights have");
    load(open(&fixture("vae-old-names"))).unwrap();
    let lopsided = load(without("vae", "decoder.up_blocks.0.upsamplers"));
    assert_refused(lopsided.unwrap().round_trip(&picture("clean.png"), None, |_, _| {}), "size");
}

fn tiny_autoencoder(options: Options) -> Autoencoder {
    Autoencoder::new(open(&fixture("vae")), options).unwrap()
}

#[test]
fn any_size_comes_back_as_a_crop_of_its_replicated_form() {
    let (mut vae, clean) = (tiny_autoencoder(Options::new()), picture("clean.png"));
    for (width, height) in [(1, 1), (13, 6), (70, 45)] {
        let view = |columns: u32, rows: u32, of: &RgbImage| {
            RgbImage::from_fn(columns, rows, |x, y| of[(x.min(width - 1), y.min(height - 1))])
        };
        let padded = view(width.next_multiple_of(4), height.next_multiple_of(4), &clean);
        let [ours, whole] = [view(width, height, &clean), padded]
            .map(|image| vae.round_trip(&image, None, |_, _| {}).unwrap());
        assert_eq!(ours, view(width, height, &whole));
    }
}

#[test]
fn tiles_bound_the_memory_and_fit_what_is_refused_whole() {
    let mut vae = tiny_autoencoder(Options::new().budget(1 << 20));
    let large = RgbImage::new(200, 150);
    assert_refused(vae.round_trip(&large, None, |_, _| {}), "200x152 pixels are too many");
    assert_refused(vae.round_trip(&large, Some(15), |_, _| {}), "16 pixels or more");
    let memory = [picture("clean.png"), large].map(|image| {
        let output = vae.round_trip(&image, Some(30), |_, _| {}).unwrap();
        assert_eq!(output.dimensions(), image.dimensions());
        vae.memory()
    });
    assert_eq!(memory[0], memory[1]);
}
