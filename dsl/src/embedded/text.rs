//! Builds a message in the compiler, which has no `format!`.

/// Up to `N` bytes of text. A piece that does not fit is left out.
pub struct Text<const N: usize> {
    bytes: [u8; N],
    len: usize,
}

impl<const N: usize> Text<N> {
    pub(super) const EMPTY: Self = Self { bytes: [0; N], len: 0 };

    pub(super) const fn push(&mut self, piece: &str) -> &mut Self {
        let (_, free) = self.bytes.split_at_mut(self.len);
        if let Some((room, _)) = free.split_at_mut_checked(piece.len()) {
            room.copy_from_slice(piece.as_bytes());
            self.len += piece.len();
        }
        self
    }

    pub(super) const fn number(&mut self, number: usize) -> &mut Self {
        if number >= 10 {
            self.number(number / 10);
        }
        self.push(["0", "1", "2", "3", "4", "5", "6", "7", "8", "9"][number % 10])
    }

    /// `[2, 3]`
    pub(super) const fn shape(&mut self, shape: &[usize]) -> &mut Self {
        self.push("[");
        let mut axis = 0;
        while axis < shape.len() {
            self.push(if axis == 0 { "" } else { ", " }).number(shape[axis]);
            axis += 1;
        }
        self.push("]")
    }

    /// `[2, _]`, where the second size is not a constant.
    pub(super) const fn sizes(&mut self, sizes: &[Option<usize>]) -> &mut Self {
        self.push("[");
        let mut axis = 0;
        while axis < sizes.len() {
            self.push(if axis == 0 { "" } else { ", " });
            match sizes[axis] {
                Some(size) => self.number(size),
                None => self.push("_"),
            };
            axis += 1;
        }
        self.push("]")
    }

    /// The text so far.
    pub const fn as_str(&self) -> &str {
        match str::from_utf8(self.bytes.split_at(self.len).0) {
            Ok(text) => text,
            Err(_) => panic!("only whole strings are pushed"),
        }
    }
}
