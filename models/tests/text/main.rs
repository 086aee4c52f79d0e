//! The text models, and everything around them. `scripts/make_text_fixtures.py` records the references.

mod chat;
mod convert;
mod decoders;
mod embedders;
mod generation;
mod real;
mod sampling;
mod support;
mod tokenizers;
mod transposed;
