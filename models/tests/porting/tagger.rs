//! The port of the fixture's model, on its scaffold, with the mistakes that can be planted in it.

include!("scaffolds/tagger.rs");

pub const FOLDER: &str = "../tests/fixtures/porting";
pub const RECORDING: &str = "../tests/fixtures/porting/activations.safetensors";

pub type Tokens = Tensor![Batch, Seq; Below<Vocab>];
pub type Stream = Tensor![Batch, Seq, Embed];
pub type Scores = Tensor![Batch, Seq, 5];

#[derive(Clone, Copy, PartialEq)]
pub enum Mistake {
    Gelu,
    Pairing,
    NoResidual,
    Mask,
}

impl Attn {
    fn forward(&self, x: Stream, mistake: Option<Mistake>) -> Stream {
        let is_adjacent = mistake == Some(Mistake::Pairing);
        let rope = Rope::new(1e4, if is_adjacent { Pairing::Adjacent } else { Pairing::Halves });
        let rule = if mistake == Some(Mistake::Mask) { Attend::causal() } else { Attend::all() };
        let [q, k, v] =
            self.qkv.forward(x).chunk(Last).map(|t| t.split_axis(Embed, Heads, HeadDim));
        let [q, k] = [q.rope(arange(Seq), rope), k.rope(arange(Seq), rope)];
        let mixed = q.attention(k, v, rule);
        self.out.forward(mixed.merge_into(Embed, Heads, HeadDim))
    }
}

impl Block {
    pub fn forward(&self, x: Stream, mistake: Option<Mistake>) -> Stream {
        let x = x + self.attn.forward(self.norm1.forward(x), mistake);
        let inner = self.up.forward(self.norm2.forward(x));
        let inner = match mistake {
            Some(Mistake::Gelu) => inner.gelu_tanh(),
            _ => inner.gelu_erf(),
        };
        let y = self.down.forward(inner);
        if mistake == Some(Mistake::NoResidual) { y } else { x + y }
    }
}

impl Net {
    pub fn with_mistake(&self, tokens: Tokens, planted: &[(usize, Mistake)]) -> Scores {
        let mistake = |layer| planted.iter().find(|(at, _)| *at == layer).map(|&(_, kind)| kind);
        let blocks = self.blocks.iter().enumerate();
        let x =
            blocks.fold(self.embed.forward(tokens), |x, (at, block)| block.forward(x, mistake(at)));
        self.head.forward(x)
    }
}

impl Forward for Net {
    type Input = Tokens;
    type Output = Scores;

    fn forward(&self, tokens: Tokens) -> Scores {
        self.with_mistake(tokens, &[])
    }
}

pub fn load() -> Model<Net> {
    Model::load(FOLDER).unwrap()
}

/// The line of this file that a location points at.
#[track_caller]
pub fn line_at(location: &std::panic::Location) -> &'static str {
    assert_eq!(location.file(), file!());
    include_str!("tagger.rs").lines().nth(location.line() as usize - 1).unwrap()
}

pub fn recorded<S: ggshape::Shape, E: ggshape::Element>(part: &str, module: &str) -> Array<S, E> {
    let (file, end) = (Checkpoint::open(RECORDING).unwrap(), format!(":{part}:{module}"));
    let name = file.tensors().keys().find(|name| name.ends_with(&end)).unwrap();
    Array::read_safetensors(RECORDING, name).unwrap()
}
