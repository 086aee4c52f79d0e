//! Everything around a language model. `scripts/make_text_fixtures.py` records the references.

mod chat;
mod convert;
mod generation;
mod real;
mod sampling;
mod support;
mod tokenizers;
