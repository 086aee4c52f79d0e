use crate::model::ModelArgs;
use anyhow::Result;
use ggshape_models::{
    printable,
    vision::{Classifier, read_image},
};
use std::{
    io::{self, Write},
    path::PathBuf,
};

const CLASSES_SHOWN: usize = 5;

#[derive(clap::Args)]
pub struct Classify {
    /// A BMP, GIF, JPEG, PNG or WebP file
    image: PathBuf,
    /// Print [{"index", "label", "score"}], best first, with scores from 0 to 1
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    model: ModelArgs,
}

impl Classify {
    pub fn run(self) -> Result<()> {
        let image = read_image(&self.image)?;
        let mut classifier = Classifier::new(self.model.open()?, self.model.options()?)?;
        let best = classifier.classify(&image, CLASSES_SHOWN)?;
        let mut out = io::stdout().lock();
        if self.json {
            return Ok(writeln!(out, "{}", serde_json::to_string(&best)?)?);
        }
        for class in best {
            writeln!(out, "{:5.1}%  {}", class.score * 100.0, printable(&class.label))?;
        }
        Ok(())
    }
}
