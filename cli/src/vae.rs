use crate::{model::ModelArgs, terminal};
use anyhow::{Result, anyhow};
use ggshape_models::{
    Error,
    vision::{Autoencoder, ImageFile, read_image},
};
use std::{path::PathBuf, slice};

#[derive(clap::Args)]
pub struct Vae {
    /// A BMP, GIF, JPEG, PNG or WebP file
    #[arg(value_name = "IN")]
    input: PathBuf,
    /// The file to write, in the format that its extension names
    #[arg(value_name = "OUT")]
    output: PathBuf,
    /// Work in overlapping squares of this side, so that a large image fits in memory
    #[arg(long, value_name = "PIXELS")]
    tile: Option<usize>,
    #[command(flatten)]
    model: ModelArgs,
}

impl Vae {
    pub fn run(self) -> Result<()> {
        let image = read_image(&self.input)?;
        let file = ImageFile::new(&self.output, image.dimensions(), slice::from_ref(&self.input))?;
        let mut vae = Autoencoder::new(self.model.open()?, self.model.options()?)?;
        let advice = if self.tile.is_some() { "a smaller --tile" } else { "--tile 256" };
        match vae.round_trip(&image, self.tile, terminal::step_progress("tiles")) {
            Err(error @ Error::TooLarge { .. }) => Err(anyhow!("{error}\ntry {advice}")),
            outcome => Ok(file.write(&outcome?)?),
        }
    }
}
