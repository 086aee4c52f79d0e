//! From an image to named classes.

use super::{
    Preprocessing, ResNet,
    dims::Classes,
    preprocessing::{bad_config, setting},
};
use crate::{Error, Result};
use ggshape::prelude::*;
use image::RgbImage;
use serde::{Deserialize, Serialize};
use std::collections::HashMap;

/// Princeton University's WordNet names for the ImageNet project's 1,000 classes, as timm lists
/// them. `scripts/make_imagenet_labels.py` writes the file.
const IMAGENET: &str = include_str!("imagenet.txt");

/// A [`ResNet`] with its preprocessing and its labels.
pub struct Classifier {
    runner: Runner<ResNet>,
    preprocessing: Preprocessing,
    labels: Vec<String>,
}

/// One class that an image may be of.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Prediction {
    /// Its place among the model's outputs.
    pub index: usize,
    /// Its name, or its index if it has none.
    pub label: String,
    /// Its probability.
    pub score: f32,
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "expected a list of names, or an object with one for each index")]
enum LabelNames {
    List(Vec<String>),
    Sparse(HashMap<String, String>),
}

impl Classifier {
    /// Loads a checkpoint as timm saves it.
    pub fn new(checkpoint: Checkpoint, options: Options) -> Result<Self> {
        let preprocessing = Preprocessing::of(&checkpoint)?;
        let blueprint = Blueprint::<ResNet>::new(checkpoint.clone(), options)?;
        let labels = labels(&checkpoint, blueprint.size(Classes).unwrap_or_default())?;
        Ok(Self { runner: blueprint.load()?.runner(), preprocessing, labels })
    }

    /// The likeliest classes, best first.
    pub fn classify(&mut self, image: &RgbImage, count: usize) -> Result<Vec<Prediction>> {
        let pixels = self.preprocessing.apply(image)?;
        let scores = self.runner.call(|model, x| model.forward(x).softmax(Classes), &pixels)?;
        if !scores.iter().all(|score| score.is_finite()) {
            return Err(Error::NotFinite);
        }
        let mut ranked: Vec<(usize, f32)> = scores.iter().copied().enumerate().collect();
        ranked.sort_by(|(_, a), (_, b)| b.total_cmp(a));
        let named = |(index, score)| Prediction { index, score, label: self.label(index) };
        Ok(ranked.into_iter().take(count).map(named).collect())
    }

    fn label(&self, index: usize) -> String {
        self.labels.get(index).cloned().unwrap_or_else(|| index.to_string())
    }
}

fn labels(checkpoint: &Checkpoint, classes: usize) -> Result<Vec<String>> {
    match setting(checkpoint, "label_names")?.or(setting(checkpoint, "labels")?) {
        Some(LabelNames::List(names)) if names.len() == classes => Ok(names),
        Some(LabelNames::List(names)) => {
            let problem = format!("`label_names` has {} names for {classes} classes", names.len());
            Err(bad_config(checkpoint, problem))
        }
        Some(LabelNames::Sparse(mut names)) => {
            let indices = (0..classes).map(|index| index.to_string());
            Ok(indices.map(|index| names.remove(&index).unwrap_or(index)).collect())
        }
        None if classes == IMAGENET.lines().count() => {
            Ok(IMAGENET.lines().map(Into::into).collect())
        }
        None => Ok(Vec::new()),
    }
}
