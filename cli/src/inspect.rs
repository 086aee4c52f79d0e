use crate::model;
use anyhow::Result;
use ggshape_models::Inspection;
use std::{
    io::{self, Write},
    path::PathBuf,
};

#[derive(clap::Args)]
pub struct Inspect {
    /// A .gguf or .safetensors file, a folder or a Hugging Face id
    file: PathBuf,
    /// Print {"format", "parameters", "bytes", "metadata", "tensors"}
    #[arg(long)]
    json: bool,
}

impl Inspect {
    pub fn run(self) -> Result<()> {
        let checkpoint = model::open(&self.file)?;
        let inspection = Inspection::of(&checkpoint);
        match self.json {
            true => writeln!(io::stdout(), "{}", inspection.to_json())?,
            false => write!(io::stdout(), "{inspection}")?,
        }
        // The header of a file that is cut short is still worth seeing.
        Ok(checkpoint.check_length()?)
    }
}
