use crate::model;
use anyhow::Result;
use std::{
    io::{self, Write},
    path::PathBuf,
};

#[derive(clap::Args)]
pub struct Scaffold {
    /// A .gguf or .safetensors file, a folder or a Hugging Face id
    file: PathBuf,
}

impl Scaffold {
    pub fn run(self) -> Result<()> {
        let source = ggshape_models::scaffold(&model::open(&self.file)?)?;
        Ok(io::stdout().write_all(source.as_bytes())?)
    }
}
